//! Collects findings, and turns them into the diagnoses of an object.

use narthex_model::{Consequence, Diagnosis, FieldPath, Position, Reason, Subject};

pub(crate) const REFUSAL: &str = "every request to this Ingress gets 503";

const LISTED_NAMES: usize = 8;
/// Keeps a diagnosis cheap in a namespace with thousands of objects.
const COMPARED_NAMES: usize = 200;

/// Collects the diagnoses of one object.
pub(crate) struct Report<'a> {
    subject: Subject,
    diagnoses: &'a mut Vec<Diagnosis>,
}

/// A diagnosis that does not know yet whom it concerns.
#[derive(Clone)]
pub(crate) struct Finding {
    pub(crate) reason: Reason,
    pub(crate) problem: String,
    pub(crate) fix: String,
    position: Option<Position>,
    consequence: Consequence,
    pub(crate) acceptance: Acceptance,
}

/// What becomes of a whole object, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Acceptance {
    Served,
    /// Its traffic is refused.
    Refusing,
    /// Its traffic is refused, and the webhook denies it.
    Rejected,
}

impl<'a> Report<'a> {
    pub(crate) fn new(subject: Subject, diagnoses: &'a mut Vec<Diagnosis>) -> Self {
        Self { subject, diagnoses }
    }

    pub(crate) fn add(&mut self, field: impl Into<FieldPath>, finding: Finding) {
        self.diagnoses.push(finding.about(&self.subject, field));
    }

    pub(crate) fn extend(&mut self, notes: Vec<(FieldPath, Finding)>) {
        for (field, finding) in notes {
            self.add(field, finding);
        }
    }
}

impl Finding {
    pub(crate) fn new(reason: Reason, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        let consequence = match reason {
            Reason::UnsupportedAnnotation | Reason::UnsupportedDirective => Consequence::Differs,
            _ => Consequence::Warns,
        };
        Self {
            reason,
            problem: problem.into(),
            fix: fix.into(),
            position: None,
            consequence,
            acceptance: Acceptance::Served,
        }
    }

    pub(crate) fn about(self, subject: &Subject, field: impl Into<FieldPath>) -> Diagnosis {
        let Self { reason, problem, fix, position, consequence, .. } = self;
        Diagnosis {
            subject: subject.clone(),
            reason,
            field: field.into(),
            problem,
            fix,
            position,
            consequence,
        }
    }

    /// Says whether traffic is turned away because of it.
    pub(crate) fn refusing(self, refuses: bool) -> Self {
        if refuses { self.with_consequence(Consequence::Refuses) } else { self }
    }

    /// Says what becomes of the whole object because of it.
    pub(crate) fn with_acceptance(self, acceptance: Acceptance) -> Self {
        Self { acceptance, ..self.refusing(acceptance != Acceptance::Served) }
    }

    /// Overrides the consequence that follows from the reason.
    pub(crate) fn with_consequence(self, consequence: Consequence) -> Self {
        Self { consequence, ..self }
    }

    /// For a problem that the controller's ConfigMap can put right. If that is out of sight, its
    /// absence is all that is known to be wrong.
    pub(crate) fn unless_configured(self, is_out_of_sight: bool) -> Self {
        if !is_out_of_sight {
            return self;
        }
        let problem =
            format!("unless the controller's ConfigMap provides for it, {}", self.problem);
        Self { reason: Reason::ConfigMapNotFound, problem, ..self }
    }

    /// Places the problem within a snippet.
    pub(crate) fn at(self, position: Position) -> Self {
        Self { position: Some(position), ..self }
    }

    /// Adds what follows from the problem.
    pub(crate) fn so(self, consequence: &str) -> Self {
        Self { problem: format!("{}, so {consequence}", self.problem), ..self }
    }
}

/// "Create it, or name one of …", with the names most like the missing one first.
pub(crate) fn create_or_choose<'a>(missing: &str, names: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.take(COMPARED_NAMES).collect();
    names.sort_by_cached_key(|name| strsim::osa_distance(missing, name));
    let more = if names.len() > LISTED_NAMES { ", …" } else { "" };
    names.truncate(LISTED_NAMES);
    match names.join(", ") {
        list if list.is_empty() => "Create it".to_owned(),
        list => format!("Create it, or name one that exists: {list}{more}"),
    }
}

/// The name that was most likely meant, if any is near enough.
pub(crate) fn nearest<'a>(unknown: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let unknown = unknown
        .to_ascii_lowercase()
        .replace("blacklist-source", "denylist-source")
        .replace("blocklist-source", "denylist-source");
    let (distance, name) = names.map(|name| (strsim::osa_distance(&unknown, name), name)).min()?;
    let is_near = distance <= unknown.len().div_ceil(3);
    if is_near && !are_opposites(&unknown, name) { Some(name) } else { None }
}

/// Whether one name permits what the other forbids, as `allow-cidrs` and `block-cidrs` do.
fn are_opposites(one: &str, other: &str) -> bool {
    let sense = |name: &str| {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(*word));
        let permits = has(&["allow", "white", "enable", "inbound"]);
        let forbids = has(&["deny", "block", "black", "disable", "outbound"]);
        i8::from(permits) - i8::from(forbids)
    };
    sense(one) * sense(other) < 0
}
