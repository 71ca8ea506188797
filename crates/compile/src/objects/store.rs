//! The current objects, and the indexes over them.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::Deref;

use jiff::Timestamp;
use narthex_model::{Certificate, ObjectKind, ObjectName, ObjectRef, Subject};

use super::gateway::{RouteSpec, Stored};
use super::kinds::{Tables, Trimmed};
use super::statuses::Statuses;
use super::{Body, EndpointSlice, FetchRequest, Kind, Object, Update};
use crate::incremental::{Input, Reads, TableId};

/// It derefs to its [`Tables`] for reading, and changes only by [`Store::apply`], which keeps the
/// indexes in step.
pub(crate) struct Store {
    tables: Tables,
    pub(crate) statuses: Statuses,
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

impl Deref for Store {
    type Target = Tables;

    fn deref(&self) -> &Tables {
        &self.tables
    }
}

impl Store {
    pub(crate) fn new() -> Self {
        Self {
            tables: Tables::new(),
            statuses: Statuses::default(),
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

    /// A route of any of the five kinds. One that is gone is not read, so that nothing is kept of it.
    pub(crate) fn route(&self, route: &ObjectRef, reads: &Reads) -> Option<&Stored<RouteSpec>> {
        let table = match route.kind {
            ObjectKind::HTTP_ROUTE => &self.http_routes,
            ObjectKind::GRPC_ROUTE => &self.grpc_routes,
            ObjectKind::TLS_ROUTE => &self.tls_routes,
            ObjectKind::TCP_ROUTE => &self.tcp_routes,
            ObjectKind::UDP_ROUTE => &self.udp_routes,
            _ => return None,
        };
        table.get_existing(&route.name, reads).map(Box::as_ref)
    }

    pub(crate) fn is_forbidden(&self, kind: Kind, reads: &Reads) -> bool {
        reads.note(forbidden_input(kind));
        self.forbidden.contains(&kind)
    }

    pub(crate) fn has_expired(&self, certificate: &Certificate, reads: &Reads) -> bool {
        reads.note(expiry_input(certificate));
        certificate.expiry < self.now
    }

    pub(crate) fn expires_soon(&self, certificate: &Certificate, reads: &Reads) -> bool {
        reads.note(expiry_input(certificate));
        certificate.expires_soon_from < self.now
    }

    pub(crate) fn outdated(&self) -> impl Iterator<Item = &FetchRequest> {
        self.secrets.outdated().chain(self.config_maps.outdated())
    }

    /// The request for a row that a unit awaits.
    pub(crate) fn awaited(&self, table: TableId, name: &ObjectName) -> Option<FetchRequest> {
        self.secrets.awaited(table, name).or_else(|| self.config_maps.awaited(table, name))
    }

    /// Returns what went out of date.
    pub(crate) fn apply(&mut self, update: Update, is_read: &dyn Fn(Input) -> bool) -> Vec<Input> {
        let mut effects = Effects { is_read, changed: Vec::new() };
        match update {
            Update::Put(object) => self.put(object, &mut effects),
            Update::Delete(kind, name) => self.delete(kind, &name, &mut effects.changed),
            Update::List(kind, namespace, objects) => {
                if self.forbidden.remove(&kind) {
                    effects.changed.push(forbidden_input(kind));
                }
                self.replace(kind, namespace.as_deref(), objects, &mut effects);
            }
            Update::Forbidden(kind) => {
                if self.forbidden.insert(kind) {
                    effects.changed.push(forbidden_input(kind));
                }
            }
            Update::Time(time) => {
                let now = Timestamp::try_from(time).unwrap_or(self.now);
                let before = std::mem::replace(&mut self.now, now);
                let certificates =
                    self.secrets.contents().filter_map(|secret| secret.certificate.as_deref());
                let is_crossed = |time| (time < before) != (time < now);
                let crossed = certificates
                    .filter(|it| is_crossed(it.expiry) || is_crossed(it.expires_soon_from));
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
        let mut gone = BTreeSet::from_iter(self.tables.names(kind));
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
            Body::Trimmed(Trimmed::Secret(secret)) => {
                let secret = secret.succeeding(self.secrets.content(&name));
                self.tables.put(&name, Trimmed::Secret(secret), changed);
            }
            Body::Trimmed(row) => self.write(row.kind(), &name, Some(row), changed),
            Body::Unfetched { kind: Kind::Secret, version } => {
                self.tables.secrets.notice(&name, version, *is_read, changed);
            }
            Body::Unfetched { version, .. } => {
                self.tables.config_maps.notice(&name, version, *is_read, changed);
            }
        }
    }

    fn delete(&mut self, kind: Kind, name: &ObjectName, changed: &mut Vec<Input>) {
        self.write(kind, name, None, changed);
    }

    /// Puts or removes a row, and brings the indexes in line with it.
    fn write(
        &mut self,
        kind: Kind,
        name: &ObjectName,
        row: Option<Trimmed>,
        changed: &mut Vec<Input>,
    ) {
        let old_address = self.shown_address(kind, name);
        let old_owner = self.slice_owner(kind, name);
        match row {
            Some(row) => self.tables.put(name, row, changed),
            None => self.tables.delete(kind, name, changed),
        }
        let new_address = self.shown_address(kind, name);
        self.statuses.set_shown(old_address, new_address, changed);

        let new_owner = self.slice_owner(kind, name);
        if old_owner != new_owner {
            changed.extend(old_owner.iter().chain(&new_owner).map(slices_input));
            if let Some(service) = old_owner {
                self.slice_owners.remove(&(service, name.clone()));
            }
            if let Some(service) = new_owner {
                self.slice_owners.insert((service, name.clone()));
            }
        }
    }

    /// The first IP address in an object's status, with the object.
    fn shown_address(&self, kind: Kind, name: &ObjectName) -> Option<(IpAddr, Subject)> {
        match kind {
            Kind::Ingress => {
                let address = self.ingresses.untracked().get(name)?.ip_address()?;
                Some((address, Subject::ingress(name.clone())))
            }
            Kind::Service => {
                let address = self.services.untracked().get(name)?.ip_address()?;
                Some((address, Subject::service(name.clone())))
            }
            Kind::Gateway => {
                let address =
                    self.gateways.untracked().get(name)?.addresses.first()?.parse().ok()?;
                Some((address, Subject::Object(ObjectKind::GATEWAY.named(name.clone()))))
            }
            _ => None,
        }
    }

    /// The Service that an object belongs to, if the object is an EndpointSlice.
    fn slice_owner(&self, kind: Kind, name: &ObjectName) -> Option<ObjectName> {
        if kind != Kind::EndpointSlice {
            return None;
        }
        Some(name.sibling(self.slices.untracked().get(name)?.service.as_ref()?))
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
