//! The making of diagnoses.

use narthex_compile::spec::HELD;
use narthex_model::{Consequence, Diagnosis, FieldPath, Reason, Subject};

/// A diagnosis that does not know yet whom it concerns.
#[derive(Clone, Debug)]
pub(crate) struct PartialDiagnosis {
    reason: Reason,
    problem: String,
    fix: String,
}

impl PartialDiagnosis {
    pub(crate) fn new(reason: Reason, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { reason, problem: problem.into(), fix: fix.into() }
    }

    pub(crate) fn about(&self, subject: &Subject, field: impl Into<FieldPath>) -> Diagnosis {
        let Self { reason, problem, fix } = self.clone();
        Diagnosis {
            subject: subject.clone(),
            reason,
            field: field.into(),
            problem,
            fix,
            position: None,
            consequence: Consequence::Warns,
        }
    }

    /// The diagnosis for an object whose changes wait because of this.
    pub(crate) fn holding(&self, subject: &Subject, field: impl Into<FieldPath>) -> Diagnosis {
        let problem = format!("{}, so {HELD}", self.problem);
        Diagnosis { problem, consequence: Consequence::Refuses, ..self.about(subject, field) }
    }
}
