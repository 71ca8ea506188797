//! Where the dialects put what they have built, and what one gets to see of another's.

use std::collections::BTreeSet;
use std::sync::Arc;

use narthex_model::{
    Backend, BackendId, Checks, Host, Hosts, ObjectRef, Settings, SharedMap, Subject,
};

use super::Advice;
use crate::incremental::{Input, Reads};
use crate::nginx_routes::settings::Settings as RouteDefaults;
use crate::options::Options;
use crate::shared::{LbAddress, Ports, ProcessSettings, ReadinessGate};
use crate::status::Status;

/// For each name that a later dialect has taken, the host that the first would have there.
type DisplacedHosts = imbl::HashMap<Arc<str>, Option<Arc<Host>>>;

/// What lasts from one result to the next. Results share the structure of its maps.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) backends: SharedMap<BackendId, Arc<Backend>>,
    pub(crate) checks: imbl::HashMap<BackendId, Arc<Checks>>,
    /// The gates of the target groups that each object has.
    pub(crate) gates: imbl::HashMap<Subject, Vec<ReadinessGate>>,
    /// The hosts of narthex's own ports, and the names of those that this compile has changed.
    pub(crate) hosts: Hosts,
    pub(crate) changed_hosts: Vec<Arc<str>>,
    displaced_hosts: DisplacedHosts,
    /// What the ConfigMap gives every route on those ports. `None` until it is usable.
    pub(crate) route_defaults: Option<Arc<RouteDefaults>>,
    /// The objects other than Ingresses that have routes, each with its fingerprint.
    pub(crate) routes: imbl::HashMap<ObjectRef, (Input, &'static dyn Advice)>,
    /// The hosts that each Ingress and route names, whether or not they are served.
    pub(crate) hostnames: imbl::OrdMap<ObjectRef, Arc<[String]>>,
    pub(crate) statuses: imbl::OrdMap<ObjectRef, Arc<Status>>,
    /// Settings that reach the compiler once the units that precede claims are built.
    pub(crate) new_process_settings: Option<ProcessSettings>,
    /// Something has changed that every Ingress depends on.
    pub(crate) are_claims_outdated: bool,
}

/// What is gathered anew for each result, from the dialects in their order.
pub(crate) struct Publication {
    pub(crate) ports: Ports,
    pub(crate) load_balancers: Arc<[LbAddress]>,
    /// The settings of listeners that have none of their own.
    pub(crate) default_settings: Option<Arc<Settings>>,
    pub(crate) settings_fingerprint: Option<Input>,
    /// At least one dialect is in use and able to serve.
    pub(crate) can_serve: bool,
    /// A dialect's ConfigMap would make all its routes refuse.
    pub(crate) has_unusable_settings: bool,
    /// A dialect has routes that it cannot serve for want of usable settings.
    pub(crate) withholds_routes: bool,
}

/// What a dialect's units may read besides objects.
#[derive(Default)]
pub(crate) struct Environment {
    base_settings: Option<Arc<Settings>>,
    taken_ports: BTreeSet<u16>,
    hosts: Hosts,
    displaced_hosts: DisplacedHosts,
    route_defaults: Option<Arc<RouteDefaults>>,
}

impl Output {
    /// Puts or removes a backend, and its health checks with it.
    pub(crate) fn set_backend(&mut self, id: &BackendId, backend: Option<Backend>) {
        self.set_checks(id, backend.as_ref().and_then(|backend| backend.checks.clone()));
        match backend {
            Some(backend) => self.backends.insert(id.clone(), Arc::new(backend)),
            None => self.backends.remove(id),
        };
    }

    pub(crate) fn set_host(&mut self, name: Arc<str>, host: Option<Arc<Host>>) {
        match self.displaced_hosts.get_mut(&name) {
            Some(displaced) => *displaced = host,
            None => self.hosts.set(&name, host),
        }
        self.changed_hosts.push(name);
    }

    /// Puts a host in the place of any that [`Self::set_host`] gives. `None` gives the name back.
    pub(crate) fn take_host(&mut self, name: Arc<str>, host: Option<Arc<Host>>) {
        if host.is_some() {
            let displaced = self.hosts.get(&name).cloned();
            self.displaced_hosts.entry(name.clone()).or_insert(displaced);
            self.hosts.set(&name, host);
        } else if let Some(displaced) = self.displaced_hosts.remove(&name) {
            self.hosts.set(&name, displaced);
        }
        self.changed_hosts.push(name);
    }

    /// Whether every named host has been put there by [`Self::take_host`].
    pub(crate) fn has_only_taken_hosts(&self) -> bool {
        self.hosts.count() == self.displaced_hosts.len()
    }

    pub(crate) fn set_status(&mut self, object: &ObjectRef, status: Option<Status>) {
        if self.statuses.get(object).map(Arc::as_ref) == status.as_ref() {
            return;
        }
        match status {
            Some(status) => self.statuses.insert(object.clone(), Arc::new(status)),
            None => self.statuses.remove(object),
        };
    }

    pub(crate) fn set_checks(&mut self, id: &BackendId, checks: Option<Arc<Checks>>) {
        if let Some(checks) = checks {
            self.checks.insert(id.clone(), checks);
        } else if self.checks.contains_key(id) {
            // Removing what is absent would still copy a part of the map.
            self.checks.remove(id);
        }
    }
}

impl Publication {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            ports: Ports::new(options),
            load_balancers: Arc::default(),
            default_settings: None,
            settings_fingerprint: None,
            can_serve: false,
            has_unusable_settings: false,
            withholds_routes: false,
        }
    }

    /// The list is copied only if another dialect has added one before.
    pub(crate) fn add_load_balancers(&mut self, more: &Arc<[LbAddress]>) {
        self.load_balancers = if self.load_balancers.is_empty() {
            more.clone()
        } else {
            self.load_balancers.iter().chain(more.iter()).cloned().collect()
        };
    }
}

impl Environment {
    /// The process's settings, which a listener adds its own to. `None` until they have been read.
    pub(crate) fn base_settings(&self, reads: &Reads) -> Option<&Settings> {
        reads.note(settings_input());
        self.base_settings.as_deref()
    }

    /// The ports of the process itself and of the dialects before this one.
    pub(crate) fn taken_ports(&self, reads: &Reads) -> &BTreeSet<u16> {
        reads.note(ports_input());
        &self.taken_ports
    }

    /// The host of this very name on narthex's own ports.
    pub(crate) fn host(&self, name: &str, reads: &Reads) -> Option<&Host> {
        reads.note(host_input(name));
        self.hosts.get(name).map(Arc::as_ref)
    }

    /// The host that the first dialect has for this name, even if a later one has taken it.
    pub(crate) fn first_host(&self, name: &str, reads: &Reads) -> Option<&Host> {
        let served = self.host(name, reads);
        self.displaced_hosts.get(name).map_or(served, Option::as_deref)
    }

    pub(crate) fn route_defaults(&self, reads: &Reads) -> Option<&Arc<RouteDefaults>> {
        reads.note(defaults_input());
        self.route_defaults.as_ref()
    }

    /// Returns what went out of date.
    pub(crate) fn set_base_settings(&mut self, settings: Arc<Settings>) -> Input {
        self.base_settings = Some(settings);
        settings_input()
    }

    /// Takes in what earlier dialects have built. Returns what went out of date.
    pub(crate) fn update(&mut self, taken_ports: &BTreeSet<u16>, output: &Output) -> Vec<Input> {
        let mut changed = Vec::from_iter(output.changed_hosts.iter().map(|name| host_input(name)));
        if !changed.is_empty() {
            self.hosts = output.hosts.clone();
            self.displaced_hosts = output.displaced_hosts.clone();
        }
        if self.taken_ports != *taken_ports {
            self.taken_ports.clone_from(taken_ports);
            changed.push(ports_input());
        }
        if self.route_defaults.as_ref().map(Arc::as_ptr)
            != output.route_defaults.as_ref().map(Arc::as_ptr)
        {
            self.route_defaults.clone_from(&output.route_defaults);
            changed.push(defaults_input());
        }
        changed
    }
}

fn host_input(name: &str) -> Input {
    Input::of(("host", name))
}

fn defaults_input() -> Input {
    Input::of("route defaults")
}

fn settings_input() -> Input {
    Input::of("process settings")
}

fn ports_input() -> Input {
    Input::of("taken ports")
}
