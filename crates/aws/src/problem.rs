use narthex_compile::spec::HELD;
use narthex_model::{Diagnosis, Reason, Subject};

/// A diagnosis that does not know yet whom it concerns.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    reason: Reason,
    problem: String,
    fix: String,
}

impl Problem {
    pub(crate) fn new(reason: Reason, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { reason, problem: problem.into(), fix: fix.into() }
    }

    pub(crate) fn about(&self, subject: &Subject, field: &str) -> Diagnosis {
        let Self { reason, problem, fix } = self.clone();
        Diagnosis {
            subject: subject.clone(),
            reason,
            field: field.into(),
            problem,
            fix,
            refuses: false,
        }
    }

    /// For an object whose changes wait because of it.
    pub(crate) fn holding(&self, subject: &Subject, field: &str) -> Diagnosis {
        let problem = format!("{}, so {HELD}", self.problem);
        Diagnosis { problem, refuses: true, ..self.about(subject, field) }
    }
}
