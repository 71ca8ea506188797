//! Resources in AWS, and the bindings that fill them. What is desired and what was found have the
//! same types, so they can be compared.

mod balancer;
mod binding;
mod certificate;
mod lookups;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use narthex_compile::spec::{self, Action, Check, Form, MutualTls, Pairs, Protection};
use narthex_model::Subject;

pub(crate) use self::balancer::{Attachment, Balancer, Frontend, Placement};
pub(crate) use self::binding::{BINDING_KIND, Binding, BindingSpec, PortAccess, binding_resource};
pub(crate) use self::certificate::{
    Bundle, Certificate, Certificates, Origin, OwnCertificate, Proof, Zone,
};
pub(crate) use self::lookups::{Lookups, Secret};

const NEW: &str = "new ";

/// An ARN or an ID. What has yet to be made has a placeholder from [`new_id`].
pub(crate) type Id = String;

/// What a region holds, of anyone's.
#[derive(Clone, Default)]
pub(crate) struct Account {
    pub(crate) vpc: Vpc,
    /// These and the target groups have no attributes, and have tags only within the VPC.
    pub(crate) balancers: Vec<Balancer>,
    pub(crate) target_groups: Vec<TargetGroup>,
    pub(crate) security_groups: Vec<SecurityGroup>,
    pub(crate) subnets: Vec<Subnet>,
    pub(crate) quotas: BTreeMap<String, usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Vpc {
    pub(crate) id: Id,
    pub(crate) ranges: Vec<IpNet>,
}

/// All that belongs to one stack.
#[derive(Clone, Default)]
pub(crate) struct Resources {
    pub(crate) security_group: Option<SecurityGroup>,
    pub(crate) balancer: Option<Balancer>,
    pub(crate) listeners: BTreeMap<u16, Listener>,
    pub(crate) target_groups: Vec<TargetGroup>,
    pub(crate) bindings: Vec<Binding>,
    /// Only those that a member speaks of. The others are neither read nor changed.
    pub(crate) protections: BTreeMap<Protection, Attachment>,
    pub(crate) certificates: Vec<OwnCertificate>,
    pub(crate) frontend: Frontend,
}

#[derive(Clone, Debug)]
pub(crate) struct Listener {
    pub(crate) id: Id,
    pub(crate) port: u16,
    pub(crate) protocol: String,
    pub(crate) tls: Option<Tls>,
    /// The certificates other than the default one.
    pub(crate) certificates: BTreeSet<Id>,
    pub(crate) default: Action,
    /// The rules, in order of priority.
    pub(crate) rules: Vec<Rule>,
    /// On a borrowed load balancer, the priorities of the rules that are not the stack's.
    pub(crate) foreign_priorities: BTreeSet<i32>,
    pub(crate) attributes: Pairs,
    pub(crate) tags: Pairs,
    /// The member that is held if AWS rejects it. Rules and target groups have an owner too.
    pub(crate) owner: Option<Subject>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tls {
    pub(crate) policy: String,
    pub(crate) certificate: Id,
    pub(crate) alpn: Option<String>,
    /// Its trust store is given by the ARN.
    pub(crate) mutual: Option<MutualTls>,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) id: Id,
    /// It is zero for a rule that has yet to be made.
    pub(crate) priority: i32,
    pub(crate) body: spec::Rule,
    pub(crate) tags: Pairs,
    pub(crate) owner: Option<Subject>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TargetGroup {
    pub(crate) id: Id,
    pub(crate) name: String,
    pub(crate) vpc: Id,
    pub(crate) port: i32,
    pub(crate) form: Form,
    pub(crate) is_ipv6: bool,
    pub(crate) check: Check,
    pub(crate) attributes: Pairs,
    pub(crate) tags: Pairs,
    pub(crate) owner: Option<Subject>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SecurityGroup {
    pub(crate) id: Id,
    pub(crate) name: String,
    pub(crate) description: String,
    /// The inbound rules, each with its description.
    pub(crate) permissions: BTreeMap<Permission, String>,
    pub(crate) tags: Pairs,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Permission {
    pub(crate) source: Source,
    pub(crate) protocol: String,
    /// The first port and the last.
    pub(crate) ports: (i32, i32),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Range(String),
    PrefixList(Id),
    Group(Id),
}

#[derive(Clone, Default)]
pub(crate) struct Subnet {
    pub(crate) id: Id,
    pub(crate) zone: String,
    pub(crate) range: String,
    pub(crate) ipv6_range: Option<String>,
    pub(crate) free_addresses: i32,
    /// Whether it has a route to an internet gateway, if routes could be read.
    pub(crate) is_public: Option<bool>,
    pub(crate) tags: Pairs,
}

/// A network interface, by which a target's security groups are found.
#[derive(Clone, Default)]
pub(crate) struct Interface {
    /// The instance whose first interface it is.
    pub(crate) primary_of: Option<Id>,
    pub(crate) addresses: Vec<IpNet>,
    pub(crate) security_groups: Vec<Id>,
}

/// A pod's address or an instance's ID, with a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    pub(crate) id: String,
    pub(crate) port: u16,
    /// By this an NLB knows the QUIC packets that are for the pod.
    pub(crate) server_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TargetHealth {
    pub(crate) state: String,
    pub(crate) reason: String,
    pub(crate) description: String,
}

pub(crate) fn new_id(what: impl fmt::Display) -> Id {
    format!("{NEW}{what}")
}

pub(crate) fn is_new(id: &str) -> bool {
    id.starts_with(NEW)
}

/// The name within a target group's ARN or placeholder.
pub(crate) fn name_in(id: &str) -> &str {
    id.split('/').nth(1).or(id.rsplit(' ').next()).unwrap_or(id)
}

/// A short form for people: an ARN's own part, or what a placeholder stands for.
pub(crate) fn short(id: &str) -> &str {
    id.strip_prefix(NEW).or(id.rsplit(':').next()).unwrap_or(id)
}

/// The transport protocols beneath a listener's or a target group's protocol.
pub(crate) fn transports(protocol: &str) -> &'static [&'static str] {
    match protocol {
        "UDP" | "QUIC" => &["UDP"],
        "TCP_UDP" | "TCP_QUIC" => &["TCP", "UDP"],
        _ => &["TCP"],
    }
}

impl Target {
    pub(crate) fn new(id: impl Into<String>, port: u16) -> Self {
        Self { id: id.into(), port, server_id: None }
    }
}

impl Vpc {
    /// Whether the target is an address outside it.
    pub(crate) fn lacks(&self, target: &Target) -> bool {
        target
            .id
            .parse()
            .is_ok_and(|address: IpAddr| !self.ranges.iter().any(|range| range.contains(&address)))
    }
}

impl Account {
    pub(crate) fn backend_group(&self, cluster: &str) -> Option<&SecurityGroup> {
        let (_, owning) = crate::naming::backend_group(cluster);
        self.security_groups
            .iter()
            .find(|group| owning.iter().all(|(key, value)| group.tags.get(key) == Some(value)))
    }
}

impl Resources {
    pub(crate) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.listeners.values().flat_map(|listener| &listener.rules)
    }

    /// The certificates of all its listeners.
    pub(crate) fn served_certificates(&self) -> impl Iterator<Item = &Id> {
        self.listeners.values().flat_map(|listener| {
            listener.tls.iter().map(|tls| &tls.certificate).chain(&listener.certificates)
        })
    }

    pub(crate) fn has_certificate(&self, arn: &str) -> bool {
        self.served_certificates().any(|own| own == arn)
    }

    /// The load balancer, and then the NLB before it.
    pub(crate) fn balancers(&self) -> impl Iterator<Item = &Balancer> {
        self.balancer.iter().chain(&self.frontend.balancer)
    }
}

impl SecurityGroup {
    /// The sources that it admits on this port.
    pub(crate) fn sources(&self, port: u16) -> BTreeSet<Source> {
        let on_port = self.permissions.keys().filter(|it| it.ports == (port.into(), port.into()));
        on_port.map(|permission| permission.source.clone()).collect()
    }
}

impl Listener {
    pub(crate) fn actions(&self) -> impl Iterator<Item = &Action> {
        self.rules.iter().map(|rule| &rule.body.action).chain([&self.default])
    }
}

impl TargetHealth {
    pub(crate) fn is_draining(&self) -> bool {
        self.state.ends_with("draining")
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Source::Range(source) | Source::PrefixList(source) | Source::Group(source)) =
            &self.source;
        match self.ports {
            (kind, code) if self.protocol.starts_with("icmp") => {
                write!(f, "{} type {kind} code {code} from {source}", self.protocol)
            }
            (first, last) if first == last => write!(f, "{} {first} from {source}", self.protocol),
            (first, last) => write!(f, "{} {first}-{last} from {source}", self.protocol),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.id, self.port)
    }
}
