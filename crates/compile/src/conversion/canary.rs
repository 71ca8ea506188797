//! A backend and its canary, as header matches and weights.

use http::HeaderName;
use narthex_model::{CanaryAccess, Case, Pattern};

use super::api::{HeaderMatch, MatchKind};
use super::sources::Sources;
use crate::dialects::nginx::{CanaryLink, access_elsewhere};
use crate::nginx_lang::annotations::Annotations;
use crate::shared::BackendRef;

const MAX_WEIGHT: u32 = 1_000_000;

/// Where the requests of a path go that have this header. Without one, it is all the others.
pub(super) struct Branch {
    pub(super) header: Option<HeaderMatch>,
    pub(super) shares: Vec<(BackendRef, u32)>,
}

/// The first branch that matches decides. `route` is the ID of the path's route.
pub(super) fn branches(
    main: &BackendRef,
    route: u64,
    sources: &Sources,
) -> Result<Vec<Branch>, String> {
    let only = |backend: &BackendRef| vec![(backend.clone(), 1)];
    let Some(link) = link_for(sources.canaries_of(main), route)? else {
        return Ok(vec![Branch { header: None, shares: only(main) }]);
    };
    let annotations = &sources.of(&link.owner).annotations;
    let total = annotations.canary_weight_total.max(100);
    let weight = annotations.canary_weight;
    let rest = match weight {
        0 => only(main),
        _ if weight >= total => only(&link.canary),
        _ if total > MAX_WEIGHT => {
            return Err(format!(
                "canary-weight-total of {} is over a route's limit of {MAX_WEIGHT}. Lower it",
                link.owner.name()
            ));
        }
        _ => vec![(main.clone(), total - weight), (link.canary.clone(), weight)],
    };

    let branch = |(header, is_for_canary)| Branch {
        header: Some(header),
        shares: only(if is_for_canary { &link.canary } else { main }),
    };
    let choices = by_header(annotations).into_iter().chain(by_cookie(annotations));
    let mut branches = Vec::from_iter(choices.map(branch));
    while branches.last().is_some_and(|last| last.shares == rest) {
        branches.pop();
    }
    branches.push(Branch { header: None, shares: rest });
    Ok(branches)
}

/// `None` if the route's requests all stay with the main backend.
fn link_for(links: &[CanaryLink], route: u64) -> Result<Option<&CanaryLink>, String> {
    let Some(first) = links.first() else { return Ok(None) };
    let own = links.iter().find(|link| link.canary == first.canary && link.route == route);
    match own.map_or_else(|| access_elsewhere(&first.owner), |link| link.access.clone()) {
        CanaryAccess::Open => Ok(Some(first)),
        CanaryAccess::Shut => Ok(None),
        CanaryAccess::Guarded(_) => Err(format!(
            "the canary {} has guards of its own, which one backend of a rule cannot have. \
             Give it the guards of its main Ingress, or end the rollout first",
            first.owner.name()
        )),
    }
}

/// Each match comes with whether it chooses the canary.
fn by_header(annotations: &Annotations) -> Vec<(HeaderMatch, bool)> {
    let Some(name) = &annotations.canary_by_header else { return Vec::new() };
    if HeaderName::try_from(name).is_err() {
        return Vec::new();
    }
    // nginx reads both spellings as one, and drops a header that has the other.
    let header =
        |kind, value: &str| HeaderMatch { kind, name: name.replace('_', "-"), value: value.into() };
    match (&annotations.canary_by_header_value, &annotations.canary_by_header_pattern) {
        (Some(value), _) => vec![(header(MatchKind::Exact, value), true)],
        (None, Some(source)) if Pattern::new(source, Case::Sensitive).is_ok() => {
            vec![(header(MatchKind::RegularExpression, &format!(".*(?:{source}).*")), true)]
        }
        (None, Some(_)) => vec![(header(MatchKind::RegularExpression, ".+"), false)],
        (None, None) => vec![
            (header(MatchKind::Exact, "always"), true),
            (header(MatchKind::Exact, "never"), false),
        ],
    }
}

fn by_cookie(annotations: &Annotations) -> Vec<(HeaderMatch, bool)> {
    let Some(name) = &annotations.canary_by_cookie else { return Vec::new() };
    let cookie = |value| HeaderMatch {
        kind: MatchKind::RegularExpression,
        name: "Cookie".into(),
        value: format!(r"(.*;)?\s*(?i:{})={value}\s*(;.*)?", Pattern::escape(name)),
    };
    vec![(cookie("always"), true), (cookie("never"), false)]
}
