//! What one Ingress asks for. Whether it gets it is settled for each host.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use narthex_model::{Diagnosis, HostCertificate, ObjectName, Reason, Route, Subject};

use super::Settings;
use super::route::Routes;
use super::tables::Annotations;
use crate::ingress::{BackendRef, Context, certificate_for, is_ours, read_certificate};
use crate::objects::{Ingress, IngressBackend, PathKind};
use crate::report::{Finding, Report};

pub(crate) struct Claims {
    pub(crate) seniority: Seniority,
    /// Something that guards or steers its traffic cannot be applied.
    pub(super) refuses: bool,
    pub(super) hosts: Vec<HostClaim>,
    /// For requests to its hosts that match no path, if it is the oldest Ingress there.
    pub(super) root: PathClaim,
    /// It has a default backend and no rules, and so offers `root` to any host.
    pub(super) is_catch_all: bool,
    /// Each with the first place that names it.
    backends: Vec<(BackendRef, Place)>,
}

/// The oldest Ingress sorts first, and of two as old, the one with the greater name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Seniority(i64, Reverse<ObjectName>);

pub(super) struct HostClaim {
    pub(super) name: Arc<str>,
    pub(super) certificate: Option<HostCertificate>,
    pub(super) paths: Vec<PathClaim>,
}

pub(super) struct PathClaim {
    pub(super) is_exact: bool,
    /// It turns every path of its host into a regular expression.
    pub(super) needs_regex: bool,
    pub(super) place: Place,
    pub(super) route: Arc<Route>,
}

/// Where in an Ingress a backend is named.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Path { rule: usize, path: usize },
    DefaultBackend,
}

/// `None` if the Ingress is not ours to serve.
pub(crate) fn claims(
    name: &ObjectName,
    context: &Context,
    settings: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Claims> {
    let ingress = context.store.ingresses.get(name, context.reads)?;
    let report = &mut Report::new(Subject::Ingress(name.clone()), diagnoses);
    if !is_ours(ingress, context, report) {
        return None;
    }
    if context.options.disable_catch_all && ingress.default_backend.is_some() {
        let problem = "the controller runs with --disable-catch-all, so this Ingress is not served";
        let fix = "Replace the default backend with a rule for the path /";
        report.add("spec.defaultBackend", Finding::new(Reason::UnsupportedBackend, problem, fix));
        return None;
    }
    let (annotations, refuses) = Annotations::read(name, ingress, context, settings, report);
    let routes = Routes { ingress: Some(name), annotations: &annotations, settings, refuses };
    let mut builder = Builder { name, routes, backends: Vec::new(), report };

    let default_backend = ingress.default_backend.as_ref();
    let default_backend = default_backend.and_then(|b| builder.backend(b, Place::DefaultBackend));
    let is_catch_all = ingress.rules.is_empty() && default_backend.is_some();
    let root = if is_catch_all {
        let route = Arc::new(builder.routes.catch_all(default_backend.as_ref()));
        PathClaim { is_exact: false, needs_regex: false, place: Place::DefaultBackend, route }
    } else {
        builder.path("/", false, default_backend.as_ref(), Place::DefaultBackend)
    };
    let hosts = builder.hosts(ingress, context);
    let seniority = Seniority(ingress.created, Reverse(name.clone()));
    Some(Claims { seniority, refuses, hosts, root, is_catch_all, backends: builder.backends })
}

struct Builder<'a, 'r> {
    name: &'a ObjectName,
    routes: Routes<'a>,
    backends: Vec<(BackendRef, Place)>,
    report: &'a mut Report<'r>,
}

impl Builder<'_, '_> {
    fn hosts(&mut self, ingress: &Ingress, context: &Context) -> Vec<HostClaim> {
        let mut certificates = Vec::new();
        for (entry, tls) in ingress.tls.iter().enumerate() {
            let field = format!("spec.tls[{entry}].secretName");
            let secret = tls.secret.as_ref().map(|secret| self.name.sibling(secret));
            certificates
                .push(secret.and_then(|s| read_certificate(&s, &field, context, self.report)));
        }
        let mut hosts: Vec<HostClaim> = Vec::with_capacity(ingress.rules.len());
        for (rule_index, rule) in ingress.rules.iter().enumerate() {
            let mut paths = Vec::with_capacity(rule.paths.len());
            for (index, path) in rule.paths.iter().enumerate() {
                let place = Place::Path { rule: rule_index, path: index };
                let Some(backend) = self.backend(&path.backend, place) else { continue };
                let text = if path.path.is_empty() { "/" } else { &path.path };
                paths.push(self.path(text, path.kind == PathKind::Exact, Some(&backend), place));
            }
            match hosts.iter_mut().find(|host| *host.name == rule.host) {
                Some(host) => host.paths.append(&mut paths),
                None => {
                    let certificate =
                        certificate_for(&rule.host, ingress, &certificates, self.report);
                    hosts.push(HostClaim { name: rule.host.as_str().into(), certificate, paths });
                }
            }
        }
        hosts
    }

    fn path(
        &self,
        path: &str,
        is_exact: bool,
        backend: Option<&BackendRef>,
        place: Place,
    ) -> PathClaim {
        let route = Arc::new(self.routes.route(path, backend));
        PathClaim { is_exact, needs_regex: self.routes.needs_regex(path), place, route }
    }

    fn backend(&mut self, backend: &IngressBackend, place: Place) -> Option<BackendRef> {
        let IngressBackend::Service { name, port } = backend else {
            let problem = "only a Service can be a backend, so this one is skipped";
            let fix = "Name a Service and its port under service";
            let finding = Finding::new(Reason::UnsupportedBackend, problem, fix);
            self.report.add(place.backend_field(), finding);
            return None;
        };
        let backend = BackendRef { service: self.name.sibling(name), port: Some(port.clone()) };
        if self.routes.forwards() && !self.backends.iter().any(|(known, _)| *known == backend) {
            self.backends.push((backend.clone(), place));
        }
        Some(backend)
    }
}

impl Claims {
    pub(super) fn name(&self) -> &ObjectName {
        &self.seniority.1.0
    }

    pub(crate) fn host_names(&self) -> impl Iterator<Item = Arc<str>> {
        let catch_all = self.is_catch_all.then(|| "".into());
        self.hosts.iter().map(|host| host.name.clone()).chain(catch_all)
    }

    pub(super) fn host(&self, name: &str) -> Option<&HostClaim> {
        self.hosts.iter().find(|host| *host.name == *name)
    }

    pub(crate) fn backend_refs(&self) -> impl Iterator<Item = &BackendRef> {
        self.backends.iter().map(|(backend, _)| backend)
    }

    pub(super) fn field_naming(&self, backend: &BackendRef) -> Option<String> {
        let (_, place) = self.backends.iter().find(|(named, _)| named == backend)?;
        Some(format!("{}.service", place.backend_field()))
    }
}

impl PathClaim {
    pub(super) fn path(&self) -> &str {
        &self.route.origin.path
    }
}

impl Place {
    fn backend_field(self) -> String {
        match self {
            Self::Path { .. } => format!("{self}.backend"),
            Self::DefaultBackend => self.to_string(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path { rule, path } => write!(f, "spec.rules[{rule}].http.paths[{path}]"),
            Self::DefaultBackend => f.write_str("spec.defaultBackend"),
        }
    }
}
