//! The hosts that a request can have been for, to judge by the upstream that it went to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use narthex_model::{DomainContent, Listener, ObjectRef, Rule, Step};

/// It stands for any name that a wildcard or the rules without a host take.
const ANY_LABEL: &str = "any-name";

#[derive(Default)]
pub(super) struct Upstream {
    /// The hosts of a group have the same paths to the same upstreams. Those with a fault come first.
    pub(super) groups: Vec<Vec<Candidate>>,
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
    let rules = rules_of(listener);
    let layouts = layouts(&rules, listener);
    for (host, rule) in &rules {
        let route = &rule.route;
        let shares = route.action.forwards(&route.origin).into_iter().map(|(origin, _)| origin);
        for origin in shares.chain([&route.origin]).filter(|origin| !origin.service.is_empty()) {
            let has_fault = origin.object.as_ref().is_some_and(|object| faulty.contains(object));
            *hosts.entry((&origin.backend, host.clone())).or_default() |= has_fault;
            let upstream = upstreams.entry(origin.backend.clone()).or_default();
            upstream.is_rewritten_for |= route.steps.iter().any(Step::rewrites);
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for ((upstream, declared), has_fault) in hosts {
        let name = match declared.as_str() {
            "" => format!("{ANY_LABEL}.invalid"),
            declared => declared.replacen('*', ANY_LABEL, 1),
        };
        let key = (upstream, Reverse(has_fault), layouts.get(declared.as_str()));
        groups.entry(key).or_default().push(Candidate { declared, name, has_fault });
    }
    for ((upstream, ..), group) in groups {
        upstreams.entry(upstream.into()).or_default().groups.push(group);
    }
    upstreams
}

/// A number for each host, which is equal for two that send every path to the same upstream.
fn layouts<'a>(rules: &'a [(String, &Rule)], listener: &Listener) -> HashMap<&'a str, usize> {
    let mut paths = BTreeMap::<&str, Vec<_>>::new();
    for (host, rule) in rules {
        let origin = &rule.route.origin;
        paths.entry(host).or_default().push((rule.route.rank.path, &origin.path, &origin.backend));
    }
    let mut numbers = BTreeMap::new();
    let mut layouts = HashMap::new();
    for (name, paths) in paths {
        let host = listener.hosts.get(name);
        let rewrites = host.is_some_and(|host| host.steps.iter().any(Step::rewrites));
        let next = numbers.len();
        let key = (paths, if rewrites { Some(name) } else { None });
        layouts.insert(name, *numbers.entry(key).or_insert(next));
    }
    layouts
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
