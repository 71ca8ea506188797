use narthex_compile::manifests::Excerpt;
use narthex_model::{Diagnosis, ObjectName};
use serde::Serialize;

/// A diagnosis, or something that only `check` can see. Its JSON is an interface.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Finding {
    pub(crate) severity: Severity,
    pub(crate) reason: String,
    /// `None` where the text could not be read as an object.
    pub(crate) object: Option<Reference>,
    pub(crate) field: String,
    pub(crate) problem: String,
    pub(crate) fix: String,
    pub(crate) refuses: bool,
    pub(crate) location: Option<Location>,
    /// The whole object as it should be.
    pub(crate) replacement: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Error,
    #[default]
    Warning,
    /// It does not change the exit status.
    Note,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Reference {
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

#[derive(Clone, Serialize)]
pub(crate) struct Location {
    pub(crate) file: String,
    pub(crate) line: u64,
    pub(crate) column: u64,
    #[serde(skip)]
    pub(crate) text: Option<(String, std::ops::Range<usize>)>,
}

impl Finding {
    pub(super) fn new(
        severity: Severity,
        reason: &str,
        problem: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            severity,
            reason: reason.into(),
            problem: problem.into(),
            fix: fix.into(),
            ..Self::default()
        }
    }
}

impl From<&Diagnosis> for Finding {
    fn from(Diagnosis { subject, reason, field, problem, fix, refuses }: &Diagnosis) -> Self {
        let severity = if *refuses { Severity::Error } else { Severity::Warning };
        Self {
            object: subject.name().map(|name| Reference::new(subject.kind(), name)),
            field: field.clone(),
            refuses: *refuses,
            ..Self::new(severity, &reason.to_string(), problem, fix)
        }
    }
}

impl Reference {
    pub(crate) fn new(kind: &str, name: &ObjectName) -> Self {
        Self { kind: kind.into(), namespace: name.namespace().into(), name: name.name().into() }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, ObjectName::new(&self.namespace, &self.name))
    }
}

impl Location {
    pub(super) fn new(file: &str, Excerpt { line, column, text }: Excerpt) -> Self {
        Self { file: file.into(), line, column, text }
    }
}
