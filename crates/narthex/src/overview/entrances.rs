//! Lists every rule and stream once, under the host or port that leads to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use narthex_compile::LbAddress;
use narthex_model::explain::{Audience, rule_condition};
use narthex_model::{Alias, Bind, Host, Listener, ListenerOwner, Origin, Rule, Snapshot, Stream};

use super::filter::Filter;
use crate::state::domains::{self, Content};

const ANY_HOST: &str = "any other host";

pub(super) struct Listed<'a> {
    pub(super) entrance: Entrance,
    /// The ports on which a Gateway has it for that host.
    pub(super) ports: BTreeSet<u16>,
    pub(super) source: Source<'a>,
}

#[derive(Clone)]
pub(super) struct Entrance {
    pub(super) name: String,
    /// The filter has one of the names or addresses that lead here.
    pub(super) is_found: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Rule(&'a Rule),
    Stream(&'a Stream),
}

/// The rows so far. One path can be several rules, and be on several ports.
struct Rows<'a> {
    filter: &'a Filter,
    listed: Vec<Listed<'a>>,
    /// The rows of Gateway API's routes, by entrance, origin, path and condition.
    known: HashMap<(String, u64, &'a str, Option<String>), usize>,
}

pub(super) fn list<'a>(
    snapshot: &'a Snapshot,
    balancers: &[LbAddress],
    filter: &'a Filter,
) -> Vec<Listed<'a>> {
    let owners = BTreeMap::from_iter(
        balancers.iter().flat_map(|it| it.ports.iter().map(move |port| (port.bind, (it, port)))),
    );
    let mut has_own = false;
    let mut rows = Rows { filter, listed: Vec::new(), known: HashMap::new() };
    for (bind, listener) in &snapshot.listeners {
        let owner = owners.get(bind);
        let balancer_port = owner.map(|(balancer, port)| {
            let port = Bind { address: None, port: port.public, ..port.bind };
            rows.entrance(format!("{}, {port}", balancer.key), Some(balancer))
        });
        if let Some(stream) = &listener.stream {
            // A Gateway's port is open before it has a route.
            if !stream.targets.is_empty() {
                let entrance =
                    balancer_port.unwrap_or_else(|| rows.entrance(bind.to_string(), None));
                rows.push(entrance, Source::Stream(stream));
            }
            continue;
        }
        // narthex's own ports all have the same hosts.
        if listener.owner != ListenerOwner::Controller || !std::mem::replace(&mut has_own, true) {
            rows.add_hosts(listener, balancer_port);
        }
        rows.add_domains(listener, owner.map(|(balancer, _)| *balancer));
    }
    rows.listed
}

impl<'a> Rows<'a> {
    fn entrance(&self, name: String, balancer: Option<&LbAddress>) -> Entrance {
        let mut addresses = balancer.iter().flat_map(|balancer| &balancer.addresses);
        let is_found = self.filter.is_in(&name) || addresses.any(|it| self.filter.is_in(it));
        Entrance { name, is_found }
    }

    fn entrance_of(&self, host: &Host, listener: &Listener) -> Entrance {
        let filter = self.filter;
        let takes_name = |name: &String| std::ptr::eq(&**listener.hosts.find(name), host);
        let is_found = if host.name.is_empty() {
            let has_routes =
                |name| listener.domains.find(name).is_some_and(|it| it.rank_of(name).is_some());
            filter.is_url
                && filter.host.as_ref().is_some_and(|it| takes_name(it) && !has_routes(it))
        } else {
            filter.host.as_ref().is_some_and(takes_name)
                || host
                    .aliases
                    .iter()
                    .any(|it| matches!(it, Alias::Name(name) if filter.is_in(name)))
        };
        let name = if host.name.is_empty() { ANY_HOST } else { &host.name };
        Entrance { name: name.into(), is_found: is_found || filter.is_in(name) }
    }

    fn add_hosts(&mut self, listener: &'a Listener, balancer_port: Option<Entrance>) {
        for host in listener.hosts.sorted() {
            let entrance =
                balancer_port.clone().unwrap_or_else(|| self.entrance_of(host, listener));
            if let Some(stream) = &host.passthrough {
                self.push(entrance.clone(), Source::Stream(stream));
            }
            let mut paths = HashMap::new();
            for rule in host.rules.iter().filter(|rule| rule.route.origin.object.is_some()) {
                let origin = &rule.route.origin;
                let at = *paths
                    .entry((&origin.object, &origin.field, &origin.path))
                    .or_insert_with(|| self.push(entrance.clone(), Source::Rule(rule)));
                // The last rule of a path is the widest.
                self.listed[at].source = Source::Rule(rule);
            }
        }
    }

    /// `gateway` is absent on the shared address.
    fn add_domains(&mut self, listener: &'a Listener, gateway: Option<&LbAddress>) {
        for (hostname, content) in domains::hostnames(listener) {
            let name = if hostname.is_empty() { ANY_HOST } else { &hostname };
            let name = gateway.map_or(name.into(), |gateway| format!("{name} at {}", gateway.key));
            let mut entrance = self.entrance(name, gateway);
            entrance.is_found |= self.filter.names(&hostname);
            match content {
                Content::Stream(stream) => self.merge(&entrance, listener, Source::Stream(stream)),
                Content::Rules(rules) => {
                    for rule in rules.iter() {
                        self.merge(&entrance, listener, Source::Rule(rule));
                    }
                }
            }
        }
    }

    fn merge(&mut self, entrance: &Entrance, listener: &Listener, source: Source<'a>) {
        let Some(origin) = source.origin() else { return };
        let condition = source.condition(Audience::Author);
        let key = (entrance.name.clone(), origin.id, &*origin.path, condition);
        let at = match self.known.get(&key) {
            Some(&at) => at,
            None => self.push(entrance.clone(), source),
        };
        self.known.insert(key, at);
        self.listed[at].source = source;
        self.listed[at].ports.insert(listener.public_port);
    }

    fn push(&mut self, entrance: Entrance, source: Source<'a>) -> usize {
        self.listed.push(Listed { entrance, ports: BTreeSet::new(), source });
        self.listed.len() - 1
    }
}

impl<'a> Source<'a> {
    pub(super) fn origin(self) -> Option<&'a Origin> {
        match self {
            Self::Rule(rule) => Some(&rule.route.origin),
            Self::Stream(stream) => Some(&stream.targets.first()?.origin),
        }
    }

    pub(super) fn condition(self, audience: Audience) -> Option<String> {
        match self {
            Self::Rule(rule) => rule_condition(rule, audience),
            Self::Stream(_) => None,
        }
    }
}
