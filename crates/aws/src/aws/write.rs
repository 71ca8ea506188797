//! Makes each change by one call.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types as ec2;
use aws_sdk_elasticloadbalancingv2::types as sdk;
use narthex_compile::spec::Pairs;

use super::requests::{
    self, action, certificate, conditions, each, ec2_tags, list, permission, tags, transforms,
};
use super::{Aws, Failure};
use crate::diff::AttributeOwner;
use crate::diff::AwsChange::{self, *};
use crate::resources::{Balancer, Id, Listener, SecurityGroup, TargetGroup};

// The requests that create and that modify have these setters in common, but no trait.
macro_rules! with_check {
    ($request:expr, $group:expr) => {
        $request
            .health_check_protocol($group.check.protocol.as_str().into())
            .health_check_port(
                $group.check.port.map_or("traffic-port".into(), |port| port.to_string()),
            )
            .set_health_check_path($group.check.path.clone())
            .set_matcher(requests::matcher($group))
            .health_check_interval_seconds($group.check.interval)
            .health_check_timeout_seconds($group.check.timeout)
            .healthy_threshold_count($group.check.healthy_after)
            .unhealthy_threshold_count($group.check.unhealthy_after)
    };
}

macro_rules! with_settings {
    ($request:expr, $listener:expr, $no_alpn:expr, $created:expr) => {{
        let tls = $listener.tls.as_ref();
        let alpn = tls.and_then(|tls| tls.alpn.clone()).or($no_alpn);
        $request
            .port($listener.port.into())
            .protocol($listener.protocol.as_str().into())
            .set_ssl_policy(tls.map(|tls| tls.policy.clone()))
            .set_certificates(tls.map(|tls| vec![certificate(&tls.certificate)]))
            .set_alpn_policy(alpn.map(|policy| vec![policy]))
            .default_actions(action(&$listener.default, $created)?)
    }};
}

/// What each placeholder has become.
#[derive(Default)]
pub(crate) struct CreatedIds(BTreeMap<Id, Id>);

impl CreatedIds {
    pub(crate) fn id(&self, id: &str) -> Id {
        self.0.get(id).map_or(id, String::as_str).into()
    }

    fn ids(&self, ids: &BTreeSet<Id>) -> Option<Vec<Id>> {
        list(&ids.iter().map(|id| self.id(id)).collect())
    }

    fn note(&mut self, placeholder: &Id, id: Option<&str>) -> Result<(), Failure> {
        let id = id.ok_or_else(|| Failure::other("AWS did not say what it made"))?;
        self.0.insert(placeholder.clone(), id.into());
        Ok(())
    }
}

impl Aws {
    pub(crate) async fn write(
        &self,
        change: &AwsChange,
        created: &mut CreatedIds,
    ) -> Result<(), Failure> {
        let elb = &self.elb;
        let ec2 = &self.ec2;
        macro_rules! send {
            ($request:expr) => {
                drop(Box::pin($request.send()).await?)
            };
        }
        match change {
            CreateSecurityGroup(group) => self.create_security_group(group, created).await?,
            Authorize(id, all) => {
                let all = all
                    .iter()
                    .map(|(it, description)| permission(it, description, created))
                    .collect();
                send!(
                    ec2.authorize_security_group_ingress()
                        .group_id(created.id(id))
                        .set_ip_permissions(Some(all))
                );
            }
            Revoke(id, all) => {
                let all = all
                    .iter()
                    .map(|(it, description)| permission(it, description, created))
                    .collect();
                send!(
                    ec2.revoke_security_group_ingress().group_id(id).set_ip_permissions(Some(all))
                );
            }
            DeleteSecurityGroup(id) => send!(ec2.delete_security_group().group_id(id)),
            Tag(id, pairs) if id.starts_with("sg-") => {
                send!(ec2.create_tags().resources(id).set_tags(ec2_tags(pairs)))
            }
            Untag(id, keys) if id.starts_with("sg-") => {
                let keys = keys.iter().map(|key| ec2::Tag::builder().key(key).build()).collect();
                send!(ec2.delete_tags().resources(id).set_tags(Some(keys)));
            }
            Tag(id, pairs) => send!(elb.add_tags().resource_arns(id).set_tags(tags(pairs))),
            Untag(id, keys) => {
                send!(elb.remove_tags().resource_arns(id).set_tag_keys(Some(keys.clone())))
            }
            SetAttributes(holder, id, pairs) => {
                self.set_attributes(*holder, created.id(id), pairs).await?
            }

            CreateTargetGroup(group) => self.create_target_group(group, created).await?,
            SetCheck(group) => {
                send!(with_check!(elb.modify_target_group().target_group_arn(&group.id), group))
            }
            DeleteTargetGroup(id) => send!(elb.delete_target_group().target_group_arn(id)),
            Register(id, all, is_outside) => {
                send!(
                    elb.register_targets()
                        .target_group_arn(id)
                        .set_targets(requests::targets(all, *is_outside))
                );
            }
            Deregister(id, all, is_outside) => {
                send!(
                    elb.deregister_targets()
                        .target_group_arn(id)
                        .set_targets(requests::targets(all, *is_outside))
                );
            }

            CreateBalancer(balancer) => self.create_balancer(balancer, created).await?,
            SetSubnets(id, all) => {
                send!(elb.set_subnets().load_balancer_arn(id).set_subnets(list(all)))
            }
            SetSecurityGroups(id, all) => send!(
                elb.set_security_groups()
                    .load_balancer_arn(id)
                    .set_security_groups(created.ids(all))
            ),
            DeleteBalancer(id) => send!(elb.delete_load_balancer().load_balancer_arn(id)),

            CreateListener(balancer, listener) => {
                self.create_listener(balancer, listener, created).await?
            }
            ModifyListener(listener) => {
                // Left out, the old ALPN policy would stay.
                let no_alpn = if listener.protocol == "TLS" { Some("None".into()) } else { None };
                send!(with_settings!(
                    elb.modify_listener().listener_arn(&listener.id),
                    listener,
                    no_alpn,
                    created
                ));
            }
            SetDefault(id, own) => send!(
                elb.modify_listener()
                    .listener_arn(created.id(id))
                    .default_actions(action(own, created)?)
            ),
            AddCertificate(id, arn) => send!(
                elb.add_listener_certificates()
                    .listener_arn(created.id(id))
                    .certificates(certificate(arn))
            ),
            RemoveCertificate(id, arn) => send!(
                elb.remove_listener_certificates().listener_arn(id).certificates(certificate(arn))
            ),
            DeleteListener(id) => send!(elb.delete_listener().listener_arn(id)),

            SetPriorities(all) => {
                let all = all.iter().map(|(id, priority)| {
                    sdk::RulePriorityPair::builder().rule_arn(id).priority(*priority).build()
                });
                send!(elb.set_rule_priorities().set_rule_priorities(Some(all.collect())));
            }
            CreateRule(listener, rule) => {
                let request = elb
                    .create_rule()
                    .listener_arn(created.id(listener))
                    .priority(rule.priority)
                    .set_tags(tags(&rule.tags));
                let request = request
                    .set_conditions(conditions(&rule.body))
                    .set_transforms(transforms(&rule.body));
                send!(request.actions(action(&rule.body.action, created)?));
            }
            ModifyRule { rule, had_transforms } => {
                let resets = if *had_transforms && rule.body.transforms.is_empty() {
                    Some(true)
                } else {
                    None
                };
                let request = elb
                    .modify_rule()
                    .rule_arn(&rule.id)
                    .set_transforms(transforms(&rule.body))
                    .set_reset_transforms(resets);
                send!(request.actions(action(&rule.body.action, created)?));
            }
            DeleteRule(rule) => send!(elb.delete_rule().rule_arn(&rule.id)),
        }
        Ok(())
    }

    async fn create_security_group(
        &self,
        group: &SecurityGroup,
        created: &mut CreatedIds,
    ) -> Result<(), Failure> {
        let tags = ec2::TagSpecification::builder()
            .resource_type(ec2::ResourceType::SecurityGroup)
            .set_tags(ec2_tags(&group.tags));
        let request = self
            .ec2
            .create_security_group()
            .vpc_id(self.vpc())
            .group_name(&group.name)
            .description(&group.description);
        created.note(&group.id, request.tag_specifications(tags.build()).send().await?.group_id())
    }

    async fn create_target_group(
        &self,
        group: &TargetGroup,
        created: &mut CreatedIds,
    ) -> Result<(), Failure> {
        let request = with_check!(self.elb.create_target_group(), group)
            .name(&group.name)
            .vpc_id(&group.vpc)
            .port(group.port)
            .target_type(group.form.target_type.as_str().into())
            .protocol(group.form.protocol.as_str().into())
            .set_protocol_version(group.form.version.clone())
            .set_tags(tags(&group.tags));
        created.note(
            &group.id,
            request.send().await?.target_groups().first().and_then(|it| it.target_group_arn()),
        )
    }

    async fn create_balancer(
        &self,
        balancer: &Balancer,
        created: &mut CreatedIds,
    ) -> Result<(), Failure> {
        let request = (self.elb.create_load_balancer())
            .name(&balancer.name)
            .r#type(balancer.kind.as_str().into())
            .scheme(balancer.scheme.as_str().into())
            .ip_address_type(sdk::IpAddressType::Ipv4)
            .set_subnets(list(&balancer.subnets))
            .set_security_groups(created.ids(&balancer.security_groups))
            .set_tags(tags(&balancer.tags));
        let answer = request.send().await?;
        let new = answer.load_balancers().first();
        created.note(&balancer.id, new.and_then(|it| it.load_balancer_arn()))?;
        created.note(&balancer.dns_name, new.and_then(|it| it.dns_name()))
    }

    async fn create_listener(
        &self,
        balancer: &Id,
        listener: &Listener,
        created: &mut CreatedIds,
    ) -> Result<(), Failure> {
        let request = self
            .elb
            .create_listener()
            .load_balancer_arn(created.id(balancer))
            .set_tags(tags(&listener.tags));
        let answer = with_settings!(request, listener, None, created).send().await?;
        created.note(&listener.id, answer.listeners().first().and_then(|it| it.listener_arn()))
    }

    async fn set_attributes(
        &self,
        holder: AttributeOwner,
        id: Id,
        pairs: &Pairs,
    ) -> Result<(), Failure> {
        match holder {
            AttributeOwner::Balancer => {
                let all = each(pairs, |key, value| {
                    sdk::LoadBalancerAttribute::builder().key(key).value(value).build()
                });
                self.elb
                    .modify_load_balancer_attributes()
                    .load_balancer_arn(id)
                    .set_attributes(all)
                    .send()
                    .await?;
            }
            AttributeOwner::Listener => {
                let all = each(pairs, |key, value| {
                    sdk::ListenerAttribute::builder().key(key).value(value).build()
                });
                self.elb
                    .modify_listener_attributes()
                    .listener_arn(id)
                    .set_attributes(all)
                    .send()
                    .await?;
            }
            AttributeOwner::TargetGroup => {
                let all = each(pairs, |key, value| {
                    sdk::TargetGroupAttribute::builder().key(key).value(value).build()
                });
                self.elb
                    .modify_target_group_attributes()
                    .target_group_arn(id)
                    .set_attributes(all)
                    .send()
                    .await?;
            }
        }
        Ok(())
    }
}
