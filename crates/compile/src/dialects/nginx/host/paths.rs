//! Puts the paths of one host in nginx's order.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Case, Condition, Diagnosis, Encoding, PathMatch, Pattern, PatternError, Provenance, Reason,
    Reply, Route, Rule, Step, Subject, Variable, field, template,
};

use super::placed::{Placed, Role};
use crate::dialects::nginx::ingress::claims::{BackendPlace, Claims, PathClaim};
use crate::nginx_routes::acme;
use crate::nginx_routes::budget::{SMALLER_PATTERNS, too_large};
use crate::nginx_routes::route::refusing;
use crate::nginx_routes::settings::Settings;
use crate::report::{Finding, Report};

#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub(crate) owner: &'a Claims,
    pub(crate) claim: &'a PathClaim,
}

/// One path for each text and type. `paths` come oldest first, and `root` serves `/` unless one of
/// them does.
pub(super) fn winners<'a>(
    paths: impl Iterator<Item = Candidate<'a>>,
    root: Option<Candidate<'a>>,
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<Candidate<'a>> {
    let mut paths: Vec<_> = paths.collect();
    // A rule that refuses yields to a working one for the same path.
    paths.sort_by_key(|path| path.owner.refuses);
    let mut paths =
        first_of_each(paths, |claim| (claim.is_exact, claim.path().to_owned()), diagnoses);
    if !paths.iter().any(|path| path.claim.is_root()) {
        paths.extend(root);
    }
    paths
}

pub(super) fn rules<'a>(
    paths: &[Candidate<'a>],
    settings: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<Placed<'a>> {
    if paths.iter().any(|path| path.claim.needs_regex) {
        as_regexes(paths, diagnoses)
    } else {
        as_prefixes(paths, settings, diagnoses)
    }
}

/// Exact paths come first, and then the longest prefix.
fn as_prefixes<'a>(
    paths: &[Candidate<'a>],
    settings: &Settings,
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<Placed<'a>> {
    let key = |claim: &PathClaim| {
        let path = claim.path();
        (claim.is_exact, if claim.is_exact { path.to_owned() } else { as_folder(path) })
    };
    let (exact, mut prefixes): (Vec<_>, Vec<_>) = first_of_each(paths.to_vec(), key, diagnoses)
        .into_iter()
        .partition(|path| path.claim.is_exact);

    // Of several routes for one exact path, the first to be offered stays.
    let mut exact_routes = BTreeMap::new();
    let bare_prefixes = prefixes.iter().filter(|path| !path.claim.path().ends_with('/'));
    for &path in exact.iter().chain(bare_prefixes) {
        exact_routes
            .entry(path.claim.path())
            .or_insert_with(|| path.placed(PathMatch::Exact(path.claim.path().into())));
    }
    for &path @ Candidate { claim, .. } in exact.iter().chain(&prefixes) {
        if let Some(bare) = claim.path().strip_suffix('/').filter(|bare| !bare.is_empty()) {
            exact_routes.entry(bare).or_insert_with(|| Placed {
                rule: rule(PathMatch::Exact(bare.into()), Arc::new(slash_redirect(path, settings))),
                role: Role::Slash(path),
            });
        }
    }

    prefixes.sort_by_cached_key(|path| Reverse(as_folder(path.claim.path()).len()));
    let prefixes =
        prefixes.iter().map(|path| path.placed(PathMatch::Prefix(as_folder(path.claim.path()))));
    exact_routes.into_values().chain(prefixes).collect()
}

/// The longer text comes first, whatever it matches.
fn as_regexes<'a>(paths: &[Candidate<'a>], diagnoses: &mut Vec<Diagnosis>) -> Vec<Placed<'a>> {
    let exact: Vec<_> =
        paths.iter().filter(|path| path.claim.is_exact).map(|path| path.claim.path()).collect();
    // A prefix that did not ask for this leaves its bare path to an exact rule.
    let source = |claim: &PathClaim| {
        let shares_path = !claim.is_exact && !claim.needs_regex && exact.contains(&claim.path());
        if shares_path { as_folder(claim.path()) } else { claim.path().to_owned() }
    };
    let mut paths = first_of_each(paths.to_vec(), source, diagnoses);
    paths.sort_by_key(|path| Reverse((path.claim.path().len(), path.claim.path())));
    let compiled: Vec<_> = paths
        .into_iter()
        .map(|path| (path, compile(path, &source(path.claim), diagnoses)))
        .collect();
    let mut refused_starts = BTreeSet::new();
    let mut rules = Vec::with_capacity(compiled.len());
    for (at, (path, pattern)) in compiled.iter().enumerate() {
        match pattern {
            Some(pattern) => rules.push(path.placed(PathMatch::Pattern(pattern.clone()))),
            None if refused_starts.insert(plain_start(path.claim.path())) => {
                let rule = broken_rule(path.claim, &compiled[at + 1..]);
                rules.extend(rule.map(|rule| Placed { rule, role: Role::Refusal }));
            }
            None => {}
        }
    }
    rules
}

/// `None`, with a diagnosis, if the path is no valid pattern or its Ingress cannot afford it.
fn compile(
    Candidate { owner, claim }: Candidate,
    source: &str,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<Pattern> {
    if let Some(bytes) = owner.excess_as_patterns
        && Pattern::size_of(&format!("^{source}")) > 0
    {
        // An Ingress that is refused has been told why.
        if !owner.refuses {
            let what = "another Ingress makes patterns of this host's paths, and as such these";
            let finding = too_large(what, bytes, SMALLER_PATTERNS)
                .so("those with special characters get 503");
            report_on(owner, diagnoses).add(field!(spec.rules), finding);
        }
        return None;
    }
    let error = match anchored(source) {
        Ok(pattern) => return Some(pattern),
        Err(error) => error,
    };
    let path = claim.path();
    let start = plain_start(path);
    let problem = format!(
        "{path:?} is not a valid regular expression ({error}), so paths that begin with {start:?} get 503 \
         unless a narrower rule takes them"
    );
    let fix = "Mend it, or escape its special characters. Every path of a host is a regular \
               expression once one Ingress there has use-regex or rewrite-target";
    report_on(owner, diagnoses).add(
        claim.place.field().child("path"),
        Finding::new(Reason::InvalidPath, problem, fix).refusing(true),
    );
    None
}

/// What a broken pattern was meant to match is unknown, but begins with its plain start. All that is
/// refused, except what one of the `later` rules takes that is narrower, or for just that start.
fn broken_rule(claim: &PathClaim, later: &[(Candidate, Option<Pattern>)]) -> Option<Rule> {
    let start = plain_start(claim.path());
    let is_narrower = |other: &str| {
        let begins_alike =
            other.get(..start.len()).is_some_and(|begin| begin.eq_ignore_ascii_case(start));
        begins_alike
            && (other == start
                || plain_start(other).len() > start.len()
                || acme::is_challenge_path(other))
    };
    let spared =
        later.iter().filter(|(other, _)| other.is_written() && is_narrower(other.claim.path()));
    let spared = spared.filter_map(|(_, pattern)| {
        Some(Condition::Matches(Variable::Path.into(), pattern.clone()?))
    });
    Some(Rule {
        path: PathMatch::Pattern(anchored(start).ok()?),
        condition: Some(!Condition::Any(spared.collect())),
        route: Arc::new(refusing(Route::clone(&claim.route))),
    })
}

fn plain_start(pattern: &str) -> &str {
    let is_special = |c: char| r"\.+*?()|[]{}^$".contains(c) || !matches!(c, ' '..='~');
    pattern.split(is_special).next().unwrap_or_default()
}

/// Keeps the first path for each key, and tells the others that they have lost.
fn first_of_each<'a, K: Ord>(
    mut paths: Vec<Candidate<'a>>,
    key: impl Fn(&PathClaim) -> K,
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<Candidate<'a>> {
    let mut winners = BTreeMap::new();
    paths.retain(|&path| match winners.entry(key(path.claim)) {
        Entry::Vacant(vacant) => {
            vacant.insert(path);
            true
        }
        Entry::Occupied(winner) => {
            if path.is_written() {
                let finding = conflict(path, *winner.get());
                report_on(path.owner, diagnoses).add(path.claim.place.field(), finding);
            }
            false
        }
    });
    paths
}

fn conflict(loser: Candidate, winner: Candidate) -> Finding {
    let problem = format!(
        "{:?} can never match, because {} of Ingress {} takes the same requests",
        loser.claim.path(),
        winner.claim.place,
        winner.owner.name()
    );
    Finding::new(
        Reason::RouteConflict,
        problem,
        "Remove one of the two, or change its host or path",
    )
}

fn report_on<'a>(owner: &Claims, diagnoses: &'a mut Vec<Diagnosis>) -> Report<'a> {
    Report::new(Subject::ingress(owner.name().clone()), diagnoses)
}

/// nginx answers `/docs` with a redirect when there is a rule for `/docs/`.
fn slash_redirect(Candidate { owner, claim }: Candidate, settings: &Settings) -> Route {
    use Variable::{Encoded, Path, Query, QueryMark};
    let target = template![Encoded(Encoding::Path, Box::new(Path)), "/", QueryMark, Query];
    let location = owner.whole_host.redirect_base.then(target);
    let redirect = Step::Reply(Reply::redirect(StatusCode::MOVED_PERMANENTLY, location));
    let steps = vec![redirect.by(Provenance::Other("the final slash of the rule's path"))];
    Route { steps, response: settings.http.path_response.clone(), ..Route::clone(&claim.route) }
}

fn anchored(source: &str) -> Result<Pattern, PatternError> {
    Pattern::new(&format!("^{source}"), Case::Insensitive)
}

fn as_folder(path: &str) -> String {
    format!("{}/", path.strip_suffix('/').unwrap_or(path))
}

fn rule(path: PathMatch, route: Arc<Route>) -> Rule {
    Rule { path, condition: None, route }
}

impl<'a> Candidate<'a> {
    pub(super) fn root_of(owner: &'a Claims) -> Option<Self> {
        Some(Self { owner, claim: owner.root.as_ref()? })
    }

    pub(super) fn paths_of(owner: &'a Claims, host: &str) -> impl Iterator<Item = Self> + use<'a> {
        owner
            .host(host)
            .into_iter()
            .flat_map(|host| &host.paths)
            .map(move |claim| Self { owner, claim })
    }

    fn placed(self, path: PathMatch) -> Placed<'a> {
        Placed { rule: rule(path, self.claim.route.clone()), role: Role::Path(self) }
    }

    /// Whether an Ingress wrote it. Every host also has a `/` without asking.
    pub(super) fn is_written(self) -> bool {
        self.owner.is_catch_all || matches!(self.claim.place, BackendPlace::Path { .. })
    }
}
