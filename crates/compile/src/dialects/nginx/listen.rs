//! The ports of narthex's own address.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use narthex_model::{Bind, Hosts};

use crate::Options;
use crate::nginx_routes::config_map::Config;
use crate::nginx_routes::stream_ports::StreamService;
use crate::shared::Ports;

/// Asks for the HTTP and HTTPS ports and those of the streams, on each of its addresses.
pub(super) fn listen(
    config: &Config,
    options: &Options,
    hosts: &Hosts,
    streams: &[&StreamService],
    ports: &mut Ports,
) {
    for address in addresses(config, options) {
        ports.listen_on_own(address, config.use_proxy_protocol, hosts, options);
        for stream in streams {
            let bind = Bind { address, port: stream.port, is_udp: stream.is_udp };
            ports.listen(bind, stream.listener.clone(), stream.owners.clone());
        }
    }
}

/// `None` stands for every address.
fn addresses(config: &Config, options: &Options) -> BTreeSet<Option<IpAddr>> {
    let lists = [&config.bind_address, &config.bind_address_ipv4, &config.bind_address_ipv6];
    let named = lists.into_iter().flat_map(|list| &list.0);
    let usable = named.filter(|address| address.is_ipv4() || !config.disable_ipv6);
    let mut addresses = BTreeSet::from_iter(usable.copied().map(Some));
    if addresses.is_empty() {
        let all = if config.disable_ipv6 { Some(Ipv4Addr::UNSPECIFIED.into()) } else { None };
        addresses.insert(options.listen_address.or(all));
    }
    addresses
}
