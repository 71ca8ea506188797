//! This dialect's units, and what they have built.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use narthex_model::{
    Backend, BackendId, Diagnosis, FieldPath, Host, ObjectName, RouteEndpoint, Subject, TlsFault,
    WireProtocol,
};

use super::ingress::claims::Seniority;
use super::{CanaryLink, Claims, admit, backend, claims, host, listen, streams};
use crate::dialects::{Admission, Advice, Dialect, Environment, Installer, Output, Publication};
use crate::incremental::Input;
use crate::nginx_lang::annotations;
use crate::nginx_lang::values::backend_protocol_for;
use crate::nginx_routes::config_map;
use crate::nginx_routes::settings::{Settings, default_backend};
use crate::nginx_routes::stream_ports::Streams;
use crate::objects::Ingress;
use crate::options::Options;
use crate::report::{Acceptance, Report};
use crate::shared::{BackendRef, Context, Vocabulary, is_ours};

/// The annotations that say where an Ingress's rules stand.
const PLACING: [&str; 2] = ["canary", "use-regex"];

#[derive(Default)]
pub(crate) struct Nginx {
    /// `None` until usable ones have been read. No route is built before that.
    settings: Option<Arc<Settings>>,
    has_unusable_settings: bool,
    /// The Ingresses that have had no usable settings to be built with. The ports stay closed until
    /// there are none, as the paths of one would fall through to the rules of another.
    withheld: BTreeSet<ObjectName>,

    claims: BTreeMap<ObjectName, Arc<Claims>>,
    claims_by_host: Claimants<Arc<str>>,
    claims_by_backend: Claimants<BackendRef>,
    canaries_by_host: BTreeMap<Arc<str>, Vec<CanaryLink>>,
    /// Pairs of a backend and a host that links a canary to it.
    canary_hosts: BTreeSet<(BackendRef, Arc<str>)>,

    /// Those of the ConfigMaps of services, of the ConfigMap's snippet, and of each Ingress's.
    streams: Streams,
    shared_streams: Streams,
    own_streams: BTreeMap<Seniority, Streams>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Unit {
    Settings,
    Streams,
    Host(Arc<str>),
    Backend(BackendRef),
}

pub(crate) enum IngressClaims {
    Compiled(Box<Claims>),
    /// The Ingress is this dialect's, and there have never been usable settings.
    Withheld,
}

pub(crate) enum UnitResult {
    Settings(Box<Settings>),
    Streams(Streams),
    Host(Arc<str>, Option<Arc<Host>>, Vec<CanaryLink>),
    Backend(BackendId, Option<Box<Backend>>),
}

/// The Ingresses that name each key, oldest first.
struct Claimants<K>(BTreeMap<K, Vec<Arc<Claims>>>);

struct NginxAdvice;

impl Dialect for Nginx {
    type Unit = Unit;
    type Claims = IngressClaims;
    type Built = UnitResult;

    const ADVICE: &'static dyn Advice = &NginxAdvice;
    const SHARES_ADDRESS: bool = true;
    const VOCABULARY: Option<Vocabulary> = Some(Vocabulary::IngressNginx);

    fn first_units() -> Vec<Unit> {
        vec![Unit::Settings, Unit::Streams]
    }

    fn precedes_claims(unit: &Unit) -> bool {
        *unit == Unit::Settings
    }

    fn describe(unit: &Unit) -> FieldPath {
        match unit {
            Unit::Host(name) => FieldPath::label(format_args!("host {name}")),
            _ => FieldPath::label("routes"),
        }
    }

    fn claims(
        &self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<IngressClaims> {
        match &self.settings {
            Some(settings) => {
                let claims =
                    claims(name, ingress, context, settings, Acceptance::Served, diagnoses)?;
                Some(IngressClaims::Compiled(Box::new(claims)))
            }
            None if self.is_withheld(name, ingress, context) => Some(IngressClaims::Withheld),
            None => None,
        }
    }

    fn refuse(
        &self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
    ) -> Option<IngressClaims> {
        let bare = ingress.with_only(&PLACING.map(|key| context.options.annotation(key)));
        let settings = self.settings.as_ref()?;
        let claims = claims(name, &bare, context, settings, Acceptance::Refusing, &mut Vec::new())?;
        Some(IngressClaims::Compiled(Box::new(claims)))
    }

    fn build(
        &self,
        unit: &Unit,
        context: &Context,
        environment: &Environment,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<UnitResult> {
        Some(match unit {
            Unit::Settings => UnitResult::Settings(Box::new(Settings::read(context, diagnoses))),
            Unit::Streams => {
                let taken = environment.taken_ports(context.reads);
                let snippet = self.settings.as_ref().and_then(|it| it.snippets.stream.as_ref());
                let clients = snippet.and_then(|snippet| snippet.outer.clients.as_ref());
                UnitResult::Streams(streams(context, taken, clients, diagnoses))
            }
            Unit::Host(name) => {
                let settings = self.settings.as_ref()?;
                let claimants = self.claims_by_host.of(name);
                let (host, canaries) = host(name, claimants, context, settings, diagnoses);
                UnitResult::Host(name.clone(), host.map(Arc::new), canaries)
            }
            Unit::Backend(reference) => {
                let claimants = self.claims_by_backend.of(reference);
                let canaries = self.canaries_of(reference);
                let backend = backend(reference, claimants, canaries, context, diagnoses);
                UnitResult::Backend(reference.id(), backend.map(Box::new))
            }
        })
    }

    fn install_claims(
        &mut self,
        name: &ObjectName,
        claims: Option<IngressClaims>,
        installer: &mut Installer<Unit>,
    ) -> Option<Input> {
        self.withheld.remove(name);
        if let Some(old) = self.claims.remove(name) {
            self.index(&old, false, installer);
        }
        match claims? {
            IngressClaims::Withheld => {
                self.withheld.insert(name.clone());
                None
            }
            IngressClaims::Compiled(claims) => {
                let claims = Arc::<Claims>::from(claims);
                self.index(&claims, true, installer);
                self.claims.insert(name.clone(), claims.clone());
                Some(claims.fingerprint)
            }
        }
    }

    fn install(&mut self, built: UnitResult, installer: &mut Installer<Unit>) {
        match built {
            UnitResult::Settings(settings) => self.install_settings(settings, installer),
            UnitResult::Streams(streams) => self.streams = streams,
            UnitResult::Host(name, host, canaries) => {
                installer.output.set_host(name.clone(), host);
                self.install_canaries(name, canaries, installer);
            }
            UnitResult::Backend(id, backend) => {
                installer.output.set_backend(&id, backend.map(|backend| *backend));
            }
        }
    }

    fn publish(&self, options: &Options, output: &Output, publication: &mut Publication) {
        publication.has_unusable_settings |= self.has_unusable_settings;
        match &self.settings {
            Some(settings) if self.withheld.is_empty() => {
                publication.can_serve = true;
                publication.default_settings = Some(settings.proxy.clone());
                publication.settings_fingerprint = Some(settings.fingerprint);
                let own = self.own_streams.values().flatten();
                let streams = self.streams.iter().chain(&self.shared_streams).chain(own);
                listen::listen(
                    &settings.values.config,
                    options,
                    &output.hosts,
                    &Vec::from_iter(streams),
                    &mut publication.ports,
                );
            }
            _ => {
                publication.withholds_routes |=
                    !self.withheld.is_empty() || !self.streams.is_empty();
                // Replicas that have working settings must place load balancers as this one does.
                for stream in &self.streams {
                    publication.ports.reserve(stream.port);
                }
            }
        }
    }

    fn admit(&self, name: &ObjectName, ingress: &Ingress, context: &Context) -> Admission {
        match &self.settings {
            Some(settings) => {
                admit(name, ingress, context, settings, |host| self.claims_by_host.of(host))
            }
            None if self.is_withheld(name, ingress, context) => {
                let denial = "narthex cannot use its ConfigMap, so it cannot judge or serve this Ingress. Mend what its log names.";
                Admission { denials: vec![denial.into()], warnings: Vec::new() }
            }
            None => Admission::default(),
        }
    }

    fn annotation_without_effect(name: &str, options: &Options) -> Option<&'static str> {
        let key = name.strip_prefix(&options.annotations_prefix)?.strip_prefix('/')?;
        annotations::TABLE.why_without_effect(key)
    }

    fn setting_without_effect(
        map: &ObjectName,
        key: &str,
        options: &Options,
    ) -> Option<&'static str> {
        config_map::TABLE
            .why_without_effect(key)
            .filter(|_| options.configmap.as_ref() == Some(map))
    }
}

impl Nginx {
    /// Whether an Ingress would be served if the ConfigMap were usable. Call it only without settings.
    fn is_withheld(&self, name: &ObjectName, ingress: &Ingress, context: &Context) -> bool {
        let mut unheard = Vec::new();
        let report = &mut Report::new(Subject::ingress(name.clone()), &mut unheard);
        self.has_unusable_settings && is_ours(name, ingress, context, report)
    }

    fn install_settings(&mut self, settings: Box<Settings>, installer: &mut Installer<Unit>) {
        self.has_unusable_settings = settings.is_unusable();
        let is_applied = !settings.is_unusable() || installer.options.is_dry_run;
        if !is_applied && self.settings.is_some() {
            // Working settings outlast a broken replacement, those of the process too.
            return;
        }
        installer.output.new_process_settings = Some(settings.process.clone());
        installer.output.are_claims_outdated = true;
        if is_applied {
            self.shared_streams = match &settings.snippets.stream {
                Some(snippet) => streams::of_snippet(snippet, None, &settings, installer.options),
                None => Streams::new(),
            };
            installer.schedule(Unit::Streams);
            self.settings = Some(settings.into());
            installer.output.route_defaults.clone_from(&self.settings);
            installer.schedule(Unit::Host("".into()));
            if let Some(backend) = default_backend(installer.options) {
                installer.schedule(Unit::Backend(backend));
            }
        }
    }

    /// Adds claims to those on their hosts and backends, or takes them away.
    fn index(&mut self, claims: &Arc<Claims>, is_current: bool, installer: &mut Installer<Unit>) {
        if let (Some(snippet), Some(settings)) = (&claims.snippets.stream, &self.settings) {
            self.own_streams.remove(&claims.seniority);
            if is_current && claims.rejections.is_empty() {
                let own =
                    streams::of_snippet(snippet, Some(claims.name()), settings, installer.options);
                self.own_streams.insert(claims.seniority.clone(), own);
            }
        }
        for host in claims.host_names() {
            self.claims_by_host.set(&host, claims, is_current);
            installer.schedule(Unit::Host(host));
        }
        for backend in claims.backend_refs() {
            self.claims_by_backend.set(backend, claims, is_current);
            installer.schedule(Unit::Backend(backend.clone()));
        }
    }

    fn install_canaries(
        &mut self,
        host: Arc<str>,
        links: Vec<CanaryLink>,
        installer: &mut Installer<Unit>,
    ) {
        for CanaryLink { main, .. } in self.canaries_by_host.remove(&host).unwrap_or_default() {
            installer.schedule(Unit::Backend(main.clone()));
            self.canary_hosts.remove(&(main, host.clone()));
        }
        for CanaryLink { main, .. } in &links {
            installer.schedule(Unit::Backend(main.clone()));
            self.canary_hosts.insert((main.clone(), host.clone()));
        }
        if !links.is_empty() {
            self.canaries_by_host.insert(host, links);
        }
    }

    fn canaries_of(&self, backend: &BackendRef) -> impl Iterator<Item = &CanaryLink> {
        self.canary_hosts
            .range((backend.clone(), "".into())..)
            .take_while(move |(main, _)| main == backend)
            .filter_map(|(_, host)| self.canaries_by_host.get(host))
            .flatten()
            .filter(move |link| link.main == *backend)
    }
}

impl<K> Default for Claimants<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Claimants<K> {
    fn of(&self, key: &K) -> &[Arc<Claims>] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn set(&mut self, key: &K, claims: &Arc<Claims>, is_claimant: bool) {
        let claimants = self.0.entry(key.clone()).or_insert_with(|| Vec::with_capacity(1));
        match claimants.binary_search_by(|other| other.seniority.cmp(&claims.seniority)) {
            Err(at) if is_claimant => claimants.insert(at, claims.clone()),
            Ok(at) if !is_claimant => drop(claimants.remove(at)),
            _ => {}
        }
        if claimants.is_empty() {
            self.0.remove(key);
        }
    }
}

impl Advice for NginxAdvice {
    fn read_timeout(&self, options: &Options) -> String {
        options.annotation("proxy-read-timeout")
    }

    fn other_protocol(&self, _: &RouteEndpoint, spoken: WireProtocol, options: &Options) -> String {
        format!("Set {}: {}", options.annotation("backend-protocol"), backend_protocol_for(spoken))
    }

    fn backend_tls(&self, fault: &TlsFault, options: &Options) -> String {
        let secret = options.annotation("proxy-ssl-secret");
        let name = options.annotation("proxy-ssl-name");
        match fault {
            TlsFault::WantsCertificate => {
                format!("Put a certificate that the pod accepts into the Secret of {secret}")
            }
            TlsFault::UnknownName => {
                format!("Turn proxy-ssl-server-name on, and put the pod's name into {name}")
            }
            _ => format!(
                "Put the pod's name into {name}, and its authority into the Secret of {secret}"
            ),
        }
    }

    fn strip_prefix(&self, prefix: &str, _: &RouteEndpoint, options: &Options) -> String {
        let regex = options.annotation("use-regex");
        let target = options.annotation("rewrite-target");
        format!(
            "write path: {prefix}(/|$)(.*) with pathType: ImplementationSpecific and add {regex}: \"true\" and {target}: /$2 as annotations. That rewrites all paths of an Ingress, so move any others to one with the same guards"
        )
    }
}
