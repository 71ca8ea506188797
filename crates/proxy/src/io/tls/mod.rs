//! TLS towards clients and towards pods.

mod clients;
mod fallback;
mod faults;
mod hello;
mod odd_names;
mod p521;
mod pods;
mod quic;
mod sessions;
mod staples;
mod verifiers;

use std::sync::{Arc, OnceLock};

pub(crate) use self::faults::{client_fault, pod_fault, quic_fault, rustls_error};
pub(crate) use hello::{Hello, read_hello};
use narthex_model::{CaBundle, TlsPolicy};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::server::{ProducesTickets, ServerSessionMemoryCache};
use rustls::{
    ClientConfig, RootCertStore, SupportedCipherSuite, SupportedProtocolVersion, version,
};

use self::fallback::Fallback;
pub(crate) use self::quic::{QuicTls, name_of, session_of};
use self::staples::Staples;
use crate::Error;

const REMEMBERED_SESSIONS: usize = 16_384;

/// The TLS state of the whole process. Workers share it, so a session resumes on any of them.
pub(crate) struct Tls {
    provider: Arc<CryptoProvider>,
    fallback: Fallback,
    sessions: Arc<ServerSessionMemoryCache>,
    tickets: Arc<dyn ProducesTickets>,
    pub(crate) staples: Staples,
    /// For pods of which nothing is asked.
    unverified: ClientConfig,
    /// Read when they are first needed.
    public_authorities: OnceLock<Arc<RootCertStore>>,
    /// The same for pods, whose names are judged by the model.
    system_bundle: OnceLock<Option<Arc<CaBundle>>>,
}

impl Tls {
    pub(crate) fn new() -> Result<Self, Error> {
        let mut provider = aws_lc_rs::default_provider();
        provider.kx_groups.push(&p521::Secp521r1);
        let provider = Arc::new(provider);
        Ok(Self {
            fallback: Fallback::new()?,
            sessions: ServerSessionMemoryCache::new(REMEMBERED_SESSIONS),
            tickets: aws_lc_rs::Ticketer::new()?,
            staples: Staples::default(),
            unverified: pods::unverified(provider.clone())?,
            public_authorities: OnceLock::new(),
            system_bundle: OnceLock::new(),
            provider,
        })
    }

    /// The provider and the versions, cut down to what a policy allows.
    fn restricted(
        &self,
        policy: &TlsPolicy,
    ) -> (Arc<CryptoProvider>, Vec<&'static SupportedProtocolVersion>) {
        let mut provider = CryptoProvider::clone(&self.provider);
        let rank = |suite: &SupportedCipherSuite| {
            policy.ciphers.iter().position(|allowed| *allowed == suite.suite())
        };
        provider.cipher_suites.retain(|suite| suite.tls13().is_some() || rank(suite).is_some());
        provider.cipher_suites.sort_by_key(rank);
        if !policy.groups.is_empty() {
            provider.kx_groups.retain(|group| policy.groups.contains(&group.name()));
        }
        let mut versions = Vec::new();
        if policy.allows_tls13 {
            versions.push(&version::TLS13);
        }
        if policy.allows_tls12 {
            versions.push(&version::TLS12);
        }
        (Arc::new(provider), versions)
    }
}
