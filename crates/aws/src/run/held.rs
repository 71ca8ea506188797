//! Finds the members whose changes AWS rejects. A call may carry the wishes of several.

use narthex_model::{Diagnosis, Subject, field};

use crate::aws::Failure;
use crate::diagnosis::Problem;

/// Those that are held during one pass, each with AWS's answer.
#[derive(Default)]
pub(super) struct Suspects {
    held: Vec<(Subject, Failure)>,
    has_pardoned: bool,
}

impl Suspects {
    pub(super) fn diagnoses(&self) -> Vec<Diagnosis> {
        self.held
            .iter()
            .map(|(subject, failure)| Problem::from(failure).holding(subject, field!(spec)))
            .collect()
    }

    /// Returns whether it was not held yet.
    pub(super) fn hold(&mut self, subject: &Subject, failure: &Failure) -> bool {
        let is_new = self.held.iter().all(|(held, _)| held != subject);
        self.held.extend(is_new.then(|| (subject.clone(), failure.clone())));
        is_new
    }

    /// Lets go, once, of each whose answer came again while it was held. Returns whether there was any.
    pub(super) fn pardon(&mut self) -> bool {
        let all = self.held.clone();
        let mut later = &all[..];
        self.held.retain(|(_, failure)| {
            later = &later[1..];
            self.has_pardoned || later.iter().all(|(_, other)| other.text != failure.text)
        });
        self.has_pardoned = true;
        self.held.len() < all.len()
    }
}
