//! RouteSettings: the annotations of an Ingress, for the rules that name them.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{Diagnosis, ObjectKind, ObjectName, Reason, Route, Subject, field};

use super::backend::Tuning;
use crate::keys::Names;
use crate::keys::Source;
use crate::nginx_lang::annotations::{AnnotationReader, Annotations, ParsedAnnotations};
use crate::nginx_lang::values::{BackendProtocol, Size};
use crate::nginx_routes::budget::Budget;
use crate::nginx_routes::features::sign_in::is_for_sign_in;
use crate::nginx_routes::features::{Features, RouteBuilder};
use crate::nginx_routes::health_checks;
use crate::nginx_routes::owner::OwnerKind;
use crate::nginx_routes::settings::Settings;
use crate::nginx_routes::snippets::Snippets;
use crate::report::{Acceptance, Finding, Report};
use crate::shared::{BackendRef, Context};

const KIND: OwnerKind = OwnerKind::RouteSettings;

/// A rule has no more matches, and each is a route.
const MAX_MATCHES: usize = 64;

/// The starts of the keys that no rule can have, each with what to do instead.
const BARRED: [(&str, &str); 10] = [
    ("app-root", "Add a rule for the exact path / with a RequestRedirect filter"),
    ("auth-tls-", "Set spec.tls.frontend in the Gateway"),
    ("canary", "Give the rule two backendRefs with weights, or add a rule that matches a header"),
    ("from-to-www-redirect", "Add a route for the other name with a RequestRedirect filter"),
    ("server-alias", "Add the names to the route's hostnames"),
    (
        "server-snippet",
        "Keep it in an Ingress for this host, whose guards hold for routes on the shared address",
    ),
    ("ssl-ciphers", "Set it in the ConfigMap"),
    ("ssl-passthrough", "Use a TLSRoute"),
    ("ssl-prefer-server-ciphers", "Remove it"),
    ("stream-snippet", "Use a TCPRoute or a UDPRoute"),
];

/// The starts of the keys that are about a backend, and not about the requests to it.
const TUNING: [&str; 6] = [
    "affinity",
    "health-check-",
    "load-balance",
    "service-upstream",
    "session-cookie-",
    "upstream-hash-by",
];

/// The settings of a rule, with the parts that they give its routes.
pub(super) struct RuleSettings {
    /// Of the first RouteSettings, which names its rate limits.
    name: ObjectName,
    given: BTreeMap<String, String>,
    pub(super) annotations: Annotations,
    names: Names,
    pub(super) snippets: Snippets,
    pub(super) features: Features,
    pub(super) tuning: Arc<Tuning>,
    /// The Service that `default-backend` names.
    pub(super) fallback: Option<BackendRef>,
    /// What they add to the memory that each match takes.
    pub(super) bytes_per_match: usize,
    pub(super) refuses: bool,
}

impl RuleSettings {
    /// Those of a rule that names none.
    pub(super) fn plain(settings: &Settings, is_grpc: bool, context: &Context) -> Self {
        Self::read(
            &ObjectName::new("", ""),
            BTreeMap::new(),
            settings,
            is_grpc,
            context,
            &mut Vec::new(),
        )
    }

    pub(super) fn read(
        name: &ObjectName,
        given: BTreeMap<String, String>,
        settings: &Settings,
        is_grpc: bool,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Self {
        let subject = Subject::Object(ObjectKind::ROUTE_SETTINGS.named(name.clone()));
        let report = &mut Report::new(subject, diagnoses);
        let is_check = |key: &str| health_checks::TABLE.knows(key);
        let reader = AnnotationReader {
            owner: name,
            refusal: KIND.refusal(),
            defaults: &defaults(settings, is_grpc),
            names: &settings.values.names,
            policy: &settings.values.policy,
            options: context.options,
        };
        let entries = given.iter().map(|(key, text)| (key.as_str(), text.as_str()));
        let entries = entries
            .filter(|(key, _)| !is_check(key) && !is_for_sign_in(key) && barred(key).is_none());
        let ParsedAnnotations { annotations, names, mut findings } =
            reader.read(entries, field!(spec.settings), "");
        for key in given.keys() {
            let refusal =
                barred(key).or_else(|| prefixed(key)).map(|finding| finding.so(KIND.refusal()));
            findings.extend(
                refusal.map(|it| {
                    (field!(spec.settings[key]), it.with_acceptance(Acceptance::Refusing))
                }),
            );
        }

        let mut budget = Budget::new(KIND, MAX_MATCHES, 1);
        budget.pay_for_text(given.iter(), |key| field!(spec.settings[key]));
        let (snippets, faults) = Snippets::of_annotations(
            KIND,
            name,
            &annotations,
            &names,
            settings,
            context.options,
            &mut budget,
        );
        budget.pay_for_copies(name, &annotations, context);
        for (key, finding, acceptance) in faults {
            findings.push((field!(spec.settings[key]), finding.with_acceptance(acceptance)));
        }
        findings.extend(
            budget.excess().map(|(field, it)| (field, it.with_acceptance(Acceptance::Refusing))),
        );
        let acceptance = findings.iter().map(|(_, finding)| finding.acceptance).max();
        report.extend(findings);

        let checks = given.iter().filter(|(key, _)| is_check(key));
        let checks = checks.map(|(key, text)| (key.clone(), text.trim().to_owned())).collect();
        let checks = Source::map(checks, field!(spec.settings), "");
        let health = health_checks::read(checks, annotations.backend_protocol, report);
        let mut builder = RouteBuilder {
            kind: KIND,
            name,
            annotations: &annotations,
            snippets: &snippets,
            names: &names,
            settings,
            context,
            report,
            acceptance: acceptance.unwrap_or(Acceptance::Served),
        };
        let sign_in = builder.sign_in(given.iter(), field!(spec.settings), "");
        let features = builder.features(sign_in);
        builder.report_tls_gaps();
        let is_tuned = given.keys().any(|key| TUNING.iter().any(|start| key.starts_with(start)));
        let tuning = Tuning {
            settings: if is_tuned { Some(name.clone()) } else { None },
            balancing: builder.balancing(),
            health,
        };
        let fallback = builder.fallback_backend();
        let refuses = builder.acceptance != Acceptance::Served;
        Self {
            name: name.clone(),
            given,
            annotations,
            names,
            snippets,
            features,
            tuning: Arc::new(tuning),
            fallback,
            bytes_per_match: budget.spent() / MAX_MATCHES,
            refuses,
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    /// The route that an Ingress with these annotations would have for this path. Its action names
    /// no real backend, and is the pattern for those of the rule.
    pub(super) fn route(&self, path: &str, settings: &Settings, context: &Context) -> Route {
        let mut unheard = Vec::new();
        let builder = RouteBuilder {
            kind: KIND,
            name: &self.name,
            annotations: &self.annotations,
            snippets: &self.snippets,
            names: &self.names,
            settings,
            context,
            report: &mut Report::new(Subject::Controller, &mut unheard),
            acceptance: Acceptance::Served,
        };
        builder.route(
            &self.features,
            path,
            Some(&BackendRef { service: self.name.clone(), port: None }),
        )
    }
}

fn defaults(settings: &Settings, is_grpc: bool) -> Annotations {
    let inherited = settings.values.annotations.clone();
    // A route that is attached to a listener for HTTP is served there.
    let mut defaults = Annotations { ssl_redirect: false, ..inherited };
    if is_grpc {
        defaults.backend_protocol = BackendProtocol::Grpc;
        // A call may stream for ever.
        defaults.proxy_body_size = Size(0);
    }
    defaults
}

pub(crate) fn barred(key: &str) -> Option<Finding> {
    let (_, fix) = BARRED.iter().find(|(start, _)| key.starts_with(start))?;
    let problem = if key.starts_with("canary") {
        "a rule is no canary"
    } else {
        "it is for a whole host, and not for a rule"
    };
    Some(Finding::new(Reason::InvalidAnnotation, problem, *fix))
}

/// A key that was pasted with its prefix may be a guard, which must not be skipped.
fn prefixed(key: &str) -> Option<Finding> {
    let (_, bare) = key.rsplit_once('/')?;
    Some(Finding::new(Reason::InvalidAnnotation, "it has a prefix", format!("Write only {bare}")))
}
