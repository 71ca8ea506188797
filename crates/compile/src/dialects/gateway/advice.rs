//! How a route's author mends what traffic has shown.

use narthex_model::{Protocol, RouteEndpoint};

use crate::Options;
use crate::dialects::Advice;

pub(super) struct GatewayAdvice;

impl Advice for GatewayAdvice {
    fn read_timeout(&self, _: &Options) -> String {
        "the rule's timeouts.request, or proxy-read-timeout in its RouteSettings".into()
    }

    fn other_protocol(&self, route: &RouteEndpoint, _: &Options) -> String {
        let service = &route.origin.service;
        let protocol = if route.protocol == Protocol::Http2 { "GRPC" } else { "HTTP" };
        if route.tls {
            format!(
                "backend-protocol: {protocol} in the rule's RouteSettings, and remove any BackendTLSPolicy for Service {service}"
            )
        } else {
            format!(
                "up a BackendTLSPolicy for Service {service}, or backend-protocol: {protocol}S in the rule's RouteSettings"
            )
        }
    }

    fn strip_prefix(&self, _: &str, _: &RouteEndpoint, _: &Options) -> String {
        "give the rule a URLRewrite filter with path: {type: ReplacePrefixMatch, replacePrefixMatch: /}".into()
    }
}
