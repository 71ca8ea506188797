//! A host whose TLS goes undecrypted to the Service of its `/`.
//!
//! Of all guards, only a list of addresses can judge a connection. Any other that stands before
//! that Service has the host's TLS connections closed.

use std::sync::Arc;

use narthex_model::{
    Backend, Balance, Diagnosis, FieldPath, Origin, Reason, Stream, Subject, field,
};

use super::paths::Candidate;
use crate::dialects::nginx::ingress::claims::Claims;
use crate::nginx_routes::acme;
use crate::nginx_routes::features::sign_in::is_for_sign_in;
use crate::report::{Finding, Report};
use crate::shared::{BackendRef, Context, EndpointMode, OWN_PREFIX, resolve};

pub(super) fn stream(
    owners: &[&Arc<Claims>],
    paths: &[Candidate],
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Stream> {
    let is_asked_for =
        owners.iter().any(|owner| owner.rejections.is_empty() && owner.whole_host.tls.passthrough);
    if !is_asked_for || !context.options.enable_ssl_passthrough {
        return None;
    }
    let root = paths.iter().find(|path| path.claim.path() == "/" && !path.owner.refuses)?;
    let target = root.claim.backend.as_ref()?;

    let mut lists = Vec::new();
    let mut is_closed = false;
    for owner in owners {
        let mut guards = guards_of_host(owner, context);
        if owner.whole_host.tls.passthrough || leads_to(owner, target, paths) {
            guards.extend(&owner.guards.needing_requests);
            if !owner.guards.addresses.is_empty() {
                lists.push(owner.guards.addresses.clone());
            }
            if owner.refuses {
                is_closed = true;
                let report = &mut Report::new(Subject::ingress(owner.name().clone()), diagnoses);
                report.add(field!(spec.rules), refused(target));
            }
        }
        for key in guards {
            is_closed = true;
            let field = if is_for_sign_in(key) {
                FieldPath::annotation(&format!("{OWN_PREFIX}{key}"))
            } else {
                context.options.annotation_field(key)
            };
            Report::new(Subject::ingress(owner.name().clone()), diagnoses)
                .add(field, unapplied(key, owner));
        }
    }

    let endpoints = resolve(target, EndpointMode::ClusterIp, context).ok()?;
    let mut backend = Backend::new(target.id(), endpoints, Balance::RoundRobin);
    backend.client_lists = lists.into();
    let mut stream = Stream::to(Origin::clone(&root.claim.route.origin), backend, None);
    if is_closed {
        for target in &mut stream.targets {
            target.backend = None;
        }
    }
    Some(stream)
}

/// The annotations with guards that reach beyond an Ingress's own paths.
fn guards_of_host(owner: &Claims, context: &Context) -> Vec<&'static str> {
    let tls = &owner.whole_host.tls;
    let auth = tls.clients.as_ref().and_then(|clients| clients.auth.as_ref());
    let mut keys = Vec::new();
    if tls.is_shut || auth.is_some_and(|auth| auth.requires_certificate()) {
        keys.push("auth-tls-secret");
    }
    if owner.snippets.server.as_ref().is_some_and(|block| block.summary.guards_anything()) {
        keys.push("server-snippet");
    }
    keys.retain(|key| !context.options.exempts(key, Some(owner.name())));
    keys
}

/// A passed connection can ask that Service for any path, also for those of this Ingress.
fn leads_to(owner: &Claims, target: &BackendRef, paths: &[Candidate]) -> bool {
    paths.iter().any(|path| {
        path.owner.name() == owner.name()
            && !acme::is_challenge_path(path.claim.path())
            && path.claim.backend.as_ref().is_some_and(|backend| backend.service == target.service)
    })
}

fn unapplied(key: &str, owner: &Claims) -> Finding {
    let problem = "narthex cannot apply this guard to connections that it does not decrypt, so \
                   those to the host with ssl-passthrough are closed";
    let fix = format!(
        "Replace ssl-passthrough with spec.tls and backend-protocol: HTTPS. If the pods guard themselves, remove the guard instead, or start narthex with --ignore-unsupported={key}@{} to serve without it",
        owner.name()
    );
    Finding::new(Reason::UnsupportedAnnotation, problem, fix).refusing(true)
}

fn refused(target: &BackendRef) -> Finding {
    let problem = format!(
        "this Ingress is refused, and ssl-passthrough would lead past that to Service {}, so the host's TLS connections are closed",
        target.service
    );
    Finding::new(Reason::RouteConflict, problem, "Mend this Ingress").refusing(true)
}
