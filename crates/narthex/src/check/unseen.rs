//! Tells a real fault from an object that `check` merely cannot see.

use std::collections::{BTreeSet, HashMap, HashSet};

use narthex_compile::{Kind, Object};
use narthex_model::{Consequence, Diagnosis, ObjectKind, ObjectRef, Reason, Segment};

use crate::input::Input;

pub(super) struct Sight<'a> {
    input: &'a Input,
    objects: HashMap<ObjectRef, &'a Object>,
    /// The namespaces of which the files hold something that a grant could be kept with.
    namespaces: HashSet<&'a str>,
    /// For RouteSettings and policies that have a fault, whether all of those are out of sight.
    faults: HashMap<&'a ObjectRef, bool>,
}

impl<'a> Sight<'a> {
    pub(super) fn new(input: &'a Input, diagnoses: &'a BTreeSet<Diagnosis>) -> Self {
        let all = input.compilations.iter().flat_map(|compilation| &compilation.objects);
        let granting = all.clone().filter(|object| {
            matches!(object.kind(), Kind::Service | Kind::Secret | Kind::ReferenceGrant)
        });
        let mut sight = Self {
            input,
            objects: all.filter_map(|object| Some((object.gateway_api_ref()?, object))).collect(),
            namespaces: granting.map(|object| object.name.namespace()).collect(),
            faults: HashMap::new(),
        };
        for diagnosis in diagnoses {
            let Some(object) = diagnosis.subject.object() else { continue };
            if object.kind == ObjectKind::BACKEND_TLS_POLICY
                || (object.kind == ObjectKind::ROUTE_SETTINGS && diagnosis.refuses())
            {
                let is_unseen = sight.misses(diagnosis);
                *sight.faults.entry(object).or_insert(true) &= is_unseen;
            }
        }
        sight
    }

    /// Whether it is about an object that may well exist.
    pub(super) fn misses(&self, diagnosis: &Diagnosis) -> bool {
        let is_partial = self.input.documents.is_some();
        match diagnosis.reason {
            Reason::SecretNotFound => is_partial || self.input.unlisted.contains(&Kind::Secret),
            Reason::FirewallRulesNotFound => diagnosis.consequence == Consequence::Warns,
            Reason::RouteSettingsNotFound => {
                is_partial || self.input.unlisted.contains(&Kind::RouteSettings)
            }
            Reason::PolicyNotFound => is_partial || self.input.unlisted.contains(&Kind::Policy),
            Reason::RefNotPermitted if is_partial => self.lacks_target_namespaces(diagnosis),
            Reason::RefNotPermitted => self.input.unlisted.contains(&Kind::ReferenceGrant),
            Reason::ServiceNotFound | Reason::ConfigMapNotFound | Reason::IngressClassNotFound => {
                is_partial
            }
            _ => false,
        }
    }

    /// Whether it only says of a route that its RouteSettings or a policy name such an object.
    pub(super) fn is_echo(&self, diagnosis: &Diagnosis) -> bool {
        let Some(route) = self.object_of(diagnosis) else { return false };
        if !diagnosis.subject.object().is_some_and(ObjectRef::is_route) {
            return false;
        }
        let causes = match (diagnosis.reason, diagnosis.field.segments().last()) {
            (Reason::InvalidRoute, Some(Segment::Name("extensionRef"))) => {
                let settings = route.settings_of_rule(&diagnosis.field).into_iter();
                let settings = settings.map(|name| ObjectKind::ROUTE_SETTINGS.named(name));
                Vec::from_iter(settings.filter_map(|object| self.faults.get(&object)))
            }
            (Reason::InvalidPolicy, _) => {
                let faults = self.faults.iter();
                let policies = faults.filter(|(it, _)| it.kind == ObjectKind::BACKEND_TLS_POLICY);
                policies.map(|(_, is_unseen)| is_unseen).collect()
            }
            _ => Vec::new(),
        };
        !causes.is_empty() && causes.into_iter().all(|is_unseen| *is_unseen)
    }

    /// A grant is kept with what it grants, which is often another team's.
    fn lacks_target_namespaces(&self, diagnosis: &Diagnosis) -> bool {
        let targets = self.object_of(diagnosis).map(Object::other_namespaces).unwrap_or_default();
        !targets.is_empty() && targets.iter().all(|it| !self.namespaces.contains(it.as_str()))
    }

    fn object_of(&self, diagnosis: &Diagnosis) -> Option<&'a Object> {
        self.objects.get(diagnosis.subject.object()?).copied()
    }
}
