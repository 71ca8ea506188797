//! The certificates of one member.

use std::collections::BTreeSet;

use narthex_compile::spec::LoadBalancerSpec;
use narthex_model::Reason;

use crate::cluster::Stack;
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Certificate, Certificates, Id, Resources};

/// Whether a member's certificates have to be found by its hosts.
pub(crate) fn must_be_found(stack: &Stack) -> bool {
    with_tls(stack).any(|spec| spec.certificates.is_empty() && !spec.hosts.is_empty())
}

/// Whether ACM has anything to tell. An ARN that a listener has already needs no check.
pub(crate) fn are_needed(stack: &Stack, found: &Resources) -> bool {
    let mut named = with_tls(stack).flat_map(|spec| &spec.certificates);
    must_be_found(stack) || named.any(|arn| is_in_acm(arn) && !found.has_certificate(arn))
}

fn with_tls(stack: &Stack) -> impl Iterator<Item = &LoadBalancerSpec> {
    let specs = stack.members.iter().map(|member| &member.spec);
    specs.filter(|spec| {
        let mut ports = spec.ports.values();
        !spec.is_broken() && ports.any(|port| matches!(port.protocol.as_str(), "HTTPS" | "TLS"))
    })
}

fn is_in_acm(arn: &str) -> bool {
    arn.contains(":acm:")
}

/// The certificates that a member names, or else all in ACM that fit its hosts.
pub(super) fn of(
    spec: &LoadBalancerSpec,
    listed: Option<&Certificates>,
) -> Result<Vec<Id>, PartialDiagnosis> {
    let missing = |problem: String, fix: &str| {
        Err(PartialDiagnosis::new(Reason::AwsResourceNotFound, problem, fix))
    };
    let known = match listed {
        Some(Ok(known)) => known,
        Some(Err(why)) if spec.certificates.is_empty() && !spec.hosts.is_empty() => {
            let problem = format!("its certificates cannot be looked for in ACM ({why})");
            let fix = "Name them here, or look at narthex-aws's rights and its network";
            return Err(PartialDiagnosis::new(Reason::ProvisioningFailed, problem, fix));
        }
        // Without the list, the load balancer is the judge, as it always is of those in IAM.
        _ => return Ok(spec.certificates.clone()),
    };
    let is_unknown =
        |arn: &&Id| is_in_acm(arn) && known.iter().all(|certificate| certificate.id != **arn);
    if let Some(arn) = spec.certificates.iter().find(is_unknown) {
        return missing(
            format!("ACM has no certificate {arn} in this region"),
            "Name one that exists",
        );
    } else if !spec.certificates.is_empty() {
        return Ok(spec.certificates.clone());
    }
    let mut found = BTreeSet::new();
    for host in &spec.hosts {
        let fits = |certificate: &&Certificate| {
            certificate.is_issued && certificate.names.iter().any(|name| covers(name, host))
        };
        let fitting = Vec::from_iter(known.iter().filter(fits));
        if fitting.is_empty() {
            return missing(
                format!("ACM has no issued certificate for {host}"),
                "Request one, or name one here",
            );
        }
        found.extend(fitting.iter().map(|certificate| certificate.id.clone()));
    }
    Ok(found.into_iter().collect())
}

/// A wildcard stands for one label.
fn covers(name: &str, host: &str) -> bool {
    match name.strip_prefix("*.") {
        Some(parent) => {
            host.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(parent))
        }
        None => name.eq_ignore_ascii_case(host),
    }
}
