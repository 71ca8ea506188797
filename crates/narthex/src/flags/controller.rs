//! The flags of the controller and of its status page.

use std::net::IpAddr;

use super::MetricsFlags;

#[derive(clap::Args)]
pub(crate) struct ControllerFlags {
    #[command(flatten)]
    pub(crate) routing: narthex_compile::Options,

    #[command(flatten)]
    pub(crate) cluster: narthex_controller::Options,

    #[command(flatten)]
    pub(crate) metrics: MetricsFlags,
    #[command(flatten)]
    pub(crate) status: StatusFlags,

    /// The port of the health check
    #[arg(long, value_name = "PORT", default_value_t = 10254, help_heading = "Process")]
    pub(crate) healthz_port: u16,

    /// The address of the health check, instead of all
    #[arg(long, value_name = "ADDRESS", help_heading = "Process")]
    pub(crate) healthz_host: Option<IpAddr>,

    /// How long to go on taking connections after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value_t = 0, help_heading = "Process")]
    pub(crate) shutdown_grace_period: u32,

    /// How long to wait before exiting, once the last request is answered
    #[arg(long, value_name = "SECONDS", default_value_t = 10, help_heading = "Process")]
    pub(crate) post_shutdown_grace_period: u32,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Status page")]
pub(crate) struct StatusFlags {
    /// The port of the status page. 0 turns it off
    #[arg(long, value_name = "PORT", default_value_t = 10246)]
    pub(crate) status_port: u16,
    /// The address of the status page, which asks for no password
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub(crate) status_host: IpAddr,
}
