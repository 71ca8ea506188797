//! What the admission webhook denies.

use std::sync::Arc;

use narthex_model::{FieldPath, ObjectName, Reason};

use super::claims::{Claims, Place};
use super::{Settings, claims};
use crate::Options;
use crate::dialects::Admission;
use crate::objects::{Ingress, PathKind};
use crate::report::Acceptance;
use crate::report::{Finding, REFUSAL, Report};
use crate::shared::{Context, is_ours};

const DEFAULT_PREFIX: &str = "nginx.ingress.kubernetes.io/";
const SNIPPETS: [&str; 5] = [
    "auth-snippet",
    "configuration-snippet",
    "modsecurity-snippet",
    "server-snippet",
    "stream-snippet",
];
/// What `--deep-inspect` looks for. narthex pastes no path into anything, but the verdicts stay.
const SUSPECT: [&str; 7] = [
    "/etc/passwd",
    "/etc/shadow",
    "/etc/group",
    "/etc/nginx",
    "/etc/ingress-controller",
    "/var/run/secrets",
    "_by_lua",
];

/// `claimants` gives the Ingresses that name a host.
pub(crate) fn admit<'a>(
    name: &ObjectName,
    ingress: &Ingress,
    context: &Context,
    settings: &Settings,
    claimants: impl Fn(&Arc<str>) -> &'a [Arc<Claims>],
) -> Admission {
    let mut diagnoses = Vec::new();
    if !is_ours(
        name,
        ingress,
        context,
        &mut Report::new(narthex_model::Subject::Controller, &mut Vec::new()),
    ) {
        return Admission::default();
    }
    let Some(claims) = claims(name, ingress, context, settings, Acceptance::Served, &mut diagnoses)
    else {
        return Admission {
            denials: diagnoses.iter().map(|diagnosis| diagnosis.message()).collect(),
            warnings: Vec::new(),
        };
    };
    let mut denials = claims.rejections.clone();
    let prefix = &context.options.annotations_prefix;
    if let Some((key, _)) = ingress
        .annotations
        .iter()
        .find(|(key, _)| key.starts_with(DEFAULT_PREFIX) && !key.starts_with(prefix))
    {
        denials.push(format!(
            "metadata.annotations[{key}]: this controller has another prefix. Use {prefix}."
        ));
    }
    if !settings.values.config.allow_snippet_annotations {
        // Such an Ingress is served without its snippet, but its author is to know beforehand.
        let dropped = diagnoses.iter().filter(|diagnosis| {
            let is_its_field = |key: &&str| {
                diagnosis.field == context.options.annotation_field(key)
                    && !context.options.exempts(key, Some(name))
            };
            !diagnosis.refuses()
                && diagnosis.reason == Reason::InvalidAnnotation
                && SNIPPETS.iter().any(is_its_field)
        });
        denials.extend(dropped.map(|diagnosis| diagnosis.message()));
    }
    if settings.values.config.strict_validate_path_type {
        denials.extend(paths(ingress).filter_map(|(place, path, kind)| {
            let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
            let kind = match kind {
                _ if is_plain => return None,
                PathKind::ImplementationSpecific => return None,
                PathKind::Exact => "Exact",
                PathKind::Prefix => "Prefix",
            };
            Some(format!("{place}: path {path} cannot be used with pathType {kind}. Use ImplementationSpecific."))
        }));
    }
    denials.extend(overlaps(&claims, claimants));
    // Other diagnoses concern objects that may well be applied next.
    let is_own_fault = |reason| {
        matches!(
            reason,
            Reason::InvalidAnnotation
                | Reason::UnknownAnnotation
                | Reason::UnsupportedAnnotation
                | Reason::UnsupportedDirective
        )
    };
    let warnings = diagnoses
        .iter()
        .filter(|diagnosis| is_own_fault(diagnosis.reason))
        .map(|diagnosis| diagnosis.message());
    Admission { warnings: warnings.filter(|warning| !denials.contains(warning)).collect(), denials }
}

fn overlaps<'a>(
    claims: &Claims,
    claimants: impl Fn(&Arc<str>) -> &'a [Arc<Claims>],
) -> Vec<String> {
    let mut found = Vec::new();
    for host in claims.hosts.iter().filter(|_| claims.canary.is_none()) {
        let others = claimants(&host.name)
            .iter()
            .filter(|other| other.name() != claims.name() && other.canary.is_none());
        for other in others {
            let taken = other.host(&host.name).map_or(&[][..], |theirs| &theirs.paths);
            for claim in host
                .paths
                .iter()
                .filter(|claim| taken.iter().any(|theirs| theirs.path() == claim.path()))
            {
                // Scripts and guides know these words.
                let name = if host.name.is_empty() { "_" } else { &host.name };
                found.push(format!(
                    "host {name:?} and path {:?} is already defined in ingress {}",
                    claim.path(),
                    other.name()
                ));
            }
        }
    }
    found
}

pub(super) fn forbidden_catch_all(ingress: &Ingress, options: &Options) -> Option<Finding> {
    let problem = "the controller runs with --disable-catch-all, so this Ingress is not served";
    let finding = || {
        Finding::new(
            Reason::UnsupportedBackend,
            problem,
            "Replace the default backend with a rule for the path /",
        )
    };
    (options.disable_catch_all && ingress.default_backend.is_some()).then(finding)
}

pub(super) fn suspect_paths(
    ingress: &Ingress,
    options: &Options,
) -> impl Iterator<Item = (FieldPath, Finding)> {
    paths(ingress).filter(|_| options.deep_inspect).filter_map(|(place, path, _)| {
        let is_directive =
            |word: &&str| path.split_once(word).is_some_and(|(_, rest)| rest.contains(';'));
        let word = SUSPECT
            .into_iter()
            .find(|word| path.contains(word))
            .or(["alias", "root"].into_iter().find(is_directive))?;
        let finding = Finding::new(
            Reason::InvalidPath,
            format!("it holds {word:?}"),
            "Change the path, or start narthex with --deep-inspect=false",
        );
        Some((place.field().child("path"), finding.so(REFUSAL)))
    })
}

fn paths(ingress: &Ingress) -> impl Iterator<Item = (Place, &str, PathKind)> {
    ingress.rules.iter().enumerate().flat_map(|(rule, entry)| {
        entry
            .paths
            .iter()
            .enumerate()
            .map(move |(path, entry)| (Place::Path { rule, path }, entry.path.as_str(), entry.kind))
    })
}
