use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use clap::Parser;
use narthex_model::ObjectName;

// The flags that bear on routes. clap would show a doc comment here as the program's own.
#[derive(Clone, Debug, Parser)]
#[group(id = "routing")]
#[command(next_help_heading = "Routing")]
pub struct Options {
    /// Serve Ingresses whose IngressClass has this spec.controller
    #[arg(long, value_name = "NAME", default_value = "k8s.io/ingress-nginx")]
    pub controller_class: String,

    /// Serve Ingresses whose kubernetes.io/ingress.class annotation has this value
    #[arg(long, value_name = "NAME", default_value = "nginx")]
    pub ingress_class: String,

    /// Also serve Ingresses whose IngressClass is named as --ingress-class says
    #[arg(long)]
    pub ingress_class_by_name: bool,

    /// Also serve Ingresses that name no class
    #[arg(long)]
    pub watch_ingress_without_class: bool,

    /// The ConfigMap that holds the settings
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub configmap: Option<ObjectName>,

    /// What the names of annotations begin with
    #[arg(long, value_name = "PREFIX", default_value = "nginx.ingress.kubernetes.io")]
    pub annotations_prefix: String,

    /// The Service, by its first port, for requests that match no rule
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub default_backend_service: Option<ObjectName>,

    /// The TLS Secret for names that have no certificate of their own
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub default_ssl_certificate: Option<ObjectName>,

    /// Leave out every Ingress that has spec.defaultBackend
    #[arg(long)]
    pub disable_catch_all: bool,

    /// Send no traffic to Services of type ExternalName
    #[arg(long)]
    pub disable_svc_external_name: bool,

    /// Serve routes without these annotations, where narthex would refuse their traffic
    #[arg(long, value_name = "NAME[@NAMESPACE/INGRESS]", value_delimiter = ',')]
    pub ignore_unsupported: Vec<Exemption>,

    /// The port for HTTP
    #[arg(long, value_name = "PORT", default_value_t = 80)]
    pub http_port: u16,

    /// The port for HTTPS
    #[arg(long, value_name = "PORT", default_value_t = 443)]
    pub https_port: u16,

    /// The path of the health check, on the health port and on the traffic ports
    #[arg(long, value_name = "PATH", default_value = "/healthz")]
    pub health_check_path: String,

    /// Where the traffic ports listen. `None` is everywhere.
    #[arg(skip)]
    pub listen_address: Option<IpAddr>,

    /// Takes an IngressClass named as `--ingress-class` for ours if there is no such object.
    #[arg(skip)]
    pub assume_class: bool,

    #[arg(skip)]
    pub stand_ins: Vec<StandIn>,
}

/// An address that takes the place of a Service port's pods.
#[derive(Clone, Debug)]
pub struct StandIn {
    pub service: ObjectName,
    /// A number or a name.
    pub port: String,
    pub address: SocketAddr,
}

/// An operator's leave to skip something that narthex cannot honour.
#[derive(Clone, Debug)]
pub struct Exemption {
    name: String,
    ingress: Option<ObjectName>,
}

#[derive(Debug, thiserror::Error)]
#[error("--http-port and --https-port must be two different ports, and neither may be 0")]
pub struct PortError;

impl Default for Options {
    fn default() -> Self {
        Self::parse_from(["narthex"])
    }
}

impl Options {
    pub fn check(&self) -> Result<(), PortError> {
        let (http, https) = (self.http_port, self.https_port);
        if http == https || http == 0 || https == 0 { Err(PortError) } else { Ok(()) }
    }

    pub(crate) fn exempts(&self, name: &str, ingress: &ObjectName) -> bool {
        self.ignore_unsupported.iter().any(|exemption| {
            exemption.name == name && exemption.ingress.as_ref().is_none_or(|only| only == ingress)
        })
    }
}

impl FromStr for Exemption {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, ingress) = match text.split_once('@') {
            Some((name, ingress)) => (name, Some(ingress.parse()?)),
            None => (text, None),
        };
        // With or without its prefix.
        let name = name.rsplit_once('/').map_or(name, |(_, name)| name);
        Ok(Self { name: name.trim().to_owned(), ingress })
    }
}
