//! How this dialect's users mend what the proxy has seen go wrong.

use narthex_model::{Protocol, RouteEndpoint, TlsFault, WireProtocol};

use crate::Options;
use crate::dialects::Advice;

pub(super) struct IngressAdvice;
pub(super) struct ResourceAdvice;

impl Advice for IngressAdvice {
    fn read_timeout(&self, _: &Options) -> String {
        "nginx.org/proxy-read-timeout".into()
    }

    fn other_protocol(&self, route: &RouteEndpoint, spoken: WireProtocol, _: &Options) -> String {
        let is_listed = |listed| if listed { "in" } else { "not in" };
        match spoken.protocol {
            Protocol::FastCgi => NO_FASTCGI.into(),
            protocol => format!(
                "See that {} is {} nginx.org/ssl-services, and {} nginx.org/grpc-services",
                route.origin.service,
                is_listed(spoken.tls),
                is_listed(protocol == Protocol::Http2)
            ),
        }
    }

    fn backend_tls(&self, fault: &TlsFault, _: &Options) -> String {
        egress_mtls(fault)
    }

    fn strip_prefix(&self, prefix: &str, route: &RouteEndpoint, _: &Options) -> String {
        format!(
            "write path: {prefix}/ and add nginx.org/rewrites: \"serviceName={} rewrite=/\"",
            route.origin.service
        )
    }
}

impl Advice for ResourceAdvice {
    fn read_timeout(&self, _: &Options) -> String {
        "the upstream's read-timeout".into()
    }

    fn other_protocol(&self, _: &RouteEndpoint, spoken: WireProtocol, _: &Options) -> String {
        let kind = match spoken.protocol {
            Protocol::FastCgi => return NO_FASTCGI.into(),
            Protocol::Http2 => "grpc",
            Protocol::Http10 | Protocol::Http1 => "http",
        };
        format!("Give the upstream type: {kind} and tls.enable: {}", spoken.tls)
    }

    fn backend_tls(&self, fault: &TlsFault, _: &Options) -> String {
        egress_mtls(fault)
    }

    fn strip_prefix(&self, prefix: &str, _: &RouteEndpoint, _: &Options) -> String {
        format!("write path: {prefix}/ and an action with proxy.rewritePath: /")
    }
}

const NO_FASTCGI: &str = "Put a web server before it, as F5's controller speaks no FastCGI";

fn egress_mtls(fault: &TlsFault) -> String {
    let fields = match fault {
        TlsFault::WantsCertificate => "a tlsSecret that the pod accepts",
        TlsFault::UnknownName => "serverName: true and the pod's name as sslName",
        _ => "the pod's name as sslName, and its authority in trustedCertSecret",
    };
    format!("Name a Policy whose egressMTLS has {fields}")
}
