//! The calls to AWS. Reads follow every page, and fail whole if one page does.

mod account;
mod auth;
mod balancers;
mod certificates;
mod failure;
mod metering;
mod protections;
mod rate_limit;
mod refresh;
mod requests;
mod responses;
mod stack;
mod tags;
#[cfg(test)]
mod tests;
mod write;

use std::time::Duration;

use anyhow::{Context, bail};
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region};
use aws_sdk_acm as acm;
use aws_sdk_ec2 as ec2;
use aws_sdk_elasticloadbalancingv2 as elb;
use aws_sdk_route53 as route53;
use aws_sdk_shield as shield;
use aws_sdk_wafregional as classic_waf;
use aws_sdk_wafv2 as waf;

use self::certificates::CertificateTags;
pub(crate) use self::failure::Failure;
use self::metering::Meter;
use self::tags::TagCache;
pub(crate) use self::write::CreatedIds;
use crate::metrics::Metrics;
use crate::options::Options;
use crate::resources::Id;
use crate::throttle::limits_of;

const ELB: &str = "Elastic Load Balancing v2";
const SERVICES: [&str; 7] = [ELB, "EC2", "ACM", "WAFV2", "WAF Regional", "Shield", "Route 53"];
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
/// It covers a call and all its retries, to a service that only some stacks need. The others wait
/// meanwhile.
const SIDE_TIMEOUT: Duration = Duration::from_secs(10);
/// Shield has an endpoint in no other.
const SHIELD_REGION: &str = "us-east-1";

pub(crate) struct Aws {
    elb: elb::Client,
    ec2: ec2::Client,
    acm: acm::Client,
    waf: waf::Client,
    classic_waf: classic_waf::Client,
    shield: shield::Client,
    route53: route53::Client,
    /// It is empty until [`Self::find_vpc`] has succeeded.
    vpc: std::cell::OnceCell<Id>,
    tags: TagCache,
    certificate_tags: CertificateTags,
}

impl Aws {
    /// It makes no call yet.
    pub(crate) async fn new(options: &Options, metrics: &Metrics) -> anyhow::Result<Self> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .retry_config(
                RetryConfig::standard()
                    .with_max_attempts(options.aws_max_retries.saturating_add(1)),
            )
            .timeout_config(
                TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build(),
            );
        if let Some(region) = &options.aws_region {
            loader = loader.region(Region::new(region.clone()));
        }
        let shared = loader.load().await;
        shared.region().context("found no AWS region. Pass --aws-region")?;

        check_service_names(options)?;

        // Each service's builder has these setters, but there is no trait.
        macro_rules! client {
            ($sdk:ident, $service:expr, $shared:expr) => {{
                let limits = limits_of($service, &options.aws_api_throttle);
                let mut config = $sdk::config::Builder::from($shared)
                    .http_client(rate_limit::client(limits))
                    .interceptor(Meter(metrics.clone()));
                let mut endpoints = options.aws_api_endpoints.iter();
                if let Some((_, url)) = endpoints.rfind(|(it, _)| it.eq_ignore_ascii_case($service))
                {
                    config = config.endpoint_url(url);
                }
                $sdk::Client::from_conf(config.build())
            }};
        }
        let timeouts = TimeoutConfig::builder().operation_timeout(SIDE_TIMEOUT).build();
        let side = shared.to_builder().timeout_config(timeouts).build();
        let for_shield = side.to_builder().region(Region::new(SHIELD_REGION)).build();
        Ok(Self {
            elb: client!(elb, ELB, &shared),
            ec2: client!(ec2, "EC2", &shared),
            acm: client!(acm, "ACM", &side),
            waf: client!(waf, "WAFV2", &side),
            classic_waf: client!(classic_waf, "WAF Regional", &side),
            shield: client!(shield, "Shield", &for_shield),
            route53: client!(route53, "Route 53", &side),
            vpc: Default::default(),
            tags: TagCache::default(),
            certificate_tags: CertificateTags::default(),
        })
    }

    fn vpc(&self) -> &str {
        self.vpc.get().map_or("", String::as_str)
    }
}

fn check_service_names(options: &Options) -> anyhow::Result<()> {
    let endpoints = options.aws_api_endpoints.iter().map(|(it, _)| ("--aws-api-endpoints", it));
    let limits = options.aws_api_throttle.iter().map(|it| ("--aws-api-throttle", &it.service));
    for (flag, service) in endpoints.chain(limits) {
        if SERVICES.iter().any(|name| name.eq_ignore_ascii_case(service)) {
            continue;
        } else if service.to_ascii_lowercase().starts_with("elastic") {
            bail!("{flag} names {service}. Write {ELB}");
        }
        tracing::warn!("{flag} names {service}, and is read only for {SERVICES:?}");
    }
    Ok(())
}

/// The SDK's types leave nearly every field optional.
fn text(value: Option<impl AsRef<str>>) -> String {
    value.map(|value| value.as_ref().to_owned()).unwrap_or_default()
}
