//! What one Ingress asks for. Whether it gets it is settled for each host and each backend.

use std::array;
use std::cmp::Reverse;
use std::fmt;
use std::sync::{Arc, LazyLock};

use narthex_model::{
    Action, Alias, BackendTls, Diagnosis, Encryption, FieldPath, HostCertificate, ObjectName,
    PathRank, Provenance, Rank, Reason, Route, Step, Subject, Template, field,
};

use super::canary::CanaryClaim;
use super::host_tls::HostTls;
use super::inspect;
use super::own_guards::OwnGuards;
use crate::incremental::Input;
use crate::keys::Source;
use crate::nginx_lang::annotations::{AnnotationReader, ParsedAnnotations};
use crate::nginx_routes::acme;
use crate::nginx_routes::budget::Budget;
use crate::nginx_routes::features::{Annotated, Balancing, Features, RouteBuilder, SignIn};
use crate::nginx_routes::health_checks;
use crate::nginx_routes::owner::OwnerKind;
use crate::nginx_routes::settings::Settings;
use crate::nginx_routes::snippets::Snippets;
use crate::objects::{Ingress, IngressBackend, PathKind};
use crate::report::{Acceptance, Finding, REFUSAL, Report};
use crate::shared::{
    BackendRef, Context, OWN_PREFIX, Referrer, certificate_for, is_ours, read_certificate,
};

/// Every route keeps the field of its backend. Those of an Ingress's first rules and paths are made
/// once, so most routes share theirs.
static FIRST_BACKEND_FIELDS: LazyLock<[[FieldPath; 16]; 4]> =
    LazyLock::new(|| array::from_fn(|rule| array::from_fn(|path| backend_field(rule, path))));

pub(crate) struct Claims {
    pub(crate) seniority: Seniority,
    pub(crate) fingerprint: Input,
    /// Something that guards or steers its traffic cannot be applied.
    pub(crate) refuses: bool,
    /// Why the webhook would deny it.
    pub(crate) rejections: Vec<String>,
    pub(crate) hosts: Vec<HostClaim>,
    /// The claim on requests to its hosts that match no path, if it is the oldest Ingress there.
    /// `None` if its own paths leave no such request.
    pub(crate) root: Option<PathClaim>,
    /// It has a default backend and no rules, and so offers `root` to any host.
    pub(crate) is_catch_all: bool,
    pub(crate) whole_host: WholeHost,
    pub(crate) guards: OwnGuards,
    /// Its pods may be spoken to in TLS.
    pub(crate) speaks_tls: bool,
    /// How many routes its paths make, each of which inherits from a server snippet.
    pub(crate) route_count: usize,
    /// What it would take with its paths as patterns, if that is beyond its budget.
    pub(crate) excess_as_patterns: Option<usize>,
    pub(crate) snippets: Snippets,
    pub(crate) annotated: Annotated,
    pub(crate) balancing: Balancing,
    pub(crate) health: Option<Box<health_checks::CheckSpec>>,
    pub(crate) sign_in: Option<Box<SignIn>>,
    /// A canary has no rules of its own. Its paths tell whose traffic it shares.
    pub(crate) canary: Option<Box<CanaryClaim>>,
    pub(crate) backends: Vec<BackendUse>,
}

/// The oldest Ingress sorts first, and of two as old, the one with the greater name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Seniority(i64, Reverse<ObjectName>);

/// What reaches beyond the Ingress's own paths.
pub(crate) struct WholeHost {
    pub(crate) aliases: Vec<Alias>,
    pub(crate) www_redirect: Option<Provenance>,
    pub(crate) app_root: Option<Box<Step>>,
    /// What goes before the path in the redirect that adds a final slash.
    pub(crate) redirect_base: Template,
    pub(crate) tls: Box<HostTls>,
    pub(crate) backend_tls: Option<Arc<BackendTls>>,
}

pub(crate) struct HostClaim {
    pub(crate) name: Arc<str>,
    pub(crate) certificate: Option<HostCertificate>,
    pub(crate) paths: Vec<PathClaim>,
}

pub(crate) struct PathClaim {
    pub(crate) is_exact: bool,
    /// It turns every path of its host into a regular expression.
    pub(crate) needs_regex: bool,
    /// It is not among `no-auth-locations`.
    pub(crate) asks_for_credentials: bool,
    pub(crate) place: BackendPlace,
    pub(crate) backend: Option<BackendRef>,
    pub(crate) route: Arc<Route>,
}

/// The first place that names a backend.
pub(crate) struct BackendUse {
    pub(crate) backend: BackendRef,
    pub(crate) place: BackendPlace,
    /// What follows if it has no endpoints, unless nothing does.
    pub(crate) if_empty: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BackendPlace {
    Path {
        rule: usize,
        path: usize,
    },
    DefaultBackend,
    /// The annotation `default-backend`.
    FallbackBackend,
}

/// `None` if the Ingress is not ours to serve. It fares no better than `at_best`.
pub(crate) fn claims(
    name: &ObjectName,
    ingress: &Ingress,
    context: &Context,
    settings: &Settings,
    at_best: Acceptance,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Claims> {
    let report = &mut Report::new(Subject::ingress(name.clone()), diagnoses);
    if !is_ours(name, ingress, context, report) {
        return None;
    }
    if let Some(finding) = inspect::forbidden_catch_all(ingress, context.options) {
        report.add(field!(spec.defaultBackend), finding);
        return None;
    }
    let ParsedAnnotations { annotations, names, mut findings } =
        read_annotations(name, ingress, context, settings);
    let mut budget = Budget::of(ingress, &annotations, context.options);
    let (snippets, faults) = Snippets::of_annotations(
        OwnerKind::Ingress,
        name,
        &annotations,
        &names,
        settings,
        context.options,
        &mut budget,
    );
    budget.pay_for_copies(name, &annotations, context);
    for (key, finding, acceptance) in faults {
        findings.push((context.options.annotation_field(key), finding.with_acceptance(acceptance)));
    }
    for (field, finding) in inspect::suspect_paths(ingress, context.options).chain(budget.excess())
    {
        findings.push((field, finding.with_acceptance(Acceptance::Rejected)));
    }
    let mut acceptance = at_best;
    let mut rejections = Vec::new();
    for (field, finding) in findings {
        acceptance = acceptance.max(finding.acceptance);
        if finding.acceptance == Acceptance::Rejected {
            rejections.push(format!("{field}: {}. {}.", finding.problem, finding.fix));
        }
        report.add(field, finding);
    }

    let own = Source::annotations(&ingress.annotations, OWN_PREFIX, FieldPath::default());
    let health = health_checks::read(own, annotations.backend_protocol, report).map(Box::new);
    let mut builder = RouteBuilder {
        kind: OwnerKind::Ingress,
        name,
        annotations: &annotations,
        snippets: &snippets,
        names: &names,
        settings,
        context,
        report,
        acceptance,
    };
    let entries = ingress.annotations.iter().map(|(name, text)| (name, text));
    let sign_in = builder.sign_in(entries, field!(metadata.annotations), OWN_PREFIX);
    let features = builder.features(sign_in);
    builder.report_tls_gaps();
    let guards = builder.own_guards(ingress, features.sign_in.is_some());
    builder.check_cookie_path(ingress);
    let tls = builder.host_tls(ingress);
    let canary = builder.canary(&features, &guards, &tls).map(Box::new);
    let whole_host = WholeHost {
        aliases: annotations.server_alias.0.clone(),
        www_redirect: if annotations.from_to_www_redirect {
            Some(builder.by("from-to-www-redirect"))
        } else {
            None
        },
        app_root: builder.app_root().map(Box::new),
        redirect_base: builder.redirect_base(),
        tls: Box::new(tls),
        backend_tls: features.forward.tls.clone(),
    };
    let fingerprint = ingress.fingerprint(name);
    let mut paths =
        Paths { builder, features, fingerprint, created: ingress.created, backends: Vec::new() };
    let hosts = paths.hosts(ingress);
    let (root, is_catch_all) = paths.root(ingress, &hosts);
    let Paths { builder, features, backends, .. } = paths;
    Some(Claims {
        seniority: Seniority(ingress.created, Reverse(name.clone())),
        fingerprint,
        refuses: builder.acceptance != Acceptance::Served,
        rejections,
        hosts,
        root,
        is_catch_all,
        whole_host,
        balancing: builder.balancing(),
        health,
        sign_in: features.sign_in.map(Box::new),
        canary,
        guards,
        speaks_tls: features.forward.encryption != Encryption::None,
        route_count: budget.paths.saturating_mul(snippets.routes_for_each_path()),
        excess_as_patterns: budget.excess_as_patterns(),
        backends,
        annotated: features.annotated,
        snippets,
    })
}

pub(crate) fn read_annotations(
    name: &ObjectName,
    ingress: &Ingress,
    context: &Context,
    settings: &Settings,
) -> ParsedAnnotations {
    let reader = AnnotationReader {
        owner: name,
        refusal: REFUSAL,
        defaults: &settings.values.annotations,
        names: &settings.values.names,
        policy: &settings.values.policy,
        options: context.options,
    };
    let map = ingress.annotations.iter().map(|(key, text)| (key.as_str(), text.as_str()));
    reader.read(map, field!(metadata.annotations), &context.options.annotation(""))
}

struct Paths<'a, 'r> {
    builder: RouteBuilder<'a, 'r>,
    features: Features,
    fingerprint: Input,
    created: i64,
    backends: Vec<BackendUse>,
}

impl Paths<'_, '_> {
    fn hosts(&mut self, ingress: &Ingress) -> Vec<HostClaim> {
        let RouteBuilder { name, context, report, .. } = &mut self.builder;
        let mut certificates = Vec::new();
        for (entry, tls) in ingress.tls.iter().enumerate() {
            let field = field!(spec.tls[entry].secretName);
            let secret = tls.secret.as_ref().map(|secret| name.sibling(secret));
            certificates.push(secret.and_then(|secret| {
                read_certificate(Referrer::Confined(name), &secret, &field, context, report)
            }));
        }
        let mut hosts: Vec<HostClaim> = Vec::with_capacity(ingress.rules.len());
        for (rule_index, rule) in ingress.rules.iter().enumerate() {
            let mut paths = Vec::with_capacity(rule.paths.len());
            for (index, path) in rule.paths.iter().enumerate() {
                let place = BackendPlace::Path { rule: rule_index, path: index };
                let text = if path.path.is_empty() { "/" } else { &path.path };
                let Some(backend) = self.backend(&path.backend, text, place) else { continue };
                paths.push(self.path(text, path.kind == PathKind::Exact, Some(backend), place));
            }
            if self.builder.annotations.ssl_passthrough {
                speak_tls_to_root_backend(&mut paths);
            }
            match hosts.iter_mut().find(|host| *host.name == rule.host) {
                Some(host) => host.paths.append(&mut paths),
                None => {
                    let certificate =
                        certificate_for(&rule.host, ingress, &certificates, self.builder.report);
                    hosts.push(HostClaim { name: rule.host.as_str().into(), certificate, paths });
                }
            }
        }
        hosts
    }

    /// The claim on `/`, and whether it is made on any host.
    fn root(&mut self, ingress: &Ingress, hosts: &[HostClaim]) -> (Option<PathClaim>, bool) {
        if let Some(backend) = self.builder.fallback_backend() {
            self.note_use(
                backend,
                "/",
                BackendPlace::FallbackBackend,
                "the controller's default backend, or a 503, takes its place",
            );
        }
        let place = BackendPlace::DefaultBackend;
        let backend =
            ingress.default_backend.as_ref().and_then(|backend| self.backend(backend, "/", place));
        if backend.is_none() && hosts.iter().all(|host| host.paths.iter().any(PathClaim::is_root)) {
            return (None, false);
        }
        if !ingress.rules.is_empty() || backend.is_none() {
            return (Some(self.path("/", false, backend, place)), false);
        }
        let route =
            self.placed(self.builder.unsteered_route(&self.features, "/", backend.as_ref()), place);
        let asks_for_credentials = self.builder.asks_for_credentials("/");
        let claim = PathClaim {
            is_exact: false,
            needs_regex: false,
            asks_for_credentials,
            place,
            backend,
            route,
        };
        (Some(claim), true)
    }

    fn path(
        &self,
        path: &str,
        is_exact: bool,
        backend: Option<BackendRef>,
        place: BackendPlace,
    ) -> PathClaim {
        let builder = &self.builder;
        let needs_regex = builder.annotations.use_regex || builder.rewrite_target(path).is_some();
        let mut route = builder.route(&self.features, path, backend.as_ref());
        route.rank = Rank {
            path: match place {
                BackendPlace::Path { .. } if needs_regex => PathRank::of_pattern(path),
                BackendPlace::Path { .. } if is_exact => PathRank::Exact,
                BackendPlace::Path { .. } => PathRank::of_prefix(path),
                BackendPlace::DefaultBackend | BackendPlace::FallbackBackend => PathRank::Implied,
            },
            is_working: builder.acceptance == Acceptance::Served,
            created: Reverse(self.created),
            spans_hosts: false,
        };
        let route = if backend.is_some() { self.placed(route, place) } else { Arc::new(route) };
        let asks_for_credentials = builder.asks_for_credentials(path);
        PathClaim { is_exact, needs_regex, asks_for_credentials, place, backend, route }
    }

    fn placed(&self, mut route: Route, place: BackendPlace) -> Arc<Route> {
        route.origin.field = place.backend_field();
        route.origin.id = self.fingerprint.route_id(&route.origin.field);
        Arc::new(route)
    }

    fn backend(
        &mut self,
        backend: &IngressBackend,
        path: &str,
        place: BackendPlace,
    ) -> Option<BackendRef> {
        let IngressBackend::Service { name, port } = backend else {
            let problem = "only a Service can be a backend, so this one is skipped";
            let finding = Finding::new(
                Reason::UnsupportedBackend,
                problem,
                "Name a Service and its port under service",
            );
            self.builder.report.add(place.backend_field(), finding);
            return None;
        };
        let annotations = self.builder.annotations;
        let if_empty = match (annotations.canary, &annotations.default_backend) {
            (true, _) => "this canary gets no traffic",
            (false, Some(_)) => "its requests go to default-backend",
            (false, None) => "its requests get 503",
        };
        let backend =
            BackendRef { service: self.builder.name.sibling(name), port: Some(port.clone()) };
        self.note_use(backend.clone(), path, place, if_empty);
        Some(backend)
    }

    fn note_use(
        &mut self,
        backend: BackendRef,
        path: &str,
        place: BackendPlace,
        if_empty: &'static str,
    ) {
        let is_catch_all =
            place == BackendPlace::DefaultBackend && self.builder.acceptance == Acceptance::Served;
        let is_spared =
            self.builder.acceptance != Acceptance::Served && acme::is_challenge_path(path);
        if (self.builder.forwards() || is_catch_all || is_spared)
            && !self.backends.iter().any(|known| known.backend == backend)
        {
            self.backends.reserve_exact(1);
            let if_empty =
                if self.builder.snippets.always_answer() { None } else { Some(if_empty) };
            self.backends.push(BackendUse { backend, place, if_empty });
        }
    }
}

/// The pods of a passthrough host speak TLS, also to a request that came as plain HTTP.
fn speak_tls_to_root_backend(paths: &mut [PathClaim]) {
    let root =
        paths.iter().find(|claim| claim.path() == "/").and_then(|claim| claim.backend.clone());
    for claim in paths.iter_mut().filter(|claim| claim.backend == root) {
        if let Action::Forward(forward) = &mut Arc::make_mut(&mut claim.route).action {
            forward.encryption = Encryption::Tls;
        }
    }
}

impl Claims {
    pub(crate) fn name(&self) -> &ObjectName {
        &self.seniority.1.0
    }

    pub(crate) fn host_names(&self) -> impl Iterator<Item = Arc<str>> {
        let catch_all = if self.is_catch_all { Some("".into()) } else { None };
        self.hosts.iter().map(|host| host.name.clone()).chain(catch_all)
    }

    pub(crate) fn host(&self, name: &str) -> Option<&HostClaim> {
        self.hosts.iter().find(|host| *host.name == *name)
    }

    pub(crate) fn backend_refs(&self) -> impl Iterator<Item = &BackendRef> {
        self.backends.iter().map(|used| &used.backend)
    }
}

impl PathClaim {
    pub(crate) fn path(&self) -> &str {
        &self.route.origin.path
    }

    /// Whether it takes every request that no other path does.
    pub(crate) fn is_root(&self) -> bool {
        !self.is_exact && self.path() == "/"
    }
}

impl BackendPlace {
    pub(crate) fn field(self) -> FieldPath {
        match self {
            Self::Path { rule, path } => field!(spec.rules[rule].http.paths[path]),
            Self::DefaultBackend => field!(spec.defaultBackend),
            Self::FallbackBackend => FieldPath::label("default-backend"),
        }
    }

    pub(crate) fn backend_field(self) -> FieldPath {
        match self {
            Self::Path { rule, path } => {
                let shared = FIRST_BACKEND_FIELDS.get(rule).and_then(|paths| paths.get(path));
                shared.cloned().unwrap_or_else(|| backend_field(rule, path))
            }
            Self::DefaultBackend | Self::FallbackBackend => self.field(),
        }
    }
}

fn backend_field(rule: usize, path: usize) -> FieldPath {
    BackendPlace::Path { rule, path }.field().child("backend")
}

impl fmt::Display for BackendPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field().fmt(f)
    }
}
