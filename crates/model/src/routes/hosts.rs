use std::sync::Arc;

use crate::{Certificate, Rules, Step};

/// A listener's hosts. An exact name wins over a wildcard, and a wildcard over the catch-all.
#[derive(Clone, Debug, Default)]
pub struct Hosts {
    exact: imbl::HashMap<Box<str>, Arc<Host>>,
    /// `*.example.com`, keyed by `example.com`. It stands for one label.
    wildcard: imbl::HashMap<Box<str>, Arc<Host>>,
    catch_all: Arc<Host>,
}

/// Once a host is chosen, a request that matches none of its rules never tries another.
#[derive(Debug, Default)]
pub struct Host {
    /// `None` if the host does not ask for TLS. It is still reachable that way.
    pub certificate: Option<HostCertificate>,
    /// Run before a rule is chosen.
    pub steps: Vec<Step>,
    pub rules: Rules,
}

#[derive(Clone, Debug)]
pub enum HostCertificate {
    Own(Arc<Certificate>),
    Default,
}

impl Hosts {
    /// Adds, replaces or removes the host for `example.com`, `*.example.com`, or the empty name,
    /// which is the catch-all.
    pub fn set(&mut self, name: &str, host: Option<Arc<Host>>) {
        let (map, key) = match name.strip_prefix("*.") {
            Some(parent) => (&mut self.wildcard, parent),
            None if name.is_empty() => return self.catch_all = host.unwrap_or_default(),
            None => (&mut self.exact, name),
        };
        match host {
            Some(host) => map.insert(key.into(), host),
            None => map.remove(key),
        };
    }

    /// The host for a name in lower case.
    pub fn find(&self, name: &str) -> &Host {
        self.exact.get(name).or_else(|| self.find_wildcard(name)).unwrap_or(&self.catch_all)
    }

    /// The certificate for a name in lower case. A host without one may use its wildcard's.
    pub fn certificate(&self, name: &str) -> Option<&HostCertificate> {
        let own = self.exact.get(name).and_then(|host| host.certificate.as_ref());
        own.or_else(|| self.find_wildcard(name)?.certificate.as_ref())
    }

    /// Every host, in the order of their names as [`Hosts::set`] takes them.
    pub fn sorted(&self) -> Vec<(String, &Host)> {
        let exact = self.exact.iter().map(|(name, host)| (name.to_string(), &**host));
        let wildcard = self.wildcard.iter().map(|(name, host)| (format!("*.{name}"), &**host));
        let mut all: Vec<_> = exact.chain(wildcard).collect();
        all.push((String::new(), &self.catch_all));
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all
    }

    fn find_wildcard(&self, name: &str) -> Option<&Arc<Host>> {
        let (label, parent) = name.split_once('.')?;
        let is_label_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        self.wildcard.get(parent).filter(|_| !label.is_empty() && label.bytes().all(is_label_byte))
    }
}
