//! Merges the routes that one listener has for one hostname.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use narthex_model::{
    BackendId, Balance, Condition, Diagnosis, FieldPath, Guard, Host, HostnameRank, ObjectKind,
    ObjectRef, PathRank, Reason, Route, Rule, Rules, Stream, StreamTarget, Subject, Variable,
    field,
};

use super::backend::with_pods;
use super::defaults::Defaults;
use super::route::{Attachment, Entry, StreamShare};
use crate::report::Finding;
use crate::shared::{Context, EndpointMode};

const CHANGE_ONE: &str = "Remove one of the two, or change its hostname or match";

/// The rules of HTTPRoutes and GRPCRoutes, in the specification's order. `routes` come oldest
/// first, and `ingresses` is the host that Ingresses make of the same name at the same address.
pub(super) fn rules(
    routes: &[&Attachment],
    ingresses: Option<&Host>,
    diagnoses: &mut Vec<Diagnosis>,
) -> Rules {
    let entries =
        routes.iter().flat_map(|it| it.content.entries.iter().map(|entry| (&it.route, entry)));
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|(_, entry)| Reverse(&entry.precedence));

    let mut winners = HashMap::with_capacity(entries.len());
    entries.retain(|&(route, entry)| {
        let &mut (winner, first) =
            winners.entry((entry.precedence.is_grpc(), entry.signature)).or_insert((route, entry));
        let is_first = std::ptr::eq(first, entry);
        if !is_first {
            diagnoses.push(shadowed(route, &entry.field, winner, &first.field));
        }
        is_first
    });
    if let Some(host) = ingresses {
        report_conflicts_with(host, &entries, diagnoses);
    }

    let has_http = entries.iter().any(|(_, entry)| !entry.precedence.is_grpc());
    let mut rules = Vec::with_capacity(entries.iter().map(|(_, entry)| entry.rules.len()).sum());
    let mut seen = BTreeSet::new();
    for (sign_in, guarded) in routes.iter().flat_map(|it| &it.content.sign_ins) {
        if seen.insert(sign_in.oidc.kinship()) {
            rules.extend(sign_in.own_rules(guarded));
        }
    }
    for (_, entry) in entries {
        let is_beside_http = has_http && entry.precedence.is_grpc();
        rules.extend(
            entry
                .rules
                .iter()
                .map(|rule| if is_beside_http { only_for_grpc(rule) } else { rule.clone() }),
        );
    }
    Rules::new(rules)
}

fn only_for_grpc(rule: &Rule) -> Rule {
    let is_grpc = Condition::StartsWith(
        Variable::Header("content-type".into()).into(),
        "application/grpc".into(),
    );
    let all = [is_grpc].into_iter().chain(rule.condition.clone());
    Rule { condition: Some(Condition::All(all.collect())), ..rule.clone() }
}

/// Tells the loser of each path that a route and an Ingress both have.
fn report_conflicts_with(
    host: &Host,
    entries: &[(&ObjectRef, &Entry)],
    diagnoses: &mut Vec<Diagnosis>,
) {
    let written = host.rules.iter().map(|rule| &*rule.route).filter(|route| route.origin.id != 0);
    let of_ingresses =
        BTreeMap::from_iter(written.filter_map(|route| Some((path_of(route)?, route))));
    if of_ingresses.is_empty() {
        return;
    }
    for (object, entry) in entries {
        let Some(Rule { route, condition, .. }) = entry.rules.last() else { continue };
        let Some(rival) = path_of(route).and_then(|path| of_ingresses.get(&path)) else { continue };
        let Some(ingress) = &rival.origin.object else { continue };
        let place = rival.origin.field.without_last("backend");
        if !route.rank.beats(HostnameRank::Exact, rival.rank, HostnameRank::Exact) {
            diagnoses.push(shadowed(object, &entry.field, ingress, &place));
        } else if condition.is_none() {
            diagnoses.push(shadowed(ingress, &place, object, &entry.field));
        }
    }
}

/// Equal for an Ingress's path and a route's that take the same requests.
fn path_of(route: &Route) -> Option<(PathRank, &str)> {
    let text = route.origin.path.trim_start_matches("(?i)").trim_end_matches(".*");
    match route.rank.path {
        PathRank::Exact => Some((PathRank::Exact, text)),
        PathRank::Start { .. } => Some((route.rank.path, text.trim_end_matches('/'))),
        PathRank::Implied | PathRank::Overriding => None,
    }
}

fn shadowed(
    loser: &ObjectRef,
    field: &FieldPath,
    winner: &ObjectRef,
    place: &FieldPath,
) -> Diagnosis {
    let problem = format!("it gets no requests, because {place} of {winner} takes the same ones");
    Finding::new(Reason::RouteConflict, problem, CHANGE_ONE)
        .about(&Subject::Object(loser.clone()), field)
}

/// The stream of the oldest of these routes.
pub(super) fn stream(
    routes: &[&Attachment],
    ingresses: Option<&Host>,
    defaults: &Defaults,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Stream> {
    let (first, others) = routes.split_first()?;
    let mut lose = |route: &ObjectRef, winner: &str| {
        let problem = format!("it gets no connections there, because {winner} takes them");
        let finding = Finding::new(
            Reason::RouteConflict,
            problem,
            "Remove one of the two, or give it another hostname or listener",
        );
        diagnoses.push(finding.about(&Subject::Object(route.clone()), field!(spec.parentRefs)));
    };
    for other in others {
        lose(&other.route, &first.route.to_string());
    }
    if let Some(host) = ingresses.filter(|host| !host.name.is_empty()) {
        lose(&first.route, &format!("the host {} of an Ingress", host.name));
    }

    let subject = Subject::Object(first.route.clone());
    let guards =
        || defaults.for_http.features.guarded.access.iter().flat_map(|access| &access.guards);
    if guards().any(|guard| !matches!(guard, Guard::Addresses(_))) {
        let problem =
            "the ConfigMap's global auth is for requests, so these connections do not meet it";
        let finding =
            Finding::new(Reason::UnsupportedSetting, problem, "Have the pods guard themselves");
        diagnoses.push(finding.about(&subject, field!(spec.parentRefs)));
    }
    let client_lists: Box<[_]> = guards()
        .filter_map(
            |guard| if let Guard::Addresses(rules) = guard { Some(rules.clone()) } else { None },
        )
        .collect();

    let is_udp = first.route.kind == ObjectKind::UDP_ROUTE;
    let mut target = |share: &StreamShare| {
        let backend = share.backend.as_ref().and_then(|backend| {
            let mode = if is_udp { EndpointMode::UdpPods } else { EndpointMode::TcpPods };
            let id = BackendId::new(format!("{}:{}", first.route.kind.kind, backend.id()));
            let built = with_pods(id, backend, mode, Balance::RoundRobin, context);
            let closed = |finding: Finding| {
                finding
                    .so("its share of the connections is closed")
                    .about(&subject, &share.origin.field)
            };
            let mut built = built.map_err(|finding| diagnoses.push(closed(finding))).ok()?;
            built.client_lists = client_lists.clone();
            Some(built)
        });
        StreamTarget {
            weight: share.weight,
            origin: share.origin.clone(),
            backend,
            proxy_header: None,
            tls: share.tls.is_some(),
            tls_demands: share.tls.as_ref().map(Arc::clone),
        }
    };
    Some(Stream {
        targets: first.content.shares.iter().map(&mut target).collect(),
        is_sticky: false,
        settings: None,
    })
}
