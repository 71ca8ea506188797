//! Manifests in; routes and diagnoses out. Review changes with `cargo insta review`.
//!
//! A case may begin with `# flags: …`, and with `# certificate: SECRET NAME…` for a TLS Secret in
//! the namespace `default`.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::fmt::Write;

use clap::Parser;
use narthex_compile::{Compiled, Compiler, LbPort, Options, Update, manifests};
use narthex_model::{Action, Encryption, Route, Share, Step, Target};
use serde_json::json;

#[test]
fn golden() {
    insta::glob!("golden/*.yaml", |path| {
        let compiled = compile(&std::fs::read_to_string(path).unwrap());
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("golden");
        settings.set_prepend_module_to_snapshot(false);
        settings.remove_snapshot_suffix();
        settings.set_omit_expression(true);
        settings.bind(|| {
            insta::assert_snapshot!(path.file_stem().unwrap().to_str(), describe(&compiled))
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

fn describe(compiled: &Compiled) -> String {
    let mut text = String::new();
    let snapshot = compiled.snapshot.as_ref().unwrap();
    for host in snapshot.listeners.values().next().unwrap().hosts.sorted() {
        let certificate =
            host.certificate.as_ref().map(|own| format!(" {own:?}")).unwrap_or_default();
        writeln!(text, "host {:?}{certificate}", host.name).unwrap();
        host.aliases.iter().for_each(|alias| writeln!(text, "  {alias:?}").unwrap());
        flattened(&host.steps).for_each(|step| writeln!(text, "  {step:?}").unwrap());
        // The catch-all's own rules are the same in every case.
        for rule in host.rules.iter().filter(|rule| !rule.route.origin.path.is_empty()) {
            writeln!(text, "  {:?} => {}", rule.path, route(&rule.route)).unwrap();
        }
    }
    for front in compiled.fronts() {
        let scheme = if front.is_public { "public" } else { "internal" };
        writeln!(text, "{} {scheme} {:?} for {:?}", front.key, front.addresses, front.owners)
            .unwrap();
        for LbPort { public, bind } in &front.ports {
            let listener = &snapshot.listeners[bind];
            writeln!(
                text,
                "  port {public} on {bind}, TLS {}, from {:?}",
                listener.tls, listener.clients
            )
            .unwrap();
            for rule in listener.hosts.find("").rules.iter() {
                let condition =
                    rule.condition.as_ref().map(|it| format!(" if {it:?}")).unwrap_or_default();
                writeln!(text, "    {:?}{condition} => {}", rule.path, route(&rule.route)).unwrap();
            }
            for outlet in listener.stream.iter().flat_map(|stream| &stream.outlets) {
                let endpoints = outlet.backend.as_ref().map(|backend| &backend.endpoints);
                writeln!(
                    text,
                    "    {} x {endpoints:?}, {:?}, TLS {}",
                    outlet.weight, outlet.proxy_header, outlet.tls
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
                canary.label, canary.weight, canary.total, canary.rules
            )
            .unwrap();
        }
    }
    compiled.diagnoses().iter().for_each(|diagnosis| writeln!(text, "{diagnosis}").unwrap());
    text
}

/// Leaves out what nearly every route has.
fn route(route: &Route) -> String {
    let mut text = action(&route.action);
    if let Some(owner) = &route.origin.object {
        write!(text, ", of {}", owner.name.name()).unwrap();
    }
    if let Some(limit) = route.max_body.filter(|&limit| limit != 1 << 20) {
        write!(text, ", up to {limit} bytes").unwrap();
    }
    let steps =
        flattened(&route.steps).chain(&route.last_steps).map(|step| format!("\n    {step:?}"));
    text + &steps.filter(|step| !step.contains("HasCertificate")).collect::<String>()
}

fn flattened(steps: &[Step]) -> impl Iterator<Item = &Step> {
    steps.iter().flat_map(|step| match step {
        Step::Shared(shared) => shared,
        other => std::slice::from_ref(other),
    })
}

fn action(action: &Action) -> String {
    match action {
        Action::Reply(reply) => reply.status.as_u16().to_string(),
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
