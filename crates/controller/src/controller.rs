//! Starts the controller's tasks, and joins them to each other.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use narthex_compile::Compiled;
use narthex_model::Observed;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::sync::watch::{Sender, channel};

use crate::error::Error;
use crate::listener;
use crate::metrics::ControllerMetrics;
use crate::options::Options;
use crate::replica::Replica;
use crate::state::ControllerState;
use crate::webhook::Webhook;
use crate::webhook::identity::{Places, Role};
use crate::{client, events, leader, peer_key, rbac, sync, webhook, zone};

pub struct Controller {
    state: ControllerState,
    webhook: Option<TcpListener>,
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
            Some(address) => Some(listener::bind(address).await.map_err(Error::Webhook)?),
            None => None,
        };
        let metrics = Arc::new(ControllerMetrics::new(pod.clone(), options.election_id.clone()));
        let state = ControllerState {
            client,
            options: Arc::new(options),
            pod,
            metrics,
            observed: Sender::default(),
            published: Sender::default(),
            serves_alb: false,
            gateway_controller_name: String::new(),
        };
        Ok(Self { state, webhook })
    }

    pub fn metrics(&self) -> Arc<ControllerMetrics> {
        self.state.metrics.clone()
    }

    /// Where to send what the proxy sees, for Events and readiness gates.
    pub fn observer(&self) -> Sender<Observed> {
        self.state.observed.clone()
    }

    pub fn webhook_port(&self) -> Option<u16> {
        Some(self.webhook.as_ref()?.local_addr().ok()?.port())
    }

    /// Sends routes to `routes`, from the moment that everything is loaded until `stop`.
    pub async fn run(
        self,
        mut routing: narthex_compile::Options,
        routes: Sender<Option<Compiled>>,
        stop: impl Future<Output = ()>,
    ) {
        let Self { mut state, webhook: listener } = self;
        state.serves_alb = routing.serves_alb();
        state.gateway_controller_name.clone_from(&routing.gateway_controller_name);
        routing.own_namespace = Some(state.pod.namespace().into());
        if routing.enable_topology_aware_routing || state.serves_alb {
            routing.zone = zone::own_zone(&state).await;
        }
        if routing.enable_topology_aware_routing && routing.zone.is_none() {
            tracing::warn!(
                "Pod {} is on no node with {}, so traffic goes to every zone",
                state.pod,
                zone::ZONE_LABEL
            );
        }
        let (inputs, input) = channel(None);
        let (questions, asked) = mpsc::channel(1);
        let (identities, own_identity) = channel(None);
        let webhook = Webhook {
            own_identity,
            options: state.options.clone(),
            questions,
            inputs: input.clone(),
            metrics: state.metrics.clone(),
        };
        let webhook = OptionFuture::from(listener.map(|listener| webhook.serve(listener)));
        let role = if state.options.shadow { Role::Reader } else { Role::Keeper };
        let identity = Places::of(&state.options)
            .map(|places| webhook::identity::keep(state.replica(), places, role, identities));
        let needed = rbac::of_writes(&state.options, &routing, state.pod.namespace());
        let peer_secret = routing.peer_secret.clone();
        let write = async {
            if state.options.shadow {
                tracing::info!("--shadow is set, so nothing is written to the cluster");
                return stop.await;
            }
            let report = async {
                tokio::join!(
                    rbac::report(&state.client, needed),
                    events::report_observed(&state, input.clone()),
                    OptionFuture::from(
                        peer_secret.as_ref().map(|it| peer_key::keep(&state.client, it))
                    ),
                )
            };
            tokio::select! {
                _ = report => {}
                () = leader::run(&state, input.clone(), stop) => {}
            }
        };
        tokio::select! {
            Some(()) = webhook => {}
            Some(()) = OptionFuture::from(identity) => {}
            () = sync::run(&state.client, routing, asked, state.published.subscribe(), routes, inputs) => {}
            () = write => {}
        }
    }
}
