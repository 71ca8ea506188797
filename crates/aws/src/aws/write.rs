//! Makes each change by one call.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types as ec2;
use aws_sdk_elasticloadbalancingv2::types as sdk;
use narthex_compile::spec::Pairs;

use super::balancers::switch;
use super::requests::{
    self, actions, certificate, conditions, each, ec2_tags, list, permission, tags, transforms,
};
use super::{Aws, Failure, auth};
use crate::diff::AttributeOwner;
use crate::diff::AwsChange::{self, *};
use crate::resources::{Id, Listener, SecurityGroup, TargetGroup};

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
    ($request:expr, $listener:expr, $no_alpn:expr, $old_mutual:expr, $created:expr) => {{
        let tls = $listener.tls.as_ref();
        let alpn = tls.and_then(|tls| tls.alpn.clone()).or($no_alpn);
        $request
            .port($listener.port.into())
            .protocol($listener.protocol.as_str().into())
            .set_ssl_policy(tls.map(|tls| tls.policy.clone()))
            .set_certificates(tls.map(|tls| vec![certificate(&$created.id(&tls.certificate))]))
            .set_alpn_policy(alpn.map(|policy| vec![policy]))
            .set_mutual_authentication(
                tls.and_then(|tls| auth::mutual_tls(tls.mutual.as_ref(), $old_mutual)),
            )
            .set_default_actions(actions(&$listener.default, $created)?)
    }};
}

/// What each placeholder has become.
#[derive(Default)]
pub(crate) struct CreatedIds(BTreeMap<Id, Id>);

impl CreatedIds {
    pub(crate) fn id(&self, id: &str) -> Id {
        self.0.get(id).map_or(id, String::as_str).into()
    }

    pub(super) fn ids(&self, ids: &BTreeSet<Id>) -> Option<Vec<Id>> {
        list(&ids.iter().map(|id| self.id(id)).collect())
    }

    pub(super) fn note(&mut self, placeholder: &Id, id: Option<&str>) -> Result<(), Failure> {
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
            Tag(id, pairs) if id.contains(":acm:") => self.tag_certificate(id, pairs).await?,
            Untag(id, keys) if id.contains(":acm:") => self.untag_certificate(id, keys).await?,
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
            SetSubnets { balancer, sets_nat } => self.set_subnets(balancer, *sets_nat).await?,
            SetAddressType(id, kind) => {
                send!(
                    elb.set_ip_address_type()
                        .load_balancer_arn(id)
                        .ip_address_type(kind.as_str().into())
                )
            }
            SetPool(id, pool) => self.set_pool(id, pool.as_ref()).await?,
            Reserve(id, units) => self.reserve(created.id(id), *units).await?,
            SetSecurityGroups(id, all, exempts_private_link) => {
                let enforces = exempts_private_link.map(|exempts| switch(!exempts).into());
                let request = elb.set_security_groups().load_balancer_arn(created.id(id));
                let request = request.set_security_groups(created.ids(all));
                send!(
                    request
                        .set_enforce_security_group_inbound_rules_on_private_link_traffic(enforces)
                );
            }
            Attach(protection, id, acl) => self.attach(*protection, created.id(id), acl).await?,
            Detach(protection, id) => self.detach(*protection, id).await?,

            PutCertificate(certificate, origin) => {
                self.put_certificate(certificate, origin, created).await?
            }
            Prove(zone, proof) => self.prove(zone, proof).await?,
            DeleteCertificate(id) => self.delete_certificate(id).await?,

            DeleteBalancer(id) => send!(elb.delete_load_balancer().load_balancer_arn(id)),

            CreateListener(balancer, listener) => {
                self.create_listener(balancer, listener, created).await?
            }
            ModifyListener { listener, old_mutual } => {
                // Left out, the old ALPN policy would stay.
                let no_alpn = if listener.protocol == "TLS" { Some("None".into()) } else { None };
                send!(with_settings!(
                    elb.modify_listener().listener_arn(&listener.id),
                    listener,
                    no_alpn,
                    old_mutual.as_ref(),
                    created
                ));
            }
            SetDefault(id, own) => send!(
                elb.modify_listener()
                    .listener_arn(created.id(id))
                    .set_default_actions(actions(own, created)?)
            ),
            AddCertificate(id, arn) => send!(
                elb.add_listener_certificates()
                    .listener_arn(created.id(id))
                    .certificates(certificate(&created.id(arn)))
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
                send!(request.set_actions(actions(&rule.body.action, created)?));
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
                send!(request.set_actions(actions(&rule.body.action, created)?));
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
            .set_ip_address_type(if group.is_ipv6 { Some("ipv6".into()) } else { None })
            .target_type(group.form.target_type.as_str().into())
            .protocol(group.form.protocol.as_str().into())
            .set_protocol_version(group.form.version.clone())
            .set_tags(tags(&group.tags));
        created.note(
            &group.id,
            request.send().await?.target_groups().first().and_then(|it| it.target_group_arn()),
        )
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
        let answer = with_settings!(request, listener, None, None, created).send().await?;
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
