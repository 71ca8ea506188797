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
mod server;
mod syntax;

use std::sync::Arc;

use narthex_model::{ObjectName, Reason};

pub(super) use self::block::Block;
pub(super) use self::directives::reference;
use self::directives::{Fault, Instead, Place, Reader, Zone};
pub(super) use self::routes::Annotated;
pub(super) use self::server::{Placed, Role, Server};
use self::syntax::{Position, SyntaxError};
use super::tables::{Annotations, Snippet, UNUSABLE, Values};
use super::variables::Names;
use crate::Options;
use crate::report::{Finding, REFUSAL};

/// For each snippet. Those that refuse traffic come first.
const MOST_FINDINGS: usize = 10;

/// The snippets of the ConfigMap, or of one Ingress.
#[derive(Default)]
pub(super) struct Snippets {
    http: Option<Arc<Block>>,
    server: Option<Arc<Block>>,
    location: Option<Arc<Block>>,
    pub(super) auth: Option<Arc<Block>>,
    zones: Vec<Zone>,
}

/// A finding on the snippet under a key, and whether its owner has to refuse traffic.
pub(super) type Findings = Vec<(&'static str, Finding, bool)>;

/// Reads the snippets of one object.
struct Source<'a> {
    /// `None` is the ConfigMap.
    ingress: Option<&'a ObjectName>,
    names: &'a Names,
    options: &'a Options,
    zones: Vec<Zone>,
    findings: Findings,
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
        shared: &Self,
        options: &Options,
    ) -> (Self, Findings) {
        let mut source = Source {
            ingress: Some(name),
            names,
            options,
            zones: shared.zones.clone(),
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
        let is_waived =
            |name: &str| [name, key].iter().any(|name| self.options.exempts(name, self.ingress));
        let directives = match syntax::parse(text) {
            Ok(directives) => directives,
            Err(SyntaxError { at, problem, fix }) => {
                let reason = if self.ingress.is_some() {
                    Reason::InvalidAnnotation
                } else {
                    Reason::InvalidSetting
                };
                let refuses = !is_waived(key);
                let instead = if refuses {
                    self.refusal(place, false)
                } else {
                    "the whole snippet is skipped"
                };
                self.findings.push((
                    key,
                    Finding::new(reason, format!("{at}: {problem}"), fix).so(instead),
                    refuses,
                ));
                return Some(Arc::new(Block { source: text.clone(), refuses, ..Block::default() }));
            }
        };
        let mut reader = Reader {
            names: self.names,
            is_waived: &is_waived,
            zones: &mut self.zones,
            faults: Vec::new(),
            depth: 0,
        };
        let block = Block { source: text.clone(), ..reader.block(&directives, place) };
        if place == Place::Http {
            for (map, problem) in names::define_maps(&directives, &mut self.names.clone()) {
                reader.report(map, problem);
            }
        }
        let mut faults = reader.faults;
        faults.sort_by_key(|fault| (fault.outcome, fault.is_confined, fault.at));
        let findings: Vec<_> = faults
            .iter()
            .take(MOST_FINDINGS)
            .map(|fault| self.finding(key, fault, place))
            .collect();
        self.findings.extend(findings);
        Some(Arc::new(block))
    }

    fn finding(
        &self,
        key: &'static str,
        fault: &Fault,
        place: Place,
    ) -> (&'static str, Finding, bool) {
        let Fault { at, name, why, outcome, is_confined } = fault;
        let refuses = *outcome == Instead::Refused;
        let problem = format!("{at}: {name:.80} cannot be honoured, as {why}");
        let (instead, fix) = if refuses {
            let on = self.ingress.map(|ingress| format!("@{ingress}")).unwrap_or_default();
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
            is_fatal,
        )
    }

    fn refusal(&self, place: Place, is_confined: bool) -> &'static str {
        match (self.ingress, is_confined, place) {
            (None, ..) => UNUSABLE,
            (_, true, _) => "requests to its location get 503",
            (_, _, Place::Server) => "every request to this Ingress's hosts gets 503",
            _ => REFUSAL,
        }
    }
}
