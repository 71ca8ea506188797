use std::path::PathBuf;
use std::time::Duration;

use narthex_model::ObjectName;

// The flags that bear on the cluster.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "cluster")]
#[command(group = clap::ArgGroup::new("webhook_identity").multiple(true))]
#[command(next_help_heading = "Cluster")]
pub struct Options {
    /// How to reach the cluster from outside it
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The API server's URL, instead of the one that is found. Over plain HTTP it gets no credentials
    #[arg(long, value_name = "URL")]
    pub(crate) apiserver_host: Option<http::Uri>,

    /// The authority of the API server's certificate, instead of the one that is found
    #[arg(long, value_name = "FILE")]
    pub(crate) certificate_authority: Option<PathBuf>,

    /// Serve the admission webhook here, such as :8443
    #[arg(long, value_name = "ADDRESS", requires = "webhook_identity")]
    pub(crate) validating_webhook: Option<String>,

    /// The webhook's certificate
    #[arg(
        long,
        value_name = "FILE",
        group = "webhook_identity",
        requires = "validating_webhook_key"
    )]
    pub(crate) validating_webhook_certificate: Option<PathBuf>,

    /// The webhook's key
    #[arg(long, value_name = "FILE")]
    pub(crate) validating_webhook_key: Option<PathBuf>,

    /// Make the webhook's certificate, unless those files exist. Its Service, Secret and configurations all have this name
    #[arg(long, value_name = "NAME", group = "webhook_identity")]
    pub(crate) webhook_name: Option<String>,

    /// The name of those configurations, if they have another
    #[arg(long, value_name = "NAME", requires = "webhook_name")]
    pub(crate) webhook_configuration: Option<String>,

    /// Write these addresses or host names to the status of each Ingress
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', conflicts_with = "publish_service")]
    pub(crate) publish_status_address: Vec<String>,

    /// Write this Service's address. With neither flag, the addresses of narthex's nodes are written
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub publish_service: Option<ObjectName>,

    /// Write a node's InternalIP even if it has an ExternalIP
    #[arg(long)]
    pub(crate) report_node_internal_ip_address: bool,

    /// Write the status of Ingresses
    #[arg(long, default_value_t = true)]
    pub(crate) update_status: bool,

    /// Empty the status of Ingresses when the last replica stops
    #[arg(long)]
    pub(crate) update_status_on_shutdown: bool,

    /// The name of the Lease whose holder writes status and Events
    #[arg(long, value_name = "NAME", default_value = "ingress-controller-leader")]
    pub(crate) election_id: String,

    /// How long the Lease outlives a holder that has gone silent
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    pub(crate) election_ttl: Duration,

    /// Hold no Lease and write no status
    #[arg(long)]
    pub(crate) disable_leader_election: bool,

    /// Serve beside another controller, and write nothing: no status, Lease, Event, Service, Secret or readiness gate
    #[arg(long)]
    pub(crate) shadow: bool,
}
