//! The hosts that a request can have been for, to judge by the upstream that it went to.

use std::collections::{BTreeMap, HashMap, HashSet};

use narthex_model::{DomainContent, Listener, ObjectRef, Rule, Step};

/// Trying more for each line would cost too much time.
const MAX_HOSTS: usize = 32;
/// It stands for any name that a wildcard or the rules without a host take.
const ANY_LABEL: &str = "any-name";

#[derive(Default)]
pub(super) struct Upstream {
    /// Those that have a fault come first.
    pub(super) hosts: Vec<Candidate>,
    pub(super) has_more_hosts: bool,
    /// Some rule changes the path on the way to it.
    pub(super) is_rewritten_for: bool,
}

pub(super) struct Candidate {
    /// As its rule has it.
    pub(super) declared: String,
    /// A name that leads to that rule.
    pub(super) name: String,
    pub(super) has_fault: bool,
}

/// `faulty` are the objects that have a diagnosis.
pub(super) fn by_name(
    listener: &Listener,
    faulty: &HashSet<&ObjectRef>,
) -> HashMap<String, Upstream> {
    let mut upstreams = HashMap::<String, Upstream>::new();
    let mut hosts = BTreeMap::<(&str, String), bool>::new();
    for (host, rule) in rules_of(listener) {
        let route = &rule.route;
        let shares = route.action.forwards(&route.origin).into_iter().map(|(origin, _)| origin);
        for origin in shares.chain([&route.origin]).filter(|origin| !origin.service.is_empty()) {
            let has_fault = origin.object.as_ref().is_some_and(|object| faulty.contains(object));
            *hosts.entry((&origin.backend, host.clone())).or_default() |= has_fault;
            let upstream = upstreams.entry(origin.backend.clone()).or_default();
            upstream.is_rewritten_for |= route.steps.iter().any(Step::rewrites);
        }
    }
    for ((upstream, declared), has_fault) in hosts {
        let name = match declared.as_str() {
            "" => format!("{ANY_LABEL}.invalid"),
            declared => declared.replacen('*', ANY_LABEL, 1),
        };
        let hosts = &mut upstreams.entry(upstream.into()).or_default().hosts;
        hosts.push(Candidate { declared, name, has_fault });
    }
    for upstream in upstreams.values_mut() {
        upstream.hosts.sort_by_key(|host| !host.has_fault);
        upstream.has_more_hosts = upstream.hosts.len() > MAX_HOSTS;
        upstream.hosts.truncate(MAX_HOSTS);
    }
    upstreams
}

/// Each rule of an Ingress or a route, with its hostname.
fn rules_of(listener: &Listener) -> Vec<(String, &Rule)> {
    let mut all = Vec::new();
    for host in listener.hosts.sorted() {
        all.extend(host.rules.iter().map(|rule| (host.name.to_string(), rule)));
    }
    for (of_domain, domain) in listener.domains.sorted() {
        let DomainContent::Http(by_hostname) = &domain.content else { continue };
        for (own, rules) in by_hostname.sorted() {
            let hostname = if own.len() > of_domain.len() { &own } else { &of_domain };
            all.extend(rules.iter().map(|rule| (hostname.clone(), rule)));
        }
    }
    all
}
