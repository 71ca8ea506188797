//! The flags of ingress-nginx's metrics.

#[derive(clap::Args)]
#[command(next_help_heading = "Metrics")]
pub(crate) struct MetricsFlags {
    /// Serve ingress-nginx's metrics at /metrics on the health port
    #[arg(long)]
    pub(crate) enable_metrics: bool,

    /// Label requests with their host
    #[arg(long, default_value_t = true)]
    pub(crate) metrics_per_host: bool,

    /// Also count requests for hosts that no Ingress names in full
    #[arg(long)]
    pub(crate) metrics_per_undefined_host: bool,

    /// Label requests with 2xx instead of 200
    #[arg(long)]
    pub(crate) report_status_classes: bool,

    /// Series of requests to leave out
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) exclude_socket_metrics: Vec<String>,

    /// The buckets of durations
    #[arg(
        long,
        value_name = "SECONDS",
        value_delimiter = ',',
        default_value = "0.005,0.01,0.025,0.05,0.1,0.25,0.5,1,2.5,5,10"
    )]
    pub(crate) time_buckets: Vec<f64>,

    /// The buckets of request_size and response_size
    #[arg(
        long,
        value_name = "BYTES",
        value_delimiter = ',',
        default_value = "10,20,30,40,50,60,70,80,90,100"
    )]
    pub(crate) length_buckets: Vec<f64>,

    /// The buckets of bytes_sent
    #[arg(
        long,
        value_name = "BYTES",
        value_delimiter = ',',
        default_value = "10,100,1000,10000,100000,1000000,10000000"
    )]
    pub(crate) size_buckets: Vec<f64>,
}
