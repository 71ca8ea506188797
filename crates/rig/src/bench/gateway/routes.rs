//! Numbered HTTPRoutes, each with a Service of its own and two pods.

use anyhow::Result;
use serde_json::{Value, json};

use super::NAMESPACE;
use super::controllers::Class;
use crate::client::HOST;
use crate::cluster::{Cluster, GATEWAY_API, http_route, object, service};

pub(super) const PODS: [&str; 2] = ["10.245.0.1", "10.245.0.2"];

#[derive(Clone, Copy)]
pub(super) enum Layout {
    ManyHosts,
    OneHost,
}

impl Layout {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::ManyHosts => "A hostname each",
            Self::OneHost => "One hostname",
        }
    }

    pub(super) fn host(self, index: usize) -> String {
        match self {
            Self::ManyHosts => format!("h{index}.test"),
            Self::OneHost => HOST.into(),
        }
    }

    pub(super) fn route(self, class: Class, index: usize, service: &str) -> Value {
        http_route(&class.gateway(), &format!("r{index}"), &self.host(index), &path(index), service)
    }
}

/// The origin answers it with the address of the pod.
pub(super) fn path(index: usize) -> String {
    format!("/who/{index}")
}

pub(super) fn service_name(index: usize) -> String {
    format!("s{index}")
}

pub(super) fn services(count: usize) -> Vec<Value> {
    (0..count).flat_map(|index| service(NAMESPACE, &service_name(index), &PODS)).collect()
}

pub(super) fn list(cluster: &Cluster) -> Result<Vec<Value>> {
    cluster.list(&object(GATEWAY_API, "HTTPRoute", NAMESPACE, "", json!({})))
}

pub(super) fn delete_all(cluster: &Cluster) -> Result<()> {
    cluster.delete_all(&list(cluster)?)
}
