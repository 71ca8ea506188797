//! Which objects a set of flags has narthex read.

use std::collections::BTreeSet;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::DynamicResourceScope;
use kube::{Api, Client, Resource};
use narthex_compile::{ApiObject, Kind, Need, Object, Options};

/// What one watch or list covers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    pub(crate) kind: Kind,
    /// `None` is the whole cluster.
    pub(crate) namespace: Option<String>,
    pub(crate) label_selector: Option<String>,
    /// Loading goes on without it if it is forbidden.
    pub(crate) is_optional: bool,
}

pub(crate) fn scopes(options: &Options) -> BTreeSet<Scope> {
    let mut scopes =
        BTreeSet::from_iter(Kind::ALL.into_iter().filter_map(|kind| Scope::of(kind, options)));
    for (kind, namespace) in options.named_scopes() {
        if options.watch_namespace.as_ref().is_some_and(|watched| watched != namespace) {
            let namespace = Some(namespace.into());
            scopes.insert(Scope { kind, namespace, label_selector: None, is_optional: true });
        }
    }
    scopes
}

impl Scope {
    /// `None` if these flags have no use for the kind.
    fn of(kind: Kind, options: &Options) -> Option<Self> {
        let info = kind.info();
        let label_selector = match kind {
            Kind::Namespace => options.watch_namespace_selector.clone(),
            _ => None,
        };
        let need = match kind {
            _ if label_selector.is_some() => Need::Required,
            // Taking their absence for granted would delete the Services of load balancers.
            Kind::IngressClass if options.serves_alb() && !options.is_dry_run => Need::Required,
            _ => info.need,
        };
        if need == Need::ForLoadBalancers && !options.serves_alb() {
            return None;
        }
        Some(Self {
            kind,
            namespace: if info.is_namespaced { options.watch_namespace.clone() } else { None },
            label_selector,
            is_optional: need != Need::Required,
        })
    }

    pub(crate) fn api<K: Dynamic>(&self, client: &Client) -> Api<K> {
        api(client, self.kind, self.namespace.as_deref())
    }
}

/// A type that can hold an object of any kind, or its metadata.
pub(crate) trait Dynamic:
    Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>
{
}
impl<K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>> Dynamic for K {}

/// Without a namespace it covers the whole cluster.
pub(crate) fn api<K: Dynamic>(client: &Client, kind: Kind, namespace: Option<&str>) -> Api<K> {
    let resource = api_resource(kind);
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

pub fn api_resource(kind: Kind) -> ApiResource {
    let info = kind.info();
    let gvk = GroupVersionKind::gvk(info.group(), info.version(), info.name);
    ApiResource::from_gvk_with_plural(&gvk, info.plural)
}

/// An object that cannot be decoded counts as absent, so that it stops no other.
pub(crate) fn decode(kind: Kind, object: DynamicObject) -> Option<ApiObject> {
    let DynamicObject { metadata, data, .. } = object;
    match ApiObject::decode(kind, data) {
        Ok(mut decoded) => {
            *decoded.metadata_mut() = metadata;
            Some(decoded)
        }
        Err(error) => {
            let name = Object::name_of(&metadata);
            // The parser's words may quote a value.
            let why = if kind == Kind::Secret {
                "a value is not valid".into()
            } else {
                error.to_string()
            };
            tracing::error!("{kind:?} {name} cannot be decoded and is left out: {why}");
            None
        }
    }
}
