//! How a route's author mends what traffic has shown.

use narthex_model::{RouteEndpoint, TlsFault, WireProtocol};

use crate::Options;
use crate::dialects::Advice;
use crate::nginx_lang::values::backend_protocol_for;

pub(super) struct GatewayAdvice;

impl Advice for GatewayAdvice {
    fn read_timeout(&self, _: &Options) -> String {
        "the rule's timeouts.request, or proxy-read-timeout in its RouteSettings".into()
    }

    fn other_protocol(&self, route: &RouteEndpoint, spoken: WireProtocol, _: &Options) -> String {
        let service = &route.origin.service;
        let setting = format!(
            "backend-protocol: {} in the rule's RouteSettings",
            backend_protocol_for(spoken)
        );
        if route.tls && !spoken.tls {
            format!("Set {setting}, and remove any BackendTLSPolicy for Service {service}")
        } else if spoken.protocol == route.protocol {
            format!("Set up a BackendTLSPolicy for Service {service}, or {setting}")
        } else {
            format!(
                "Give the port of Service {service} the appProtocol that it speaks, or set {setting}"
            )
        }
    }

    fn backend_tls(&self, fault: &TlsFault, _: &Options) -> String {
        match fault {
            TlsFault::WantsCertificate => {
                "Name a certificate that the pod accepts in the Gateway's spec.tls.backend".into()
            }
            _ => "Put the pod's name and its authority into the Service's BackendTLSPolicy".into(),
        }
    }

    fn strip_prefix(&self, _: &str, _: &RouteEndpoint, _: &Options) -> String {
        "give the rule a URLRewrite filter with path: {type: ReplacePrefixMatch, replacePrefixMatch: /}".into()
    }
}
