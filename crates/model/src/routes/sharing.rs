//! How a replica shares its counts with the others.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sharing {
    pub peers: Option<Peers>,
    pub store: Option<Store>,
}

/// All replicas, this one among them.
#[derive(Clone, PartialEq)]
pub struct Peers {
    /// Where this one listens. `None` is every address.
    pub address: Option<IpAddr>,
    /// Of UDP, and the same for all.
    pub port: u16,
    /// Whoever has it is a replica.
    pub key: Arc<[u8]>,
    pub all: Vec<Peer>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Peer {
    pub address: IpAddr,
    /// One that is starting or stopping is told all that the others are, and need not answer.
    pub is_ready: bool,
}

/// A Redis or Valkey server, for exact counts.
#[derive(Clone, PartialEq)]
pub struct Store {
    pub url: String,
    pub password: Option<String>,
}

/// Leaves out the key.
impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Peers({:?} on port {})", self.all, self.port)
    }
}

/// Leaves out the password.
impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({})", self.url)
    }
}
