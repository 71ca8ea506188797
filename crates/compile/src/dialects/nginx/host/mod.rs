//! Merges the Ingresses that name one host, or one backend.

pub(super) mod admission;
pub(super) mod backend;
pub(super) mod canary;
mod catch_all;
mod client_certificates;
mod passthrough;
mod paths;
mod placed;
mod server;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{Diagnosis, DomainAccess, Host, Rule, Rules, TlsPolicy};

use self::canary::{CanaryLink, MainHost};
use self::client_certificates::Demands;
pub(crate) use self::paths::Candidate;
pub(crate) use self::placed::{Placed, Role};
use self::server::Server;
use super::ingress::claims::{Claims, WholeHost};
use crate::nginx_routes::features::www_redirect;
use crate::nginx_routes::settings::Settings;
use crate::shared::Context;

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
    let root = if name.is_empty() { None } else { implied_root(&mains) };
    let paths = paths::winners(written_paths(name, &mains), root, diagnoses);

    let mut owners: Vec<_> = mains.iter().copied().filter(|owner| !owner.is_catch_all).collect();
    // A rejected Ingress must not loosen what a valid one asks for.
    owners.sort_by_key(|owner| !owner.rejections.is_empty());
    let whole_hosts: Vec<&WholeHost> = owners.iter().map(|owner| &owner.whole_host).collect();
    let is_shut = whole_hosts.iter().any(|asked| asked.tls.is_shut);
    let server = if is_shut { None } else { Server::of(&mains, context, settings, diagnoses) };
    let backend_tls = if settings.values.config.proxy_ssl_location_only {
        None
    } else {
        whole_hosts.iter().find_map(|asked| asked.backend_tls.as_ref())
    };

    let server_snippet = server.as_ref().and_then(Server::snippet_in_force);
    let main_host = MainHost { name, paths: &paths, server_snippet, backend_tls };
    let links = canaries
        .iter()
        .flat_map(|canary| canary::link(canary, &main_host, context, diagnoses))
        .collect();
    if mains.is_empty() && !name.is_empty() {
        return (None, links);
    }

    let mut rules = paths::rules(&paths, settings, diagnoses);
    if name.is_empty() {
        catch_all::add_own_rules(&mut rules, context, settings);
    } else if !paths.iter().any(|path| path.claim.is_root()) {
        rules.push(catch_all::default_rule(context, settings));
    }
    let without_say = mains.iter().filter(|owner| owner.is_catch_all).chain(&canaries);
    let demands = Demands::of(&owners, without_say.copied());
    demands.apply(&mut rules);
    let mut rules: Vec<_> = match &server {
        Some(server) => server.rules(rules, diagnoses),
        None if is_shut => {
            rules.into_iter().map(|placed| placed.refused(StatusCode::FORBIDDEN)).collect()
        }
        None => rules.into_iter().map(|placed| placed.rule).collect(),
    };

    if !is_shut {
        rules.splice(..0, sign_in_rules(&paths));
    }

    let is_one_name = !name.is_empty() && !name.starts_with('*');
    let www = match whole_hosts.iter().find_map(|asked| asked.www_redirect.as_ref()) {
        Some(by) if is_one_name => Some(www_redirect(name, by.clone(), settings)),
        _ => None,
    };
    let (counterpart, www) = www.unzip();
    let aliases =
        whole_hosts.iter().map(|asked| &asked.aliases).find(|aliases| !aliases.is_empty());
    let with_app_root = paths
        .iter()
        .filter(|path| !path.owner.refuses && !is_shut)
        .filter_map(|path| Some((path.claim.path(), path.owner.whole_host.app_root.as_deref()?)));
    let app_root = with_app_root
        .min_by_key(|(path, _)| Reverse((path.len(), *path)))
        .map(|(_, step)| step.clone());
    let (own_snippet, shared_snippet) = server.as_ref().map(Server::steps).unwrap_or_default();
    let steps = settings.host_steps.iter().cloned().chain(www);
    let steps = steps.chain(own_snippet).chain(app_root).chain(shared_snippet);

    let annotated_tls = tls_policy(&whole_hosts, settings);
    let plain_tls = annotated_tls.as_ref().unwrap_or(&settings.proxy.tls.policy);
    let tls_of_snippets = server.as_ref().and_then(|server| server.tls_policy(plain_tls));

    let host = Host {
        name: name.clone(),
        settings: None,
        aliases: aliases.into_iter().flatten().cloned().chain(counterpart).collect(),
        certificate: mains.iter().find_map(|owner| owner.host(name)?.certificate.clone()),
        tls_policy: tls_of_snippets.or(annotated_tls).map(Box::new),
        passthrough: passthrough::stream(&owners, &paths, context, diagnoses).map(Arc::new),
        client_auth: demands.of_host.map(Box::new),
        head_limits: server.as_ref().and_then(Server::head_limits),
        steps: steps.collect(),
        outer_route: server.as_ref().map(|server| Box::new(server.outer_route())),
        rules: Rules::new(rules),
        domain_access: match &server {
            Some(server) => server.domain_access(),
            None if is_shut => DomainAccess::Refused(StatusCode::FORBIDDEN),
            None => DomainAccess::Open,
        },
        domain_firewall: server.as_ref().and_then(Server::domain_firewall),
        named_routes: server.as_ref().map(Server::named_routes).unwrap_or_default(),
        request_headers: demands.headers,
        backend_tls: backend_tls.cloned(),
    };
    client_certificates::report(&host, &mains, context, diagnoses);
    (Some(host), links)
}

/// The rules that `mains` give a host, in their order and before any snippet is laid over them.
pub(crate) fn plain_rules<'a>(
    name: &str,
    mains: &[&'a Arc<Claims>],
    settings: &Settings,
) -> Vec<Placed<'a>> {
    let root = if name.is_empty() { None } else { implied_root(mains) };
    let paths = paths::winners(written_paths(name, mains), root, &mut Vec::new());
    paths::rules(&paths, settings, &mut Vec::new())
}

/// Ingresses that share their sessions share these too.
fn sign_in_rules(paths: &[Candidate]) -> Vec<Rule> {
    let mut seen = BTreeSet::new();
    let working = paths.iter().filter(|path| !path.owner.refuses);
    let guarded =
        working.filter_map(|path| Some((path.owner.sign_in.as_ref()?, &path.claim.route)));
    let distinct = guarded.filter(|(sign_in, _)| seen.insert(sign_in.oidc.kinship()));
    distinct.flat_map(|(sign_in, route)| sign_in.own_rules(route)).collect()
}

/// An Ingress with only a default backend takes `/` ahead of any rule without a host.
fn written_paths<'a>(name: &str, mains: &[&'a Arc<Claims>]) -> impl Iterator<Item = Candidate<'a>> {
    let catch_alls = mains
        .iter()
        .filter(|owner| owner.is_catch_all)
        .filter_map(|owner| Candidate::root_of(owner));
    catch_alls.chain(mains.iter().flat_map(move |owner| Candidate::paths_of(owner, name)))
}

/// The `/` that a named host has without asking is its oldest Ingress's. One that is refused takes
/// it only for a default backend of its own, and then yields to a working one.
fn implied_root<'a>(mains: &[&'a Arc<Claims>]) -> Option<Candidate<'a>> {
    let has_default_backend =
        |owner: &Claims| owner.root.as_ref().is_some_and(|root| root.backend.is_some());
    let oldest = mains.iter().find(|owner| !owner.refuses || has_default_backend(owner))?;
    if !oldest.refuses {
        return Candidate::root_of(oldest);
    }
    let working = mains.iter().find(|owner| !owner.refuses && has_default_backend(owner));
    Candidate::root_of(working.unwrap_or(oldest))
}

fn tls_policy(whole_hosts: &[&WholeHost], settings: &Settings) -> Option<TlsPolicy> {
    let shared = &settings.proxy.tls.policy;
    let ciphers = whole_hosts.iter().find_map(|asked| asked.tls.ciphers.as_ref());
    let prefers_own_order = whole_hosts.iter().find_map(|asked| asked.tls.prefers_own_order);
    if ciphers.is_none() && prefers_own_order.is_none() {
        return None;
    }
    Some(TlsPolicy {
        ciphers: ciphers.unwrap_or(&shared.ciphers).clone(),
        prefers_own_order: prefers_own_order.unwrap_or(shared.prefers_own_order),
        ..shared.clone()
    })
}
