//! The rules and streams that the filter finds, and how each fares.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;

use narthex_model::explain::{Audience, rule_test};
use narthex_model::{
    Action, Backend, Diagnosis, FailureReason, ObjectRef, Origin, Reply, Snapshot, field,
};
use serde::{Deserialize, Serialize};

use super::entrances::{self, Listed, Source};
use super::filter::Filter;
use super::trouble::{Judge, SeenTrouble, Trouble};
use crate::state::{Destination, Pod, ServingState, service_name};

type DiagnosesByObject<'a> = HashMap<Option<&'a ObjectRef>, Vec<&'a Diagnosis>>;

#[derive(Serialize, Deserialize)]
pub(crate) struct RouteRow {
    /// A host's name, a load balancer's port, or a TCP or UDP port.
    pub(crate) entrance: String,
    /// The ports on which a Gateway has it for that host.
    #[serde(default)]
    pub(crate) ports: BTreeSet<u16>,
    pub(crate) path: String,
    /// All that a request must be like to match.
    pub(crate) test: String,
    /// The part of that which is not about the path.
    pub(crate) condition: Option<String>,
    pub(crate) kind: Option<String>,
    pub(crate) object: Option<String>,
    /// The names of its object's diagnoses, less those about other rules, and of its canary's.
    pub(crate) diagnoses: BTreeSet<String>,
    #[serde(default)]
    pub(crate) trouble: Trouble,
    /// The status, if narthex itself answers.
    pub(crate) answer: Option<u16>,
    pub(crate) destinations: Vec<Destination>,
}

/// What a row is described from. Only the rows of one page are described.
pub(super) struct Found<'a> {
    listed: Listed<'a>,
    services: Vec<UsedService<'a>>,
    diagnoses: Vec<&'a Diagnosis>,
    filter: &'a Filter,
    /// What this replica's traffic and checks say of it.
    seen_trouble: Trouble,
}

struct UsedService<'a> {
    origin: &'a Origin,
    backend: Option<&'a Backend>,
    is_canary: bool,
}

pub(super) fn list<'a>(
    state: &'a ServingState,
    filter: &'a Filter,
    diagnoses: &DiagnosesByObject<'a>,
) -> Vec<Found<'a>> {
    let Some(snapshot) = &state.compiled.snapshot else { return Vec::new() };
    let judge = Judge::new(state);
    let mut all = Vec::new();
    for listed in entrances::list(snapshot, state.compiled.load_balancers(), filter) {
        let services = services(listed.source, snapshot);
        let mut row =
            Found { listed, services, diagnoses: Vec::new(), filter, seen_trouble: Trouble::None };
        if row.is_found() {
            let pods =
                row.services.iter().filter_map(|it| Some(judge.of_pods(it.origin.id, it.backend?)));
            row.seen_trouble = pods.max().unwrap_or_default();
            row.diagnoses =
                row.origins().flat_map(|origin| concerning(origin, diagnoses)).collect();
            all.push(row);
        }
    }
    all
}

/// Puts a host's rows together, with the worst hosts first and the worst of each host's rows.
/// Returns what this replica has seen. If another's view is `given`, that decides instead.
pub(super) fn worst_first(rows: &mut [Found], given: Option<SeenTrouble>) -> SeenTrouble {
    let own = SeenTrouble::of(rows.iter().map(|row| (row.id(), row.seen_trouble)));
    let seen = given.as_ref().unwrap_or(&own);
    let trouble = |row: &Found| row.known_trouble().max(seen.get(row.id()));
    let mut hosts = HashMap::new();
    for (at, row) in rows.iter().enumerate() {
        let (worst, _) =
            hosts.entry(row.listed.entrance.name.clone()).or_insert((Reverse(Trouble::None), at));
        *worst = Reverse(trouble(row)).min(*worst);
    }
    rows.sort_by_cached_key(|row| (hosts.get(&row.listed.entrance.name), Reverse(trouble(row))));
    own
}

fn services<'a>(source: Source<'a>, snapshot: &'a Snapshot) -> Vec<UsedService<'a>> {
    let route = match source {
        Source::Rule(rule) => &rule.route,
        Source::Stream(stream) => {
            let targets = stream.targets.iter();
            return targets
                .map(|it| UsedService {
                    origin: &it.origin,
                    backend: it.backend.as_ref(),
                    is_canary: false,
                })
                .collect();
        }
    };
    let mut all = Vec::new();
    for (origin, forward) in route.action.forwards(&route.origin) {
        let backend = snapshot.backends.get(&forward.backend).map(AsRef::as_ref);
        all.push(UsedService { origin, backend, is_canary: false });
        if let Some(canary) = backend.and_then(|backend| backend.canary.as_ref()) {
            all.push(UsedService {
                origin: &canary.origin,
                backend: Some(&canary.backend),
                is_canary: true,
            });
        }
    }
    all
}

/// The diagnoses of an origin's object, less those about its other rules.
fn concerning<'a>(origin: &Origin, all: &DiagnosesByObject<'a>) -> Vec<&'a Diagnosis> {
    let own = origin.object.as_ref().and_then(|object| all.get(&Some(object)));
    let Some(own) = own else { return Vec::new() };
    let place = origin.rule_field();
    let rules = field!(spec.rules);
    let concerns = |it: &&Diagnosis| {
        !it.field.starts_with(&rules) || (!place.is_empty() && it.field.starts_with(&place))
    };
    own.iter().copied().filter(concerns).collect()
}

impl<'a> Found<'a> {
    /// Its own, and its canary's.
    pub(super) fn objects(&self) -> impl Iterator<Item = &'a ObjectRef> {
        self.origins().filter_map(|origin| origin.object.as_ref())
    }

    pub(super) fn describe(&self, state: &ServingState) -> RouteRow {
        let source = self.listed.source;
        let origin = source.origin().cloned().unwrap_or_default();
        let destination = |used: &UsedService| {
            let service = service_name(used.origin);
            let name = match &used.origin.object {
                Some(object) if used.is_canary => format!("{service} (canary {})", object.name),
                _ => service,
            };
            let is_wanted = |pod: &Pod| self.is_pod_found(pod.address, pod.name.as_deref());
            state.destination_with(name, used.origin, used.backend, is_wanted)
        };
        RouteRow {
            entrance: self.listed.entrance.name.clone(),
            ports: self.listed.ports.clone(),
            kind: origin.object.as_ref().map(|object| object.kind.kind.into()),
            object: origin.object.as_ref().map(|object| object.name.to_string()),
            diagnoses: self.diagnoses.iter().map(|it| it.reason.to_string()).collect(),
            trouble: self.known_trouble().max(self.seen_trouble),
            path: origin.path,
            test: match source {
                Source::Rule(rule) => rule_test(rule, Audience::Visitor),
                Source::Stream(_) => "connections are passed on as they are".into(),
            },
            condition: source.condition(Audience::Visitor),
            answer: self.reply().map(|reply| reply.status().as_u16()),
            destinations: self.services.iter().map(destination).collect(),
        }
    }

    fn id(&self) -> u64 {
        self.listed.source.origin().map_or(0, |origin| origin.id)
    }

    fn origins(&self) -> impl Iterator<Item = &'a Origin> {
        let canaries = self.services.iter().filter(|used| used.is_canary).map(|used| used.origin);
        self.listed.source.origin().into_iter().chain(canaries)
    }

    fn reply(&self) -> Option<&Reply> {
        let Source::Rule(rule) = self.listed.source else { return None };
        if let Action::Reply(reply) = &rule.route.action { Some(reply) } else { None }
    }

    /// What the manifests say of it.
    fn known_trouble(&self) -> Trouble {
        match self.reply().and_then(Reply::reason) {
            Some(FailureReason::RouteRefused | FailureReason::BackendNotFound) => Trouble::Refusing,
            _ if self
                .services
                .iter()
                .any(|it| it.backend.is_none() && !it.origin.service.is_empty()) =>
            {
                Trouble::Failing
            }
            _ if !self.diagnoses.is_empty() => Trouble::Warned,
            _ => Trouble::None,
        }
    }

    fn is_found(&self) -> bool {
        let filter = self.filter;
        let has_origin = |origin: &Origin| {
            filter.is_in(&origin.path)
                || filter.is_in(&origin.service)
                || origin.object.as_ref().is_some_and(|object| filter.is_in(&object.to_string()))
        };
        let has_pod = |backend: &Backend| {
            let mut addresses = backend.endpoints.addresses().iter();
            addresses.any(|&address| self.is_pod_found(address, backend.name_of(address)))
        };
        let condition = match self.listed.source {
            Source::Rule(rule) => rule.condition.as_ref(),
            Source::Stream(_) => None,
        };
        self.listed.entrance.is_found
            || condition.is_some_and(|condition| filter.is_named_by(condition))
            || self.listed.source.origin().is_some_and(has_origin)
            || self
                .services
                .iter()
                .any(|it| has_origin(it.origin) || it.backend.is_some_and(has_pod))
    }

    fn is_pod_found(&self, address: SocketAddr, name: Option<&str>) -> bool {
        let filter = self.filter;
        !filter.is_empty()
            && (filter.is_in(&address.to_string()) || name.is_some_and(|it| filter.is_in(it)))
    }
}
