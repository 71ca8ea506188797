//! The kinds of which one field is kept as it is.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

pub(crate) type ConfigMap = BTreeMap<String, String>;
pub type Labels = BTreeMap<String, String>;

/// The custom resource of `elbv2.k8s.aws/v1beta1`.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct IngressClassParams {
    pub metadata: ObjectMeta,
    pub spec: Value,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ClassParams {
    pub(crate) spec: Value,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ConfigMapData(pub(crate) ConfigMap);

#[derive(Clone, PartialEq)]
pub(crate) struct Namespace {
    pub(crate) labels: Labels,
}

impl From<IngressClassParams> for ClassParams {
    fn from(params: IngressClassParams) -> Self {
        Self { spec: params.spec }
    }
}

impl From<api::ConfigMap> for ConfigMapData {
    fn from(map: api::ConfigMap) -> Self {
        Self(map.data.unwrap_or_default())
    }
}

impl From<api::Namespace> for Namespace {
    fn from(namespace: api::Namespace) -> Self {
        Self { labels: namespace.metadata.labels.unwrap_or_default() }
    }
}
