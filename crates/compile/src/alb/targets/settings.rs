//! From annotations to a target group.

use std::time::Duration;

use narthex_model::{
    BackendId, Balance, Codes, HealthCheck, Probe, ProbeProtocol, Reason, Stickiness, StickyCookie,
    Subject, TargetPolicy, Variable,
};

use super::TargetGroup;
use crate::alb::tables::TargetType;
use crate::alb::tables::attributes::{self as attribute, Algorithm, CrossZone, StickyBy};
use crate::alb::tables::ingress::{self as alb, Version, WebProtocol};
use crate::alb::tables::service::{self as nlb, CheckProtocol};
use crate::ingress::{BackendRef, CheckPort};
use crate::keys::{Reader, Value};
use crate::objects::Service;
use crate::report::Finding;

const USER_AGENT: &str = "ELB-HealthChecker/2.0";

impl TargetGroup {
    /// Round robin over the pods, unchecked.
    pub(crate) fn plain(owner: (Subject, String), backend: BackendRef, is_udp: bool) -> Self {
        let transport = if is_udp { "/UDP" } else { "" };
        Self {
            id: BackendId::new(format!("{}{transport} for {}", backend.id(), owner.0)),
            backend,
            is_udp,
            owner,
            kind: TargetType::Ip,
            check: None,
            balance: Balance::RoundRobin,
            stickiness: None,
            policy: TargetPolicy::default(),
            prefers_own_zone: false,
        }
    }

    /// `salt` is something that clients do not know, and all replicas do.
    pub(crate) fn for_alb(self, reader: &Reader, salt: &str) -> Option<Self> {
        let attributes = &reader.attributes(&[(&alb::TARGET_ATTRIBUTES, "")], &attribute::TARGETS);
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
            tls: reader.get(&alb::CHECK_PROTOCOL).or(reader.get(&alb::PROTOCOL))?
                == WebProtocol::Https,
            sends_proxy_header: false,
            interval: reader.get(&alb::CHECK_INTERVAL)?.0,
            timeout: reader.get(&alb::CHECK_TIMEOUT)?.0,
            healthy_after: reader.get(&alb::HEALTHY)?.0.unsigned_abs(),
            unhealthy_after: reader.get(&alb::UNHEALTHY)?.0.unsigned_abs(),
        };
        let slow_start =
            Some(attributes.get(&attribute::SLOW_START)?.0).filter(|time| !time.is_zero());
        Some(Self {
            kind: reader.get(&alb::TARGET_TYPE)?,
            check: Some((check, reader.get(&alb::CHECK_PORT)?)),
            balance: match attributes.get(&attribute::ALGORITHM)? {
                Algorithm::RoundRobin => Balance::RoundRobin,
                Algorithm::Fewest => Balance::FewestInFlight,
                Algorithm::Random => Balance::Random,
            },
            stickiness: stickiness(attributes, salt),
            policy: TargetPolicy { slow_start, ..policy(attributes)? },
            prefers_own_zone: attributes.get(&attribute::TARGET_CROSS_ZONE) == Some(CrossZone::Off),
            ..self
        })
    }

    pub(crate) fn for_nlb(
        self,
        reader: &Reader,
        attributes: &Reader,
        service: Option<&Service>,
        sends_proxy_header: bool,
    ) -> Option<Self> {
        let kind = match reader.get(&nlb::TYPE).as_deref() {
            Some("nlb-ip") => TargetType::Ip,
            _ => reader.get(&nlb::TARGET_TYPE)?,
        };
        // kube-proxy then tells which nodes have pods, on a port of its own.
        let exposure = service.and_then(|service| service.exposure.as_ref());
        let node_check =
            exposure.and_then(|it| it.health_node_port).filter(|_| kind == TargetType::Instance);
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
        let whole = reader.attributes(&[(&nlb::ATTRIBUTES, "")], &attribute::BALANCER);
        let is_cross_zone = match attributes.get(&attribute::TARGET_CROSS_ZONE) {
            Some(CrossZone::Inherited) | None => {
                reader.get(&nlb::CROSS_ZONE).or(whole.get(&attribute::CROSS_ZONE))?
            }
            Some(own) => own == CrossZone::On,
        };
        let (policy, cuts) =
            (policy(attributes)?, attributes.get(&attribute::DRAIN_CUTS).unwrap_or(self.is_udp));
        Some(Self {
            kind,
            check: Some((check, port)),
            balance: match attributes.is_on(&attribute::STICKY) {
                true => Balance::Hash { key: Variable::ClientAddress.into(), subset: None },
                false => Balance::RoundRobin,
            },
            policy: TargetPolicy {
                drain_limit: policy.drain_limit.filter(|_| cuts),
                cuts_unhealthy: attributes.is_on(&attribute::UNHEALTHY_CUTS),
                ..policy
            },
            prefers_own_zone: !is_cross_zone,
            ..self
        })
    }
}

fn policy(attributes: &Reader) -> Option<TargetPolicy> {
    Some(TargetPolicy {
        least_healthy: attributes.get(&attribute::LEAST_HEALTHY)?.0.unsigned_abs() as usize,
        least_healthy_percent: attributes.get(&attribute::LEAST_HEALTHY_SHARE)?.0,
        drain_limit: Some(attributes.get(&attribute::DRAIN)?.0),
        ..TargetPolicy::default()
    })
}

fn stickiness(attributes: &Reader, salt: &str) -> Option<Stickiness> {
    let kind =
        attributes.get(&attribute::STICKY_BY).filter(|_| attributes.is_on(&attribute::STICKY))?;
    let (name, cross_site_name, lifetime, follows) =
        match (kind, attributes.get(&attribute::APP_COOKIE)) {
            (StickyBy::OwnCookie, _) => {
                ("AWSALB", Some("AWSALBCORS"), &attribute::OWN_COOKIE_LIFETIME, None)
            }
            (StickyBy::AppCookie, Some(followed)) => {
                ("AWSALBAPP", None, &attribute::APP_COOKIE_LIFETIME, Some(followed.0))
            }
            _ => {
                let fix = "Write lb_cookie, or app_cookie beside stickiness.app_cookie.cookie_name";
                let finding =
                    Finding::new(Reason::InvalidAnnotation, "an ALB has no cookie to go by", fix);
                attributes.warn(
                    attribute::STICKY_BY.0.name,
                    finding.so("clients are not kept on one target"),
                );
                return None;
            }
        };
    let lifetime = attributes.get(lifetime)?.0;
    Some(Stickiness {
        cookie: StickyCookie { name, cross_site_name, lifetime, salt: salt.into() },
        follows,
    })
}
