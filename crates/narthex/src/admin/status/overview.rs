//! All that the status page shows. Its JSON is an interface: fields may be added, and none changes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use narthex_model::explain::{Audience, rule_condition, rule_test};
use narthex_model::{
    Action, Bind, Certificate, Diagnosis, HostCertificate, ListenerOwner, ObjectKind, Origin, Rule,
    Snapshot, Stream, field,
};
use serde::Serialize;

use super::Query;
use crate::state::{Destination, RedactedDiagnosis, ServingState, service_name};

#[derive(Serialize)]
pub(super) struct Overview {
    pub(super) version: &'static str,
    pub(super) ingresses: usize,
    pub(super) diagnoses: Paginated<RedactedDiagnosis>,
    pub(super) routes: Paginated<RouteRow>,
    /// The first to expire come first.
    pub(super) certificates: Paginated<CertificateRow>,
}

/// One page of a list.
#[derive(Serialize)]
pub(super) struct Paginated<T> {
    pub(super) total: usize,
    pub(super) page: usize,
    pub(super) pages: usize,
    pub(super) items: Vec<T>,
}

#[derive(Serialize)]
pub(super) struct RouteRow {
    /// A host's name, a load balancer's port, or a TCP or UDP port.
    pub(super) entrance: String,
    pub(super) path: String,
    /// All that a request must be like to match.
    pub(super) test: String,
    /// The part of that which is not about the path.
    #[serde(skip)]
    pub(super) condition: Option<String>,
    pub(super) object: Option<String>,
    /// The names of its object's diagnoses, less those about other rules.
    pub(super) diagnoses: BTreeSet<String>,
    /// The status, if narthex itself answers.
    pub(super) answer: Option<u16>,
    pub(super) destinations: Vec<Destination>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CertificateRow {
    pub(super) secret: String,
    pub(super) names: Vec<String>,
    pub(super) expires: String,
    pub(super) days_left: i64,
}

/// What a route is described from. Only the routes of one page are described.
enum RouteSource<'a> {
    Rule(&'a Rule),
    Stream(&'a Stream),
}

impl Overview {
    pub(super) fn of(state: &ServingState, query: &Query) -> Self {
        let filter = query.get("q").to_lowercase();
        let has = |text: &str| filter.is_empty() || text.to_lowercase().contains(&filter);
        let mut diagnoses = Vec::from_iter(state.diagnoses());
        diagnoses.sort_by_key(|diagnosis| !diagnosis.refuses());
        let mut by_object = HashMap::<_, Vec<_>>::new();
        for diagnosis in diagnoses.iter().filter(|it| !it.subject.is(ObjectKind::CONFIG_MAP)) {
            by_object.entry(diagnosis.subject.object()).or_default().push(*diagnosis);
        }
        let snapshot = state.compiled.snapshot.iter();
        let mut routes =
            Vec::from_iter(snapshot.clone().flat_map(|snapshot| routes(snapshot, state)));
        routes.retain(|(entrance, source)| {
            has(entrance) || source.origin().is_some_and(|origin| has(&searchable(origin)))
        });
        let mut certificates = Vec::from_iter(snapshot.flat_map(certificates));
        certificates
            .retain(|it| has(&it.source.to_string()) || it.names.iter().any(|name| has(name)));
        certificates.sort_by_key(|certificate| certificate.expiry);
        // The diagnoses of a host that is searched for are shown too.
        let found = HashSet::<_>::from_iter(
            routes.iter().filter_map(|(_, source)| source.origin()?.object.as_ref()),
        );
        diagnoses.retain(|it| {
            it.subject.object().is_some_and(|object| found.contains(object))
                || has(&format!("{} {}", it.reason, it.subject))
        });
        let describe = |(entrance, source): &(String, RouteSource)| {
            let object = source.origin().and_then(|origin| origin.object.as_ref());
            let diagnoses = object.and_then(|object| by_object.get(&Some(object)));
            source.describe(entrance, state, diagnoses.map_or(&[], Vec::as_slice))
        };
        Self {
            version: env!("CARGO_PKG_VERSION"),
            ingresses: state.compiled.served_count(),
            diagnoses: Paginated::of(&diagnoses, 10, query.get("diagnoses"), |it| {
                RedactedDiagnosis::from(*it)
            }),
            routes: Paginated::of(&routes, 50, query.get("routes"), describe),
            certificates: Paginated::of(&certificates, 20, query.get("certificates"), |it| {
                CertificateRow::of(it)
            }),
        }
    }
}

impl<T> Paginated<T> {
    fn of<S>(all: &[S], size: usize, page: &str, describe: impl Fn(&S) -> T) -> Self {
        let pages = all.len().div_ceil(size).max(1);
        let page = page.parse().unwrap_or(1).clamp(1, pages);
        Self {
            total: all.len(),
            page,
            pages,
            items: all.iter().skip((page - 1) * size).take(size).map(describe).collect(),
        }
    }
}

fn searchable(origin: &Origin) -> String {
    format!(
        "{} {} {}",
        origin.object.as_ref().map(|object| object.name.to_string()).unwrap_or_default(),
        origin.path,
        origin.service
    )
}

fn routes<'a>(snapshot: &'a Snapshot, state: &ServingState) -> Vec<(String, RouteSource<'a>)> {
    let ports = state
        .compiled
        .load_balancers()
        .iter()
        .flat_map(|balancer| balancer.ports.iter().map(move |port| (port, balancer)));
    let balancer_ports = BTreeMap::from_iter(ports.map(|(port, balancer)| {
        (
            port.bind,
            format!("{}, {}", balancer.key, Bind { address: None, port: port.public, ..port.bind }),
        )
    }));
    let mut has_own = false;
    let mut routes = Vec::new();
    for (bind, listener) in &snapshot.listeners {
        if let Some(stream) = &listener.stream {
            routes.push((
                balancer_ports.get(bind).cloned().unwrap_or_else(|| bind.to_string()),
                RouteSource::Stream(stream),
            ));
            continue;
        } else if listener.owner == ListenerOwner::Controller
            && std::mem::replace(&mut has_own, true)
        {
            // narthex's own ports all have the same hosts.
            continue;
        }
        for host in listener.hosts.sorted() {
            let name = balancer_ports.get(bind).map_or(
                if host.name.is_empty() { "any other host" } else { &host.name },
                String::as_str,
            );
            routes.extend(
                host.passthrough
                    .iter()
                    .map(|stream| (name.to_owned(), RouteSource::Stream(stream))),
            );
            // One path can be several rules, of which the last is the widest.
            let mut paths = HashMap::new();
            for rule in host.rules.iter().filter(|rule| rule.route.origin.object.is_some()) {
                let origin = &rule.route.origin;
                let entry = (name.to_owned(), RouteSource::Rule(rule));
                let at = *paths
                    .entry((&origin.object, &origin.field, &origin.path))
                    .or_insert(routes.len());
                if at == routes.len() { routes.push(entry) } else { routes[at] = entry }
            }
        }
    }
    routes
}

impl RouteSource<'_> {
    fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Rule(rule) => Some(&rule.route.origin),
            Self::Stream(stream) => Some(&stream.targets.first()?.origin),
        }
    }

    fn describe(&self, entrance: &str, state: &ServingState, diagnoses: &[&Diagnosis]) -> RouteRow {
        let origin = self.origin().cloned().unwrap_or_default();
        let place = origin.field.without_last("backend");
        let rules = field!(spec.rules);
        let concerning = diagnoses.iter().filter(|it| {
            !it.field.starts_with(&rules) || (!place.is_empty() && it.field.starts_with(&place))
        });
        let (test, answer, destinations) = match self {
            Self::Rule(rule) => {
                let answer = if let Action::Reply(reply) = &rule.route.action {
                    Some(reply.status.as_u16())
                } else {
                    None
                };
                (rule_test(rule, Audience::Visitor), answer, destinations(rule, state))
            }
            Self::Stream(stream) => {
                let targets = stream.targets.iter().map(|it| {
                    state.destination(service_name(&it.origin), &it.origin, it.backend.as_ref())
                });
                ("connections are passed on as they are".into(), None, targets.collect())
            }
        };
        let condition = match self {
            Self::Rule(rule) => rule_condition(rule, Audience::Visitor),
            Self::Stream(_) => None,
        };
        RouteRow {
            entrance: entrance.into(),
            object: origin.object.as_ref().map(|object| object.name.to_string()),
            diagnoses: concerning.map(|it| it.reason.to_string()).collect(),
            path: origin.path,
            test,
            condition,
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

fn certificates(snapshot: &Snapshot) -> impl Iterator<Item = &Certificate> {
    let of_listeners = snapshot.listeners.iter().filter(|(_, listener)| listener.tls).flat_map(
        |(bind, listener)| {
            let tls = &snapshot.settings_at(bind).tls;
            let own =
                listener.hosts.sorted().into_iter().filter_map(|host| match &host.certificate {
                    Some(HostCertificate::Own(own)) => Some(own),
                    _ => None,
                });
            own.chain(&tls.more_certificates).chain(&tls.default_certificate)
        },
    );
    BTreeMap::from_iter(of_listeners.map(|certificate| (&certificate.source, &**certificate)))
        .into_values()
}

impl CertificateRow {
    fn of(Certificate { source, names, expiry, .. }: &Certificate) -> Self {
        let days_left = (expiry.as_second() - Timestamp::now().as_second()).div_euclid(86_400);
        Self {
            secret: source.to_string(),
            names: names.clone(),
            expires: expiry.to_string(),
            days_left,
        }
    }
}
