//! The words in which a [`Reader`](super::Reader) reports.

use narthex_model::Reason;

use super::{Entry, Invalid, Table, Value};
use crate::report::{Finding, nearest};

const QUOTED_LENGTH: usize = 80;

/// A dialect's words for what is wrong with a key. The reader decides what follows, and adds that.
pub(crate) trait Wording {
    fn invalid(&self, entry: &Entry, text: &str, why: Invalid) -> Finding;

    /// What follows when the entry's default stands in for an invalid value.
    fn default_is_used(&self, entry: &Entry) -> String;

    /// `waiver` is the value of `--ignore-unsupported` that would lift a refusal.
    fn unsupported(&self, why: &str, waiver: Option<&str>) -> Finding;

    fn unknown(&self, name: &str, table: &Table) -> Finding;

    /// Whether a key with this value asks for nothing.
    fn is_off(&self, text: &str) -> bool;
}

/// The wording of a reader that is given no other.
pub(super) struct Standard;

impl Wording for Standard {
    fn invalid(&self, entry: &Entry, text: &str, why: Invalid) -> Finding {
        let problem = why.unwrap_or_else(|| format!("{:?} is not valid", quoted(text)));
        Finding::new(Reason::InvalidAnnotation, problem, format!("Write {}", (entry.form)()))
    }

    fn default_is_used(&self, entry: &Entry) -> String {
        format!("{} is used", entry.default)
    }

    fn unsupported(&self, why: &str, waiver: Option<&str>) -> Finding {
        let fix = match waiver {
            Some(flag) => format!(
                "Guard the traffic in another way, or it will be open. Then remove it, or serve without it by --ignore-unsupported={flag}"
            ),
            None => "Remove it".to_owned(),
        };
        Finding::new(Reason::UnsupportedAnnotation, why, fix)
    }

    fn unknown(&self, name: &str, table: &Table) -> Finding {
        unknown(name, table)
    }

    fn is_off(&self, text: &str) -> bool {
        bool::parse(text) == Ok(false) || text == "none"
    }
}

pub(crate) fn unknown(name: &str, table: &Table) -> Finding {
    let part = name.rsplit('.').next().unwrap_or_default();
    let known = Vec::from_iter(table.names().map(|known| known.replace('*', part)));
    let fix = match nearest(name, known.iter().map(String::as_str)) {
        Some(meant) => format!("Write {meant}"),
        None => "Check its spelling, or remove it".to_owned(),
    };
    Finding::new(Reason::UnknownAnnotation, "there is no such name, so it has no effect", fix)
}

/// As much of a value as a diagnosis quotes.
pub(crate) fn quoted(text: &str) -> &str {
    text.char_indices().nth(QUOTED_LENGTH).map_or(text, |(end, _)| &text[..end])
}
