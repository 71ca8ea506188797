//! Logs each diagnosis when it appears and when it is gone.

use std::collections::BTreeSet;

use narthex_model::Diagnosis;

use crate::output::inert;

/// The diagnoses that the log has shown as open.
#[derive(Default)]
pub(crate) struct DiagnosisLog(BTreeSet<Diagnosis>);

impl DiagnosisLog {
    pub(crate) fn update(&mut self, current: BTreeSet<&Diagnosis>) {
        for mended in self.0.extract_if(.., |open| !current.contains(open)) {
            tracing::info!("{} on {} is gone from {}", mended.reason, mended.subject, mended.field);
        }
        for diagnosis in current {
            if !self.0.contains(diagnosis) {
                tracing::warn!("{}", inert(&diagnosis.to_string()));
                self.0.insert(diagnosis.clone());
            }
        }
    }
}
