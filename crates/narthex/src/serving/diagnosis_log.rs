//! Logs each diagnosis when it appears, when its words change and when it is gone.

use std::collections::{BTreeSet, HashSet};

use narthex_model::{Diagnosis, FieldPath, Reason, Subject};

use crate::output::inert;

/// The diagnoses that the log has shown as open.
#[derive(Default)]
pub(crate) struct DiagnosisLog(BTreeSet<Diagnosis>);

impl DiagnosisLog {
    pub(crate) fn update(&mut self, current: BTreeSet<&Diagnosis>) {
        let ended = Vec::from_iter(self.0.extract_if(.., |open| !current.contains(open)));
        if !ended.is_empty() {
            // One that stays under other words is not gone, and one that had several goes once.
            let mut is_told = HashSet::<_>::from_iter(current.iter().copied().map(identity));
            for mended in ended.iter().filter(|mended| is_told.insert(identity(mended))) {
                let Diagnosis { reason, subject, field, .. } = mended;
                tracing::info!("{}", inert(&format!("{reason} on {subject} is gone from {field}")));
            }
        }
        for diagnosis in current {
            if !self.0.contains(diagnosis) {
                tracing::warn!("{}", inert(&diagnosis.to_string()));
                self.0.insert(diagnosis.clone());
            }
        }
    }
}

fn identity(diagnosis: &Diagnosis) -> (&Subject, Reason, &FieldPath) {
    (&diagnosis.subject, diagnosis.reason, &diagnosis.field)
}
