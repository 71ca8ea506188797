//! Every annotation and attribute of this dialect.

pub(super) mod attributes;
pub(super) mod ingress;
pub(super) mod json;
pub(super) mod service;

use narthex_model::TlsPolicy;
use rustls::CipherSuite;

use crate::keys::{choice, values};

const CLOUD: &str = "it shapes resources in AWS, and narthex has none";
const SECURITY_GROUPS: &str = "only AWS can enforce security groups and prefix lists";

choice! {
    Scheme { Internal = "internal", InternetFacing = "internet-facing" }
    TargetType { Instance = "instance", Ip = "ip" }
}

/// A policy's name says which versions it allows. rustls has none before 1.2.
#[derive(Clone, PartialEq)]
pub(super) struct SslPolicy(pub(super) TlsPolicy);

values! {
    SslPolicy, "the name of one of AWS's policies, which begins with ELBSecurityPolicy-", |text| {
        let name = text.strip_prefix("ELBSecurityPolicy-").ok_or(None)?;
        Ok(Self::allowing(!name.starts_with("TLS13-1-3"), name.starts_with("TLS13")))
    };
}

impl SslPolicy {
    fn allowing(allows_tls12: bool, allows_tls13: bool) -> Self {
        let ciphers = vec![
            CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
            CipherSuite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
            CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
            CipherSuite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
        ];
        Self(TlsPolicy {
            allows_tls12,
            allows_tls13,
            ciphers,
            groups: Vec::new(),
            prefers_own_order: true,
        })
    }
}

impl Default for SslPolicy {
    fn default() -> Self {
        Self::allowing(true, true)
    }
}

/// The tables as Markdown.
pub fn reference() -> String {
    let sections = [
        ingress::TABLE.reference("Annotations of an ALB Ingress"),
        service::TABLE.reference("Annotations of an NLB Service"),
        attributes::BALANCER.reference("Attributes of a load balancer"),
        attributes::LISTENER.reference("Attributes of a listener"),
        attributes::TARGETS.reference("Attributes of a target group"),
    ];
    sections.join("\n")
}

pub(crate) fn without_effect(annotation: &str) -> Option<&'static str> {
    [ingress::TABLE, service::TABLE].iter().find_map(|table| table.why_without_effect(annotation))
}
