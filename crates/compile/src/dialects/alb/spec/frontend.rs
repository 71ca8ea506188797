//! An NLB that stands before an ALB, mostly to give it fixed addresses.

use std::collections::BTreeMap;
use std::convert::identity;

use narthex_model::Codes;

use super::read::{self, setting};
use super::{Check, Pairs, Setting, Subnets};
use crate::dialects::alb::tables::Scheme;
use crate::dialects::alb::tables::ingress::WebProtocol;
use crate::keys::{self, List, Number, Reader, RequestTarget, keys, values};

pub(super) struct PortMapping(BTreeMap<u16, u16>);

/// `None` is the traffic port.
pub(super) struct CheckedPort(Option<u16>);

values! {
    PortMapping, "NLB_PORT=ALB_PORT, with commas between", |text| {
        let pair = |(own, alb): (String, String)| Ok((u16::parse(&own)?, u16::parse(&alb)?));
        keys::Pairs::parse(text)?.0.into_iter().map(pair).collect::<Result<_, _>>().map(Self)
    };
    CheckedPort, "a port, or traffic-port", |text| match text {
        "traffic-port" => Ok(Self(None)),
        _ => u16::parse(text).map(Some).map(Self),
    };
}

keys! {
    pub(super) FRONTEND_KEYS:
    /// Whether there is one.
    IS_ON: bool = "enable-frontend-nlb";
    /// Instead of the default scheme.
    SCHEME: Scheme = "frontend-nlb-scheme";
    /// By ID or name.
    SUBNETS: List = "frontend-nlb-subnets";
    /// Instead of the ALB's.
    SECURITY_GROUPS: List = "frontend-nlb-security-groups";
    /// An Elastic IP for each subnet.
    ALLOCATIONS: List = "frontend-nlb-eip-allocations";
    /// Its attributes.
    ATTRIBUTES: keys::Pairs = "frontend-nlb-attributes";
    /// Instead of the ALB's.
    TAGS: keys::Pairs = "frontend-nlb-tags";
    /// Instead of the ALB's own ports.
    PORTS: PortMapping = "frontend-nlb-listener-port-mapping";
    /// This and the rest are about its check of the ALB.
    CHECK_PORT: CheckedPort = "frontend-nlb-healthcheck-port" or "traffic-port";
    /// Whether the check uses TLS.
    CHECK_PROTOCOL: WebProtocol = "frontend-nlb-healthcheck-protocol" or "HTTP";
    /// What it asks for.
    CHECK_PATH: RequestTarget = "frontend-nlb-healthcheck-path" or "/";
    /// The time between checks.
    CHECK_INTERVAL: Number<5, 300> = "frontend-nlb-healthcheck-interval-seconds" or "15";
    /// How long one may take.
    CHECK_TIMEOUT: Number<2, 120> = "frontend-nlb-healthcheck-timeout-seconds" or "5";
    /// The passes in a row that bring the ALB back.
    HEALTHY: Number<2, 10> = "frontend-nlb-healthcheck-healthy-threshold-count" or "2";
    /// The failures in a row that take it out.
    UNHEALTHY: Number<2, 10> = "frontend-nlb-healthcheck-unhealthy-threshold-count" or "2";
    /// The statuses that pass.
    CHECK_CODES: Codes = "frontend-nlb-healthcheck-success-codes" or "200";
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frontend {
    pub is_on: Setting<bool>,
    pub scheme: Setting<String>,
    pub subnets: Setting<Subnets>,
    pub security_groups: Setting<Vec<String>>,
    pub allocations: Setting<Vec<String>>,
    pub attributes: Setting<Pairs>,
    pub tags: Setting<Pairs>,
    /// From each of the NLB's ports to one of the member's own.
    pub ports: BTreeMap<u16, u16>,
    pub check: Check,
    /// Otherwise `check` has only the defaults, and yields to another member's.
    pub has_own_check: bool,
}

pub(super) fn read(reader: &Reader, own_ports: &[u16]) -> Frontend {
    let mut ports = reader.get(&PORTS).map(|given| given.0).unwrap_or_default();
    if ports.is_empty() {
        ports.extend(own_ports.iter().map(|&port| (port, port)));
    }
    // A group often has one mapping for all its members.
    ports.retain(|_, port| own_ports.contains(port));
    Frontend {
        is_on: setting(reader, &IS_ON, identity),
        scheme: setting(reader, &SCHEME, read::scheme),
        subnets: setting(reader, &SUBNETS, |list| Subnets::Named(list.0)),
        security_groups: setting(reader, &SECURITY_GROUPS, |list| list.0),
        allocations: setting(reader, &ALLOCATIONS, |list| list.0),
        attributes: setting(reader, &ATTRIBUTES, |pairs| pairs.0),
        tags: setting(reader, &TAGS, |pairs| pairs.0),
        ports,
        check: check(reader).unwrap_or_default(),
        has_own_check: reader
            .entries()
            .keys()
            .any(|key| key.starts_with("frontend-nlb-healthcheck-")),
    }
}

fn check(reader: &Reader) -> Option<Check> {
    let is_tls = reader.get(&CHECK_PROTOCOL)? == WebProtocol::Https;
    Some(Check {
        protocol: if is_tls { "HTTPS" } else { "HTTP" }.into(),
        port: reader.get(&CHECK_PORT)?.0,
        path: Some(reader.get(&CHECK_PATH)?.0),
        codes: Some(reader.get(&CHECK_CODES)?.to_string()),
        interval: reader.get(&CHECK_INTERVAL)?.0,
        timeout: reader.get(&CHECK_TIMEOUT)?.0,
        healthy_after: reader.get(&HEALTHY)?.0,
        unhealthy_after: reader.get(&UNHEALTHY)?.0,
    })
}
