//! The listeners that a URL may lead to. Which of them it does lead to is up to DNS.

use anyhow::{bail, ensure};
use narthex_compile::LbAddress;
use narthex_model::{Bind, Listener, ListenerOwner, Snapshot, Url};

use super::{ExplainRequest, LISTED_BALANCERS};

/// A listener that the request may be meant for.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) bind: Bind,
    pub(super) listener: &'a Listener,
    /// It is `None` for narthex's own ports.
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
        let own = snapshot.listeners.iter().find(|(bind, listener)| {
            listener.owner == ListenerOwner::Controller
                && listener.tls == *tls
                && [usual, bind.port].contains(port)
        });
        let of_balancers = balancers.iter().flat_map(|balancer| {
            let ports = balancer.ports.iter().filter(move |it| it.public == *port);
            ports.filter_map(move |it| {
                Some(Candidate {
                    bind: it.bind,
                    listener: snapshot.listeners.get(&it.bind)?,
                    balancer: Some(balancer),
                })
            })
        });
        let of_balancers = of_balancers.filter(|candidate| {
            candidate.listener.stream.is_none() && candidate.listener.tls == *tls
        });
        let mut candidates = Vec::from_iter(
            own.map(|(&bind, listener)| Candidate { bind, listener, balancer: None })
                .into_iter()
                .chain(of_balancers),
        );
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
            self.scheme().to_uppercase()
        );
        Ok(candidates)
    }
}
