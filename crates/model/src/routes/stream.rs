use std::net::IpAddr;

use std::sync::Arc;

use super::BackendTls;
use crate::{AddressRule, Backend, Origin};

/// Bytes or datagrams that are passed on as they are.
#[derive(Debug)]
pub struct Stream {
    pub targets: Vec<StreamTarget>,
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
    pub tls: bool,
    /// Without them, any certificate is taken.
    pub tls_demands: Option<Arc<BackendTls>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProxyVersion {
    V1,
    V2,
}

impl Stream {
    pub fn to(origin: Origin, backend: Backend, proxy_header: Option<ProxyVersion>) -> Self {
        let target = StreamTarget {
            weight: 1,
            origin,
            backend: Some(backend),
            proxy_header,
            tls: false,
            tls_demands: None,
        };
        Self { targets: vec![target], is_sticky: false }
    }
}

impl StreamTarget {
    /// Whether its backend's lists of addresses let this client in.
    pub fn admits(&self, client: IpAddr) -> bool {
        let mut lists = self.backend.iter().flat_map(|backend| &backend.client_lists);
        lists.all(|rules| AddressRule::judge(rules, client) != Some(false))
    }
}
