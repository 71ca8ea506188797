use std::net::SocketAddr;

use narthex_model::{HealthCheck, RouteEndpoint, Symptom};

use super::inspect::inspect;
use super::probe::probe;
use crate::Error;
use crate::io::tls::Tls;

/// Looks at endpoints as a running proxy would, with no traffic. Use it within a `LocalSet`.
pub struct Prober(Tls);

impl Prober {
    pub fn new() -> Result<Self, Error> {
        Tls::new().map(Self)
    }

    pub async fn examine(&self, target: &RouteEndpoint) -> Option<Symptom> {
        inspect(&self.0, target).await
    }

    /// The error says how the check failed.
    pub async fn check(&self, check: &HealthCheck, at: SocketAddr) -> Result<(), String> {
        probe(&self.0, check, at).await
    }
}
