//! What the leader works from: the routes, and those facts about objects that compiling has no
//! use for.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Service, ServiceSpec};
use k8s_openapi::api::networking::v1::Ingress;
use kube::ResourceExt;
use narthex_compile::{
    ADDRESS_OF, AWS_CLAIMS, ApiObject, Compiled, FRONT_LABEL, GATE_PREFIXES, Kind, Labels,
};
use narthex_model::{ObjectKind, ObjectName, ObjectRef, Subject};
use serde_json::{Value, json};

use crate::address::Address;
use crate::lean::LeanObject;
use crate::watch::Change;

/// The annotation with [`MadeService::infrastructure`].
pub(crate) const INFRASTRUCTURE: &str = "narthex.io/infrastructure";

#[derive(Clone)]
pub(crate) struct LeaderInput {
    pub(crate) compiled: Compiled,
    /// No object is left out of `compiled` for want of a list or a fetch.
    pub(crate) is_complete: bool,
    pub(crate) statuses: ObjectStatus,
}

#[derive(Clone, Default)]
pub(crate) struct ObjectStatus {
    pub(crate) ingresses: imbl::HashMap<ObjectName, WrittenStatus>,
    /// The Services that may be a load balancer's.
    pub(crate) services: imbl::HashMap<ObjectName, WrittenStatus>,
    /// The Services that some narthex has made for a load balancer or a Gateway.
    pub(crate) lb_services: imbl::HashMap<ObjectName, Arc<MadeService>>,
    pub(crate) custom: imbl::OrdMap<ObjectRef, Arc<WrittenConditions>>,
    /// Gateways have been listed, so one that seems missing is gone.
    pub(crate) knows_gateways: bool,
    /// The pods with a gate that is still shut.
    pub(crate) pods: imbl::HashMap<ObjectName, Gated>,
    /// The IngressClasses that narthex-aws has marked.
    pub(crate) claimed: imbl::HashMap<ObjectName, ()>,
    /// IngressClassParams cannot be listed, so one that seems missing may well exist.
    pub(crate) is_blind_to_params: bool,
}

pub(crate) enum StatusEntry {
    Ingress(WrittenStatus),
    Service(WrittenStatus),
    LbService(Arc<MadeService>),
    Custom(Arc<WrittenConditions>),
    Pod(Gated),
    Claimed,
}

#[derive(Clone)]
pub(crate) struct WrittenStatus {
    pub(crate) uid: String,
    /// They are sorted. `None` means that its status can hold none.
    pub(crate) addresses: Option<Vec<Address>>,
    pub(crate) address_of: Option<String>,
}

pub(crate) struct MadeService {
    /// The value of its label, which tells one installation's from another's.
    pub(crate) installation: String,
    /// A digest of what a Gateway has asked of it. Only a Gateway's has one.
    pub(crate) infrastructure: Option<String>,
    pub(crate) spec: ServiceSpec,
}

/// The status of a custom resource, and all that it takes to replace it.
#[derive(PartialEq)]
pub(crate) struct WrittenConditions {
    pub(crate) kind: Kind,
    pub(crate) api_version: Box<str>,
    pub(crate) uid: Box<str>,
    pub(crate) resource_version: Box<str>,
    pub(crate) generation: i64,
    /// As JSON, which takes far less memory than its tree.
    pub(crate) status: Box<str>,
}

/// A pod with a readiness gate that is still shut.
#[derive(Clone, PartialEq)]
pub struct Gated {
    pub(crate) uid: String,
    pub(crate) labels: Labels,
    /// Each shut gate, with the reason that its condition gives.
    pub shut: BTreeMap<String, Option<String>>,
}

impl ObjectStatus {
    pub(crate) fn of(&self, subject: &Subject) -> Option<&WrittenStatus> {
        match subject.kind_and_name()? {
            (ObjectKind::INGRESS, name) => self.ingresses.get(name),
            (ObjectKind::SERVICE, name) => self.services.get(name),
            _ => None,
        }
    }

    pub(crate) fn uid(&self, subject: &Subject) -> Option<String> {
        match self.custom.get(subject.object()?) {
            Some(written) => Some(written.uid.to_string()),
            None => Some(self.of(subject)?.uid.clone()),
        }
    }

    /// Drops what a change within one namespace, or all, makes out of date.
    pub(crate) fn forget<T>(&mut self, kind: Kind, namespace: Option<&str>, change: &Change<T>) {
        fn forget<T, V: Clone>(
            statuses: &mut imbl::HashMap<ObjectName, V>,
            namespace: Option<&str>,
            change: &Change<T>,
        ) {
            match change {
                Change::Put(name, _) | Change::Delete(name) => drop(statuses.remove(name)),
                Change::List(_) => statuses
                    .retain(|name, _| namespace.is_some_and(|listed| listed != name.namespace())),
                Change::Unavailable { .. } => {}
            }
        }
        if let Some(own) = kind.of_custom_resource() {
            return self.forget_conditions(own, change);
        }
        match kind {
            Kind::Ingress => forget(&mut self.ingresses, namespace, change),
            Kind::Pod => forget(&mut self.pods, namespace, change),
            Kind::IngressClass => forget(&mut self.claimed, namespace, change),
            Kind::IngressClassParams => {
                self.is_blind_to_params = matches!(change, Change::Unavailable { .. })
            }
            Kind::Service => {
                forget(&mut self.services, namespace, change);
                forget(&mut self.lb_services, namespace, change);
            }
            _ => {}
        }
    }

    fn forget_conditions<T>(&mut self, kind: &'static ObjectKind, change: &Change<T>) {
        match change {
            Change::Put(name, _) | Change::Delete(name) => {
                drop(self.custom.remove(&kind.named(name.clone())))
            }
            Change::List(_) => {
                let others = self.custom.iter().filter(|(object, _)| object.kind != kind);
                self.custom =
                    others.map(|(object, written)| (object.clone(), written.clone())).collect();
                self.knows_gateways |= kind == ObjectKind::GATEWAY;
            }
            Change::Unavailable { .. } => {}
        }
    }

    pub(crate) fn learn(&mut self, name: ObjectName, entry: StatusEntry) {
        match entry {
            StatusEntry::Ingress(published) => drop(self.ingresses.insert(name, published)),
            StatusEntry::Service(published) => drop(self.services.insert(name, published)),
            StatusEntry::LbService(made) => drop(self.lb_services.insert(name, made)),
            StatusEntry::Custom(written) => {
                self.custom.extend(
                    written.kind.of_custom_resource().map(|kind| (kind.named(name), written)),
                );
            }
            StatusEntry::Pod(gated) => drop(self.pods.insert(name, gated)),
            StatusEntry::Claimed => drop(self.claimed.insert(name, ())),
        }
    }
}

impl StatusEntry {
    pub(crate) fn of(object: &ApiObject) -> Option<Self> {
        match object {
            ApiObject::Ingress(ingress) => Self::of_ingress(ingress),
            ApiObject::Service(service) => Self::of_service(service),
            ApiObject::IngressClass(class) if class.annotations().contains_key(AWS_CLAIMS) => {
                Some(Self::Claimed)
            }
            ApiObject::Pod(pod) => Gated::of(pod).map(Self::Pod),
            _ => None,
        }
    }

    /// `None` unless the kind is a custom resource with routes. It is taken before the object is decoded, as
    /// all those kinds have it in the same form.
    pub(crate) fn of_custom_resource(kind: Kind, object: &LeanObject) -> Option<Self> {
        kind.of_custom_resource()?;
        let metadata = &object.metadata;
        Some(Self::Custom(Arc::new(WrittenConditions {
            kind,
            api_version: object.data["apiVersion"].as_str()?.into(),
            uid: metadata.uid.as_deref()?.into(),
            resource_version: metadata.resource_version.as_deref()?.into(),
            generation: metadata.generation.unwrap_or_default(),
            status: object.data["status"].to_string().into(),
        })))
    }

    fn of_ingress(ingress: &Ingress) -> Option<Self> {
        let entries = ingress
            .status
            .as_ref()
            .and_then(|status| status.load_balancer.as_ref()?.ingress.clone());
        let addresses = entries
            .into_iter()
            .flatten()
            .map(|entry| Address { hostname: entry.hostname, ip: entry.ip });
        Some(Self::Ingress(WrittenStatus::new(ingress, Some(Address::sorted(addresses)))))
    }

    fn of_service(service: &Service) -> Option<Self> {
        let spec = service.spec.as_ref()?;
        if let Some(installation) = service.labels().get(FRONT_LABEL) {
            let infrastructure = service.annotations().get(INFRASTRUCTURE).cloned();
            return Some(Self::LbService(Arc::new(MadeService {
                installation: installation.clone(),
                infrastructure,
                spec: spec.clone(),
            })));
        }
        let entries = service
            .status
            .as_ref()
            .and_then(|status| status.load_balancer.as_ref()?.ingress.clone());
        let addresses = entries
            .into_iter()
            .flatten()
            .map(|entry| Address { hostname: entry.hostname, ip: entry.ip });
        let addresses = if spec.type_.as_deref() == Some("LoadBalancer") {
            Some(Address::sorted(addresses))
        } else {
            None
        };
        let is_annotated =
            service.annotations().keys().any(|name| name.contains("aws-load-balancer"));
        if addresses.is_none() && !is_annotated {
            return None;
        }
        Some(Self::Service(WrittenStatus::new(service, addresses)))
    }
}

impl Gated {
    pub fn of(pod: &Pod) -> Option<Self> {
        let conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let shut = BTreeMap::from_iter(gates(pod).filter_map(|gate| {
            match conditions.clone().find(|condition| condition.type_ == gate) {
                Some(condition) if condition.status == "True" => None,
                condition => Some((gate.to_owned(), condition.and_then(|it| it.reason.clone()))),
            }
        }));
        if shut.is_empty() || pod.metadata.deletion_timestamp.is_some() {
            return None;
        }
        Some(Self { uid: pod.uid()?, labels: pod.labels().clone(), shut })
    }

    /// A strategic patch of its status, unless that is right. For each gate, `judge` gives nothing
    /// to leave it, `Ok` to open it, or why it is shut, by AWS's code and in words.
    pub fn patch(
        &self,
        judge: impl Fn(&str) -> Option<Result<(), (String, String)>>,
    ) -> Option<Value> {
        let conditions = Vec::from_iter(self.shut.iter().filter_map(|(gate, written)| {
            let (reason, message) = judge(gate)?.err().unzip();
            if reason.is_some() && reason == *written { return None; }
            let status = if reason.is_some() { "False" } else { "True" };
            let now = Timestamp::now().to_string();
            Some(json!({"type": gate, "status": status, "reason": reason, "message": message, "lastTransitionTime": now}))
        }));
        if conditions.is_empty() {
            return None;
        }
        // With the uid, the patch cannot land on a successor of the same name.
        Some(json!({"metadata": {"uid": self.uid}, "status": {"conditions": conditions}}))
    }
}

/// The readiness gates that follow a target's health.
pub(crate) fn gates(pod: &Pod) -> impl Iterator<Item = &str> {
    let all = pod.spec.iter().flat_map(|spec| spec.readiness_gates.iter().flatten());
    all.map(|gate| gate.condition_type.as_str())
        .filter(|gate| GATE_PREFIXES.iter().any(|start| gate.starts_with(start)))
}

impl WrittenStatus {
    fn new(object: &impl ResourceExt, addresses: Option<Vec<Address>>) -> Self {
        Self {
            uid: object.uid().unwrap_or_default(),
            addresses,
            address_of: object.annotations().get(ADDRESS_OF).cloned(),
        }
    }
}
