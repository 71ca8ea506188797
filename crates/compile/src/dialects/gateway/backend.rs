//! The backends that rules send requests to.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{
    Affinity, Backend, BackendId, Balance, Diagnosis, FieldPath, ObjectKind, ObjectName, ObjectRef,
    Subject, field,
};

use crate::nginx_routes::features::Balancing;
use crate::nginx_routes::health_checks::{CheckSpec, PORT_KEY};
use crate::nginx_routes::owner::OwnerKind;
use crate::nginx_routes::route::label;
use crate::report::Finding;
use crate::shared::{BackendRef, CheckPort, Context, EndpointMode, names, pod_targets, resolve};

/// How a rule wants its backends balanced and checked.
pub(super) struct Tuning {
    /// The RouteSettings that say so, if any does.
    pub(super) settings: Option<ObjectName>,
    pub(super) balancing: Balancing,
    pub(super) health: Option<CheckSpec>,
}

/// A Service port, as one rule names it.
#[derive(Clone)]
pub(super) struct BackendUse {
    pub(super) id: BackendId,
    pub(super) backend: BackendRef,
    pub(super) field: FieldPath,
    /// `None` for a backend that only stands in for others.
    pub(super) tuning: Option<Arc<Tuning>>,
    /// What follows if it has no endpoints.
    pub(super) if_empty: &'static str,
}

/// The routes that use one backend, each with its first use.
pub(super) type Users = BTreeMap<ObjectRef, BackendUse>;

/// Rules share a backend only if they agree on its tuning, so none decides for another.
pub(super) fn id(backend: &BackendRef, tuned_by: &[&str]) -> BackendId {
    let id = OwnerKind::RouteSettings.backend_id(backend);
    if tuned_by.is_empty() { id } else { BackendId::new(format!("{id} ({})", tuned_by.join(", "))) }
}

/// `None` if nothing uses it, or if it has no endpoints.
pub(super) fn build(
    users: &Users,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Backend> {
    let BackendUse { id, backend, tuning, .. } = users.values().next()?;
    let balancing = tuning.as_ref().map(|tuning| &tuning.balancing);
    let mode = match balancing {
        Some(balancing) if balancing.uses_cluster_ip => EndpointMode::ClusterIp,
        _ => EndpointMode::TcpPods,
    };
    let balance = balancing.map_or_else(Balance::default, |balancing| match &balancing.affinity {
        // The salt is an Ingress's, so a client keeps its pod when its path moves to a route.
        Some(affinity) => {
            Balance::Cookie(Arc::new(Affinity { salt: label(backend), ..*affinity.clone() }))
        }
        None => balancing.balance.clone(),
    });
    let mut built = match with_pods(id.clone(), backend, mode, balance, context) {
        Ok(built) => built,
        Err(finding) => {
            for (route, used) in users {
                diagnoses.push(
                    finding
                        .clone()
                        .so(used.if_empty)
                        .about(&Subject::Object(route.clone()), &used.field),
                );
            }
            return None;
        }
    };
    if let Some(Tuning { settings: Some(settings), health: Some(spec), .. }) = tuning.as_deref() {
        let owners =
            users.iter().map(|(route, used)| (Subject::Object(route.clone()), used.field.clone()));
        match spec.checks(backend, &built, owners, context) {
            Ok(checks) => built.checks = checks.map(|checks| Arc::new(narthex_model::Checks {
                how_to_adjust: "set health-check-path or health-check-success-codes in its RouteSettings",
                ..checks
            })),
            Err(finding) => {
                let subject = Subject::Object(ObjectKind::ROUTE_SETTINGS.named(settings.clone()));
                diagnoses.push(finding.about(&subject, field!(spec.settings[PORT_KEY])));
            }
        }
    }
    Some(built)
}

pub(super) fn with_pods(
    id: BackendId,
    backend: &BackendRef,
    mode: EndpointMode,
    balance: Balance,
    context: &Context,
) -> Result<Backend, Finding> {
    let mut built = Backend::new(id, resolve(backend, mode, context)?, balance);
    let targets = pod_targets(
        &backend.service,
        built.endpoints.addresses(),
        &CheckPort::Traffic,
        None,
        context,
    );
    built.service = Some(backend.service.clone());
    built.names = names(&targets.unwrap_or_default());
    Ok(built)
}
