//! Which objects a set of flags has narthex read.

use std::collections::BTreeSet;

use kube::api::{ApiResource, GroupVersionKind};
use kube::core::DynamicResourceScope;
use kube::{Api, Client, Resource};
use narthex_compile::{ApiObject, Kind, Need, Object, Options};

use crate::lean::LeanObject;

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
    let usual = Kind::ALL.into_iter().filter(|kind| kind.info().need != Need::ForGateways);
    let named =
        options.named_scopes().filter_map(|named| Scope::beyond_the_watched(named, options));
    usual.filter_map(|kind| Scope::of(kind, options)).chain(named).collect()
}

/// What is read beside those once narthex has a GatewayClass.
pub(crate) fn gateway_scopes(options: &Options) -> BTreeSet<Scope> {
    let own = Kind::ALL.into_iter().filter(|kind| kind.info().need == Need::ForGateways);
    let mut more = BTreeSet::from_iter(own.filter_map(|kind| Scope::of(kind, options)));
    more.extend(
        options.gateway_scope().and_then(|named| Scope::beyond_the_watched(named, options)),
    );
    // A listener may select namespaces by their labels.
    if Scope::of(Kind::Namespace, options).is_none() {
        more.insert(Scope {
            kind: Kind::Namespace,
            namespace: None,
            label_selector: None,
            is_optional: true,
        });
    }
    &more - &scopes(options)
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
        let is_needed = match need {
            Need::ForLoadBalancers => {
                options.serves_alb() || (kind == Kind::Pod && options.serve_f5)
            }
            Need::ForF5 => options.serve_f5,
            Need::Required | Need::Optional | Need::ForGateways => true,
        };
        if !is_needed {
            return None;
        }
        Some(Self {
            kind,
            namespace: if info.is_namespaced { options.watch_namespace.clone() } else { None },
            label_selector,
            is_optional: need != Need::Required,
        })
    }

    /// `None` if the watch on the whole kind covers that namespace.
    fn beyond_the_watched((kind, namespace): (Kind, &str), options: &Options) -> Option<Self> {
        if options.watch_namespace.as_ref().is_none_or(|watched| watched == namespace) {
            return None;
        }
        Some(Self {
            kind,
            namespace: Some(namespace.into()),
            label_selector: None,
            is_optional: true,
        })
    }

    /// One for each version that a cluster may have the kind in, the newest first.
    pub(crate) fn apis<K: Dynamic>(&self, client: &Client) -> Vec<Api<K>> {
        let resources =
            self.kind.info().api_versions().map(|version| api_resource_in(self.kind, &version));
        resources.map(|resource| api_for(client, &resource, self.namespace.as_deref())).collect()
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
    api_for(client, &api_resource(kind), namespace)
}

pub(crate) fn api_for<K: Dynamic>(
    client: &Client,
    resource: &ApiResource,
    namespace: Option<&str>,
) -> Api<K> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    }
}

pub fn api_resource(kind: Kind) -> ApiResource {
    api_resource_in(kind, kind.info().api_version)
}

pub(crate) fn api_resource_in(kind: Kind, api_version: &str) -> ApiResource {
    let info = kind.info();
    let version = api_version.rsplit('/').next().unwrap_or_default();
    ApiResource::from_gvk_with_plural(
        &GroupVersionKind::gvk(info.group(), version, info.name),
        info.plural,
    )
}

/// An object that cannot be decoded counts as absent, so that it stops no other.
pub(crate) fn decode(kind: Kind, object: LeanObject) -> Option<ApiObject> {
    let LeanObject { metadata, mut data } = object;
    if let Some(fields) = data.as_object_mut() {
        // They are known, and an older version that has the same form must not be refused.
        fields.remove("apiVersion");
        fields.remove("kind");
    }
    let mut track = serde_path_to_error::Track::new();
    match ApiObject::decode(kind, serde_path_to_error::Deserializer::new(data, &mut track)) {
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
            let field = track.path();
            tracing::error!("{kind:?} {name} cannot be decoded and is left out: {field}: {why}");
            None
        }
    }
}
