//! Merges the Ingresses that name one host.

use std::cmp::Reverse;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Backend, Balance, Diagnosis, Host, Origin, Reason, Reply, Rules, Step, Stream, Subject,
    TlsPolicy,
};

use super::claims::WholeHost;
use super::features::www_redirect;
use super::paths::{self, Candidate};
use super::snippets::Server;
use super::{CanaryLink, Claims, Settings, catch_all};
use crate::ingress::{Context, Way, resolve};
use crate::report::{Finding, Report};

/// The host, if any Ingress but a canary names it, and the canaries that it links to backends.
/// The empty name is the catch-all, which exists without any Ingress.
pub(crate) fn host(
    name: &Arc<str>,
    claimants: &[Arc<Claims>],
    context: &Context,
    settings: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> (Option<Host>, Vec<CanaryLink>) {
    let (canaries, mains): (Vec<_>, Vec<_>) =
        claimants.iter().partition(|claims| claims.canary.is_some());
    // An Ingress with only a default backend takes `/` ahead of any rule without a host.
    let catch_alls =
        mains.iter().filter(|owner| owner.is_catch_all).map(|owner| Candidate::root_of(owner));
    let written = catch_alls.chain(mains.iter().flat_map(|owner| Candidate::paths_of(owner, name)));
    let root = mains.first().filter(|_| !name.is_empty()).map(|oldest| Candidate::root_of(oldest));
    let paths = paths::winners(written, root, diagnoses);
    let links =
        canaries.into_iter().flat_map(|canary| link(canary, name, &paths, diagnoses)).collect();
    if mains.is_empty() && !name.is_empty() {
        return (None, links);
    }

    let mut rules = paths::rules(&paths, settings, diagnoses);
    if name.is_empty() {
        catch_all::add_own_rules(&mut rules, context, settings);
    }
    let server = Server::of(&mains, context, settings, diagnoses);
    let rules = match &server {
        Some(server) => server.rules(rules, diagnoses),
        None => rules.into_iter().map(|placed| placed.rule).collect(),
    };
    let mut owners: Vec<_> = mains.iter().filter(|owner| !owner.is_catch_all).collect();
    // A rejected Ingress must not loosen what a valid one asks for.
    owners.sort_by_key(|owner| !owner.rejections.is_empty());
    let wishes: Vec<&WholeHost> = owners.iter().map(|owner| &owner.whole_host).collect();
    let clients = wishes.iter().find_map(|wish| wish.tls.clients.as_ref());
    let redirects_www =
        !name.is_empty() && !name.starts_with('*') && wishes.iter().any(|wish| wish.redirects_www);
    let (counterpart, www) = redirects_www.then(|| www_redirect(name, settings)).unzip();
    let aliases = wishes.iter().map(|wish| &wish.aliases).find(|aliases| !aliases.is_empty());
    let shut = wishes
        .iter()
        .any(|wish| wish.tls.is_shut)
        .then(|| Step::Reply(Reply::page(StatusCode::FORBIDDEN)));
    let with_app_root = paths
        .iter()
        .filter_map(|path| Some((path.claim.path(), path.owner.whole_host.app_root.as_deref()?)));
    let app_root = with_app_root
        .min_by_key(|(path, _)| Reverse((path.len(), *path)))
        .map(|(_, step)| step.clone());
    let steps = settings.host_steps.iter().cloned().chain(www).chain(shut);
    let (own_snippet, shared_snippet) = server.as_ref().map(Server::steps).unwrap_or_default();
    let steps = steps.chain(clients.iter().flat_map(|clients| clients.steps.clone()));
    let steps = steps.chain(own_snippet).chain(app_root).chain(shared_snippet);
    let shares_backend_tls = !settings.values.config.proxy_ssl_location_only;

    let host = Host {
        name: name.clone(),
        aliases: aliases.into_iter().flatten().cloned().chain(counterpart).collect(),
        certificate: mains.iter().find_map(|owner| owner.host(name)?.certificate.clone()),
        tls_policy: tls_policy(&wishes, settings).map(Box::new),
        passthrough: owners
            .iter()
            .any(|owner| owner.rejections.is_empty() && owner.whole_host.tls.passthrough)
            .then(|| passthrough(&paths, context))
            .flatten()
            .map(Box::new),
        client_auth: clients.and_then(|clients| clients.auth.clone()).map(Box::new),
        head_limits: server.as_ref().and_then(Server::head_limits),
        steps: steps.collect(),
        outer_route: server.as_ref().map(|server| Box::new(server.outer_route())),
        rules: Rules::new(rules),
        named_routes: server.as_ref().map(Server::named_routes).unwrap_or_default(),
        request_headers: clients.map(|clients| clients.headers.clone()).unwrap_or_default(),
        backend_tls: wishes
            .iter()
            .find_map(|wish| wish.backend_tls.clone())
            .filter(|_| shares_backend_tls),
    };
    (Some(host), links)
}

fn tls_policy(wishes: &[&WholeHost], settings: &Settings) -> Option<TlsPolicy> {
    let shared = &settings.proxy.tls.policy;
    let ciphers = wishes.iter().find_map(|wish| wish.tls.ciphers.as_ref());
    let prefers_own_order = wishes.iter().find_map(|wish| wish.tls.prefers_own_order);
    (ciphers.is_some() || prefers_own_order.is_some()).then(|| TlsPolicy {
        ciphers: ciphers.unwrap_or(&shared.ciphers).clone(),
        prefers_own_order: prefers_own_order.unwrap_or(shared.prefers_own_order),
        ..shared.clone()
    })
}

fn passthrough(paths: &[Candidate], context: &Context) -> Option<Stream> {
    let root = paths.iter().find(|path| {
        path.claim.path() == "/" && !path.owner.refuses && context.options.enable_ssl_passthrough
    })?;
    let backend = root.claim.backend.as_ref()?;
    let endpoints = resolve(backend, Way::ClusterIp, context).ok()?;
    let backend = Backend::new(backend.id(), endpoints, Balance::RoundRobin);
    Some(Stream::to(Origin::clone(&root.claim.route.origin), backend, None))
}

/// Each path of a canary needs a main one of the same text and type.
fn link(
    canary: &Arc<Claims>,
    host: &str,
    mains: &[Candidate],
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<CanaryLink> {
    let own = Candidate::paths_of(canary, host)
        .chain(canary.is_catch_all.then(|| Candidate::root_of(canary)));
    let mut links = Vec::new();
    for Candidate { claim, .. } in own.filter(|_| !canary.refuses) {
        let main = mains.iter().find(|main| {
            (main.claim.path(), main.claim.is_exact) == (claim.path(), claim.is_exact)
        });
        match main.and_then(|main| main.claim.backend.clone()).zip(claim.backend.clone()) {
            Some((main, backend)) => links.extend((main != backend).then(|| CanaryLink {
                main,
                canary: backend,
                owner: canary.clone(),
            })),
            None => {
                let problem = format!(
                    "no other Ingress has {:?} on this host, so this canary gets no traffic there",
                    claim.path()
                );
                let finding = Finding::new(
                    Reason::RouteConflict,
                    problem,
                    "Give it the host, path and pathType of its main Ingress",
                );
                Report::new(Subject::Ingress(canary.name().clone()), diagnoses)
                    .add(claim.place.to_string(), finding);
            }
        }
    }
    links
}
