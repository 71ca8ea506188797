//! The result of compiling.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{
    Bind, Diagnosis, ObjectKind, ObjectName, ObjectRef, Origin, Snapshot, Subject, UnavailablePort,
};

use crate::dialects::Advice;
use crate::incremental::Input;
use crate::options::Options;
use crate::shared::{LbAddress, PortOwners, ReadinessGate, Vocabulary};
use crate::status::Status;

/// Routes, statuses and diagnoses. It is cheap to clone.
#[derive(Clone)]
pub struct Compiled {
    /// `None` while no dialect that is in use has ever had usable settings.
    pub snapshot: Option<Snapshot>,
    /// The ConfigMap would make every route refuse, and has not been applied.
    pub has_unusable_settings: bool,
    pub(crate) withholds_routes: bool,
    pub(crate) settings_fingerprint: Option<Input>,
    pub(crate) options: Arc<Options>,
    pub(crate) served: imbl::OrdMap<ObjectName, Served>,
    /// The objects other than Ingresses that have routes, each with its fingerprint.
    pub(crate) routes: imbl::HashMap<ObjectRef, (Input, &'static dyn Advice)>,
    pub(crate) hostnames: imbl::OrdMap<ObjectRef, Arc<[String]>>,
    /// What the status of each custom resource is to say, if it is narthex's.
    pub custom_statuses: imbl::OrdMap<ObjectRef, Arc<Status>>,
    pub(crate) load_balancers: Arc<[LbAddress]>,
    pub(crate) gates: imbl::HashMap<Subject, Vec<ReadinessGate>>,
    pub(crate) port_owners: Arc<BTreeMap<Bind, PortOwners>>,
    pub(crate) diagnoses: Arc<[Arc<dyn DiagnosisSource>]>,
}

/// An Ingress that some dialect serves.
#[derive(Clone, Copy)]
pub(crate) struct Served {
    pub(crate) fingerprint: Input,
    pub(crate) advice: &'static dyn Advice,
    pub(crate) shares_address: bool,
    pub(crate) vocabulary: Option<Vocabulary>,
}

/// Whose address an object's status is to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StatusAddress<'a> {
    /// narthex's own, which only the controller can look up.
    Shared,
    LoadBalancer(&'a LbAddress),
}

/// A collection of diagnoses, whatever it is keyed by.
pub(crate) trait DiagnosisSource: Send + Sync {
    fn all(&self) -> Box<dyn Iterator<Item = &Diagnosis> + '_>;
}

impl Compiled {
    /// Whether a replica with these routes may take the place of another. One that has load
    /// balancers to serve, and Ingresses that it cannot serve, opens its ports and is not ready.
    pub fn is_ready(&self) -> bool {
        self.snapshot.is_some() && !self.withholds_routes
    }

    /// Whether this Ingress is of one of our classes.
    pub fn serves(&self, ingress: &ObjectName) -> bool {
        self.served.contains_key(ingress)
    }

    /// Whether it is served at narthex's own address, and not at a load balancer's.
    pub fn shares_address(&self, ingress: &ObjectName) -> bool {
        self.served.get(ingress).is_some_and(|served| served.shares_address)
    }

    /// The controller that it is written for, if it is served.
    pub fn vocabulary_of(&self, ingress: &ObjectName) -> Option<Vocabulary> {
        self.served.get(ingress)?.vocabulary
    }

    /// Whether this route exists, and its object has not changed since.
    pub fn is_current(&self, origin: &Origin) -> bool {
        let served = origin.object.as_ref().and_then(|object| self.served(object));
        served.is_some_and(|(fingerprint, _)| fingerprint.route_id(&origin.field) == origin.id)
    }

    /// The hosts that an Ingress or a route names, even if it has lost them or is not served.
    pub fn hostnames(&self, object: &ObjectRef) -> &[String] {
        self.hostnames.get(object).map_or(&[], |hostnames| hostnames)
    }

    pub fn load_balancers(&self) -> &[LbAddress] {
        &self.load_balancers
    }

    pub fn gates(&self) -> impl Iterator<Item = &ReadinessGate> {
        self.gates.values().flatten()
    }

    /// The ports that a proxy has open once it has been given this snapshot.
    pub fn open_ports(&self, unavailable: &[UnavailablePort]) -> BTreeSet<Bind> {
        let mut ports = BTreeSet::from_iter(self.port_owners.keys().copied());
        for port in unavailable {
            ports.remove(&port.bind);
        }
        ports
    }

    /// Each object whose status narthex writes, with whose address it shows.
    ///
    /// A load balancer's objects are left out until it has an address and all its ports are among
    /// `open_ports`. The status of an object that is left out is to stay as it is, because an empty
    /// one makes external-dns delete the records.
    pub fn statuses<'a>(
        &'a self,
        open_ports: &'a BTreeSet<Bind>,
    ) -> impl Iterator<Item = (Subject, StatusAddress<'a>)> {
        let reachable = self.load_balancers.iter().filter(|it| self.is_reachable(it, open_ports));
        let own = reachable.flat_map(|balancer| {
            let address = StatusAddress::LoadBalancer(balancer);
            balancer.owners.iter().map(move |owner| (owner.clone(), address))
        });
        let shared = self.served.iter().filter(|(_, served)| served.shares_address);
        own.chain(shared.map(|(name, _)| (Subject::ingress(name.clone()), StatusAddress::Shared)))
    }

    /// Equal on replicas of one version that have the same Ingresses, routes and ConfigMap.
    pub fn fingerprint(&self) -> u32 {
        let parts = self.served.values().map(|served| served.fingerprint);
        let parts = parts.chain(self.routes.values().map(|(fingerprint, _)| *fingerprint));
        parts.chain(self.settings_fingerprint).fold(0, |sum, part| sum ^ part.short())
    }

    pub fn served_count(&self) -> usize {
        self.served.len()
    }

    pub fn diagnoses(&self) -> BTreeSet<&Diagnosis> {
        self.diagnoses.iter().flat_map(|source| source.all()).collect()
    }

    /// The fingerprint of an object that has routes, and the advice of its dialect.
    pub(crate) fn served(&self, object: &ObjectRef) -> Option<(Input, &'static dyn Advice)> {
        if object.kind == ObjectKind::INGRESS {
            self.served.get(&object.name).map(|served| (served.fingerprint, served.advice))
        } else {
            self.routes.get(object).copied()
        }
    }

    /// A port can be open and yet be another's, if both asked for it.
    fn is_reachable(&self, balancer: &LbAddress, open_ports: &BTreeSet<Bind>) -> bool {
        let is_own = |bind| {
            self.port_owners.get(bind).is_some_and(|holders| *holders.subjects == *balancer.owners)
        };
        !balancer.addresses.is_empty()
            && balancer
                .ports
                .iter()
                .all(|port| open_ports.contains(&port.bind) && is_own(&port.bind))
    }
}

impl DiagnosisSource for Vec<Diagnosis> {
    fn all(&self) -> Box<dyn Iterator<Item = &Diagnosis> + '_> {
        Box::new(self.iter())
    }
}
