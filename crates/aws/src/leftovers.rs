//! What has this cluster's tags and belongs to no stack that has objects.

use std::collections::BTreeMap;

use narthex_model::{Diagnosis, FieldPath, Reason, Subject};

use crate::cluster::{Objects, Survey};
use crate::diagnosis::Problem;
use crate::diff::{Diff, Steps};
use crate::naming::stack_of;
use crate::options::Options;
use crate::resources::{Account, Source};

/// They are never deleted: their objects may be about to come back from a backup.
pub(crate) fn orphans(options: &Options, account: &Account, survey: &Survey) -> Vec<Diagnosis> {
    let balancers = account.balancers.iter().map(|it| (&it.name, &it.tags));
    let groups = account.target_groups.iter().map(|it| (&it.name, &it.tags));
    let all =
        balancers.chain(groups).chain(account.security_groups.iter().map(|it| (&it.id, &it.tags)));
    let mut orphans = BTreeMap::<_, Vec<&str>>::new();
    for (name, tags) in all.filter(|_| options.watch_namespace.is_none()) {
        let stack = stack_of(tags, &options.cluster_name)
            .filter(|id| survey.stacks.iter().all(|stack| stack.id != *id));
        stack.into_iter().for_each(|stack| orphans.entry(stack).or_default().push(name));
    }
    let diagnosis = |(stack, names): (_, Vec<&str>)| {
        let problem = format!(
            "no object asks for {} any more, and they are left as they are",
            names.join(", ")
        );
        let problem = Problem::new(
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
    survey: &Survey,
    objects: &Objects,
) -> Diff {
    let mut steps = Steps::default();
    let mut is_waiting = false;
    let group = account.backend_group(&options.cluster_name).filter(|group| {
        survey.stacks.is_empty()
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
    Diff { steps: steps.all, is_waiting }
}
