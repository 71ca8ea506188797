mod contain;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{Backend, BackendId, Checks, Diagnosis, Host, Hosts, ObjectName, Snapshot};

use crate::dialects::alb::{self, Balancers};
use crate::dialects::nginx::{self, CanaryLink, Claims, Settings, Streams};
use crate::incremental::{Graph, Reads, TableId};
use crate::objects::{Ingress, Store};
use crate::shared::{BackendRef, Context};
use crate::{Admission, Compiled, FetchRequest, Kind, Object, Options, Update};

/// Keeps routes in step with objects.
///
/// The result depends on the current objects alone, not on their order or their past, so replicas
/// agree. There are two exceptions: a valid certificate outlasts a broken replacement, and working
/// settings outlast a ConfigMap that would make every route refuse.
pub struct Compiler {
    options: Arc<Options>,
    store: Store,
    graph: Graph<Unit>,
    /// Units that keep their last result until these objects have been fetched.
    waiting: BTreeMap<Unit, Vec<(TableId, ObjectName)>>,

    /// `None` until usable ones have been read. Nothing else is built before that.
    settings: Option<Arc<Settings>>,
    has_unusable_settings: bool,
    claims: imbl::HashMap<ObjectName, Arc<Claims>>,
    claims_by_host: Claimants<Arc<str>>,
    claims_by_backend: Claimants<BackendRef>,

    canaries_by_host: BTreeMap<Arc<str>, Vec<CanaryLink>>,
    /// Pairs of a backend and a host that links a canary to it.
    canary_hosts: BTreeSet<(BackendRef, Arc<str>)>,

    streams: Streams,
    hosts: Hosts,
    backends: imbl::HashMap<BackendId, Arc<Backend>>,
    checks: imbl::HashMap<BackendId, Arc<Checks>>,
    balancers: Balancers,
    diagnoses: imbl::HashMap<Unit, Arc<[Diagnosis]>>,
}

/// What is built at once. Units are built in this order, and each feeds only later ones.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Unit {
    Settings,
    Streams,
    Ingress(ObjectName),
    Host(Arc<str>),
    Backend(BackendRef),
    Alb(alb::Unit),
}

/// A unit's result.
enum Built {
    /// Building it panicked, so its last result stays.
    Nothing,
    Settings(Box<Settings>),
    Streams(Streams),
    Ingress(ObjectName, Option<Box<Claims>>),
    Host(Arc<str>, Option<Arc<Host>>, Vec<CanaryLink>),
    Backend(BackendId, Option<Backend>),
    Alb(alb::Built),
}

/// The Ingresses that name each key, oldest first.
struct Claimants<K>(BTreeMap<K, Vec<Arc<Claims>>>);

impl Compiler {
    pub fn new(options: Options) -> Self {
        let mut graph = Graph::new();
        graph.schedule(Unit::Settings);
        Self {
            settings: None,
            has_unusable_settings: false,
            options: Arc::new(options),
            store: Store::new(),
            graph,
            waiting: BTreeMap::new(),
            claims: imbl::HashMap::new(),
            claims_by_host: Claimants(BTreeMap::new()),
            claims_by_backend: Claimants(BTreeMap::new()),
            canaries_by_host: BTreeMap::new(),
            canary_hosts: BTreeSet::new(),
            streams: Streams::new(),
            hosts: Hosts::default(),
            backends: imbl::HashMap::new(),
            checks: imbl::HashMap::new(),
            balancers: Balancers::default(),
            diagnoses: imbl::HashMap::new(),
        }
    }

    pub fn apply(&mut self, update: Update) {
        // Nobody has read a new Ingress or NLB Service yet, so its unit must be asked for.
        let arrived = match &update {
            Update::Put(object) => std::slice::from_ref(object),
            Update::List(_, _, objects) => objects,
            _ => &[],
        };
        let known = self.store.ingresses.untracked();
        for object in arrived {
            if object.kind() == Kind::Ingress && !known.contains_key(&object.name) {
                self.graph.schedule(Unit::Ingress(object.name.clone()));
            } else if self.options.serves_alb() && object.as_service().is_some_and(alb::is_claimed)
            {
                self.graph.schedule(Unit::Alb(alb::Unit::of_service(object.name.clone())));
            }
        }
        for input in self.store.apply(update, &|input| self.graph.is_read(input)) {
            self.graph.invalidate(input);
        }
    }

    /// Builds what is out of date. `None` if nothing was.
    pub fn compile(&mut self) -> Option<Compiled> {
        let mut built_any = false;
        while let Some(unit) = self.graph.next() {
            let reads = Reads::default();
            let mut diagnoses = Vec::new();
            let Some(built) = self.build_or_contain(&unit, &reads, &mut diagnoses) else {
                continue;
            };
            self.graph.record(&unit, &reads);
            let awaited = reads.awaited.take();
            if !awaited.is_empty() {
                self.waiting.insert(unit, awaited);
                continue;
            }
            self.waiting.remove(&unit);
            self.install(built);
            if diagnoses.is_empty() {
                self.diagnoses.remove(&unit);
            } else {
                self.diagnoses.insert(unit, diagnoses.into());
            }
            built_any = true;
        }
        built_any.then(|| Compiled {
            snapshot: self.settings.as_ref().map(|settings| self.snapshot(settings)),
            balancers: self.balancers.clone(),
            has_unusable_settings: self.has_unusable_settings,
            options: self.options.clone(),
            settings_fingerprint: self.settings.as_ref().map(|settings| settings.fingerprint),
            claims: self.claims.clone(),
            diagnoses: self.diagnoses.clone(),
        })
    }

    /// The Secrets and ConfigMaps to fetch. Answer each with [`Update::Fetched`].
    pub fn wanted(&self) -> BTreeSet<FetchRequest> {
        let awaited = self.waiting.values().flatten();
        let awaited = awaited.filter_map(|(table, name)| self.store.awaited(*table, name));
        awaited.chain(self.store.outdated().cloned()).collect()
    }

    /// Whether the last compile left nothing out for want of a fetch.
    pub fn is_complete(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Judges an Ingress that is about to be stored, and changes nothing.
    pub fn admit(&self, object: &Object) -> Admission {
        let context =
            &Context { options: &self.options, store: &self.store, reads: &Reads::default() };
        let Some((ingress, settings)) = object.as_ingress().zip(self.settings.as_ref()) else {
            return Admission::default();
        };
        let judge = || {
            nginx::admit(&object.name, ingress, context, settings, |host| {
                self.claims_by_host.of(host)
            })
        };
        contain::caught(judge).unwrap_or_else(|| Admission {
            denials: vec![format!("{}.", contain::PROBLEM)],
            ..Admission::default()
        })
    }

    fn snapshot(&self, settings: &Settings) -> Snapshot {
        let mut listeners = self.balancers.listeners().clone();
        listeners.extend(settings.listeners(&self.options, &self.hosts, &self.streams));
        Snapshot {
            settings: settings.proxy.clone(),
            listeners,
            backends: self.backends.clone(),
            checks: self.checks.clone(),
            address_pool: self.options.lb_address_pool,
        }
    }

    /// `None` if it is too early: settings that arrive schedule every other unit.
    fn build(&self, unit: &Unit, reads: &Reads, diagnoses: &mut Vec<Diagnosis>) -> Option<Built> {
        let context = &Context { options: &self.options, store: &self.store, reads };
        Some(match (unit, self.settings.as_deref()) {
            (Unit::Settings, _) => Built::Settings(Box::new(Settings::read(context, diagnoses))),
            (_, None) => return None,
            (Unit::Streams, _) => Built::Streams(nginx::streams(context, diagnoses)),
            (Unit::Ingress(name), Some(settings)) => {
                // Reading one that is gone would keep its unit for ever.
                let exists = self.store.ingresses.untracked().contains_key(name);
                let ingress = exists.then(|| self.store.ingresses.get(name, reads)).flatten();
                build_ingress(name, ingress.map(Box::as_ref), context, settings, diagnoses)
            }
            (Unit::Host(name), Some(settings)) => {
                let (host, canaries) =
                    nginx::host(name, self.claims_by_host.of(name), context, settings, diagnoses);
                Built::Host(name.clone(), host.map(Arc::new), canaries)
            }
            (Unit::Alb(unit), Some(settings)) => {
                let own = [self.options.http_port, self.options.https_port];
                let taken = || self.streams.iter().map(|(port, ..)| *port).chain(own).collect();
                Built::Alb(self.balancers.build(unit, context, &settings.proxy, taken, diagnoses))
            }
            (Unit::Backend(backend), _) => {
                let claimants = self.claims_by_backend.of(backend);
                let canaries = self.canaries_of(backend);
                Built::Backend(
                    backend.id(),
                    nginx::backend(backend, claimants, canaries, context, diagnoses),
                )
            }
        })
    }

    fn canaries_of(&self, backend: &BackendRef) -> impl Iterator<Item = &CanaryLink> {
        let pairs = self
            .canary_hosts
            .range((backend.clone(), "".into())..)
            .take_while(move |(main, _)| main == backend);
        pairs
            .filter_map(|(_, host)| self.canaries_by_host.get(host))
            .flatten()
            .filter(move |link| link.main == *backend)
    }

    fn install(&mut self, built: Built) {
        match built {
            Built::Nothing => {}
            Built::Settings(settings) if settings.is_unusable() && !self.options.is_dry_run => {
                self.has_unusable_settings = true
            }
            Built::Settings(settings) => {
                self.has_unusable_settings = settings.is_unusable();
                self.settings = Some(settings.into());
                let ingresses = self.store.ingresses.untracked().keys().cloned().map(Unit::Ingress);
                let default_backend = nginx::default_backend(&self.options).map(Unit::Backend);
                let services = self.store.services.untracked().iter();
                let services = services
                    .filter(|(_, service)| self.options.serves_alb() && alb::is_claimed(service));
                let services =
                    services.map(|(name, _)| Unit::Alb(alb::Unit::of_service(name.clone())));
                for unit in ingresses
                    .chain(services)
                    .chain(default_backend)
                    .chain([Unit::Streams, Unit::Host("".into())])
                {
                    self.graph.schedule(unit);
                }
            }
            Built::Streams(streams) => {
                self.streams = streams;
                self.graph.schedule(Unit::Alb(alb::Unit::Placement));
            }
            Built::Ingress(name, claims) => {
                self.install_alb(alb::Built::Member(name.clone(), None));
                self.install_claims(name, claims.map(Arc::from));
            }
            Built::Alb(built) => {
                if let alb::Built::Member(name, _) = &built {
                    self.install_claims(name.clone(), None);
                }
                self.install_alb(built);
            }
            Built::Host(name, host, canaries) => {
                self.hosts.set(&name, host);
                self.install_canaries(name, canaries);
            }
            Built::Backend(id, backend) => {
                match backend.as_ref().and_then(|backend| backend.checks.clone()) {
                    Some(checks) => drop(self.checks.insert(id.clone(), checks)),
                    None if self.checks.contains_key(&id) => drop(self.checks.remove(&id)),
                    None => {}
                }
                match backend {
                    Some(backend) => self.backends.insert(id, Arc::new(backend)),
                    None => self.backends.remove(&id),
                };
            }
        }
    }

    fn install_alb(&mut self, built: alb::Built) {
        let backends = alb::Backends { all: &mut self.backends, checks: &mut self.checks };
        for unit in self.balancers.install(built, backends) {
            self.graph.schedule(Unit::Alb(unit));
        }
    }

    fn install_canaries(&mut self, host: Arc<str>, links: Vec<CanaryLink>) {
        for CanaryLink { main, .. } in self.canaries_by_host.remove(&host).unwrap_or_default() {
            self.graph.schedule(Unit::Backend(main.clone()));
            self.canary_hosts.remove(&(main, host.clone()));
        }
        for CanaryLink { main, .. } in &links {
            self.graph.schedule(Unit::Backend(main.clone()));
            self.canary_hosts.insert((main.clone(), host.clone()));
        }
        if !links.is_empty() {
            self.canaries_by_host.insert(host, links);
        }
    }

    fn install_claims(&mut self, name: ObjectName, new: Option<Arc<Claims>>) {
        let old = match &new {
            Some(claims) => self.claims.insert(name, claims.clone()),
            None => self.claims.remove(&name),
        };
        for (claims, is_current) in [(old, false), (new, true)] {
            let Some(claims) = claims else { continue };
            for host in claims.host_names() {
                self.claims_by_host.set(&host, &claims, is_current);
                self.graph.schedule(Unit::Host(host));
            }
            for backend in claims.backend_refs() {
                self.claims_by_backend.set(backend, &claims, is_current);
                self.graph.schedule(Unit::Backend(backend.clone()));
            }
        }
    }
}

impl<K: Ord + Clone> Claimants<K> {
    fn of(&self, key: &K) -> &[Arc<Claims>] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn set(&mut self, key: &K, claims: &Arc<Claims>, is_claimant: bool) {
        let claimants = self.0.entry(key.clone()).or_default();
        let place = claimants.binary_search_by(|other| other.seniority.cmp(&claims.seniority));
        match (place, is_claimant) {
            (Err(at), true) => claimants.insert(at, claims.clone()),
            (Ok(at), false) => drop(claimants.remove(at)),
            _ => {}
        }
        if claimants.is_empty() {
            self.0.remove(key);
        }
    }
}

fn build_ingress(
    name: &ObjectName,
    ingress: Option<&Ingress>,
    context: &Context,
    settings: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> Built {
    #[cfg(test)]
    contain::tests::trip(ingress);
    if let Some(member) =
        ingress.and_then(|ingress| alb::Built::member(name, ingress, context, diagnoses))
    {
        return Built::Alb(member);
    }
    let claims =
        ingress.and_then(|ingress| nginx::claims(name, ingress, context, settings, diagnoses));
    Built::Ingress(name.clone(), claims.map(Box::new))
}

impl Object {
    /// Its annotations, or a ConfigMap's keys, that narthex accepts and has no use for, each with why.
    pub fn without_effect(&self, options: &Options) -> Vec<(&str, &'static str)> {
        if let Some(data) = self.as_config_map() {
            return data
                .keys()
                .filter_map(|key| Some((key.as_str(), nginx::without_effect(key, true)?)))
                .collect();
        }
        let prefix = options.annotation("");
        let why = |name: &str| {
            name.strip_prefix(&prefix).map_or_else(
                || alb::without_effect(name),
                |bare| nginx::without_effect(bare, false),
            )
        };
        self.annotations()
            .iter()
            .filter_map(|(name, _)| Some((name.as_str(), why(name)?)))
            .collect()
    }
}
