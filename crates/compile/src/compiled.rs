use std::collections::BTreeSet;
use std::sync::Arc;

use narthex_model::{Diagnosis, ObjectKind, ObjectName, Origin, Snapshot};

use crate::Options;
use crate::compiler::Unit;
use crate::dialects::alb::{Balancers, LbAddress, ReadinessGate};
use crate::dialects::nginx::Claims;
use crate::incremental::Input;

/// The outcome of compiling. It is cheap to clone.
#[derive(Clone)]
pub struct Compiled {
    /// `None` while the settings are unusable and there have never been better ones.
    pub snapshot: Option<Snapshot>,
    /// The ConfigMap would make every route refuse, and has not been applied.
    pub has_unusable_settings: bool,
    pub(crate) settings_fingerprint: Option<Input>,
    pub(crate) options: Arc<Options>,
    pub(crate) balancers: Balancers,
    pub(crate) claims: imbl::HashMap<ObjectName, Arc<Claims>>,
    pub(crate) diagnoses: imbl::HashMap<Unit, Arc<[Diagnosis]>>,
}

impl Compiled {
    /// Whether this Ingress is of one of our classes.
    pub fn serves(&self, ingress: &ObjectName) -> bool {
        self.shares_address(ingress) || self.balancers.serves(ingress)
    }

    /// Whether it is served at narthex's own address, and not at a load balancer's.
    pub fn shares_address(&self, ingress: &ObjectName) -> bool {
        self.claims.contains_key(ingress)
    }

    /// Whether this route exists, and its Ingress has not changed since.
    pub fn is_current(&self, origin: &Origin) -> bool {
        let fingerprint = |name| {
            self.claims
                .get(name)
                .map(|claims| claims.fingerprint)
                .or_else(|| self.balancers.fingerprint(name))
        };
        origin
            .object
            .as_ref()
            .filter(|object| object.kind == ObjectKind::INGRESS)
            .and_then(|object| fingerprint(&object.name))
            .is_some_and(|whole| whole.route_id(&origin.field) == origin.id)
    }

    pub fn fronts(&self) -> &[LbAddress] {
        self.balancers.fronts()
    }

    pub fn gates(&self) -> impl Iterator<Item = &ReadinessGate> {
        self.balancers.gates()
    }

    /// Equal on replicas of one version that have the same Ingresses and ConfigMap.
    pub fn fingerprint(&self) -> u32 {
        let parts = self
            .claims
            .values()
            .map(|claims| claims.fingerprint)
            .chain(self.balancers.fingerprints())
            .chain(self.settings_fingerprint);
        parts.fold(0, |sum, part| sum ^ part.short())
    }

    pub fn served_count(&self) -> usize {
        self.claims.len() + self.balancers.fingerprints().len()
    }

    pub fn diagnoses(&self) -> BTreeSet<&Diagnosis> {
        self.diagnoses.values().flat_map(|diagnoses| diagnoses.iter()).collect()
    }
}
