//! Snippets: nginx directives, turned into the model's steps and rules.
//!
//! [`syntax`] and [`directives`] read a snippet into a [`Block`] where it is written. What it
//! inherits is known only once a host's Ingresses are merged, so [`Server`] applies it there.

mod auth;
mod block;
mod directives;
mod media_types;
mod names;
mod offers;
mod placed;
mod precedence;
mod routes;
mod script;
mod server;
mod size;
mod source;
mod syntax;

use std::sync::Arc;

use narthex_model::{ObjectName, Position, Reason};

pub(super) use self::block::Block;
pub(super) use self::directives::reference;
use self::directives::{Place, Zone};
pub(super) use self::placed::{Placed, Role};
pub(super) use self::routes::Annotated;
pub(super) use self::server::Server;
use self::source::{Owner, Source};
use super::Settings;
use super::budget::Budget;
use super::tables::{Annotations, Values};
use crate::Options;
use crate::keys::Names;
use crate::report::{Acceptance, Finding};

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
pub(super) type Findings = Vec<(&'static str, Finding, Acceptance)>;

/// `outer`, and the variables that these entries' snippets declare.
pub(super) fn declared_names<'a>(
    outer: &Names,
    entries: impl Iterator<Item = (&'a str, &'a str)>,
) -> Names {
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
        format!("{name:.80} cannot be honoured, as {why}, so the whole snippet is skipped");
    Finding::new(Reason::UnsupportedDirective, problem, "Remove it").at(at)
}

impl Snippets {
    pub(super) fn of_config_map(values: &Values, options: &Options) -> (Self, Findings) {
        let mut source = Source {
            ingress: None,
            policy: &values.policy,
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
            policy: &settings.values.policy,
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
