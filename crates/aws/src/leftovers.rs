//! What has this cluster's tags and belongs to no stack that has objects.

use std::collections::BTreeMap;

use narthex_model::{Diagnosis, FieldPath, Reason, Subject};

use crate::cluster::{Inventory, Objects};
use crate::diagnosis::PartialDiagnosis;
use crate::diff::{Diff, Steps};
use crate::naming::stack_of;
use crate::options::Options;
use crate::resources::{Account, Source};

/// Orphans are reported and never deleted, as their objects may come back from a backup.
pub(crate) fn orphans(
    options: &Options,
    account: &Account,
    inventory: &Inventory,
) -> Vec<Diagnosis> {
    // The objects of other namespaces are not known, so nothing can be called an orphan.
    if options.watch_namespace.is_some() {
        return Vec::new();
    }
    let balancers = account.balancers.iter().map(|it| (&it.name, &it.tags));
    let groups = account.target_groups.iter().map(|it| (&it.name, &it.tags));
    let all =
        balancers.chain(groups).chain(account.security_groups.iter().map(|it| (&it.id, &it.tags)));
    let mut orphans = BTreeMap::<_, Vec<&str>>::new();
    for (name, tags) in all {
        if let Some(stack) = stack_of(tags, &options.cluster_name)
            && inventory.stacks.iter().all(|known| known.id != stack)
        {
            orphans.entry(stack).or_default().push(name);
        }
    }
    let diagnosis = |(stack, names): (_, Vec<&str>)| {
        let problem = format!(
            "no object asks for {} any more, and they are left as they are",
            names.join(", ")
        );
        let problem = PartialDiagnosis::new(
            Reason::OrphanedResources,
            problem,
            "Restore the objects, or delete these yourself",
        );
        problem.about(&Subject::Controller, FieldPath::label(format_args!("stack {stack}")))
    };
    orphans.into_iter().map(diagnosis).collect()
}

/// The security group that all stacks share goes after the last of them.
pub(crate) fn diff(
    options: &Options,
    account: &Account,
    inventory: &Inventory,
    objects: &Objects,
) -> Diff {
    let mut steps = Steps::default();
    let mut is_waiting = false;
    let group = account.backend_group(&options.cluster_name).filter(|group| {
        inventory.stacks.is_empty()
            && options.backend_security_group.as_ref() != Some(&group.id)
            && account
                .balancers
                .iter()
                .all(|balancer| !balancer.security_groups.contains(&group.id))
    });
    if let Some(group) = group {
        let source = Source::Group(group.id.clone());
        let mut named = objects.bindings.values().flat_map(|binding| binding.spec.access());
        is_waiting = named.any(|access| access.source == source);
        if !is_waiting {
            steps.delete_security_group(&group.id, account);
        }
    }
    Diff { steps: steps.all, later: Vec::new(), is_waiting }
}
