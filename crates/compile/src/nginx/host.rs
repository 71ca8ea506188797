//! Merges the Ingresses that name one host.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Diagnosis, Host, PathMatch, Reply, ReplyBody, Route, Rule, Rules, SetHeader, Template,
};

use super::paths::{self, Candidate};
use super::route::Routes;
use super::{Claims, Settings};
use crate::ingress::Context;

/// The empty name is the catch-all, which exists without any Ingress.
pub(crate) fn host(
    name: &str,
    claimants: &[Arc<Claims>],
    context: &Context,
    settings: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Host> {
    let claims = || claimants.iter().filter_map(|owner| Some((&**owner, owner.host(name)?)));
    let paths = claims()
        .flat_map(|(owner, host)| host.paths.iter().map(move |claim| Candidate { owner, claim }));
    if !name.is_empty() {
        let rules = paths::rules(paths, Some(Candidate::root_of(claimants.first()?)), diagnoses);
        let certificate = claims().find_map(|(_, host)| host.certificate.clone());
        return Some(Host { certificate, steps: Vec::new(), rules: Rules::new(rules) });
    }

    // An Ingress with only a default backend takes `/` ahead of any rule without a host.
    let catch_alls = claimants.iter().filter(|owner| owner.is_catch_all);
    let candidates = catch_alls.map(|owner| Candidate::root_of(owner)).chain(paths);
    let mut rules = paths::rules(candidates, None, diagnoses);
    let health = &context.options.health_check_path;
    // It ranks as any other prefix, and behind every regular expression.
    let is_wider =
        |rule: &Rule| matches!(&rule.path, PathMatch::Prefix(p) if p.len() < health.len());
    let place = rules.iter().position(is_wider).unwrap_or(rules.len());
    rules.insert(place, prefix_rule(health, health_check()));
    let routes =
        Routes { ingress: None, annotations: &settings.annotations, settings, refuses: false };
    let logged = settings.config.enable_access_log_for_default_backend;
    rules.push(prefix_rule("", Route { logged, ..routes.catch_all(None) }));
    Some(Host { certificate: None, steps: Vec::new(), rules: Rules::new(rules) })
}

fn prefix_rule(prefix: &str, route: Route) -> Rule {
    Rule { path: PathMatch::Prefix(prefix.into()), condition: None, route: Arc::new(route) }
}

/// Cloud load balancers probe the traffic ports.
fn health_check() -> Route {
    let headers = vec![SetHeader::new("Content-Type", "text/html")];
    let reply =
        Reply { status: StatusCode::OK, headers, body: ReplyBody::Text(Template::default()) };
    Route { logged: false, ..Route::new(Action::Reply(reply)) }
}
