//! Puts the paths of one host in nginx's order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Case, Diagnosis, PathMatch, Pattern, Reason, Reply, Route, Rule, Step, Subject, Variable,
    template,
};

use super::claims::{Claims, PathClaim, Place};
use super::route::refusing;
use crate::report::{Finding, Report};

#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) owner: &'a Claims,
    pub(super) claim: &'a PathClaim,
}

/// Decides between regular expressions with the same text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Written,
    Broken,
    Implied,
}

/// `paths` come oldest first. `root` serves `/` unless one of them does.
pub(super) fn rules<'a>(
    paths: impl Iterator<Item = Candidate<'a>>,
    root: Option<Candidate<'a>>,
    diagnoses: &mut Vec<Diagnosis>,
) -> Vec<Rule> {
    let mut paths: Vec<_> = paths.collect();
    // A rule that refuses yields to a working one for the same path.
    paths.sort_by_key(|path| path.owner.refuses);
    let mut paths =
        first_of_each(paths, |claim| (claim.is_exact, claim.path().to_owned()), diagnoses);
    if !paths.iter().any(|path| !path.claim.is_exact && path.claim.path() == "/") {
        paths.extend(root);
    }
    if paths.iter().any(|path| path.claim.needs_regex) {
        as_regexes(paths, diagnoses)
    } else {
        as_prefixes(paths, diagnoses)
    }
}

/// Exact paths first, then the longest prefix.
fn as_prefixes(paths: Vec<Candidate>, diagnoses: &mut Vec<Diagnosis>) -> Vec<Rule> {
    let key = |claim: &PathClaim| match claim.is_exact {
        true => (true, claim.path().to_owned()),
        false => (false, as_folder(claim.path())),
    };
    let (exact, mut prefixes): (Vec<_>, Vec<_>) =
        first_of_each(paths, key, diagnoses).into_iter().partition(|path| path.claim.is_exact);

    // Of several routes for one exact path, the first to be offered stays.
    let mut exact_routes = BTreeMap::new();
    let bare_prefixes = prefixes.iter().filter(|path| !path.claim.path().ends_with('/'));
    for Candidate { claim, .. } in exact.iter().chain(bare_prefixes) {
        exact_routes.entry(claim.path()).or_insert_with(|| claim.route.clone());
    }
    for Candidate { claim, .. } in exact.iter().chain(&prefixes) {
        if let Some(bare) = claim.path().strip_suffix('/').filter(|bare| !bare.is_empty()) {
            exact_routes.entry(bare).or_insert_with(|| Arc::new(slash_redirect(&claim.route)));
        }
    }

    prefixes.sort_by_cached_key(|path| Reverse(as_folder(path.claim.path()).len()));
    let exact =
        exact_routes.into_iter().map(|(path, route)| rule(PathMatch::Exact(path.into()), route));
    let prefixes = prefixes.iter().map(|Candidate { claim, .. }| {
        rule(PathMatch::Prefix(as_folder(claim.path())), claim.route.clone())
    });
    exact.chain(prefixes).collect()
}

/// The longer text first, whatever it matches.
fn as_regexes(paths: Vec<Candidate>, diagnoses: &mut Vec<Diagnosis>) -> Vec<Rule> {
    let exact: Vec<_> =
        paths.iter().filter(|path| path.claim.is_exact).map(|p| p.claim.path()).collect();
    // A prefix that did not ask for this leaves its bare path to an exact rule.
    let source = |claim: &PathClaim| {
        let shares_path = !claim.is_exact && !claim.needs_regex && exact.contains(&claim.path());
        if shares_path { as_folder(claim.path()) } else { claim.path().to_owned() }
    };
    let mut ranked = Vec::new();
    for candidate @ Candidate { owner, claim } in first_of_each(paths.clone(), source, diagnoses) {
        let path = claim.path();
        let error = match anchored(&source(claim)) {
            Ok(pattern) => {
                let standing =
                    if candidate.is_written() { Standing::Written } else { Standing::Implied };
                let rank = (Reverse((path.len(), path)), standing);
                ranked.push((rank, rule(pattern, claim.route.clone())));
                continue;
            }
            Err(error) => error,
        };
        // What it was meant to match is unknown, but must begin with its plain start.
        let stem = path.split(|c| r"\.+*?()|[]{}^$".contains(c)).next().unwrap_or_default();
        let problem = format!(
            "{path:?} is not a valid regular expression ({error}), so paths that begin with {stem:?} \
             get 503 unless another rule has that path or a longer one"
        );
        let fix = "Mend it, or escape its special characters. Every path of a host is a regular \
                   expression once one Ingress there has use-regex or rewrite-target";
        let finding = Finding::new(Reason::InvalidPath, problem, fix);
        report_on(owner, diagnoses).add(format!("{}.path", claim.place), finding);
        let route = Arc::new(refusing(Route::clone(&claim.route)));
        let rank = (Reverse((stem.len(), stem)), Standing::Broken);
        ranked.extend(anchored(stem).map(|pattern| (rank, rule(pattern, route))));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, rule)| rule).collect()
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
                report_on(path.owner, diagnoses).add(path.claim.place.to_string(), finding);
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
    Report::new(Subject::Ingress(owner.name().clone()), diagnoses)
}

/// nginx answers `/docs` with a redirect when there is a rule for `/docs/`.
fn slash_redirect(route: &Route) -> Route {
    use Variable::{EscapedPath, Host, Query, QueryMark, Scheme};
    let location = template![Scheme, "://", Host, EscapedPath, "/", QueryMark, Query];
    let steps = vec![Step::Reply(Reply::redirect(StatusCode::MOVED_PERMANENTLY, location))];
    Route { steps, ..route.clone() }
}

fn anchored(source: &str) -> Result<PathMatch, narthex_model::PatternError> {
    Pattern::new(&format!("^{source}"), Case::Insensitive).map(PathMatch::Pattern)
}

fn as_folder(path: &str) -> String {
    format!("{}/", path.strip_suffix('/').unwrap_or(path))
}

fn rule(path: PathMatch, route: Arc<Route>) -> Rule {
    Rule { path, condition: None, route }
}

impl<'a> Candidate<'a> {
    pub(super) fn root_of(owner: &'a Claims) -> Self {
        Self { owner, claim: &owner.root }
    }

    /// False for the `/` that every host has without asking.
    fn is_written(self) -> bool {
        self.owner.is_catch_all || matches!(self.claim.place, Place::Path { .. })
    }
}
