//! From the SDK's types to ours. What AWS fills in or repeats is brought to one form, so that it
//! compares equal to what was asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use aws_sdk_ec2::types::IpPermission;
use aws_sdk_elasticloadbalancingv2::types as sdk;
use narthex_compile::spec::{
    self, Action, Check, Condition, Form, Pairs, Patterns, Redirect, Transform,
};

use super::{auth, text};
use crate::resources::{
    Balancer, Listener, Permission, Placement, Rule, Source, Target, TargetGroup, TargetHealth, Tls,
};

pub(super) fn balancer(found: &sdk::LoadBalancer) -> Balancer {
    Balancer {
        id: text(found.load_balancer_arn()),
        name: text(found.load_balancer_name()),
        dns_name: text(found.dns_name()),
        kind: text(found.r#type()),
        scheme: text(found.scheme()),
        is_provisioning: found.state().is_some_and(|state| text(state.code()) == "provisioning"),
        vpc: text(found.vpc_id()),
        address_type: found.ip_address_type().map_or("ipv4", |it| it.as_str()).into(),
        subnets: found.availability_zones().iter().map(placement).collect(),
        has_nat_prefixes: text(found.enable_prefix_for_ipv6_source_nat()) == "on",
        ipam_pool: found.ipam_pools().and_then(|it| it.ipv4_ipam_pool_id.clone()),
        outpost_pool: found.customer_owned_ipv4_pool.clone(),
        exempts_private_link: found.enforce_security_group_inbound_rules_on_private_link_traffic()
            == Some("off"),
        security_groups: set(found.security_groups()),
        ..Balancer::default()
    }
}

fn placement(zone: &sdk::AvailabilityZone) -> (String, Placement) {
    let addresses = || zone.load_balancer_addresses().iter();
    let placement = Placement {
        allocation: addresses().find_map(|it| it.allocation_id.clone()),
        private_address: addresses().find_map(|it| it.private_ipv4_address()?.parse().ok()),
        ipv6_address: addresses().find_map(|it| it.ipv6_address()?.parse().ok()),
        nat_prefix: zone.source_nat_ipv6_prefixes().first().cloned(),
    };
    (text(zone.subnet_id()), placement)
}

pub(super) fn target_group(found: &sdk::TargetGroup) -> TargetGroup {
    let protocol = text(found.protocol());
    let check_protocol = text(found.health_check_protocol());
    let is_http_check = check_protocol.starts_with("HTTP");
    let codes = found.matcher().and_then(|matcher| matcher.grpc_code().or(matcher.http_code()));
    let version = if protocol.starts_with("HTTP") {
        Some(found.protocol_version().unwrap_or("HTTP1").into())
    } else {
        None
    };
    TargetGroup {
        id: text(found.target_group_arn()),
        name: text(found.target_group_name()),
        vpc: text(found.vpc_id()),
        port: found.port().unwrap_or_default(),
        form: Form { target_type: text(found.target_type()), version, protocol },
        is_ipv6: text(found.ip_address_type()) == "ipv6",
        check: Check {
            protocol: check_protocol,
            port: found.health_check_port().and_then(|port| port.parse().ok()),
            path: if is_http_check { Some(text(found.health_check_path())) } else { None },
            codes: if is_http_check { Some(text(codes)) } else { None },
            interval: found.health_check_interval_seconds().unwrap_or_default(),
            timeout: found.health_check_timeout_seconds().unwrap_or_default(),
            healthy_after: found.healthy_threshold_count().unwrap_or_default(),
            unhealthy_after: found.unhealthy_threshold_count().unwrap_or_default(),
        },
        attributes: Pairs::new(),
        tags: Pairs::new(),
        owner: None,
    }
}

pub(super) fn listener(found: &sdk::Listener) -> Listener {
    let protocol = text(found.protocol());
    let tls = match protocol.as_str() {
        "HTTPS" | "TLS" => Some(Tls {
            policy: text(found.ssl_policy()),
            certificate: text(found.certificates().first().and_then(|it| it.certificate_arn())),
            alpn: found.alpn_policy().first().filter(|policy| *policy != "None").cloned(),
            mutual: found.mutual_authentication().and_then(auth::of_mutual_tls),
        }),
        _ => None,
    };
    Listener {
        id: text(found.listener_arn()),
        port: number(found.port()),
        protocol,
        tls,
        foreign_priorities: BTreeSet::new(),
        certificates: BTreeSet::new(),
        default: action(found.default_actions()),
        rules: Vec::new(),
        attributes: Pairs::new(),
        tags: Pairs::new(),
        owner: None,
    }
}

/// Returns `None` for the rule that only shows the listener's default action.
pub(super) fn rule(found: &sdk::Rule) -> Option<Rule> {
    let body = spec::Rule {
        conditions: found.conditions().iter().map(condition).collect(),
        transforms: found.transforms().iter().flat_map(transforms).collect(),
        action: action(found.actions()),
    };
    Some(Rule {
        id: text(found.rule_arn()),
        priority: found.priority()?.parse().ok()?,
        body,
        tags: Pairs::new(),
        owner: None,
    })
}

fn condition(found: &sdk::RuleCondition) -> Condition {
    let patterns = |own: Option<(&[String], &[String])>| {
        let (globs, regexes) = own.unwrap_or((found.values(), found.regex_values()));
        Patterns { globs: set(globs), regexes: set(regexes) }
    };
    match found.field().unwrap_or_default() {
        "host-header" => Condition::Host(patterns(
            found.host_header_config().map(|it| (it.values(), it.regex_values())),
        )),
        "path-pattern" => Condition::Path(patterns(
            found.path_pattern_config().map(|it| (it.values(), it.regex_values())),
        )),
        "http-header" => {
            let own = found.http_header_config();
            Condition::Header(
                text(own.and_then(|it| it.http_header_name())),
                patterns(own.map(|it| (it.values(), it.regex_values()))),
            )
        }
        "http-request-method" => {
            Condition::Method(set(found.http_request_method_config().map_or(&[], |it| it.values())))
        }
        "source-ip" => {
            Condition::Source(set(found.source_ip_config().map_or(&[], |it| it.values())))
        }
        "query-string" => {
            let pairs = found.query_string_config().into_iter().flat_map(|it| it.values());
            Condition::Query(pairs.map(|pair| (pair.key.clone(), text(pair.value()))).collect())
        }
        other => Condition::Foreign(other.into()),
    }
}

fn transforms(found: &sdk::RuleTransform) -> impl Iterator<Item = Transform> {
    let of_host = found
        .host_header_rewrite_config()
        .into_iter()
        .flat_map(|it| it.rewrites())
        .map(|it| (true, it));
    let of_url =
        found.url_rewrite_config().into_iter().flat_map(|it| it.rewrites()).map(|it| (false, it));
    of_host.chain(of_url).map(|(is_for_host, it)| Transform {
        is_for_host,
        regex: text(it.regex()),
        replacement: text(it.replace()),
    })
}

fn action(all: &[sdk::Action]) -> Action {
    let behind = |guard, last| {
        Some(Action::Behind(auth::of_action(guard)?.into(), known_action(last)?.into()))
    };
    let known = match all {
        [only] => known_action(only),
        // The list need not be in the order in which its actions are taken.
        [one, other] => behind(one, other).or_else(|| behind(other, one)),
        _ => None,
    };
    known.unwrap_or_else(|| {
        let kinds = Vec::from_iter(all.iter().map(|action| text(action.r#type())));
        Action::Foreign(
            kinds.join(", then "),
            all.iter().flat_map(|action| shares(action).into_keys()).collect(),
        )
    })
}

fn known_action(found: &sdk::Action) -> Option<Action> {
    match found.r#type()? {
        sdk::ActionTypeEnum::Forward => {
            let sticky = found.forward_config().and_then(|it| it.target_group_stickiness_config());
            let sticky = sticky.filter(|it| it.enabled() == Some(true));
            Some(Action::forward(shares(found), sticky.map(|it| number(it.duration_seconds()))))
        }
        sdk::ActionTypeEnum::Redirect => found.redirect_config().map(|it| {
            Action::Redirect(Redirect {
                status: text(it.status_code()),
                protocol: it.protocol().unwrap_or("#{protocol}").to_ascii_lowercase(),
                host: it.host().unwrap_or("#{host}").into(),
                port: it.port().unwrap_or("#{port}").into(),
                path: it.path().unwrap_or("/#{path}").into(),
                query: it.query().unwrap_or("#{query}").into(),
            })
        }),
        sdk::ActionTypeEnum::FixedResponse => {
            found.fixed_response_config().map(|it| Action::Respond {
                status: text(it.status_code()),
                media_type: it.content_type.clone(),
                body: text(it.message_body()),
            })
        }
        _ => None,
    }
}

fn shares(found: &sdk::Action) -> BTreeMap<spec::Target, u16> {
    let listed = found.forward_config().into_iter().flat_map(|it| it.target_groups());
    let listed = listed.map(|it| (text(it.target_group_arn()), number(it.weight().or(Some(1)))));
    found
        .target_group_arn()
        .map(|arn| (arn.into(), 1))
        .into_iter()
        .chain(listed)
        .map(|(arn, weight)| (spec::Target::Arn(arn), weight))
        .collect()
}

pub(super) fn target(found: &sdk::TargetHealthDescription) -> Option<(Target, TargetHealth)> {
    let target = found.target()?;
    let health = found.target_health()?;
    let health = TargetHealth {
        state: text(health.state()),
        reason: text(health.reason()),
        description: text(health.description()),
    };
    // An IPv6 address can be written in several ways.
    let id = text(target.id());
    let id = id.parse().map_or(id, |address: IpAddr| address.to_string());
    let server_id = target.quic_server_id().map(str::to_ascii_lowercase);
    Some((Target { id, port: number(target.port()), server_id }, health))
}

/// Gives a permission for each source, with its description.
pub(super) fn permissions(found: &IpPermission) -> impl Iterator<Item = (Permission, String)> {
    let ranges =
        found.ip_ranges().iter().map(|it| (Source::Range(text(it.cidr_ip())), it.description()));
    let ipv6 = found
        .ipv6_ranges()
        .iter()
        .map(|it| (Source::Range(text(it.cidr_ipv6())), it.description()));
    let lists = found
        .prefix_list_ids()
        .iter()
        .map(|it| (Source::PrefixList(text(it.prefix_list_id())), it.description()));
    let groups = found
        .user_id_group_pairs()
        .iter()
        .map(|it| (Source::Group(text(it.group_id())), it.description()));
    let ports = (found.from_port().unwrap_or(-1), found.to_port().unwrap_or(-1));
    let protocol = match found.ip_protocol().unwrap_or_default() {
        "58" => "icmpv6",
        name => name,
    };
    let all = ranges.chain(ipv6).chain(lists).chain(groups);
    all.map(move |(source, description)| {
        (Permission { source, protocol: protocol.into(), ports }, text(description))
    })
}

fn set(values: &[String]) -> BTreeSet<String> {
    values.iter().cloned().collect()
}

fn number<T: TryFrom<i32> + Default>(value: Option<i32>) -> T {
    value.and_then(|value| value.try_into().ok()).unwrap_or_default()
}
