//! The facts of a client's connection.

use std::net::SocketAddr;

use crate::TlsSession;

/// What is known of a client's connection.
#[derive(Debug)]
pub struct Connection {
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub is_udp: bool,
    pub proxied: Option<Proxied>,
    pub tls: Option<TlsSession>,
}

/// What the PROXY protocol said.
#[derive(Clone, Copy, Debug)]
pub struct Proxied {
    pub source: SocketAddr,
    pub destination: SocketAddr,
}
