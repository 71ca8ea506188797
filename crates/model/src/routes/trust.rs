use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::{Connection, Headers};

/// What is believed of the proxies in front of this one.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// Only these may speak for a client's address.
    pub proxies: Vec<IpNet>,
    /// The header in which they do, such as `X-Forwarded-For`.
    pub address_header: Option<String>,
    /// Believes only its last entry, even if that is a trusted proxy too.
    pub takes_one_hop: bool,
    /// Takes `X-Forwarded-Proto`, `-Port` and `-Host` from any peer.
    pub forwarded_headers: bool,
}

impl Trust {
    /// Goes back from the peer, hop by hop, for as long as each is a trusted proxy.
    pub(crate) fn client_of(&self, connection: &Connection, headers: &Headers) -> IpAddr {
        let proxied = connection.proxied.map(|proxied| proxied.source.ip());
        let listed = self.address_header.iter().flat_map(|name| headers.list(name).rev());
        let listed = listed.take(if self.takes_one_hop { 1 } else { usize::MAX });
        let mut client = connection.peer.ip();
        for earlier in proxied.into_iter().chain(listed.map_while(parse_address)) {
            if !self.proxies.iter().any(|net| net.contains(&client)) {
                break;
            }
            client = earlier.to_canonical();
        }
        client
    }
}

/// Some balancers add the port.
fn parse_address(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text).ok()?;
    text.parse().or_else(|_| text.parse().map(|address: SocketAddr| address.ip())).ok()
}
