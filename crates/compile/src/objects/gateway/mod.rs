//! The kinds of Gateway API, and RouteSettings. They are read as the API server stores them, and
//! with its defaults, so that files give the same result. An enum is kept as text, because a value
//! that narthex does not know must be reported and not make the whole object unreadable.

mod gateways;
mod policies;
mod routes;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use narthex_model::{ObjectKind, ObjectName};
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::gateways::*;
pub(crate) use self::policies::*;
pub(crate) use self::routes::*;

/// A custom resource as the API server sends it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Custom<S> {
    /// The version that it was read in, in which its status is to be written.
    pub api_version: String,
    pub kind: String,
    pub metadata: ObjectMeta,
    pub spec: S,
    pub status: Value,
}

/// The same, cut down to what compiling reads.
#[derive(Clone, PartialEq)]
pub(crate) struct Stored<S> {
    /// In seconds since 1970.
    pub(crate) created: i64,
    pub(crate) generation: i64,
    pub(crate) spec: S,
    /// The addresses in its status.
    pub(crate) addresses: Box<[String]>,
}

/// A reference to an object. What an unset part stands for depends on the field.
#[derive(Clone, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct Reference {
    pub(crate) group: Option<String>,
    pub(crate) kind: Option<String>,
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    pub(crate) port: Option<i32>,
    #[serde(rename = "sectionName")]
    pub(crate) section_name: Option<String>,
}

impl<S> From<Custom<S>> for Box<Stored<S>> {
    fn from(Custom { metadata, spec, status, .. }: Custom<S>) -> Self {
        let addresses = status["addresses"].as_array().into_iter().flatten();
        Box::new(Stored {
            created: metadata.creation_timestamp.map_or(0, |time| time.0.as_second()),
            generation: metadata.generation.unwrap_or_default(),
            spec,
            addresses: addresses
                .filter_map(|entry| Some(entry["value"].as_str()?.into()))
                .collect(),
        })
    }
}

impl Reference {
    /// Whether it names an object of this kind, where an unset group or kind is that of `default`.
    pub(crate) fn is(&self, kind: &ObjectKind, default: &ObjectKind) -> bool {
        self.group.as_deref().unwrap_or(default.group) == kind.group
            && self.kind.as_deref().unwrap_or(default.kind) == kind.kind
    }

    /// The name of what it refers to from within `owner`.
    pub(crate) fn target(&self, owner: &ObjectName) -> ObjectName {
        ObjectName::new(self.namespace.as_deref().unwrap_or(owner.namespace()), &self.name)
    }

    /// Its kind in words, as in "Service" or "Bucket of example.com".
    pub(crate) fn kind_text(&self, default: &ObjectKind) -> String {
        let kind = self.kind.as_deref().unwrap_or(default.kind);
        match self.group.as_deref().unwrap_or(default.group) {
            "" => kind.to_owned(),
            group => format!("{kind} of {group}"),
        }
    }
}
