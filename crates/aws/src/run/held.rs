//! Finds the members whose changes AWS rejects. A call may carry the changes of several.

use narthex_model::{Diagnosis, Subject, field};

use crate::aws::Failure;
use crate::diagnosis::PartialDiagnosis;

/// The members that are held during one pass, each with AWS's answer.
#[derive(Default)]
pub(super) struct HeldMembers {
    held: Vec<(Subject, Failure)>,
    has_released: bool,
}

impl HeldMembers {
    pub(super) fn diagnoses(&self) -> Vec<Diagnosis> {
        self.held
            .iter()
            .map(|(subject, failure)| {
                PartialDiagnosis::from(failure).holding(subject, field!(spec))
            })
            .collect()
    }

    /// Returns whether it was not held yet.
    pub(super) fn hold(&mut self, subject: &Subject, failure: &Failure) -> bool {
        let is_new = self.held.iter().all(|(held, _)| held != subject);
        if is_new {
            self.held.push((subject.clone(), failure.clone()));
        }
        is_new
    }

    /// Lets go, once, of each whose answer came again while it was held. Returns whether there was
    /// any.
    pub(super) fn release_blameless(&mut self) -> bool {
        let all = self.held.clone();
        let mut later = &all[..];
        self.held.retain(|(_, failure)| {
            later = &later[1..];
            self.has_released || later.iter().all(|(_, other)| other.text != failure.text)
        });
        self.has_released = true;
        self.held.len() < all.len()
    }
}
