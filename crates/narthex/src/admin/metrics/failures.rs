//! The series that counts failures by their reason.

use narthex_model::ObjectRef;
use narthex_proxy::{FailureCount, Meters};

use super::exposition::Exposition;

pub(super) fn write(out: &mut Exposition, meters: &Meters, exists: impl Fn(&ObjectRef) -> bool) {
    out.counter(
        "narthex_failures_total",
        "Requests and connections that narthex refused or failed",
    );
    for FailureCount { reason, object, count } in meters.failure_counts(exists) {
        let object = object.as_ref();
        let labels = [
            ("reason", reason.name()),
            ("kind", object.map_or("", |object| object.kind.kind)),
            ("namespace", object.map_or("", |object| object.name.namespace())),
            ("name", object.map_or("", |object| object.name.name())),
        ];
        out.bare_sample(&labels, count as f64);
    }
}
