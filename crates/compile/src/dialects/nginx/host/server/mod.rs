//! Applies the snippets that reach one host.

mod offers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Diagnosis, DomainAccess, Firewall, HeadLimits, ObjectName, Reason, Route, Rule, Step, Subject,
    TlsPolicy,
};

use self::offers::ServerSnippets;
use super::placed::{Placed, Role};
use crate::dialects::nginx::ingress::claims::Claims;
use crate::nginx_lang::modsecurity::Rules;
use crate::nginx_lang::snippets::block::{Block, Location};
use crate::nginx_lang::snippets::script::script;
use crate::nginx_routes::features::Annotated;
use crate::nginx_routes::server::{
    Node, ServerScope, SharedRoutes, blank, find_client, flatten, leaf, static_key,
};
use crate::nginx_routes::settings::Settings;
use crate::report::{Finding, Report};
use crate::shared::Context;

pub(crate) struct Server<'a> {
    offers: ServerSnippets<'a>,
    scope: ServerScope<'a>,
    settings: &'a Settings,
}

impl<'a> Server<'a> {
    /// `None` if no snippet reaches the host. `owners` come oldest first.
    pub(crate) fn of(
        owners: &[&'a Arc<Claims>],
        context: &Context,
        settings: &'a Settings,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Self> {
        let shared = &settings.snippets;
        if !shared.shape_routes() && !owners.iter().any(|owner| owner.snippets.shape_routes()) {
            return None;
        }
        let offers = ServerSnippets::of(owners, context, diagnoses);
        let scope = ServerScope::new(offers.own.map(|(block, _)| block), context, settings);
        Some(Self { offers, scope, settings })
    }

    pub(crate) fn snippet_in_force(&self) -> Option<&'a Arc<Block>> {
        self.offers.own.map(|(block, _)| block)
    }

    /// The host's steps that go before `app-root`, and those that go after it.
    pub(crate) fn steps(&self) -> (Vec<Step>, Vec<Step>) {
        let steps = |block: Option<&Arc<Block>>| {
            let statements = match block {
                Some(block) if !self.offers.refuses => &block.script[..],
                _ => &[],
            };
            script(
                statements,
                &self.scope.scope,
                &self.settings.values.config.default_type,
                &mut |_| None,
            )
        };
        let own = find_client(&self.scope.scope, &self.scope.plain)
            .into_iter()
            .chain(steps(self.offers.own.map(|(block, _)| block)));
        (own.collect(), steps(self.settings.snippets.server.as_ref()))
    }

    pub(crate) fn outer_route(&self) -> Route {
        self.scope.base(&blank(None, ""), None).configured(&self.scope.scope, false)
    }

    /// The guards of the Ingress's server snippet. Such routes have the ConfigMap's already.
    pub(crate) fn domain_access(&self) -> DomainAccess {
        if self.offers.refuses || self.firewall().is_err() {
            return DomainAccess::Refused(StatusCode::SERVICE_UNAVAILABLE);
        }
        let blank = blank(None, "");
        let access = self
            .snippet_in_force()
            .and_then(|block| self.scope.base(&blank, None).access(&block.scope));
        access.map_or(DomainAccess::Open, DomainAccess::Guarded)
    }

    /// The same for the firewall.
    pub(crate) fn domain_firewall(&self) -> Option<Arc<Firewall>> {
        self.firewall().ok().flatten()
    }

    fn firewall(&self) -> Result<Option<Arc<Firewall>>, &Rules> {
        if self.snippet_in_force().is_none_or(|block| block.scope.firewall.is_empty()) {
            return Ok(None);
        }
        self.scope.scope.firewall.build(&self.settings.http.rule_library)
    }

    pub(crate) fn head_limits(&self) -> Option<HeadLimits> {
        Some(self.scope.scope.head_limits()).filter(|own| *own != self.scope.plain.head_limits())
    }

    /// What its server snippets make of the policy that the host would have without them.
    pub(crate) fn tls_policy(&self, plain: &TlsPolicy) -> Option<TlsPolicy> {
        Some(self.scope.scope.tls_policy(plain)).filter(|policy| policy != plain)
    }

    pub(crate) fn named_routes(&self) -> BTreeMap<Box<str>, Route> {
        let named = self
            .blocks()
            .flat_map(|(block, owner)| block.named.iter().map(move |named| (named, owner)));
        let route = |((name, block), owner): (&(Box<str>, Block), _)| {
            let blank = blank(owner, &format!("@{name}"));
            (
                name.clone(),
                self.scope.base(&blank, None).route(block, &block.scope.within(&self.scope.scope)),
            )
        };
        named.rev().map(route).collect()
    }

    /// Puts the snippets' locations among the host's own rules.
    pub(crate) fn rules(&self, placed: Vec<Placed>, diagnoses: &mut Vec<Diagnosis>) -> Vec<Rule> {
        const REFUSED: StatusCode = StatusCode::SERVICE_UNAVAILABLE;
        if self.offers.refuses {
            return placed.into_iter().map(|placed| placed.refused(REFUSED)).collect();
        }
        let own = self.blocks().flat_map(|(block, owner)| {
            block.locations.iter().map(move |location| (location, owner))
        });
        let of_others = Vec::from_iter(self.offers.others.iter().flat_map(|&(block, owner)| {
            let guarding = block.locations.iter().filter(|location| location.guards);
            guarding.map(move |location| (location, Some(owner)))
        }));
        // In nginx such locations are not there, and so hide no challenge.
        let puts_challenges_first =
            !of_others.is_empty() || own.clone().any(|(location, _)| location.block.refuses);
        let locations = Vec::from_iter(own.chain(of_others));
        let taken: BTreeSet<_> =
            locations.iter().filter_map(|(location, _)| static_key(&location.path)).collect();
        let (challenges, placed): (Vec<_>, Vec<_>) =
            placed.into_iter().partition(|placed| puts_challenges_first && placed.is_challenge());
        let placed = placed.into_iter().filter(|placed| !is_displaced(placed, &taken, diagnoses));

        let mut made = SharedRoutes::default();
        let mut path = |placed: Placed| match placed.role {
            Role::Path(path) if self.offers.skips_guard_of(path.owner) => {
                leaf(placed.refused(REFUSED))
            }
            _ => self.path(placed, &mut made),
        };
        let location =
            |(location, owner): (&Location, _)| self.scope.server_location(location, owner);
        // The patterns of the ConfigMap's snippet are the last to be tried.
        let (first, last): (Vec<_>, Vec<_>) =
            locations.iter().copied().partition(|(_, owner)| owner.is_some());
        let mut nodes = Vec::from_iter(challenges.into_iter().map(&mut path));
        nodes.extend(first.into_iter().map(location));
        nodes.extend(placed.map(&mut path));
        nodes.extend(last.into_iter().map(location));
        flatten(nodes)
    }

    /// The server snippets, each with its Ingress if it has one.
    fn blocks(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&'a Arc<Block>, Option<&'a ObjectName>)> + Clone + use<'a>
    {
        let own = self.offers.own.map(|(block, owner)| (block, Some(owner)));
        own.into_iter().chain(self.settings.snippets.server.as_ref().map(|block| (block, None)))
    }

    fn path(&self, Placed { rule, role }: Placed, made: &mut SharedRoutes) -> Node {
        let defaults = Annotated::default();
        let (annotated, own) = match role {
            Role::Path(path) | Role::Slash(path) if !path.owner.refuses => {
                (&path.owner.annotated, path.owner.snippets.location.as_ref())
            }
            Role::Default => (&defaults, None),
            _ => return leaf(rule),
        };
        match role {
            Role::Slash(_) => self.scope.slash_redirect(rule, annotated, own),
            // The claim keeps this route alive, so no other can come to have its address.
            Role::Path(path) => {
                self.scope.path(rule, annotated, own, Some(&path.claim.route), made)
            }
            _ => self.scope.path(rule, annotated, own, None, made),
        }
    }
}

/// nginx would not load a location that is there twice. Here the snippet's stays, as it may guard.
fn is_displaced(
    Placed { rule, role }: &Placed,
    taken: &BTreeSet<(bool, &str)>,
    diagnoses: &mut Vec<Diagnosis>,
) -> bool {
    let Some(key @ (_, text)) = static_key(&rule.path) else { return false };
    match role {
        Role::Slash(_) => taken.contains(&key) || taken.contains(&(false, text)),
        Role::Path(path) if path.is_written() && taken.contains(&key) => {
            let problem =
                format!("a server snippet has a location for {text:?} too, and takes its requests");
            let finding = Finding::new(
                Reason::RouteConflict,
                problem,
                "Move that location's directives to the configuration-snippet of an Ingress with only this path",
            );
            Report::new(Subject::ingress(path.owner.name().clone()), diagnoses)
                .add(path.claim.place.field(), finding);
            true
        }
        _ => taken.contains(&key),
    }
}
