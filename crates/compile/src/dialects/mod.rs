//! The kinds of manifest that narthex serves, and the interface that the compiler has to each.
//! None of them imports another.

pub(crate) mod alb;
pub(crate) mod f5;
pub(crate) mod gateway;
pub(crate) mod nginx;
mod output;

use std::hash::Hash;

use narthex_model::{Diagnosis, FieldPath, ObjectName, RouteEndpoint, TlsFault, WireProtocol};

pub(crate) use self::output::{Environment, Output, Publication};
use crate::incremental::{Graph, Input};
use crate::objects::{Ingress, Object};
use crate::options::Options;
use crate::shared::{Context, Vocabulary};

/// One way to write routes, with all that has been built from the objects that use it.
///
/// Work has two steps. `claims`, `refuse` and `build` only read, and every lookup that they make is
/// recorded. The compiler drops their result if it awaits a fetch or panics. `install_claims` and
/// `install` store a result, and must not look at objects.
pub(crate) trait Dialect: Default + Send + 'static {
    /// What is built at once. Units are built in their order, so one may schedule only later ones.
    type Unit: Ord + Clone + Hash + Send + Sync;
    /// What one Ingress asks for.
    type Claims;
    /// A unit's result.
    type Built;

    const ADVICE: &'static dyn Advice;
    /// Whether its Ingresses are served at narthex's own address, and not at a load balancer's.
    const SHARES_ADDRESS: bool;
    /// In whose words its Ingresses are annotated.
    const VOCABULARY: Option<Vocabulary> = None;

    /// The units that exist without any object.
    fn first_units() -> Vec<Self::Unit> {
        Vec::new()
    }

    /// The unit for an object that has arrived, other than an Ingress. No unit has read a new
    /// object yet, so none would be rebuilt for it.
    fn unit_for(_object: &Object, _is_new: bool, _options: &Options) -> Option<Self::Unit> {
        None
    }

    /// Whether Ingresses depend on this unit. Such units must sort before all others.
    fn precedes_claims(_unit: &Self::Unit) -> bool {
        false
    }

    /// Names a unit in the diagnosis of a panic.
    fn describe(_unit: &Self::Unit) -> FieldPath {
        FieldPath::label("routes")
    }

    /// `None` leaves the Ingress to the next dialect.
    fn claims(
        &self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Self::Claims>;

    /// The claims of an Ingress for which `claims` has panicked: its paths, each answering 503.
    /// Left out, they would fall through to a wider rule. It must read as little as it can.
    fn refuse(
        &self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
    ) -> Option<Self::Claims>;

    /// `None` means that it is too early. The dialect must see to it that the unit is built again.
    fn build(
        &self,
        unit: &Self::Unit,
        context: &Context,
        environment: &Environment,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Self::Built>;

    /// Replaces or removes an Ingress's claims. Returns its fingerprint if it is served.
    fn install_claims(
        &mut self,
        name: &ObjectName,
        claims: Option<Self::Claims>,
        installer: &mut Installer<Self::Unit>,
    ) -> Option<Input>;

    fn install(&mut self, built: Self::Built, installer: &mut Installer<Self::Unit>);

    /// Adds its listeners, and all else that is gathered anew for each result.
    fn publish(&self, options: &Options, output: &Output, publication: &mut Publication);

    /// Judges an Ingress that is about to be stored. The default has no objection.
    fn admit(&self, _name: &ObjectName, _ingress: &Ingress, _context: &Context) -> Admission {
        Admission::default()
    }

    /// Why one of its annotations is accepted and has no effect, if that is so.
    fn annotation_without_effect(name: &str, options: &Options) -> Option<&'static str>;

    /// The same for a key of this ConfigMap, if that is its own.
    fn setting_without_effect(
        _map: &ObjectName,
        _key: &str,
        _options: &Options,
    ) -> Option<&'static str> {
        None
    }
}

/// How a dialect's users mend what the proxy has seen go wrong on one of its routes.
pub(crate) trait Advice: Sync {
    /// The setting that gives a pod longer to answer.
    fn read_timeout(&self, options: &Options) -> String;

    /// The change that has the route speak what its pod does.
    fn other_protocol(
        &self,
        route: &RouteEndpoint,
        spoken: WireProtocol,
        options: &Options,
    ) -> String;

    /// The change that mends a handshake whose fault lies in the route's certificates or names.
    fn backend_tls(&self, fault: &TlsFault, options: &Options) -> String;

    /// The change that takes `prefix`, which has no final slash, off the path.
    fn strip_prefix(&self, prefix: &str, route: &RouteEndpoint, options: &Options) -> String;
}

/// What installing a result may change outside its dialect.
pub(crate) struct Installer<'a, Unit> {
    pub(crate) options: &'a Options,
    pub(crate) output: &'a mut Output,
    graph: &'a mut Graph<Unit>,
}

/// The verdict on an Ingress that is about to be stored.
#[derive(Debug, Default)]
pub struct Admission {
    /// The Ingress is allowed if there are none.
    pub denials: Vec<String>,
    pub warnings: Vec<String>,
}

impl<'a, Unit: Ord + Clone> Installer<'a, Unit> {
    pub(crate) fn new(
        options: &'a Options,
        output: &'a mut Output,
        graph: &'a mut Graph<Unit>,
    ) -> Self {
        Self { options, output, graph }
    }

    pub(crate) fn schedule(&mut self, unit: Unit) {
        self.graph.schedule(unit);
    }

    /// Schedules the units that have read a result of another, which they note by this input.
    pub(crate) fn invalidate(&mut self, input: Input) {
        self.graph.invalidate(input);
    }
}
