//! The series about the Lease, orphaned Ingresses and the webhook.

use std::collections::BTreeSet;

use narthex_compile::Compiled;
use narthex_controller::ControllerMetrics;
use narthex_model::{ObjectKind, Reason};

use super::exposition::{Exposition, flag};

pub(super) fn write(out: &mut Exposition, compiled: &Compiled, controller: &ControllerMetrics) {
    let lease = [("name", controller.election_id.as_str())];
    out.gauge("leader_election_status", "Whether this replica leads")
        .sample(&lease, flag(controller.is_leader()));

    let orphans = compiled.diagnoses().into_iter().filter_map(|diagnosis| {
        match (diagnosis.subject.kind_and_name()?, diagnosis.reason) {
            ((ObjectKind::INGRESS, name), Reason::ServiceNotFound) => Some((name, "no-service")),
            (
                (ObjectKind::INGRESS, name),
                Reason::NoReadyEndpoints | Reason::ServicePortNotFound,
            ) => Some((name, "no-endpoint")),
            _ => None,
        }
    });
    out.gauge("orphan_ingress", "Ingresses with a backend that leads nowhere");
    for (name, kind) in BTreeSet::from_iter(orphans) {
        out.sample(
            &[("namespace", name.namespace()), ("ingress", name.name()), ("type", kind)],
            1.0,
        );
    }

    let reviews = controller.reviews();
    for (series, about, counts_allowed) in [
        ("check_success", "Ingresses that the webhook allowed", true),
        ("check_errors", "Ingresses that the webhook denied", false),
    ] {
        out.counter(series, about);
        for (name, &(allowed, denied)) in &reviews.verdicts {
            out.sample(
                &[("namespace", name.namespace()), ("ingress", name.name())],
                if counts_allowed { allowed } else { denied } as f64,
            );
        }
    }
    let took = reviews.last_duration.as_secs_f64();
    let any = flag(!reviews.verdicts.is_empty());
    for series in
        ["admission_roundtrip_duration", "admission_render_duration", "admission_tested_duration"]
    {
        out.gauge(series, "Seconds that the webhook's last review took").sample(&[], took);
    }
    for series in ["admission_render_ingresses", "admission_tested_ingresses"] {
        out.gauge(series, "Ingresses that it compiled").sample(&[], any);
    }
}
