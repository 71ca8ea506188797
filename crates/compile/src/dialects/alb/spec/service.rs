//! From an NLB Service to its load balancer's spec.

use std::collections::BTreeMap;
use std::convert::identity;
use std::net::IpAddr;

use narthex_model::{ObjectName, Reason, Subject, field};

use super::read::{self, AddressType, BalancerName, Capacity, Scope, pairs, setting, verbatim};
use super::targets::Draft;
use super::{
    Action, Defaults, Listener, LoadBalancerSpec, NetworkOnly, Setting, Shared, StackId, Subnets,
    Target, TargetGroup,
};
use crate::dialects::alb::nlb::is_of_class;
use crate::dialects::alb::nlb_ports::{
    ListenerPort, listener_ports, own_annotations, sends_proxy_header, source_ranges,
};
use crate::dialects::alb::rules::invalid;
use crate::dialects::alb::tables::service::*;
use crate::dialects::alb::tables::{Scheme, TargetType, attributes as attribute};
use crate::dialects::alb::targets::checks::{nlb_check, nlb_target_type};
use crate::keys::{Key, List, Networks, Notes, Pairs, Reader, choice, items, keys, values};
use crate::objects::{Port, Service};
use crate::report::Finding;
use crate::shared::{BackendRef, Context};

pub(super) struct Addresses(Vec<IpAddr>);

values! {
    Addresses, "IP addresses with commas between", |text| {
        items(text).map(str::parse).collect::<Result<_, _>>().map(Self).map_err(|_| None)
    };
}

choice! { Switch { Off = "off", On = "on" } }

keys! {
    CLOUD_KEYS:
    /// The name of a new load balancer.
    NAME: BalancerName = "aws-load-balancer-name";
    /// By ID or name.
    SUBNETS: List = "aws-load-balancer-subnets";
    /// Instead of one that is made.
    SECURITY_GROUPS: List = "aws-load-balancer-security-groups";
    /// It is to have no security group at all.
    WITHOUT_GROUPS: bool = "aws-load-balancer-disable-nlb-sg";
    /// Lets a load balancer with security groups of its own, or with none, reach the targets.
    MANAGES_BACKEND_RULES: bool = "aws-load-balancer-manage-backend-security-group-rules";
    /// These clients can connect too.
    PREFIX_LISTS: List = "aws-load-balancer-security-group-prefix-lists";
    /// For all that is made.
    TAGS: Pairs = "aws-load-balancer-additional-resource-tags";
    /// Only these nodes are targets.
    NODE_LABELS: Pairs = "aws-load-balancer-target-node-labels";
    /// This and the next two are older spellings of attributes.
    LOGS: bool = "aws-load-balancer-access-log-enabled";
    /// Where the log goes.
    LOG_BUCKET: String = "aws-load-balancer-access-log-s3-bucket-name";
    /// Where in the bucket.
    LOG_PREFIX: String = "aws-load-balancer-access-log-s3-bucket-prefix";
    /// Whether it has IPv6 addresses too.
    ADDRESS_TYPE: AddressType = "aws-load-balancer-ip-address-type";
    /// The capacity that is reserved for it.
    CAPACITY: Capacity = "aws-load-balancer-minimum-load-balancer-capacity";
    /// An Elastic IP for each subnet.
    ALLOCATIONS: List = "aws-load-balancer-eip-allocations";
    /// An address within each subnet.
    PRIVATE_ADDRESSES: Addresses = "aws-load-balancer-private-ipv4-addresses";
    /// The same for IPv6.
    IPV6_ADDRESSES: Addresses = "aws-load-balancer-ipv6-addresses";
    /// Lets a dualstack NLB pass UDP.
    HAS_NAT_PREFIXES: Switch = "aws-load-balancer-enable-prefix-for-ipv6-source-nat";
    /// A prefix for that in each subnet.
    NAT_PREFIXES: List = "aws-load-balancer-source-nat-ipv6-prefixes";
    /// Whether its security groups also hold for PrivateLink.
    PRIVATE_LINK: Switch = "aws-load-balancer-inbound-sg-rules-on-private-link-traffic";
    /// Admits the ICMP messages that tell of a smaller MTU.
    MTU_DISCOVERY: Switch = "aws-load-balancer-enable-icmp-for-path-mtu-discovery";
    /// The UDP ports that speak QUIC, by number or name.
    QUIC_PORTS: List = "aws-load-balancer-quic-enabled-ports";
}

const SCOPE: Scope = Scope {
    table: &TABLE,
    also: &[CLOUD_KEYS],
    harmless: &["aws-load-balancer-access-log-emit-interval", "aws-load-balancer-connection-*"],
};

struct Builder<'a> {
    name: &'a ObjectName,
    reader: &'a Reader<'a>,
    context: &'a Context<'a>,
    target_groups: Vec<TargetGroup>,
}

pub(super) fn desired(
    name: &ObjectName,
    service: &Service,
    defaults: &Defaults,
    context: &Context,
) -> Option<LoadBalancerSpec> {
    if !is_of_class(service, &defaults.service_class) {
        return None;
    }
    let created = service.exposure.as_ref().map_or(0, |exposure| exposure.created);
    let mut desired =
        LoadBalancerSpec::new(Subject::service(name.clone()), &defaults.service_class, created);
    let notes = Notes::default();
    let default = (TARGET_TYPE.0.name, defaults.target_type.as_str());
    let reader = &SCOPE.reader(None, &own_annotations(service), default, &notes);
    let old_scheme = |is_internal| {
        read::scheme(if is_internal { Scheme::Internal } else { Scheme::InternetFacing })
    };
    desired.stack = Some(StackId::Service(name.clone()));
    desired.shared = Shared {
        name: setting(reader, &NAME, |name| name.0),
        scheme: match setting(reader, &SCHEME, read::scheme) {
            Setting::None => setting(reader, &INTERNAL, old_scheme),
            given => given,
        },
        subnets: setting(reader, &SUBNETS, |list| Subnets::Named(list.0)),
        security_groups: if reader.is_on(&WITHOUT_GROUPS) {
            Setting::Is(Vec::new())
        } else {
            setting(reader, &SECURITY_GROUPS, |list| list.0)
        },
        manages_backend_rules: setting(reader, &MANAGES_BACKEND_RULES, identity),
        clients: read::clients(ranges(service, reader), setting(reader, &PREFIX_LISTS, identity)),
        ssl_policy: verbatim(reader, &SSL_POLICY),
        address_type: setting(reader, &ADDRESS_TYPE, |kind| kind.0),
        capacity: setting(reader, &CAPACITY, |units| units.0),
        ..Shared::default()
    };
    desired.network = network_only(reader);
    desired.tags = pairs(reader, &TAGS, "");
    desired.attributes = attributes(reader);
    desired.certificates = reader.get(&CERTIFICATES).map(|list| list.0).unwrap_or_default();
    let mut builder = Builder { name, reader, context, target_groups: Vec::new() };
    for listener_port in listener_ports(service, reader) {
        // TCP and UDP on one number share a listener.
        desired
            .ports
            .entry(listener_port.number)
            .or_insert_with(|| builder.listener(&listener_port));
    }
    desired.target_groups = builder.target_groups;
    desired.report(notes.take());
    Some(desired)
}

fn network_only(reader: &Reader) -> NetworkOnly {
    let switch = |key| reader.given(key).map(|switch| switch == Switch::On);
    let list = |key: &Key<List>| reader.get(key).map(|list| list.0).unwrap_or_default();
    let addresses = |key: &Key<Addresses>| reader.get(key).map(|all| all.0).unwrap_or_default();
    NetworkOnly {
        allocations: list(&ALLOCATIONS),
        private_addresses: addresses(&PRIVATE_ADDRESSES),
        ipv6_addresses: addresses(&IPV6_ADDRESSES),
        nat_prefixes: list(&NAT_PREFIXES),
        has_nat_prefixes: switch(&HAS_NAT_PREFIXES),
        guards_private_link: switch(&PRIVATE_LINK),
        admits_mtu_discovery: switch(&MTU_DISCOVERY) == Some(true),
    }
}

fn ranges(service: &Service, reader: &Reader) -> Setting<Networks> {
    let is_in_spec = service.exposure.as_ref().is_some_and(|it| !it.source_ranges.is_empty());
    match source_ranges(service, reader) {
        None if is_in_spec || reader.has(&SOURCE_RANGES, "") => Setting::Unreadable,
        ranges => ranges.into(),
    }
}

fn attributes(reader: &Reader) -> super::Pairs {
    let logs = reader.given(&LOGS);
    // They are read even if logs are off, so that a mistake in one is reported.
    let if_logging = |value| if logs == Some(true) { value } else { None };
    let older = [
        (attribute::CROSS_ZONE.0.name, reader.given(&CROSS_ZONE).map(|is_on| is_on.to_string())),
        ("access_logs.s3.enabled", logs.filter(|is_on| *is_on).map(|is_on| is_on.to_string())),
        ("access_logs.s3.bucket", if_logging(reader.given(&LOG_BUCKET))),
        ("access_logs.s3.prefix", if_logging(reader.given(&LOG_PREFIX))),
    ];
    let older = older.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    pairs(reader, &ATTRIBUTES, "").into_iter().chain(older).collect()
}

impl Builder<'_> {
    fn protocol<'p>(&self, listener_port: &'p ListenerPort) -> &'p str {
        let ListenerPort { label, port, number, .. } = listener_port;
        let plain = label.split('-').next().unwrap_or_default();
        let listed = self.reader.get(&QUIC_PORTS).map(|list| list.0).unwrap_or_default();
        if !listed.contains(&port.name) && !listed.contains(&number.to_string()) {
            return plain;
        }
        let (problem, fix) = match plain {
            _ if nlb_target_type(self.reader) != Some(TargetType::Ip) => {
                ("QUIC needs a server ID from each pod".into(), "Set the target type to ip")
            }
            "UDP" => return "QUIC",
            "TCP_UDP" => return "TCP_QUIC",
            _ => (format!("port {number} is not for UDP"), "Take it off this list"),
        };
        self.reader
            .refuse(QUIC_PORTS.0.name, Finding::new(Reason::InvalidAnnotation, problem, fix));
        plain
    }

    fn listener(&mut self, listener_port: &ListenerPort) -> Listener {
        let reader = self.reader;
        let label = &listener_port.label;
        let protocol = self.protocol(listener_port);
        let alpn = reader.get(&ALPN).and_then(|alpn| match alpn {
            _ if !listener_port.is_tls => None,
            Alpn::None => None,
            Alpn::Http1Only => Some("HTTP1Only"),
            Alpn::Http2Only => Some("HTTP2Only"),
            Alpn::Http2Optional => Some("HTTP2Optional"),
            Alpn::Http2Preferred => Some("HTTP2Preferred"),
        });
        let action = self
            .action(listener_port, protocol)
            .map_err(|why| reader.refuse(&format!("actions.{label}"), invalid(why)));
        Listener {
            protocol: protocol.into(),
            alpn: alpn.map(Into::into),
            // AWS has none for TLS.
            attributes: if listener_port.is_tls {
                [].into()
            } else {
                pairs(reader, &LISTENER_ATTRIBUTES, label)
            },
            default: action.ok().flatten().map_or(Setting::Unreadable, Setting::Is),
            rules: Vec::new(),
        }
    }

    /// `None` once the reader has been told why.
    fn action(
        &mut self,
        listener_port: &ListenerPort,
        protocol: &str,
    ) -> Result<Option<Action>, String> {
        let reader = self.reader;
        let decrypts =
            listener_port.is_tls && reader.get(&BACKEND_PROTOCOL).is_none_or(|word| word != "ssl");
        let own = BackendRef {
            service: self.name.clone(),
            port: Some(Port::Number(listener_port.port.number)),
        };
        let Some(own) = self.target(own, listener_port, if decrypts { "TCP" } else { protocol })
        else {
            return Ok(None);
        };
        let Some(action) = reader.named(&ACTIONS, &listener_port.label) else {
            return Ok(Some(Action::forward([(own, 1)].into(), None)));
        };
        let config = if action.0.r#type == "forward" { action.0.forward_config } else { None };
        let config = config.ok_or("an NLB's action needs the type forward and a forwardConfig")?;
        let weight = |weight: Option<u16>| {
            weight
                .filter(|weight| *weight <= 999)
                .ok_or("baseServiceWeight and each weight must be from 0 to 999")
        };
        let mut shares = BTreeMap::from([(own, weight(config.base_service_weight)?)]);
        for share in &config.target_groups {
            let target = match share.backend(self.name)? {
                Some(backend) => self.target(
                    backend,
                    listener_port,
                    if listener_port.is_tls && share.decrypt { "TCP" } else { protocol },
                ),
                None => Some(share.foreign()?),
            };
            let Some(target) = target else { return Ok(None) };
            shares.insert(target, weight(share.weight)?);
        }
        Ok(Some(Action::forward(
            shares,
            if config.target_group_stickiness_config.enabled { Some(0) } else { None },
        )))
    }

    fn target(
        &mut self,
        backend: BackendRef,
        listener_port: &ListenerPort,
        protocol: &str,
    ) -> Option<Target> {
        let reader = self.reader;
        let is_udp = listener_port.port.is_udp;
        let refuse = |finding| reader.refuse_at(field!(spec.ports[listener_port.index]), finding);
        let (service, port) =
            super::targets::find_service(&backend, is_udp, self.context).map_err(refuse).ok()?;
        let number = port.number.to_string();
        let key = format!("{}:{number}", backend.service);
        if self.target_groups.iter().all(|known| known.key != key) {
            let given = reader.pairs(&[(&PORT_ATTRIBUTES, &number), (&TARGET_ATTRIBUTES, "")]);
            let mut attributes = given.entries();
            attributes.insert(
                attribute::PROXY.0.name.into(),
                sends_proxy_header(reader, &given, &number).to_string(),
            );
            let draft = Draft {
                key: key.clone(),
                backend: &BackendRef { port: Some(Port::Number(port.number)), ..backend },
                is_udp,
                target_type: nlb_target_type(reader)?,
                protocol,
                version: None,
                check: nlb_check(reader, Some(service), false)?,
                attributes,
                tags: pairs(reader, &TAGS, ""),
                node_labels: pairs(reader, &NODE_LABELS, ""),
            };
            self.target_groups.push(draft.finish(self.context).map_err(refuse).ok()?);
        }
        Some(Target::Own(key))
    }
}
