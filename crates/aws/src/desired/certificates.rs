//! The certificates of one member.

use std::collections::BTreeSet;

use narthex_compile::spec::{LoadBalancerSpec, Setting, StackId};
use narthex_model::Reason;

use super::Draft;
use crate::cluster::Stack;
use crate::diagnosis::PartialDiagnosis;
use crate::naming::FINGERPRINT_TAG;
use crate::resources::{Certificate, Id, Resources};

/// Whether a member's certificates have to be found, by its hosts or by their tags.
pub(crate) fn must_be_found(stack: &Stack) -> bool {
    with_tls(stack).any(|spec| {
        (spec.certificates.is_empty() && !spec.hosts.is_empty())
            || !spec.imported_secrets.is_empty()
    })
}

/// Whether ACM has anything to tell. An ARN that a listener has already needs no check, unless no
/// member names it: it may have been made for the stack then, as may any while an Ingress leaves.
pub(crate) fn are_needed(stack: &Stack, found: &Resources) -> bool {
    let named = Vec::from_iter(with_tls(stack).flat_map(|spec| &spec.certificates));
    let is_borrowed = found.balancer.as_ref().is_some_and(|it| it.is_borrowed);
    let has_unnamed =
        found.served_certificates().any(|arn| is_in_acm(arn) && !named.contains(&arn));
    let may_have_own =
        !matches!(stack.id, StackId::Service(_)) && (has_unnamed || !stack.leavers.is_empty());
    let has_new = named.iter().any(|arn| is_in_acm(arn) && !found.has_certificate(arn));
    !is_borrowed && (must_be_found(stack) || has_new || may_have_own)
}

fn with_tls(stack: &Stack) -> impl Iterator<Item = &LoadBalancerSpec> {
    stack
        .specs()
        .filter(|spec| !spec.is_broken() && spec.has_tls() && spec.shared.borrowed == Setting::None)
}

fn is_in_acm(arn: &str) -> bool {
    arn.contains(":acm:")
}

impl Draft<'_> {
    /// Those that a member names and those that are made for it, or else all in ACM that fit its hosts.
    pub(super) fn certificates_of(
        &self,
        spec: &LoadBalancerSpec,
    ) -> Result<Vec<Id>, PartialDiagnosis> {
        let made = self.made_for(spec)?;
        if spec.certificates.is_empty() && !made.is_empty() {
            return Ok(made);
        }
        Ok([self.named_or_found(spec)?, made].concat())
    }

    fn named_or_found(&self, spec: &LoadBalancerSpec) -> Result<Vec<Id>, PartialDiagnosis> {
        let missing = |problem: String, fix: &str| {
            Err(PartialDiagnosis::new(Reason::AwsResourceNotFound, problem, fix))
        };
        let known = match &self.lookups.certificates {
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
                self.may_be_found(certificate)
                    && certificate.names.iter().any(|name| covers(name, host))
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

    /// One that was imported from a Secret serves only the Ingresses that name that Secret.
    fn may_be_found(&self, certificate: &Certificate) -> bool {
        let allowed = &self.options.allowed_certificate_authority_arns;
        let is_allowed = allowed.is_empty()
            || certificate.authority.as_ref().is_some_and(|own| allowed.contains(own));
        let is_from_secret =
            certificate.tags.as_ref().is_some_and(|tags| tags.contains_key(FINGERPRINT_TAG));
        certificate.is_issued && is_allowed && !is_from_secret
    }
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
