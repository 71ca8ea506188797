//! The state of all replicas, for a terminal.

use std::fmt::{self, Formatter};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

use crate::output::{count, duration, inert};
use crate::overview::{FailureRow, Overview, RouteRow, Trouble};
use crate::state::{PodHealth, RedactedDiagnosis};

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
const LISTED_DIAGNOSES: usize = 20;
const LISTED_FAILURES: usize = 10;

#[derive(Serialize)]
pub(crate) struct Report {
    #[serde(flatten)]
    pub(crate) overview: Overview,
    /// Whoever has searched wants to see what was found, however well it fares.
    #[serde(skip)]
    pub(crate) is_filtered: bool,
}

/// A failure on one line.
pub(super) struct FailureLine<'a>(pub(super) &'a FailureRow);

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Overview { replicas, diagnoses, routes, failures, .. } = &self.overview;
        self.replicas(f)?;
        if !replicas.iter().any(|replica| replica.answers) {
            return Ok(());
        }
        self.last_hour(f)?;

        heading(f, "Diagnoses", diagnoses.total)?;
        diagnoses.items.iter().take(LISTED_DIAGNOSES).try_for_each(|it| diagnosis(f, it))?;
        rest(f, diagnoses.total, LISTED_DIAGNOSES)?;

        let is_shown = |route: &&RouteRow| self.is_filtered || route.trouble > Trouble::Warned;
        let shown = Vec::from_iter(routes.items.iter().filter(is_shown));
        if self.is_filtered {
            heading(f, "Routes", routes.total)?;
        } else {
            heading(f, "Routes in trouble", shown.len())?;
        }
        shown.iter().try_for_each(|it| route(f, it, self.is_filtered))?;

        heading(f, "Recent failures", failures.total)?;
        for failure in failures.items.iter().take(LISTED_FAILURES) {
            writeln!(f, "  {}", headline(failure))?;
            for line in failure.story().into_iter().chain([facts(failure)]) {
                writeln!(f, "    {}", inert(&line))?;
            }
        }
        rest(f, failures.total, LISTED_FAILURES)
    }
}

impl Report {
    fn replicas(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let replicas = &self.overview.replicas;
        let answering = replicas.iter().filter(|replica| replica.answers).count();
        writeln!(f, "{BOLD}Replicas{BOLD:#}: {answering} of {} answer", replicas.len())?;
        let width = replicas.iter().map(|replica| replica.name.len()).max().unwrap_or_default();
        for replica in replicas {
            write!(f, "  {:width$}  ", inert(&replica.name))?;
            let problem = inert(replica.problem.as_deref().unwrap_or_default());
            if !replica.answers {
                writeln!(f, "{RED}does not answer{RED:#}: {problem}")?;
                continue;
            }
            write!(
                f,
                "{}, {} requests, {} failed",
                inert(&replica.version),
                replica.requests,
                replica.failures
            )?;
            if !problem.is_empty() {
                write!(f, ", {RED}serves its last good routes{RED:#}: {problem}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn last_hour(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let hour = self.overview.last_hour();
        write!(
            f,
            "\n{BOLD}Last hour{BOLD:#}: {}",
            count(hour.requests as usize, "request", "requests")
        )?;
        if let (Some(median), Some(tail)) = (hour.latency_seconds(0.5), hour.latency_seconds(0.99))
        {
            write!(
                f,
                ". Pods answered half within {}, and 99% within {}",
                duration(median),
                duration(tail)
            )?;
        }
        writeln!(f)?;
        hour.reasons()
            .iter()
            .try_for_each(|(reason, count)| writeln!(f, "  {count:>8}  {}", inert(reason)))
    }
}

impl fmt::Display for FailureLine<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rest = format!("{}. {}", self.0.story().join(". "), facts(self.0));
        write!(f, "{}  {}", headline(self.0), inert(&rest))
    }
}

fn heading(f: &mut Formatter<'_>, title: &str, total: usize) -> fmt::Result {
    let total = if total == 0 { "none".into() } else { total.to_string() };
    writeln!(f, "\n{BOLD}{title}{BOLD:#}: {total}")
}

fn rest(f: &mut Formatter<'_>, total: usize, listed: usize) -> fmt::Result {
    match total.saturating_sub(listed) {
        0 => Ok(()),
        more => writeln!(f, "  and {more} more, which a filter or --open shows"),
    }
}

fn diagnosis(f: &mut Formatter<'_>, diagnosis: &RedactedDiagnosis) -> fmt::Result {
    let RedactedDiagnosis { reason, kind, object, field, problem, fix, refuses, replicas } =
        diagnosis;
    let object = object.as_deref().unwrap_or_default();
    write!(f, "  {}", inert(&format!("{reason} on {kind} {object}")).trim_end())?;
    if *refuses {
        write!(f, ", which {RED}refuses traffic{RED:#}")?;
    }
    if !replicas.is_empty() {
        write!(f, ", seen by {}", inert(&replicas.join(", ")))?;
    }
    writeln!(f, "\n    {}: {}.\n    Fix: {}", inert(field), inert(problem), inert(fix))
}

fn route(f: &mut Formatter<'_>, route: &RouteRow, with_all_pods: bool) -> fmt::Result {
    let owner = [&route.kind, &route.object].map(|part| part.as_deref().unwrap_or_default());
    let name = format!("{} {} of {}", route.entrance, route.path, owner.join(" "));
    write!(f, "  {}", inert(&name))?;
    match route.answer {
        Some(status) if route.trouble == Trouble::Refusing => {
            writeln!(f, " {RED}refuses every request{RED:#} with {status}")?;
        }
        Some(status) => writeln!(f, " answers {status}")?,
        None => writeln!(f)?,
    }
    for destination in &route.destinations {
        let service = inert(&destination.service);
        if let Some(remark) = &destination.remark {
            writeln!(f, "    {service}: {}", inert(remark))?;
        }
        for pod in &destination.pods {
            let is_failing = pod.health <= PodHealth::Failing;
            if with_all_pods || is_failing || pod.error_share > 0.0 {
                let name = pod.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
                let notes = [Some(pod.health.word().into()), pod.errors(), pod.fault.clone()];
                let notes = Vec::from_iter(notes.into_iter().flatten()).join(", ");
                let style = if is_failing { RED } else { Style::new() };
                writeln!(
                    f,
                    "    {service} at {}{}: {style}{}{style:#}",
                    pod.address,
                    inert(&name),
                    inert(&notes)
                )?;
            }
        }
    }
    Ok(())
}

fn headline(failure: &FailureRow) -> String {
    let status = failure.status.map_or("---".into(), |status| status.to_string());
    let time = failure.time.strftime("%H:%M:%S");
    format!(
        "{time} {status} {BOLD}{}{BOLD:#} {}",
        inert(&failure.reason),
        inert(&failure.request())
    )
}

fn facts(failure: &FailureRow) -> String {
    Vec::from_iter(failure.facts().map(|(label, value)| format!("{label} {value}"))).join(", ")
}
