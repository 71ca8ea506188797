//! Joins a host's canaries to the backends whose traffic they share.

use std::sync::Arc;

use narthex_model::{BackendTls, CanaryAccess, Diagnosis, Origin, Reason, Subject};

use super::paths::Candidate;
use crate::dialects::nginx::ingress::claims::{Claims, PathClaim};
use crate::nginx_lang::annotations::waives;
use crate::nginx_lang::snippets::block::Block;
use crate::nginx_routes::snippets::Snippets;
use crate::report::{Finding, Report};
use crate::shared::{BackendRef, Context};

/// A canary that shares a backend's traffic.
#[derive(Clone)]
pub(crate) struct CanaryLink {
    pub(crate) main: BackendRef,
    pub(crate) canary: BackendRef,
    pub(crate) owner: Arc<Claims>,
    /// Of the canary's own path.
    pub(crate) origin: Origin,
    /// The ID of the main route that it names, and which of that route's requests it may take.
    pub(crate) route: u64,
    pub(crate) access: CanaryAccess,
}

/// What a canary is joined to.
pub(super) struct MainHost<'a> {
    pub(super) name: &'a str,
    pub(super) paths: &'a [Candidate<'a>],
    pub(super) server_snippet: Option<&'a Arc<Block>>,
    pub(super) backend_tls: Option<&'a Arc<BackendTls>>,
}

/// Each path of a canary needs a main one of the same text and type.
pub(super) fn link(
    canary: &Arc<Claims>,
    host: &MainHost,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<CanaryLink> {
    if canary.refuses {
        return Vec::new();
    }
    let mut report = Report::new(Subject::ingress(canary.name().clone()), diagnoses);
    let root = if canary.is_catch_all { Candidate::root_of(canary) } else { None };
    let own = Candidate::paths_of(canary, host.name).chain(root);
    let mut links = Vec::new();
    for Candidate { claim, .. } in own {
        let main = host.paths.iter().find(|main| {
            (main.claim.path(), main.claim.is_exact) == (claim.path(), claim.is_exact)
        });
        let main_backend = main.and_then(|main| main.claim.backend.as_ref());
        let (Some(&main), Some(main_backend), Some(backend)) = (main, main_backend, &claim.backend)
        else {
            report.add(claim.place.field(), without_main(claim));
            continue;
        };
        if main_backend == backend {
            continue;
        }
        let access = match unapplied_guard(canary, main, host, context) {
            Some(key) => {
                if !main.owner.refuses {
                    report.add(context.options.annotation_field(key), unapplied(main));
                }
                CanaryAccess::Shut
            }
            None if canary.guards.id == main.owner.guards.id => CanaryAccess::Open,
            None => access_on(canary, claim),
        };
        links.push(CanaryLink {
            main: main_backend.clone(),
            canary: backend.clone(),
            owner: canary.clone(),
            origin: claim.route.origin.clone(),
            route: main.claim.route.origin.id,
            access,
        });
    }
    links
}

/// A backend has one canary, and `links` begin with it. As in ingress-nginx the others do nothing.
pub(super) fn report_displaced(links: &[&CanaryLink], diagnoses: &mut Vec<Diagnosis>) {
    let Some((first, others)) = links.split_first() else { return };
    let winner = first.owner.name();
    for link in others.iter().filter(|it| it.owner.name() != winner || it.canary != first.canary) {
        let problem = format!(
            "Service {} can have one canary, and that is Service {} by Ingress {winner}, so this one decides nothing",
            link.main.service.name(),
            first.canary.service.name(),
        );
        let fix = "Remove one of the two, or give each a main Service of its own";
        Report::new(Subject::ingress(link.owner.name().clone()), diagnoses)
            .add(link.origin.rule_field(), Finding::new(Reason::RouteConflict, problem, fix));
    }
}

/// The access on the routes to the main backend that the canary does not name. As in ingress-nginx it
/// takes a share of those too, and nothing is known of their guards.
pub(crate) fn access_elsewhere(canary: &Claims) -> CanaryAccess {
    let snippets = &canary.snippets;
    let needs_main = snippets.location.as_ref().is_some_and(|block| block.needs_own_route())
        || snippets.server.as_ref().is_some_and(|block| block.summary.guards_anything())
        || snippets.guarding_firewall().is_some()
        || snippets.auth.as_ref().is_some_and(|block| block.refuses)
        || verification(canary, None).is_some();
    match &canary.canary {
        Some(claim) if !needs_main => claim.access.clone(),
        _ => CanaryAccess::Shut,
    }
}

fn access_on(canary: &Claims, path: &PathClaim) -> CanaryAccess {
    match &canary.canary {
        Some(claim) if path.asks_for_credentials => claim.access.clone(),
        Some(claim) => claim.access_without_credentials.clone(),
        None => CanaryAccess::Shut,
    }
}

/// A canary's requests take the main route. This is the annotation with a guard that only a route
/// can apply, and that the main route lacks.
fn unapplied_guard(
    canary: &Claims,
    main: Candidate,
    host: &MainHost,
    context: &Context,
) -> Option<&'static str> {
    let own = &canary.snippets;
    let theirs = &main.owner.snippets;
    let is_among = |block: &Block, other: Option<&Arc<Block>>| {
        other.is_some_and(|other| other.summary.guards_the_same(&block.summary))
    };
    if let Some(block) = &own.location
        && block.needs_own_route()
        && !is_among(block, theirs.location.as_ref())
    {
        return Some("configuration-snippet");
    }
    if let Some(block) = &own.server
        && block.summary.guards_anything()
        && !is_among(block, theirs.server.as_ref())
        && !is_among(block, host.server_snippet)
    {
        return Some("server-snippet");
    }
    if let Some(block) = &own.auth
        && block.refuses
        && theirs.auth.as_ref().is_none_or(|other| other.source != block.source)
    {
        return Some("auth-snippet");
    }
    let rules_of =
        |snippets: &Snippets| Some(snippets.firewall.as_ref()?.built.as_ref()?.rules.clone());
    let has_same_rules =
        rules_of(own).zip(rules_of(theirs)).is_some_and(|(a, b)| Arc::ptr_eq(&a, &b));
    if own.guarding_firewall().is_some()
        && !has_same_rules
        && !waives(context.options, "modsecurity-snippet", Some(canary.name()))
    {
        return Some("modsecurity-snippet");
    }
    let wanted = verification(canary, None)?;
    let is_applied = verification(main.owner, host.backend_tls)
        .is_some_and(|tls| tls.authorities() == wanted.authorities() && tls.name == wanted.name);
    let is_waived = context.options.exempts("proxy-ssl-verify", Some(canary.name()));
    if is_applied || is_waived { None } else { Some("proxy-ssl-verify") }
}

/// How an Ingress's pods are verified, if they are.
fn verification<'a>(
    owner: &'a Claims,
    of_host: Option<&'a Arc<BackendTls>>,
) -> Option<&'a Arc<BackendTls>> {
    let tls = owner.whole_host.backend_tls.as_ref().or(of_host)?;
    if owner.speaks_tls && tls.verifies() { Some(tls) } else { None }
}

fn without_main(claim: &PathClaim) -> Finding {
    let problem = format!(
        "no other Ingress has {:?} on this host, so this canary gets no traffic there",
        claim.path()
    );
    let fix = "Give it the host, path and pathType of its main Ingress";
    Finding::new(Reason::RouteConflict, problem, fix)
}

fn unapplied(main: Candidate) -> Finding {
    let problem = format!(
        "a canary can have this guard only in common with its main Ingress, so all requests go to the Service of {}",
        main.owner.name()
    );
    let fix = "Give both Ingresses the same, or remove it here if the canary may go unguarded";
    Finding::new(Reason::UnsupportedAnnotation, problem, fix).refusing(true)
}
