//! What a route asks of TLS towards its pods.

use std::sync::Arc;

use crate::{AltName, CaBundle, Certificate, Template, TlsPolicy};

/// More than encryption between the proxy and a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct BackendTls {
    pub policy: TlsPolicy,
    /// The name that the pod's certificate must have.
    pub name: Template,
    /// If there are any, the certificate must have one of these in place of `name`.
    pub alt_names: Vec<AltName>,
    pub sends_name: bool,
    pub verification: Verification,
    pub identity: Option<Arc<Certificate>>,
}

/// Which certificates a pod may show.
#[derive(Clone, Debug, PartialEq)]
pub enum Verification {
    /// The connection is encrypted, and the pod is not verified.
    Off,
    Authorities {
        bundle: Arc<CaBundle>,
        max_intermediates: usize,
    },
    /// The authorities that the machine trusts.
    System,
}

impl BackendTls {
    /// The authorities that vouch for the pod, if they are named.
    pub fn authorities(&self) -> Option<&Arc<CaBundle>> {
        match &self.verification {
            Verification::Off | Verification::System => None,
            Verification::Authorities { bundle, .. } => Some(bundle),
        }
    }

    pub fn verifies(&self) -> bool {
        self.verification != Verification::Off
    }
}
