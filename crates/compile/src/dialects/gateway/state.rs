//! All that has been built, and what each new result makes out of date.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{BackendId, ObjectName, ObjectRef, Rules, Stream};

use super::advice::GatewayAdvice;
use super::attached::Attached;
use super::backend::Users;
use super::conflicts::Conflicts;
use super::defaults::AllDefaults;
use super::fault::Fault;
use super::parent::{Address, Gateway, ListenerId, Parent, SetIndex};
use super::placement::Placement;
use super::ports::Ports;
use super::route::{Route, parent_input};
use crate::dialects::Installer;
use crate::incremental::Input;

/// What is built at once, in the order of building.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Unit {
    Defaults,
    Class(ObjectName),
    /// Only which Gateway it names. That reads its listeners.
    ListenerSet(ObjectName),
    Gateway(ObjectName),
    /// Which of an address's listeners are distinct.
    Address(Address),
    Route(ObjectRef),
    /// Only their diagnoses. A rule reads its settings by itself.
    RouteSettings(ObjectName),
    /// Which of a listener's routes another kind of route displaces.
    Listener(ListenerId),
    Hostname(ListenerId, Arc<str>),
    Backend(BackendId),
    /// Only its status. A rule reads its backends' policies by itself.
    Policy(ObjectName),
    Placement,
    /// That of a Gateway or a ListenerSet.
    Status(ObjectRef),
}

#[derive(Default)]
pub(super) struct State {
    pub(super) defaults: Option<AllDefaults>,
    pub(super) listener_sets: SetIndex,
    pub(super) gateways: BTreeMap<ObjectName, Gateway>,
    /// Those of Gateways that have a class.
    pub(super) parents: BTreeMap<ObjectRef, Arc<Parent>>,
    pub(super) ports: BTreeMap<Address, Ports>,
    pub(super) routes: BTreeMap<ObjectRef, Box<Route>>,
    pub(super) attached: BTreeMap<ListenerId, Attached>,
    pub(super) users: BTreeMap<BackendId, Users>,
    /// For each Service, how many routes lead there from each Gateway.
    pub(super) ancestors: BTreeMap<ObjectName, BTreeMap<ObjectName, usize>>,
    pub(super) placement: Placement,
}

pub(super) fn defaults_input() -> Input {
    Input::of("defaults of rules")
}

pub(super) fn ancestors_input(service: &ObjectName) -> Input {
    Input::of(("ancestors", service))
}

impl State {
    pub(super) fn parents_at<'a>(
        &'a self,
        address: &'a Address,
    ) -> impl Iterator<Item = &'a Parent> {
        let candidates = match address {
            Address::Own(name) => self.gateways.range(name..=name),
            Address::Shared => self.gateways.range::<ObjectName, _>(..),
        };
        let here = candidates
            .map(|(_, gateway)| gateway)
            .filter(move |gateway| gateway.own.address == *address && !gateway.is_classless);
        here.flat_map(Gateway::parents).map(Arc::as_ref)
    }

    pub(super) fn set_defaults(&mut self, defaults: AllDefaults, installer: &mut Installer<Unit>) {
        self.defaults = Some(defaults);
        installer.invalidate(defaults_input());
    }

    pub(super) fn set_gateway(
        &mut self,
        name: ObjectName,
        gateway: Option<Gateway>,
        installer: &mut Installer<Unit>,
    ) {
        let old = self.gateways.remove(&name);
        let mut replaced = BTreeMap::new();
        for parent in old.iter().flat_map(Gateway::parents) {
            // A ListenerSet may have moved to a Gateway that was built before this one.
            if self.parents.get(&parent.object).is_some_and(|current| current.gateway == name) {
                replaced.extend(self.parents.remove_entry(&parent.object));
            }
        }
        let served = gateway.iter().filter(|gateway| !gateway.is_classless);
        for parent in served.flat_map(Gateway::parents) {
            if !replaced.remove(&parent.object).is_some_and(|old| old.treats_routes_like(parent)) {
                installer.invalidate(parent_input(&parent.object));
            }
            self.parents.insert(parent.object.clone(), parent.clone());
            installer.schedule(Unit::Status(parent.object.clone()));
        }
        for object in replaced.into_keys() {
            installer.invalidate(parent_input(&object));
            installer.schedule(Unit::Status(object));
        }
        for address in old.iter().chain(&gateway).map(|gateway| &gateway.own.address) {
            installer.schedule(Unit::Address(address.clone()));
            if *address != Address::Shared {
                installer.schedule(Unit::Placement);
            }
        }
        self.gateways.extend(gateway.map(|gateway| (name, gateway)));
    }

    pub(super) fn set_conflicts(
        &mut self,
        address: Address,
        conflicts: Conflicts,
        installer: &mut Installer<Unit>,
    ) {
        let old = self.ports.remove(&address).unwrap_or_default().conflicts;
        let faulty = old.faults.keys().chain(conflicts.faults.keys());
        for id in faulty.chain(old.overlapping.symmetric_difference(&conflicts.overlapping)) {
            installer.schedule(Unit::Status(id.parent.clone()));
            // A Gateway counts the ListenerSets that are accepted.
            let gateway =
                self.parents.get(&id.parent).and_then(|parent| self.gateways.get(&parent.gateway));
            if let Some(gateway) = gateway {
                installer.schedule(Unit::Status(gateway.own.object.clone()));
            }
        }
        let mut ports = Ports { conflicts, open: BTreeMap::new() };
        let mut is_used = false;
        for parent in self.parents_at(&address) {
            is_used = true;
            for listener in &parent.listeners {
                ports.serve(parent, listener, self.attached.get(&listener.id));
            }
        }
        if is_used {
            self.ports.insert(address, ports);
        }
    }

    pub(super) fn set_route(
        &mut self,
        object: ObjectRef,
        route: Option<Route>,
        installer: &mut Installer<Unit>,
    ) {
        let old = self.routes.remove(&object);
        if old.is_none() && route.is_none() {
            return;
        }
        for (id, attachment) in old.iter().flat_map(|old| &old.attachments) {
            if let Some(attached) = self.attached.get_mut(id) {
                attached.remove(attachment);
            }
        }
        for (id, attachment) in route.iter().flat_map(|route| &route.attachments) {
            self.attached.entry(id.clone()).or_default().add(attachment);
        }
        for (id, attachment) in
            old.as_deref().into_iter().chain(&route).flat_map(|it| &it.attachments)
        {
            installer.schedule(Unit::Listener(id.clone()));
            installer.schedule(Unit::Status(id.parent.clone()));
            for hostname in &attachment.hostnames {
                installer.schedule(Unit::Hostname(id.clone(), hostname.clone()));
            }
        }
        self.index_backends(&object, old.as_deref(), route.as_ref(), installer);
        self.index_services(old.as_deref(), route.as_ref(), installer);

        let status = route.as_ref().map(|route| self.route_status(&object, route));
        installer.output.set_status(&object, status);
        match route {
            Some(route) => {
                installer.output.routes.insert(object.clone(), (route.fingerprint, &GatewayAdvice));
                installer.output.hostnames.insert(object.clone(), route.hostnames.clone());
                self.routes.insert(object, Box::new(route));
            }
            None => {
                installer.output.routes.remove(&object);
                installer.output.hostnames.remove(&object);
            }
        }
    }

    fn index_backends(
        &mut self,
        object: &ObjectRef,
        old: Option<&Route>,
        new: Option<&Route>,
        installer: &mut Installer<Unit>,
    ) {
        for used in old.iter().flat_map(|old| &old.backends) {
            let users = self.users.entry(used.id.clone()).or_default();
            users.remove(object);
            if users.is_empty() {
                self.users.remove(&used.id);
            }
            installer.schedule(Unit::Backend(used.id.clone()));
        }
        for used in new.iter().flat_map(|new| &new.backends) {
            self.users.entry(used.id.clone()).or_default().insert(object.clone(), used.clone());
            installer.schedule(Unit::Backend(used.id.clone()));
        }
    }

    fn index_services(
        &mut self,
        old: Option<&Route>,
        new: Option<&Route>,
        installer: &mut Installer<Unit>,
    ) {
        // The new ones come first, so that a pair which stays is never counted as gone.
        for (route, change) in [(new, 1), (old, -1)] {
            for (service, gateway) in route.iter().flat_map(|route| &route.services) {
                let gateways = self.ancestors.entry(service.clone()).or_default();
                let count = gateways.entry(gateway.clone()).or_default();
                let before = std::mem::replace(count, count.saturating_add_signed(change));
                if before == 0 || *count == 0 {
                    installer.invalidate(ancestors_input(service));
                }
                gateways.retain(|_, count| *count > 0);
                if gateways.is_empty() {
                    self.ancestors.remove(service);
                }
            }
        }
    }

    pub(super) fn set_displaced(
        &mut self,
        id: ListenerId,
        displaced: BTreeMap<ObjectRef, Fault>,
        installer: &mut Installer<Unit>,
    ) {
        let Some(attached) = self.attached.get_mut(&id) else { return };
        let old = std::mem::replace(&mut attached.displaced, displaced);
        let concerned =
            BTreeSet::from_iter(old.into_keys().chain(attached.displaced.keys().cloned()));
        for object in concerned {
            let Some(route) = self.routes.get(&object) else { continue };
            installer.output.set_status(&object, Some(self.route_status(&object, route)));
            let here = route.attachments.iter().filter(|(listener, _)| *listener == id);
            for hostname in here.flat_map(|(_, attachment)| &attachment.hostnames) {
                installer.schedule(Unit::Hostname(id.clone(), hostname.clone()));
            }
        }
    }

    pub(super) fn set_hostname(
        &mut self,
        id: &ListenerId,
        hostname: &str,
        rules: Option<Rules>,
        stream: Option<Stream>,
    ) {
        let Some(attached) = self.attached.get_mut(id) else { return };
        attached.rules.set(hostname, rules.map(Arc::new));
        attached.streams.set(hostname, stream.map(Arc::new));
        if let Some(parent) = self.parents.get(&id.parent)
            && let Some(listener) = parent.listener(&id.name)
            && let Some(ports) = self.ports.get_mut(&parent.address)
        {
            ports.serve(parent, listener, Some(attached));
        }
        if attached.is_empty() {
            self.attached.remove(id);
        }
    }

    pub(super) fn set_placement(&mut self, placement: Placement, installer: &mut Installer<Unit>) {
        let old = std::mem::replace(&mut self.placement, placement);
        for (name, gateway) in &self.gateways {
            if !old.agrees_on(name, &self.placement) {
                for parent in gateway.parents() {
                    installer.schedule(Unit::Status(parent.object.clone()));
                }
            }
        }
    }
}
