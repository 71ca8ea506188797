use std::collections::BTreeMap;
use std::sync::Arc;

use super::DomainAccess;
use crate::{
    BackendTls, Certificate, ClientAuth, Firewall, HeadLimits, Pattern, Route, Rules, SetHeader,
    Settings, Step, Stream, TlsPolicy,
};

/// A map that snapshots share, and that every request reads. The default hasher is far slower.
pub type SharedMap<K, V> =
    imbl::GenericHashMap<K, V, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;

type ByName<T> = SharedMap<Box<str>, T>;

/// A listener's hosts. A name is looked up as an exact name, an exact alias, an alias with a
/// wildcard, a wildcard name and an alias's pattern, in that order. The catch-all takes the rest.
#[derive(Clone, Debug, Default)]
pub struct Hosts {
    exact: ByName<Arc<Host>>,
    /// `*.example.com`, keyed by `example.com`. It stands for one label.
    wildcard: ByName<Arc<Host>>,
    catch_all: Arc<Host>,
    /// The hosts that claim each alias, by name. The first has it.
    aliases: ByName<Vec<Arc<Host>>>,
    with_patterns: imbl::OrdMap<Arc<str>, Arc<Host>>,
    /// How many hosts have each of these limits of their own.
    head_limits: Arc<BTreeMap<HeadLimits, usize>>,
}

/// Once a host is chosen, a request that matches none of its rules never tries another.
#[derive(Debug, Default)]
pub struct Host {
    /// `example.com`, `*.example.com`, or empty for the catch-all.
    pub name: Arc<str>,
    pub aliases: Vec<Alias>,
    /// Instead of the listener's, from the moment that a handshake or a request names this host.
    pub settings: Option<Arc<Settings>>,
    /// `None` if the host does not ask for TLS. It is still reachable that way.
    pub certificate: Option<HostCertificate>,
    /// Instead of the proxy's.
    pub tls_policy: Option<Box<TlsPolicy>>,
    /// Takes its TLS connections undecrypted.
    pub passthrough: Option<Arc<Stream>>,
    pub client_auth: Option<Box<ClientAuth>>,
    /// Instead of the proxy's.
    pub head_limits: Option<HeadLimits>,
    /// Run before a rule is chosen.
    pub steps: Vec<Step>,
    /// Its error routes, response steps and logging apply until a rule is chosen.
    pub outer_route: Option<Box<Route>>,
    pub rules: Rules,
    pub domain_access: DomainAccess,
    /// A domain's routes have to pass it, beside their own.
    pub domain_firewall: Option<Arc<Firewall>>,
    /// For requests that are sent to them by name.
    pub named_routes: BTreeMap<Box<str>, Route>,
    /// Set on every request that it sends on.
    pub request_headers: Vec<SetHeader>,
    /// For routes that use TLS and say no more about it.
    pub backend_tls: Option<Arc<BackendTls>>,
}

#[derive(Clone, Debug)]
pub enum Alias {
    /// `example.com`, `*.example.com` or `example.*`. Here a star stands for any number of labels.
    Name(Box<str>),
    Pattern(Pattern),
}

#[derive(Clone, Debug)]
pub enum HostCertificate {
    Own(Arc<Certificate>),
    Default,
    /// Its handshakes are refused, unless a domain takes them.
    Refused,
}

impl Hosts {
    /// Adds, replaces or removes the host of this name.
    pub fn set(&mut self, name: &str, host: Option<Arc<Host>>) {
        let old = match (name.strip_prefix("*."), host.clone()) {
            (None, host) if name.is_empty() => {
                Some(std::mem::replace(&mut self.catch_all, host.unwrap_or_default()))
            }
            (None, Some(host)) => self.exact.insert(name.into(), host),
            (None, None) => self.exact.remove(name),
            (Some(parent), Some(host)) => self.wildcard.insert(parent.into(), host),
            (Some(parent), None) => self.wildcard.remove(parent),
        };
        for (host, change) in [(&old, -1), (&host, 1)] {
            if let Some(limits) = host.as_ref().and_then(|host| host.head_limits) {
                let counts = Arc::make_mut(&mut self.head_limits);
                let count = counts.entry(limits).or_default();
                *count = count.saturating_add_signed(change);
                counts.retain(|_, count| *count > 0);
            }
        }
        for alias in old.iter().flat_map(|old| &old.aliases) {
            match alias {
                Alias::Name(alias) => {
                    self.claim_alias(alias, |hosts| hosts.retain(|host| *host.name != *name))
                }
                Alias::Pattern(_) => drop(self.with_patterns.remove(name)),
            }
        }
        let Some(host) = host else { return };
        for alias in &host.aliases {
            match alias {
                Alias::Name(alias) => self.claim_alias(alias, |hosts| {
                    hosts.insert(
                        hosts.partition_point(|other| other.name < host.name),
                        host.clone(),
                    );
                }),
                Alias::Pattern(_) => {
                    drop(self.with_patterns.insert(host.name.clone(), host.clone()))
                }
            }
        }
    }

    /// The host for a name in lower case.
    pub fn find(&self, name: &str) -> &Arc<Host> {
        let found = self.exact.get(name).or_else(|| self.find_alias(name));
        let found = found.or_else(|| self.find_wildcard(name)).or_else(|| self.find_pattern(name));
        found.unwrap_or(&self.catch_all)
    }

    /// The certificate for a name in lower case. A host without one may use its wildcard's, and an
    /// alias has its host's if that covers it.
    pub fn certificate(&self, name: &str) -> Option<&HostCertificate> {
        let own = match self.exact.get(name) {
            Some(host) => host.certificate.as_ref(),
            None => self.find_alias(name).and_then(|host| host.certificate.as_ref()).filter(
                |certificate| matches!(certificate, HostCertificate::Own(own) if own.covers(name)),
            ),
        };
        own.or_else(|| self.find_wildcard(name)?.certificate.as_ref())
    }

    /// The host that was declared with this name.
    pub fn get(&self, name: &str) -> Option<&Arc<Host>> {
        match name.strip_prefix("*.") {
            Some(parent) => self.wildcard.get(parent),
            None if name.is_empty() => Some(&self.catch_all),
            None => self.exact.get(name),
        }
    }

    /// Whether a host has this very name or alias.
    pub fn declares(&self, name: &str) -> bool {
        self.exact.contains_key(name) || self.aliases.contains_key(name)
    }

    /// How many there are, without the catch-all.
    pub fn count(&self) -> usize {
        self.exact.len() + self.wildcard.len()
    }

    /// Every host, in the order of their names.
    pub fn sorted(&self) -> Vec<&Host> {
        let all = self.exact.values().chain(self.wildcard.values()).chain([&self.catch_all]);
        let mut all: Vec<&Host> = all.map(|host| &**host).collect();
        all.sort_by_key(|host| &host.name);
        all
    }

    /// Only a host's own name is passed through: no alias, and nothing to the catch-all.
    pub fn passthrough(&self, name: &str) -> Option<&Arc<Stream>> {
        let host = self.find(name);
        let stream = host.passthrough.as_ref()?;
        let is_own = *host.name == *name
            || self.find_wildcard(name).is_some_and(|wildcard| wildcard.name == host.name);
        if is_own { Some(stream) } else { None }
    }

    pub(crate) fn head_limits(&self) -> impl Iterator<Item = &HeadLimits> {
        self.head_limits.keys()
    }

    fn claim_alias(&mut self, alias: &str, change: impl FnOnce(&mut Vec<Arc<Host>>)) {
        let mut hosts = self.aliases.remove(alias).unwrap_or_default();
        change(&mut hosts);
        if !hosts.is_empty() {
            self.aliases.insert(alias.into(), hosts);
        }
    }

    /// The longest match of each kind.
    fn find_alias(&self, name: &str) -> Option<&Arc<Host>> {
        // No name is longer, and trying each of a long one's labels would cost time.
        if self.aliases.is_empty() || name.len() > 253 {
            return None;
        }
        let dots = || name.match_indices('.').map(|(at, _)| at);
        let leading = dots().map(|at| format!("*{}", &name[at..]));
        let trailing = dots().rev().map(|at| format!("{}*", &name[..=at]));
        let is_a_host = |alias: &str| {
            alias.strip_prefix("*.").is_some_and(|parent| self.wildcard.contains_key(parent))
        };
        let find = |alias: &str| {
            let hosts = self.aliases.get(alias)?;
            if is_a_host(alias) { None } else { hosts.first() }
        };
        find(name).or_else(|| leading.chain(trailing).find_map(|alias| find(&alias)))
    }

    fn find_wildcard(&self, name: &str) -> Option<&Arc<Host>> {
        let (label, parent) = name.split_once('.')?;
        let is_label_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        let host = self.wildcard.get(parent)?;
        if !label.is_empty() && label.bytes().all(is_label_byte) { Some(host) } else { None }
    }

    fn find_pattern(&self, name: &str) -> Option<&Arc<Host>> {
        let matches = |alias: &Alias| matches!(alias, Alias::Pattern(pattern) if pattern.is_match(name.as_bytes()).unwrap_or(false));
        self.with_patterns.values().find(|host| host.aliases.iter().any(matches))
    }
}
