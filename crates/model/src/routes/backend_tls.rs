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
    /// Without them any certificate is taken.
    pub authorities: Option<Arc<CaBundle>>,
    pub max_intermediates: usize,
    pub identity: Option<Arc<Certificate>>,
}
