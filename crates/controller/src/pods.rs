//! Lists pods and reaches their ports, with the rights of whoever runs the command.

use std::path::Path;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client};
use narthex_model::ObjectName;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::client::{self, Flags};
use crate::error::Error;
use crate::reader::{ReadError, list};

#[derive(Clone)]
pub struct Pods(Client);

#[derive(Debug, thiserror::Error)]
pub enum ForwardError {
    #[error("you may not get and create pods/portforward in its namespace")]
    Forbidden,
    #[error("its port cannot be forwarded: {0}")]
    Failed(String),
}

impl Pods {
    pub fn new(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        client::new(&Flags { kubeconfig, context, ..Flags::default() }).map(Self)
    }

    /// What `trim` keeps of the pods. Without a namespace they are those of all, or else those of
    /// the context's, if the user may list no others.
    pub async fn list<T>(
        &self,
        namespace: Option<&str>,
        selector: Option<&str>,
        trim: impl Fn(Value) -> Option<T>,
    ) -> Result<Vec<T>, ReadError> {
        let params =
            ListParams { label_selector: selector.map(Into::into), ..ListParams::default() };
        let trim = |pod: Pod| trim(serde_json::to_value(pod).ok()?);
        if namespace.is_none() {
            match list(Api::all(self.0.clone()), "pods", params.clone(), trim).await {
                Err(error) if error.is_forbidden => {}
                outcome => return outcome,
            }
        }
        let namespace = namespace.unwrap_or(self.0.default_namespace());
        list(Api::namespaced(self.0.clone(), namespace), "pods", params, trim).await
    }

    /// A connection to a port on the pod's loopback address, as `kubectl port-forward` makes one.
    pub async fn forward(
        &self,
        pod: &ObjectName,
        port: u16,
    ) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>, ForwardError> {
        let pods = Api::<Pod>::namespaced(self.0.clone(), pod.namespace());
        let mut forwarder =
            pods.portforward(pod.name(), &[port]).await.map_err(|error| match error {
                kube::Error::Api(status) if status.code == 403 => ForwardError::Forbidden,
                kube::Error::Api(status) => ForwardError::Failed(status.message),
                other => ForwardError::Failed(other.to_string()),
            })?;
        forwarder.take_stream(port).ok_or_else(|| ForwardError::Failed("it has no stream".into()))
    }
}
