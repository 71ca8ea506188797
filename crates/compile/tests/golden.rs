//! Manifests in; routes and diagnoses out. Review changes with `cargo insta review`.
//!
//! A case may begin with `# flags: …`, and with `# certificate: SECRET NAME…` for a TLS Secret in
//! the namespace `default`.
//!
//! `defaults.snap` has all the details of a route without annotations. Every other result shows
//! only where a route differs from that one.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fmt::Write;

use clap::Parser;
use narthex_compile::status::{Condition, StatusContent};
use narthex_compile::{Compiled, Compiler, LbPort, Options, Update, manifests};
use narthex_model::{
    Action, DomainContent, Encryption, Forward, Guard, Host, Route, Rule, Settings, Share, Step,
    Target,
};
use serde_json::json;

#[test]
fn golden() {
    let defaults = Defaults::of(&compile(include_str!("golden/defaults.yaml")));
    let none = Defaults::default();
    insta::glob!("golden/*.yaml", |path| {
        let compiled = compile(&std::fs::read_to_string(path).unwrap());
        let defaults = if path.ends_with("defaults.yaml") { &none } else { &defaults };
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("golden");
        settings.set_prepend_module_to_snapshot(false);
        settings.remove_snapshot_suffix();
        settings.set_omit_expression(true);
        settings.bind(|| {
            insta::assert_snapshot!(
                path.file_stem().unwrap().to_str(),
                describe(&compiled, defaults)
            )
        });
    });
}

fn compile(case: &str) -> Compiled {
    let comments = |label| case.lines().filter_map(move |line| line.strip_prefix(label));
    let flags = comments("# flags: ").flat_map(str::split_whitespace);
    let mut compiler = Compiler::new(Options::parse_from(["narthex"].into_iter().chain(flags)));
    for text in comments("# certificate: ").map(secret).chain([case.to_owned()]) {
        for object in manifests::parse(text.as_bytes()).unwrap() {
            compiler.apply(Update::Put(object));
        }
    }
    compiler.compile().unwrap()
}

fn secret(line: &str) -> String {
    let (name, hosts) = line.split_once(' ').unwrap();
    let made = rcgen::generate_simple_self_signed(Vec::from_iter(hosts.split(' ').map(Into::into)))
        .unwrap();
    let data = json!({"tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
        .to_string()
}

fn describe(compiled: &Compiled, defaults: &Defaults) -> String {
    let mut text = String::new();
    let snapshot = compiled.snapshot.as_ref().unwrap();
    for host in snapshot.listeners.values().next().unwrap().hosts.sorted() {
        let certificate =
            host.certificate.as_ref().map(|own| format!(" {own:?}")).unwrap_or_default();
        writeln!(text, "host {:?}{certificate}", host.name).unwrap();
        host.aliases.iter().for_each(|alias| writeln!(text, "  {alias:?}").unwrap());
        if let Some(demand) = &host.client_auth {
            writeln!(text, "  client certificate: {demand:?}").unwrap();
        }
        flattened(&host.steps).into_iter().for_each(|step| writeln!(text, "  {step:?}").unwrap());
        // The catch-all's own rules are the same in every case.
        for rule in host.rules.iter().filter(|rule| !rule.route.origin.path.is_empty()) {
            writeln!(
                text,
                "  {:?} => {}",
                rule.path,
                route(&rule.route, host, &snapshot.settings, &defaults.nginx)
            )
            .unwrap();
        }
    }
    text.push_str(&gateways(compiled));
    for front in compiled.load_balancers() {
        let scheme = if front.is_public { "public" } else { "internal" };
        let owners = Vec::from_iter(front.owners.iter().map(ToString::to_string)).join(", ");
        writeln!(text, "{} {scheme} {:?} for {owners}", front.key, front.addresses).unwrap();
        for LbPort { public, bind } in &front.ports {
            let listener = &snapshot.listeners[bind];
            writeln!(
                text,
                "  port {public} on {bind}, TLS {}, from {:?}",
                listener.tls, listener.clients
            )
            .unwrap();
            let host = listener.hosts.find("");
            let settings = listener.settings.as_ref().unwrap_or(&snapshot.settings);
            for rule in host.rules.iter() {
                let condition =
                    rule.condition.as_ref().map(|it| format!(" if {it:?}")).unwrap_or_default();
                writeln!(
                    text,
                    "    {:?}{condition} => {}",
                    rule.path,
                    route(&rule.route, host, settings, &defaults.alb)
                )
                .unwrap();
            }
            for target in listener.stream.iter().flat_map(|stream| &stream.targets) {
                let endpoints = target.backend.as_ref().map(|backend| &backend.endpoints);
                writeln!(
                    text,
                    "    {} x {endpoints:?}, {:?}, TLS {}",
                    target.weight, target.proxy_header, target.tls
                )
                .unwrap();
            }
        }
    }
    for (id, checks) in BTreeMap::from_iter(&snapshot.checks) {
        let targets = Vec::from_iter(checks.targets.iter().map(Target::check_address));
        writeln!(text, "check of {id} at {targets:?}\n  {:?}\n  {:?}", checks.check, checks.policy)
            .unwrap();
    }
    let mut backends: Vec<_> = snapshot.backends.iter().collect();
    backends.sort_by_key(|(id, _)| *id);
    for (id, backend) in backends {
        writeln!(text, "backend {id} {:?}", backend.endpoints).unwrap();
        if let Some(canary) = &backend.canary {
            writeln!(
                text,
                "  canary {}, {} in {}, {:?}",
                canary.origin.backend, canary.weight, canary.total, canary.rules
            )
            .unwrap();
        }
    }
    compiled.diagnoses().iter().for_each(|diagnosis| writeln!(text, "{diagnosis}").unwrap());
    text
}

/// The domains of each port, with their rules in order, and the conditions that tell of a fault.
fn gateways(compiled: &Compiled) -> String {
    let mut text = String::new();
    for (bind, listener) in &compiled.snapshot.as_ref().unwrap().listeners {
        for (hostname, domain) in listener.domains.sorted() {
            writeln!(text, "domain {hostname:?} on {bind} {:?}", domain.certificates).unwrap();
            let DomainContent::Http(by_hostname) = &domain.content else { continue };
            for (hostname, rules) in by_hostname.sorted() {
                for Rule { path, condition, route } in rules.iter() {
                    let condition =
                        condition.as_ref().map(|it| format!(" if {it:?}")).unwrap_or_default();
                    writeln!(
                        text,
                        "  {hostname:?} {path:?}{condition} => {}",
                        action(&route.action)
                    )
                    .unwrap();
                }
            }
        }
    }
    for (object, status) in &compiled.custom_statuses {
        let parts = match &status.content {
            StatusContent::Class { conditions, .. } => vec![("", conditions)],
            StatusContent::Listeners(status) => {
                let listeners =
                    status.listeners.iter().map(|it| (it.name.as_str(), &it.conditions));
                [("", &status.conditions)].into_iter().chain(listeners).collect()
            }
            StatusContent::Parents(parents) | StatusContent::Ancestors(parents) => {
                parents.iter().map(|it| (it.parent.name.as_str(), &it.conditions)).collect()
            }
            StatusContent::State(it) => {
                writeln!(text, "{object} {} {}: {}", it.state, it.reason, it.message).unwrap();
                continue;
            }
        };
        for (part, conditions) in parts {
            for Condition { kind, is_true, reason, message } in conditions {
                if !message.is_empty() {
                    writeln!(text, "{object} [{part}] {kind}={is_true} {reason}: {message}")
                        .unwrap();
                }
            }
        }
    }
    text
}

/// Leaves out what nearly every route has.
fn route(route: &Route, host: &Host, settings: &Settings, defaults: &Details) -> String {
    let mut text = action(&route.action);
    if let Some(owner) = &route.origin.object {
        write!(text, ", of {}", owner.name.name()).unwrap();
    }
    if let Some(limit) =
        route.max_body.as_ref().map(|limit| limit.bytes).filter(|&limit| limit != 1 << 20)
    {
        write!(text, ", up to {limit} bytes").unwrap();
    }
    let steps = flattened(&route.steps)
        .into_iter()
        .chain(flattened(&route.last_steps))
        .map(|step| format!("{step:?}"));
    let mut lines = Vec::from_iter(steps.filter(|step| !step.contains("HasCertificate")));
    lines.extend(guards(route));
    if let Some(details) = details(route, host, settings) {
        lines.extend(differences(&details, defaults));
    }
    for line in lines {
        write!(text, "\n      {line}").unwrap();
    }
    text
}

fn guards(route: &Route) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(demand) = &route.client_auth {
        lines.push(format!("client certificate: {demand:?}"));
    }
    let Some(access) = &route.access else { return lines };
    for limits in access.limits.iter().chain(&access.more_limits) {
        lines.push(format!("limit: {limits:?}"));
    }
    let label = if access.any_suffices { "guard, of which one suffices" } else { "guard" };
    for guard in &access.guards {
        lines.push(match guard {
            Guard::External(auth) => {
                format!("{label}: ask {:?} with {:?}", auth.call.url, auth.call.headers)
            }
            other => format!("{label}: {other:?}"),
        });
    }
    lines
}

/// A route's headers, timeouts and retries, each as a label and a value.
type Details = Vec<(String, String)>;

/// The details of a route without annotations, in each dialect.
#[derive(Default)]
struct Defaults {
    nginx: Details,
    alb: Details,
}

impl Defaults {
    fn of(compiled: &Compiled) -> Self {
        let snapshot = compiled.snapshot.as_ref().unwrap();
        let listeners = &snapshot.listeners;
        let first = |bind, name| {
            let listener = &listeners[bind];
            let host = listener.hosts.find(name);
            let settings = listener.settings.as_ref().unwrap_or(&snapshot.settings);
            host.rules.iter().find_map(|rule| details(&rule.route, host, settings)).unwrap()
        };
        Self {
            nginx: first(listeners.keys().next().unwrap(), "nginx.test"),
            alb: first(&compiled.load_balancers()[0].ports[0].bind, ""),
        }
    }
}

/// `None` for a route that reaches no pod.
fn details(route: &Route, host: &Host, settings: &Settings) -> Option<Details> {
    let (_, forward) = *route.action.forwards(&route.origin).first()?;
    let Forward { headers, timeouts, retry, response, .. } = forward;
    let mut details = Details::new();
    for header in headers.iter().chain(&host.request_headers) {
        details.push((format!("request header {}", header.name), format!("{:?}", header.value)));
    }
    details.push(("timeouts".into(), format!("{timeouts:?}")));
    if let Some(timeout) = route.body_timeout {
        details.push(("body timeout".into(), format!("{timeout:?}")));
    }
    details.push(("retry".into(), format!("{retry:?}")));
    for step in response.iter().chain(&settings.response).chain(route.response.iter()) {
        details.push(("response".into(), format!("{step:?}")));
    }
    Some(details)
}

/// The details that are new or changed, and then the defaults that are gone.
fn differences(details: &Details, defaults: &Details) -> Vec<String> {
    let mut lines = Vec::new();
    for detail @ (label, value) in details {
        if !defaults.contains(detail) {
            lines.push(format!("{label}: {value}"));
        }
    }
    for default @ (label, value) in defaults {
        // A route has many response steps, so one does not replace another.
        let is_replaced = label != "response" && details.iter().any(|(other, _)| other == label);
        if !is_replaced && !details.contains(default) {
            lines.push(format!("without {label}: {value}"));
        }
    }
    lines
}

fn flattened(steps: &[Step]) -> Vec<&Step> {
    let each = steps.iter().flat_map(|step| match step {
        Step::Shared(shared) => flattened(shared),
        Step::By(_, steps) => flattened(steps),
        other => vec![other],
    });
    each.collect()
}

fn action(action: &Action) -> String {
    match action {
        Action::Reply(reply) => reply.status().as_u16().to_string(),
        Action::Split(split) => {
            let share =
                |share: &Share| format!("{} x {}", share.weight, self::action(&share.action));
            Vec::from_iter(split.shares.iter().map(share)).join(" + ")
        }
        Action::Forward(forward) => {
            let tls = if forward.encryption == Encryption::None { "" } else { " TLS" };
            let fallback =
                forward.fallback.as_ref().map(|other| format!(" or {}", self::action(other)));
            format!(
                "{} {:?}{tls}{}",
                forward.backend,
                forward.protocol,
                fallback.unwrap_or_default()
            )
        }
    }
}
