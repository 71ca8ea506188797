use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{Backend, BackendId, Diagnosis, Hosts, ObjectName, Snapshot};

use crate::incremental::{Graph, Reads};
use crate::ingress::{BackendRef, Context};
use crate::nginx::{self, Claims, Settings};
use crate::objects::Store;
use crate::{Kind, Options, Update, Wanted};

/// Keeps routes in step with objects.
///
/// The result depends on the current objects alone, not on their order or their past, so replicas
/// agree. The one exception is that a valid certificate outlasts a broken replacement.
pub struct Compiler {
    options: Options,
    store: Store,
    graph: Graph<Unit>,
    /// Units that keep their last result until these objects have been fetched.
    waiting: BTreeMap<Unit, Vec<Wanted>>,

    settings: Arc<Settings>,
    claims: imbl::HashMap<ObjectName, Arc<Claims>>,
    claims_by_host: Claimants<Arc<str>>,
    claims_by_backend: Claimants<BackendRef>,

    hosts: Hosts,
    backends: imbl::HashMap<BackendId, Arc<Backend>>,
    diagnoses: imbl::HashMap<Unit, Arc<[Diagnosis]>>,
}

/// The outcome of compiling. It is cheap to clone.
#[derive(Clone)]
pub struct Compiled {
    pub snapshot: Snapshot,
    claims: imbl::HashMap<ObjectName, Arc<Claims>>,
    diagnoses: imbl::HashMap<Unit, Arc<[Diagnosis]>>,
}

/// What is built at once. Units are built in this order, and each feeds only later ones.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Unit {
    Settings,
    Ingress(ObjectName),
    Host(Arc<str>),
    Backend(BackendRef),
}

/// A unit's result.
enum Built {
    Settings(Box<Settings>),
    Ingress(ObjectName, Option<Claims>),
    Host(Arc<str>, Option<narthex_model::Host>),
    Backend(BackendId, Option<Backend>),
}

/// The Ingresses that name each key, oldest first.
struct Claimants<K>(BTreeMap<K, Vec<Arc<Claims>>>);

impl Compiler {
    pub fn new(options: Options) -> Self {
        let mut graph = Graph::new();
        graph.schedule(Unit::Settings);
        Self {
            settings: Arc::new(Settings::by_default(&options)),
            options,
            store: Store::new(),
            graph,
            waiting: BTreeMap::new(),
            claims: imbl::HashMap::new(),
            claims_by_host: Claimants(BTreeMap::new()),
            claims_by_backend: Claimants(BTreeMap::new()),
            hosts: Hosts::default(),
            backends: imbl::HashMap::new(),
            diagnoses: imbl::HashMap::new(),
        }
    }

    pub fn apply(&mut self, update: Update) {
        // Nobody has read a new Ingress yet, so its unit must be asked for.
        let arrived = match &update {
            Update::Put(object) => std::slice::from_ref(object),
            Update::List(_, objects) => objects,
            _ => &[],
        };
        let known = self.store.ingresses.untracked();
        for object in arrived {
            if object.kind() == Kind::Ingress && !known.contains_key(&object.name) {
                self.graph.schedule(Unit::Ingress(object.name.clone()));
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
            let (reads, mut diagnoses) = (Reads::default(), Vec::new());
            let built = self.build(&unit, &reads, &mut diagnoses);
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
            snapshot: Snapshot {
                settings: self.settings.proxy.clone(),
                listeners: self.settings.listeners(&self.options, &self.hosts),
                backends: self.backends.clone(),
            },
            claims: self.claims.clone(),
            diagnoses: self.diagnoses.clone(),
        })
    }

    /// The Secrets and ConfigMaps to fetch. Answer each with [`Update::Fetched`].
    pub fn wanted(&self) -> BTreeSet<Wanted> {
        self.waiting.values().flatten().chain(self.store.outdated()).cloned().collect()
    }

    /// Whether the last compile left nothing out for want of a fetch.
    pub fn is_complete(&self) -> bool {
        self.waiting.is_empty()
    }

    fn build(&self, unit: &Unit, reads: &Reads, diagnoses: &mut Vec<Diagnosis>) -> Built {
        let context = &Context { options: &self.options, store: &self.store, reads };
        let settings = &*self.settings;
        match unit {
            Unit::Settings => Built::Settings(Box::new(Settings::read(context, diagnoses))),
            Unit::Ingress(name) => {
                let exists = self.store.ingresses.untracked().contains_key(name);
                let claims = exists.then(|| nginx::claims(name, context, settings, diagnoses));
                Built::Ingress(name.clone(), claims.flatten())
            }
            Unit::Host(name) => {
                let claimants = self.claims_by_host.of(name);
                Built::Host(
                    name.clone(),
                    nginx::host(name, claimants, context, settings, diagnoses),
                )
            }
            Unit::Backend(backend) => {
                let claimants = self.claims_by_backend.of(backend);
                Built::Backend(backend.id(), nginx::backend(backend, claimants, context, diagnoses))
            }
        }
    }

    fn install(&mut self, built: Built) {
        match built {
            Built::Settings(settings) => {
                self.settings = settings.into();
                let ingresses = self.store.ingresses.untracked().keys().cloned().map(Unit::Ingress);
                let default_backend = nginx::default_backend(&self.options).map(Unit::Backend);
                for unit in ingresses.chain(default_backend).chain([Unit::Host("".into())]) {
                    self.graph.schedule(unit);
                }
            }
            Built::Ingress(name, claims) => self.install_claims(name, claims.map(Arc::new)),
            Built::Host(name, host) => self.hosts.set(&name, host.map(Arc::new)),
            Built::Backend(id, Some(backend)) => drop(self.backends.insert(id, Arc::new(backend))),
            Built::Backend(id, None) => drop(self.backends.remove(&id)),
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

impl Compiled {
    /// Whether this Ingress is of our class, and so gets our address.
    pub fn serves(&self, ingress: &ObjectName) -> bool {
        self.claims.contains_key(ingress)
    }

    pub fn served_count(&self) -> usize {
        self.claims.len()
    }

    pub fn diagnoses(&self) -> BTreeSet<&Diagnosis> {
        self.diagnoses.values().flat_map(|diagnoses| diagnoses.iter()).collect()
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
