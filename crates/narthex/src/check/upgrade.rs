//! What works today, and would be lost in an upgrade.

use std::collections::BTreeSet;

use narthex_compile::Kind;
use narthex_model::{Consequence, Diagnosis, ListenerOwner, Reason, Segment, field};

use super::finding::{Finding, FindingReason, Reference, Severity};
use crate::input::{CompiledInput, Installation, Replaced};

/// Without one of these flags every Ingress is still served, but not as it was.
const FLAGS: [(&str, &str); 4] = [
    ("annotations-prefix", "no annotation with that prefix would apply"),
    ("default-backend-service", "that Service would get no more requests"),
    ("default-ssl-certificate", "hosts without a certificate would get a made-up one"),
    ("enable-ssl-passthrough", "no TLS connection would be passed through"),
];
/// ingress-nginx too turns away every request while the Secret of one of these is missing.
const NEEDED_SECRETS: [&str; 2] = ["/auth-secret", "/auth-tls-secret"];

pub(super) fn losses(old: &Replaced, new: &Installation, after: &CompiledInput) -> Vec<Finding> {
    let mut findings = Vec::from_iter(ports(&old.compilation, after));
    if old.installation.is_ingress_nginx() {
        findings.extend(flags(&old.installation, new));
    }
    for finding in &mut findings {
        finding.object = Some(Reference::new(&new.kind, &new.name));
        finding.field = new.arguments_field();
    }
    findings.extend(ingresses(&old.compilation, after));
    findings
}

/// Whether it refuses only requests that fail today as well.
pub(super) fn is_broken_already(diagnosis: &Diagnosis, old: &Replaced) -> bool {
    let Some(Segment::Key(annotation)) = diagnosis.field.segments().last() else { return false };
    diagnosis.reason == Reason::SecretNotFound
        && diagnosis.consequence == Consequence::Refuses
        && NEEDED_SECRETS.iter().any(|name| annotation.ends_with(name))
        && old.compilation.compiled.diagnoses().contains(diagnosis)
}

fn lost(problem: String, fix: impl Into<String>) -> Finding {
    Finding::new(Severity::Error, FindingReason::LostInUpgrade, problem, fix)
}

fn ingresses(before: &CompiledInput, after: &CompiledInput) -> impl Iterator<Item = Finding> {
    let all = before.objects.iter().filter(|object| object.kind() == Kind::Ingress);
    let dropped =
        all.filter(|it| before.compiled.serves(&it.name) && !after.compiled.serves(&it.name));
    dropped.map(|ingress| {
        let problem = "it is served today, and would not be with the new flags and IngressClasses";
        let fix = "Give the upgrade the old values for controller.ingressClassResource, \
                   ingressClass, watchIngressWithoutClass and scope";
        Finding {
            object: Some(Reference::new("Ingress", &ingress.name)),
            field: field!(spec.ingressClassName),
            ..lost(problem.into(), fix)
        }
    })
}

fn ports(before: &CompiledInput, after: &CompiledInput) -> impl Iterator<Item = Finding> {
    let open = |it: &CompiledInput| {
        let listeners = it.compiled.snapshot.iter().flat_map(|snapshot| &snapshot.listeners);
        let streams = listeners.filter(|(_, it)| it.owner == ListenerOwner::StreamService);
        BTreeSet::from_iter(streams.map(|(bind, _)| (bind.port, bind.is_udp)))
    };
    let mut closed = &open(before) - &open(after);
    // Unusable settings open no port, and have a finding of their own.
    if after.compiled.has_unusable_settings {
        closed.clear();
    }
    closed.into_iter().map(|(port, is_udp)| {
        let protocol = if is_udp { "udp" } else { "tcp" };
        let problem = format!("the port {port}/{protocol} is served today, and would be closed");
        lost(problem, format!("Give the upgrade the value {protocol}.{port}"))
    })
}

fn flags(old: &Installation, new: &Installation) -> impl Iterator<Item = Finding> {
    FLAGS.into_iter().filter(|(name, _)| new.flag(name).is_none()).filter_map(|(name, loss)| {
        let flag = old.flag(name).filter(|flag| !flag.ends_with("=false"))?;
        let problem = format!("the running pods have {flag} and the new ones do not, so {loss}");
        Some(lost(
            problem,
            format!("Give the upgrade its old values, or controller.extraArgs.{name}"),
        ))
    })
}
