//! How often each of AWS's services may be called, in the syntax of `--aws-api-throttle`.

use std::str::FromStr;
use std::time::Duration;

use regex_lite::Regex;

/// AWS's default quotas. A call draws on every limit that matches its action.
const DEFAULTS: &[&str] = &[
    "Elastic Load Balancing v2:.*=10:40",
    "Elastic Load Balancing v2:^(Register|Deregister)=4:20",
    "Elastic Load Balancing v2:^(Add|Create|Delete|Modify|Remove|Set)=3:20",
    "Elastic Load Balancing v2:^(CreateLoadBalancer|SetSubnets)=0.2:10",
    "EC2:^Describe=10:50",
    "EC2:^(Authorize|Create|Delete|Revoke)=5:50",
    "ACM:.*=8:8",
    "ACM:^(Add|Remove|Request)=5:5",
    "ACM:^Import=1:1",
    "WAFV2:.*=5:5",
    "WAFV2:^(Associate|Disassociate)=0.5:1",
    "WAFV2:^GetWebACLForResource=1:1",
    "WAF Regional:^(Associate|Disassociate)=0.5:1",
    "WAF Regional:^GetWebACLForResource=1:1",
    "Shield:.*=5:5",
    "Route 53:.*=5:5",
];

/// A token bucket.
#[derive(Clone, Debug)]
pub(crate) struct Limit {
    pub(crate) service: String,
    pub(crate) actions: Regex,
    /// The time in which one token comes back.
    pub(crate) refill: Duration,
    pub(crate) burst: u32,
}

/// The limits that are given for a service take the place of all its defaults.
pub(crate) fn limits_of(service: &str, given: &[Limit]) -> Vec<Limit> {
    let is_own = |limit: &Limit| limit.service.eq_ignore_ascii_case(service);
    if given.iter().any(is_own) {
        return given.iter().filter(|limit| is_own(limit)).cloned().collect();
    }
    DEFAULTS.iter().flat_map(|text| text.parse()).filter(is_own).collect()
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = "expected SERVICE:REGEX=RATE:BURST";
        let (calls, numbers) = text.rsplit_once('=').ok_or(malformed)?;
        let (service, actions) = calls.split_once(':').ok_or(malformed)?;
        let (rate, burst) = numbers.split_once(':').ok_or(malformed)?;
        let rate = rate.parse().ok().filter(|rate| (0.001..=1e6).contains(rate));
        let rate: f64 = rate.ok_or("the rate must be from 0.001 to 1000000")?;
        let burst = burst.parse().ok().filter(|burst| (1..=1_000_000).contains(burst));
        Ok(Self {
            service: service.trim().into(),
            actions: Regex::new(actions).map_err(|error| error.to_string())?,
            refill: Duration::from_secs_f64(1.0 / rate),
            burst: burst.ok_or("the burst must be from 1 to 1000000")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_are_valid_and_give_way_only_for_their_own_service() {
        assert!(DEFAULTS.iter().all(|text| text.parse::<Limit>().is_ok()));
        let given = ["ec2:^Describe=2:3".parse().unwrap()];
        let own = limits_of("EC2", &given);
        assert_eq!((own.len(), own[0].refill.as_millis(), own[0].burst), (1, 500, 3));
        assert_eq!(limits_of("ACM", &given).len(), 3);
    }

    #[test]
    fn a_limit_that_would_stop_all_calls_is_refused() {
        for text in ["EC2:.*=0:1", "EC2:.*=1:0", "EC2:.*=NaN:1", "EC2:(=1:1", "EC2=1:1", "EC2:.*=1"]
        {
            assert!(text.parse::<Limit>().is_err(), "{text}");
        }
    }
}
