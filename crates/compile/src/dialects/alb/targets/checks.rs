//! From annotations to a target group's health check.

use std::time::Duration;

use narthex_model::{Codes, HealthCheck, Probe, ProbeProtocol};

use crate::dialects::alb::tables::TargetType;
use crate::dialects::alb::tables::ingress::{self as alb, Version, WebProtocol};
use crate::dialects::alb::tables::service::{self as nlb, CheckProtocol};
use crate::keys::{Reader, Value};
use crate::objects::Service;
use crate::shared::CheckPort;

const USER_AGENT: &str = "ELB-HealthChecker/2.0";

pub(crate) fn alb_check(reader: &Reader) -> Option<(HealthCheck, CheckPort)> {
    let (protocol, path, codes) = match reader.get(&alb::VERSION)? {
        Version::Http1 => (ProbeProtocol::Http1, "/", "200"),
        Version::Http2 => (ProbeProtocol::Http2, "/", "200"),
        Version::Grpc => (ProbeProtocol::Grpc, "/AWS.ALB/healthcheck", "12"),
    };
    let check = HealthCheck {
        probe: Probe::Request {
            protocol,
            path: reader.get(&alb::CHECK_PATH).map_or(path.into(), |path| path.0),
            user_agent: USER_AGENT,
            passing: reader.get(&alb::CHECK_CODES).or(Codes::parse(codes).ok())?,
        },
        tls: reader.get(&alb::CHECK_PROTOCOL).or(reader.get(&alb::PROTOCOL))? == WebProtocol::Https,
        sends_proxy_header: false,
        interval: reader.get(&alb::CHECK_INTERVAL)?.0,
        timeout: reader.get(&alb::CHECK_TIMEOUT)?.0,
        healthy_after: reader.get(&alb::HEALTHY)?.0.unsigned_abs(),
        unhealthy_after: reader.get(&alb::UNHEALTHY)?.0.unsigned_abs(),
    };
    Some((check, reader.get(&alb::CHECK_PORT)?))
}

pub(crate) fn nlb_target_type(reader: &Reader) -> Option<TargetType> {
    match reader.get(&nlb::TYPE).as_deref() {
        Some("nlb-ip") => Some(TargetType::Ip),
        _ => reader.get(&nlb::TARGET_TYPE),
    }
}

pub(crate) fn nlb_check(
    reader: &Reader,
    service: Option<&Service>,
    sends_proxy_header: bool,
) -> Option<(HealthCheck, CheckPort)> {
    let kind = nlb_target_type(reader)?;
    // kube-proxy then tells which nodes have pods, on a port of its own.
    let exposure = service.and_then(|service| service.exposure.as_ref());
    let node_check = if kind == TargetType::Instance {
        exposure.and_then(|it| it.health_node_port)
    } else {
        None
    };
    let (protocol, port, path, timeout, threshold) = match node_check {
        Some(port) => (CheckProtocol::Http, CheckPort::Number(port), "/healthz", 6, 2),
        None => (CheckProtocol::Tcp, CheckPort::Traffic, "/", 10, 3),
    };
    let protocol = reader.get(&nlb::CHECK_PROTOCOL).unwrap_or(protocol);
    let port = reader.get(&nlb::CHECK_PORT).unwrap_or(port);
    let request = Probe::Request {
        protocol: ProbeProtocol::Http1,
        path: reader.get(&nlb::CHECK_PATH).map_or(path.into(), |path| path.0),
        user_agent: USER_AGENT,
        passing: reader.get(&nlb::CHECK_CODES)?,
    };
    let count = |key| {
        reader
            .get(key)
            .map_or(threshold, |given: crate::keys::Number<2, 10>| given.0.unsigned_abs())
    };
    let check = HealthCheck {
        probe: if protocol == CheckProtocol::Tcp { Probe::Connect } else { request },
        tls: protocol == CheckProtocol::Https,
        // kube-proxy would not understand it.
        sends_proxy_header: sends_proxy_header
            && node_check.is_none_or(|own| port != CheckPort::Number(own)),
        interval: reader.get(&nlb::CHECK_INTERVAL)?.0,
        timeout: reader
            .get(&nlb::CHECK_TIMEOUT)
            .map_or(Duration::from_secs(timeout), |given| given.0),
        healthy_after: count(&nlb::HEALTHY),
        unhealthy_after: count(&nlb::UNHEALTHY),
    };
    Some((check, port))
}
