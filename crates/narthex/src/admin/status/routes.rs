//! The rules and streams of the status page, each under the host or port that leads to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use narthex_compile::LbAddress;
use narthex_model::explain::{Audience, rule_condition, rule_test};
use narthex_model::{
    Action, Bind, Diagnosis, Listener, ListenerOwner, Origin, Rule, Snapshot, Stream, field,
};
use serde::Serialize;

use crate::state::domains::{self, Content};
use crate::state::{Destination, ServingState, service_name};

const ANY_HOST: &str = "any other host";

#[derive(Serialize)]
pub(super) struct RouteRow {
    /// A host's name, a load balancer's port, or a TCP or UDP port.
    pub(super) entrance: String,
    /// The ports on which a Gateway has it for that host.
    pub(super) ports: BTreeSet<u16>,
    pub(super) path: String,
    /// All that a request must be like to match.
    pub(super) test: String,
    /// The part of that which is not about the path.
    #[serde(skip)]
    pub(super) condition: Option<String>,
    pub(super) kind: Option<&'static str>,
    pub(super) object: Option<String>,
    /// The names of its object's diagnoses, less those about other rules.
    pub(super) diagnoses: BTreeSet<String>,
    /// The status, if narthex itself answers.
    pub(super) answer: Option<u16>,
    pub(super) destinations: Vec<Destination>,
}

/// What a row is described from. Only the rows of one page are described.
pub(super) struct Listed<'a> {
    pub(super) entrance: String,
    ports: BTreeSet<u16>,
    source: Source<'a>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Rule(&'a Rule),
    Stream(&'a Stream),
}

/// The rows so far. One path can be several rules, and be on several ports.
#[derive(Default)]
struct Rows<'a> {
    listed: Vec<Listed<'a>>,
    /// The rows of Gateway API's routes, by entrance, origin, path and condition.
    known: HashMap<(String, u64, &'a str, Option<String>), usize>,
}

pub(super) fn list<'a>(snapshot: &'a Snapshot, balancers: &[LbAddress]) -> Vec<Listed<'a>> {
    let owners = BTreeMap::from_iter(
        balancers.iter().flat_map(|it| it.ports.iter().map(move |port| (port.bind, (it, port)))),
    );
    let mut has_own = false;
    let mut rows = Rows::default();
    for (bind, listener) in &snapshot.listeners {
        let owner = owners.get(bind);
        let balancer_port = owner.map(|(balancer, port)| {
            format!("{}, {}", balancer.key, Bind { address: None, port: port.public, ..port.bind })
        });
        if let Some(stream) = &listener.stream {
            // A Gateway's port is open before it has a route.
            if !stream.targets.is_empty() {
                rows.push(
                    balancer_port.unwrap_or_else(|| bind.to_string()),
                    Source::Stream(stream),
                );
            }
            continue;
        }
        // narthex's own ports all have the same hosts.
        if listener.owner != ListenerOwner::Controller || !std::mem::replace(&mut has_own, true) {
            rows.add_hosts(listener, balancer_port.as_deref());
        }
        rows.add_domains(listener, owner.map(|(balancer, _)| balancer.key.as_str()));
    }
    rows.by_entrance()
}

impl<'a> Rows<'a> {
    fn add_hosts(&mut self, listener: &'a Listener, balancer_port: Option<&str>) {
        for host in listener.hosts.sorted() {
            let name =
                balancer_port.unwrap_or(if host.name.is_empty() { ANY_HOST } else { &host.name });
            if let Some(stream) = &host.passthrough {
                self.push(name.into(), Source::Stream(stream));
            }
            let mut paths = HashMap::new();
            for rule in host.rules.iter().filter(|rule| rule.route.origin.object.is_some()) {
                let origin = &rule.route.origin;
                let at = *paths
                    .entry((&origin.object, &origin.field, &origin.path))
                    .or_insert_with(|| self.push(name.into(), Source::Rule(rule)));
                // The last rule of a path is the widest.
                self.listed[at].source = Source::Rule(rule);
            }
        }
    }

    /// `gateway` is absent on the shared address.
    fn add_domains(&mut self, listener: &'a Listener, gateway: Option<&str>) {
        for (hostname, content) in domains::hostnames(listener) {
            let name = if hostname.is_empty() { ANY_HOST } else { &hostname };
            let entrance = gateway.map_or(name.into(), |gateway| format!("{name} at {gateway}"));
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

    fn merge(&mut self, entrance: &str, listener: &Listener, source: Source<'a>) {
        let Some(origin) = source.origin() else { return };
        let key = (entrance.into(), origin.id, &*origin.path, source.condition(Audience::Author));
        let at = match self.known.get(&key) {
            Some(&at) => at,
            None => self.push(entrance.into(), source),
        };
        self.known.insert(key, at);
        self.listed[at].source = source;
        self.listed[at].ports.insert(listener.public_port);
    }

    fn push(&mut self, entrance: String, source: Source<'a>) -> usize {
        self.listed.push(Listed { entrance, ports: BTreeSet::new(), source });
        self.listed.len() - 1
    }

    /// Puts a host's routes beside its Ingresses.
    fn by_entrance(mut self) -> Vec<Listed<'a>> {
        let mut order = HashMap::new();
        for (at, row) in self.listed.iter().enumerate() {
            order.entry(row.entrance.clone()).or_insert(at);
        }
        self.listed.sort_by_cached_key(|row| order.get(&row.entrance));
        self.listed
    }
}

impl<'a> Source<'a> {
    fn origin(self) -> Option<&'a Origin> {
        match self {
            Self::Rule(rule) => Some(&rule.route.origin),
            Self::Stream(stream) => Some(&stream.targets.first()?.origin),
        }
    }

    fn condition(self, audience: Audience) -> Option<String> {
        match self {
            Self::Rule(rule) => rule_condition(rule, audience),
            Self::Stream(_) => None,
        }
    }
}

impl<'a> Listed<'a> {
    pub(super) fn origin(&self) -> Option<&'a Origin> {
        self.source.origin()
    }

    /// What the filter is compared with, beside its entrance.
    pub(super) fn searchable(&self) -> String {
        let Some(origin) = self.origin() else { return String::new() };
        let object = origin.object.as_ref().map(|object| object.name.to_string());
        let kind = origin.route().map_or("", |route| route.kind.kind);
        let services = match self.source {
            Source::Rule(rule) => {
                let forwards = rule.route.action.forwards(origin).into_iter();
                Vec::from_iter(forwards.map(|(share, _)| &*share.service))
            }
            Source::Stream(stream) => stream.targets.iter().map(|it| &*it.origin.service).collect(),
        };
        let Origin { path, service, .. } = origin;
        format!("{kind} {} {path} {service} {}", object.unwrap_or_default(), services.join(" "))
    }

    pub(super) fn describe(&self, state: &ServingState, diagnoses: &[&Diagnosis]) -> RouteRow {
        let origin = self.origin().cloned().unwrap_or_default();
        let place = origin.rule_field();
        let rules = field!(spec.rules);
        let concerning = diagnoses.iter().filter(|it| {
            !it.field.starts_with(&rules) || (!place.is_empty() && it.field.starts_with(&place))
        });
        let (test, answer, destinations) = match self.source {
            Source::Rule(rule) => {
                let answer = if let Action::Reply(reply) = &rule.route.action {
                    Some(reply.status.as_u16())
                } else {
                    None
                };
                (rule_test(rule, Audience::Visitor), answer, destinations(rule, state))
            }
            Source::Stream(stream) => {
                let targets = stream.targets.iter().map(|it| {
                    state.destination(service_name(&it.origin), &it.origin, it.backend.as_ref())
                });
                ("connections are passed on as they are".into(), None, targets.collect())
            }
        };
        RouteRow {
            entrance: self.entrance.clone(),
            ports: self.ports.clone(),
            kind: origin.object.as_ref().map(|object| object.kind.kind),
            object: origin.object.as_ref().map(|object| object.name.to_string()),
            diagnoses: concerning.map(|it| it.reason.to_string()).collect(),
            path: origin.path,
            test,
            condition: self.source.condition(Audience::Visitor),
            answer,
            destinations,
        }
    }
}

fn destinations(Rule { route, .. }: &Rule, state: &ServingState) -> Vec<Destination> {
    let mut all = Vec::new();
    for (origin, forward) in route.action.forwards(&route.origin) {
        let backend = state
            .compiled
            .snapshot
            .as_ref()
            .and_then(|snapshot| snapshot.backends.get(&forward.backend));
        all.push(state.destination(service_name(origin), origin, backend.map(AsRef::as_ref)));
        if let Some(canary) = backend.and_then(|backend| backend.canary.as_ref()) {
            all.push(state.destination(
                format!("{} (canary)", canary.backend.id),
                origin,
                Some(&canary.backend),
            ));
        }
    }
    all
}
