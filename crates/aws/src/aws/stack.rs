//! Reads what belongs to one stack, and the targets of one group.

use std::collections::BTreeMap;

use narthex_compile::spec::Pairs;

use super::{Aws, Failure, responses, text};
use crate::cluster::Stack;
use crate::naming::Names;
use crate::resources::{Account, Id, Listener, Resources, Target, TargetHealth};

impl Aws {
    pub(crate) async fn resources(
        &self,
        cluster: &str,
        account: &Account,
        stack: &Stack,
    ) -> Result<Resources, Failure> {
        let names = Names { cluster, stack: &stack.id };
        let mut balancers =
            Vec::from_iter(account.balancers.iter().filter(|it| names.owns(&it.tags)).cloned());
        let mut target_groups =
            Vec::from_iter(account.target_groups.iter().filter(|it| names.owns(&it.tags)).cloned());
        let slots = balancers.iter_mut().map(|it| (&it.id, &mut it.tags));
        self.read_tags(
            slots.chain(target_groups.iter_mut().map(|it| (&it.id, &mut it.tags))).collect(),
        )
        .await?;
        target_groups.retain(|group| names.owns(&group.tags));
        for group in &mut target_groups {
            let answer = self
                .elb
                .describe_target_group_attributes()
                .target_group_arn(&group.id)
                .send()
                .await?;
            group.attributes = pairs(answer.attributes().iter().map(|it| (it.key(), it.value())));
        }

        let mut balancer = balancers.into_iter().find(|it| names.owns(&it.tags));
        let mut listeners = BTreeMap::new();
        if let Some(balancer) = &mut balancer {
            let answer = self
                .elb
                .describe_load_balancer_attributes()
                .load_balancer_arn(&balancer.id)
                .send()
                .await?;
            balancer.attributes =
                pairs(answer.attributes().iter().map(|it| (it.key(), it.value())));
            let has_attributes = |port| {
                stack.members.iter().any(|member| {
                    member.spec.ports.get(&port).is_some_and(|own| !own.attributes.is_empty())
                })
            };
            listeners = self.listeners(&balancer.id, has_attributes).await?;
        }
        let security_group =
            account.security_groups.iter().find(|group| names.owns(&group.tags)).cloned();
        Ok(Resources {
            security_group,
            balancer,
            listeners,
            target_groups,
            bindings: stack.bindings.clone(),
        })
    }

    pub(super) async fn listeners(
        &self,
        balancer: &Id,
        has_attributes: impl Fn(u16) -> bool,
    ) -> Result<BTreeMap<u16, Listener>, Failure> {
        let found = self
            .elb
            .describe_listeners()
            .load_balancer_arn(balancer)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await?;
        let mut all = Vec::from_iter(found.iter().map(responses::listener));
        for listener in &mut all {
            if listener.tls.is_some() {
                let pages = self
                    .elb
                    .describe_listener_certificates()
                    .listener_arn(&listener.id)
                    .into_paginator();
                let listed = pages.items().send().try_collect().await?;
                let extra =
                    listed.iter().filter(|certificate| certificate.is_default() != Some(true));
                listener.certificates =
                    extra.map(|certificate| text(certificate.certificate_arn())).collect();
            }
            if listener.protocol.starts_with("HTTP") {
                let listed = self
                    .elb
                    .describe_rules()
                    .listener_arn(&listener.id)
                    .into_paginator()
                    .items()
                    .send()
                    .try_collect()
                    .await?;
                listener.rules = listed.iter().filter_map(responses::rule).collect();
                listener.rules.sort_by_key(|rule| rule.priority);
            }
            if listener.protocol != "TLS" && has_attributes(listener.port) {
                let answer = self
                    .elb
                    .describe_listener_attributes()
                    .listener_arn(&listener.id)
                    .send()
                    .await?;
                listener.attributes =
                    pairs(answer.attributes().iter().map(|it| (it.key(), it.value())));
            }
        }
        let slots = all.iter_mut().flat_map(|Listener { id, tags, rules, .. }| {
            rules.iter_mut().map(|rule| (&rule.id, &mut rule.tags)).chain([(&*id, tags)])
        });
        self.read_tags(slots.collect()).await?;
        Ok(all.into_iter().map(|listener| (listener.port, listener)).collect())
    }

    pub(crate) async fn targets(
        &self,
        group: &Id,
    ) -> Result<BTreeMap<Target, TargetHealth>, Failure> {
        match self.elb.describe_target_health().target_group_arn(group).send().await {
            // A stack deletes a group without waiting for its binding to go.
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|it| it.is_target_group_not_found_exception()) =>
            {
                Ok(BTreeMap::new())
            }
            answer => Ok(answer?
                .target_health_descriptions()
                .iter()
                .filter_map(responses::target)
                .collect()),
        }
    }
}

fn pairs<'a>(all: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> Pairs {
    all.map(|(key, value)| (text(key), text(value))).collect()
}
