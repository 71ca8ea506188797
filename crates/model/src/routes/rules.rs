use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;

use crate::{Condition, Pattern, PatternError, Route};

/// Up to this many rules, a scan is quicker than hashing.
const SCANNED: usize = 8;

/// Rules in order of precedence: the first that matches wins.
#[derive(Default)]
pub struct Rules {
    rules: Vec<Rule>,
    index: Option<Box<Index>>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub path: PathMatch,
    pub condition: Option<Condition>,
    pub route: Arc<Route>,
}

#[derive(Clone, Debug)]
pub enum PathMatch {
    Exact(String),
    /// A prefix of the bytes. Whole segments take an `Exact` and a `Prefix` that ends in a slash.
    Prefix(String),
    Pattern(Pattern),
}

/// Narrows down the rules that can match a path. It never decides between them.
#[derive(Default)]
struct Index {
    /// The exact paths, and the prefixes that end in a slash: the hash of each, and its rule.
    /// A sorted list is made with one allocation, which counts where thousands share a host.
    by_hash: Vec<(u64, usize)>,
    hasher: RandomState,
    longest_folder: usize,
    others: Vec<usize>,
}

impl Rules {
    pub fn new(rules: Vec<Rule>) -> Self {
        let index = if rules.len() > SCANNED { Some(Box::new(Index::new(&rules))) } else { None };
        Self { rules, index }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter()
    }

    /// The first rule that matches the path and whose condition holds.
    ///
    /// A pattern that gives up is an error and no miss, so that it cannot lead to a wider rule.
    pub(crate) fn find(
        &self,
        path: &[u8],
        holds: impl Fn(&Condition) -> Result<bool, PatternError>,
    ) -> Result<Option<&Rule>, PatternError> {
        let test = |at: usize| {
            let rule = &self.rules[at];
            let matches = || {
                Ok(rule.path.matches(path)? && rule.condition.as_ref().map_or(Ok(true), &holds)?)
            };
            matches().map(|matches| if matches { Some(rule) } else { None }).transpose()
        };
        match &self.index {
            Some(index) => index.candidates(path).into_iter().find_map(test).transpose(),
            None => (0..self.rules.len()).find_map(test).transpose(),
        }
    }
}

impl PathMatch {
    pub(crate) fn matches(&self, path: &[u8]) -> Result<bool, PatternError> {
        match self {
            Self::Exact(exact) => Ok(path == exact.as_bytes()),
            Self::Prefix(prefix) => Ok(path.starts_with(prefix.as_bytes())),
            Self::Pattern(pattern) => pattern.is_match(path),
        }
    }
}

impl Index {
    fn new(rules: &[Rule]) -> Self {
        let mut index = Self { by_hash: Vec::with_capacity(rules.len()), ..Self::default() };
        for (at, rule) in rules.iter().enumerate() {
            let text = match &rule.path {
                PathMatch::Exact(path) => path,
                PathMatch::Prefix(path) if path.ends_with('/') => {
                    index.longest_folder = index.longest_folder.max(path.len());
                    path
                }
                _ => {
                    index.others.push(at);
                    continue;
                }
            };
            index.by_hash.push((index.hasher.hash_one(text.as_bytes()), at));
        }
        index.by_hash.sort_unstable();
        index
    }

    fn candidates(&self, path: &[u8]) -> Vec<usize> {
        let start = &path[..path.len().min(self.longest_folder)];
        let folders = memchr::memchr_iter(b'/', start).map(|at| &path[..=at]);
        let mut candidates = self.others.clone();
        for text in folders.chain([path]) {
            let hash = self.hasher.hash_one(text);
            let first = self.by_hash.partition_point(|(other, _)| *other < hash);
            let equal = self.by_hash[first..].iter().take_while(|(other, _)| *other == hash);
            candidates.extend(equal.map(|(_, at)| at));
        }
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rules.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Action, Case, Reply};

    const PATH: &str = "/[ab/]{0,5}";

    fn rule(path: PathMatch, condition: Option<Condition>) -> Rule {
        let action = Action::Reply(Reply::fixed(http::StatusCode::OK));
        Rule { path, condition, route: Arc::new(Route::new(action)) }
    }

    fn pattern(source: &str) -> PathMatch {
        PathMatch::Pattern(Pattern::new(source, Case::Sensitive).unwrap())
    }

    fn any_rule() -> impl Strategy<Value = Rule> {
        let path = prop_oneof![
            8 => PATH.prop_map(PathMatch::Exact),
            8 => PATH.prop_map(PathMatch::Prefix),
            1 => PATH.prop_map(|path| pattern(&format!("{path}$"))),
        ];
        let conditions = vec![None, Some(Condition::PlainHttp), Some(Condition::HasCertificate)];
        (path, prop::sample::select(conditions)).prop_map(|(path, only_if)| rule(path, only_if))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_index_agrees_with_a_linear_scan(
            rules in prop::collection::vec(any_rule(), 0..60),
            paths in prop::collection::vec("/[ab/]{0,7}", 40),
        ) {
            let holds = |condition: &Condition| matches!(condition, Condition::PlainHttp);
            let rules = Rules::new(rules);
            for path in paths {
                let scanned = rules.iter().find(|rule| {
                    rule.path.matches(path.as_bytes()).unwrap() && rule.condition.iter().all(holds)
                });
                let found = rules.find(path.as_bytes(), |condition| Ok(holds(condition))).unwrap();
                prop_assert_eq!(found.map(std::ptr::from_ref), scanned.map(std::ptr::from_ref));
            }
        }
    }

    #[test]
    fn a_pattern_that_gives_up_does_not_lead_to_a_wider_rule() {
        let explosive = rule(pattern(r"^/((a|aa)(?=a))+\1\d"), None);
        let rules = Rules::new(vec![explosive, rule(PathMatch::Prefix("/".into()), None)]);
        let path = format!("/{}x1", "a".repeat(200));
        assert!(rules.find(path.as_bytes(), |_| Ok(true)).is_err());
    }
}
