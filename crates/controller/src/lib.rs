//! The side that faces Kubernetes. Every replica watches and compiles; the holder of the Lease
//! also writes status. For ingress-nginx's Ingresses it needs no right that its RBAC lacks.

mod client;
mod events;
mod fetch;
mod leader;
mod metrics;
mod options;
mod rbac;
mod reader;
mod replica;
mod scope;
mod sync;
mod view;
mod watch;
mod webhook;
mod zone;

use std::sync::Arc;

use futures_util::future::OptionFuture;
use kube::Client;
use narthex_compile::Compiled;
use narthex_model::{ObjectName, Observed};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::sync::watch::{Sender, channel};

pub use crate::metrics::{ControllerMetrics, Reviews};
pub use crate::options::Options;
pub use crate::rbac::Right;
pub use crate::reader::{ReadError, Reader, Reading};
use crate::replica::{CallError, Replica, call};
use crate::webhook::Webhook;
use crate::webhook::identity::Role;

/// What narthex-aws, which is a controller too, takes from this one.
pub mod parts {
    pub use crate::events::{Messages, run as write_events};
    pub use crate::leader::Lease;
    pub use crate::replica::{CallError, Replica, call};
    pub use crate::scope::api_resource;
    pub use crate::view::Gated;
    pub use crate::watch::{Change, Watched, changes, changes_of_crd};
    pub use crate::webhook::{bind, serve_gates};
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "found no cluster. Pass --kubeconfig, or try `narthex demo` or `narthex serve -f FILE`, which need none"
    )]
    NoCluster(#[source] kube::config::KubeconfigError),
    #[error("cannot use the kubeconfig")]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error("the kubeconfig's certificate-authority is not valid PEM")]
    Authority(#[source] rustls::pki_types::pem::Error),
    #[error("{0} is no proxy's URL. Write it as http://HOST:PORT, or with https or socks5")]
    Proxy(&'static str),
    #[error("cannot make a client for the cluster")]
    Client(#[from] kube::Error),
    #[error("cannot listen on the address given as --validating-webhook")]
    Webhook(#[source] std::io::Error),
}

pub struct Controller {
    client: Client,
    options: Arc<Options>,
    pod: ObjectName,
    vitals: Arc<ControllerMetrics>,
    webhook: Option<TcpListener>,
    observed: Sender<Observed>,
    /// The addresses that the leader writes to the status of Ingresses.
    published: Sender<Vec<String>>,
    serves_alb: bool,
}

impl Controller {
    /// Reads the configuration. The API server need not be up yet.
    pub async fn new(options: Options) -> Result<Self, Error> {
        let Replica { client, pod } = Replica::with(client::new(&client::Flags {
            kubeconfig: options.kubeconfig.as_deref(),
            context: None,
            server: options.apiserver_host.as_ref(),
            authority: options.certificate_authority.as_deref(),
        })?);
        let webhook = match &options.validating_webhook {
            Some(address) => Some(webhook::bind(address).await.map_err(Error::Webhook)?),
            None => None,
        };
        let vitals = Arc::new(ControllerMetrics::new(pod.clone(), options.election_id.clone()));
        Ok(Self {
            client,
            options: Arc::new(options),
            pod,
            vitals,
            webhook,
            observed: Sender::default(),
            published: Sender::default(),
            serves_alb: false,
        })
    }

    fn replica(&self) -> Replica {
        Replica { client: self.client.clone(), pod: self.pod.clone() }
    }

    pub fn vitals(&self) -> Arc<ControllerMetrics> {
        self.vitals.clone()
    }

    /// Where to send what the proxy sees, for Events and readiness gates.
    pub fn observer(&self) -> Sender<Observed> {
        self.observed.clone()
    }

    pub fn webhook_port(&self) -> Option<u16> {
        Some(self.webhook.as_ref()?.local_addr().ok()?.port())
    }

    /// Sends routes to `routes`, from the moment that everything is loaded until `stop`.
    pub async fn run(
        mut self,
        mut routing: narthex_compile::Options,
        routes: Sender<Option<Compiled>>,
        stop: impl Future<Output = ()>,
    ) {
        self.serves_alb = routing.serves_alb();
        routing.own_namespace = Some(self.pod.namespace().into());
        if routing.enable_topology_aware_routing || self.serves_alb {
            routing.zone = zone::own_zone(&self).await;
        }
        if routing.enable_topology_aware_routing && routing.zone.is_none() {
            tracing::warn!(
                "Pod {} is on no node with {}, so traffic goes to every zone",
                self.pod,
                zone::ZONE_LABEL
            );
        }
        let (views, view) = channel(None);
        let (questions, asked) = mpsc::channel(1);
        let (identities, own_identity) = channel(None);
        let webhook = Webhook {
            own_identity,
            options: self.options.clone(),
            questions,
            views: view.clone(),
            vitals: self.vitals.clone(),
        };
        let webhook =
            OptionFuture::from(self.webhook.take().map(|listener| webhook.serve(listener)));
        let role = if self.options.shadow { Role::Reader } else { Role::Keeper };
        let identity = self
            .options
            .webhook_name
            .as_ref()
            .map(|name| webhook::identity::keep(self.replica(), name, role, identities));
        let needed = rbac::of_writes(&self.options, &routing, self.pod.namespace());
        let write = async {
            if self.options.shadow {
                tracing::info!("--shadow is set, so nothing is written to the cluster");
                return stop.await;
            }
            let report = async {
                tokio::join!(
                    rbac::report(&self.client, needed),
                    events::report_observed(&self, view.clone())
                )
            };
            tokio::select! {
                _ = report => {}
                () = leader::run(&self, view.clone(), stop) => {}
            }
        };
        tokio::select! {
            Some(()) = webhook => {}
            Some(()) = OptionFuture::from(identity) => {}
            () = sync::run(&self.client, routing, asked, self.published.subscribe(), routes, views) => {}
            () = write => {}
        }
    }
}
