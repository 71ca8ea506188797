//! The rules that stand for a host's paths on one of its listeners.

use narthex_model::{Action, Encryption, ObjectKind, ObjectName, ObjectRef};

use super::api::{Filter, HeaderMatch, Match, MatchKind, PathMatch};
use super::keys::{self, Group, Keys};
use super::sources::{Source, Sources};
use super::{canary, standard};
use crate::dialects::nginx::{Candidate, Role};
use crate::shared::BackendRef;

/// The rules for one path. They stay in one route, where their order counts.
#[derive(Clone, PartialEq)]
pub(super) struct PathPlan {
    pub(super) ingress: ObjectName,
    pub(super) filters: Vec<Filter>,
    pub(super) settings: Keys,
    /// The settings are the Ingress's, and not made up for a redirect.
    pub(super) is_own: bool,
    /// What the settings name.
    pub(super) references: Vec<ObjectRef>,
    pub(super) rules: Vec<(Match, Vec<Share>)>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Share {
    pub(super) service: ObjectName,
    pub(super) port: u16,
    pub(super) weight: u32,
}

/// One listener of a host.
pub(super) struct Planner<'a> {
    pub(super) sources: &'a Sources<'a>,
    pub(super) host: &'a str,
    /// The Ingress whose `proxy-ssl-*` hold for those that have none.
    pub(super) tls_lender: Option<&'a Source<'a>>,
    pub(super) is_tls: bool,
    pub(super) has_certificate: bool,
    /// What every match demands.
    pub(super) header: Option<HeaderMatch>,
}

impl Planner<'_> {
    pub(super) fn plan(&self, matches: &[(PathMatch, Role)]) -> Result<Vec<PathPlan>, String> {
        let app_root = self.app_root(matches);
        let mut plans = Vec::from_iter(app_root.clone());
        for (path, role) in matches {
            if app_root.is_some() && *path == exact_root() {
                continue;
            }
            match *role {
                Role::Path(candidate) => plans.extend(self.path(path, candidate)?),
                Role::Slash(candidate) => plans.push(self.slash(path, candidate)),
                Role::Default | Role::Probe | Role::Refusal => {}
            }
        }
        Ok(collapsed(plans))
    }

    /// It drops the query, which a RequestRedirect filter cannot.
    fn app_root(&self, matches: &[(PathMatch, Role)]) -> Option<PathPlan> {
        let asking = matches.iter().filter_map(|(_, role)| match role {
            Role::Path(path) if path.owner.whole_host.app_root.is_some() => Some(path),
            _ => None,
        });
        let deciding = asking.max_by_key(|path| (path.claim.path().len(), path.claim.path()))?;
        let source = self.sources.of(deciding.owner);
        let root =
            source.ingress.annotation(&self.sources.context.options.annotation("app-root"))?;
        let settings = Keys::from([
            ("permanent-redirect".into(), format!("$scheme://$http_host{}", root.trim())),
            ("permanent-redirect-code".into(), "302".into()),
        ]);
        Some(PathPlan { settings, ..self.answering(&exact_root(), source) })
    }

    fn slash(&self, path: &PathMatch, candidate: Candidate) -> PathPlan {
        let source = self.sources.of(candidate.owner);
        let mut plan = self.answering(path, source);
        let location = format!("{}/", path.value);
        let mut keys = self.keys_of(source, Group::Paths);
        keys.retain(|key, _| key == "relative-redirects" || key == "use-port-in-redirects");
        if keys.is_empty() && standard::is_alike(&self.sources.settings) {
            plan.filters.push(standard::to_path(301, location));
        } else {
            keys.insert("permanent-redirect".into(), "$uri/$is_args$args".into());
            plan.settings = keys;
        }
        plan
    }

    /// `None` for a `/` that nobody wrote, where it only answers 404.
    fn path(&self, path: &PathMatch, candidate: Candidate) -> Result<Option<PathPlan>, String> {
        let Candidate { owner, claim } = candidate;
        let source = self.sources.of(owner);
        let annotations = &source.annotations;
        let settings = &self.sources.settings;
        let wants_https = !claim.route.last_steps.is_empty()
            && (annotations.force_ssl_redirect || self.has_certificate);
        let goes_to_https = wants_https && !self.is_tls;
        let is_redirect = always_redirects(source);
        if claim.backend.is_none() && !is_redirect {
            let is_answered = goes_to_https && !root_needs_ingress(candidate, self.sources);
            if !is_answered {
                return Ok(None);
            }
        }

        let mut plan = self.answering(path, source);
        let mut keys = self.settings(path, candidate);
        let preserves_slash = keys.remove_entry("preserve-trailing-slash");
        let to_https = standard::to_https(annotations, settings);
        let filters = standard::filters(&keys, annotations);
        let needs_settings =
            !standard::is_alike(settings) || (wants_https && !is_redirect && to_https.is_none());
        match filters {
            Some(_) if !needs_settings && goes_to_https && !is_redirect => {
                plan.filters.extend(to_https);
                return Ok(Some(plan));
            }
            Some(filters) if !needs_settings => plan.filters = filters,
            _ => {
                keys.extend(preserves_slash);
                // `ssl-redirect` would go by the certificates of Ingresses.
                if wants_https != settings.values.annotations.force_ssl_redirect {
                    keys.insert("force-ssl-redirect".into(), wants_https.to_string());
                }
                plan.references = self.references(source);
                plan.settings = keys;
                plan.is_own = true;
            }
        }
        if let Some(backend) = &claim.backend
            && !is_redirect
        {
            plan.rules = self.rules(path, backend, claim.route.origin.id)?;
        }
        Ok(Some(plan))
    }

    fn rules(
        &self,
        path: &PathMatch,
        backend: &BackendRef,
        route: u64,
    ) -> Result<Vec<(Match, Vec<Share>)>, String> {
        let mut rules = Vec::new();
        for branch in canary::branches(backend, route, self.sources)? {
            let shares = branch.shares.iter();
            let shares = shares.map(|(backend, weight)| Share::of(backend, *weight, self.sources));
            rules.push((self.matching(path, branch.header), shares.collect::<Result<_, _>>()?));
        }
        Ok(rules)
    }

    fn settings(&self, path: &PathMatch, Candidate { owner, claim }: Candidate) -> Keys {
        let source = self.sources.of(owner);
        let mut keys = self.keys_of(source, Group::Paths);
        keys.extend(self.keys_of(self.tls_source(source), Group::BackendTls));
        let is_unchanged = keys.get("rewrite-target").is_some_and(|target| target == claim.path());
        if is_unchanged || owner.is_catch_all {
            keys.remove("rewrite-target");
            keys.remove("x-forwarded-prefix");
        }
        if owner.is_catch_all {
            keys.retain(|key, _| !key.starts_with("permanent-") && !key.starts_with("temporal-"));
        }
        // `no-auth-locations` goes by how a path is written.
        if !claim.asks_for_credentials && path.value != claim.path() {
            keys.retain(|key, _| !key.starts_with("auth-"));
            if self.sources.settings.values.global_auth.auth_url.is_some() {
                keys.insert("enable-global-auth".into(), "false".into());
            }
        }
        let Some(backend) = &claim.backend else { return keys };
        keys.extend(self.tuning(source, backend));

        // The cookie's path is by default the path as it is written.
        let is_plain = !claim.path().contains(|c| r"\+*?()|[]{}^$".contains(c));
        if keys.contains_key("affinity") && path.value != claim.path() && is_plain {
            keys.entry("session-cookie-path".into()).or_insert_with(|| claim.path().into());
        }
        // A route would follow `appProtocol`, and `ssl-passthrough` implies TLS.
        let port = self.sources.service_port(backend);
        let app_protocol = port.and_then(|port| port.app_protocol.as_deref());
        if matches!(&claim.route.action, Action::Forward(it) if it.encryption == Encryption::Tls) {
            let protocol = keys.entry("backend-protocol".into()).or_default();
            *protocol =
                if protocol.to_uppercase().starts_with("GRPC") { "GRPCS" } else { "HTTPS" }.into();
        } else if app_protocol.is_some_and(|protocol| protocol != "http") {
            keys.entry("backend-protocol".into()).or_insert_with(|| "HTTP".into());
        }
        keys
    }

    /// Ingresses share a backend, and one decides for all. Each rule has a backend of its own.
    fn tuning(&self, own: &Source, backend: &BackendRef) -> Keys {
        let mut keys = Keys::new();
        for group in [Group::Balance, Group::Affinity, Group::HealthChecks] {
            let Some(decider) = self.sources.decider(backend, group) else { continue };
            // Another Ingress's cookie is obeyed, but only where a client would send it.
            let gets_cookie = own.annotations.affinity.is_some()
                || decider.annotations.session_cookie_domain.is_some()
                || decider.claims.host(self.host).is_some();
            if group != Group::Affinity || gets_cookie {
                keys.extend(self.keys_of(decider, group));
            }
        }
        keys
    }

    fn tls_source<'s>(&'s self, own: &'s Source<'s>) -> &'s Source<'s> {
        let borrows = own.claims.speaks_tls && own.claims.whole_host.backend_tls.is_none();
        if borrows { self.tls_lender.unwrap_or(own) } else { own }
    }

    fn references(&self, own: &Source) -> Vec<ObjectRef> {
        let lender = self.tls_source(own);
        let lent = lender.annotations.proxy_ssl_secret.as_ref();
        own.references().chain(lent.map(|it| lender.target(ObjectKind::SECRET, it))).collect()
    }

    fn keys_of(&self, source: &Source, group: Group) -> Keys {
        keys::of_group(source, group, self.sources.context.options)
    }

    /// A rule without backends, to which the caller adds what answers.
    fn answering(&self, path: &PathMatch, source: &Source) -> PathPlan {
        PathPlan {
            ingress: source.name().clone(),
            filters: Vec::new(),
            settings: Keys::new(),
            is_own: false,
            references: Vec::new(),
            rules: vec![(self.matching(path, None), Vec::new())],
        }
    }

    fn matching(&self, path: &PathMatch, header: Option<HeaderMatch>) -> Match {
        Match { path: path.clone(), headers: self.header.iter().cloned().chain(header).collect() }
    }
}

impl Share {
    pub(super) fn of(backend: &BackendRef, weight: u32, sources: &Sources) -> Result<Self, String> {
        let service = backend.service.clone();
        let Some(port) = sources.port_number(backend) else {
            let port = backend.port.as_ref().map(ToString::to_string).unwrap_or_default();
            return Err(format!(
                "a route needs the number of the port {port:?} of Service {service}. \
                 Add a Service with that port to the input, or write the number in the Ingress"
            ));
        };
        Ok(Self { service, port, weight })
    }
}

/// Whether the `/` that an Ingress has without asking does more than a 404 or a plain redirect. A
/// rule without backends would answer 500 after that.
pub(super) fn root_needs_ingress(Candidate { owner, claim }: Candidate, sources: &Sources) -> bool {
    let source = sources.of(owner);
    if claim.backend.is_some() || always_redirects(source) {
        return false;
    }
    let settings = &sources.settings;
    let annotations = &source.annotations;
    let has_keys = !keys::of_group(source, Group::Paths, sources.context.options).is_empty();
    let may_redirect = annotations.force_ssl_redirect
        || (annotations.ssl_redirect && !source.ingress.tls.is_empty());
    claim.route.access.is_some()
        || !claim.route.errors.is_empty()
        || annotations.enable_cors
        || annotations.custom_headers.is_some()
        || owner.snippets.location.is_some()
        || (has_keys && settings.default_backend.is_some())
        || (may_redirect && standard::trusts_scheme(settings))
        || (!may_redirect && settings.values.annotations.force_ssl_redirect)
}

fn always_redirects(Source { annotations, claims, .. }: &Source) -> bool {
    let redirects = annotations.permanent_redirect.is_some()
        || annotations.temporal_redirect.is_some()
        || annotations.rewrite_target.as_ref().is_some_and(|target| target.is_url());
    redirects && !claims.is_catch_all
}

/// Where every path has the same redirect, the rule for `/` is enough.
fn collapsed(mut plans: Vec<PathPlan>) -> Vec<PathPlan> {
    let is_root = |plan: &PathPlan| {
        let is_everything =
            |path: &PathMatch| path.kind == MatchKind::PathPrefix && path.value == "/";
        plan.rules.iter().all(|(matched, _)| is_everything(&matched.path))
    };
    let Some(root) = plans.iter().find(|plan| is_root(plan)) else { return plans };
    if matches!(root.filters[..], [Filter::RequestRedirect { .. }])
        && plans.iter().all(|plan| plan.filters == root.filters)
    {
        plans.retain(is_root);
    }
    plans
}

fn exact_root() -> PathMatch {
    PathMatch { kind: MatchKind::Exact, value: "/".into() }
}
