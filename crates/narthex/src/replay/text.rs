//! The outcome of a replay, for a person.

use std::fmt::{self, Display, Formatter};

use clap::builder::styling::{AnsiColor, Style};

use super::change::{Change, ChangeKind};
use super::{Counted, Replay};
use crate::output::{count, inert};

const LISTED: usize = 25;
const BOLD: Style = Style::new().bold();

impl Display for Replay {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{BOLD}Replayed {}.{BOLD:#}", count(self.requests(), "request", "requests"))?;
        if self.other_lines > 0 {
            write!(f, " {} no request.", count(self.other_lines, "line is", "lines are"))?;
        }
        let good = AnsiColor::Green.on_default().bold();
        writeln!(f, "\n  {good}{} will go the same way{good:#}", self.same)?;
        for (kind, requests, colour, what) in [
            (ChangeKind::Elsewhere, self.elsewhere, AnsiColor::Yellow, "will go elsewhere"),
            (ChangeKind::Refused, self.refused, AnsiColor::Red, "will be refused"),
        ] {
            if requests == 0 {
                continue;
            }
            let style = colour.on_default().bold();
            writeln!(f, "  {style}{requests} {what}{style:#}")?;
            let mut unlisted = requests;
            for counted in self.changes.iter().filter(|it| it.change.kind == kind).take(LISTED) {
                writeln!(f, "    {}", inert(&counted.to_string()))?;
                unlisted -= counted.seen.requests;
            }
            if unlisted > 0 {
                writeln!(f, "    and {unlisted} more. -o json has a longer list")?;
            }
        }
        if self.undecided > 0 {
            writeln!(f, "  {} cannot be judged from what the log holds", self.undecided)?;
        }
        Ok(())
    }
}

impl Display for Counted {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { change, seen } = self;
        write!(f, "{} like {} (line {})", seen.requests, seen.example, seen.first_line)?;
        if let Some(was) = &change.was {
            write!(f, ", which went to {was}")?;
        }
        write!(f, ": {change}")
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let host = match self.host.as_deref() {
            None => return write!(f, "no rule leads there now"),
            Some("") => "a host without rules of its own",
            Some(host) => host,
        };
        write!(f, "{} {host}, ", if self.is_certain { "on" } else { "if they were for" })?;
        match (self.status, &self.upstream) {
            (Some(status), _) => write!(f, "answered {status}")?,
            (None, Some(upstream)) => write!(f, "sent to {upstream}")?,
            (None, None) => write!(f, "sent to another backend")?,
        }
        match &self.object {
            Some(object) => write!(f, " by {object}"),
            None => Ok(()),
        }
    }
}
