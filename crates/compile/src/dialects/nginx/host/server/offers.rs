//! Settles which of the server snippets of a host's Ingresses is in force.

use std::sync::Arc;

use narthex_model::{Diagnosis, ObjectName, Reason, Subject};

use crate::dialects::nginx::ingress::claims::Claims;
use crate::nginx_lang::snippets::block::Block;
use crate::nginx_routes::budget::{self, too_large};
use crate::report::{Finding, Report};
use crate::shared::Context;

pub(super) struct ServerSnippets<'a> {
    /// The `server-snippet` in force, and its Ingress.
    pub(super) own: Option<(&'a Arc<Block>, &'a ObjectName)>,
    /// The server snippets of the other Ingresses. Only their guards count.
    pub(super) others: Vec<(&'a Arc<Block>, &'a ObjectName)>,
    /// The snippet in force cannot be applied.
    pub(super) refuses: bool,
}

impl<'a> ServerSnippets<'a> {
    /// `owners` come oldest first.
    pub(super) fn of(
        owners: &[&'a Arc<Claims>],
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Self {
        let offers = || {
            owners
                .iter()
                .copied()
                .filter_map(|owner| Some((owner.snippets.server.as_ref()?, owner)))
        };
        // A mistake elsewhere in an Ingress must not lift the guard that it gives its host.
        let own = offers()
            .find(|(block, owner)| {
                !owner.is_catch_all && (owner.rejections.is_empty() || block.summary.guards())
            })
            .map(|(block, owner)| (block, owner.name()));
        let field = context.options.annotation_field("server-snippet");
        let mut others = Vec::new();
        for (block, owner) in offers() {
            if own.is_some_and(|(winning, _)| winning.source == block.source) {
                continue;
            }
            others.push((block, owner.name()));
            if owner.rejections.is_empty() {
                Report::new(Subject::ingress(owner.name().clone()), diagnoses)
                    .add(&field, not_in_force(block, own));
            }
        }
        let mut refuses = own.is_some_and(|(block, _)| block.refuses);
        if let Some((block, name)) = own {
            let each = block.size.inherited + block.size.for_each_pattern;
            let most_routes = owners.iter().map(|owner| owner.route_count).max();
            let bytes = each.saturating_mul(most_routes.unwrap_or_default());
            if bytes > budget::MAX_BYTES {
                refuses = true;
                let what = "with this, the routes of an Ingress on its host";
                let finding = too_large(what, bytes, "Shorten it, or split that Ingress");
                Report::new(Subject::ingress(name.clone()), diagnoses)
                    .add(&field, finding.so("every request to that host gets 503"));
            }
        }
        Self { own, others, refuses }
    }

    /// Whether this Ingress's server snippet has a guard for all paths that is not in force.
    pub(super) fn skips_guard_of(&self, owner: &Claims) -> bool {
        self.others
            .iter()
            .any(|(block, name)| *name == owner.name() && has_other_guards(block, self.own))
    }
}

fn has_other_guards(block: &Block, in_force: Option<(&Arc<Block>, &ObjectName)>) -> bool {
    block.summary.guards()
        && in_force.is_none_or(|(winning, _)| winning.summary.id != block.summary.id)
}

fn not_in_force(block: &Block, in_force: Option<(&Arc<Block>, &ObjectName)>) -> Finding {
    let finding = match in_force {
        Some((_, winner)) => Finding::new(
            Reason::RouteConflict,
            format!("a host takes one server snippet, and that is the one of Ingress {winner}"),
            "Merge the two",
        ),
        None => Finding::new(
            Reason::RouteConflict,
            "an Ingress without rules has no host for it",
            "Give it a rule, or use configuration-snippet",
        ),
    };
    if has_other_guards(block, in_force) {
        finding
            .so("this one's guards cannot be applied, and this Ingress's paths there get 503")
            .refusing(true)
    } else if block.summary.guards_anything() {
        finding.so("only this one's guards hold there")
    } else {
        finding.so("this one is skipped there")
    }
}
