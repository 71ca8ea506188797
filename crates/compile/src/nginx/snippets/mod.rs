//! Snippets: nginx directives, turned into the model's steps and rules.
//!
//! [`syntax`] and [`directives`] read a snippet into a [`Block`] where it is written. What it
//! inherits is known only once a host's Ingresses are merged, so [`Server`] applies it there.

mod auth;
mod block;
mod directives;
mod media_types;
mod names;
mod precedence;
mod routes;
mod script;
mod server;
mod size;
mod syntax;

use std::sync::Arc;

use narthex_model::{ObjectName, Reason};

pub(super) use self::block::Block;
pub(super) use self::directives::reference;
use self::directives::{Effect, Fault, Instead, Place, Reader, Summary, Zone};
pub(super) use self::routes::Annotated;
pub(super) use self::server::{Placed, Role, Server};
use self::size::Size;
use self::syntax::{Directive, Position, SyntaxError};
use super::Settings;
use super::budget::Budget;
use super::tables::{
    Annotations, BackendProtocol, Config, Snippet, SnippetGate, Standing, UNUSABLE, Values,
    snippet_gate, snippets_are_off,
};
use super::variables::Names;
use crate::Options;
use crate::report::{Finding, REFUSAL};

/// For each snippet. Those that refuse traffic come first.
const MOST_FINDINGS: usize = 10;
const HOST_REFUSAL: &str = "every request to this Ingress's hosts gets 503";

/// The snippets of the ConfigMap, or of one Ingress.
#[derive(Default)]
pub(super) struct Snippets {
    http: Option<Arc<Block>>,
    pub(super) server: Option<Arc<Block>>,
    pub(super) location: Option<Arc<Block>>,
    pub(super) auth: Option<Arc<Block>>,
    zones: Vec<Zone>,
}

/// A finding on the snippet under a key, and what it means for its owner.
pub(super) type Findings = Vec<(&'static str, Finding, Standing)>;

/// Reads the snippets of one object.
struct Source<'a> {
    /// `None` is the ConfigMap.
    ingress: Option<Owner<'a>>,
    config: &'a Config,
    names: &'a Names,
    options: &'a Options,
    zones: Vec<Zone>,
    findings: Findings,
}

struct Owner<'a> {
    name: &'a ObjectName,
    annotations: &'a Annotations,
    budget: &'a mut Budget,
}

/// `outer`, and the variables that these entries' snippets declare.
pub(super) fn names<'a>(outer: &Names, entries: impl Iterator<Item = (&'a str, &'a str)>) -> Names {
    let mut names = outer.clone();
    let snippets = entries.filter(|(key, _)| key.ends_with("-snippet"));
    let parsed: Vec<_> =
        snippets.filter_map(|(key, text)| Some((key, syntax::parse(text).ok()?))).collect();
    parsed.iter().for_each(|(_, directives)| names::declare(directives, &mut names));
    if let Some((_, http)) = parsed.iter().find(|(key, _)| *key == "http-snippet") {
        names::define_maps(http, &mut names);
    }
    names
}

/// For a snippet that configures a part of nginx other than HTTP.
pub(super) fn skipped(text: &str, why: &str) -> Finding {
    let first = syntax::parse(text).ok().and_then(|directives| directives.into_iter().next());
    let (at, name) = first.map_or((Position::START, "it".into()), |first| (first.at, first.name));
    let problem =
        format!("{at}: {name:.80} cannot be honoured, as {why}, so the whole snippet is skipped");
    Finding::new(Reason::UnsupportedDirective, problem, "Remove it")
}

impl Snippets {
    pub(super) fn of_config_map(values: &Values, options: &Options) -> (Self, Findings) {
        let mut source = Source {
            ingress: None,
            config: &values.config,
            names: &values.names,
            options,
            zones: Vec::new(),
            findings: Vec::new(),
        };
        let snippets = Self {
            http: source.read("http-snippet", &values.config.http_snippet, Place::Http),
            server: source.read("server-snippet", &values.config.server_snippet, Place::Server),
            location: source.read(
                "location-snippet",
                &values.config.location_snippet,
                Place::Location,
            ),
            auth: source.read("global-auth-snippet", &values.global_auth.auth_snippet, Place::Auth),
            zones: source.zones,
        };
        (snippets, source.findings)
    }

    pub(super) fn of_ingress(
        name: &ObjectName,
        annotations: &Annotations,
        names: &Names,
        settings: &Settings,
        options: &Options,
        budget: &mut Budget,
    ) -> (Self, Findings) {
        let mut source = Source {
            ingress: Some(Owner { name, annotations, budget }),
            config: &settings.values.config,
            names,
            options,
            zones: settings.snippets.zones.clone(),
            findings: Vec::new(),
        };
        let snippets = Self {
            http: None,
            server: source.read("server-snippet", &annotations.server_snippet, Place::Server),
            location: source.read(
                "configuration-snippet",
                &annotations.configuration_snippet,
                Place::Location,
            ),
            auth: source.read("auth-snippet", &annotations.auth_snippet, Place::Auth),
            zones: Vec::new(),
        };
        (snippets, source.findings)
    }

    /// Whether no request gets as far as a backend.
    pub(super) fn always_answer(&self) -> bool {
        self.server.iter().chain(&self.location).any(|block| block.always_answers())
    }

    pub(super) fn guard_anything(&self) -> bool {
        let mut blocks = self.http.iter().chain(&self.server).chain(&self.location);
        blocks.any(|block| block.summary.guards_anything())
    }

    pub(super) fn routes_for_each_path(&self) -> usize {
        // A prefix is two rules, each with the snippet's own locations.
        1 + self.location.as_ref().map_or(0, |block| 2 * block.size.routes)
    }

    fn shape_routes(&self) -> bool {
        self.http.is_some() || self.server.is_some() || self.location.is_some()
    }
}

impl Source<'_> {
    fn read(
        &mut self,
        key: &'static str,
        snippet: &Option<Snippet>,
        place: Place,
    ) -> Option<Arc<Block>> {
        let Snippet(text) = snippet.as_ref()?;
        let owner = self.ingress.as_ref().map(|owner| owner.name);
        let annotations = self.ingress.as_ref().map(|owner| owner.annotations);
        let options = self.options;
        let is_waived = |name: &str| [name, key].iter().any(|name| options.exempts(name, owner));
        let gate =
            if owner.is_some() { snippet_gate(text, self.config) } else { SnippetGate::Open };
        let directives = match syntax::parse(text) {
            Ok(directives) => directives,
            Err(error) => return Some(self.unreadable(key, text, error, place, gate).into()),
        };
        let size = Size::of(&directives, annotations.is_some_and(|own| own.enable_cors));
        let mut zones = std::mem::take(&mut self.zones);
        let mut reader = Reader {
            names: self.names,
            is_waived: &is_waived,
            protocol: annotations.and_then(|own| sole_protocol(own, place)),
            has_fastcgi: annotations
                .is_some_and(|own| own.backend_protocol == BackendProtocol::FastCgi),
            zones: &mut zones,
            faults: Vec::new(),
            depth: 0,
        };
        let summary = reader.summary(&directives);
        let bare = Block { source: text.clone(), summary, ..Block::default() };
        let block = if gate == SnippetGate::Drops && can_be_dropped(&summary, &directives, place) {
            self.findings.push((key, snippets_are_off().so("it is skipped"), Standing::Served));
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
        self.zones = zones;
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
        let owner = self.ingress.as_ref().map(|owner| owner.name);
        let refuses = !self.options.exempts(key, owner);
        let summary = if refuses { Summary::unknown(text) } else { Summary::default() };
        if gate != SnippetGate::Open {
            self.report_barred(key, &summary, place, gate);
        } else if !self.is_canary() {
            let reason =
                if owner.is_some() { Reason::InvalidAnnotation } else { Reason::InvalidSetting };
            let finding = Finding::new(reason, format!("{at}: {problem}"), fix);
            self.findings.push(if refuses {
                (key, finding.so(self.refusal(place, false)), Standing::Refusing)
            } else {
                (key, finding.so("the whole snippet is skipped"), Standing::Served)
            });
        }
        Block { source: text.clone(), summary, refuses, ..Block::default() }
    }

    /// The ConfigMap is the operator's, and has no budget.
    fn affords(&mut self, key: &str, size: Size, place: Place) -> bool {
        let Some(Owner { budget, .. }) = &mut self.ingress else { return true };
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
        budget.spend(
            || self.options.annotation_field(key),
            bytes.fold(0, usize::saturating_add),
            "Shorten it, or move it to an Ingress with fewer paths",
        )
    }

    /// A canary's snippets are read only for their guards, which its main Ingress may have too.
    fn is_canary(&self) -> bool {
        self.ingress.as_ref().is_some_and(|owner| owner.annotations.canary)
    }

    fn report_faults(&mut self, key: &'static str, mut faults: Vec<Fault>, place: Place) {
        if self.is_canary() {
            return;
        }
        faults.sort_by_key(|fault| (fault.outcome, fault.is_confined, fault.at));
        for fault in faults.iter().take(MOST_FINDINGS) {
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
            let finding =
                snippets_are_off().so(&format!("{REFUSAL}, as this one guards or routes"));
            self.findings.push((key, finding, Standing::Rejected));
        }
        self.report_reach(key, summary, place);
    }

    /// For a snippet that is not applied, and whose Ingress is refused.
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
                "Mend what keeps it from being applied, or remove it",
            );
            self.findings.push((key, finding.so(covered), Standing::Refusing));
        }
    }

    fn finding(
        &self,
        key: &'static str,
        fault: &Fault,
        place: Place,
    ) -> (&'static str, Finding, Standing) {
        let Fault { at, name, why, outcome, is_confined } = fault;
        let refuses = *outcome == Instead::Refused;
        let problem = format!("{at}: {name:.80} cannot be honoured, as {why}");
        let (instead, fix) = if refuses {
            let on =
                self.ingress.as_ref().map(|owner| format!("@{}", owner.name)).unwrap_or_default();
            let fix = format!(
                "Mend or remove it, or start narthex with --ignore-unsupported={name:.80}{on} to serve without it"
            );
            (self.refusal(place, *is_confined), fix)
        } else if *outcome == Instead::Partial {
            ("only the rest of it holds", "Mend it".into())
        } else {
            ("it is skipped", "Mend or remove it".into())
        };
        let is_fatal = refuses && (self.ingress.is_none() || !is_confined);
        (
            key,
            Finding::new(Reason::UnsupportedDirective, problem, fix).so(instead).refusing(refuses),
            if is_fatal { Standing::Refusing } else { Standing::Served },
        )
    }

    fn refusal(&self, place: Place, is_confined: bool) -> &'static str {
        match (&self.ingress, is_confined, place) {
            (None, ..) => UNUSABLE,
            (_, true, _) => "requests to its location get 503",
            (_, _, Place::Server) => HOST_REFUSAL,
            _ => REFUSAL,
        }
    }
}

/// What all the pods that a snippet reaches speak, if that is known.
fn sole_protocol(annotations: &Annotations, place: Place) -> Option<BackendProtocol> {
    if place == Place::Location && !annotations.ssl_passthrough {
        Some(annotations.backend_protocol)
    } else {
        None
    }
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
    reader: &mut Reader,
    place: Place,
) -> Vec<block::Location> {
    directives.retain(|directive| {
        place == Place::Server
            && directive.name == "location"
            && reader.effect(directive) == Effect::Guards
    });
    directives.iter_mut().for_each(|location| location.block = Some(Vec::new()));
    let mut locations = reader.block(&directives, place).locations;
    for location in &mut locations {
        location.guards = true;
        location.block.refuses = true;
    }
    locations
}
