//! Builds each of this dialect's units, and adds its listeners to the result.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use narthex_model::{
    Backend, BackendId, Diagnosis, FieldPath, HostnameRank, Listener, ListenerOwner, ObjectKind,
    ObjectName, ObjectRef, Rules, Stream,
};

use super::advice::GatewayAdvice;
use super::conflicts::{self, Conflicts, Port};
use super::defaults::AllDefaults;
use super::fault::Fault;
use super::parent::{self, Address, Gateway, ListenerId, Protocol};
use super::placement::{Placement, place};
use super::route::{self, Route};
use super::route_settings::RuleSettings;
use super::state::{State, Unit, ancestors_input, defaults_input};
use super::{backend, class, hostname, tls_policy};
use crate::dialects::{Advice, Dialect, Environment, Installer, Output, Publication};
use crate::incremental::Input;
use crate::objects::{Ingress, Kind, Object};
use crate::options::Options;
use crate::shared::{Context, LbPort, PortOwners, is_watched};
use crate::status::Status;

#[derive(Default)]
pub(crate) struct GatewayApi(State);

pub(crate) struct UnitResult(Built);

enum Built {
    Defaults(Box<AllDefaults>),
    ListenerSet(ObjectName, Option<ObjectName>),
    Gateway(ObjectName, Option<Box<Gateway>>),
    Address(Address, Conflicts),
    Route(ObjectRef, Option<Route>),
    Listener(ListenerId, BTreeMap<ObjectRef, Fault>),
    Hostname(ListenerId, Arc<str>, Option<Rules>, Option<Stream>),
    Backend(BackendId, Option<Box<Backend>>),
    Placement(Placement),
    Status(ObjectRef, Option<Status>),
    Nothing,
}

impl Dialect for GatewayApi {
    type Unit = Unit;
    /// It takes no Ingress.
    type Claims = Infallible;
    type Built = UnitResult;

    const ADVICE: &'static dyn Advice = &GatewayAdvice;
    const SHARES_ADDRESS: bool = false;

    fn first_units() -> Vec<Unit> {
        vec![Unit::Defaults]
    }

    fn unit_for(object: &Object, is_new: bool, _: &Options) -> Option<Unit> {
        // Each of these units reads its own object, so a write of status alone rebuilds nothing.
        if !is_new {
            return None;
        }
        let name = object.name.clone();
        match object.kind() {
            Kind::GatewayClass => Some(Unit::Class(name)),
            Kind::Gateway => Some(Unit::Gateway(name)),
            Kind::BackendTLSPolicy => Some(Unit::Policy(name)),
            Kind::RouteSettings => Some(Unit::RouteSettings(name)),
            Kind::ListenerSet => Some(Unit::ListenerSet(name)),
            route => Some(Unit::Route(route.of_gateway_api()?.named(name))),
        }
    }

    fn describe(unit: &Unit) -> FieldPath {
        match unit {
            Unit::Route(object) => FieldPath::label(object),
            Unit::Gateway(name) => FieldPath::label(format_args!("Gateway {name}")),
            _ => FieldPath::label("routes"),
        }
    }

    fn claims(
        &self,
        _: &ObjectName,
        _: &Ingress,
        _: &Context,
        _: &mut Vec<Diagnosis>,
    ) -> Option<Infallible> {
        None
    }

    fn refuse(&self, _: &ObjectName, _: &Ingress, _: &Context) -> Option<Infallible> {
        None
    }

    fn install_claims(
        &mut self,
        _: &ObjectName,
        _: Option<Infallible>,
        _: &mut Installer<Unit>,
    ) -> Option<Input> {
        None
    }

    fn build(
        &self,
        unit: &Unit,
        context: &Context,
        environment: &Environment,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<UnitResult> {
        let state = &self.0;
        Some(UnitResult(match unit {
            Unit::Defaults => Built::Defaults(Box::new(AllDefaults::read(context, environment)?)),
            Unit::Class(name) => Built::Status(
                ObjectKind::GATEWAY_CLASS.named(name.clone()),
                class::status(name, context, diagnoses),
            ),
            Unit::ListenerSet(name) => {
                Built::ListenerSet(name.clone(), parent::gateway_of_set(name, context))
            }
            Unit::Gateway(name) => {
                let gateway = parent::read(name, &state.listener_sets, context, diagnoses);
                Built::Gateway(name.clone(), gateway.map(Box::new))
            }
            Unit::Address(address) => Built::Address(
                address.clone(),
                conflicts::find(state.parents_at(address), diagnoses),
            ),
            Unit::Route(object) if context.store.route(object, context.reads).is_none() => {
                Built::Route(object.clone(), None)
            }
            Unit::Route(object) => {
                let route = route::read(
                    object,
                    &state.parents,
                    self.defaults(context)?,
                    context,
                    diagnoses,
                );
                Built::Route(object.clone(), route)
            }
            Unit::RouteSettings(name) => {
                self.diagnose_settings(name, context, diagnoses);
                Built::Nothing
            }
            Unit::Listener(id) => {
                let displaced =
                    state.attached.get(id).map(|attached| attached.find_displaced(diagnoses));
                Built::Listener(id.clone(), displaced.unwrap_or_default())
            }
            Unit::Hostname(id, name) => {
                let (rules, stream) = self
                    .build_hostname(id, name, context, environment, diagnoses)
                    .unwrap_or_default();
                Built::Hostname(id.clone(), name.clone(), rules, stream)
            }
            Unit::Backend(id) => {
                let backend =
                    state.users.get(id).and_then(|users| backend::build(users, context, diagnoses));
                Built::Backend(id.clone(), backend.map(Box::new))
            }
            Unit::Policy(name) => {
                let gateways_of = |service: &ObjectName| {
                    context.reads.note(ancestors_input(service));
                    state
                        .ancestors
                        .get(service)
                        .into_iter()
                        .flat_map(BTreeMap::keys)
                        .cloned()
                        .collect()
                };
                let status = tls_policy::status(name, gateways_of, context, diagnoses);
                Built::Status(ObjectKind::BACKEND_TLS_POLICY.named(name.clone()), status)
            }
            Unit::Placement => {
                let gateways = state
                    .gateways
                    .values()
                    .filter(|gateway| gateway.own.address != Address::Shared);
                Built::Placement(place(
                    gateways.collect(),
                    environment.taken_ports(context.reads),
                    context,
                    diagnoses,
                ))
            }
            Unit::Status(object) => {
                let status = state.parent_status(object);
                if status.is_some() {
                    context.reads.note(defaults_input());
                }
                Built::Status(object.clone(), status)
            }
        }))
    }

    fn install(&mut self, UnitResult(built): UnitResult, installer: &mut Installer<Unit>) {
        let state = &mut self.0;
        match built {
            Built::Defaults(defaults) => state.set_defaults(*defaults, installer),
            Built::ListenerSet(name, gateway) => {
                for changed in state.listener_sets.set(name, gateway) {
                    installer.invalidate(changed);
                }
            }
            Built::Gateway(name, gateway) => {
                state.set_gateway(name, gateway.map(|gateway| *gateway), installer)
            }
            Built::Address(address, conflicts) => {
                state.set_conflicts(address, conflicts, installer)
            }
            Built::Route(object, route) => state.set_route(object, route, installer),
            Built::Listener(id, displaced) => state.set_displaced(id, displaced, installer),
            Built::Hostname(id, name, rules, stream) => {
                state.set_hostname(&id, &name, rules, stream)
            }
            Built::Backend(id, backend) => {
                installer.output.set_backend(&id, backend.map(|backend| *backend))
            }
            Built::Placement(placement) => state.set_placement(placement, installer),
            Built::Status(object, status) => installer.output.set_status(&object, status),
            Built::Nothing => {}
        }
    }

    fn publish(&self, _: &Options, _: &Output, publication: &mut Publication) {
        self.publish_shared(publication);
        self.publish_own(publication);
    }

    fn annotation_without_effect(_: &str, _: &Options) -> Option<&'static str> {
        None
    }
}

impl GatewayApi {
    /// `None` until they have been read.
    fn defaults(&self, context: &Context) -> Option<&AllDefaults> {
        context.reads.note(defaults_input());
        self.0.defaults.as_ref()
    }

    fn diagnose_settings(
        &self,
        name: &ObjectName,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) {
        if let Some(stored) = context.store.route_settings.get_existing(name, context.reads)
            && is_watched(name.namespace(), context)
            && let Some(defaults) = self.defaults(context)
        {
            let settings = &defaults.shared.as_ref().unwrap_or(&defaults.own).settings;
            RuleSettings::read(
                name,
                stored.spec.settings.clone(),
                settings,
                false,
                context,
                diagnoses,
            );
        }
    }

    /// `None` if the listener has no route for this hostname.
    fn build_hostname(
        &self,
        id: &ListenerId,
        name: &str,
        context: &Context,
        environment: &Environment,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<(Option<Rules>, Option<Stream>)> {
        let parent = self.0.parents.get(&id.parent)?;
        let listener = parent.listener(&id.name)?;
        let routes = Vec::from_iter(self.0.attached.get(id)?.serving(name));
        if routes.is_empty() {
            return None;
        }
        let defaults = self.0.defaults.as_ref()?.at(&parent.address)?;
        let is_narrower = HostnameRank::of(name) > HostnameRank::of(&listener.hostname);
        let narrowest = if is_narrower { name } else { &listener.hostname };
        let ingresses =
            if defaults.is_shared { environment.host(narrowest, context.reads) } else { None };
        Some(match listener.protocol? {
            Protocol::Http | Protocol::Https => {
                (Some(hostname::rules(&routes, ingresses, diagnoses)), None)
            }
            _ => (None, hostname::stream(&routes, ingresses, defaults, context, diagnoses)),
        })
    }

    fn publish_shared(&self, publication: &mut Publication) {
        let Some(ports) = self.0.ports.get(&Address::Shared) else { return };
        for listener in publication.ports.listeners.values_mut() {
            if listener.owner == ListenerOwner::Controller
                && let Some(content) = ports.open.get(&Port::shared(listener.tls))
            {
                listener.domains = content.domains.clone();
            }
        }
    }

    fn publish_own(&self, publication: &mut Publication) {
        let State { defaults: Some(defaults), placement, ports, .. } = &self.0 else { return };
        publication.add_load_balancers(&placement.addresses);
        for name in placement.gateways() {
            let Some(((address, _), ports)) =
                placement.of(name).zip(ports.get(&Address::Own(name.clone())))
            else {
                continue;
            };
            publication.can_serve = true;
            for port in &address.ports {
                let Some(content) =
                    ports.open.get(&Port { number: port.public, is_udp: port.bind.is_udp })
                else {
                    continue;
                };
                let twin = LbPort { bind: port.bind.over_udp(), ..*port };
                let is_twin_free =
                    !ports.open.contains_key(&Port { number: port.public, is_udp: true });
                let listener = Listener {
                    owner: ListenerOwner::Gateway,
                    offers_http3: content.is_tls && is_twin_free && address.ports.contains(&twin),
                    tls: content.is_tls,
                    public_port: port.public,
                    domains: content.domains.clone(),
                    stream: content.stream.clone(),
                    settings: Some(defaults.listener.clone()),
                    ..Listener::default()
                };
                let field = FieldPath::label(format_args!("port {}", port.public));
                let owners = PortOwners { subjects: address.owners.as_slice().into(), field };
                publication.ports.listen(port.bind, listener, owners);
            }
        }
    }
}
