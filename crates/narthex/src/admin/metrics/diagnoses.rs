//! The series that counts open diagnoses.

use std::collections::BTreeMap;

use super::exposition::Exposition;
use crate::state::ServingState;

pub(super) fn write(out: &mut Exposition, state: &ServingState) {
    let mut counts = BTreeMap::<_, f64>::new();
    for diagnosis in state.diagnoses() {
        *counts.entry((&diagnosis.subject, diagnosis.reason)).or_default() += 1.0;
    }
    out.gauge("narthex_diagnoses", "Open diagnoses");
    for ((subject, reason), count) in counts {
        let (namespace, name) =
            subject.name().map_or(("", ""), |name| (name.namespace(), name.name()));
        out.bare_sample(
            &[
                ("reason", &reason.to_string()),
                ("kind", subject.kind()),
                ("namespace", namespace),
                ("name", name),
            ],
            count,
        );
    }
}
