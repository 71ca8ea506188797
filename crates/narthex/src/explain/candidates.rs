//! The listeners that a URL may lead to. Which of them it does lead to is up to DNS.

use anyhow::{bail, ensure};
use narthex_compile::{LbAddress, LbPort};
use narthex_model::{Bind, HostnameRank, Listener, ListenerOwner, ObjectRef, Snapshot, Url};

use super::request::Scheme;
use super::{ExplainRequest, LISTED_BALANCERS};
use crate::state::domains;

/// A listener that the request may be meant for.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) bind: Bind,
    pub(super) listener: &'a Listener,
    /// The address of a load balancer or a Gateway. It is `None` for narthex's own ports.
    pub(super) balancer: Option<&'a LbAddress>,
}

impl ExplainRequest {
    pub(super) fn candidates<'a>(
        &self,
        snapshot: &'a Snapshot,
        balancers: &'a [LbAddress],
    ) -> anyhow::Result<Vec<Candidate<'a>>> {
        let Url { tls, port, host, .. } = &self.url;
        let usual = if *tls { 443 } else { 80 };
        let own = snapshot.listeners.iter().filter(|(bind, listener)| match listener.owner {
            ListenerOwner::Controller => [usual, bind.port].contains(port),
            ListenerOwner::ExtraPort | ListenerOwner::StreamService => bind.port == *port,
            ListenerOwner::LoadBalancer | ListenerOwner::Gateway => false,
        });
        let mut own = own.map(|(&bind, listener)| Candidate { bind, listener, balancer: None });
        let mut candidates = Vec::from_iter(own.find(|it| self.fits(it)));
        for balancer in balancers {
            // Without a cluster, a Gateway is reached at the port that it is served on.
            let is_gateway = domains::gateway_at(balancer).is_some();
            let is_dialled =
                |it: &&LbPort| it.public == *port || (is_gateway && it.bind.port == *port);
            let mut here = balancer.ports.iter().filter(is_dialled).filter_map(|it| {
                let listener = snapshot.listeners.get(&it.bind)?;
                Some(Candidate { bind: it.bind, listener, balancer: Some(balancer) })
            });
            candidates.extend(here.find(|it| self.fits(it)));
        }

        let address = host.trim_matches(['[', ']']);
        let addressed =
            balancers.iter().find(|balancer| balancer.addresses.iter().any(|own| own == address));
        if let Some(key) = self.via.as_ref().or(addressed.map(|balancer| &balancer.key)) {
            if !balancers.iter().any(|balancer| balancer.key == *key) {
                let known = Vec::from_iter(
                    balancers.iter().take(LISTED_BALANCERS).map(|balancer| balancer.key.as_str()),
                );
                bail!("there is no load balancer {key:?}. These exist: {known:?}");
            }
            candidates.retain(|candidate| {
                candidate.balancer.is_some_and(|balancer| balancer.key == *key)
            });
        }
        ensure!(
            !candidates.is_empty(),
            "nothing takes {} on port {port}",
            self.scheme.word().to_uppercase()
        );
        Ok(candidates)
    }

    fn fits(&self, Candidate { bind, listener, .. }: &Candidate) -> bool {
        let is_stream = listener.stream.is_some();
        match self.scheme {
            Scheme::Tcp => is_stream && !bind.is_udp,
            Scheme::Udp => is_stream && bind.is_udp,
            // A TCPRoute carries HTTP as it carries anything.
            Scheme::Http | Scheme::Https if is_stream => {
                listener.owner == ListenerOwner::Gateway && !bind.is_udp
            }
            Scheme::Http | Scheme::Https => listener.tls == self.url.tls,
        }
    }
}

impl Candidate<'_> {
    pub(super) fn gateway(&self) -> Option<&ObjectRef> {
        domains::gateway_at(self.balancer?)
    }

    /// How narrowly anything of this port names a host. `None` if nothing but a catch-all does.
    pub(super) fn rank_of(&self, name: &str) -> Option<HostnameRank> {
        let Listener { hosts, domains, .. } = self.listener;
        let of_host = match &*hosts.find(name).name {
            _ if hosts.declares(name) => Some(HostnameRank::Exact),
            "" => None,
            wider => Some(HostnameRank::of(wider)),
        };
        let of_domain = domains
            .find(name)
            .map(|domain| domain.rank_of(name).unwrap_or(HostnameRank::of(&domain.hostname)));
        of_host.max(of_domain)
    }

    pub(super) fn describe(&self, scheme: Scheme) -> String {
        let port = self.listener.public_port;
        match (self.gateway(), self.balancer) {
            (Some(gateway), _) => format!("port {port} of {gateway}"),
            (None, Some(balancer)) => format!("port {port} of the load balancer {}", balancer.key),
            (None, None) => {
                format!("narthex's own {} port, {}", scheme.word().to_uppercase(), self.bind.port)
            }
        }
    }
}
