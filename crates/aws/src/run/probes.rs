//! Checks the pods behind instance targets. AWS sees only the node, which answers for any of them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use narthex_model::{Health, HealthCheck, ObjectName, OffLimits, Probe, ProbeProtocol, State};
use reqwest::Client;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::shared_state::SharedState;

const MAX_AT_ONCE: usize = 32;

pub(super) struct PodProber {
    http1: Client,
    http2: Client,
}

impl PodProber {
    pub(super) fn new() -> reqwest::Result<Self> {
        // As with AWS's own checks, any certificate will do, and each has a connection of its own.
        let builder = || {
            let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
            builder.pool_max_idle_per_host(0).tls_danger_accept_invalid_certs(true)
        };
        Ok(Self {
            http1: builder().http1_only().build()?,
            http2: builder().http2_prior_knowledge().build()?,
        })
    }

    pub(super) async fn run(&self, shared: &SharedState, interval: Duration) {
        let mut failures = BTreeMap::<(ObjectName, SocketAddr), u32>::new();
        loop {
            sleep(interval).await;
            let all = Vec::from_iter(
                shared
                    .health
                    .borrow()
                    .iter()
                    .map(|(name, (checks, _))| (name.clone(), checks.clone())),
            );
            let hidden =
                all.iter().filter_map(|(name, checks)| Some((name, checks.hidden.as_ref()?)));
            let pods = hidden
                .clone()
                .flat_map(|(name, (check, pods))| pods.iter().map(move |pod| (name, check, pod)));
            let probes = pods.map(async |(name, check, pod)| {
                (name, check, pod, self.fault(check, pod.check_address()).await)
            });
            let outcomes: Vec<_> =
                stream::iter(probes).buffer_unordered(MAX_AT_ONCE).collect().await;

            let earlier = std::mem::take(&mut failures);
            let mut health = shared.health.borrow_mut();
            for (_, backend_health) in health.values_mut() {
                backend_health.hidden.clear();
            }
            for (name, check, pod, fault) in
                outcomes.into_iter().filter(|(.., fault)| fault.is_some())
            {
                let key = (name.clone(), pod.address);
                let in_a_row = earlier.get(&key).map_or(1, |count| count.saturating_add(1));
                failures.insert(key, in_a_row);
                let state = check.next_state(State::Initial, false, in_a_row);
                if let Some((_, backend_health)) = health.get_mut(name) {
                    backend_health
                        .hidden
                        .insert(pod.address, Health { state, fault, warming_since: None });
                }
            }
            drop(health);
            for (name, _) in hidden {
                shared.post_health(name);
            }
        }
    }

    async fn fault(&self, check: &HealthCheck, address: SocketAddr) -> Option<String> {
        if let Some(why) = OffLimits::default().forbids(address, |_| false) {
            return Some(why.into());
        }
        let probe = async {
            let Probe::Request { protocol, path, user_agent, passing } = &check.probe else {
                return TcpStream::connect(address).await.err().map(|error| error.to_string());
            };
            let client = if *protocol == ProbeProtocol::Http1 { &self.http1 } else { &self.http2 };
            // After the slash, nothing in the path can change the host.
            let url = format!(
                "http{}://{address}/{}",
                if check.tls { "s" } else { "" },
                path.strip_prefix('/').unwrap_or(path)
            );
            match client
                .get(url)
                .header("user-agent", *user_agent)
                .send()
                .await
                .map(|answer| answer.status().as_u16())
            {
                Ok(status) if passing.contains(status) => None,
                Ok(status) => {
                    Some(format!("GET {path} answered {status}, and {passing} would pass"))
                }
                Err(error) => Some(anyhow::Error::new(error).root_cause().to_string()),
            }
        };
        timeout(check.timeout, probe)
            .await
            .unwrap_or_else(|_| Some(format!("no answer within {:?}", check.timeout)))
    }
}
