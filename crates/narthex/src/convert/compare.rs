//! Finds the requests that the two forms treat differently.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use narthex_model::{Alias, BackendId, DomainContent, ObjectName, PathMatch, Rule, Snapshot};
use serde::Serialize;

use super::facts::{self, Fact, RESPONSE_HEADERS};
use super::forms::Forms;
use super::patterns;
use super::requests::{Hints, RulesByPath, Sample, paths_of};
use super::walk::{Taker, WHOLE, Walker, Way, Ways, listener};

/// A request may try every pattern of its host, so a host's paths times its patterns is bounded.
const MAX_PAIRS: usize = 1_000_000;
const MAX_WORDS: usize = 300;
const OUTCOME: &str = "where it ends";

#[derive(Default)]
pub(super) struct Comparison {
    pub(super) requests: usize,
    /// Each is there once for its Ingress, or else for its host.
    pub(super) differences: BTreeMap<(String, &'static str, String), Difference>,
    /// The names on which narthex's own health and status come to take unmatched requests.
    pub(super) probed: BTreeSet<String>,
}

#[derive(Serialize)]
pub(super) struct Difference {
    pub(super) ingress: Option<String>,
    pub(super) host: String,
    pub(super) aspect: &'static str,
    /// The first that showed it.
    pub(super) request: String,
    pub(super) before: String,
    pub(super) after: String,
}

pub(super) fn compare(forms: &Forms, ports: &BTreeMap<BackendId, u16>) -> Comparison {
    let mut comparison = Comparison::default();
    let now = SystemTime::now();
    for name in &BTreeSet::from_iter(names(&forms.before).into_iter().chain(names(&forms.after))) {
        let walkers = [&forms.before, &forms.after].map(|form| Walker::new(name, form, ports, now));
        let [Some(mut before), Some(mut after)] = walkers else { continue };
        comparison.name(name, forms);
        for (path, rules) in comparison.paths(name, forms) {
            let mut hints = Hints::default();
            hints.add_host(before.host);
            hints.add_host(after.host);
            for (rule, snapshot) in rules {
                hints.add_rule(rule, snapshot);
            }
            for sample in hints.samples(name, &path) {
                comparison.request(&sample, &before.ways(&sample), &after.ways(&sample));
            }
        }
    }
    comparison
}

/// A name for each host, alias and listener, and two for a wildcard.
fn names(snapshot: &Snapshot) -> Vec<String> {
    let mut declared = Vec::new();
    for listener in [false, true].into_iter().filter_map(|is_tls| listener(snapshot, is_tls)) {
        for host in listener.hosts.sorted() {
            declared.push(host.name.to_string());
            for alias in &host.aliases {
                match alias {
                    Alias::Name(name) => declared.push(name.to_string()),
                    Alias::Pattern(pattern) => declared.extend(patterns::samples(pattern)),
                }
            }
        }
        for (hostname, domain) in listener.domains.sorted() {
            declared.push(hostname);
            if let DomainContent::Http(rules) = &domain.content {
                declared.extend(rules.sorted().into_iter().map(|(hostname, _)| hostname));
            }
        }
    }
    let instances = |name: String| match name.as_str() {
        "" => vec!["any-host.example".into()],
        _ if name.contains('*') => vec![name.replace('*', "one"), name.replace('*', "two.labels")],
        _ => vec![name],
    };
    declared.into_iter().flat_map(instances).collect()
}

/// The rules that a request for this name is offered to.
fn rules_for<'a>(name: &str, snapshot: &'a Snapshot) -> Vec<&'a Rule> {
    let mut all = Vec::new();
    all.extend(
        listener(snapshot, false).into_iter().flat_map(|it| it.hosts.find(name).rules.iter()),
    );
    for listener in [false, true].into_iter().filter_map(|is_tls| listener(snapshot, is_tls)) {
        if let Some(DomainContent::Http(rules)) = listener.domains.find(name).map(|it| &it.content)
        {
            all.extend(rules.find(name).into_iter().flat_map(|rules| rules.iter()));
        }
    }
    all
}

impl Comparison {
    /// What cannot be walked counts as a difference, so that it does not pass for the same.
    fn paths<'a>(&mut self, name: &str, forms: &'a Forms) -> RulesByPath<'a> {
        let mut paths = RulesByPath::new();
        let mut patterns = 0;
        for rule in rules_for(name, &forms.before) {
            let samples = paths_of(rule);
            patterns += usize::from(matches!(rule.path, PathMatch::Pattern(_)));
            if samples.is_empty() {
                let origin = &rule.route.origin;
                let ingress = origin.object.as_ref().map(|object| &object.name);
                self.unknown(ingress, name, format!("the path {}", origin.path));
            }
            for path in samples {
                paths.entry(path).or_default().push((rule, &forms.before));
            }
        }
        // Every name would bring the catch-all's own paths along, which a rule for `/` hides.
        let has_root = paths.get("/").is_some_and(|rules| rules.iter().any(is_written));
        for rule in rules_for(name, &forms.after) {
            if has_root && rule.route.origin.object.is_none() && !rule.route.rank.spans_hosts {
                continue;
            }
            for path in paths_of(rule) {
                paths.entry(path).or_default().push((rule, &forms.after));
            }
        }
        let limit = MAX_PAIRS / patterns.max(1);
        if let Some(first) = paths.keys().nth(limit).cloned() {
            let rest = paths.split_off(&first);
            self.unknown(None, name, format!("{} paths from {first} on", rest.len()));
        }
        paths
    }

    fn name(&mut self, name: &str, forms: &Forms) {
        let [before, after] = [&forms.before, &forms.after].map(|snapshot| {
            let listener = listener(snapshot, true).filter(|it| it.passthrough(name).is_none())?;
            Some(facts::of_name(name, listener, &snapshot.settings))
        });
        for (before, after) in before.iter().flatten().zip(after.iter().flatten()) {
            if before != after {
                let request = format!("any for https://{name}");
                self.add(None, name, before.aspect, request, contrast(before, after));
            }
        }
    }

    fn request(&mut self, sample: &Sample, before: &Ways, after: &Ways) {
        self.requests += 1;
        let pairs = || before.values().zip(after.values());
        let Some(((first, _), (other, _))) = pairs().next() else { return };
        if first.taker == Taker::Default && other.taker == Taker::Probe {
            self.probed.insert(sample.host.clone());
            return;
        }
        // A body is of no use where narthex answers by itself.
        let mut ways = before.values().chain(after.values());
        if sample.body > Some(1) && !ways.any(|(way, _)| way.reaches_pods) {
            return;
        }
        let is_alike = before.len() == after.len()
            && pairs().all(|((one, share), (other, same))| one.end == other.end && share == same);
        if !is_alike {
            let words = [ends(before), ends(after)];
            return self.add(first.ingress.as_ref(), &sample.host, OUTCOME, sample, words);
        }
        for ((before, _), (after, _)) in pairs() {
            let walked = before.facts.iter().zip(&after.facts);
            for (one, other) in walked.chain(before.route_facts.iter().zip(&*after.route_facts)) {
                if one != other && !gains_hsts(before, one, other) {
                    let words = contrast(one, other);
                    self.add(before.ingress.as_ref(), &sample.host, one.aspect, sample, words);
                }
            }
        }
    }

    fn unknown(&mut self, ingress: Option<&ObjectName>, host: &str, what: String) {
        let words = ["not compared".into(), "not compared".into()];
        self.add(ingress, host, "ways that are not known", what, words);
    }

    fn add(
        &mut self,
        ingress: Option<&ObjectName>,
        host: &str,
        aspect: &'static str,
        request: impl ToString,
        [before, after]: [String; 2],
    ) {
        let ingress = ingress.map(ToString::to_string);
        let kind = if aspect == OUTCOME { format!("{before} {after}") } else { String::new() };
        let key = (ingress.clone().unwrap_or_else(|| host.into()), aspect, kind);
        self.differences.entry(key).or_insert_with(|| Difference {
            ingress,
            host: host.into(),
            aspect,
            request: request.to_string(),
            before,
            after,
        });
    }
}

fn is_written((rule, _): &(&Rule, &Snapshot)) -> bool {
    rule.route.origin.id != 0 && matches!(rule.path, PathMatch::Prefix(_))
}

/// A host's own redirect lacks the HSTS header that all its other responses have, and a rule's
/// has it. No client is the worse for that.
fn gains_hsts(way: &Way, before: &Fact, after: &Fact) -> bool {
    let others = after.words.iter().filter(|line| !line.starts_with("strict-transport-security:"));
    way.taker == Taker::Host && before.aspect == RESPONSE_HEADERS && others.eq(&before.words)
}

fn ends(ways: &Ways) -> String {
    let describe = |(way, share): &(Way, u64)| match *share {
        WHOLE => way.end.clone(),
        share => format!("{}% {}", share as f64 * 100.0 / WHOLE as f64, way.end),
    };
    Vec::from_iter(ways.values().map(describe)).join(", ")
}

/// What each has that the other lacks.
fn contrast(before: &Fact, after: &Fact) -> [String; 2] {
    if before.words == after.words {
        return ["as the Ingress has it".into(), "otherwise".into()];
    }
    [(before, after), (after, before)].map(|(own, other)| {
        let theirs = BTreeSet::from_iter(&other.words);
        let only = own.words.iter().filter(|word| !theirs.contains(word)).map(String::as_str);
        match Vec::from_iter(only).join(", ") {
            words if words.is_empty() => "without that".into(),
            words => words.chars().take(MAX_WORDS).collect(),
        }
    })
}
