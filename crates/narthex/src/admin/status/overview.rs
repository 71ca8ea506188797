//! All that the status page shows. Its JSON is an interface: fields may be added, and none changes.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use narthex_model::{Certificate, HostCertificate, ObjectKind, Snapshot};
use serde::Serialize;

use super::Query;
use super::gateways::{self, GatewayRow};
use super::routes::{self, Listed, RouteRow};
use crate::state::{RedactedDiagnosis, ServingState, domains};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Overview {
    pub(super) version: &'static str,
    pub(super) ingresses: usize,
    /// How many routes of Gateway API name a Gateway of narthex's.
    pub(super) gateway_routes: usize,
    pub(super) gateways: Paginated<GatewayRow>,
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
#[serde(rename_all = "camelCase")]
pub(super) struct CertificateRow {
    pub(super) secret: String,
    pub(super) names: Vec<String>,
    pub(super) expires: String,
    pub(super) days_left: i64,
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
        let balancers = state.compiled.load_balancers();
        let mut routes =
            Vec::from_iter(snapshot.clone().flat_map(|snapshot| routes::list(snapshot, balancers)));
        routes.retain(|route| has(&route.entrance) || has(&route.searchable()));
        let mut certificates = Vec::from_iter(snapshot.flat_map(certificates));
        certificates
            .retain(|it| has(&it.source.to_string()) || it.names.iter().any(|name| has(name)));
        certificates.sort_by_key(|certificate| certificate.expiry);
        // The diagnoses of a host that is searched for are shown too.
        let found = HashSet::<_>::from_iter(
            routes.iter().filter_map(|route| route.origin()?.object.as_ref()),
        );
        diagnoses.retain(|it| {
            it.subject.object().is_some_and(|object| found.contains(object))
                || has(&format!("{} {}", it.reason, it.subject))
        });
        let describe = |route: Listed| {
            let object = route.origin().and_then(|origin| origin.object.as_ref());
            let diagnoses = object.and_then(|object| by_object.get(&Some(object)));
            route.describe(state, diagnoses.map_or(&[], Vec::as_slice))
        };
        Self {
            version: env!("CARGO_PKG_VERSION"),
            ingresses: state.compiled.served_count(),
            gateway_routes: domains::route_count(&state.compiled),
            gateways: Paginated::of(gateways::rows(state, has), 20, query.get("gateways"), |row| {
                row
            }),
            diagnoses: Paginated::of(
                diagnoses,
                10,
                query.get("diagnoses"),
                RedactedDiagnosis::from,
            ),
            routes: Paginated::of(routes, 50, query.get("routes"), describe),
            certificates: Paginated::of(
                certificates,
                20,
                query.get("certificates"),
                CertificateRow::of,
            ),
        }
    }
}

impl<T> Paginated<T> {
    fn of<S>(all: Vec<S>, size: usize, page: &str, describe: impl Fn(S) -> T) -> Self {
        let pages = all.len().div_ceil(size).max(1);
        let page = page.parse().unwrap_or(1).clamp(1, pages);
        Self {
            total: all.len(),
            page,
            pages,
            items: all.into_iter().skip((page - 1) * size).take(size).map(describe).collect(),
        }
    }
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
            let of_domains = domains::certificates(listener).map(|(_, certificate)| certificate);
            own.chain(of_domains).chain(&tls.more_certificates).chain(&tls.default_certificate)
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
