//! This dialect as narthex-aws reads it: a [`LoadBalancerSpec`] for each Ingress and NLB Service.

mod auth;
mod frontend;
mod ingress;
mod load_balancer;
mod protections;
mod read;
mod rules;
mod service;
mod targets;
mod unready;

use std::collections::BTreeSet;
use std::net::IpAddr;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use narthex_model::{Diagnosis, FieldPath, ObjectName, Reason, Subject, Target as Endpoint, field};

pub use self::auth::{Auth, Claim, Cognito, Credentials, Hidden, Oidc, Session};
pub use self::frontend::Frontend;
pub use self::ingress::{BORROWED, IMPORTS};
pub use self::load_balancer::*;
pub use self::protections::{AskedProtection, MutualTls, Protection};
pub use self::unready::Unready;
use super::class::CONTROLLER;
use crate::incremental::Reads;
use crate::objects::{Port, Store};
use crate::report::{Finding, Report};
use crate::shared::{
    BackendRef, CheckPort, Context, EndpointMode, find_port, pod_targets, resolve,
};
use crate::{Options, Update};

/// What follows from a mistake in an object.
pub const HELD: &str = "what it has in AWS stays as it is";

/// The flags that bear on reading.
pub struct Defaults {
    /// The value of the annotation `kubernetes.io/ingress.class`.
    pub ingress_class: String,
    pub service_class: String,
    pub target_type: String,
    /// A rule answers 503 if what it names is missing. Otherwise its Ingress is held.
    pub tolerates_missing_service: bool,
    pub tolerates_missing_action: bool,
}

/// The current objects.
pub struct Objects {
    store: Store,
    options: Options,
    defaults: Defaults,
}

/// One port of a Service, and what is behind it.
pub struct Backend {
    pub node_port: Option<u16>,
    pub pods: Vec<Endpoint>,
    /// One that waits for a readiness gate is among both.
    pub unready: Vec<Unready>,
}

impl Objects {
    pub fn new(defaults: Defaults) -> Self {
        Self { store: Store::new(), options: Options::default(), defaults }
    }

    /// Returns whether that changed anything.
    pub fn apply(&mut self, update: Update) -> bool {
        !self.store.apply(update, &|_| false).is_empty()
    }

    /// An Ingress whose class is missing has one too, without a stack, as it may have been ours.
    pub fn specs(&self) -> Vec<LoadBalancerSpec> {
        self.read(|context| {
            let ingresses = self.store.ingresses.untracked();
            let services = self.store.services.untracked();
            let of_ingresses = ingresses
                .iter()
                .filter_map(|(name, it)| ingress::desired(name, it, &self.defaults, context));
            let of_services = services
                .iter()
                .filter_map(|(name, it)| service::desired(name, it, &self.defaults, context));
            of_ingresses.chain(of_services).collect()
        })
    }

    /// The IngressClasses of ALBs, each with the classes in its [`crate::AWS_CLAIMS`].
    pub fn classes(&self) -> impl Iterator<Item = (&str, BTreeSet<&str>)> {
        let own = self
            .store
            .classes
            .untracked()
            .iter()
            .filter(|(_, class)| class.controller == CONTROLLER);
        own.map(|(name, class)| {
            (name.name(), class.aws_claims.iter().map(String::as_str).collect())
        })
    }

    /// The nodes that are ready and open to load balancers.
    pub fn nodes(&self) -> impl Iterator<Item = (&ObjectName, IpAddr)> {
        self.store.nodes.untracked().iter().filter_map(|(name, node)| Some((name, node.address?)))
    }

    pub fn selects(&self, service: &ObjectName, labels: &crate::Labels) -> bool {
        self.store.services.untracked().get(service).is_some_and(|service| {
            let mut selector = service.selector.iter();
            selector.len() > 0 && selector.all(|(key, value)| labels.get(key) == Some(value))
        })
    }

    /// The pods are those that are ready, or that wait for a readiness gate. `check_port` is a
    /// NodePort. If it leads to another port of the Service, the pods are to be checked there.
    pub fn backend(
        &self,
        (service, port): (&ObjectName, &IntOrString),
        is_udp: bool,
        check_port: Option<u16>,
        asker: &Subject,
    ) -> Result<Backend, Box<Diagnosis>> {
        let port = match port {
            IntOrString::Int(number) => Port::Number(*number),
            IntOrString::String(text) => {
                text.parse().map_or(Port::Name(text.clone()), Port::Number)
            }
        };
        let backend = BackendRef { service: service.clone(), port: Some(port) };
        let mode = EndpointMode::Targets { is_udp };
        let found = self.store.services.untracked().get(service);
        let checked = found.iter().flat_map(|it| &it.ports).find(|port| {
            port.node_port.is_some() && port.node_port == check_port && !port.name.is_empty()
        });
        let checked =
            checked.map_or(CheckPort::Traffic, |port| CheckPort::Named(port.name.clone()));
        self.read(|context| {
            let pods = match resolve(&backend, mode, context) {
                Ok(pods) => pod_targets(service, pods.addresses(), &checked, None, context),
                Err(finding) if finding.reason == Reason::NoReadyEndpoints => None,
                Err(finding) => return Err(finding.about(asker, field!(spec.serviceRef)).into()),
            };
            let port = found.and_then(|it| find_port(it, backend.port.as_ref(), mode));
            Ok(Backend {
                node_port: port.and_then(|port| port.node_port),
                pods: pods.unwrap_or_default(),
                unready: port.map(|port| unready::of(service, port, context)).unwrap_or_default(),
            })
        })
    }

    /// Whether one of the Service's ports has this NodePort.
    pub fn has_node_port(&self, service: &ObjectName, number: u16) -> bool {
        let mut ports =
            self.store.services.untracked().get(service).into_iter().flat_map(|it| &it.ports);
        ports.any(|port| port.node_port == Some(number))
    }

    fn read<T>(&self, look: impl FnOnce(&Context) -> T) -> T {
        look(&Context { options: &self.options, store: &self.store, reads: &Reads::default() })
    }
}

impl LoadBalancerSpec {
    fn report(&mut self, notes: Vec<(FieldPath, Finding)>) {
        Report::new(self.subject.clone(), &mut self.diagnoses).extend(notes);
        self.diagnoses.sort();
        self.diagnoses.dedup();
    }
}
