//! The Ingresses to convert, as the nginx dialect reads them.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{BackendId, Diagnosis, Hosts, ObjectName};

use super::kept;
use super::keys::Group;
use crate::dialects::nginx::{CanaryLink, Claims, claims, host, read_annotations};
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_routes::settings::Settings;
use crate::objects::{Ingress, Port, ServicePort};
use crate::report::Acceptance;
use crate::shared::{BackendRef, Context, EndpointMode, find_port};

pub(super) struct Source<'a> {
    pub(super) ingress: &'a Ingress,
    pub(super) claims: Arc<Claims>,
    pub(super) annotations: Annotations,
}

pub(super) struct Sources<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) settings: Settings,
    pub(super) hosts: Hosts,
    /// The oldest comes first, here and for each host.
    all: Vec<Source<'a>>,
    by_name: BTreeMap<ObjectName, usize>,
    by_host: BTreeMap<Arc<str>, Vec<usize>>,
    /// The oldest Ingress that names each backend. Canaries have no say on one.
    balancers: BTreeMap<BackendRef, usize>,
    canaries: BTreeMap<BackendRef, Vec<CanaryLink>>,
    /// The oldest Ingress that asks for health checks of each backend.
    checkers: BTreeMap<BackendRef, usize>,
    /// The newest Ingress that asks for affinity to each backend's pods.
    stickers: BTreeMap<BackendRef, usize>,
    /// The first reason why each Ingress refuses traffic, if it does.
    refusals: BTreeMap<ObjectName, Diagnosis>,
}

impl Source<'_> {
    pub(super) fn name(&self) -> &ObjectName {
        self.claims.name()
    }
}

impl<'a> Sources<'a> {
    pub(super) fn read(context: &'a Context<'a>) -> Self {
        let settings = Settings::read(context, &mut Vec::new());
        let mut diagnoses = Vec::new();
        let mut all = Vec::new();
        for (name, ingress) in context.store.ingresses.untracked() {
            // cert-manager deletes its own, and an earlier conversion's are where they belong.
            if ingress.is_solver || ingress.annotation(kept::MARK).is_some() {
                continue;
            }
            let served = Acceptance::Served;
            if let Some(claims) = claims(name, ingress, context, &settings, served, &mut diagnoses)
            {
                let annotations = read_annotations(name, ingress, context, &settings).annotations;
                all.push(Source { ingress, claims: Arc::new(claims), annotations });
            }
        }
        all.sort_by(|one, other| one.claims.seniority.cmp(&other.claims.seniority));

        let mut sources = Self {
            context,
            settings,
            hosts: Hosts::default(),
            all,
            by_name: BTreeMap::new(),
            by_host: BTreeMap::new(),
            balancers: BTreeMap::new(),
            canaries: BTreeMap::new(),
            checkers: BTreeMap::new(),
            stickers: BTreeMap::new(),
            refusals: BTreeMap::new(),
        };
        sources.index();
        sources.merge_hosts(&mut diagnoses);
        for diagnosis in diagnoses.into_iter().filter(Diagnosis::refuses) {
            if let Some(name) = diagnosis.subject.name() {
                sources.refusals.entry(name.clone()).or_insert(diagnosis);
            }
        }
        sources
    }

    fn index(&mut self) {
        for (index, Source { claims, .. }) in self.all.iter().enumerate() {
            self.by_name.insert(claims.name().clone(), index);
            for host in claims.host_names() {
                self.by_host.entry(host).or_default().push(index);
            }
            if claims.canary.is_none() {
                for backend in claims.backend_refs() {
                    self.balancers.entry(backend.clone()).or_insert(index);
                    if claims.balancing.affinity.is_some() {
                        self.stickers.insert(backend.clone(), index);
                    }
                    if claims.health.is_some() {
                        self.checkers.entry(backend.clone()).or_insert(index);
                    }
                }
            }
        }
    }

    fn merge_hosts(&mut self, diagnoses: &mut Vec<Diagnosis>) {
        for (name, indexes) in &self.by_host {
            let claimants = Vec::from_iter(indexes.iter().map(|&at| self.all[at].claims.clone()));
            let (host, links) = host(name, &claimants, self.context, &self.settings, diagnoses);
            self.hosts.set(name, host.map(Arc::new));
            for link in links {
                self.canaries.entry(link.main.clone()).or_default().push(link);
            }
        }
        for links in self.canaries.values_mut() {
            links.sort_by(|one, other| {
                (&one.owner.seniority, &one.canary).cmp(&(&other.owner.seniority, &other.canary))
            });
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Source<'a>> {
        self.all.iter()
    }

    pub(super) fn host_names(&self) -> impl Iterator<Item = &str> {
        self.by_host.keys().map(|name| &**name)
    }

    /// `claims` must be those of one of these.
    pub(super) fn of(&self, claims: &Claims) -> &Source<'a> {
        &self.all[self.by_name[claims.name()]]
    }

    pub(super) fn of_host(&self, name: &str) -> impl Iterator<Item = &Source<'a>> {
        self.by_host.get(name).into_iter().flatten().map(|&at| &self.all[at])
    }

    /// The Ingress whose annotations of this group hold for a backend, whoever names it.
    pub(super) fn decider(&self, backend: &BackendRef, group: Group) -> Option<&Source<'a>> {
        let deciders = match group {
            Group::Affinity => &self.stickers,
            Group::HealthChecks => &self.checkers,
            _ => &self.balancers,
        };
        deciders.get(backend).map(|&at| &self.all[at])
    }

    /// The first decides which canary the backend has.
    pub(super) fn canaries_of(&self, backend: &BackendRef) -> &[CanaryLink] {
        self.canaries.get(backend).map_or(&[], Vec::as_slice)
    }

    pub(super) fn refusal_of(&self, ingress: &ObjectName) -> Option<&Diagnosis> {
        self.refusals.get(ingress)
    }

    pub(super) fn service_port(&self, backend: &BackendRef) -> Option<&'a ServicePort> {
        let service = self.context.store.services.untracked().get(&backend.service)?;
        find_port(service, backend.port.as_ref(), EndpointMode::Pods)
    }

    /// An Ingress may name a port by its name or by its target, and a route only by its number.
    pub(super) fn port_number(&self, backend: &BackendRef) -> Option<u16> {
        let number = match (self.service_port(backend), &backend.port) {
            (Some(port), _) => port.number,
            (None, Some(Port::Number(number))) => *number,
            (None, _) => return None,
        };
        u16::try_from(number).ok().filter(|&number| number > 0)
    }

    pub(super) fn ports(&self) -> BTreeMap<BackendId, u16> {
        let backends = self.all().flat_map(|source| source.claims.backend_refs());
        let named = backends.filter(|backend| backend.port.is_some());
        named.filter_map(|backend| Some((backend.id(), self.port_number(backend)?))).collect()
    }
}
