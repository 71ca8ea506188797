//! What the compiled routes say of a request beyond its one walk: limits, timeouts and the like.

use std::fmt::Debug;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Access, Action, AddressRule, Affinity, Backend, BackendTls, Balance, ClientAuth, Condition,
    DomainAccess, Encryption, Forward, Guard, Headers, Host, HostCertificate, Limits, Listener,
    Part, ResponseStep, Route, Settings, Snapshot, Step, Variable, Verification,
};

pub(super) const RESPONSE_HEADERS: &str = "the headers of its response";

/// One thing that can differ.
#[derive(PartialEq)]
pub(super) struct Fact {
    /// It completes "differs in".
    pub(super) aspect: &'static str,
    /// What a user is told.
    pub(super) words: Vec<String>,
    /// All else that must be equal.
    detail: String,
}

impl Fact {
    pub(super) fn new(aspect: &'static str, words: impl IntoIterator<Item = String>) -> Self {
        Self { aspect, words: words.into_iter().collect(), detail: String::new() }
    }

    fn with(self, detail: impl Debug) -> Self {
        Self { detail: format!("{detail:?}"), ..self }
    }
}

pub(super) fn header_lines(headers: &Headers) -> Vec<String> {
    let line = |(name, value): (&[u8], &[u8])| {
        let name = String::from_utf8_lossy(name).to_ascii_lowercase();
        format!("{name}: {}", String::from_utf8_lossy(value))
    };
    let mut lines = Vec::from_iter(headers.iter().map(line));
    lines.sort_unstable();
    lines
}

/// What holds for all requests to this name, from the handshake on.
pub(super) fn of_name(name: &str, listener: &Listener, settings: &Settings) -> Vec<Fact> {
    let host = listener.hosts.find(name);
    let domain = listener.domain_of_handshake(name);
    let of_domain = domain.and_then(|domain| domain.certificate_for(name, |_| true));
    let certificate = match (listener.hosts.certificate(name), of_domain) {
        (Some(HostCertificate::Own(own)), _) => Some(own),
        (_, Some(own)) if host.name.is_empty() || own.covers(name) => Some(own),
        _ => settings.tls.certificate_for(name, |_| true),
    };
    // A client refuses one that is not for the name, whichever that is.
    let certificate = certificate.filter(|certificate| certificate.covers(name));
    let source = certificate.map(|certificate| format!("Secret {}", certificate.source));
    let of_listener = domain.is_some_and(|domain| domain.clients.is_some());
    vec![
        Fact::new("its certificate", [source.unwrap_or("none that is for this name".into())]),
        Fact::new("its TLS versions and ciphers", []).with(&host.tls_policy),
        client_certificates(host.client_auth.as_deref(), (&host.request_headers, of_listener)),
        Fact::new("its limits on a request's head", []).with(host.head_limits),
        Fact::new("what its server snippet does", []).with(host_steps(host)),
    ]
}

/// All but that of `app-root`, which becomes a rule.
fn host_steps(host: &Host) -> Vec<&Step> {
    let is_root_test = |step: &Step| matches!(step, Step::When(Condition::Equals(subject, value), _) if &**value == "/" && *subject == Variable::Path.into());
    let is_app_root =
        |step: &Step| matches!(step, Step::By(_, steps) if steps.iter().all(is_root_test));
    host.steps.iter().filter(|step| !is_app_root(step)).collect()
}

/// What stands before a route's pods. `host` is set if the route is not the host's own.
pub(super) fn of_access(route: &Route, host: Option<&Host>) -> Vec<Fact> {
    let of_host = host.and_then(|host| match &host.domain_access {
        DomainAccess::Guarded(access) => Some(access),
        _ => None,
    });
    let all = Vec::from_iter(of_host.into_iter().chain(&route.access).map(Arc::as_ref));
    let limits = all.iter().flat_map(|access| access.limits.iter().chain(&access.more_limits));
    let limits = Vec::from_iter(limits);
    let body = route.max_body.as_ref().map(|limit| format!("{} bytes", limit.bytes));
    vec![
        guards(&all),
        Fact::new("its rate limits", limits.iter().flat_map(|it| limit_words(it))).with(&limits),
        global_limits(&all),
        Fact::new("its firewall", []).with(&route.firewall),
        Fact::new("its limit on bodies", body).with(route.body_timeout),
        client_certificates(route.client_auth.as_deref(), ()),
    ]
}

/// How a route reaches the pods of `backend`.
pub(super) fn of_forward(
    route: &Route,
    forward: &Forward,
    backend: &Backend,
    host: &Host,
    snapshot: &Snapshot,
) -> Vec<Fact> {
    let timeouts = forward.timeouts;
    let timeouts =
        [("connect", timeouts.connect), ("send", timeouts.send), ("read", timeouts.read)];
    let timeouts = timeouts.map(|(name, time)| format!("{name} {time:?}"));
    let attempts = forward.retry.attempts.map(|count| format!("{count} attempts"));
    let tls = forward.tls.as_ref().or(host.backend_tls.as_ref());
    let tls = if forward.encryption == Encryption::None { None } else { tls };
    let checks = backend.checks.as_ref();
    let has_canary = snapshot.backends.get(&forward.backend).is_some_and(|it| it.canary.is_some());
    vec![
        Fact::new("its timeouts", timeouts).with((forward.deadlines, route.keep_alive)),
        Fact::new("its retries", attempts).with(&forward.retry),
        Fact::new("its buffering", []).with(forward.buffering),
        backend_tls(tls.map(Arc::as_ref), &forward.server_name),
        balance(route, forward, backend, host, has_canary),
        Fact::new("its pods", []).with(&backend.endpoints),
        Fact::new("its health checks", [])
            .with(checks.map(|it| (&it.check, &it.targets, &it.policy))),
        error_pages(route, forward, snapshot),
        Fact::new("its mirrors", []).with(&forward.mirrors),
        Fact::new("its cache", []).with(&forward.cache),
        Fact::new("its FastCGI parameters", []).with(&forward.parameters),
        Fact::new(RESPONSE_HEADERS, [])
            .with([&forward.response, &route.response].map(|it| response_steps(it))),
        Fact::new("how a pod's response is changed", []).with((
            forward.redirect_header,
            &route.substitution,
            &route.compression,
            &route.delivery,
        )),
        Fact::new("its logging and tracing", []).with((route.logged, &route.tracing)),
    ]
}

/// One snippet on a host takes the media type off all its 204s, which have no body.
fn response_steps(steps: &[ResponseStep]) -> Vec<&ResponseStep> {
    let is_for_no_content = |step: &ResponseStep| match step {
        ResponseStep::When(Condition::StatusIn(statuses), steps) => {
            *statuses == [StatusCode::NO_CONTENT] && matches!(steps[..], [ResponseStep::Remove(_)])
        }
        _ => false,
    };
    steps.iter().filter(|step| !is_for_no_content(step)).collect()
}

fn guards(all: &[&Access]) -> Fact {
    let mut words = Vec::new();
    let mut details = Vec::new();
    for access in all {
        if access.any_suffices && access.guards.len() > 1 {
            words.push("any one is enough".into());
        }
        for guard in &access.guards {
            let mut guard = guard.clone();
            match &mut guard {
                Guard::Addresses(lists) => {
                    words.extend(lists.iter().flat_map(|list| &list.rules).map(address_words))
                }
                Guard::Basic { users, .. } | Guard::Digest { users, .. } => {
                    words.push("a password".into());
                    details.push(format!("{:?}", users.0));
                }
                Guard::External(server) => {
                    words.push("an auth server".into());
                    // It names the object that the guard is from.
                    server.cache.iter_mut().for_each(|cache| cache.scope.clear());
                }
                Guard::Local(_) => words.push("an auth server".into()),
                Guard::Jwt(..) | Guard::ApiKey(..) => words.push("a token".into()),
                Guard::SignIn(..) | Guard::SignInCallback(..) | Guard::SignOut(..) => {
                    words.push("sign-in".into());
                }
            }
            // The words have all the rules, and it matters not how they are split into lists.
            if !matches!(guard, Guard::Addresses(_)) {
                details.push(format!("{guard:?}"));
            }
        }
    }
    Fact::new("its guards", words).with(details)
}

pub(super) fn address_words(rule: &AddressRule) -> String {
    match rule {
        AddressRule::Allow(range) => format!("allow {range}"),
        AddressRule::Deny(range) => format!("deny {range}"),
    }
}

/// Their zones name the objects that they are from, and are left out.
fn global_limits(all: &[&Access]) -> Fact {
    let limits = || all.iter().flat_map(|access| &access.global_limit);
    let words = limits().map(|limit| format!("{} in {:?}", limit.count, limit.window));
    let details = Vec::from_iter(limits().map(|it| (&it.key, &it.exempt, it.status)));
    Fact::new("its limits across replicas", words).with(details)
}

fn limit_words(limits: &Limits) -> impl Iterator<Item = String> {
    let rates = limits.rates.iter().map(|rate| format!("{} a second", rate.per_second));
    rates.chain(limits.max_in_flight.iter().map(|limit| format!("{} at once", limit.count)))
}

/// Both forms are compiled from the same Secrets, so equal authorities have the same address.
fn client_certificates(auth: Option<&ClientAuth>, more: impl Debug) -> Fact {
    let words = auth.map(|auth| {
        if auth.requires_certificate() { "one is required" } else { "one is asked for" }.into()
    });
    let authorities = auth.map(|auth| Arc::as_ptr(&auth.authorities));
    Fact::new("its demand for client certificates", words).with((auth, authorities, more))
}

fn backend_tls(tls: Option<&BackendTls>, more: impl Debug) -> Fact {
    let verification = tls.map_or(&Verification::Off, |tls| &tls.verification);
    let (words, authorities) = match verification {
        Verification::Off => ("pods are not verified", None),
        Verification::System => ("pods are verified", None),
        Verification::Authorities { bundle, .. } => {
            ("pods are verified", Some(Arc::as_ptr(bundle)))
        }
    };
    let identity = tls.and_then(|tls| Some(&tls.identity.as_ref()?.source));
    Fact::new("TLS to its pods", [words.into()]).with((tls, authorities, identity, more))
}

fn balance(
    route: &Route,
    forward: &Forward,
    backend: &Backend,
    host: &Host,
    has_canary: bool,
) -> Fact {
    const ASPECT: &str = "how a pod is chosen";
    let affinity = match &backend.balance {
        Balance::Cookie(affinity) if may_get_cookie(affinity, forward, host) => affinity,
        Balance::Cookie(_) | Balance::RoundRobin => return Fact::new(ASPECT, ["in turn".into()]),
        hash @ Balance::Hash { .. } => return Fact::new(ASPECT, ["by a hash".into()]).with(hash),
        other => return Fact::new(ASPECT, ["by load".into()]).with(other),
    };
    let mut words = vec![format!("by the cookie {} of {}", affinity.cookie, affinity.salt)];
    if has_canary {
        words.push("a client stays with the canary, or away from it".into());
    }
    if forward.sets_cookie {
        words.push("a new client is given the cookie".into());
    }
    let mut conditions = Vec::new();
    for (condition, attribute) in &affinity.attributes {
        let text = attribute.parts().iter().map(|part| match part {
            Part::Text(text) => text.trim_start_matches("; "),
            Part::Variable(Variable::RulePath) => &route.origin.path,
            Part::Variable(_) => "",
        });
        words.push(text.collect());
        conditions.push(condition);
    }
    let Affinity { is_persistent, moves_on_failure, expires_after, .. } = **affinity;
    Fact::new(ASPECT, words).with((conditions, is_persistent, moves_on_failure, expires_after))
}

/// A backend may have affinity for the sake of another host, whose cookies do not come here.
fn may_get_cookie(affinity: &Affinity, forward: &Forward, host: &Host) -> bool {
    let mut parts = affinity.attributes.iter().flat_map(|(_, attribute)| attribute.parts());
    let mut others =
        host.rules.iter().flat_map(|rule| rule.route.action.forwards(&rule.route.origin));
    forward.sets_cookie
        || parts.any(|part| matches!(part, Part::Text(text) if text.starts_with("; Domain=")))
        || others.any(|(_, other)| other.sets_cookie && other.backend == forward.backend)
}

fn error_pages(route: &Route, forward: &Forward, snapshot: &Snapshot) -> Fact {
    let services = |action: &Action| {
        let forwards = action.forwards(&route.origin);
        let backends = forwards.iter().filter_map(|(_, it)| snapshot.backends.get(&it.backend));
        let names = backends.filter_map(|it| Some(format!("Service {}", it.service.as_ref()?)));
        names.reduce(|one, other| format!("{one}, {other}")).unwrap_or("narthex".into())
    };
    let mut words = Vec::new();
    for error in &route.errors {
        let statuses = error.statuses.iter().map(|status| status.as_u16());
        words.extend(
            statuses.map(|status| format!("{status} from {}", services(&error.route.action))),
        );
    }
    words.extend(
        forward.fallback.iter().map(|action| format!("without pods, {}", services(action))),
    );
    Fact::new("its error pages", words).with(forward.intercepts_errors)
}
