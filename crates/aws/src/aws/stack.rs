//! Reads what belongs to one stack, and the targets of one group.

use std::collections::BTreeMap;

use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use narthex_compile::spec::Pairs;

use super::{Aws, Failure, responses, text};
use crate::cluster::Stack;
use crate::naming::Names;
use crate::resources::{
    Account, Balancer, Frontend, Id, Listener, Resources, Target, TargetGroup, TargetHealth,
};

impl Aws {
    /// Its protections and its certificates are read apart, as those reads may fail alone.
    pub(crate) async fn resources(
        &self,
        account: &Account,
        names: Names<'_>,
        stack: &Stack,
    ) -> Result<Resources, Failure> {
        let own = account.balancers.iter().filter(|it| names.owns(&it.tags));
        let (before, main): (Vec<_>, Vec<_>) = own.partition(|it| names.is_frontend(&it.tags));
        let own = account.target_groups.iter().filter(|it| names.owns(&it.tags)).cloned();
        let (frontend_groups, mut target_groups): (Vec<_>, Vec<_>) =
            own.partition(|it| names.is_frontend(&it.tags));
        for group in &mut target_groups {
            let request = self.elb.describe_target_group_attributes().target_group_arn(&group.id);
            let answer = request.send().await?;
            group.attributes = pairs(answer.attributes().iter().map(|it| (it.key(), it.value())));
        }

        let has_attributes = |port| {
            stack
                .specs()
                .any(|it| it.ports.get(&port).is_some_and(|own| !own.attributes.is_empty()))
        };
        let home = match main.first() {
            Some(own) => {
                let balancer = self.with_attributes(own).await?;
                Some((balancer, self.listeners(&own.id, has_attributes).await?))
            }
            None => self.borrowed(account, names, stack).await?,
        };
        let (balancer, listeners) = home.unzip();
        Ok(Resources {
            security_group: account.security_groups.iter().find(|it| names.owns(&it.tags)).cloned(),
            balancer,
            listeners: listeners.unwrap_or_default(),
            target_groups,
            bindings: stack.bindings.clone(),
            frontend: self.frontend(before.first().copied(), frontend_groups).await?,
            ..Resources::default()
        })
    }

    async fn with_attributes(&self, balancer: &Balancer) -> Result<Balancer, Failure> {
        let request = self.elb.describe_load_balancer_attributes().load_balancer_arn(&balancer.id);
        let answer = request.send().await?;
        let attributes = pairs(answer.attributes().iter().map(|it| (it.key(), it.value())));
        Ok(Balancer { attributes, ..balancer.clone() })
    }

    /// The lent ALB on which the stack has rules, or else the one that a member names. Only the
    /// listeners that are lent are returned, and only with the stack's own rules.
    async fn borrowed(
        &self,
        account: &Account,
        names: Names<'_>,
        stack: &Stack,
    ) -> Result<Option<(Balancer, BTreeMap<u16, Listener>)>, Failure> {
        let mut named = None;
        for lent in account.balancers.iter().filter(|it| names.may_borrow(&it.tags)) {
            let mut listeners = self.listeners(&lent.id, |_| false).await?;
            listeners.retain(|_, listener| names.may_borrow(&listener.tags));
            for listener in listeners.values_mut() {
                let foreign = listener.rules.extract_if(.., |rule| !names.owns(&rule.tags));
                listener.foreign_priorities = foreign.map(|rule| rule.priority).collect();
            }
            let has_rules = listeners.values().any(|listener| !listener.rules.is_empty());
            let home = Some((Balancer { is_borrowed: true, ..lent.clone() }, listeners));
            if has_rules {
                return Ok(home);
            } else if stack.asks_to_borrow(lent) {
                named = home;
            }
        }
        Ok(named)
    }

    async fn frontend(
        &self,
        balancer: Option<&Balancer>,
        target_groups: Vec<TargetGroup>,
    ) -> Result<Frontend, Failure> {
        let mut frontend = Frontend { target_groups, ..Frontend::default() };
        if let Some(balancer) = balancer {
            frontend.balancer = Some(self.with_attributes(balancer).await?);
            frontend.listeners = self.listeners(&balancer.id, |_| false).await?;
        }
        for group in &frontend.target_groups {
            let mut targets = self.targets(&group.id).await?.into_iter();
            let target = targets.find(|(_, health)| !health.is_draining());
            frontend.targets.extend(target.map(|(target, _)| (group.id.clone(), target)));
        }
        Ok(frontend)
    }

    /// The units that are reserved.
    pub(crate) async fn capacity(&self, balancer: &Id) -> Result<i32, Failure> {
        let answer =
            self.elb.describe_capacity_reservation().load_balancer_arn(balancer).send().await?;
        Ok(answer.minimum_load_balancer_capacity().and_then(|it| it.capacity_units()).unwrap_or(0))
    }

    pub(crate) async fn trust_store(&self, name: &str) -> Result<Option<Id>, Failure> {
        match self.elb.describe_trust_stores().names(name).send().await {
            Err(error) if error.code() == Some("TrustStoreNotFound") => Ok(None),
            answer => Ok(answer?.trust_stores().first().and_then(|it| it.trust_store_arn.clone())),
        }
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
