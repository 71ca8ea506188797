//! Which subnets a load balancer is put in.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::Subnets;
use narthex_model::Reason;

use super::Draft;
use crate::diagnosis::PartialDiagnosis;
use crate::naming::membership_tag;
use crate::resources::{Id, Subnet};

const MIN_FREE_ADDRESSES: i32 = 8;

pub(super) struct Search<'a> {
    pub(super) draft: &'a Draft<'a>,
    /// In how many zones subnets have to be found.
    pub(super) zones: usize,
}

impl Search<'_> {
    pub(super) fn chosen(&self, asked: &Subnets) -> Result<BTreeSet<Id>, PartialDiagnosis> {
        let all = self.draft.account.subnets.iter();
        let names = match asked {
            Subnets::Named(names) => names,
            Subnets::Tagged(tags) => {
                let fits = |subnet: &&Subnet| {
                    tags.iter().all(|(key, values)| {
                        subnet
                            .tags
                            .get(key)
                            .is_some_and(|own| values.is_empty() || values.contains(own))
                    })
                };
                return self.one_for_each_zone(
                    all.filter(fits),
                    "have the tags of the IngressClassParams",
                );
            }
        };
        let mut by_zone = BTreeMap::new();
        for subnet in self.named(names)? {
            if let Some(other) =
                by_zone.insert(&subnet.zone, subnet.id.clone()).filter(|other| *other != subnet.id)
            {
                let problem = format!("{other} and {} are both in {}", subnet.id, subnet.zone);
                return Err(PartialDiagnosis::new(
                    Reason::InvalidAnnotation,
                    problem,
                    "Name one subnet for each zone",
                ));
            }
        }
        // One is enough in some places, such as a Local Zone, so AWS is the judge.
        Ok(by_zone.into_values().collect())
    }

    /// The tag `Name` need not be unique, and stands for every subnet that has it.
    fn named(&self, names: &[String]) -> Result<Vec<&Subnet>, PartialDiagnosis> {
        let account = self.draft.account;
        let mut subnets = Vec::new();
        for name in names {
            let found =
                Vec::from_iter(account.subnets.iter().filter(|subnet| is_called(subnet, name)));
            if found.is_empty() {
                let problem =
                    format!("{} has no subnet with the ID or the tag Name {name}", account.vpc.id);
                return Err(PartialDiagnosis::new(
                    Reason::AwsResourceNotFound,
                    problem,
                    "Name one that exists",
                ));
            }
            subnets.extend(found);
        }
        Ok(subnets)
    }

    /// Finds subnets by the tag of their role, or if none has it, by their routes.
    pub(super) fn discovered(&self, scheme: &str) -> Result<BTreeSet<Id>, PartialDiagnosis> {
        let is_public = scheme == "internet-facing";
        let role =
            if is_public { "kubernetes.io/role/elb" } else { "kubernetes.io/role/internal-elb" };
        let has_role = |subnet: &&Subnet| {
            subnet.tags.get(role).is_some_and(|value| value.is_empty() || value == "1")
        };
        let all = self.draft.account.subnets.iter();
        let uses_routes = self.draft.options.gate("SubnetDiscoveryByReachability") != Some(false);
        if !uses_routes || all.clone().any(|subnet| has_role(&subnet)) {
            return self.one_for_each_zone(all.filter(has_role), &format!("have the tag {role}"));
        }
        let kind = if is_public { "public" } else { "private" };
        let which = format!("have the tag {role}, or are known to be {kind}");
        self.one_for_each_zone(all.filter(|subnet| subnet.is_public == Some(is_public)), &which)
    }

    fn one_for_each_zone<'s>(
        &self,
        subnets: impl Iterator<Item = &'s Subnet>,
        which: &str,
    ) -> Result<BTreeSet<Id>, PartialDiagnosis> {
        let Draft { names, options, is_dualstack, .. } = self.draft;
        let own_tag = membership_tag(names.cluster);
        let any_tag = membership_tag("");
        let checks_tags = options.gate("SubnetsClusterTagCheck") != Some(false);
        let is_own = |subnet: &Subnet| subnet.tags.contains_key(&own_tag);
        let mut usable = Vec::from_iter(subnets.filter(|subnet| {
            let is_anothers =
                !is_own(subnet) && subnet.tags.keys().any(|key| key.starts_with(&any_tag));
            let has_addresses = subnet.free_addresses >= MIN_FREE_ADDRESSES
                && (subnet.ipv6_range.is_some() || !is_dualstack);
            has_addresses && !(checks_tags && is_anothers)
        }));
        usable.sort_by_key(|subnet| (&subnet.zone, !is_own(subnet), &subnet.id));
        usable.dedup_by_key(|subnet| &subnet.zone);
        if usable.len() >= self.zones {
            return Ok(usable.into_iter().map(|subnet| subnet.id.clone()).collect());
        }
        let problem = format!(
            "it needs subnets in {} zones, and those that {which}, have {MIN_FREE_ADDRESSES} free addresses{} and are not another cluster's are in {}",
            self.zones,
            if *is_dualstack { ", have IPv6" } else { "" },
            usable.len()
        );
        Err(PartialDiagnosis::new(
            Reason::AwsResourceNotFound,
            problem,
            "Tag more subnets, or name them here",
        ))
    }
}

pub(super) fn is_called(subnet: &Subnet, name: &String) -> bool {
    subnet.id == *name || subnet.tags.get("Name") == Some(name)
}
