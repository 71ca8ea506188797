//! What a route asks of TLS towards its pods.

use std::sync::Arc;

use crate::{CaBundle, Certificate, Template, TlsPolicy};

/// More than encryption between the proxy and a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct BackendTls {
    pub policy: TlsPolicy,
    /// The name that the pod's certificate must have.
    pub name: Template,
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
}

impl BackendTls {
    /// The authorities that vouch for the pod, if it is verified.
    pub fn authorities(&self) -> Option<&Arc<CaBundle>> {
        match &self.verification {
            Verification::Off => None,
            Verification::Authorities { bundle, .. } => Some(bundle),
        }
    }
}
