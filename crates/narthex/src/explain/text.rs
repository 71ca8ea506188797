//! An explanation as labelled lines, for a terminal and for the status page.

use std::fmt;

use clap::builder::styling::Style;
use narthex_model::explain::{Contender, Outcome, Stage};

use super::{Ending, Explained};
use crate::output::inert;

impl Explained {
    /// Each line has a label, which is empty where it goes on from the line above.
    pub(crate) fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines =
            vec![("Request", self.request.clone()), ("Listener", self.listener.clone())];
        if !self.also_via.is_empty() {
            lines.push((
                "",
                format!("{} would take it too. Choose one with --via", self.also_via.join(", ")),
            ));
        }
        lines.extend(self.certificate.clone().map(|certificate| ("Certificate", certificate)));
        for stage in &self.stages {
            match stage {
                Stage::Host { text } => lines.push(("Host", text.clone())),
                Stage::Step { text, by: None } => lines.push(("Step", text.clone())),
                Stage::Step { text, by: Some(by) } => {
                    lines.push(("Step", format!("{text} ({by})")))
                }
                Stage::Rule { won, lost, more } => {
                    lines.push((
                        "Rule",
                        won.as_ref().map_or("None matches".into(), |won| {
                            format!("{} wins, as {}", name(won), won.why)
                        }),
                    ));
                    lines.extend(
                        lost.iter().map(|lost| ("Lost", format!("{}: {}", name(lost), lost.why))),
                    );
                    if *more > 0 {
                        lines.push(("", format!("and {more} more")));
                    }
                }
            }
        }
        let (label, first, headers) = match &self.outcome {
            Ending::Stream => ("Sent on", "All that the client sends, unread".into(), &[][..]),
            Ending::Of(Outcome::Answer { status, headers }) => {
                ("Answer", format!("narthex itself answers {status}"), &headers[..])
            }
            Ending::Of(Outcome::HangUp) => ("Answer", "The connection is closed".into(), &[][..]),
            Ending::Of(Outcome::Passthrough) => {
                ("Sent on", "The connection, undecrypted".into(), &[][..])
            }
            Ending::Of(Outcome::Forward { protocol, method, target, headers, .. }) => {
                ("Sent on", format!("{method} {target} {protocol}"), &headers[..])
            }
        };
        let reason = self.reason.as_ref().map(|reason| format!(", for the reason {reason}"));
        lines.push((label, first + &reason.unwrap_or_default()));
        lines.extend(headers.iter().map(|(name, value)| ("", format!("{name}: {value}"))));
        if let Some(destination) = &self.destination {
            lines.push(("Service", destination.service.clone()));
            let pods = destination.pods.iter().map(|pod| {
                let name = pod.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
                format!("{}{name}, {}", pod.address, pod.health.word())
            });
            let mut all = Vec::from_iter(destination.remark.clone().into_iter().chain(pods));
            if destination.more_pods > 0 {
                all.push(format!("and {} more", destination.more_pods));
            }
            lines.extend(
                all.into_iter()
                    .enumerate()
                    .map(|(at, text)| (if at == 0 { "Endpoints" } else { "" }, text)),
            );
        }
        lines.extend(self.diagnoses.iter().map(|it| {
            ("Diagnosis", format!("{}: {}: {}. {}", it.reason, it.field, it.problem, it.fix))
        }));
        lines
    }
}

fn name(Contender { kind, object, field, path, .. }: &Contender) -> String {
    match kind.as_ref().zip(object.as_ref()) {
        Some((kind, object)) => {
            format!("{path} of {kind} {object} ({field})").trim_start().to_owned()
        }
        None => "narthex's own rule".into(),
    }
}

impl fmt::Display for Explained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bold = Style::new().bold();
        self.lines()
            .iter()
            .try_for_each(|(label, text)| writeln!(f, "{bold}{label:>11}{bold:#}  {}", inert(text)))
    }
}
