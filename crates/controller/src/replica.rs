//! One running controller, and its calls to the API server.

use std::path::Path;
use std::time::Duration;

use kube::Client;
use narthex_model::ObjectName;

use crate::client::{self, Flags};
use crate::error::Error;

/// The limit for one call. A frozen API server keeps its connections open and never answers.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Replica {
    pub client: Client,
    pub pod: ObjectName,
}

/// Why one call to the API server failed.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("the API server did not answer")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

impl Replica {
    /// The API server need not be up yet.
    pub async fn new(kubeconfig: Option<&Path>) -> Result<Self, Error> {
        Ok(Self::with(client::new(&Flags { kubeconfig, ..Flags::default() })?))
    }

    pub(crate) fn with(client: Client) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let host_name = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let pod = ObjectName::new(
            &variable("POD_NAMESPACE").unwrap_or_else(|| client.default_namespace().into()),
            &variable("POD_NAME").unwrap_or_else(host_name),
        );
        Self { client, pod }
    }
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    Ok(tokio::time::timeout(CALL_TIMEOUT, request).await??)
}

impl CallError {
    pub fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Api(kube::Error::Api(status)) if status.code == code)
    }
}
