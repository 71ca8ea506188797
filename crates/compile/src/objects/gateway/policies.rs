//! ReferenceGrant, BackendTLSPolicy and RouteSettings.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Reference;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct GrantSpec {
    pub(crate) from: Vec<Reference>,
    /// An empty name stands for every object of the kind.
    pub(crate) to: Vec<Reference>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TlsPolicySpec {
    pub(crate) target_refs: Vec<Reference>,
    pub(crate) validation: PodValidation,
    pub(crate) options: BTreeMap<String, String>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodValidation {
    pub(crate) ca_certificate_refs: Vec<Reference>,
    #[serde(rename = "wellKnownCACertificates")]
    pub(crate) well_known_ca_certificates: String,
    pub(crate) hostname: String,
    pub(crate) subject_alt_names: Vec<AltNameSpec>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct AltNameSpec {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) hostname: String,
    pub(crate) uri: String,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RouteSettingsSpec {
    pub(crate) settings: BTreeMap<String, String>,
}
