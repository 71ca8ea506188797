//! The side that faces Kubernetes. Every replica watches and compiles; the holder of the Lease
//! also writes status and Events. It needs no right that ingress-nginx's RBAC lacks.

mod fetch;
mod leader;
mod options;
mod sync;
mod watch;

use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use narthex_compile::{Compiled, Compiler};
use narthex_model::ObjectName;
use tokio::sync::watch::{Sender, channel};

pub use crate::options::Options;

/// For one call. A frozen API server keeps its connections open and never answers.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "found no cluster. Pass --kubeconfig, or try `narthex demo` or `narthex serve -f FILE`, which need none"
    )]
    NoCluster(#[source] kube::config::InferConfigError),
    #[error("cannot use the file given as --kubeconfig")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error("cannot make a client for the cluster")]
    Client(#[from] kube::Error),
}

/// Why one call to the API server failed.
#[derive(Debug, thiserror::Error)]
enum CallError {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("the API server did not answer")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

pub struct Controller {
    client: Client,
    options: Options,
    /// The pod that this process runs in. Outside a cluster there need not be one of that name.
    pod: ObjectName,
}

impl Controller {
    /// Reads the configuration. The API server need not be up yet.
    pub async fn new(options: Options) -> Result<Self, Error> {
        let config = match &options.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path)?;
                Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
            }
            None => Config::infer().await.map_err(Error::NoCluster)?,
        };
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let host_name = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let pod = ObjectName::new(
            &variable("POD_NAMESPACE").unwrap_or_else(|| config.default_namespace.clone()),
            &variable("POD_NAME").unwrap_or_else(host_name),
        );
        Ok(Self { client: Client::try_from(config)?, options, pod })
    }

    /// Sends routes to `routes`, from the moment that everything is loaded until `stop`.
    pub async fn run(
        self,
        compiler: Compiler,
        routes: Sender<Option<Compiled>>,
        stop: impl Future<Output = ()>,
    ) {
        let (views, view) = channel(None);
        tokio::select! {
            () = sync::run(&self.client, compiler, routes, views) => {}
            () = leader::run(&self, view, stop) => {}
        }
    }
}

async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    Ok(tokio::time::timeout(CALL_TIMEOUT, request).await??)
}

impl CallError {
    fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Api(kube::Error::Api(status)) if status.code == code)
    }
}
