//! The clients of a port, as the sources of a security group's rules.

use std::collections::BTreeSet;

use narthex_compile::cloud::Clients;

use super::Draft;
use crate::resources::Source;

impl Draft<'_> {
    pub(super) fn everyone(&self) -> BTreeSet<Source> {
        let mut all = BTreeSet::from([Source::Range("0.0.0.0/0".into())]);
        if self.is_dualstack() {
            all.insert(Source::Range("::/0".into()));
        }
        all
    }

    /// IPv6 ranges let nobody in unless the load balancer has such an address.
    pub(super) fn sources(&self, clients: &Clients) -> BTreeSet<Source> {
        let ranges =
            clients.ranges.iter().filter(|range| range.addr().is_ipv4() || self.is_dualstack());
        let ranges = ranges.map(|range| Source::Range(range.to_string()));
        ranges.chain(clients.prefix_lists.iter().cloned().map(Source::PrefixList)).collect()
    }
}
