use std::net::SocketAddr;

use narthex_model::{HealthCheck, RouteEndpoint, Symptom};

use crate::Error;
use crate::tls::Tls;
use crate::upstream::{examine, probe};

/// Looks at endpoints as a running proxy would, with no traffic. Use it within a `LocalSet`.
pub struct Prober(Tls);

impl Prober {
    pub fn new() -> Result<Self, Error> {
        Tls::new().map(Self)
    }

    pub async fn examine(&self, leg: &RouteEndpoint) -> Option<Symptom> {
        examine(&self.0, leg).await
    }

    /// The error says how the check failed.
    pub async fn check(&self, check: &HealthCheck, at: SocketAddr) -> Result<(), String> {
        probe(&self.0, check, at).await
    }
}
