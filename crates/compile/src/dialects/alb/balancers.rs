//! This dialect's units, and what they have built.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{Backend, BackendId, Bind, Checks, Diagnosis, Listener, ObjectName, Settings};

use super::member::{Member, member};
use super::placement::{Balancer, Key, LbAddress, place};
use super::rules::glob_matches;
use super::targets::ReadinessGate;
use super::{class, group, nlb};
use crate::incremental::Input;
use crate::objects::Ingress;
use crate::shared::Context;

/// In the order in which they are built. An Ingress's own unit comes before them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Unit {
    /// The target groups of one Ingress.
    Targets(ObjectName),
    Balancer(Key),
    Placement,
}

pub(crate) enum Built {
    Member(ObjectName, Option<Box<Member>>),
    Targets(ObjectName, Vec<Backend>, Vec<ReadinessGate>),
    Balancer(Key, Option<Balancer>, Vec<ReadinessGate>),
    Placement(Vec<LbAddress>, BTreeMap<Bind, Listener>),
}

/// What a snapshot has of backends.
pub(crate) struct Backends<'a> {
    pub(crate) all: &'a mut imbl::HashMap<BackendId, Arc<Backend>>,
    pub(crate) checks: &'a mut imbl::HashMap<BackendId, Arc<Checks>>,
}

/// It is cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Balancers {
    members: imbl::OrdMap<ObjectName, Arc<Member>>,
    solvers: imbl::OrdSet<ObjectName>,
    /// The group that each member is in, which for a solver is that of the host it solves for.
    homes: imbl::HashMap<ObjectName, Key>,
    groups: imbl::HashMap<Key, Vec<Arc<Member>>>,
    balancers: imbl::OrdMap<Key, Arc<Balancer>>,
    /// The backends that each unit has put in the snapshot.
    backends: imbl::HashMap<Unit, Vec<BackendId>>,
    gates: imbl::HashMap<Unit, Vec<ReadinessGate>>,
    fronts: Arc<[LbAddress]>,
    listeners: Arc<BTreeMap<Bind, Listener>>,
}

impl Unit {
    pub(crate) fn of_service(name: ObjectName) -> Self {
        Self::Balancer(Key::Service(name))
    }
}

impl Built {
    /// `None` if the Ingress is another dialect's.
    pub(crate) fn member(
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Self> {
        Some(Self::Member(name.clone(), member(name, ingress, context, diagnoses)?.map(Box::new)))
    }
}

impl Balancers {
    /// `taken` gives the ports that other listeners use.
    pub(crate) fn build(
        &self,
        unit: &Unit,
        context: &Context,
        base: &Settings,
        taken: impl FnOnce() -> BTreeSet<u16>,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Built {
        let Context { options, store, reads } = context;
        match unit {
            Unit::Targets(name) => {
                let groups = self.members.get(name).map_or(&[][..], |member| &member.targets);
                let backends =
                    groups.iter().filter_map(|group| group.backend(context, diagnoses)).collect();
                Built::Targets(
                    name.clone(),
                    backends,
                    groups.iter().filter_map(|group| group.gate(context)).collect(),
                )
            }
            Unit::Balancer(key @ Key::Service(name)) => {
                // Reading one that is not ours would keep its unit for ever.
                let is_ours = store
                    .services
                    .untracked()
                    .get(name)
                    .is_some_and(|service| nlb::is_claimed(service));
                let service = is_ours.then(|| store.services.get(name, reads)).flatten();
                let service = service.filter(|_| {
                    crate::shared::is_watched(name.namespace(), context)
                        && !class::is_left_to_aws(nlb::CLASS, context)
                });
                let (balancer, gates) = service
                    .map(|service| nlb::balancer(name, service, context, base, diagnoses))
                    .unzip();
                Built::Balancer(key.clone(), balancer, gates.unwrap_or_default())
            }
            Unit::Balancer(key) => {
                let members = self.groups.get(key).map_or(&[][..], Vec::as_slice);
                Built::Balancer(
                    key.clone(),
                    group::balancer(key, members, options, base, diagnoses),
                    Vec::new(),
                )
            }
            Unit::Placement => {
                let (fronts, listeners) =
                    place(self.balancers.values(), taken(), context, diagnoses);
                Built::Placement(fronts, listeners)
            }
        }
    }

    /// Returns the units that are out of date now.
    pub(crate) fn install(&mut self, built: Built, snapshot: Backends) -> Vec<Unit> {
        match built {
            Built::Member(name, member) => self.install_member(name, member.map(Arc::from)),
            Built::Targets(name, backends, gates) => {
                self.replace_backends(
                    Unit::Targets(name),
                    &Vec::from_iter(&backends),
                    gates,
                    snapshot.checks,
                )
                .for_each(|id| drop(snapshot.all.remove(&id)));
                snapshot.all.extend(
                    backends.into_iter().map(|backend| (backend.id.clone(), Arc::new(backend))),
                );
                Vec::new()
            }
            Built::Balancer(key, balancer, gates) => {
                let streams = balancer
                    .iter()
                    .flat_map(|it| &it.listeners)
                    .filter_map(|(.., listener)| listener.stream.as_ref());
                let backends = streams
                    .flat_map(|stream| &stream.outlets)
                    .filter_map(|outlet| outlet.backend.as_ref());
                self.replace_backends(
                    Unit::Balancer(key.clone()),
                    &Vec::from_iter(backends),
                    gates,
                    snapshot.checks,
                )
                .for_each(drop);
                match balancer {
                    Some(balancer) => self.balancers.insert(key, Arc::new(balancer)),
                    None => self.balancers.remove(&key),
                };
                vec![Unit::Placement]
            }
            Built::Placement(fronts, listeners) => {
                self.fronts = fronts.into();
                self.listeners = Arc::new(listeners);
                Vec::new()
            }
        }
    }

    pub(crate) fn serves(&self, ingress: &ObjectName) -> bool {
        self.members.contains_key(ingress)
    }

    pub(crate) fn fingerprint(&self, ingress: &ObjectName) -> Option<Input> {
        Some(self.members.get(ingress)?.fingerprint)
    }

    pub(crate) fn fingerprints(&self) -> impl ExactSizeIterator<Item = Input> {
        self.members.values().map(|member| member.fingerprint)
    }

    pub(crate) fn fronts(&self) -> &[LbAddress] {
        &self.fronts
    }

    pub(crate) fn gates(&self) -> impl Iterator<Item = &ReadinessGate> {
        self.gates.values().flatten()
    }

    pub(crate) fn listeners(&self) -> &BTreeMap<Bind, Listener> {
        &self.listeners
    }

    /// Returns the backends that the unit had before.
    fn replace_backends(
        &mut self,
        unit: Unit,
        backends: &[&Backend],
        gates: Vec<ReadinessGate>,
        checks: &mut imbl::HashMap<BackendId, Arc<Checks>>,
    ) -> impl Iterator<Item = BackendId> + use<> {
        let old = self.backends.remove(&unit).unwrap_or_default();
        old.iter().for_each(|id| drop(checks.remove(id)));
        checks.extend(
            backends
                .iter()
                .filter_map(|backend| Some((backend.id.clone(), backend.checks.clone()?))),
        );
        self.gates.remove(&unit);
        self.gates.extend((!gates.is_empty()).then(|| (unit.clone(), gates)));
        let ids = Vec::from_iter(backends.iter().map(|backend| backend.id.clone()));
        self.backends.extend((!ids.is_empty()).then_some((unit, ids)));
        old.into_iter()
    }

    fn install_member(&mut self, name: ObjectName, new: Option<Arc<Member>>) -> Vec<Unit> {
        match new {
            Some(member) => self.members.insert(name.clone(), member),
            None if !self.members.contains_key(&name) => return Vec::new(),
            None => self.members.remove(&name),
        };

        self.solvers.remove(&name);
        let solvers = self.solvers.iter().filter(|solver| solver.namespace() == name.namespace());
        let moving = Vec::from_iter(solvers.chain([&name]).cloned());
        self.solvers
            .extend(self.members.get(&name).filter(|it| it.is_solver).map(|_| name.clone()));
        let groups = Vec::from_iter(moving.iter().flat_map(|name| self.rehome(name)));
        groups.into_iter().map(Unit::Balancer).chain([Unit::Targets(name)]).collect()
    }

    /// Returns the groups that it leaves and joins.
    fn rehome(&mut self, name: &ObjectName) -> Vec<Key> {
        let old = self.homes.remove(name);
        if let Some(key) = &old {
            let mut members = self.groups.remove(key).unwrap_or_default();
            members.retain(|member| member.name != *name);
            self.groups.extend((!members.is_empty()).then(|| (key.clone(), members)));
        }
        let new = self.members.get(name).cloned().map(|member| {
            let key = self.home_of(&member);
            self.homes.insert(name.clone(), key.clone());
            let members = self.groups.entry(key.clone()).or_default();
            members.insert(members.partition_point(|other| other.name < *name), member);
            key
        });
        old.into_iter().chain(new).collect()
    }

    /// cert-manager makes a solver beside the Ingress that wants the certificate, and only there
    /// may one get ahead of another's rules.
    fn home_of(&self, member: &Member) -> Key {
        let solves_for = |other: &&Arc<Member>| {
            let is_served = |host: &String| other.hosts.iter().any(|glob| glob_matches(glob, host));
            !other.is_solver && member.hosts.iter().any(is_served)
        };
        let hosts = member.is_solver.then(|| self.neighbours(&member.name).filter(solves_for));
        hosts
            .into_iter()
            .flatten()
            .min_by_key(|other| other.created)
            .map_or(&member.key, |other| &other.key)
            .clone()
    }

    fn neighbours<'a>(&'a self, name: &'a ObjectName) -> impl Iterator<Item = &'a Arc<Member>> {
        let from_here = self.members.range(name.sibling("")..).map(|(_, member)| member);
        from_here.take_while(|member| member.name.namespace() == name.namespace())
    }
}
