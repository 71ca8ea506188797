use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// Metadata services that are not link-local: AWS's and Google's over IPv6, EKS's agent, and Alibaba's.
const METADATA: [IpAddr; 4] = [
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
];

/// Where no manifest may send a request: a cloud's credentials, and narthex's own pages.
#[derive(Clone, Debug, Default)]
pub struct OffLimits {
    pub admin_ports: Vec<u16>,
    /// Requests go only to the pods of Services.
    pub bars_hosts: bool,
}

impl OffLimits {
    /// Why neither an ExternalName Service nor a snippet may name this host.
    pub fn forbids_host(&self, host: &str) -> Option<&'static str> {
        let host = host.trim_matches(['[', ']']).trim_end_matches('.');
        if self.bars_hosts {
            return Some("--disable-svc-external-name is set");
        }
        let is_own = host == "localhost" || host.parse().is_ok_and(Self::is_own_machine);
        if is_own {
            return Some("that is narthex's own machine");
        }
        self.forbids(SocketAddr::new(host.parse().ok()?, 0), |_| false)
    }

    /// Nor does such a host's name lead there.
    pub fn is_own_machine(ip: IpAddr) -> bool {
        ip.to_canonical().is_loopback() || ip.to_canonical().is_unspecified()
    }

    /// Why the address is one. `is_own` says whether an address is this machine's.
    pub fn forbids(
        &self,
        address: SocketAddr,
        is_own: impl FnOnce(IpAddr) -> bool,
    ) -> Option<&'static str> {
        let ip = match address.ip().to_canonical() {
            // NAT64.
            IpAddr::V6(ip) if ip.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
                Ipv4Addr::from_bits(ip.to_bits() as u32).into()
            }
            ip => ip,
        };
        let is_link_local = match ip {
            IpAddr::V4(ip) => ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        };
        if is_link_local || METADATA.contains(&ip) {
            return Some("link-local addresses and metadata services are off limits");
        }
        let is_admin =
            self.admin_ports.contains(&address.port()) && (Self::is_own_machine(ip) || is_own(ip));
        if is_admin { Some("narthex's own admin ports are off limits") } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_forbidden(address: &str) -> bool {
        let rule = OffLimits { admin_ports: vec![10254], bars_hosts: false };
        rule.forbids(address.parse().unwrap(), |ip| ip.to_string() == "10.0.0.1").is_some()
    }

    #[test]
    fn no_spelling_of_a_forbidden_address_is_allowed() {
        for address in [
            "169.254.169.254:80",
            "169.254.0.1:443",
            "[::ffff:169.254.169.254]:80",
            "[64:ff9b::a9fe:a9fe]:80",
            "[fe80::1]:80",
            "[fd00:ec2::254]:80",
            "100.100.100.200:80",
            "127.0.0.9:10254",
            "0.0.0.0:10254",
            "[::]:10254",
            "[::1]:10254",
            "[::ffff:127.0.0.1]:10254",
            "10.0.0.1:10254",
            "[::ffff:10.0.0.1]:10254",
        ] {
            assert!(is_forbidden(address), "{address}");
        }
    }

    #[test]
    fn a_sidecar_and_another_pods_port_of_the_same_number_are_allowed() {
        for address in
            ["127.0.0.1:4180", "10.0.0.1:80", "10.0.0.2:10254", "169.255.0.1:80", "[fd00::1]:80"]
        {
            assert!(!is_forbidden(address), "{address}");
        }
    }
}
