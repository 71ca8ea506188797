//! What one Ingress or Service asks of AWS, in AWS's terms.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use narthex_model::{Diagnosis, ObjectName, Subject};

use super::{AskedProtection, Auth, Credentials, Frontend, MutualTls, Protection};

pub type Pairs = BTreeMap<String, String>;

/// The objects that share one load balancer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StackId {
    Group(String),
    Ingress(ObjectName),
    Service(ObjectName),
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoadBalancerSpec {
    pub subject: Subject,
    pub class: String,
    /// In seconds since 1970.
    pub created: i64,
    /// `None` if its class or its group cannot be made out. Nothing else in it counts then.
    pub stack: Option<StackId>,
    /// The group that its annotation names, while its class or the class's parameters are missing.
    pub awaited_by: Option<StackId>,
    pub order: i32,
    pub diagnoses: Vec<Diagnosis>,
    pub shared: Shared,
    pub tags: Pairs,
    pub attributes: Pairs,
    pub ports: BTreeMap<u16, Listener>,
    /// `listen-ports` cannot be read, so `ports` are only the usual ones.
    pub has_unknown_ports: bool,
    pub protections: BTreeMap<Protection, AskedProtection>,
    /// By the port. `None` turns it off there.
    pub mutual_tls: Setting<BTreeMap<u16, Option<MutualTls>>>,
    pub frontend: Frontend,
    pub network: NetworkOnly,
    /// The annotations that give its class and its group, of those that the operator can forbid.
    pub has_class_annotation: bool,
    pub has_group_annotation: bool,
    /// The first is the default.
    pub certificates: Vec<String>,
    /// The Secrets whose certificates are to be imported into ACM.
    pub imported_secrets: Vec<ObjectName>,
    /// ACM is to issue one for `hosts`.
    pub requests_certificate: bool,
    /// The private authority for that.
    pub authority: Option<String>,
    /// Certificates are looked for by these if none is named.
    pub hosts: BTreeSet<String>,
    pub target_groups: Vec<TargetGroup>,
}

/// What the members of a group have to agree on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shared {
    pub name: Setting<String>,
    pub scheme: Setting<String>,
    pub subnets: Setting<Subnets>,
    /// By ID or name. None at all is for an NLB that is to have no security group.
    pub security_groups: Setting<Vec<String>>,
    pub manages_backend_rules: Setting<bool>,
    pub ssl_redirect: Setting<u16>,
    pub address_type: Setting<String>,
    pub ipam_pool: Setting<String>,
    pub outpost_pool: Setting<String>,
    /// The units that are reserved. Zero ends a reservation.
    pub capacity: Setting<i32>,
    /// The name or the ARN of an ALB that is somebody else's, and only gets rules.
    pub borrowed: Setting<String>,
    /// This and the next hold for the member's own ports.
    pub clients: Setting<Clients>,
    pub ssl_policy: Setting<String>,
}

/// What only an NLB has. Each list has an entry for each subnet, or none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkOnly {
    pub allocations: Vec<String>,
    pub private_addresses: Vec<IpAddr>,
    pub ipv6_addresses: Vec<IpAddr>,
    pub nat_prefixes: Vec<String>,
    pub has_nat_prefixes: Option<bool>,
    /// Whether its security groups also hold for traffic from PrivateLink.
    pub guards_private_link: Option<bool>,
    /// Its clients may send the ICMP messages that tell of a smaller MTU.
    pub admits_mtu_discovery: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Setting<T> {
    #[default]
    None,
    Unreadable,
    Is(T),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subnets {
    /// By ID or `Name` tag.
    Named(Vec<String>),
    /// Each tag has one of these values.
    Tagged(BTreeMap<String, Vec<String>>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clients {
    pub ranges: BTreeSet<IpNet>,
    pub prefix_lists: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listener {
    pub protocol: String,
    pub alpn: Option<String>,
    pub attributes: Pairs,
    pub default: Setting<Action>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub conditions: BTreeSet<Condition>,
    pub transforms: BTreeSet<Transform>,
    pub action: Action,
}

/// One of its values has to match.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Host(Patterns),
    Path(Patterns),
    Header(String, Patterns),
    Method(BTreeSet<String>),
    /// Each has a value, and may have a key.
    Query(BTreeSet<(Option<String>, String)>),
    Source(BTreeSet<String>),
    /// One that AWS has and narthex does not know.
    Foreign(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Patterns {
    pub globs: BTreeSet<String>,
    pub regexes: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transform {
    /// Otherwise it rewrites the URL.
    pub is_for_host: bool,
    pub regex: String,
    pub replacement: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Forward {
        /// A lone one has the weight 1.
        shares: BTreeMap<Target, u16>,
        /// For how many seconds a client stays with one. An NLB has no such time, and gives 0.
        stickiness: Option<u32>,
    },
    Redirect(Redirect),
    Respond {
        status: String,
        media_type: Option<String>,
        body: String,
    },
    /// The action is taken only for requests that pass.
    Behind(Box<Auth>, Box<Self>),
    /// Actions that AWS has and narthex does not make, and where they lead.
    Foreign(String, BTreeSet<Target>),
}

/// With AWS's defaults filled in, and the protocol in lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct Redirect {
    pub status: String,
    pub protocol: String,
    pub host: String,
    pub port: String,
    pub path: String,
    pub query: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// The `key` of one of the spec's own target groups.
    Own(String),
    Arn(String),
    Name(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TargetGroup {
    /// Its tag `resource`.
    pub key: String,
    pub service: ObjectName,
    pub service_uid: String,
    pub service_has_ipv6: bool,
    /// As it was written.
    pub service_port: IntOrString,
    /// On the pod or the node.
    pub traffic_port: IntOrString,
    pub form: Form,
    pub check: Check,
    pub attributes: Pairs,
    pub tags: Pairs,
    pub node_labels: Pairs,
}

/// What AWS cannot change in a target group.
#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    pub target_type: String,
    pub protocol: String,
    pub version: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    pub protocol: String,
    /// `None` is the traffic port.
    pub port: Option<u16>,
    /// This and the next are unset for TCP.
    pub path: Option<String>,
    pub codes: Option<String>,
    /// In seconds, as is the next.
    pub interval: i32,
    pub timeout: i32,
    pub healthy_after: i32,
    pub unhealthy_after: i32,
}

impl LoadBalancerSpec {
    pub(super) fn new(subject: Subject, class: &str, created: i64) -> Self {
        Self {
            subject,
            class: class.into(),
            created,
            stack: None,
            awaited_by: None,
            order: 0,
            diagnoses: Vec::new(),
            shared: Shared::default(),
            tags: Pairs::new(),
            attributes: Pairs::new(),
            ports: BTreeMap::new(),
            has_unknown_ports: false,
            protections: BTreeMap::new(),
            mutual_tls: Setting::None,
            frontend: Frontend::default(),
            network: NetworkOnly::default(),
            has_class_annotation: false,
            has_group_annotation: false,
            imported_secrets: Vec::new(),
            requests_certificate: false,
            authority: None,
            certificates: Vec::new(),
            hosts: BTreeSet::new(),
            target_groups: Vec::new(),
        }
    }

    /// The Secrets that it needs.
    pub fn secrets(&self) -> impl Iterator<Item = &ObjectName> {
        let actions = self.ports.values().flat_map(|listener| {
            listener.rules.iter().map(|rule| &rule.action).chain(listener.default.value())
        });
        let of_clients = actions.filter_map(|action| match action.credentials()? {
            Credentials::InSecret(name) => Some(name),
            Credentials::Known { .. } => None,
        });
        of_clients.chain(&self.imported_secrets)
    }

    pub fn has_tls(&self) -> bool {
        self.ports.values().any(|port| matches!(port.protocol.as_str(), "HTTPS" | "TLS"))
    }

    pub fn is_broken(&self) -> bool {
        self.diagnoses.iter().any(|diagnosis| diagnosis.refuses())
    }
}

impl<T> Setting<T> {
    pub fn value(&self) -> Option<&T> {
        if let Self::Is(value) = self { Some(value) } else { None }
    }

    /// It is unreadable if `convert` gives nothing.
    pub fn and_then<'a, U>(&'a self, convert: impl FnOnce(&'a T) -> Option<U>) -> Setting<U> {
        match self {
            Self::None => Setting::None,
            given => given.value().and_then(convert).map_or(Setting::Unreadable, Setting::Is),
        }
    }
}

impl<T> From<Option<T>> for Setting<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Self::Is)
    }
}

impl Action {
    pub fn text(status: u16, body: &str) -> Self {
        let media_type = Some("text/plain".into());
        Self::Respond { status: status.to_string(), media_type, body: body.into() }
    }

    pub fn forward(mut shares: BTreeMap<Target, u16>, stickiness: Option<u32>) -> Self {
        if shares.len() == 1 {
            shares.values_mut().for_each(|weight| *weight = 1);
        }
        Self::Forward { shares, stickiness }
    }

    pub fn credentials(&self) -> Option<&Credentials> {
        match self {
            Self::Behind(auth, _) if let Auth::Oidc(oidc, _) = &**auth => Some(&oidc.credentials),
            _ => None,
        }
    }

    pub fn targets(&self) -> Vec<&Target> {
        match self {
            Self::Forward { shares, .. } => shares.keys().collect(),
            Self::Behind(_, action) => action.targets(),
            Self::Foreign(_, targets) => targets.iter().collect(),
            _ => Vec::new(),
        }
    }
}

/// As in the tag `stack`.
impl fmt::Display for StackId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(name) => name.fmt(f),
            Self::Ingress(name) | Self::Service(name) => name.fmt(f),
        }
    }
}
