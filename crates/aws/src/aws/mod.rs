//! The calls to AWS. Reads follow every page, and fail whole if one page does.

mod account;
mod failure;
mod rate_limit;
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

pub(crate) use self::failure::Failure;
use self::tags::TagCache;
pub(crate) use self::write::CreatedIds;
use crate::options::Options;
use crate::resources::Id;

const SERVICES: [&str; 3] = ["Elastic Load Balancing v2", "EC2", "ACM"];
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
/// It covers a call and all its retries. Other stacks wait meanwhile, even those that need no ACM.
const ACM_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Aws {
    elb: elb::Client,
    ec2: ec2::Client,
    acm: acm::Client,
    /// It is empty until [`Self::find_vpc`] has succeeded.
    vpc: std::cell::OnceCell<Id>,
    tags: TagCache,
}

impl Aws {
    /// It makes no call yet.
    pub(crate) async fn new(options: &Options) -> anyhow::Result<Self> {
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

        let mut elb =
            elb::config::Builder::from(&shared).http_client(rate_limit::client(rate_limit::ELB));
        let mut ec2 =
            ec2::config::Builder::from(&shared).http_client(rate_limit::client(rate_limit::EC2));
        let mut acm = acm::config::Builder::from(&shared)
            .http_client(rate_limit::client(rate_limit::ACM))
            .timeout_config(TimeoutConfig::builder().operation_timeout(ACM_TIMEOUT).build());
        for (service, url) in &options.aws_api_endpoints {
            match SERVICES.iter().position(|name| name.eq_ignore_ascii_case(service)) {
                Some(0) => elb = elb.endpoint_url(url),
                Some(1) => ec2 = ec2.endpoint_url(url),
                Some(_) => acm = acm.endpoint_url(url),
                None if service.to_ascii_lowercase().starts_with("elastic") => {
                    bail!("--aws-api-endpoints names {service}. Write {}", SERVICES[0]);
                }
                None => tracing::warn!(
                    "--aws-api-endpoints names {service}, and is read only for {SERVICES:?}"
                ),
            }
        }
        Ok(Self {
            elb: elb::Client::from_conf(elb.build()),
            ec2: ec2::Client::from_conf(ec2.build()),
            acm: acm::Client::from_conf(acm.build()),
            vpc: Default::default(),
            tags: TagCache::default(),
        })
    }

    fn vpc(&self) -> &str {
        self.vpc.get().map_or("", String::as_str)
    }
}

/// The SDK's types leave nearly every field optional.
fn text(value: Option<impl AsRef<str>>) -> String {
    value.map(|value| value.as_ref().to_owned()).unwrap_or_default()
}
