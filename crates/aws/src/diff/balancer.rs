//! The steps for a load balancer itself, and for what protects it.

use std::collections::BTreeMap;

use narthex_compile::spec::Protection;

use super::AwsChange::*;
use super::{AttributeOwner, Change, Steps};
use crate::resources::{Attachment, Balancer, Id, Listener};

impl Steps {
    pub(super) fn balancer(&mut self, new: &Balancer, old: Option<&Balancer>) {
        if old.is_none() {
            self.aws(CreateBalancer(new.clone()));
        }
        let was_exempt = old.is_some_and(|old| old.exempts_private_link);
        let exemption = Some(new.exempts_private_link).filter(|is_exempt| *is_exempt != was_exempt);
        if exemption.is_some() || old.is_some_and(|old| old.security_groups != new.security_groups)
        {
            self.aws(SetSecurityGroups(new.id.clone(), new.security_groups.clone(), exemption));
        }
        if let Some(old) = old {
            self.addresses(new, old);
            self.tags(&new.id, &new.tags, &old.tags);
        }
        let old_attributes = old.map(|old| &old.attributes);
        self.attributes(AttributeOwner::Balancer, &new.id, &new.attributes, old_attributes);
        let reserved = old.map_or(Some(0), |old| old.capacity);
        if let Some(units) = new.capacity.filter(|units| Some(*units) != reserved) {
            self.once(!new.is_provisioning, Change::Aws(Reserve(new.id.clone(), units)));
        }
    }

    /// While a load balancer is dualstack, each of its subnets has to have IPv6 addresses.
    fn addresses(&mut self, new: &Balancer, old: &Balancer) {
        let has_new_type = new.address_type != old.address_type;
        let set_type = SetAddressType(new.id.clone(), new.address_type.clone());
        if has_new_type && !new.is_dualstack() {
            self.aws(set_type.clone());
        }
        let sets_nat = new.has_nat_prefixes != old.has_nat_prefixes;
        let gains_addresses =
            has_new_type && new.subnets.values().any(|it| it.ipv6_address.is_some());
        if sets_nat || gains_addresses || !new.subnets.keys().eq(old.subnets.keys()) {
            self.aws(SetSubnets { balancer: new.clone(), sets_nat });
        }
        if has_new_type && new.is_dualstack() {
            self.aws(set_type);
        }
        if new.ipam_pool != old.ipam_pool {
            self.aws(SetPool(new.id.clone(), new.ipam_pool.clone()));
        }
    }

    /// What is attached comes before what is detached, so a move to a newer WAF leaves no gap.
    pub(super) fn protections(
        &mut self,
        balancer: &Id,
        new: &BTreeMap<Protection, Attachment>,
        old: &BTreeMap<Protection, Attachment>,
    ) {
        for (&protection, attachment) in new {
            let before = old.get(&protection).and_then(|old| old.value.as_ref());
            if let Some(value) = attachment.value.as_ref().filter(|value| Some(*value) != before) {
                self.owner.clone_from(&attachment.owner);
                self.aws(Attach(protection, balancer.clone(), value.clone()));
            }
        }
        for (&protection, attachment) in new.iter().filter(|(_, new)| new.value.is_none()) {
            let Some(old) = old.get(&protection).filter(|old| old.value.is_some()) else {
                continue;
            };
            let id =
                if protection == Protection::Shield { old.own_id.as_ref() } else { Some(balancer) };
            if let Some(id) = id {
                self.owner.clone_from(&attachment.owner);
                self.aws(Detach(protection, id.clone()));
            }
        }
        self.owner = None;
    }

    /// A borrowed one only loses the stack's rules. A protected one is unwanted only with approval.
    pub(super) fn leave_balancer(&mut self, old: &Balancer, listeners: &BTreeMap<u16, Listener>) {
        if old.is_borrowed {
            for rule in listeners.values().flat_map(|listener| listener.rules.iter().rev()) {
                self.aws(DeleteRule(rule.clone()));
            }
            return;
        }
        if old.has_deletion_protection() {
            let off = [(Balancer::DELETION_PROTECTION.into(), "false".into())].into();
            self.aws(SetAttributes(AttributeOwner::Balancer, old.id.clone(), off));
        }
        self.aws(DeleteBalancer(old.id.clone()));
    }
}
