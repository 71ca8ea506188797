//! A load balancer, and what is attached to it or stands before it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use narthex_compile::spec::Pairs;
use narthex_model::Subject;

use super::{Id, Listener, Target, TargetGroup};

#[derive(Clone, Debug, Default)]
pub(crate) struct Balancer {
    pub(crate) id: Id,
    pub(crate) name: String,
    pub(crate) dns_name: String,
    pub(crate) vpc: Id,
    pub(crate) kind: String,
    pub(crate) scheme: String,
    pub(crate) is_provisioning: bool,
    /// It is somebody else's, who lets the stack add rules to it.
    pub(crate) is_borrowed: bool,
    pub(crate) address_type: String,
    pub(crate) subnets: BTreeMap<Id, Placement>,
    pub(crate) has_nat_prefixes: bool,
    pub(crate) ipam_pool: Option<Id>,
    pub(crate) outpost_pool: Option<Id>,
    /// The units that are reserved, if a member speaks of them and they could be read.
    pub(crate) capacity: Option<i32>,
    pub(crate) security_groups: BTreeSet<Id>,
    /// Traffic from PrivateLink passes whatever the security groups say.
    pub(crate) exempts_private_link: bool,
    pub(crate) attributes: Pairs,
    pub(crate) tags: Pairs,
}

/// An NLB's addresses in one subnet. AWS chooses those that are unset.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Placement {
    pub(crate) allocation: Option<Id>,
    pub(crate) private_address: Option<IpAddr>,
    pub(crate) ipv6_address: Option<IpAddr>,
    pub(crate) nat_prefix: Option<String>,
}

/// The state of WAF or Shield on a load balancer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attachment {
    /// The web ACL, or [`narthex_compile::spec::Protection::ON`] for Shield.
    pub(crate) value: Option<Id>,
    /// The ID of Shield's protection, unless somebody else made that.
    pub(crate) own_id: Option<Id>,
    pub(crate) owner: Option<Subject>,
}

/// The NLB before an ALB. It is empty where there is none.
#[derive(Clone, Default)]
pub(crate) struct Frontend {
    pub(crate) balancer: Option<Balancer>,
    pub(crate) listeners: BTreeMap<u16, Listener>,
    pub(crate) target_groups: Vec<TargetGroup>,
    /// The one target of each group that has one: a port of the ALB.
    pub(crate) targets: BTreeMap<Id, Target>,
}

impl Balancer {
    pub(crate) const DELETION_PROTECTION: &str = "deletion_protection.enabled";

    pub(crate) fn is_dualstack(&self) -> bool {
        self.address_type.starts_with("dualstack")
    }

    pub(crate) fn has_deletion_protection(&self) -> bool {
        self.attributes.get(Self::DELETION_PROTECTION).is_some_and(|value| value == "true")
    }

    pub(crate) fn is_called(&self, name_or_arn: &str) -> bool {
        self.name == name_or_arn || self.id == name_or_arn
    }
}
