//! The rules that the catch-all host has without any Ingress.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Condition, Counter, FailureReason, PathMatch, PathRank, Provenance, Rank, Reply, Route,
    Rule, Step, Variable, template,
};

use super::placed::{Placed, Role};
use crate::nginx_routes::default_route::default_route;
use crate::nginx_routes::settings::Settings;
use crate::shared::Context;

pub(super) fn add_own_rules(rules: &mut Vec<Placed>, context: &Context, settings: &Settings) {
    // Cloud load balancers probe the traffic ports.
    let health =
        Reply::fixed(StatusCode::OK).with_text(settings.values.config.default_type.as_str(), "");
    let health = Route { logged: false, ..Route::new(Action::Reply(health)) };
    for (path, route) in
        [(context.options.health_check_path.as_str(), health), ("/nginx_status", status(settings))]
    {
        let route =
            Route { rank: Rank { path: PathRank::of_prefix(path), ..Rank::default() }, ..route };
        // It ranks as any other prefix, and behind every regular expression.
        let is_wider = |placed: &Placed| matches!(&placed.rule.path, PathMatch::Prefix(prefix) if prefix.len() < path.len());
        rules.insert(
            rules.iter().position(is_wider).unwrap_or(rules.len()),
            rule(path, route, Role::Probe),
        );
    }
    rules.push(default_rule(context, settings));
}

/// The last rule of a host whose `/` no Ingress takes.
pub(super) fn default_rule<'a>(context: &Context, settings: &Settings) -> Placed<'a> {
    rule("", default_route(context, settings), Role::Default)
}

fn rule<'a>(prefix: &str, route: Route, role: Role<'a>) -> Placed<'a> {
    Placed {
        rule: Rule {
            path: PathMatch::Prefix(prefix.into()),
            condition: None,
            route: Arc::new(route),
        },
        role,
    }
}

/// nginx's `stub_status`, which monitoring agents read.
fn status(settings: &Settings) -> Route {
    let config = &settings.values.config;
    let allowed =
        [&config.nginx_status_ipv4_whitelist.0[..], &config.nginx_status_ipv6_whitelist.0].concat();
    let [accepted, open, requests, in_flight, idle] =
        [Counter::Accepted, Counter::Open, Counter::Requests, Counter::InFlight, Counter::Idle]
            .map(Variable::Counter);
    let totals = template![
        " \nserver accepts handled requests\n ",
        accepted.clone(),
        " ",
        accepted,
        " ",
        requests
    ];
    let text = template!["Active connections: ", open].then(totals);
    let text =
        text.then(template![" \nReading: 0 Writing: ", in_flight, " Waiting: ", idle, " \n"]);
    let refusal = Step::When(
        !Condition::ClientIn(allowed),
        vec![Step::Reply(Reply::error(StatusCode::FORBIDDEN, FailureReason::ClientNotAllowed))],
    );
    let action = Action::Reply(Reply::fixed(StatusCode::OK).with_text("text/plain", text));
    let by = Provenance::Other("nginx-status-ipv4-whitelist and nginx-status-ipv6-whitelist");
    Route { steps: vec![refusal.by(by)], logged: false, ..Route::new(action) }
}
