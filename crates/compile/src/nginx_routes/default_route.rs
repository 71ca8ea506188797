//! The route of the requests that no rule takes.

use narthex_model::{ObjectName, Origin, Route, Subject};

use super::features::RouteBuilder;
use super::owner::OwnerKind;
use super::settings::Settings;
use super::snippets::Snippets;
use crate::nginx_lang::annotations::Annotations;
use crate::nginx_lang::values::Networks;
use crate::report::{Acceptance, Report};
use crate::shared::Context;

/// The guards that the ConfigMap gives every Ingress do not cover it.
pub(crate) fn default_route(context: &Context, settings: &Settings) -> Route {
    let annotations = &Annotations {
        whitelist_source_range: Networks::default(),
        denylist_source_range: Networks::default(),
        enable_global_auth: false,
        given: Vec::new(),
        enable_access_log: settings.values.config.enable_access_log_for_default_backend,
        ..settings.values.annotations.clone()
    };
    let name = &ObjectName::new("", "");
    let mut discarded = Vec::new();
    let report = &mut Report::new(Subject::Controller, &mut discarded);
    let snippets = &Snippets::default();
    let names = &settings.values.names;
    let mut builder = RouteBuilder {
        kind: OwnerKind::Ingress,
        name,
        annotations,
        snippets,
        names,
        settings,
        context,
        report,
        acceptance: Acceptance::Served,
    };
    let features = builder.features(None);
    let route = builder.unsteered_route(&features, "/", None);
    Route { origin: Origin { object: None, ..route.origin.clone() }, ..route }
}
