//! An object of any kind, as it comes in a list or a watch.
//!
//! kube's `DynamicObject` copies each object several times as it reads it, and keeps `managedFields`,
//! which are often its larger half.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use kube::Resource;
use kube::api::ApiResource;
use kube::core::DynamicResourceScope;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// The API server is asked for its metadata alone.
pub(crate) type MetadataOnly = LeanObject<true>;

#[derive(Clone, Debug)]
pub(crate) struct LeanObject<const IS_PARTIAL: bool = false> {
    pub(crate) metadata: ObjectMeta,
    /// All its other fields.
    pub(crate) data: Value,
}

/// What is kept of [`ObjectMeta`].
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    finalizers: Option<Vec<String>>,
    owner_references: Option<Vec<OwnerReference>>,
}

impl From<Metadata> for ObjectMeta {
    fn from(kept: Metadata) -> Self {
        Self {
            name: kept.name,
            namespace: kept.namespace,
            uid: kept.uid,
            resource_version: kept.resource_version,
            generation: kept.generation,
            creation_timestamp: kept.creation_timestamp,
            deletion_timestamp: kept.deletion_timestamp,
            labels: kept.labels,
            annotations: kept.annotations,
            finalizers: kept.finalizers,
            owner_references: kept.owner_references,
            ..Self::default()
        }
    }
}

impl<'de, const IS_PARTIAL: bool> Deserialize<'de> for LeanObject<IS_PARTIAL> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (metadata, data) = from.deserialize_map(Fields)?;
        Ok(Self { metadata, data: data.into() })
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = (ObjectMeta, Map<String, Value>);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut metadata = ObjectMeta::default();
        let mut data = Map::new();
        while let Some(name) = fields.next_key::<String>()? {
            if name == "metadata" {
                metadata = fields.next_value::<Metadata>()?.into();
            } else {
                data.insert(name, fields.next_value()?);
            }
        }
        Ok((metadata, data))
    }
}

impl<const IS_PARTIAL: bool> Resource for LeanObject<IS_PARTIAL> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }

    fn metadata_api() -> bool {
        IS_PARTIAL
    }
}
