//! What is wrong with an object, for its status and its diagnoses alike.

use narthex_model::{Diagnosis, FieldPath, ObjectRef, Reason, Subject};

use crate::report::Finding;
use crate::status::Condition;

#[derive(Clone)]
pub(super) struct Fault {
    /// The specification's word for it.
    pub(super) reason: &'static str,
    pub(super) field: FieldPath,
    pub(super) finding: Finding,
}

impl Fault {
    pub(super) fn new(reason: &'static str, field: FieldPath, finding: Finding) -> Self {
        Self { reason, field, finding }
    }

    /// A reference that leads nowhere. Whatever its kind, one that lacks a grant has one reason.
    pub(super) fn of_reference(reason: &'static str, field: FieldPath, finding: Finding) -> Self {
        let lacks_grant = finding.reason == Reason::RefNotPermitted;
        Self::new(if lacks_grant { "RefNotPermitted" } else { reason }, field, finding)
    }

    /// Adds what follows from it.
    pub(super) fn so(self, consequence: &str) -> Self {
        Self { finding: self.finding.so(consequence), ..self }
    }

    /// The same, where what follows is that traffic is turned away.
    pub(super) fn so_refuses(self, consequence: &str) -> Self {
        Self { finding: self.finding.so(consequence).refusing(true), ..self }
    }

    pub(super) fn message(&self) -> String {
        format!("{}: {}. {}.", self.field, self.finding.problem, self.finding.fix)
    }

    /// The condition of this kind, which is false because of it.
    pub(super) fn fails(&self, kind: &'static str) -> Condition {
        Condition::unmet(kind, self.reason, self.message())
    }

    pub(super) fn about(&self, object: &ObjectRef) -> Diagnosis {
        self.finding.clone().about(&Subject::Object(object.clone()), &self.field)
    }
}

/// The condition of this kind, which is true unless there is a fault.
pub(super) fn condition(kind: &'static str, fault: Option<&Fault>) -> Condition {
    fault.map_or_else(|| Condition::met(kind), |fault| fault.fails(kind))
}
