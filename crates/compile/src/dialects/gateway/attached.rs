//! The routes that are attached to one listener.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{
    Diagnosis, HostnameMap, ObjectKind, ObjectName, ObjectRef, Reason, Rules, Stream, field,
};

use super::fault::Fault;
use super::route::{Attachment, hostnames_meet};
use crate::report::Finding;

#[derive(Default)]
pub(super) struct Attached {
    /// In their order of precedence.
    by_hostname: BTreeMap<Arc<str>, Vec<Arc<Attachment>>>,
    accepted: usize,
    http_routes: usize,
    /// The hostnames that GRPCRoutes name, each with how many do.
    grpc_hostnames: BTreeMap<Arc<str>, usize>,
    /// The routes that an older one of the other kind keeps from this listener.
    pub(super) displaced: BTreeMap<ObjectRef, Fault>,
    /// What has been built of them for each hostname.
    pub(super) rules: HostnameMap<Arc<Rules>>,
    pub(super) streams: HostnameMap<Arc<Stream>>,
}

impl Attached {
    pub(super) fn add(&mut self, attachment: &Arc<Attachment>) {
        for hostname in &attachment.hostnames {
            let routes = self.by_hostname.entry(hostname.clone()).or_default();
            let at = routes.partition_point(|other| other.seniority() < attachment.seniority());
            // Most hostnames have one route.
            if routes.is_empty() {
                routes.reserve_exact(1);
            }
            routes.insert(at, attachment.clone());
            if attachment.is_grpc() && !hostname.is_empty() {
                *self.grpc_hostnames.entry(hostname.clone()).or_default() += 1;
            }
        }
        self.accepted += usize::from(attachment.is_accepted);
        self.http_routes += usize::from(attachment.route.kind == ObjectKind::HTTP_ROUTE);
    }

    pub(super) fn remove(&mut self, attachment: &Attachment) {
        for hostname in &attachment.hostnames {
            let Some(routes) = self.by_hostname.get_mut(hostname) else { continue };
            if let Ok(at) =
                routes.binary_search_by_key(&attachment.seniority(), |other| other.seniority())
            {
                routes.remove(at);
            }
            if routes.is_empty() {
                self.by_hostname.remove(hostname);
            }
            if attachment.is_grpc()
                && let Some(count) = self.grpc_hostnames.get_mut(hostname)
            {
                *count -= 1;
                if *count == 0 {
                    self.grpc_hostnames.remove(hostname);
                }
            }
        }
        self.accepted -= usize::from(attachment.is_accepted);
        self.http_routes -= usize::from(attachment.route.kind == ObjectKind::HTTP_ROUTE);
    }

    /// Whether it has no routes, and nothing left that was built of any.
    pub(super) fn is_empty(&self) -> bool {
        self.by_hostname.is_empty()
            && self.displaced.is_empty()
            && self.rules.is_empty()
            && self.streams.is_empty()
    }

    /// For `attachedRoutes`.
    pub(super) fn count(&self) -> usize {
        self.accepted.saturating_sub(self.displaced.len())
    }

    /// The routes that serve a hostname, in their order of precedence.
    pub(super) fn serving(&self, hostname: &str) -> impl Iterator<Item = &Attachment> {
        let all = self.by_hostname.get(hostname).into_iter().flatten().map(Arc::as_ref);
        all.filter(|attachment| !self.displaced.contains_key(&attachment.route))
    }

    /// Of an HTTPRoute and a GRPCRoute that name a hostname in common, only the older is accepted.
    pub(super) fn find_displaced(
        &self,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> BTreeMap<ObjectRef, Fault> {
        let mut displaced = BTreeMap::new();
        let contested = self.contested().into_iter().filter_map(|name| self.by_hostname.get(name));
        let mut routes = Vec::from_iter(contested.flatten().filter(|it| it.is_accepted));
        routes.sort_by_key(|attachment| attachment.seniority());
        routes.dedup_by_key(|attachment| &attachment.route);

        let mut of_http = Hostnames::default();
        let mut of_grpc = Hostnames::default();
        for attachment in routes {
            let (own, other) = if attachment.is_grpc() {
                (&mut of_grpc, &of_http)
            } else {
                (&mut of_http, &of_grpc)
            };
            match attachment
                .hostnames
                .iter()
                .find_map(|hostname| Some((hostname, other.rival(hostname)?)))
            {
                None => own.add(attachment),
                Some((hostname, winner)) => {
                    let problem =
                        format!("{winner} has {hostname} on the same listener and goes first");
                    let fix = "Give one of the two another hostname, or serve both with HTTPRoutes";
                    let finding = Finding::new(Reason::RouteConflict, problem, fix);
                    let fault = Fault::new("HostnameConflict", field!(spec.hostnames), finding)
                        .so("this route is not served there");
                    diagnoses.push(fault.about(&attachment.route));
                    displaced.insert(attachment.route.clone(), fault);
                }
            }
        }
        displaced
    }

    /// The hostnames that have a name in common with a GRPCRoute's. They are few, however many
    /// HTTPRoutes there are.
    fn contested(&self) -> BTreeSet<&str> {
        let mut contested = BTreeSet::new();
        if self.http_routes == 0 {
            return contested;
        }
        for hostname in self.grpc_hostnames.keys() {
            if hostname.starts_with('*') {
                let named = self.by_hostname.keys().filter(|other| !other.is_empty());
                contested
                    .extend(named.filter(|other| hostnames_meet(hostname, other)).map(Arc::as_ref));
                continue;
            }
            contested.insert(hostname.as_ref());
            for (at, _) in hostname.match_indices('.') {
                let wildcard = self.by_hostname.get_key_value(&*format!("*{}", &hostname[at..]));
                contested.extend(wildcard.map(|(wildcard, _)| wildcard.as_ref()));
            }
        }
        contested
    }
}

/// The hostnames that the routes of one kind have, each with the first of them.
#[derive(Default)]
struct Hostnames<'a> {
    exact: BTreeMap<&'a str, &'a ObjectRef>,
    wildcards: BTreeMap<&'a str, &'a ObjectRef>,
}

impl<'a> Hostnames<'a> {
    fn add(&mut self, attachment: &'a Attachment) {
        for hostname in &attachment.hostnames {
            let map = if hostname.starts_with('*') { &mut self.wildcards } else { &mut self.exact };
            map.entry(hostname).or_insert(&attachment.route);
        }
    }

    fn rival(&self, hostname: &str) -> Option<&'a ObjectRef> {
        let meeting = |map: &BTreeMap<&str, &'a ObjectRef>| {
            map.iter().find(|(other, _)| hostnames_meet(hostname, other)).map(|(_, route)| *route)
        };
        let exact = if hostname.starts_with('*') {
            meeting(&self.exact)
        } else {
            self.exact.get(hostname).copied()
        };
        exact.or_else(|| meeting(&self.wildcards))
    }
}

impl Attachment {
    /// The oldest sorts first, and then the first by namespace and name.
    fn seniority(&self) -> (i64, &ObjectName, &'static ObjectKind) {
        (self.created, &self.route.name, self.route.kind)
    }

    fn is_grpc(&self) -> bool {
        self.route.kind == ObjectKind::GRPC_ROUTE
    }
}
