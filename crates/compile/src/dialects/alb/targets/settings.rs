//! From annotations to a target group.

use narthex_model::{
    BackendId, Balance, FieldPath, Reason, Stickiness, StickyCookie, Subject, TargetPolicy,
    Variable,
};

use super::TargetGroup;
use super::checks::{alb_check, nlb_check, nlb_target_type};
use crate::dialects::alb::tables::TargetType;
use crate::dialects::alb::tables::attributes::{self as attribute, Algorithm, CrossZone, StickyBy};
use crate::dialects::alb::tables::ingress::{self as alb};
use crate::dialects::alb::tables::service::{self as nlb};
use crate::keys::Reader;
use crate::objects::Service;
use crate::report::Finding;
use crate::shared::BackendRef;

impl TargetGroup {
    /// Round robin over the pods, unchecked.
    pub(crate) fn plain(owner: (Subject, FieldPath), backend: BackendRef, is_udp: bool) -> Self {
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
        let slow_start =
            Some(attributes.get(&attribute::SLOW_START)?.0).filter(|time| !time.is_zero());
        Some(Self {
            kind: reader.get(&alb::TARGET_TYPE)?,
            check: Some(alb_check(reader)?),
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
        let whole = reader.attributes(&[(&nlb::ATTRIBUTES, "")], &attribute::BALANCER);
        let is_cross_zone = match attributes.get(&attribute::TARGET_CROSS_ZONE) {
            Some(CrossZone::Inherited) | None => {
                reader.get(&nlb::CROSS_ZONE).or(whole.get(&attribute::CROSS_ZONE))?
            }
            Some(own) => own == CrossZone::On,
        };
        let policy = policy(attributes)?;
        let cuts = attributes.get(&attribute::DRAIN_CUTS).unwrap_or(self.is_udp);
        Some(Self {
            kind: nlb_target_type(reader)?,
            check: Some(nlb_check(reader, service, sends_proxy_header)?),
            balance: if attributes.is_on(&attribute::STICKY) {
                Balance::Hash { key: Variable::ClientAddress.into(), subset: None }
            } else {
                Balance::RoundRobin
            },
            policy: TargetPolicy {
                drain_limit: if cuts { policy.drain_limit } else { None },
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
        least_healthy: attributes.get(&attribute::MIN_HEALTHY)?.0.unsigned_abs() as usize,
        least_healthy_percent: attributes.get(&attribute::MIN_HEALTHY_SHARE)?.0,
        drain_limit: Some(attributes.get(&attribute::DRAIN)?.0),
        ..TargetPolicy::default()
    })
}

fn stickiness(attributes: &Reader, salt: &str) -> Option<Stickiness> {
    let kind = attributes.get(&attribute::STICKY_BY)?;
    if !attributes.is_on(&attribute::STICKY) {
        return None;
    }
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
