//! The certificates of one member.

use std::collections::BTreeSet;

use narthex_compile::cloud::Wish;
use narthex_model::Reason;

use crate::problem::Problem;
use crate::resources::{Certificate, Id};

/// Those that it names, or else all in ACM that fit its hosts.
pub(super) fn of(wish: &Wish, known: &[Certificate]) -> Result<Vec<Id>, Problem> {
    let missing =
        |problem: String, fix: &str| Err(Problem::new(Reason::AwsResourceNotFound, problem, fix));
    // Those in IAM are left for the load balancer to judge.
    let is_unknown = |arn: &&Id| {
        arn.contains(":acm:") && known.iter().all(|certificate| certificate.id != **arn)
    };
    if let Some(arn) = wish.certificates.iter().find(is_unknown) {
        return missing(
            format!("ACM has no certificate {arn} in this region"),
            "Name one that exists",
        );
    } else if !wish.certificates.is_empty() {
        return Ok(wish.certificates.clone());
    }
    let mut found = BTreeSet::new();
    for host in &wish.hosts {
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
