use std::net::IpAddr;

use std::sync::Arc;

use super::BackendTls;
use crate::{AddressList, AddressRule, Backend, Origin, Provenance, Settings};

/// Bytes or datagrams that are passed on as they are.
#[derive(Debug)]
pub struct Stream {
    pub targets: Vec<StreamTarget>,
    /// Whether a client's address decides on its outlet. Otherwise chance does.
    pub is_sticky: bool,
    /// Instead of the listener's.
    pub settings: Option<Arc<Settings>>,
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
        Self { targets: vec![target], is_sticky: false, settings: None }
    }
}

impl StreamTarget {
    /// The list of addresses that keeps this client from its backend, if one does.
    pub fn denial(&self, client: IpAddr) -> Option<&Provenance> {
        let mut all = self.backend.iter().flat_map(|backend| &backend.client_lists);
        all.find_map(|lists| match AddressList::first_covering(lists, client)? {
            (AddressRule::Deny(_), by) => Some(by),
            (AddressRule::Allow(_), _) => None,
        })
    }
}
