//! The command line. Flags are spelled as the AWS Load Balancer Controller's are.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
use humantime::parse_duration;
use narthex_compile::spec::{Defaults, Pairs, Protection};

use crate::throttle::Limit;

/// These flags tune parts that narthex-aws lacks. It says so at its start.
const WITHOUT_EFFECT: &str = "alb-gateway-max-concurrent-reconciles aws-vpc-cache-ttl \
    aws-vpc-tag-key enable-acm-certificates enable-endpoint-slices \
    gateway-class-max-concurrent-reconciles globalaccelerator-max-concurrent-reconciles \
    globalaccelerator-max-exponential-backoff-delay ingress-max-concurrent-reconciles \
    kube-ca-pem-filepath lb-stabilization-monitor-interval nlb-gateway-max-concurrent-reconciles \
    service-max-concurrent-reconciles targetgroupbinding-max-concurrent-reconciles \
    targetgroupbinding-max-exponential-backoff-delay webhook-cert-dir webhook-cert-file \
    webhook-key-file";

const GATES: [&str; 9] = [
    "ALBSingleSubnet",
    "EnableCertificateManagement",
    "EnableDefaultTagsLowPriority",
    "EnableServiceController",
    "EndpointsFailOpen",
    "LBCapacityReservation",
    "NLBSecurityGroup",
    "SubnetDiscoveryByReachability",
    "SubnetsClusterTagCheck",
];

/// Provisions ALBs for Ingresses and NLBs for Services
#[derive(Parser)]
#[command(name = "narthex-aws", version, args_override_self = true)]
pub(crate) struct Options {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,

    /// The name in the tags of all that this cluster owns. Required
    #[arg(long, value_name = "NAME")]
    #[arg(default_value = "", hide_default_value = true)]
    pub(crate) cluster_name: String,

    /// Instead of the one that the SDK finds
    #[arg(long, value_name = "REGION")]
    pub(crate) aws_region: Option<String>,

    /// Instead of the VPC that the nodes are in
    #[arg(long, value_name = "ID")]
    pub(crate) aws_vpc_id: Option<String>,

    /// Finds the VPC by its tags
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair)]
    pub(crate) aws_vpc_tags: Vec<(String, String)>,

    /// Other URLs for "Elastic Load Balancing v2", EC2, ACM, WAFV2, "WAF Regional", Shield and "Route 53"
    #[arg(long, value_name = "SERVICE=URL", value_delimiter = ',', value_parser = pair)]
    pub(crate) aws_api_endpoints: Vec<(String, String)>,

    /// Instead of a service's default limits: calls a second, and how many may come at once
    #[arg(long, value_name = "SERVICE:REGEX=RATE:BURST", value_delimiter = ',')]
    pub(crate) aws_api_throttle: Vec<Limit>,
    /// How often a call that is throttled, or fails for a passing reason, is made again
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    pub(crate) aws_max_retries: u32,

    /// How to reach the cluster from outside it
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// Look at this namespace only
    #[arg(long, value_name = "NAME")]
    pub(crate) watch_namespace: Option<String>,

    /// The value of the annotation kubernetes.io/ingress.class that asks for an ALB
    #[arg(long, value_name = "NAME", default_value = "alb")]
    pub(crate) ingress_class: String,

    /// Hold an Ingress that newly asks by that annotation
    #[arg(long)]
    pub(crate) disable_ingress_class_annotation: bool,
    /// Hold an Ingress that newly joins a group by the annotation group.name
    #[arg(long)]
    pub(crate) disable_ingress_group_name_annotation: bool,
    /// Answer 503 for a Service that is missing, and do not hold its Ingress
    #[arg(long, default_value_t = true)]
    tolerate_non_existent_backend_service: bool,
    /// The same for an action
    #[arg(long, default_value_t = true)]
    tolerate_non_existent_backend_action: bool,
    /// The loadBalancerClass that asks for an NLB
    #[arg(long, value_name = "NAME", default_value = "service.k8s.aws/nlb")]
    pub(crate) load_balancer_class: String,

    /// Leave these classes of Ingresses or Services to narthex --serve-alb
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) leave_class: Vec<String>,

    /// For a load balancer that names none
    #[arg(long, value_name = "SCHEME", default_value = "internal", value_parser = ["internal", "internet-facing"])]
    pub(crate) default_load_balancer_scheme: String,

    /// For a backend that names none
    #[arg(long, value_name = "TYPE", default_value = "instance", value_parser = ["instance", "ip"])]
    default_target_type: String,

    /// For a listener that names none
    #[arg(long, value_name = "NAME", default_value = "ELBSecurityPolicy-2016-08")]
    pub(crate) default_ssl_policy: String,

    /// The private authority for create-acm-cert, where an Ingress names none
    #[arg(long, value_name = "ARN")]
    pub(crate) default_pca_arn: Option<String>,
    /// Find only those certificates by their hosts that one of these has issued
    #[arg(long, value_name = "ARN", value_delimiter = ',')]
    pub(crate) allowed_certificate_authority_arns: Vec<String>,
    /// With false, WAF is not called, and an Ingress that asks for it is held
    #[arg(long, default_value_t = true)]
    enable_wafv2: bool,
    /// The same for WAF Classic
    #[arg(long, default_value_t = true)]
    enable_waf: bool,
    /// The same for Shield Advanced
    #[arg(long, default_value_t = true)]
    enable_shield: bool,
    /// Use only the Secrets that have this label
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) required_secrets_label: Option<(String, String)>,
    /// How often the Secrets that Ingresses name are read again
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = parse_duration)]
    pub(crate) secret_check_period: Duration,
    /// Tags for all that is made. They win over those of annotations
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair)]
    default_tags: Vec<(String, String)>,

    /// Tags that are never written or removed
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    pub(crate) external_managed_tags: Vec<String>,

    /// Let targets admit one security group that all load balancers share
    #[arg(long, default_value_t = true)]
    pub(crate) enable_backend_security_group: bool,

    /// That group, instead of one that is made
    #[arg(long, value_name = "ID")]
    pub(crate) backend_security_group: Option<String>,

    /// The default of the annotation manage-backend-security-group-rules
    #[arg(long)]
    pub(crate) enable_manage_backend_security_group_rules: bool,

    /// Open every port of the targets to load balancers
    #[arg(long)]
    pub(crate) disable_restricted_sg_rules: bool,

    /// More tags by which to choose among a target's security groups
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair)]
    pub(crate) service_target_eni_security_group_tags: Vec<(String, String)>,

    /// Register no more targets than this in a group. 0 is no limit
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub(crate) max_targets_per_target_group: usize,
    /// The variable in which a container has its QUIC server ID
    #[arg(long, value_name = "NAME", default_value = "AWS_LBC_QUIC_SERVER_ID")]
    pub(crate) quic_environment_variable_name: String,
    /// The AWS Load Balancer Controller's. One that has no effect is named in the log
    #[arg(long, value_name = "GATE=BOOL", value_delimiter = ',', value_parser = gate)]
    pub(crate) feature_gates: Vec<(String, bool)>,

    /// How often all is compared with AWS though nothing has changed
    #[arg(long, value_name = "TIME", default_value = "10h", value_parser = parse_duration)]
    pub(crate) sync_period: Duration,

    /// How often AWS is asked about targets that are not healthy. The others wait four times as long
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = parse_duration)]
    pub(crate) targetgroupbinding_requeue_duration: Duration,

    /// Write only while holding the Lease
    #[arg(long, default_value_t = true)]
    pub(crate) enable_leader_election: bool,

    /// The name of the Lease
    #[arg(long, value_name = "NAME", default_value = "aws-load-balancer-controller-leader")]
    pub(crate) leader_election_id: String,

    /// Its namespace, instead of the pod's
    #[arg(long, value_name = "NAME")]
    pub(crate) leader_election_namespace: Option<String>,

    /// Answer /healthz and /readyz here
    #[arg(long, value_name = "ADDRESS", default_value = ":61779")]
    pub(crate) health_probe_bind_addr: String,

    /// Answer /metrics here. 0 is nowhere
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub(crate) metrics_bind_addr: String,
    /// Have the webhook give pods their readiness gates
    #[arg(long, default_value_t = true)]
    pub(crate) enable_pod_readiness_gate_inject: bool,
    /// Serve the webhooks. Their Service, Secret and configuration have this name
    #[arg(long, value_name = "NAME")]
    pub(crate) webhook_name: Option<String>,

    /// The webhook's port
    #[arg(long, value_name = "PORT", default_value_t = 9443)]
    pub(crate) webhook_bind_port: u16,

    /// info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub(crate) log_level: tracing::Level,
    /// The flags that were given and have no effect.
    #[arg(skip)]
    idle_flags: Vec<&'static str>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print what would change, and change nothing. Exits with 0 if that is nothing, and else with 1
    Plan,
}

impl Options {
    pub(crate) fn read(
        arguments: impl IntoIterator<Item: Into<OsString> + Clone>,
    ) -> Result<Self, clap::Error> {
        // As in Go, a switch takes a value only after an equals sign.
        let switch = |arg: Arg| {
            arg.action(ArgAction::Set)
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true")
        };
        let without_effect = WITHOUT_EFFECT.split(' ').map(|name| {
            let arg = Arg::new(name).long(name).hide(true);
            if name.starts_with("enable-") { switch(arg) } else { arg }
        });
        let mut command =
            Self::command().args(without_effect).mut_args(|arg| match arg.get_action() {
                ArgAction::SetTrue if arg.get_default_values().is_empty() => {
                    switch(arg).default_value("false").value_name("BOOL").global(true)
                }
                ArgAction::SetTrue => switch(arg).value_name("BOOL").global(true),
                _ => arg.global(true),
            });
        let matches = command.try_get_matches_from_mut(arguments)?;
        let mut options = Self::from_arg_matches(&matches)?;
        options.idle_flags =
            WITHOUT_EFFECT.split(' ').filter(|name| matches.contains_id(name)).collect();
        // The AWS Load Balancer Controller's chart passes some flags with no value.
        options.default_pca_arn.take_if(|arn| arn.is_empty());
        options.allowed_certificate_authority_arns.retain(|arn| !arn.is_empty());
        if options.cluster_name.is_empty() {
            let kind = ErrorKind::MissingRequiredArgument;
            return Err(command.error(kind, "--cluster-name is required"));
        }
        Ok(options)
    }

    pub(crate) fn defaults(&self) -> Defaults {
        Defaults {
            ingress_class: self.ingress_class.clone(),
            service_class: self.load_balancer_class.clone(),
            target_type: self.default_target_type.clone(),
            tolerates_missing_service: self.tolerate_non_existent_backend_service,
            tolerates_missing_action: self.tolerate_non_existent_backend_action,
        }
    }

    /// The flags and feature gates that were given and have no effect.
    pub(crate) fn without_effect(&self) -> impl Iterator<Item = String> {
        let flags = self.idle_flags.iter().map(|name| format!("the flag --{name}"));
        let gates = self.feature_gates.iter().filter(|(name, _)| !GATES.contains(&name.as_str()));
        flags.chain(gates.map(|(name, _)| format!("the feature gate {name}")))
    }

    /// The flag that has turned this protection off.
    pub(crate) fn flag_against(&self, protection: Protection) -> Option<&'static str> {
        match protection {
            Protection::Waf if !self.enable_wafv2 => Some("--enable-wafv2"),
            Protection::WafClassic if !self.enable_waf => Some("--enable-waf"),
            Protection::Shield if !self.enable_shield => Some("--enable-shield"),
            _ => None,
        }
    }

    pub(crate) fn requests_certificates(&self) -> bool {
        self.gate("EnableCertificateManagement") == Some(true)
    }

    pub(crate) fn reserves_capacity(&self) -> bool {
        self.gate("LBCapacityReservation") != Some(false)
    }

    pub(crate) fn serves_services(&self) -> bool {
        self.gate("EnableServiceController") != Some(false)
            && !self.leave_class.contains(&self.load_balancer_class)
    }

    pub(crate) fn gate(&self, name: &str) -> Option<bool> {
        self.feature_gates.iter().rfind(|(gate, _)| gate == name).map(|(_, is_on)| *is_on)
    }

    /// Merges an object's tags with the default ones. The tags that show ownership win over both.
    pub(crate) fn tags(&self, asked: &Pairs, owning: Pairs) -> Pairs {
        let mut layers = [asked.clone(), self.default_tags.iter().cloned().collect()];
        if self.gate("EnableDefaultTagsLowPriority") == Some(true) {
            layers.reverse();
        }
        layers.into_iter().flatten().chain(owning).collect()
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.trim().into()))
}

fn gate(text: &str) -> Result<(String, bool), &'static str> {
    let (name, value) = pair(text)?;
    Ok((name, value.to_ascii_lowercase().parse().map_err(|_| "expected GATE=true or GATE=false")?))
}
