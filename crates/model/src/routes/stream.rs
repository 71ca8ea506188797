use std::net::IpAddr;

use crate::balance::by_weight;
use crate::{AddressRule, Backend, Exchange, Origin};

/// Bytes or datagrams that are passed on as they are.
#[derive(Debug)]
pub struct Stream {
    pub outlets: Vec<StreamTarget>,
    /// Whether a client's address decides on its outlet. Otherwise chance does.
    pub is_sticky: bool,
}

/// Where a share of a stream's connections goes.
#[derive(Debug)]
pub struct StreamTarget {
    pub weight: u32,
    pub origin: Origin,
    /// Without endpoints, its connections are closed.
    pub backend: Option<Backend>,
    pub proxy_header: Option<ProxyVersion>,
    /// Any certificate is taken.
    pub tls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProxyVersion {
    V1,
    V2,
}

impl Stream {
    pub fn to(origin: Origin, backend: Backend, proxy_header: Option<ProxyVersion>) -> Self {
        let outlet =
            StreamTarget { weight: 1, origin, backend: Some(backend), proxy_header, tls: false };
        Self { outlets: vec![outlet], is_sticky: false }
    }

    /// Takes a connection to its outlet. `None` if it is to be closed.
    pub fn route<'a>(&'a self, exchange: &mut Exchange<'a>) -> Option<&'a StreamTarget> {
        let chance = match self.is_sticky {
            true => crc32fast::hash(exchange.client.to_string().as_bytes()).into(),
            false => exchange.world.random(),
        };
        let outlet = by_weight(&self.outlets, |outlet| outlet.weight, chance)?;
        exchange.origin = Some(&outlet.origin);
        if outlet.admits(exchange.client) { Some(outlet) } else { None }
    }
}

impl StreamTarget {
    /// Whether its backend's lists of addresses let this client in.
    pub fn admits(&self, client: IpAddr) -> bool {
        let mut lists = self.backend.iter().flat_map(|backend| &backend.client_lists);
        lists.all(|rules| AddressRule::judge(rules, client) != Some(false))
    }
}
