//! The objects that are written, with only the fields that a conversion sets.

use std::collections::BTreeMap;

use narthex_model::{ObjectKind, ObjectRef};
use serde::Serialize;

use super::keys::Keys;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Manifest {
    api_version: String,
    kind: &'static str,
    pub(super) metadata: Metadata,
    spec: Spec,
}

#[derive(Serialize)]
pub(super) struct Metadata {
    name: String,
    namespace: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) annotations: BTreeMap<String, String>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(super) enum Spec {
    Gateway {
        gateway_class_name: String,
        listeners: Vec<Listener>,
    },
    Route {
        parent_refs: Vec<Reference>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        hostnames: Vec<String>,
        rules: Vec<Rule>,
    },
    RouteSettings {
        settings: Keys,
    },
    ReferenceGrant {
        from: [Reference; 1],
        to: [Reference; 1],
    },
    Ingress {
        #[serde(skip_serializing_if = "Option::is_none")]
        ingress_class_name: Option<String>,
        rules: [IngressRule; 1],
    },
}

#[derive(Serialize)]
pub(super) struct IngressRule {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) host: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listener {
    pub(super) name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) hostname: String,
    pub(super) port: u16,
    pub(super) protocol: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tls: Option<ListenerTls>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) allowed_routes: Option<serde_json::Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListenerTls {
    pub(super) mode: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) certificate_refs: Vec<Reference>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) options: BTreeMap<&'static str, &'static str>,
}

/// Any of the API's references.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reference {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) group: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) kind: Option<&'static str>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) section_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) port: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) weight: Option<u32>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Rule {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) matches: Vec<Match>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) filters: Vec<Filter>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) backend_refs: Vec<Reference>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Match {
    pub(super) path: PathMatch,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) headers: Vec<HeaderMatch>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct PathMatch {
    #[serde(rename = "type")]
    pub(super) kind: MatchKind,
    pub(super) value: String,
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct HeaderMatch {
    #[serde(rename = "type")]
    pub(super) kind: MatchKind,
    pub(super) name: String,
    pub(super) value: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) enum MatchKind {
    Exact,
    PathPrefix,
    RegularExpression,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub(super) enum Filter {
    RequestRedirect {
        request_redirect: Target,
    },
    #[serde(rename = "URLRewrite")]
    UrlRewrite {
        url_rewrite: Target,
    },
    ExtensionRef {
        extension_ref: Reference,
    },
}

/// The parts of a URL that a redirect or a rewrite replaces.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Target {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) scheme: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) hostname: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) path: Option<PathModifier>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) status_code: Option<u16>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub(super) enum PathModifier {
    ReplaceFullPath { replace_full_path: String },
}

impl Manifest {
    pub(super) fn new(ObjectRef { kind, name }: &ObjectRef, spec: Spec) -> Self {
        // Clusters have had ReferenceGrant in this version for much longer than in v1.
        let api_version = match *kind {
            REFERENCE_GRANT => format!("{}/v1beta1", kind.group),
            _ => kind.api_version(),
        };
        let metadata = Metadata {
            name: name.name().into(),
            namespace: name.namespace().into(),
            annotations: BTreeMap::new(),
        };
        Self { api_version, kind: kind.kind, metadata, spec }
    }
}

pub(super) const REFERENCE_GRANT: &ObjectKind =
    &ObjectKind { kind: "ReferenceGrant", ..*ObjectKind::GATEWAY };

impl Reference {
    pub(super) fn of_kind(kind: &ObjectKind) -> Self {
        Self { group: Some(kind.group), kind: Some(kind.kind), ..Self::default() }
    }
}
