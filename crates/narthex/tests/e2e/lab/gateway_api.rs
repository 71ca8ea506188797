//! Gateway API's CRDs, and the rights that narthex needs for them.

use std::env;
use std::path::Path;

use super::isolate::CRDS;
use super::{Lab, ROOT};

/// The sets that `scripts/test-tools gateway-api` fetches.
#[derive(Clone, Copy)]
pub(crate) enum Crds {
    Experimental,
    Standard,
    /// The experimental channel of v1.1. It has no ListenerSet, and has TCPRoute, UDPRoute and
    /// TLSRoute only as v1alpha2, ReferenceGrant as v1beta1 and BackendTLSPolicy as v1alpha3.
    Old,
}

impl Lab {
    /// Installs a set and the chart's RouteSettings, and waits until all of them are served.
    pub(crate) fn install_gateway_api(&self, crds: Crds) {
        self.install_crds(&Path::new(ROOT).join("deploy/chart/files/routesettings.yaml"));
        self.install_gateway_api_alone(crds);
    }

    /// Leaves RouteSettings out.
    pub(crate) fn install_gateway_api_alone(&self, crds: Crds) {
        let set = match crds {
            Crds::Experimental => "experimental",
            Crds::Standard => "standard",
            Crds::Old => "old",
        };
        self.install_crds(&Path::new(&env::var(CRDS).unwrap()).join(set));
    }

    /// Adds the roles of a chart with `gatewayApi.enabled` to the rights that narthex has.
    pub(crate) fn allow_gateway_api(&self) {
        self.allow_as_the_chart_does("gatewayApi.enabled=true");
    }

    fn install_crds(&self, path: &Path) {
        let cluster = self.cluster();
        let files = format!("--filename={}", path.display());
        cluster.kubectl(&["apply", "--server-side", &files]).unwrap();
        self.wait_for_crds();
    }
}
