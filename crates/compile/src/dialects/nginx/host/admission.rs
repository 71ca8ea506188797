//! What the admission webhook denies.

use std::sync::Arc;

use narthex_model::{ObjectName, Reason};

use crate::dialects::Admission;
use crate::dialects::nginx::ingress::claims::{Claims, claims};
use crate::dialects::nginx::ingress::inspect::paths;
use crate::nginx_routes::settings::Settings;
use crate::objects::{Ingress, PathKind};
use crate::report::{Acceptance, Report};
use crate::shared::{Context, is_ours};

const DEFAULT_PREFIX: &str = "nginx.ingress.kubernetes.io/";
const SNIPPETS: [&str; 5] = [
    "auth-snippet",
    "configuration-snippet",
    "modsecurity-snippet",
    "server-snippet",
    "stream-snippet",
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
    if claims.canary.is_some() {
        return found;
    }
    for host in &claims.hosts {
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
