use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

/// A backend's name. It is the same in every snapshot, so the proxy keys its state by it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BackendId(Arc<str>);

#[derive(Debug, PartialEq)]
pub struct Backend {
    pub endpoints: Endpoints,
}

#[derive(Debug, PartialEq)]
pub enum Endpoints {
    /// Sorted, so that all replicas agree.
    Addresses(Vec<SocketAddr>),
    /// Whatever DNS answers when a request needs it.
    Dns { name: String, port: u16 },
}

impl BackendId {
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }
}

impl Endpoints {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Addresses(addresses) if addresses.is_empty())
    }
}

impl fmt::Display for BackendId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for BackendId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
