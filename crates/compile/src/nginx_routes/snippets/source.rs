//! Reads one object's snippets, as far as the ConfigMap and the budget allow, and reports on them.

use std::sync::Arc;

use narthex_model::{ObjectName, Reason, Written, field};

use super::Findings;
use crate::Options;
use crate::keys::Names;
use crate::nginx_lang::annotations::{Annotations, Policy, SnippetGate, snippets_are_off};
use crate::nginx_lang::modsecurity::FirewallScope;
use crate::nginx_lang::snippets::block::{self, Block};
use crate::nginx_lang::snippets::directives::{
    BlockReader, Declared, Effect, Instead, Place, Summary, Unhonoured,
};
use crate::nginx_lang::snippets::names;
use crate::nginx_lang::snippets::size::Footprint;
use crate::nginx_lang::snippets::syntax::{self, Directive, SyntaxError};
use crate::nginx_lang::values::{BackendProtocol, Snippet};
use crate::nginx_routes::budget::Budget;
use crate::nginx_routes::config_map::UNUSABLE;
use crate::nginx_routes::owner::OwnerKind;
use crate::report::{Acceptance, Finding};

/// The most findings for each snippet. Those that refuse traffic come first.
pub(crate) const MAX_FINDINGS: usize = 10;
const HOST_REFUSAL: &str = "every request to this Ingress's hosts gets 503";

/// Reads the snippets of one object.
pub(crate) struct SnippetReader<'a> {
    /// `None` is the ConfigMap.
    pub(crate) owner: Option<Owner<'a>>,
    pub(crate) policy: &'a Policy,
    pub(crate) names: &'a Names,
    pub(crate) options: &'a Options,
    pub(crate) declared: Declared,
    /// What the keys that are about the firewall have said.
    pub(crate) firewall: FirewallScope,
    pub(crate) findings: Findings,
}

pub(crate) struct Owner<'a> {
    pub(crate) kind: OwnerKind,
    pub(crate) name: &'a ObjectName,
    pub(crate) annotations: &'a Annotations,
    pub(crate) budget: &'a mut Budget,
}

impl SnippetReader<'_> {
    pub(super) fn written(&self, key: &str) -> Written {
        let (object, field) = match &self.owner {
            Some(Owner { kind, name, .. }) => {
                (Some(kind.object_kind().named((*name).clone())), kind.field(key, self.options))
            }
            None => (None, field!(data[key])),
        };
        Written { object, field, directive: None }
    }

    pub(crate) fn read(
        &mut self,
        key: &'static str,
        snippet: &Option<Snippet>,
        place: Place,
    ) -> Option<Arc<Block>> {
        let Snippet(text) = snippet.as_ref()?;
        let owner = self.owner.as_ref().map(|owner| owner.name);
        let annotations = self.owner.as_ref().map(|owner| owner.annotations);
        let options = self.options;
        let is_waived = |name: &str| [name, key].iter().any(|name| options.exempts(name, owner));
        let gate = if owner.is_some() { self.policy.snippet_gate(text) } else { SnippetGate::Open };
        let directives = match syntax::parse(text) {
            Ok(directives) => directives,
            Err(error) => return Some(self.unreadable(key, text, error, place, gate).into()),
        };
        let size = Footprint::of(&directives, annotations.is_some_and(|own| own.enable_cors));
        let mut declared = std::mem::take(&mut self.declared);
        let firewall = &self.firewall.clone();
        let mut reader = BlockReader {
            options,
            firewall,
            loaded_rules: Default::default(),
            names: self.names,
            is_waived: &is_waived,
            protocol: annotations.and_then(|own| sole_protocol(own, &directives, place)),
            has_fastcgi: annotations
                .is_some_and(|own| own.backend_protocol == BackendProtocol::FastCgi),
            declared: &mut declared,
            faults: Vec::new(),
            depth: 0,
            location: None,
            written: self.written(key),
        };
        let summary = reader.summary(&directives);
        let bare = Block { source: text.clone(), summary, ..Block::default() };
        let block = if gate == SnippetGate::Drops && can_be_dropped(&summary, &directives, place) {
            self.findings.push((key, snippets_are_off().so("it is skipped"), Acceptance::Served));
            None
        } else if !self.affords(key, size, place) {
            // Not even its locations can be made, so a guard in one refuses all that the snippet covers.
            let summary = summary.widened();
            self.report_reach(key, &summary, place);
            Some(Block { summary, refuses: summary.guards(), ..bare })
        } else if gate == SnippetGate::Open {
            let block = reader.block(&directives, place);
            if place == Place::Http {
                for (map, problem) in names::define_maps(&directives, &mut self.names.clone()) {
                    reader.report(map, problem);
                }
            }
            self.report_faults(key, reader.faults, place);
            Some(Block { source: bare.source, summary, size, ..block })
        } else {
            self.report_barred(key, &summary, place, gate);
            let locations = refusing_locations(directives, &mut reader, place);
            Some(Block { refuses: summary.guards(), locations, ..bare })
        };
        self.declared = declared;
        block.map(Arc::new)
    }

    fn unreadable(
        &mut self,
        key: &'static str,
        text: &Arc<str>,
        SyntaxError { at, problem, fix }: SyntaxError,
        place: Place,
        gate: SnippetGate,
    ) -> Block {
        let owner = self.owner.as_ref().map(|owner| owner.name);
        let refuses = !self.options.exempts(key, owner);
        let summary = if refuses { Summary::unknown(text) } else { Summary::default() };
        if gate != SnippetGate::Open {
            self.report_barred(key, &summary, place, gate);
        } else if !self.is_canary() {
            let reason =
                if owner.is_some() { Reason::InvalidAnnotation } else { Reason::InvalidSetting };
            let finding = Finding::new(reason, problem, fix).at(at);
            self.findings.push(if refuses {
                (key, finding.so(self.refusal(place, false)), Acceptance::Refusing)
            } else {
                (key, finding.so("the whole snippet is skipped"), Acceptance::Served)
            });
        }
        Block { source: text.clone(), summary, refuses, ..Block::default() }
    }

    /// The ConfigMap is the operator's, and has no budget.
    fn affords(&mut self, key: &str, size: Footprint, place: Place) -> bool {
        let Some(Owner { budget, .. }) = &mut self.owner else { return true };
        // A prefix is two rules, each with the snippet's own locations.
        let rules = if size.routes > 0 { 2 * budget.paths } else { budget.paths };
        budget.copies = budget.copies.max(budget.hosts);
        let copies = match place {
            Place::Server => {
                let of_paths = size.inherited.saturating_mul(budget.paths);
                size.each.saturating_mul(budget.hosts).saturating_add(of_paths)
            }
            Place::Location => {
                budget.copies = budget.copies.saturating_add(size.routes.saturating_mul(rules));
                size.each.saturating_mul(rules)
            }
            _ => size.each.saturating_mul(budget.copies),
        };
        let beside_paths = size.for_each_pattern.saturating_mul(budget.paths);
        let bytes = [size.shared, copies, beside_paths].into_iter();
        let kind = budget.kind;
        budget.spend(
            || kind.field(key, self.options),
            bytes.fold(0, usize::saturating_add),
            "Shorten it, or move it to an Ingress with fewer paths",
        )
    }

    /// A canary's snippets are read only for their guards, which its main Ingress may have too.
    fn is_canary(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.annotations.canary)
    }

    fn report_faults(&mut self, key: &'static str, mut faults: Vec<Unhonoured>, place: Place) {
        if self.is_canary() {
            return;
        }
        faults.sort_by_key(|fault| (fault.outcome, fault.is_confined, fault.at));
        for fault in faults.iter().take(MAX_FINDINGS) {
            self.findings.push(self.finding(key, fault, place));
        }
    }

    /// Adds to what the annotation's own finding says of a snippet that is not allowed.
    fn report_barred(
        &mut self,
        key: &'static str,
        summary: &Summary,
        place: Place,
        gate: SnippetGate,
    ) {
        if gate == SnippetGate::Drops {
            let finding = snippets_are_off().so(&format!(
                "{}, as this one guards or routes",
                self.refusal(Place::Location, false)
            ));
            self.findings.push((key, finding, Acceptance::Rejected));
        }
        self.report_reach(key, summary, place);
    }

    /// Reports the reach of a snippet that is not applied, and whose Ingress is refused.
    fn report_reach(&mut self, key: &'static str, summary: &Summary, place: Place) {
        if place == Place::Server && summary.guards_anything() && !self.is_canary() {
            let covered = if summary.guards() {
                HOST_REFUSAL
            } else {
                "the locations that it guards get 503"
            };
            let problem = "it cannot be applied, and guards the paths of other Ingresses too";
            let finding = Finding::new(
                Reason::InvalidAnnotation,
                problem,
                "Mend what keeps it from being applied, or remove it if those paths may be open",
            );
            self.findings.push((key, finding.so(covered), Acceptance::Refusing));
        }
    }

    fn finding(
        &self,
        key: &'static str,
        fault: &Unhonoured,
        place: Place,
    ) -> (&'static str, Finding, Acceptance) {
        let owner = self.owner.as_ref().map(|owner| owner.name);
        let finding = fault.finding(self.refusal(place, fault.is_confined), owner, self.options);
        let is_fatal = fault.outcome == Instead::Refused && (owner.is_none() || !fault.is_confined);
        (key, finding, if is_fatal { Acceptance::Refusing } else { Acceptance::Served })
    }

    pub(super) fn refusal(&self, place: Place, is_confined: bool) -> &'static str {
        match (&self.owner, is_confined, place) {
            (None, ..) => UNUSABLE,
            (_, true, _) => "requests to its location get 503",
            (_, _, Place::Server) => HOST_REFUSAL,
            (Some(owner), ..) => owner.kind.refusal(),
        }
    }
}

/// What all the pods that a snippet reaches speak, if that is known.
fn sole_protocol(
    annotations: &Annotations,
    directives: &[Directive],
    place: Place,
) -> Option<BackendProtocol> {
    if place == Place::Location && !annotations.ssl_passthrough && !has_pass(directives) {
        Some(annotations.backend_protocol)
    } else {
        None
    }
}

fn has_pass(directives: &[Directive]) -> bool {
    directives.iter().any(|Directive { name, block, .. }| {
        name.ends_with("_pass") || has_pass(block.as_deref().unwrap_or_default())
    })
}

fn can_be_dropped(summary: &Summary, directives: &[Directive], place: Place) -> bool {
    // What an auth server is sent is part of the question that it answers.
    let shapes_question = |directive: &Directive| {
        directive.block.is_some() || directive.name.ends_with("_set_header")
    };
    summary.effect.max(summary.effect_of_locations) == Effect::None
        && !(place == Place::Auth && directives.iter().any(shapes_question))
}

/// The locations of a server snippet that guard, each refusing all that it covers.
fn refusing_locations(
    mut directives: Vec<Directive>,
    reader: &mut BlockReader,
    place: Place,
) -> Vec<block::Location> {
    directives.retain(|directive| {
        place == Place::Server
            && directive.name == "location"
            && reader.effect(directive) == Effect::Guards
    });
    for location in &mut directives {
        location.block = Some(Vec::new());
    }
    let mut locations = reader.block(&directives, place).locations;
    for location in &mut locations {
        location.guards = true;
        location.block.refuses = true;
    }
    locations
}
