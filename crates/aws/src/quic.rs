//! QUIC server IDs. A pod puts its own in each connection ID, and by that an NLB finds it again
//! when the client's address changes.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{Container, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};

const CONTAINERS: &str = "service.beta.kubernetes.io/aws-load-balancer-quic-enabled-containers";
const LENGTH: usize = 8;

/// The variables of a pod's QUIC containers that look like server IDs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServerIds(Vec<ServerId>);

#[derive(Clone, Debug, PartialEq)]
struct ServerId {
    variable: String,
    /// Those of its container.
    ports: Vec<i32>,
    /// As AWS writes it.
    id: String,
}

impl ServerIds {
    pub(crate) fn of(pod: &Pod) -> Option<Self> {
        let mut all = Vec::new();
        for (_, container) in quic_containers(pod) {
            for variable in container.env.iter().flatten() {
                let bytes =
                    variable.value.as_ref().and_then(|text| BASE64_STANDARD.decode(text).ok());
                let Some(bytes) = bytes.filter(|bytes| bytes.len() == LENGTH) else { continue };
                all.push(ServerId {
                    variable: variable.name.clone(),
                    ports: container.ports.iter().flatten().map(|it| it.container_port).collect(),
                    id: format!("0x{}", hex::encode(bytes)),
                });
            }
        }
        if all.is_empty() { None } else { Some(Self(all)) }
    }

    /// That of the container that declares the port, or else the first.
    pub(crate) fn for_port(&self, variable: &str, port: u16) -> Option<String> {
        let mut own = self.0.iter().filter(|it| it.variable == variable);
        let declared = own.clone().find(|it| it.ports.contains(&port.into()));
        Some(declared.or(own.next())?.id.clone())
    }
}

/// The JSON patch that gives each of a new pod's QUIC containers an ID, unless it has one.
pub(crate) fn patch(pod: &Pod, variable: &str) -> Option<Value> {
    let mut changes = Vec::new();
    for (at, container) in quic_containers(pod) {
        let value = BASE64_STANDARD.encode(rand::random::<[u8; LENGTH]>());
        let entry = json!({"name": variable, "value": value});
        let path = format!("/spec/containers/{at}/env");
        changes.push(match &container.env {
            Some(all) if all.iter().any(|it| it.name == variable) => continue,
            Some(_) => json!({"op": "add", "path": format!("{path}/-"), "value": entry}),
            None => json!({"op": "add", "path": path, "value": [entry]}),
        });
    }
    if changes.is_empty() { None } else { Some(changes.into()) }
}

fn quic_containers(pod: &Pod) -> impl Iterator<Item = (usize, &Container)> {
    let named = pod.annotations().get(CONTAINERS);
    let all = pod.spec.iter().flat_map(|spec| &spec.containers).enumerate();
    all.filter(move |(_, container)| {
        named.is_some_and(|names| names.split(',').any(|name| name.trim() == container.name))
    })
}
