//! The snippets of the ConfigMap or of one object, read as far as the operator allows.

mod firewall;
mod source;
mod stream;

use std::sync::Arc;

use narthex_model::{CacheZone, ObjectName};

pub(crate) use self::firewall::OwnFirewall;
pub(crate) use self::source::MAX_FINDINGS;
use self::source::{Owner, SnippetReader};
pub(crate) use self::stream::STREAM_SNIPPET;
use super::budget::Budget;
use super::config_map::Values;
use super::owner::OwnerKind;
use super::settings::Settings;
use crate::Options;
use crate::keys::Names;
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_lang::modsecurity::FirewallScope;
use crate::nginx_lang::snippets::block::Block;
use crate::nginx_lang::snippets::directives::{Declared, Place, StreamSnippet};
use crate::report::{Acceptance, Finding};

/// The snippets of the ConfigMap, or of one object.
#[derive(Default)]
pub(crate) struct Snippets {
    pub(crate) http: Option<Arc<Block>>,
    pub(crate) server: Option<Arc<Block>>,
    pub(crate) location: Option<Arc<Block>>,
    pub(crate) auth: Option<Arc<Block>>,
    pub(crate) firewall: Option<Arc<OwnFirewall>>,
    pub(crate) stream: Option<Arc<StreamSnippet>>,
    /// Only the ConfigMap has this.
    declared: Option<Box<Declared>>,
}

/// A finding on the snippet under a key, and what it means for its owner.
pub(crate) type Findings = Vec<(&'static str, Finding, Acceptance)>;

impl Snippets {
    pub(crate) fn of_config_map(values: &Values, options: &Options) -> (Self, Findings) {
        let mut source = SnippetReader {
            owner: None,
            policy: &values.policy,
            names: &values.names,
            options,
            declared: Declared::default(),
            firewall: FirewallScope::default(),
            findings: Vec::new(),
        };
        let snippets = Self {
            firewall: source.firewall_of_config_map(&values.config),
            http: source.read("http-snippet", &values.config.http_snippet, Place::Http),
            server: source.read("server-snippet", &values.config.server_snippet, Place::Server),
            location: source.read(
                "location-snippet",
                &values.config.location_snippet,
                Place::Location,
            ),
            auth: source.read("global-auth-snippet", &values.global_auth.auth_snippet, Place::Auth),
            stream: source.stream(&values.config.stream_snippet, None),
            declared: Some(Box::new(source.declared)),
        };
        (snippets, source.findings)
    }

    pub(crate) fn of_annotations(
        kind: OwnerKind,
        name: &ObjectName,
        annotations: &Annotations,
        names: &Names,
        settings: &Settings,
        options: &Options,
        budget: &mut Budget,
    ) -> (Self, Findings) {
        let mut source = SnippetReader {
            owner: Some(Owner { kind, name, annotations, budget }),
            policy: &settings.values.policy,
            names,
            options,
            declared: settings.snippets.declared.as_deref().cloned().unwrap_or_default(),
            firewall: settings.snippets.firewall_scope(),
            findings: Vec::new(),
        };
        let snippets = Self {
            firewall: source.firewall_of_annotations(annotations, &settings.values.config),
            http: None,
            server: source.read("server-snippet", &annotations.server_snippet, Place::Server),
            location: source.read(
                "configuration-snippet",
                &annotations.configuration_snippet,
                Place::Location,
            ),
            auth: source.read("auth-snippet", &annotations.auth_snippet, Place::Auth),
            stream: source.stream(&annotations.stream_snippet, settings.snippets.stream.as_deref()),
            declared: None,
        };
        (snippets, source.findings)
    }

    pub(crate) fn cache_zones(&self) -> &[CacheZone] {
        self.declared.as_ref().map_or(&[], |declared| &declared.caches)
    }

    pub(crate) fn firewall_scope(&self) -> FirewallScope {
        self.firewall.as_ref().map(|own| own.scope.clone()).unwrap_or_default()
    }

    /// The firewall that its own keys ask for, if that turns requests away.
    pub(crate) fn guarding_firewall(&self) -> Option<&OwnFirewall> {
        self.firewall.as_deref().filter(|own| own.guards())
    }

    /// Whether no request gets as far as a backend.
    pub(crate) fn always_answer(&self) -> bool {
        self.server.iter().chain(&self.location).any(|block| block.always_answers())
    }

    pub(crate) fn guard_anything(&self) -> bool {
        let mut blocks = self.http.iter().chain(&self.server).chain(&self.location);
        blocks.any(|block| block.summary.guards_anything())
    }

    pub(crate) fn routes_for_each_path(&self) -> usize {
        // A prefix is two rules, each with the snippet's own locations.
        1 + self.location.as_ref().map_or(0, |block| 2 * block.size.routes)
    }

    pub(crate) fn shape_routes(&self) -> bool {
        self.http.is_some() || self.server.is_some() || self.location.is_some()
    }
}
