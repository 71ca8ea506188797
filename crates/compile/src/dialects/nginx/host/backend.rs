//! Merges what the Ingresses that name one backend ask of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{Affinity, Backend, Balance, Canary, Checks, Diagnosis, FieldPath, Subject};

use super::canary::{CanaryLink, access_elsewhere, report_displaced};
use crate::dialects::nginx::ingress::claims::{BackendPlace, Claims};
use crate::nginx_routes::health_checks::{PORT_KEY, TABLE};
use crate::nginx_routes::route::label;
use crate::nginx_routes::settings::default_backend;
use crate::report::{Finding, Report};
use crate::shared::{BackendRef, CheckPort, Context, EndpointMode, names, pod_targets, resolve};

/// `None` if nothing uses the backend, or if it has no endpoints.
pub(crate) fn backend<'a>(
    backend: &BackendRef,
    claimants: &[Arc<Claims>],
    canaries: impl Iterator<Item = &'a CanaryLink>,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Backend> {
    let is_default = default_backend(context.options).as_ref() == Some(backend);
    if claimants.is_empty() && !is_default {
        return None;
    }
    // The oldest Ingress decides how it is balanced, and the newest what its cookie is like.
    let mains =
        || claimants.iter().filter(|claims| claims.canary.is_none() && backend.port.is_some());
    let affinity = mains().rev().find_map(|claims| claims.balancing.affinity.as_deref());
    let finding = match build(backend, mains().next().map(|claims| &**claims), affinity, context) {
        Ok(mut built) => {
            let mut links = Vec::from_iter(canaries);
            links.sort_by_key(|link| (&link.owner.seniority, &link.canary));
            report_displaced(&links, diagnoses);
            built.canary = canary(&links, affinity, context).map(Box::new);
            built.checks = checks(backend, &built, claimants, context, diagnoses).map(Arc::new);
            return Some(built);
        }
        Err(finding) => finding,
    };
    for claims in claimants {
        for used in claims.backends.iter().filter(|used| used.backend == *backend) {
            let Some(if_empty) = used.if_empty else { continue };
            let field = match used.place {
                BackendPlace::FallbackBackend => {
                    context.options.annotation_field("default-backend")
                }
                place => place.backend_field().child("service"),
            };
            Report::new(Subject::ingress(claims.name().clone()), diagnoses)
                .add(field, finding.clone().so(if_empty));
        }
    }
    if is_default {
        let finding = finding.so("requests that match no rule get 404");
        Report::new(Subject::Controller, diagnoses)
            .add(FieldPath::label("--default-backend-service"), finding);
    }
    None
}

fn build(
    backend: &BackendRef,
    owner: Option<&Claims>,
    affinity: Option<&Affinity>,
    context: &Context,
) -> Result<Backend, Finding> {
    let balancing = owner.map(|owner| &owner.balancing);
    let mode = if balancing.is_some_and(|balancing| balancing.uses_cluster_ip) {
        EndpointMode::ClusterIp
    } else {
        EndpointMode::Pods
    };
    let balance = match affinity {
        Some(affinity) => {
            Balance::Cookie(Arc::new(Affinity { salt: label(backend), ..affinity.clone() }))
        }
        None => balancing.map(|balancing| balancing.balance.clone()).unwrap_or_default(),
    };
    let mut built = Backend::new(backend.id(), resolve(backend, mode, context)?, balance);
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

/// The first of `links` decides on the canary, and each that leads there on the guards of its route.
/// One without endpoints leaves all traffic to the main backend. Its own unit reports that.
fn canary(
    links: &[&CanaryLink],
    main_affinity: Option<&Affinity>,
    context: &Context,
) -> Option<Canary> {
    let link = links.first()?;
    let claim = link.owner.canary.as_ref()?;
    let affinity = if claim.inherits_affinity { main_affinity } else { None };
    let mut backend = build(&link.canary, Some(&link.owner), affinity, context).ok()?;
    let owner = std::slice::from_ref(&link.owner);
    backend.checks = checks(&link.canary, &backend, owner, context, &mut Vec::new()).map(Arc::new);
    let mut access = BTreeMap::new();
    for other in links.iter().filter(|other| other.canary == link.canary) {
        access.entry(other.route).or_insert_with(|| other.access.clone());
    }
    Some(Canary {
        origin: link.origin.clone(),
        backend,
        rules: claim.rules.clone(),
        weight: claim.weight,
        total: claim.total,
        weight_by: claim.weight_by.clone(),
        access,
        access_elsewhere: access_elsewhere(&link.owner),
    })
}

/// The oldest Ingress that asks for checks decides on them, and all that use the backend get them.
fn checks(
    backend: &BackendRef,
    built: &Backend,
    claimants: &[impl AsRef<Claims>],
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Checks> {
    let uses = claimants.iter().map(AsRef::as_ref).filter_map(|claims| {
        Some((claims, claims.backends.iter().find(|used| used.backend == *backend)?.place))
    });
    let (asker, spec) =
        uses.clone().find_map(|(claims, _)| Some((claims, claims.health.as_deref()?)))?;
    let owners = uses
        .map(|(claims, place)| (Subject::ingress(claims.name().clone()), place.backend_field()));
    spec.checks(backend, built, owners, context).unwrap_or_else(|finding| {
        let field = FieldPath::annotation(&format!("{}{PORT_KEY}", TABLE.prefix));
        Report::new(Subject::ingress(asker.name().clone()), diagnoses).add(field, finding);
        None
    })
}
