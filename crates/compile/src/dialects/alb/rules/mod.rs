//! From an Ingress's paths to an ALB's rules.

pub(super) mod actions;
mod auth;
pub(super) mod matching;
mod order;
pub(super) mod transforms;

use std::cmp::Reverse;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, FailureReason, FieldPath, ObjectName, ObjectRef, Oidc, Origin, Provenance, Reason,
    Reply, Route, Step, Subject, field,
};

use self::actions::Redirect;
pub(super) use self::actions::{no_service, origin_of};
pub(super) use self::auth::OIDC_HEADERS;
use self::matching::Matcher;
pub(super) use self::matching::glob_matches;
pub(super) use self::order::{Placed, hider};
pub(super) use self::transforms::{HOST_SLOT, equivalent_of_rewrite_target};
use super::tables::ingress::{CONDITIONS, REGEX_PATHS, TABLE, TRANSFORMS};
use super::targets::TargetGroup;
use crate::incremental::Input;
use crate::keys::{Reader, Source};
use crate::objects::{Ingress, IngressBackend, Path, PathKind};
use crate::report::Finding;
use crate::shared::Context;

const REFUSAL: &str = "the requests that depend on it get 503";
/// Where an ACME server looks for its token.
pub(super) const CHALLENGES: &str = "/.well-known/acme-challenge/";

/// One path of an Ingress, or its default backend.
pub(super) struct Entry {
    pub(super) place: FieldPath,
    matcher: Matcher,
    route: Route,
    refuses: bool,
    /// It takes only ACME challenges. No refusal but for its own matcher or action holds for it, so
    /// that a certificate can still be renewed.
    is_challenge: bool,
    redirect: Option<Redirect>,
    pub(super) sign_in: Option<(Arc<Oidc>, Provenance)>,
}

/// Reads the entries of one Ingress, and gathers the target groups that they name.
pub(super) struct Builder<'a> {
    pub(super) name: &'a ObjectName,
    pub(super) reader: &'a Reader<'a>,
    pub(super) context: &'a Context<'a>,
    pub(super) fingerprint: Input,
    pub(super) is_solver: bool,
    pub(super) targets: Vec<TargetGroup>,
}

impl<'a> Builder<'a> {
    /// In their order of precedence.
    pub(super) fn entries(&mut self, ingress: &Ingress) -> Vec<Entry> {
        let takes_regexes = self.reader.is_on(&REGEX_PATHS);
        let entry = |(host, path, place)| self.path(host, path, place, takes_regexes);
        paths_in_order(ingress).map(entry).collect()
    }

    pub(super) fn default_entry(&mut self, ingress: &Ingress) -> Option<Entry> {
        let backend = ingress.default_backend.as_ref()?;
        let place = field!(spec.defaultBackend);
        let reader = self.reader.apart(REFUSAL);
        Some(self.entry(Matcher::default(), backend, "", place.clone(), &place, &reader))
    }

    fn path(&mut self, host: &str, path: &Path, place: FieldPath, takes_regexes: bool) -> Entry {
        let reader = &self.reader.apart(REFUSAL);
        let name = match &path.backend {
            IngressBackend::Service { name, .. } => name.as_str(),
            IngressBackend::Resource => "",
        };
        let mut matcher = Matcher::of(host, path, takes_regexes).unwrap_or_else(|broken| {
            let (finding, widest) = *broken;
            reader.refuse_at(place.child("path"), finding);
            widest
        });
        if reader.has(&CONDITIONS, name) {
            let conditions = reader.named(&CONDITIONS, name);
            if let Some(Err(why)) = conditions.map(|conditions| matcher.narrow(conditions.0)) {
                reader.refuse(&format!("conditions.{name}"), invalid(why));
            }
        }
        matcher.is_uncertain = reader.refuses();
        let steps =
            reader.named(&TRANSFORMS, name).map(|transforms| transforms::steps(transforms.0));
        let steps = steps
            .transpose()
            .map_err(|why| reader.refuse(&format!("transforms.{name}"), invalid(why)));
        let field = place.child("backend");
        let mut entry = self.entry(matcher, &path.backend, &path.path, place, &field, reader);
        if let Ok(Some(steps)) = steps
            && !entry.refuses
        {
            let field = reader.field(&format!("transforms.{name}"));
            let by = Provenance::field_of(ObjectRef::ingress(self.name.clone()), field);
            entry.route.steps.push(Step::By(by, steps));
        }
        entry
    }

    fn entry(
        &mut self,
        matcher: Matcher,
        backend: &IngressBackend,
        path: &str,
        place: FieldPath,
        field: &FieldPath,
        reader: &Reader<'a>,
    ) -> Entry {
        let origin = Origin {
            object: Some(ObjectRef::ingress(self.name.clone())),
            path: path.into(),
            field: field.clone(),
            id: self.fingerprint.route_id(field),
            ..Origin::default()
        };
        let earlier_targets = self.targets.len();
        let outcome = self.action(backend, origin.clone(), field, reader);
        let auth_reader = match outcome.as_ref().and_then(|outcome| outcome.only_service.as_ref()) {
            Some(service) => self.with_service(reader, service),
            None => reader.clone(),
        };
        let is_challenge = matcher.takes_only_challenges() && !reader.refuses();
        let (access, sign_in) = auth::read(self.name, &auth_reader, self.context);
        let is_refused_with_all = self.reader.refuses() && !is_challenge;
        if is_refused_with_all {
            self.targets.truncate(earlier_targets);
        }
        let refuses = is_refused_with_all || (reader.refuses() && !is_challenge);
        let outcome = if refuses { None } else { outcome };
        match outcome {
            Some(actions::ParsedAction { route, redirect, .. }) => Entry {
                place,
                matcher,
                route: Route { access, ..route },
                refuses: false,
                is_challenge,
                redirect,
                sign_in,
            },
            None => Entry {
                place,
                matcher,
                route: refusal(origin),
                refuses: true,
                is_challenge: false,
                redirect: None,
                sign_in: None,
            },
        }
    }

    fn with_service(&self, reader: &Reader<'a>, name: &ObjectName) -> Reader<'a> {
        with_service(reader, name, self.context)
    }
}

/// By precedence, each with its host and its field.
pub(super) fn paths_in_order(ingress: &Ingress) -> impl Iterator<Item = (&str, &Path, FieldPath)> {
    ingress.rules.iter().enumerate().flat_map(|(r, rule)| {
        let mut paths = Vec::from_iter(rule.paths.iter().enumerate());
        paths.sort_by_key(|(_, path)| match path.kind {
            PathKind::Exact => (0, Reverse(0)),
            PathKind::Prefix => (1, Reverse(path.path.len())),
            PathKind::ImplementationSpecific => (2, Reverse(0)),
        });
        let placed = move |(p, path)| (&*rule.host, path, field!(spec.rules[r].http.paths[p]));
        paths.into_iter().map(placed)
    })
}

/// A Service's annotations win over the Ingress's.
pub(super) fn with_service<'a>(
    reader: &Reader<'a>,
    name: &ObjectName,
    context: &Context,
) -> Reader<'a> {
    let service = context.store.services.get(name, context.reads);
    let annotations = service.map_or(&[][..], |service| &service.annotations);
    let mut annotations = annotations.to_vec();
    annotations.retain(|(name, _)| !name.ends_with("/jwt-validation"));
    let owner = FieldPath::label(Subject::service(name.clone()));
    reader.overridden_by(Source::annotations(&annotations, TABLE.prefix, owner))
}

fn refusal(origin: Origin) -> Route {
    Route {
        origin,
        ..Route::new(Action::Reply(Reply::error(
            StatusCode::SERVICE_UNAVAILABLE,
            FailureReason::RouteRefused,
        )))
    }
}

pub(super) fn invalid(why: String) -> Finding {
    Finding::new(Reason::InvalidAnnotation, why, "Mend that part of the JSON")
}
