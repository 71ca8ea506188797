use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use clap::Parser;
use ipnet::IpNet;
use narthex_model::{FieldPath, ObjectName, OffLimits};
use narthex_waf::Library;

use crate::objects::Kind;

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

    /// Serve only the Ingresses of this namespace
    #[arg(long, value_name = "NAMESPACE", conflicts_with = "watch_namespace_selector")]
    pub watch_namespace: Option<String>,

    /// Serve only the Ingresses of namespaces with these labels
    #[arg(long, value_name = "SELECTOR")]
    pub watch_namespace_selector: Option<String>,

    /// The ConfigMap that leads TCP ports to Services
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub tcp_services_configmap: Option<ObjectName>,

    /// The ConfigMap that leads UDP ports to Services
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub udp_services_configmap: Option<ObjectName>,

    /// Honour the annotation ssl-passthrough
    #[arg(long)]
    pub enable_ssl_passthrough: bool,

    /// Prefer pods in narthex's own zone, for Services that ask for that
    #[arg(long)]
    pub enable_topology_aware_routing: bool,

    /// Allow only the characters in annotations that ingress-nginx allows
    #[arg(long, default_value_t = true)]
    pub enable_annotation_validation: bool,

    /// Refuse an Ingress whose path looks like an attack on nginx
    #[arg(long, default_value_t = true)]
    pub deep_inspect: bool,

    /// The MaxMind databases for use-geoip2
    #[arg(
        long,
        value_name = "EDITION",
        value_delimiter = ',',
        default_value = "GeoLite2-City,GeoLite2-ASN"
    )]
    pub maxmind_edition_ids: Vec<String>,

    /// The folder that holds them, each as EDITION.mmdb
    #[arg(long, value_name = "FOLDER", default_value = "/etc/ingress-controller/geoip")]
    pub geoip_dir: PathBuf,

    /// The folder that holds the firewall's modsecurity and owasp-modsecurity-crs
    #[arg(long, value_name = "FOLDER", default_value = "/etc/nginx")]
    pub modsecurity_root: PathBuf,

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

    /// Send no traffic to Services of type ExternalName, or to the hosts that snippets name
    #[arg(long)]
    pub disable_svc_external_name: bool,

    /// Serve routes without these annotations, where narthex would refuse their traffic
    #[arg(long, value_name = "NAME[@NAMESPACE/INGRESS]", value_delimiter = ',')]
    pub ignore_unsupported: Vec<Exemption>,

    /// Also serve ALB Ingresses and NLB Services, each behind a Service that narthex makes
    #[arg(long)]
    pub serve_alb: bool,

    /// Serve them, each at an address from this range, which you route to narthex
    #[arg(long, value_name = "CIDR")]
    pub lb_address_pool: Option<IpNet>,

    /// Also serve the classes and custom resources of F5's NGINX Ingress Controller
    #[arg(long)]
    pub serve_f5: bool,
    /// The ConfigMap that holds their settings
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub nginx_configmaps: Option<ObjectName>,
    /// Let them have snippets
    #[arg(long)]
    pub enable_snippets: bool,
    /// The GlobalConfiguration that declares their listeners
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub global_configuration: Option<ObjectName>,
    /// Serve TransportServers on the listener tls-passthrough
    #[arg(long)]
    pub enable_tls_passthrough: bool,
    /// The TLS Secret for those of their hosts that ask for TLS and name none
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub wildcard_tls_secret: Option<ObjectName>,
    /// Serve the Gateways whose GatewayClass has this spec.controllerName
    #[arg(long, value_name = "NAME", default_value = "narthex.io/gateway")]
    pub gateway_controller_name: String,

    /// Give each Gateway an address from this range, which you route to narthex, instead of a Service
    #[arg(long, value_name = "CIDR")]
    pub gateway_address_pool: Option<IpNet>,

    /// The TLS Secret that stands for a certificate's ARN
    #[arg(long, value_name = "ARN=NAMESPACE/NAME", value_delimiter = ',')]
    pub certificate_arn: Vec<SecretAlias>,

    /// The Secret whose ca.crt stands for a trust store's name or ARN
    #[arg(long, value_name = "STORE=NAMESPACE/NAME", value_delimiter = ',')]
    pub trust_store: Vec<SecretAlias>,

    /// The port for HTTP
    #[arg(long, value_name = "PORT", default_value_t = 80)]
    pub http_port: u16,

    /// The port for HTTPS
    #[arg(long, value_name = "PORT", default_value_t = 443)]
    pub https_port: u16,

    /// Also serve HTTP/3, on the UDP port of each port for HTTPS
    #[arg(long)]
    pub enable_http3: bool,

    /// The UDP port that clients are told to use for it, instead of the port of their request
    #[arg(long, value_name = "PORT", requires = "enable_http3")]
    pub http3_advertised_port: Option<NonZeroU16>,

    /// The Service whose pods are the replicas, which share the counts of global rate limits
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "peer_secret")]
    pub peer_service: Option<ObjectName>,

    /// The Secret with the key by which they know each other. narthex fills an empty one
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "peer_service")]
    pub peer_secret: Option<ObjectName>,

    /// The UDP port on which they talk
    #[arg(long, value_name = "PORT", default_value_t = 10247)]
    pub peer_port: u16,

    /// A Redis or Valkey server that makes those counts exact, such as redis://valkey.cache:6379
    #[arg(long, value_name = "URL", value_parser = redis_url)]
    pub redis_url: Option<String>,

    /// The Secret whose key password has that server's password
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "redis_url")]
    pub redis_secret: Option<ObjectName>,

    /// The path of the health check, on the health port and on the traffic ports
    #[arg(long, value_name = "PATH", default_value = "/healthz")]
    pub health_check_path: String,

    /// How much of the temporary folder buffered bodies may take in all
    #[arg(long, value_name = "MIB", default_value_t = 10240)]
    pub buffer_space: u64,

    /// How much memory cached responses may take in all. They never get over a quarter of narthex's
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    pub cache_size: u64,

    /// Where the traffic ports listen. `None` is everywhere.
    #[arg(skip)]
    pub listen_address: Option<IpAddr>,

    /// The zone that this replica runs in.
    #[arg(skip)]
    pub zone: Option<String>,

    /// Where narthex keeps the Services that it makes. `None` outside a cluster.
    #[arg(skip)]
    pub own_namespace: Option<String>,

    /// Ports that the process uses for other things than traffic.
    #[arg(skip)]
    pub admin_ports: Vec<u16>,

    /// Takes an IngressClass named as `--ingress-class` for ours if there is no such object.
    #[arg(skip)]
    pub assume_class: bool,

    /// The objects are only some of a cluster's. An absent IngressClass is guessed from its name and
    /// from the Ingress's annotations, and a Service without EndpointSlices is taken to have pods.
    #[arg(skip)]
    pub is_partial: bool,
    /// Nobody has asked for `--serve-f5`, so a class that is absent is F5's only by its annotations.
    #[arg(skip)]
    pub doubts_f5: bool,
    /// The controller's ConfigMap is not among them, so what only that can allow is no fault.
    #[arg(skip)]
    pub assumes_settings: bool,
    /// Nothing will be served, so Ingresses are compiled even under settings that are unusable.
    #[arg(skip)]
    pub is_dry_run: bool,

    /// The firewall's files. Without any given, each is absent.
    #[arg(skip)]
    pub rule_library: Arc<Library>,

    #[arg(skip)]
    pub static_backends: Vec<StaticBackend>,
}

/// An address that takes the place of a Service port's pods.
#[derive(Clone, Debug)]
pub struct StaticBackend {
    pub service: ObjectName,
    /// A number or a name.
    pub port: String,
    pub address: SocketAddr,
}

/// A Secret that takes the place of something in AWS.
#[derive(Clone, Debug)]
pub struct SecretAlias {
    pub(crate) alias: String,
    pub(crate) secret: ObjectName,
}

/// An operator's leave to skip something that narthex cannot honour.
#[derive(Clone, Debug)]
pub struct Exemption {
    name: String,
    ingress: Option<ObjectName>,
}

#[derive(Debug, thiserror::Error)]
pub enum FlagError {
    #[error("--http-port and --https-port must be two different ports, and neither may be 0")]
    Ports,
    #[error("--lb-address-pool and --gateway-address-pool must have no address in common")]
    Pools,
}

impl Default for Options {
    fn default() -> Self {
        Self::parse_from(["narthex"])
    }
}

impl Options {
    pub(crate) fn off_limits(&self) -> OffLimits {
        OffLimits {
            admin_ports: self.admin_ports.clone(),
            bars_hosts: self.disable_svc_external_name,
        }
    }

    pub fn check(&self) -> Result<(), FlagError> {
        let http = self.http_port;
        let https = self.https_port;
        if http == https || http == 0 || https == 0 {
            return Err(FlagError::Ports);
        }
        match self.lb_address_pool.zip(self.gateway_address_pool) {
            Some((one, other)) if one.contains(&other) || other.contains(&one) => {
                Err(FlagError::Pools)
            }
            _ => Ok(()),
        }
    }

    /// The kinds and namespaces of the objects that flags name, which may lie outside
    /// `--watch-namespace`.
    pub fn named_scopes(&self) -> impl Iterator<Item = (Kind, &str)> {
        let named = [
            (Kind::ConfigMap, &self.configmap),
            (Kind::ConfigMap, &self.tcp_services_configmap),
            (Kind::ConfigMap, &self.udp_services_configmap),
            (Kind::Secret, &self.default_ssl_certificate),
            (Kind::Service, &self.default_backend_service),
            (Kind::EndpointSlice, &self.default_backend_service),
            (Kind::Service, &self.peer_service),
            (Kind::EndpointSlice, &self.peer_service),
            (Kind::Secret, &self.peer_secret),
            (Kind::Secret, &self.redis_secret),
            (Kind::ConfigMap, &self.nginx_configmaps),
            (Kind::GlobalConfiguration, &self.global_configuration),
            (Kind::Secret, &self.wildcard_tls_secret),
        ];
        let aliases = self.certificate_arn.iter().chain(&self.trust_store);
        let own = if self.serves_alb() { self.own_namespace.as_deref() } else { None };
        named
            .into_iter()
            .filter_map(|(kind, name)| Some((kind, name.as_ref()?.namespace())))
            .chain(aliases.map(|alias| (Kind::Secret, alias.secret.namespace())))
            .chain(own.map(|namespace| (Kind::Service, namespace)))
    }

    /// The kind and namespace of the Services that lead to Gateways, which may lie outside
    /// `--watch-namespace` too.
    pub fn gateway_scope(&self) -> Option<(Kind, &str)> {
        Some((Kind::Service, self.own_namespace.as_deref()?))
    }

    pub fn serves_alb(&self) -> bool {
        self.serve_alb || self.lb_address_pool.is_some()
    }

    /// Whether the operator has waived this annotation on this Ingress, or without one, everywhere.
    pub(crate) fn exempts(&self, name: &str, ingress: Option<&ObjectName>) -> bool {
        let applies = |exemption: &Exemption| {
            exemption.ingress.is_none() || exemption.ingress.as_ref() == ingress
        };
        self.ignore_unsupported.iter().any(|exemption| exemption.name == name && applies(exemption))
    }

    pub(crate) fn annotation(&self, key: &str) -> String {
        format!("{}/{key}", self.annotations_prefix)
    }

    pub(crate) fn annotation_field(&self, key: &str) -> FieldPath {
        FieldPath::annotation(&self.annotation(key))
    }
}

fn redis_url(text: &str) -> Result<String, &'static str> {
    let rest = text.strip_prefix("redis://").or(text.strip_prefix("rediss://"));
    let rest = rest.ok_or("it must begin with redis:// or rediss://")?;
    if rest.split_once('@').is_some_and(|(user, _)| user.contains(':')) {
        return Err("anyone who sees the pod would see its password. Use --redis-secret");
    }
    Ok(text.to_owned())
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

impl FromStr for SecretAlias {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (alias, secret) = text.rsplit_once('=').ok_or("expected an = before NAMESPACE/NAME")?;
        Ok(Self { alias: alias.trim().to_owned(), secret: secret.parse()? })
    }
}
