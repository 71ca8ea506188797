//! narthex and Traefik as controllers of Gateway API, with their classes and Gateways.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use serde_json::{Value, json};

use super::{KUBECTL, NAMESPACE};
use crate::bench::proxies::{TRAEFIK, settings};
use crate::client::Client;
use crate::cluster::{Cluster, GATEWAY_API, NODE, gateway, object};
use crate::process::Process;
use crate::shell::sh;

const POOL: &str = "10.246.0.0/24";
const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 246, 0, 1);
const TRAEFIK_PORT: u16 = 8000;

/// A GatewayClass. Each has one Gateway of the same name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Own,
    Shared,
    Traefik,
}

impl Class {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Own => "narthex",
            Self::Shared => "narthex-shared",
            Self::Traefik => "traefik",
        }
    }

    pub(super) fn address(self) -> SocketAddr {
        match self {
            Self::Own => (OWN_ADDRESS, 80).into(),
            Self::Shared => (NODE, 80).into(),
            Self::Traefik => (NODE, TRAEFIK_PORT).into(),
        }
    }

    pub(super) fn client(self) -> Client {
        Client::new(self.address(), None)
    }

    pub(super) fn gateway(self) -> Value {
        let listeners =
            json!([{"name": "http", "protocol": "HTTP", "port": self.address().port()}]);
        let mut gateway = gateway(NAMESPACE, self.name(), self.name(), listeners);
        if self == Self::Own {
            gateway["spec"]["addresses"] = json!([{"value": OWN_ADDRESS}]);
        }
        gateway
    }

    /// Starts its controller, on these cores.
    pub(super) fn start(self, cores: &str) -> Result<Process> {
        let line = if self == Self::Traefik {
            // By default it waits two seconds between changes.
            format!(
                "KUBECONFIG=kubeconfig {TRAEFIK} --entrypoints.http.address=:{TRAEFIK_PORT} --providers.providersthrottleduration=10ms \
                 --providers.kubernetesgateway=true --providers.kubernetesgateway.statusaddress.ip={NODE}"
            )
        } else {
            // A narthex that was killed still holds its Lease.
            sh!("{KUBECTL} -n {NAMESPACE} delete leases --all")?;
            format!(
                "POD_NAMESPACE={NAMESPACE} narthex --kubeconfig=kubeconfig --configmap={NAMESPACE}/settings --status-port=0 \
                 --publish-status-address={NODE} --gateway-address-pool={POOL}"
            )
        };
        Process::start(self.name(), &format!("taskset -c {cores} env {line}"))
    }
}

pub(super) fn set_up(cluster: &Cluster) -> Result<()> {
    let class = |class: Class, spec: Value| {
        object(GATEWAY_API, "GatewayClass", "", class.name(), json!({"spec": spec}))
    };
    let parameters =
        json!({"group": "", "kind": "ConfigMap", "namespace": NAMESPACE, "name": "shared"});
    cluster.create(&[
        settings(NAMESPACE, "settings", 1, false),
        object("v1", "ConfigMap", NAMESPACE, "shared", json!({"data": {"share-address": "true"}})),
        class(Class::Own, json!({"controllerName": "narthex.io/gateway"})),
        class(
            Class::Shared,
            json!({"controllerName": "narthex.io/gateway", "parametersRef": parameters}),
        ),
        class(Class::Traefik, json!({"controllerName": "traefik.io/gateway-controller"})),
    ])
}
