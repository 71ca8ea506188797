use std::collections::BTreeSet;

use jiff::Timestamp;
use narthex_model::{Certificate, ObjectName, Subject};

use super::on_demand::OnDemand;
use super::statuses::Statuses;
use super::{
    Body, ConfigMap, EndpointSlice, FetchRequest, Ingress, IngressClass, Kind, Labels, Node,
    Object, Pod, Secret, Service, Update,
};
use crate::incremental::{Input, Reads, Table};

/// The current objects.
pub(crate) struct Store {
    pub(crate) ingresses: Table<Box<Ingress>>,
    pub(crate) classes: Table<IngressClass>,
    pub(crate) class_params: Table<serde_json::Value>,
    pub(crate) services: Table<Box<Service>>,
    pub(crate) secrets: OnDemand<Secret>,
    pub(crate) config_maps: OnDemand<ConfigMap>,
    pub(crate) namespaces: Table<Labels>,
    pub(crate) nodes: Table<Node>,
    pub(crate) pods: Table<Pod>,
    pub(crate) statuses: Statuses,
    slices: Table<EndpointSlice>,
    /// Pairs of a Service and one of its slices.
    slice_owners: BTreeSet<(ObjectName, ObjectName)>,
    forbidden: BTreeSet<Kind>,
    now: Timestamp,
}

/// What an update needs to know, and what it leaves behind.
struct Effects<'a> {
    is_read: &'a dyn Fn(Input) -> bool,
    changed: Vec<Input>,
}

impl Store {
    pub(crate) fn new() -> Self {
        Self {
            ingresses: Table::new(Kind::Ingress),
            classes: Table::new(Kind::IngressClass),
            services: Table::new(Kind::Service),
            secrets: OnDemand::new(Kind::Secret),
            config_maps: OnDemand::new(Kind::ConfigMap),
            namespaces: Table::new(Kind::Namespace),
            class_params: Table::new(Kind::IngressClassParams),
            nodes: Table::new(Kind::Node),
            pods: Table::new(Kind::Pod),
            statuses: Statuses::default(),
            slices: Table::new(Kind::EndpointSlice),
            slice_owners: BTreeSet::new(),
            forbidden: BTreeSet::new(),
            now: Timestamp::MIN,
        }
    }

    pub(crate) fn slices_of(&self, service: &ObjectName, reads: &Reads) -> Vec<&EndpointSlice> {
        reads.note(slices_input(service));
        let pairs = self.slice_owners.range((service.clone(), service.sibling(""))..);
        let owned = pairs.take_while(|(owner, _)| owner == service);
        owned.filter_map(|(_, slice)| self.slices.get(slice, reads)).collect()
    }

    pub(crate) fn is_forbidden(&self, kind: Kind, reads: &Reads) -> bool {
        reads.note(forbidden_input(kind));
        self.forbidden.contains(&kind)
    }

    pub(crate) fn has_expired(&self, certificate: &Certificate, reads: &Reads) -> bool {
        reads.note(expiry_input(certificate));
        certificate.expiry < self.now
    }

    pub(crate) fn outdated(&self) -> impl Iterator<Item = &FetchRequest> {
        self.secrets.outdated().chain(self.config_maps.outdated())
    }

    /// Returns what went out of date.
    pub(crate) fn apply(&mut self, update: Update, is_read: &dyn Fn(Input) -> bool) -> Vec<Input> {
        let mut effects = Effects { is_read, changed: Vec::new() };
        match update {
            Update::Put(object) => self.put(object, &mut effects),
            Update::Delete(kind, name) => self.delete(kind, &name, &mut effects.changed),
            Update::List(kind, namespace, objects) => {
                effects.changed.extend(self.forbidden.remove(&kind).then(|| forbidden_input(kind)));
                self.replace(kind, namespace.as_deref(), objects, &mut effects);
            }
            Update::Forbidden(kind) => {
                effects.changed.extend(self.forbidden.insert(kind).then(|| forbidden_input(kind)))
            }
            Update::Time(time) => {
                let now = Timestamp::try_from(time).unwrap_or(self.now);
                let before = std::mem::replace(&mut self.now, now);
                let certificates =
                    self.secrets.contents().filter_map(|secret| secret.certificate.as_deref());
                let crossed = certificates.filter(|it| (it.expiry < before) != (it.expiry < now));
                effects.changed.extend(crossed.map(expiry_input));
            }
            Update::Published(addresses) => {
                self.statuses.set_published(addresses, &mut effects.changed)
            }
            Update::Fetched(wanted, _) if !self.still_wants(&wanted) => {}
            Update::Fetched(_, Some(object)) => self.put(object, &mut effects),
            Update::Fetched(gone, None) => self.delete(gone.kind, &gone.name, &mut effects.changed),
        }
        effects.changed
    }

    fn still_wants(&self, wanted: &FetchRequest) -> bool {
        match wanted.kind {
            Kind::Secret => self.secrets.still_wants(wanted),
            _ => self.config_maps.still_wants(wanted),
        }
    }

    fn replace(
        &mut self,
        kind: Kind,
        namespace: Option<&str>,
        objects: Vec<Object>,
        effects: &mut Effects,
    ) {
        let mut gone: BTreeSet<ObjectName> = match kind {
            Kind::Ingress => self.ingresses.untracked().keys().cloned().collect(),
            Kind::IngressClass => self.classes.untracked().keys().cloned().collect(),
            Kind::Service => self.services.untracked().keys().cloned().collect(),
            Kind::EndpointSlice => self.slices.untracked().keys().cloned().collect(),
            Kind::Secret => self.secrets.names().cloned().collect(),
            Kind::ConfigMap => self.config_maps.names().cloned().collect(),
            Kind::Namespace => self.namespaces.untracked().keys().cloned().collect(),
            Kind::Node => self.nodes.untracked().keys().cloned().collect(),
            Kind::Pod => self.pods.untracked().keys().cloned().collect(),
            Kind::IngressClassParams => self.class_params.untracked().keys().cloned().collect(),
        };
        gone.retain(|name| namespace.is_none_or(|listed| listed == name.namespace()));
        for object in objects {
            gone.remove(&object.name);
            self.put(object, effects);
        }
        for name in gone {
            self.delete(kind, &name, &mut effects.changed);
        }
    }

    fn put(&mut self, Object { name, body }: Object, effects: &mut Effects) {
        let Effects { is_read, changed } = effects;
        match body {
            Body::Ingress(ingress) => self.set_ingress(&name, Some(ingress), changed),
            Body::IngressClass(class) => self.classes.set(&name, Some(class), changed),
            Body::Service(service) => self.set_service(&name, Some(service), changed),
            Body::EndpointSlice(slice) => self.set_slice(&name, Some(slice), changed),
            Body::ConfigMap(data) => self.config_maps.set(&name, Some(data), changed),
            Body::Namespace(labels) => self.namespaces.set(&name, Some(labels), changed),
            Body::Node(node) => self.nodes.set(&name, Some(node), changed),
            Body::Pod(pod) => self.pods.set(&name, Some(pod), changed),
            Body::IngressClassParams(spec) => self.class_params.set(&name, Some(spec), changed),
            Body::Secret(secret) => {
                let secret = secret.succeeding(self.secrets.content(&name));
                self.secrets.set(&name, Some(secret), changed);
            }
            Body::Unfetched { kind: Kind::Secret, version } => {
                self.secrets.notice(&name, version, *is_read, changed);
            }
            Body::Unfetched { version, .. } => {
                self.config_maps.notice(&name, version, *is_read, changed)
            }
        }
    }

    fn delete(&mut self, kind: Kind, name: &ObjectName, changed: &mut Vec<Input>) {
        match kind {
            Kind::Ingress => self.set_ingress(name, None, changed),
            Kind::IngressClass => self.classes.set(name, None, changed),
            Kind::Service => self.set_service(name, None, changed),
            Kind::EndpointSlice => self.set_slice(name, None, changed),
            Kind::Namespace => self.namespaces.set(name, None, changed),
            Kind::Node => self.nodes.set(name, None, changed),
            Kind::Pod => self.pods.set(name, None, changed),
            Kind::IngressClassParams => self.class_params.set(name, None, changed),
            Kind::Secret => self.secrets.set(name, None, changed),
            Kind::ConfigMap => self.config_maps.set(name, None, changed),
        }
    }

    fn set_ingress(
        &mut self,
        name: &ObjectName,
        ingress: Option<Box<Ingress>>,
        changed: &mut Vec<Input>,
    ) {
        let old = self.ingresses.untracked().get(name).and_then(|old| old.ip_address());
        let new = ingress.as_ref().and_then(|new| new.ip_address());
        self.statuses.set_shown(Subject::ingress(name.clone()), old, new, changed);
        self.ingresses.set(name, ingress, changed);
    }

    fn set_service(
        &mut self,
        name: &ObjectName,
        service: Option<Box<Service>>,
        changed: &mut Vec<Input>,
    ) {
        let old = self.services.untracked().get(name).and_then(|old| old.ip_address());
        let new = service.as_ref().and_then(|new| new.ip_address());
        self.statuses.set_shown(Subject::service(name.clone()), old, new, changed);
        self.services.set(name, service, changed);
    }

    fn set_slice(
        &mut self,
        name: &ObjectName,
        slice: Option<EndpointSlice>,
        changed: &mut Vec<Input>,
    ) {
        let owner = |slice: Option<&EndpointSlice>| Some(name.sibling(slice?.service.as_ref()?));
        let old = owner(self.slices.untracked().get(name));
        let new = owner(slice.as_ref());
        if old != new {
            changed.extend(old.iter().chain(&new).map(slices_input));
            old.map(|service| self.slice_owners.remove(&(service, name.clone())));
            self.slice_owners.extend(new.map(|service| (service, name.clone())));
        }
        self.slices.set(name, slice, changed);
    }
}

fn slices_input(service: &ObjectName) -> Input {
    Input::of(("slices of", service))
}

fn forbidden_input(kind: Kind) -> Input {
    Input::of(("forbidden", kind))
}

fn expiry_input(certificate: &Certificate) -> Input {
    Input::of(("expiry", certificate.expiry))
}
