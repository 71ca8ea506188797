//! The report for a person. It is written with colours, which the output drops unless it is a
//! terminal.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use clap::builder::styling::{AnsiColor, Style};
use narthex_compile::Vocabulary;
use narthex_model::Segment;

use super::Report;
use super::finding::{Finding, Location, Severity};
use super::verdict::{Judged, MigrationVerdict};
use crate::output::{count, inert};

const LISTED_NOTES: usize = 20;
const BOLD: Style = Style::new().bold();

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (notes, others): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|it| it.severity == Severity::Note);
        for finding in others {
            writeln!(f, "{finding}\n")?;
        }
        write_notes(&notes, f)?;
        self.write_basis(f)?;
        self.write_answer(f)?;
        match &self.log {
            Some(log) => write!(f, "{log}"),
            None => Ok(()),
        }
    }
}

impl Report {
    fn write_basis(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for controller in &self.controllers {
            writeln!(f, "The flags are those of {}.", inert(&controller.to_string()))?;
        }
        match self.upgrade.as_ref().map(|outcome| &outcome.replaces) {
            Some(Some(_)) => {
                writeln!(f, "They are the upgrade's, and were compared with the running ones.")?
            }
            Some(None) => {
                writeln!(f, "No workload of that name was found running, so nothing was compared.")?
            }
            None => {}
        }
        let of_f5 = self.objects.iter().filter(|it| it.written_for == Some(Vocabulary::F5)).count();
        if of_f5 > 0 {
            writeln!(
                f,
                "{} written for {}, and judged against that. narthex needs --serve-f5.",
                count(of_f5, "object is", "objects are"),
                Vocabulary::F5.controller()
            )?;
        }
        if self.assumes_settings && (of_f5 == 0 || of_f5 < self.objects.len()) {
            writeln!(
                f,
                "The controller's ConfigMap is not in the input, so its defaults are assumed, with snippets allowed."
            )?;
        }
        if !self.unlisted.is_empty() {
            let kinds = self.unlisted.join(", ");
            writeln!(f, "You may not list {kinds}, so what is said of Gateway API may be wrong.")?;
        }
        if let Some(probed) = &self.probed {
            write!(f, "Probed {}", count(probed.reached, "address", "addresses"))?;
            match (probed.reached, probed.unreached) {
                (0, 0) => writeln!(
                    f,
                    ". Files name none: check the cluster, or give them with --backend."
                )?,
                (_, 0) => writeln!(f, ".")?,
                (_, more) => writeln!(
                    f,
                    ". {more} could not be reached from here: run this inside the cluster."
                )?,
            }
        }
        Ok(())
    }

    fn write_answer(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (moved, custom): (Vec<_>, Vec<_>) =
            self.objects.iter().partition(|it| matches!(&*it.object.kind, "Ingress" | "Service"));
        if !moved.is_empty() || custom.is_empty() {
            let services = moved.iter().filter(|it| it.object.kind == "Service").count();
            let ingresses = count(moved.len() - services, "Ingress", "Ingresses");
            let services = if services > 0 {
                format!(" and {}", count(services, "NLB Service", "NLB Services"))
            } else {
                String::new()
            };
            writeln!(f, "{BOLD}Checked {ingresses}{services}.{BOLD:#}")?;
            self.write_verdicts(&moved, "will behave the same", " that is there already", f)?;
        }
        if !custom.is_empty() {
            writeln!(f, "{BOLD}Checked {}.{BOLD:#}", count_by_kind(&custom))?;
            self.write_verdicts(&custom, "will be served", "", f)?;
        }
        if !self.without_effect.is_empty() {
            writeln!(f, "{BOLD}These have no effect, and can stay:{BOLD:#}")?;
        }
        for setting in &self.without_effect {
            writeln!(f, "  {} (on {}): {}", inert(&setting.name), setting.objects, setting.why)?;
        }
        if self.upgrade.as_ref().is_some_and(|outcome| outcome.is_blocked) {
            let style = AnsiColor::Red.on_default().bold();
            writeln!(f, "{style}Mend the errors above before you upgrade.{style:#}")?;
        }
        if !self.would_start {
            let style = AnsiColor::Red.on_default().bold();
            writeln!(
                f,
                "{style}narthex would not become ready until the errors in the ConfigMap are mended.{style:#}"
            )?;
        }
        Ok(())
    }

    /// `when_well` is the verdict on those that pass, and `remark` goes with a problem of theirs.
    fn write_verdicts(
        &self,
        objects: &[&Judged],
        when_well: &str,
        remark: &str,
        f: &mut Formatter<'_>,
    ) -> fmt::Result {
        for (verdict, colour, what) in [
            (MigrationVerdict::Same, AnsiColor::Green, when_well),
            (MigrationVerdict::Differs, AnsiColor::Yellow, "will differ"),
            (MigrationVerdict::Refuses, AnsiColor::Red, "will refuse traffic"),
            (MigrationVerdict::Unserved, AnsiColor::Blue, "will not be served by narthex"),
        ] {
            let those = Vec::from_iter(objects.iter().filter(|it| it.verdict == verdict));
            if those.is_empty() && verdict != MigrationVerdict::Same {
                continue;
            }
            let style = colour.on_default().bold();
            write!(f, "  {style}{} {what}{style:#}", those.len())?;
            if verdict == MigrationVerdict::Same {
                match those.iter().filter(|it| !it.findings.is_empty()).count() {
                    0 => writeln!(f)?,
                    troubled => writeln!(f, ", {troubled} of them with a problem{remark}")?,
                }
                continue;
            }
            writeln!(f)?;
            for judged in those {
                self.write_causes(judged, f)?;
            }
        }
        Ok(())
    }

    fn write_causes(&self, judged: &Judged, f: &mut Formatter<'_>) -> fmt::Result {
        let name = inert(&judged.object.to_string());
        if judged.causes.is_empty() {
            let kind = &*judged.object.kind;
            let has_class = matches!(kind, "Ingress" | "Gateway") || kind.contains("Server");
            let owner = if has_class { "class" } else { "Gateway" };
            writeln!(f, "    {name}: its {owner} is not one of narthex's")?;
        }
        for cause in judged.causes.iter().map(|&at| &self.findings[at]) {
            let field = match cause.field.segments() {
                [Segment::Name("metadata"), Segment::Name("annotations"), Segment::Key(name)] => {
                    name.to_string()
                }
                _ => cause.field.to_string(),
            };
            writeln!(f, "    {name}: {}: {}", inert(&field), inert(&cause.problem))?;
        }
        Ok(())
    }
}

/// As in "1 Gateway, 2 HTTPRoutes and 1 TCPRoute".
fn count_by_kind(objects: &[&Judged]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for judged in objects {
        let kind = judged.object.kind.as_str();
        *counts.entry((kind.ends_with("Route"), kind)).or_default() += 1;
    }
    let parts =
        counts.into_iter().map(|((_, kind), number)| count(number, kind, &format!("{kind}s")));
    let mut parts = Vec::from_iter(parts);
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

fn write_notes(notes: &[&Finding], f: &mut Formatter<'_>) -> fmt::Result {
    if notes.is_empty() {
        return Ok(());
    }
    writeln!(f, "{BOLD}Named but not at hand, which is fine if the cluster has them:{BOLD:#}")?;
    for note in notes.iter().take(LISTED_NOTES) {
        let place = match (&note.location, &note.object) {
            (Some(at), _) => format!("{}:{}", at.file, at.line),
            (None, object) => object.as_ref().map_or(note.field.to_string(), ToString::to_string),
        };
        writeln!(f, "  {}", inert(&format!("{place}: {}: {}", note.reason, note.problem)))?;
    }
    if notes.len() > LISTED_NOTES {
        writeln!(f, "  and {} more, which -o json lists", notes.len() - LISTED_NOTES)?;
    }
    writeln!(f)
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let owner = self.object.as_ref().map(|object| format!("{object}: ")).unwrap_or_default();
        let title = level
            .primary_title(inert(&format!("{owner}{}", self.problem)))
            .id(self.reason.to_string());
        let group = Group::with_title(title);
        let group = match &self.location {
            Some(Location { file, line, text: Some((text, marked)), .. }) => {
                let snippet = Snippet::source(text).path(inert(file)).line_start(*line as usize);
                group.element(snippet.annotation(AnnotationKind::Primary.span(marked.clone())))
            }
            Some(Location { file, line, column, .. }) => group.element(
                Origin::path(inert(file)).line(*line as usize).char_column(*column as usize),
            ),
            None => group.element(Origin::path(inert(&self.field.to_string()))),
        };
        let replacement = self
            .replacement
            .iter()
            .flat_map(|yaml| yaml.lines())
            .map(|line| format!("\n  {}", inert(line)));
        let help = Level::HELP
            .with_name("fix")
            .message(inert(&self.fix) + &String::from_iter(replacement));
        f.write_str(&Renderer::styled().render(&[group.element(help)]))
    }
}
