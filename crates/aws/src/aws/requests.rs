//! From our types to the SDK's.

use std::collections::BTreeSet;

use aws_sdk_ec2::types as ec2;
use aws_sdk_elasticloadbalancingv2::types as sdk;
use narthex_compile::spec::{self, Action, Condition, Pairs, Patterns, Transform};

use super::{CreatedIds, Failure, auth};
use crate::resources::{Permission, Source, Target, TargetGroup};

pub(super) fn actions(
    action: &Action,
    created: &CreatedIds,
) -> Result<Option<Vec<sdk::Action>>, Failure> {
    let Action::Behind(guard, last) = action else {
        return Ok(Some(vec![last_action(action, created)?]));
    };
    let mut both = vec![auth::action(guard)?, last_action(last, created)?];
    for (order, action) in (1..).zip(&mut both) {
        action.order = Some(order);
    }
    Ok(Some(both))
}

fn last_action(action: &Action, created: &CreatedIds) -> Result<sdk::Action, Failure> {
    let builder = sdk::Action::builder();
    let builder = match action {
        Action::Forward { shares, stickiness } => {
            let mut config = sdk::ForwardActionConfig::builder();
            for (spec::Target::Own(id) | spec::Target::Arn(id) | spec::Target::Name(id), weight) in
                shares
            {
                let weight = if shares.len() > 1 { Some((*weight).into()) } else { None };
                config = config.target_groups(
                    sdk::TargetGroupTuple::builder()
                        .target_group_arn(created.id(id))
                        .set_weight(weight)
                        .build(),
                );
            }
            let sticky = stickiness.map(|seconds| {
                let seconds = seconds.try_into().ok().filter(|seconds| *seconds > 0);
                sdk::TargetGroupStickinessConfig::builder()
                    .enabled(true)
                    .set_duration_seconds(seconds)
                    .build()
            });
            builder
                .r#type(sdk::ActionTypeEnum::Forward)
                .forward_config(config.set_target_group_stickiness_config(sticky).build())
        }
        Action::Redirect(to) => {
            let protocol = if to.protocol.starts_with('#') {
                to.protocol.clone()
            } else {
                to.protocol.to_ascii_uppercase()
            };
            let config = sdk::RedirectActionConfig::builder()
                .status_code(to.status.as_str().into())
                .protocol(protocol);
            let config = config.host(&to.host).port(&to.port).path(&to.path).query(&to.query);
            builder.r#type(sdk::ActionTypeEnum::Redirect).redirect_config(config.build())
        }
        Action::Respond { status, media_type, body } => {
            let config = sdk::FixedResponseActionConfig::builder()
                .status_code(status)
                .set_content_type(media_type.clone());
            let config = config.set_message_body(non_empty(body));
            builder.r#type(sdk::ActionTypeEnum::FixedResponse).fixed_response_config(config.build())
        }
        Action::Behind(..) => return Err(Failure::other("a rule can authenticate only once")),
        Action::Foreign(kinds, _) => {
            return Err(Failure::other(format!("narthex-aws does not write the action {kinds}")));
        }
    };
    Ok(builder.build())
}

pub(super) fn conditions(rule: &spec::Rule) -> Option<Vec<sdk::RuleCondition>> {
    let one = |condition: &Condition| {
        let field = |name: &str| sdk::RuleCondition::builder().field(name);
        let builder = match condition {
            Condition::Host(Patterns { globs, regexes }) => field("host-header")
                .host_header_config(
                    sdk::HostHeaderConditionConfig::builder()
                        .set_values(list(globs))
                        .set_regex_values(list(regexes))
                        .build(),
                ),
            Condition::Path(Patterns { globs, regexes }) => field("path-pattern")
                .path_pattern_config(
                    sdk::PathPatternConditionConfig::builder()
                        .set_values(list(globs))
                        .set_regex_values(list(regexes))
                        .build(),
                ),
            Condition::Header(name, Patterns { globs, regexes }) => {
                let config = sdk::HttpHeaderConditionConfig::builder().http_header_name(name);
                field("http-header").http_header_config(
                    config.set_values(list(globs)).set_regex_values(list(regexes)).build(),
                )
            }
            Condition::Method(values) => field("http-request-method").http_request_method_config(
                sdk::HttpRequestMethodConditionConfig::builder().set_values(list(values)).build(),
            ),
            Condition::Source(values) => field("source-ip").source_ip_config(
                sdk::SourceIpConditionConfig::builder().set_values(list(values)).build(),
            ),
            Condition::Query(pairs) => {
                let pairs = pairs.iter().map(|(key, value)| {
                    sdk::QueryStringKeyValuePair::builder()
                        .set_key(key.clone())
                        .value(value)
                        .build()
                });
                field("query-string").query_string_config(
                    sdk::QueryStringConditionConfig::builder()
                        .set_values(Some(pairs.collect()))
                        .build(),
                )
            }
            Condition::Foreign(name) => field(name),
        };
        builder.build()
    };
    Some(rule.conditions.iter().map(one).collect())
}

pub(super) fn transforms(rule: &spec::Rule) -> Option<Vec<sdk::RuleTransform>> {
    let one = |Transform { is_for_host, regex, replacement }: &Transform| {
        let builder = sdk::RuleTransform::builder();
        let rewrite = sdk::RewriteConfig::builder().regex(regex).replace(replacement).build();
        let builder = if *is_for_host {
            builder.r#type(sdk::TransformTypeEnum::HostHeaderRewrite).host_header_rewrite_config(
                sdk::HostHeaderRewriteConfig::builder().rewrites(rewrite).build(),
            )
        } else {
            builder
                .r#type(sdk::TransformTypeEnum::UrlRewrite)
                .url_rewrite_config(sdk::UrlRewriteConfig::builder().rewrites(rewrite).build())
        };
        builder.build()
    };
    if rule.transforms.is_empty() { None } else { Some(rule.transforms.iter().map(one).collect()) }
}

pub(super) fn matcher(group: &TargetGroup) -> Option<sdk::Matcher> {
    let codes = group.check.codes.as_ref()?;
    let builder = sdk::Matcher::builder();
    Some(
        if group.form.version.as_deref() == Some("GRPC") {
            builder.grpc_code(codes)
        } else {
            builder.http_code(codes)
        }
        .build(),
    )
}

pub(super) fn certificate(arn: &str) -> sdk::Certificate {
    sdk::Certificate::builder().certificate_arn(arn).build()
}

pub(super) fn targets(all: &[Target], is_outside: bool) -> Option<Vec<sdk::TargetDescription>> {
    let mut builder = sdk::TargetDescription::builder();
    if is_outside {
        builder = builder.availability_zone("all");
    }
    let one = |target: &Target| {
        let own = builder.clone().id(&target.id).port(target.port.into());
        own.set_quic_server_id(target.server_id.clone()).build()
    };
    Some(all.iter().map(one).collect())
}

pub(super) fn permission(
    Permission { source, protocol, ports }: &Permission,
    description: &str,
    created: &CreatedIds,
) -> ec2::IpPermission {
    let description = non_empty(description);
    let builder = ec2::IpPermission::builder().ip_protocol(protocol);
    let builder =
        if protocol == "-1" { builder } else { builder.from_port(ports.0).to_port(ports.1) };
    let builder = match source {
        Source::Range(range) if range.contains(':') => builder.ipv6_ranges(
            ec2::Ipv6Range::builder().cidr_ipv6(range).set_description(description).build(),
        ),
        Source::Range(range) => builder
            .ip_ranges(ec2::IpRange::builder().cidr_ip(range).set_description(description).build()),
        Source::PrefixList(id) => builder.prefix_list_ids(
            ec2::PrefixListId::builder().prefix_list_id(id).set_description(description).build(),
        ),
        Source::Group(id) => builder.user_id_group_pairs(
            ec2::UserIdGroupPair::builder()
                .group_id(created.id(id))
                .set_description(description)
                .build(),
        ),
    };
    builder.build()
}

pub(super) fn tags(pairs: &Pairs) -> Option<Vec<sdk::Tag>> {
    each(pairs, |key, value| sdk::Tag::builder().key(key).value(value).build())
}

pub(super) fn ec2_tags(pairs: &Pairs) -> Option<Vec<ec2::Tag>> {
    each(pairs, |key, value| ec2::Tag::builder().key(key).value(value).build())
}

pub(super) fn each<T>(pairs: &Pairs, make: impl Fn(&str, &str) -> T) -> Option<Vec<T>> {
    Some(pairs.iter().map(|(key, value)| make(key, value)).collect())
}

/// AWS takes no empty list.
pub(super) fn list(values: &BTreeSet<String>) -> Option<Vec<String>> {
    if values.is_empty() { None } else { Some(values.iter().cloned().collect()) }
}

fn non_empty(text: &str) -> Option<String> {
    if text.is_empty() { None } else { Some(text.to_owned()) }
}
