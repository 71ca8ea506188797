//! Text with macros, such as `%{tx.score}`, in it.

use super::Selection;

#[derive(Clone)]
pub(crate) struct Template {
    source: Box<str>,
    /// It is empty if there is no macro.
    parts: Box<[Part]>,
}

#[derive(Clone)]
pub(crate) enum Part {
    Text(Box<str>),
    /// The first value that it selects, or nothing.
    Value(Selection),
    RuleId,
    RuleMessage,
}

impl Template {
    pub(crate) fn new(source: &str, mut parts: Vec<Part>) -> Self {
        if parts.iter().all(|part| matches!(part, Part::Text(_))) {
            parts.clear();
        }
        Self { source: source.into(), parts: parts.into() }
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    /// Its text, if that is the same for every request.
    pub(crate) fn constant(&self) -> Option<&[u8]> {
        if self.parts.is_empty() { Some(self.source.as_bytes()) } else { None }
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts
    }
}
