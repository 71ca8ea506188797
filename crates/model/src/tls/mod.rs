//! Certificates, and what is asked of them.

mod alt_name;
mod authorities;
mod certificate;
mod client;
mod name;
mod ocsp;
mod old_roots;
mod path;
mod revocation;
mod strength;

use std::fmt;

pub use alt_name::AltName;
pub use authorities::{CaBundle, Purpose};
pub use certificate::Certificate;
pub use client::{CertificateField, ClientCertificate, HandshakeAuth};
pub use ocsp::OcspQuery;
use rustls::{CipherSuite, NamedGroup, ProtocolVersion};

/// What a handshake may agree on.
#[derive(Clone, PartialEq)]
pub struct TlsPolicy {
    pub allows_tls12: bool,
    pub allows_tls13: bool,
    /// For TLS 1.2, best first. All suites of TLS 1.3 are allowed.
    pub ciphers: Vec<CipherSuite>,
    /// Empty for all.
    pub groups: Vec<NamedGroup>,
    pub prefers_own_order: bool,
}

/// What a client's handshake agreed on.
#[derive(Debug)]
pub struct TlsSession {
    pub server_name: Option<String>,
    pub version: ProtocolVersion,
    pub cipher: CipherSuite,
    pub group: Option<NamedGroup>,
    /// The client has proved that it holds the key. Whether to trust it is decided for each request.
    pub client: Option<ClientCertificate>,
}

impl fmt::Debug for TlsPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { allows_tls12, allows_tls13, ciphers, groups, prefers_own_order } = self;
        write!(
            f,
            "1.2: {allows_tls12}, 1.3: {allows_tls13}, {ciphers:?}, {groups:?}, own order: {prefers_own_order}"
        )
    }
}
