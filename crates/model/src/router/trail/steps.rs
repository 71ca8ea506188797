//! What the steps, the guards and the canary of a route have done, in words.

use super::{Trail, text};
use crate::router::balance::CanaryCause;
use crate::router::pass::Passage;
use crate::{
    AddressList, AddressRule, CachePolicy, Canary, Condition, Exchange, Failure, Forward,
    GlobalLimit, Guard, Hop, Limits, Pass, Reply, Split, Step, Variable,
};

impl Trail {
    /// A test that fails is worth a word only if it would have changed the request's way.
    #[cold]
    pub(crate) fn tested(&self, condition: &Condition, holds: bool, steps: &[Step]) {
        if steps.is_empty() || is_about_hop(condition) {
            return;
        }
        let text = text::condition(condition, self.audience);
        if holds {
            self.say(format!("Its condition holds, as {text}"));
        } else if steps.iter().any(Step::rewrites) {
            self.say(format!("A rewrite does not apply, as it asks that {text}"));
        }
    }

    #[cold]
    pub(crate) fn ran(&self, step: &Step, exchange: &Exchange) {
        self.say(match step {
            Step::Rewrite(_) | Step::SetQuery(_) | Step::SetTarget(_) => {
                let uri = text::uri(&exchange.target(), &exchange.request.target, self.audience);
                format!("The URI becomes {uri}")
            }
            Step::Store(assignment) => {
                let variable = text::variable(&Variable::Slot(assignment.slot.clone()));
                format!("A value is stored in {variable}")
            }
            Step::NameBackend { .. } => "Another backend is named".into(),
            Step::SetHeader(header) => format!("The header {} is set", header.name),
            Step::FindClient(_) => format!("The client is taken to be {}", exchange.client),
            Step::Reroute(Some(Hop::Named(name))) => format!("It goes on to {name}"),
            Step::Reroute(Some(_)) => "It is routed again".into(),
            Step::DropBody => "The body is dropped".into(),
            _ => return,
        });
    }

    #[cold]
    pub(crate) fn replied(&self, reply: &Reply) {
        self.say(format!("It is answered with {}", reply.status().as_u16()));
    }

    #[cold]
    pub(crate) fn refused(&self, failure: &Failure) {
        let text = failure.reason.meaning().to_owned();
        match &failure.by {
            Some(setting) => self.say_by(text, setting),
            None => self.say(text),
        }
    }

    #[cold]
    pub(crate) fn counted(&self, limits: &Limits) {
        for rate in &limits.rates {
            self.say_by("It counts against a rate, which is taken to have room".into(), &rate.by);
        }
        if let Some(limit) = &limits.max_in_flight {
            let text = format!("It counts as one of at most {} requests under way", limit.count);
            self.say_by(text, &limit.by);
        }
    }

    #[cold]
    pub(crate) fn counted_globally(&self, GlobalLimit { count, window, by, .. }: &GlobalLimit) {
        let text = format!(
            "It counts as one of at most {count} in {window:?} on all replicas, for which there is taken to be room"
        );
        self.say_by(text, by);
    }

    #[cold]
    pub(crate) fn asked(&self, guard: &Guard, passes: bool, exchange: &Exchange) {
        let verdict = if passes { "lets it pass" } else { "stops it" };
        let text = match guard {
            Guard::Addresses(lists) => address_verdict(lists, exchange),
            Guard::Basic { .. } | Guard::Digest { .. } => {
                format!("The demand for a password {verdict}")
            }
            Guard::External(_) | Guard::Local(_) => format!("The auth server {verdict}"),
            Guard::ApiKey(..) => format!("The demand for an API key {verdict}"),
            Guard::Jwt(..) => format!("The demand for a bearer token {verdict}"),
            Guard::SignIn(..) | Guard::SignInCallback(..) => format!("Sign-in {verdict}"),
            Guard::SignOut(..) => "It signs the user out".into(),
        };
        match guard.by(exchange) {
            Some(setting) => self.say_by(text, setting),
            None => self.say(text),
        }
    }

    #[cold]
    pub(crate) fn passed(&self, pass: &Pass, passage: &Passage) {
        self.say_by(format!("It is passed to {}", passage.backend), &pass.by);
    }

    #[cold]
    pub(crate) fn cached(
        &self,
        policy: &CachePolicy,
        forward: &Forward,
        to_canary: bool,
        exchange: &Exchange,
    ) {
        let text = match policy.query(forward, to_canary, exchange) {
            None => "The cache is not for this request",
            Some(query) if query.is_bypassed => "It bypasses the cache",
            Some(_) if !forward.buffering.response => {
                "The cache stores nothing here, as responses are not buffered"
            }
            Some(_) => "The cache answers it if it can. Here it is taken to be empty",
        };
        self.say_by(text.into(), &policy.by);
    }

    #[cold]
    pub(crate) fn split(&self, split: &Split) {
        let shares = split
            .shares
            .iter()
            .map(|share| format!("{} to {:?}", share.weight, share.origin.service));
        self.say(format!(
            "Requests are divided by weight: {}. One share is followed here",
            Vec::from_iter(shares).join(", ")
        ));
    }

    #[cold]
    pub(crate) fn canary(&self, canary: &Canary, takes_request: bool, cause: &CanaryCause) {
        let Canary { origin, weight, total, .. } = canary;
        let name = format!("The canary {}", origin.backend);
        let verdict = if takes_request { "takes it" } else { "does not get it" };
        match cause {
            CanaryCause::Affinity => {
                self.say(format!("{name} {verdict}, as its affinity cookie binds the client"));
            }
            CanaryCause::Rule(rule) => {
                let why = text::condition(&rule.condition, self.audience);
                self.say_by(format!("{name} {verdict}, as {why}"), &rule.by);
            }
            CanaryCause::Weight => {
                for rule in canary.rules.iter().filter(|rule| rule.takes_request) {
                    let wish = text::condition(&rule.condition, self.audience);
                    self.say_by(format!("{name} would take it if {wish}"), &rule.by);
                }
                let text = if takes_request || *weight == 0 {
                    format!("{name} {verdict}, as its weight is {weight} in {total}")
                } else {
                    format!(
                        "{name} takes {weight} in {total} requests by chance. The rest are followed here"
                    )
                };
                self.say_by(text, &canary.weight_by);
            }
        }
    }
}

/// Such a condition comes from the order of nginx's phases, and not from a manifest.
fn is_about_hop(condition: &Condition) -> bool {
    match condition {
        Condition::Not(inner) => is_about_hop(inner),
        other => matches!(other, Condition::RoutesAgain),
    }
}

fn address_verdict(lists: &[AddressList], exchange: &Exchange) -> String {
    let client = exchange.client;
    match AddressList::first_covering(lists, client) {
        Some((AddressRule::Allow(range), _)) => {
            format!("The client {client} is allowed, as one of {range}")
        }
        Some((AddressRule::Deny(range), _)) if range.prefix_len() == 0 => {
            format!("The client {client} is not among those that are allowed")
        }
        Some((AddressRule::Deny(range), _)) => {
            format!("The client {client} is denied, as one of {range}")
        }
        None => format!("The client {client} is not among those that are denied"),
    }
}
