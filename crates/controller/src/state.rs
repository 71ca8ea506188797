//! What all of a running controller's tasks share.

use std::sync::Arc;

use kube::Client;
use narthex_model::{ObjectName, Observed};
use tokio::sync::watch::Sender;

use crate::metrics::ControllerMetrics;
use crate::options::Options;
use crate::replica::Replica;

pub(crate) struct ControllerState {
    pub(crate) client: Client,
    pub(crate) options: Arc<Options>,
    pub(crate) pod: ObjectName,
    pub(crate) metrics: Arc<ControllerMetrics>,
    pub(crate) observed: Sender<Observed>,
    /// The addresses that the leader writes to the status of Ingresses.
    pub(crate) published: Sender<Vec<String>>,
    pub(crate) serves_alb: bool,
    pub(crate) gateway_controller_name: String,
}

impl ControllerState {
    pub(crate) fn replica(&self) -> Replica {
        Replica { client: self.client.clone(), pod: self.pod.clone() }
    }
}
