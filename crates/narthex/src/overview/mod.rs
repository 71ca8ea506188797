//! All that the status page shows. Its JSON is an interface: fields may be added, and none changes.

mod certificates;
mod entrances;
mod filter;
mod gateways;
mod join;
mod query;
mod routes;
mod traffic;
mod trouble;

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use narthex_model::{Diagnosis, ObjectKind, ObjectRef};
use serde::{Deserialize, Serialize};

pub(crate) use self::certificates::CertificateRow;
use self::filter::Filter;
pub(crate) use self::gateways::GatewayRow;
pub(crate) use self::query::Query;
pub(crate) use self::routes::RouteRow;
pub(crate) use self::traffic::{FailureRow, MinuteRow, NewFailures};
pub(crate) use self::trouble::{SeenTrouble, Trouble};
use crate::state::{RedactedDiagnosis, ServingState, domains, replica_name, without_credentials};

const DIAGNOSES: PageSize = PageSize { list: "diagnoses", usual: 10, whole: 2000 };
const FAILURES: PageSize = PageSize { list: "failures", usual: 10, whole: 500 };
const GATEWAYS: PageSize = PageSize { list: "gateways", usual: 20, whole: 20 };
const ROUTES: PageSize = PageSize { list: "routes", usual: 50, whole: 50 };
const CERTIFICATES: PageSize = PageSize { list: "certificates", usual: 20, whole: 20 };

/// A replica of another version may lack any field.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Overview {
    pub(crate) version: String,
    pub(crate) time: Timestamp,
    /// Those that it is made from, and those that should have answered.
    pub(crate) replicas: Vec<ReplicaRow>,
    pub(crate) ingresses: usize,
    /// How many routes of Gateway API name a Gateway of narthex's.
    pub(crate) gateway_routes: usize,
    pub(crate) gateways: Paginated<GatewayRow>,
    /// Those that refuse traffic come first.
    pub(crate) diagnoses: Paginated<RedactedDiagnosis>,
    /// The hosts that fare worst come first.
    pub(crate) routes: Paginated<RouteRow>,
    pub(crate) certificates: Paginated<CertificateRow>,
    /// The newest comes first.
    pub(crate) failures: Paginated<FailureRow>,
    /// The last hour, without the minutes in which nothing happened.
    pub(crate) timeline: Vec<MinuteRow>,
    pub(crate) trouble: SeenTrouble,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReplicaRow {
    pub(crate) name: String,
    pub(crate) answers: bool,
    pub(crate) version: String,
    /// In the last hour.
    pub(crate) requests: u64,
    pub(crate) failures: u64,
    /// Why it does not answer, or why its routes are out of date.
    pub(crate) problem: Option<String>,
}

/// One page of a list.
#[derive(Serialize, Deserialize)]
pub(crate) struct Paginated<T> {
    pub(crate) total: usize,
    pub(crate) page: usize,
    pub(crate) pages: usize,
    pub(crate) items: Vec<T>,
}

struct PageSize {
    /// The argument that holds the page's number.
    list: &'static str,
    usual: usize,
    /// With the argument `whole`, by which the lists that differ between replicas can be joined.
    whole: usize,
}

impl Overview {
    pub(crate) fn of(state: &ServingState, query: &Query) -> Self {
        let filter = Filter::new(query.get("q"));
        let compiled = &state.compiled;
        let mut diagnoses = Vec::from_iter(state.diagnoses());
        diagnoses.sort_by_key(|it| (!it.refuses(), !state.observed.diagnoses.contains(it)));
        let mut by_object = HashMap::<_, Vec<_>>::new();
        for diagnosis in diagnoses.iter().filter(|it| !it.subject.is(ObjectKind::CONFIG_MAP)) {
            by_object.entry(diagnosis.subject.object()).or_default().push(*diagnosis);
        }

        let mut routes = routes::list(state, &filter, &by_object);
        let trouble = routes::worst_first(&mut routes, SeenTrouble::given_in(query));
        let found = HashSet::from_iter(routes.iter().flat_map(|route| route.objects()));
        diagnoses.retain(|diagnosis| is_found(diagnosis, &filter, &found, state));

        let certificates = compiled.snapshot.iter().flat_map(|it| certificates::list(it, &filter));
        let meters = state.meters.as_deref();
        let mut failures = meters.map(|meters| meters.recent_failures()).unwrap_or_default();
        failures.retain(|story| filter.finds(story));
        let timeline = meters.into_iter().flat_map(|meters| meters.timeline()).map(MinuteRow::of);

        let mut overview = Self {
            version: env!("CARGO_PKG_VERSION").into(),
            time: Timestamp::now(),
            replicas: Vec::new(),
            ingresses: compiled.served_count(),
            gateway_routes: domains::route_count(compiled),
            gateways: GATEWAYS.page(gateways::rows(state, |it| filter.is_in(it)), query, |row| row),
            diagnoses: DIAGNOSES.page(diagnoses, query, RedactedDiagnosis::from),
            routes: ROUTES.page(routes, query, |route| route.describe(state)),
            certificates: CERTIFICATES.page(certificates.collect(), query, CertificateRow::of),
            failures: FAILURES.page(failures, query, |story| FailureRow::of(&story)),
            timeline: timeline.collect(),
            trouble,
        };
        let problem = state.load_error.as_deref().map(without_credentials);
        overview.replicas.push(ReplicaRow { problem, ..overview.as_replica(replica_name()) });
        overview
    }

    /// The whole hour as if it were one minute.
    pub(crate) fn last_hour(&self) -> MinuteRow {
        let mut hour = MinuteRow::default();
        self.timeline.iter().for_each(|minute| hour.add(minute));
        hour
    }

    fn as_replica(&self, name: &str) -> ReplicaRow {
        let hour = self.last_hour();
        ReplicaRow {
            name: name.into(),
            answers: true,
            version: self.version.clone(),
            requests: hour.requests,
            failures: hour.failures.values().sum(),
            problem: self.replicas.first().and_then(|own| own.problem.clone()),
        }
    }
}

/// The filter finds a diagnosis by its object's routes, and by hosts that the object has not got.
fn is_found(
    diagnosis: &Diagnosis,
    filter: &Filter,
    with_routes: &HashSet<&ObjectRef>,
    state: &ServingState,
) -> bool {
    let is_wanted = |object| {
        with_routes.contains(object)
            || state.compiled.hostnames(object).iter().any(|hostname| filter.names(hostname))
    };
    filter.is_empty()
        || diagnosis.subject.object().is_some_and(is_wanted)
        || filter.is_in(&format!("{} {}", diagnosis.reason, diagnosis.subject))
}

impl PageSize {
    fn page<S, T>(&self, all: Vec<S>, query: &Query, describe: impl Fn(S) -> T) -> Paginated<T> {
        let is_whole = !query.get("whole").is_empty() && self.whole > self.usual;
        let size = if is_whole { self.whole } else { self.usual };
        let pages = all.len().div_ceil(size).max(1);
        let asked = if is_whole { 1 } else { query.get(self.list).parse().unwrap_or(1) };
        let page = asked.clamp(1, pages);
        Paginated {
            total: all.len(),
            page,
            pages,
            items: all.into_iter().skip((page - 1) * size).take(size).map(describe).collect(),
        }
    }
}

impl<T> Default for Paginated<T> {
    fn default() -> Self {
        Self { total: 0, page: 1, pages: 1, items: Vec::new() }
    }
}
