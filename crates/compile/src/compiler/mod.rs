//! Keeps the dialects' results in step with the objects.

mod contain;
mod processor;
mod units;

use std::collections::BTreeSet;
use std::sync::Arc;

use narthex_model::{ObjectName, ObjectRef, Settings, Sharing, Snapshot, Subject};

use self::processor::{Offer, Phase, Processor, processor};
use self::units::Units;
use crate::compiled::{Compiled, Served};
use crate::dialects::{Admission, Output, Publication, alb, f5, gateway, nginx};
use crate::incremental::{Reads, TableId};
use crate::objects::{FetchRequest, Kind, Object, Store, Update};
use crate::options::Options;
use crate::report::Report;
use crate::shared::{Context, sharing};

/// Every dialect. Of two that ask for one port, the earlier gets it. An Ingress is offered to the
/// later first, because the first is the one that takes those without a class.
fn dialects() -> Vec<Box<dyn Processor>> {
    vec![
        processor::<nginx::Nginx>(),
        processor::<f5::F5>(),
        processor::<alb::Alb>(),
        processor::<gateway::GatewayApi>(),
    ]
}

/// Keeps routes in step with objects.
///
/// The result depends on the current objects alone, not on their order or their past, so replicas
/// agree. There are two exceptions: a valid certificate outlasts a broken replacement, and working
/// settings outlast a ConfigMap that would make every route refuse.
pub struct Compiler {
    options: Arc<Options>,
    store: Store,
    dialects: Vec<Box<dyn Processor>>,
    /// An Ingress's unit is no dialect's, as a change can move it from one to another.
    ingresses: Units<ObjectName>,
    served: imbl::OrdMap<ObjectName, Served>,
    /// The settings of the process. Nothing is served until they have been read.
    base_settings: Option<Arc<Settings>>,
    /// Replicas come and go in a unit of their own, which rebuilds no route.
    sharing_unit: Units<()>,
    sharing: Arc<Sharing>,
    output: Output,
}

impl Compiler {
    pub fn new(options: Options) -> Self {
        let mut sharing_unit = Units::new();
        sharing_unit.graph.schedule(());
        Self {
            sharing_unit,
            sharing: Arc::default(),
            options: Arc::new(options),
            store: Store::new(),
            dialects: dialects(),
            ingresses: Units::new(),
            served: imbl::OrdMap::new(),
            base_settings: None,
            output: Output::default(),
        }
    }

    pub fn apply(&mut self, update: Update) {
        let arrived = match &update {
            Update::Put(object) => std::slice::from_ref(object),
            Update::List(_, _, objects) => objects,
            _ => &[],
        };
        for object in arrived {
            self.note_arrival(object);
        }
        let is_read = |input| {
            self.ingresses.graph.is_read(input)
                || self.sharing_unit.graph.is_read(input)
                || self.dialects.iter().any(|dialect| dialect.is_read(input))
        };
        for input in self.store.apply(update, &is_read) {
            self.ingresses.graph.invalidate(input);
            self.sharing_unit.graph.invalidate(input);
            for dialect in &mut self.dialects {
                dialect.invalidate(input);
            }
        }
    }

    /// Builds what is out of date. `None` if nothing was.
    pub fn compile(&mut self) -> Option<Compiled> {
        let is_idle = self.ingresses.graph.is_idle()
            && self.sharing_unit.graph.is_idle()
            && self.dialects.iter().all(|dialect| dialect.is_idle());
        if is_idle {
            return None;
        }
        let mut has_changed = self.build_settings();
        if self.base_settings.is_some() && self.sharing_unit.graph.next_if(|()| true).is_some() {
            has_changed |= self.build_sharing();
        }
        // Ingresses wait for the settings, so that all their Secrets can be fetched together.
        while self.base_settings.is_some()
            && let Some(name) = self.ingresses.graph.next_if(|_| true)
        {
            has_changed |= self.build_ingress(&name);
        }
        let mut publication = Publication::new(&self.options);
        for dialect in &mut self.dialects {
            dialect.update_environment(&publication.ports.taken, &self.output);
            has_changed |=
                dialect.run(Phase::AfterClaims, &self.options, &self.store, &mut self.output);
            dialect.publish(&self.options, &self.output, &mut publication);
        }
        self.output.changed_hosts = Vec::new();
        if has_changed { Some(self.result(publication)) } else { None }
    }

    /// The Secrets and ConfigMaps to fetch. Answer each with [`Update::Fetched`].
    pub fn wanted(&self) -> BTreeSet<FetchRequest> {
        let awaited = self.awaited().filter_map(|(table, name)| self.store.awaited(*table, name));
        awaited.chain(self.store.outdated().cloned()).collect()
    }

    /// Whether the last compile left nothing out for want of a fetch.
    pub fn is_complete(&self) -> bool {
        self.awaited().next().is_none()
    }

    /// Judges an Ingress that is about to be stored, and changes nothing.
    pub fn admit(&self, object: &Object) -> Admission {
        let mut verdict = Admission::default();
        let Some(ingress) = object.as_ingress() else { return verdict };
        let context =
            &Context { options: &self.options, store: &self.store, reads: &Reads::default() };
        for dialect in &self.dialects {
            let Admission { denials, warnings } = dialect.admit(&object.name, ingress, context);
            verdict.denials.extend(denials);
            verdict.warnings.extend(warnings);
        }
        verdict
    }

    /// Lends the current objects to a reader whose lookups rebuild nothing.
    pub(crate) fn with_context<T>(&self, read: impl FnOnce(&Context) -> T) -> T {
        read(&Context { options: &self.options, store: &self.store, reads: &Reads::default() })
    }

    /// No unit has read a new object yet, so its own must be asked for.
    fn note_arrival(&mut self, object: &Object) {
        let is_new = !self.store.contains(object.kind(), &object.name);
        if is_new && object.kind() == Kind::Ingress {
            self.ingresses.graph.schedule(object.name.clone());
        }
        for dialect in &mut self.dialects {
            dialect.note_arrival(object, is_new, &self.options);
        }
    }

    fn awaited(&self) -> impl Iterator<Item = &(TableId, ObjectName)> {
        let of_dialects = self.dialects.iter().flat_map(|dialect| dialect.awaited());
        self.ingresses.awaited().chain(self.sharing_unit.awaited()).chain(of_dialects)
    }

    /// Returns whether its result was installed.
    fn build_sharing(&mut self) -> bool {
        let context =
            &Context { options: &self.options, store: &self.store, reads: &Reads::default() };
        let mut diagnoses = Vec::new();
        let built = sharing(context, &mut Report::new(Subject::Controller, &mut diagnoses));
        let is_whole = self.sharing_unit.record(&(), context.reads, diagnoses);
        if is_whole {
            self.sharing = Arc::new(built);
        }
        is_whole
    }

    /// Builds what Ingresses depend on. Returns whether anything was installed.
    fn build_settings(&mut self) -> bool {
        let mut has_changed = false;
        for dialect in &mut self.dialects {
            has_changed |=
                dialect.run(Phase::BeforeClaims, &self.options, &self.store, &mut self.output);
        }
        if let Some(process) = self.output.new_process_settings.take() {
            let base = Arc::new(process.base(&self.options));
            for dialect in &mut self.dialects {
                dialect.set_base_settings(base.clone());
            }
            self.base_settings = Some(base);
        }
        if std::mem::take(&mut self.output.are_claims_outdated) {
            for name in self.store.ingresses.untracked().keys() {
                self.ingresses.graph.schedule(name.clone());
            }
        }
        has_changed
    }

    /// Gives an Ingress to the dialect that takes it, and takes it from the others. Returns
    /// whether anything may have changed.
    fn build_ingress(&mut self, name: &ObjectName) -> bool {
        let Self { options, store, dialects, output, .. } = self;
        let context = &Context { options, store, reads: &Reads::default() };
        let mut diagnoses = Vec::new();
        let mut owner = None;
        let mut served = None;
        let mut hostnames = None;
        // Reading one that is gone would keep its unit for ever.
        if store.ingresses.untracked().contains_key(name)
            && let Some(ingress) = store.ingresses.get(name, context.reads)
        {
            for (index, dialect) in dialects.iter_mut().enumerate().rev() {
                match dialect.offer(name, ingress, context, output, &mut diagnoses) {
                    Offer::Declined => {}
                    Offer::Unchanged => {
                        return self.ingresses.record(name, context.reads, diagnoses);
                    }
                    Offer::Taken(outcome) => {
                        owner = Some(index);
                        served = outcome;
                        break;
                    }
                }
            }
            if owner.is_some() || !diagnoses.is_empty() {
                hostnames = Some(ingress.rules.iter().map(|rule| rule.host.to_string()).collect());
            }
        }
        match hostnames {
            Some(hostnames) => output.hostnames.insert(ObjectRef::ingress(name.clone()), hostnames),
            None => output.hostnames.remove(&ObjectRef::ingress(name.clone())),
        };
        for (index, dialect) in dialects.iter_mut().enumerate() {
            if owner != Some(index) {
                dialect.release(name, options, output);
            }
        }
        match served {
            Some(served) => self.served.insert(name.clone(), served),
            None => self.served.remove(name),
        };
        self.ingresses.record(name, context.reads, diagnoses)
    }

    fn result(&self, publication: Publication) -> Compiled {
        let Publication { mut ports, default_settings, can_serve, .. } = publication;
        ports.claim_for_http3();
        let snapshot = match default_settings.or_else(|| self.base_settings.clone()) {
            Some(settings) if can_serve => Some(Snapshot {
                settings,
                listeners: ports.listeners,
                backends: self.output.backends.clone(),
                checks: self.output.checks.clone(),
                address_pools: self
                    .options
                    .lb_address_pool
                    .into_iter()
                    .chain(self.options.gateway_address_pool)
                    .collect(),
                sharing: self.sharing.clone(),
            }),
            _ => None,
        };
        let mut diagnoses = vec![
            self.ingresses.diagnoses(),
            self.sharing_unit.diagnoses(),
            Arc::new(ports.conflicts),
        ];
        diagnoses.extend(self.dialects.iter().map(|dialect| dialect.diagnoses()));
        Compiled {
            snapshot,
            has_unusable_settings: publication.has_unusable_settings,
            withholds_routes: publication.withholds_routes,
            settings_fingerprint: publication.settings_fingerprint,
            options: self.options.clone(),
            served: self.served.clone(),
            routes: self.output.routes.clone(),
            hostnames: self.output.hostnames.clone(),
            custom_statuses: self.output.statuses.clone(),
            load_balancers: publication.load_balancers,
            gates: self.output.gates.clone(),
            port_owners: Arc::new(ports.owners),
            diagnoses: diagnoses.into(),
        }
    }
}

impl Object {
    /// Its annotations, or a ConfigMap's keys, that narthex accepts and has no use for, each with why.
    pub fn without_effect(&self, options: &Options) -> Vec<(&str, &'static str)> {
        let dialects = dialects();
        let settings = self.as_config_map().into_iter().flatten().filter_map(|(key, _)| {
            let why = dialects
                .iter()
                .find_map(|dialect| dialect.setting_without_effect(&self.name, key, options))?;
            Some((key.as_str(), why))
        });
        let annotations = self.annotations().iter().filter_map(|(name, _)| {
            let why = dialects.iter().find_map(|it| it.annotation_without_effect(name, options))?;
            Some((name.as_str(), why))
        });
        settings.chain(annotations).collect()
    }
}
