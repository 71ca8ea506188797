//! What `check` reports about one field of one object.

use narthex_compile::manifests::Excerpt;
use narthex_model::{Consequence, Diagnosis, FieldPath, ObjectName, Reason};
use serde::{Serialize, Serializer};

/// A diagnosis, or something that only `check` can see. Its JSON is an interface.
#[derive(Clone, Serialize)]
pub(crate) struct Finding {
    pub(crate) severity: Severity,
    #[serde(serialize_with = "as_text")]
    pub(crate) reason: FindingReason,
    /// It is `None` where the text could not be read as an object.
    pub(crate) object: Option<Reference>,
    #[serde(serialize_with = "as_text")]
    pub(crate) field: FieldPath,
    pub(crate) problem: String,
    pub(crate) fix: String,
    #[serde(rename = "refuses", serialize_with = "whether_it_refuses")]
    pub(crate) consequence: Consequence,
    pub(crate) location: Option<Location>,
    /// The whole object as it should be.
    pub(crate) replacement: Option<String>,
}

/// A finding's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FindingReason {
    Diagnosis(Reason),
    DormantLimit,
    DuplicateObject,
    InvalidManifest,
    LostInUpgrade,
    OldDefault,
    SwapHazard,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Error,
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
        reason: FindingReason,
        problem: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            severity,
            reason,
            object: None,
            field: FieldPath::default(),
            problem: problem.into(),
            fix: fix.into(),
            consequence: Consequence::Warns,
            location: None,
            replacement: None,
        }
    }

    /// Whether it stops an upgrade even where only refusals are asked about.
    pub(super) fn blocks_upgrade(&self) -> bool {
        use FindingReason::{DormantLimit, LostInUpgrade, OldDefault, SwapHazard};
        self.severity == Severity::Error
            && matches!(self.reason, DormantLimit | LostInUpgrade | OldDefault | SwapHazard)
    }

    pub(super) fn into_note(self) -> Self {
        Self { severity: Severity::Note, consequence: Consequence::Warns, ..self }
    }
}

impl From<&Diagnosis> for Finding {
    fn from(diagnosis: &Diagnosis) -> Self {
        let Diagnosis { subject, reason, field, fix, .. } = diagnosis;
        let severity = if diagnosis.refuses() { Severity::Error } else { Severity::Warning };
        Self {
            object: subject.name().map(|name| Reference::new(subject.kind(), name)),
            field: field.clone(),
            consequence: diagnosis.consequence,
            ..Self::new(severity, FindingReason::Diagnosis(*reason), diagnosis.problem_text(), fix)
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

impl std::fmt::Display for FindingReason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Diagnosis(reason) => write!(f, "{reason}"),
            own => write!(f, "{own:?}"),
        }
    }
}

fn as_text<S: Serializer>(value: &impl std::fmt::Display, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(value)
}

fn whether_it_refuses<S: Serializer>(consequence: &Consequence, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bool(*consequence == Consequence::Refuses)
}
