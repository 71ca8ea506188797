mod precedence;
mod steps;
mod text;

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::text::{HIDDEN, protocol, uri};
pub use self::text::{rule_condition, rule_test};
use crate::{Condition, Exchange, Host, HostnameRank, Provenance, Rule};

const LISTED_LOSERS: usize = 25;

/// What the walk notes as it goes.
pub(crate) struct Trail {
    stages: RefCell<Vec<Stage>>,
    /// The settings whose steps are running, the innermost last.
    settings: RefCell<Vec<Provenance>>,
    audience: Audience,
}

/// How near a rule came to winning, nearest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Miss {
    Later,
    Condition,
    Path,
}

impl Trail {
    pub(crate) fn new(audience: Audience) -> Self {
        Self { stages: RefCell::default(), settings: RefCell::default(), audience }
    }

    pub(crate) fn take(&self) -> Vec<Stage> {
        self.stages.take()
    }

    #[cold]
    pub(crate) fn say(&self, text: String) {
        let by = self.settings.borrow().last().map(ToString::to_string);
        self.stages.borrow_mut().push(Stage::Step { text, by });
    }

    #[cold]
    pub(crate) fn say_by(&self, text: String, setting: &Provenance) {
        self.stages.borrow_mut().push(Stage::Step { text, by: Some(setting.to_string()) });
    }

    #[cold]
    pub(crate) fn enter_setting(&self, setting: &Provenance) {
        self.settings.borrow_mut().push(setting.clone());
    }

    #[cold]
    pub(crate) fn leave_setting(&self) {
        self.settings.borrow_mut().pop();
    }

    #[cold]
    pub(crate) fn entered(&self, host: &Host, exchange: &Exchange) {
        let asked = exchange.host_name();
        let of_routes = exchange.world.domain(asked).and_then(|domain| domain.rank_of(asked));
        let narrowest = match of_routes {
            Some(rank) if rank > HostnameRank::of(&host.name) => rank.hostname_over(asked),
            _ => host.name.to_string(),
        };
        let own = narrowest.as_str();
        let text = match own {
            "" if exchange.scope.has_one_list => {
                "This listener has one list of rules for all hosts".into()
            }
            "" if of_routes.is_some() => {
                format!("The routes without a hostname take {asked}, as they take any name")
            }
            "" if exchange.scope.has_domains && host.rules.iter().next().is_none() => {
                format!("No route of this port is for {asked}")
            }
            "" => format!("No rule names {asked}, so the rules without a host apply"),
            _ if own == asked => own.to_owned(),
            _ => format!("{own}, which also takes {asked}"),
        };
        self.stages.borrow_mut().push(Stage::Host { text });
    }

    #[cold]
    pub(crate) fn matched<'a>(
        &self,
        rules: impl Iterator<Item = &'a Rule>,
        winner: Option<&Rule>,
        exchange: &Exchange,
    ) {
        let place = |rule: &Rule| {
            (
                rule.route.origin.object.clone(),
                rule.route.origin.field.clone(),
                rule.route.origin.path.clone(),
            )
        };
        // One path of an Ingress can be several rules, of which the nearest speaks for it.
        let mut losers = BTreeMap::<_, (Miss, usize, &Rule)>::new();
        let is_rival =
            |rule: &&Rule| rule.route.origin.id != 0 && winner.map(place) != Some(place(rule));
        for (rank, rule) in rules.filter(is_rival).enumerate() {
            let miss = if !rule.path.matches(&exchange.uri.path).unwrap_or(false) {
                Miss::Path
            } else if failing(rule, exchange).is_some() {
                Miss::Condition
            } else {
                Miss::Later
            };
            if losers.get(&place(rule)).is_none_or(|(nearest, ..)| miss <= *nearest) {
                losers.insert(place(rule), (miss, rank, rule));
            }
        }
        let mut losers = Vec::from_iter(losers.into_values());
        losers.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        let more = losers.len().saturating_sub(LISTED_LOSERS);
        let lost = losers.into_iter().take(LISTED_LOSERS).map(|(miss, _, rule)| {
            let why = match (miss, failing(rule, exchange)) {
                (Miss::Condition, Some(condition)) => {
                    format!("it asks that {}", text::condition(condition, self.audience))
                }
                (Miss::Path, _) => format!("it asks that {}", text::path(&rule.path)),
                _ => format!("it matches too, but {}", precedence::reason(winner, rule, exchange)),
            };
            contender(rule, why)
        });
        let won = winner.map(|rule| contender(rule, text::rule_test(rule, self.audience)));
        self.stages.borrow_mut().push(Stage::Rule { won, lost: lost.collect(), more });
    }
}

/// The part of a rule's condition that does not hold.
fn failing<'a>(rule: &'a Rule, exchange: &Exchange) -> Option<&'a Condition> {
    let parts = match rule.condition.as_ref()? {
        Condition::All(parts) => parts,
        whole => std::slice::from_ref(whole),
    };
    parts.iter().find(|part| !part.holds(exchange).unwrap_or(false))
}

fn contender(rule: &Rule, why: String) -> Contender {
    let origin = &rule.route.origin;
    Contender {
        ingress: origin.ingress().map(|object| object.name.to_string()),
        kind: origin.object.as_ref().map(|object| object.kind.kind.into()),
        object: origin.object.as_ref().map(|object| object.name.to_string()),
        field: origin.rule_field().to_string(),
        path: origin.path.clone(),
        why,
    }
}

/// Who reads it.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// Someone who can read the manifests anyway.
    Author,
    /// Someone who is not to learn a token that a manifest holds.
    Visitor,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "camelCase")]
pub enum Stage {
    Host {
        text: String,
    },
    /// `more` counts the rules that lost and are not listed.
    Rule {
        won: Option<Contender>,
        lost: Vec<Contender>,
        more: usize,
    },
    /// `by` is the annotation, directive or field behind it.
    Step {
        text: String,
        by: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Contender {
    /// The same as `object`, if that is an Ingress.
    pub ingress: Option<String>,
    /// These two are absent for a rule of narthex's own.
    pub kind: Option<String>,
    pub object: Option<String>,
    pub field: String,
    pub path: String,
    pub why: String,
}
