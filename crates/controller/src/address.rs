use std::net::IpAddr;

/// An entry of `status.loadBalancer.ingress`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub(crate) struct Address {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hostname: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ip: Option<String>,
}

impl Address {
    /// An IP address, or else a host name.
    pub(crate) fn new(text: &str) -> Self {
        match text.parse::<IpAddr>() {
            Ok(ip) => Self { hostname: None, ip: Some(ip.to_string()) },
            Err(_) => Self { hostname: Some(text.to_owned()), ip: None },
        }
    }

    /// Two statuses that say the same give equal lists.
    pub(crate) fn sorted(addresses: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut addresses = Vec::from_iter(addresses);
        addresses.sort();
        addresses.dedup();
        addresses
    }
}
