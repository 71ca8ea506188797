//! Which objects are this dialect's, and which hosts or listeners they ask for.

use std::cmp::Reverse;
use std::hash::Hash;
use std::sync::Arc;

use narthex_model::{ObjectKind, ObjectName, ObjectRef};

use crate::incremental::Input;
use crate::objects::f5::Resource;
use crate::objects::{CLASS_ANNOTATION, Ingress};
use crate::shared::{Context, F5_CONTROLLER, Vocabulary, is_watched};

/// The listener of the TransportServers that share the port for HTTPS.
pub(super) const PASSTHROUGH: &str = "tls-passthrough";

/// What only one object can have.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Site {
    Host(Arc<str>),
    Listener(Arc<str>),
}

/// The oldest sorts first, and of two as old, the one with the greater UID.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim {
    pub(super) created: i64,
    uid: Reverse<u128>,
    pub(super) object: ObjectRef,
    pub(super) generation: i64,
    pub(super) fingerprint: Input,
    pub(super) sites: Arc<[Site]>,
}

impl Claim {
    /// `None` if the Ingress is another dialect's.
    pub(super) fn of_ingress(
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
    ) -> Option<Self> {
        if !context.options.serve_f5
            || !is_watched(name.namespace(), context)
            || !has_our_class(ingress, context)
        {
            return None;
        }
        let named = ingress.rules.iter().filter(|rule| !rule.host.is_empty());
        Some(Self {
            created: ingress.created,
            uid: Reverse(ingress.uid),
            object: ObjectRef::ingress(name.clone()),
            generation: 0,
            fingerprint: ingress.fingerprint(name),
            sites: named.map(|rule| Site::Host(rule.host.as_str().into())).collect(),
        })
    }

    /// `None` if the object is gone, or is another controller's.
    pub(super) fn of_resource(object: &ObjectRef, context: &Context) -> Option<Self> {
        let Context { store, reads, .. } = context;
        let name = &object.name;
        let host = |name: &str| Some(Site::Host(name.to_ascii_lowercase().into()));
        match object.kind {
            ObjectKind::TRANSPORT_SERVER => {
                let found = store.transport_servers.get_existing(name, reads)?;
                let site = match found.spec.listener.name.as_str() {
                    PASSTHROUGH => host(&found.spec.host),
                    listener => Some(Site::Listener(listener.into())),
                };
                Self::of(object, found, &found.spec.class, site, context)
            }
            ObjectKind::POLICY => {
                let found = store.policies.get_existing(name, reads)?;
                Self::of(object, found, &found.spec.class, None, context)
            }
            kind => {
                let table = if kind == ObjectKind::VIRTUAL_SERVER {
                    &store.virtual_servers
                } else {
                    &store.server_routes
                };
                let found = table.get_existing(name, reads)?;
                Self::of(object, found, &found.spec.class, host(&found.spec.host), context)
            }
        }
    }

    /// A custom resource without a class is every such controller's.
    fn of(
        object: &ObjectRef,
        resource: &Resource<impl Hash>,
        class: &str,
        site: Option<Site>,
        context: &Context,
    ) -> Option<Self> {
        let is_ours =
            class.is_empty() || is_our_class(class, context).unwrap_or(may_guess(class, context));
        if !is_ours || !is_watched(object.name.namespace(), context) {
            return None;
        }
        Some(Self {
            created: resource.created,
            uid: Reverse(resource.uid),
            object: object.clone(),
            generation: resource.generation,
            fingerprint: Input::of((object, &resource.spec)),
            sites: site.into_iter().collect(),
        })
    }
}

/// The annotation wins over the field.
fn has_our_class(ingress: &Ingress, context: &Context) -> bool {
    let options = context.options;
    let Some(class) = ingress.annotation(CLASS_ANNOTATION).or(ingress.class.as_deref()) else {
        return options.is_partial && may_get_our_class(ingress, context);
    };
    is_our_class(class, context).unwrap_or_else(|| {
        let is_named_alike = class.contains("nginx") || Vocabulary::F5.is_used_by(ingress, options);
        may_guess(class, context) && is_named_alike && looks_like_ours(ingress, context)
    })
}

/// `None` if there is no such class.
fn is_our_class(name: &str, Context { store, reads, .. }: &Context) -> Option<bool> {
    Some(store.classes.get(&ObjectName::new("", name), reads)?.controller == F5_CONTROLLER)
}

/// Files often come without their class.
fn may_guess(class: &str, Context { options, .. }: &Context) -> bool {
    options.is_partial || (options.assume_class && class == options.ingress_class)
}

/// The API server gives the default class to an Ingress that is applied without one.
fn may_get_our_class(ingress: &Ingress, context: &Context) -> bool {
    let classes = Vec::from_iter(context.store.classes.all(context.reads));
    if classes.is_empty() {
        return looks_like_ours(ingress, context);
    }
    classes.iter().any(|(_, class)| class.is_default && class.controller == F5_CONTROLLER)
}

/// For an Ingress whose class is not at hand. If one of F5's is, the Ingress would name that.
fn looks_like_ours(ingress: &Ingress, Context { store, reads, options }: &Context) -> bool {
    let uses = |vocabulary: Vocabulary| vocabulary.is_used_by(ingress, options);
    let has_class = || store.classes.all(reads).any(|(_, class)| class.controller == F5_CONTROLLER);
    match (uses(Vocabulary::F5), uses(Vocabulary::IngressNginx)) {
        (true, false) => true,
        (false, true) => false,
        _ => !options.doubts_f5 && !has_class(),
    }
}
