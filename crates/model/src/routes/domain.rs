//! The names on a port that have certificates and routes of their own, apart from its hosts.

use std::sync::Arc;

use http::StatusCode;

use super::hostnames::{HostnameMap, HostnameRank};
use super::{Access, Host, Rule, Rules, Stream};
use crate::{Certificate, HandshakeAuth};

/// All the names that one hostname covers and no narrower domain does. A request for one of them
/// never reaches the routes of another domain.
#[derive(Clone, Debug)]
pub struct Domain {
    /// A key of a [`HostnameMap`].
    pub hostname: Arc<str>,
    /// Without any, the default certificate is served.
    pub certificates: Vec<Arc<Certificate>>,
    pub clients: Option<HandshakeAuth>,
    pub content: DomainContent,
}

#[derive(Clone, Debug)]
pub enum DomainContent {
    /// A request that matches no rule of its narrowest hostname goes on to the wider ones.
    Http(HostnameMap<Arc<Rules>>),
    /// Connections, by the name in their handshake.
    Tls { decrypts: bool, streams: HostnameMap<Arc<Stream>> },
    /// It cannot be served, and keeps its names from a wider domain. It has the rules of each
    /// listener that it stands for. They may guard, so a host's wider rule never gets their requests.
    Closed(Vec<HostnameMap<Arc<Rules>>>),
}

/// What a host demands of the requests for it that a domain's routes take.
#[derive(Clone, Debug, Default)]
pub enum DomainAccess {
    #[default]
    Open,
    Guarded(Arc<Access>),
    Refused(StatusCode),
}

impl Domain {
    /// The first rule that `find` accepts, with how narrowly it names the host.
    pub(crate) fn find_rule<'a, E>(
        &'a self,
        name: &str,
        find: impl Fn(&'a Rules) -> Result<Option<&'a Rule>, E>,
    ) -> Result<Option<(HostnameRank, &'a Rule)>, E> {
        for (rank, rules) in self.rules_for(name) {
            if let Some(rule) = find(rules)? {
                return Ok(Some((rank.max(HostnameRank::of(&self.hostname)), rule)));
            }
        }
        Ok(None)
    }

    /// The rules for a name that it would serve if it were not closed.
    pub(crate) fn withheld_for<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = (HostnameRank, &'a Arc<Rules>)> {
        let withheld = match &self.content {
            DomainContent::Closed(withheld) => withheld.as_slice(),
            DomainContent::Http(_) | DomainContent::Tls { .. } => &[],
        };
        let own = HostnameRank::of(&self.hostname);
        let covering = withheld.iter().flat_map(move |rules| rules.covering(name));
        covering.map(move |(rank, rules)| (rank.max(own), rules))
    }

    pub(crate) fn rules_for<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = (HostnameRank, &'a Arc<Rules>)> {
        let rules = match &self.content {
            DomainContent::Http(rules) => Some(rules.covering(name)),
            DomainContent::Tls { .. } | DomainContent::Closed(_) => None,
        };
        rules.into_iter().flatten()
    }

    /// The best of its certificates that covers the name, or else the first.
    pub fn certificate_for(
        &self,
        name: &str,
        is_usable: impl Fn(&Certificate) -> bool,
    ) -> Option<&Arc<Certificate>> {
        let usable = self.certificates.iter().filter(|certificate| is_usable(certificate));
        Certificate::best_for(name, usable).or(self.certificates.first())
    }

    /// The stream for a name, with whether its connections are decrypted first.
    pub fn stream(&self, name: &str) -> Option<(&Arc<Stream>, bool)> {
        match &self.content {
            DomainContent::Tls { decrypts, streams } => Some((streams.find(name)?, *decrypts)),
            DomainContent::Http(_) | DomainContent::Closed(_) => None,
        }
    }

    /// Whether it has a say in a handshake for this name, on a port where `host` has it too.
    pub(super) fn shares_handshake(&self, name: &str, host: &Host) -> bool {
        match &self.content {
            DomainContent::Http(rules) => *self.hostname == *name || rules.find(name).is_some(),
            // A stream would take all of a host's requests.
            DomainContent::Tls { .. } => host.name.is_empty() && self.stream(name).is_some(),
            DomainContent::Closed(_) => false,
        }
    }
}
