use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use ipnet::IpNet;

use crate::{Pattern, Template};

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
