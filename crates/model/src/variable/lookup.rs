use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use ipnet::IpNet;

use super::memory::MAX_VALUE;
use crate::{Exchange, Pattern, Template};

/// A value that is chosen by another.
#[derive(Default)]
pub struct Lookup {
    /// The slot that keeps the result for the rest of the request.
    pub slot: Option<Arc<str>>,
    pub key: Template,
    /// By key in lower case. These come first.
    pub exact: HashMap<Vec<u8>, Template>,
    /// Tried in order, unless the key is empty. The groups of a match replace the request's.
    pub patterns: Vec<(Pattern, Template)>,
    /// For a key that is an address. The first that covers it counts.
    pub networks: Vec<(IpNet, Template)>,
    pub otherwise: Template,
}

impl Lookup {
    pub(super) fn write(&self, exchange: &Exchange, out: &mut Vec<u8>) {
        let memory = &exchange.memory;
        if memory.is_spoilt.get()
            || self.slot.as_ref().is_some_and(|slot| memory.write_slot(slot, out).is_some())
        {
            return;
        }
        let value = self.find(exchange).filter(|value| value.len() <= MAX_VALUE);
        let Some(value) = value else { return memory.is_spoilt.set(true) };
        out.extend_from_slice(&value);
        if let Some(slot) = &self.slot {
            memory.store(slot, value);
        }
    }

    /// `None` if a pattern gives up.
    fn find(&self, exchange: &Exchange) -> Option<Vec<u8>> {
        let key = self.key.render(exchange);
        if let Some(value) = self.exact.get(&key.to_ascii_lowercase()) {
            return Some(value.render(exchange));
        }
        for (pattern, value) in self.patterns.iter().filter(|_| !key.is_empty()) {
            if let Some(captures) = pattern.captures(&key).ok()? {
                if !captures.is_empty() {
                    exchange.memory.capture(pattern, captures);
                }
                return Some(value.render(exchange));
            }
        }
        let address = str::from_utf8(&key).ok().and_then(|key| key.parse::<IpAddr>().ok());
        let found = address
            .and_then(|address| self.networks.iter().find(|(net, _)| net.contains(&address)));
        Some(found.map_or(&self.otherwise, |(_, value)| value).render(exchange))
    }
}

/// Equal only to itself.
impl PartialEq for Lookup {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Debug for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} among {}", self.key, self.exact.len() + self.patterns.len())
    }
}
