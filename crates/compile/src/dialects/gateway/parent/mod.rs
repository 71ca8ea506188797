//! One Gateway, with the ListenerSets that it lets attach.

mod listener;
mod namespaces;
mod sets;

use std::net::IpAddr;
use std::sync::Arc;

use narthex_model::{Certificate, Diagnosis, ObjectKind, ObjectName, ObjectRef, Reason, field};

use self::listener::ListenerReader;
pub(super) use self::listener::{Listener, ListenerId, Protocol};
pub(super) use self::namespaces::AllowedNamespaces;
pub(super) use self::sets::{SetIndex, gateway_of_set};
use super::certificates::certificate;
use super::class::{self, Class};
use super::fault::Fault;
use crate::objects::gateway::{GatewaySpec, Infrastructure};
use crate::report::{Finding, create_or_choose};
use crate::shared::{Context, is_watched};

/// Where listeners are served. Those of one address must be distinct.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Address {
    /// narthex's own.
    Shared,
    /// That of the Gateway of this name.
    Own(ObjectName),
}

pub(super) struct Gateway {
    pub(super) created: i64,
    pub(super) class: String,
    /// Its class is gone. It is not served and gets no status, but keeps an address that it has.
    pub(super) is_classless: bool,
    pub(super) infrastructure: Infrastructure,
    /// One for each address that it asks for. `None` asks for any.
    pub(super) requested: Vec<Option<IpAddr>>,
    /// The addresses in its status.
    pub(super) shown: Vec<IpAddr>,
    /// What its status goes on showing while its class is invalid, and may be one that shares
    /// narthex's address. An empty list makes external-dns delete the records.
    pub(super) kept_addresses: Vec<String>,
    /// What is wrong with the certificate that it shows to pods.
    pub(super) identity_fault: Option<Fault>,
    /// Some port lets in clients whose certificates do not verify.
    pub(super) is_insecure: bool,
    pub(super) own: Arc<Parent>,
    /// In their order of precedence.
    pub(super) sets: Vec<Arc<Parent>>,
}

/// What a route attaches to: a Gateway or a ListenerSet.
pub(super) struct Parent {
    pub(super) object: ObjectRef,
    pub(super) generation: i64,
    pub(super) created: i64,
    pub(super) gateway: ObjectName,
    pub(super) address: Address,
    /// The certificate that the Gateway shows to pods.
    pub(super) identity: Option<Arc<Certificate>>,
    /// Why none of its listeners is served.
    pub(super) refusal: Option<Fault>,
    pub(super) listeners: Vec<Listener>,
}

/// `None` if there is no such Gateway, or if it is not narthex's.
pub(super) fn read(
    name: &ObjectName,
    index: &SetIndex,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Gateway> {
    let stored = context.store.gateways.get_existing(name, context.reads)?;
    let spec = &stored.spec;
    if !is_watched(name.namespace(), context) {
        return None;
    }
    let object = ObjectKind::GATEWAY.named(name.clone());
    let class = class::read(&spec.gateway_class_name, context);
    let address = match class {
        Class::Foreign => return None,
        Class::Accepted { shares_address: true } => Address::Shared,
        _ => Address::Own(name.clone()),
    };
    let is_classless = matches!(class, Class::Absent);
    let (requested, refusal) = match accept(spec, &class, context) {
        Ok(requested) => (requested, None),
        Err(fault) => (Vec::new(), Some(fault.so_refuses("this Gateway is not served"))),
    };
    let reported = diagnoses.len();
    let (identity, identity_fault) = match identity(&object, spec, context, diagnoses) {
        Ok(identity) => (identity, None),
        Err(fault) => (None, Some(fault)),
    };
    let reader = ListenerReader {
        owner: &object,
        gateway: &object,
        tls: &spec.tls.frontend,
        address: &address,
        context,
    };
    let own = Parent {
        listeners: reader.read_all(&spec.listeners, diagnoses),
        object: object.clone(),
        generation: stored.generation,
        created: stored.created,
        gateway: name.clone(),
        address,
        identity,
        refusal,
    };
    let sets = sets::read(&own, spec, index, context, diagnoses);
    diagnoses.extend(identity_fault.iter().map(|fault| fault.about(&object)));
    if is_classless {
        // It may be meant for a controller that is yet to come, which has its own rules.
        diagnoses.truncate(reported);
    }
    if !is_classless || !context.options.is_partial {
        diagnoses.extend(own.refusal.iter().map(|fault| fault.about(&object)));
    }
    Some(Gateway {
        created: stored.created,
        class: spec.gateway_class_name.clone(),
        is_classless,
        infrastructure: spec.infrastructure.clone(),
        requested,
        shown: stored.addresses.iter().flat_map(|text| text.parse()).collect(),
        kept_addresses: match class {
            Class::Invalid(_) => stored.addresses.to_vec(),
            _ => Vec::new(),
        },
        identity_fault,
        is_insecure: listener::has_insecure_port(&spec.tls.frontend),
        own: Arc::new(own),
        sets,
    })
}

/// The addresses that the Gateway asks for, or why it cannot be accepted.
fn accept(
    spec: &GatewaySpec,
    class: &Class,
    context: &Context,
) -> Result<Vec<Option<IpAddr>>, Fault> {
    let invalid = |reason, field, problem: String, fix: &str| {
        Fault::new(reason, field, Finding::new(Reason::InvalidGateway, problem, fix))
    };
    let class_name = &spec.gateway_class_name;
    if let Class::Absent = class {
        let problem = format!("there is no GatewayClass {class_name:?}");
        let fix =
            create_or_choose(class_name, context.store.gateway_classes.names_in("", context.reads));
        return Err(invalid("Invalid", field!(spec.gatewayClassName), problem, &fix));
    }
    if let Class::Invalid(fault) = class {
        let problem = format!("GatewayClass {class_name} is not accepted");
        return Err(invalid(
            fault.reason,
            field!(spec.gatewayClassName),
            problem,
            "Mend what its status names",
        ));
    }
    if spec.infrastructure.parameters_ref.is_some() {
        let problem = "narthex has no parameters for one Gateway".into();
        return Err(invalid(
            "InvalidParameters",
            field!(spec.infrastructure.parametersRef),
            problem,
            "Remove it",
        ));
    }
    let mut requested = Vec::new();
    for (index, address) in spec.addresses.iter().enumerate() {
        let kind = address.kind.as_deref().unwrap_or("IPAddress");
        let parsed = address.value.parse().ok();
        if kind != "IPAddress" || (parsed.is_none() && !address.value.is_empty()) {
            let problem = format!("narthex cannot give a Gateway the {kind} {:?}", address.value);
            return Err(invalid(
                "UnsupportedAddress",
                field!(spec.addresses[index]),
                problem,
                "Ask for an IPAddress, or remove it",
            ));
        }
        requested.push(parsed);
    }
    Ok(requested)
}

fn identity(
    gateway: &ObjectRef,
    spec: &GatewaySpec,
    context: &Context,
    diagnoses: &mut Vec<Diagnosis>,
) -> Result<Option<Arc<Certificate>>, Fault> {
    let Some(reference) = &spec.tls.backend.client_certificate_ref else { return Ok(None) };
    let field = field!(spec.tls.backend.clientCertificateRef);
    certificate(gateway, reference, &field, context, diagnoses).map(Some).map_err(|finding| {
        Fault::of_reference("InvalidClientCertificateRef", field, finding)
            .so("pods are shown no certificate")
    })
}

impl Gateway {
    pub(super) fn parents(&self) -> impl Iterator<Item = &Arc<Parent>> {
        [&self.own].into_iter().chain(&self.sets)
    }
}

impl Parent {
    pub(super) fn listener(&self, name: &str) -> Option<&Listener> {
        self.listeners.iter().find(|listener| *listener.id.name == *name)
    }

    /// Whether every route fares the same with both.
    pub(super) fn treats_routes_like(&self, other: &Self) -> bool {
        let own_terms = self.listeners.iter().map(Listener::terms);
        let other_terms = other.listeners.iter().map(Listener::terms);
        self.gateway == other.gateway
            && self.address == other.address
            && self.identity == other.identity
            && own_terms.eq(other_terms)
    }
}
