//! Which subnets a load balancer is put in.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::Subnets;
use narthex_model::Reason;

use super::Draft;
use crate::diagnosis::PartialDiagnosis;
use crate::naming::membership_tag;
use crate::resources::{Id, Subnet};

const MIN_FREE_ADDRESSES: i32 = 8;

pub(super) fn chosen(draft: &Draft, asked: &Subnets) -> Result<BTreeSet<Id>, PartialDiagnosis> {
    let all = draft.account.subnets.iter();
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
            return one_for_each_zone(
                draft,
                all.filter(fits),
                "have the tags of the IngressClassParams",
            );
        }
    };
    let mut by_zone = BTreeMap::new();
    for subnet in named(draft, names)? {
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
fn named<'a>(draft: &Draft<'a>, names: &[String]) -> Result<Vec<&'a Subnet>, PartialDiagnosis> {
    let mut subnets = Vec::new();
    for name in names {
        let has_name =
            |subnet: &&Subnet| subnet.id == *name || subnet.tags.get("Name") == Some(name);
        let found = Vec::from_iter(draft.account.subnets.iter().filter(has_name));
        if found.is_empty() {
            let vpc = &draft.account.vpc.id;
            let problem = format!("{vpc} has no subnet with the ID or the tag Name {name}");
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
pub(super) fn discovered(draft: &Draft, scheme: &str) -> Result<BTreeSet<Id>, PartialDiagnosis> {
    let is_public = scheme == "internet-facing";
    let role = if is_public { "kubernetes.io/role/elb" } else { "kubernetes.io/role/internal-elb" };
    let has_role = |subnet: &&Subnet| {
        subnet.tags.get(role).is_some_and(|value| value.is_empty() || value == "1")
    };
    let all = draft.account.subnets.iter();
    if all.clone().any(|subnet| has_role(&subnet)) {
        return one_for_each_zone(draft, all.filter(has_role), &format!("have the tag {role}"));
    }
    let which = format!(
        "have the tag {role}, or are known to be {}",
        if is_public { "public" } else { "private" }
    );
    one_for_each_zone(draft, all.filter(|subnet| subnet.is_public == Some(is_public)), &which)
}

fn one_for_each_zone<'a>(
    draft: &Draft,
    subnets: impl Iterator<Item = &'a Subnet>,
    which: &str,
) -> Result<BTreeSet<Id>, PartialDiagnosis> {
    let own_tag = membership_tag(draft.names.cluster);
    let any_tag = membership_tag("");
    let is_own = |subnet: &Subnet| subnet.tags.contains_key(&own_tag);
    let mut usable = Vec::from_iter(subnets.filter(|subnet| {
        let is_free = is_own(subnet) || !subnet.tags.keys().any(|key| key.starts_with(&any_tag));
        is_free && subnet.free_addresses >= MIN_FREE_ADDRESSES
    }));
    usable.sort_by_key(|subnet| (&subnet.zone, !is_own(subnet), &subnet.id));
    usable.dedup_by_key(|subnet| &subnet.zone);
    let which =
        format!("{which}, have {MIN_FREE_ADDRESSES} free addresses and are not another cluster's");
    enough(draft, usable.into_iter().map(|subnet| subnet.id.clone()).collect(), &which)
}

fn enough(
    draft: &Draft,
    subnets: BTreeSet<Id>,
    which: &str,
) -> Result<BTreeSet<Id>, PartialDiagnosis> {
    let needed = if draft.is_network() { 1 } else { 2 };
    let problem = format!(
        "it needs subnets in {needed} zones, and those that {which} are in {}",
        subnets.len()
    );
    let problem = PartialDiagnosis::new(
        Reason::AwsResourceNotFound,
        problem,
        "Tag more subnets, or name them here",
    );
    if subnets.len() < needed { Err(problem) } else { Ok(subnets) }
}
