//! When nothing of a stack is touched, and what waits for approval.

use narthex_model::{Diagnosis, Reason, field};

use super::Draft;
use crate::cluster::Departure;
use crate::diagnosis::PartialDiagnosis;
use crate::naming::APPROVAL;
use crate::resources::Balancer;

impl Draft<'_> {
    pub(super) fn reasons_to_touch_nothing(&self) -> Vec<Diagnosis> {
        let problem = self
            .duplicate_balancer()
            .or_else(|| self.unseen_members())
            .or_else(|| self.unapproved_deletion());
        problem
            .map(|problem| {
                self.subjects().map(|subject| problem.holding(subject, field!(metadata))).collect()
            })
            .unwrap_or_default()
    }

    fn duplicate_balancer(&self) -> Option<PartialDiagnosis> {
        let own = self.account.balancers.iter().filter(|balancer| self.names.owns(&balancer.tags));
        let (before, main): (Vec<_>, Vec<_>) = own.partition(|it| self.names.is_frontend(&it.tags));
        let [first, second] = main.first_chunk().or(before.first_chunk())?;
        let problem =
            format!("the load balancers {} and {} both have its tags", first.name, second.name);
        Some(PartialDiagnosis::new(
            Reason::ProvisioningFailed,
            problem,
            "Delete one of them, or take its tags off",
        ))
    }

    fn unseen_members(&self) -> Option<PartialDiagnosis> {
        let watched = format!("{}/", self.options.watch_namespace.as_ref()?);
        let mut keys =
            self.found.target_groups.iter().map(|group| self.names.resource(&group.tags));
        let key = keys.find(|key| !key.starts_with(&watched))?;
        let problem = format!(
            "its load balancer also serves {key}, which is outside the namespace that is watched"
        );
        Some(PartialDiagnosis::new(
            Reason::ProvisioningFailed,
            problem,
            "Run narthex-aws without --watch-namespace",
        ))
    }

    fn unapproved_deletion(&self) -> Option<PartialDiagnosis> {
        let balancer = self.found.balancer.as_ref()?;
        if !self.members.is_empty() || self.approves(balancer) {
            return None;
        }
        let disowned = self.leavers.iter().find(|(.., why)| *why == Departure::Disowned);
        let why = match disowned {
            Some((subject, ..)) => format!("{subject} no longer asks for it"),
            None if balancer.has_deletion_protection() => "it has deletion protection".into(),
            None if self.found.balancers().any(Balancer::has_deletion_protection) => {
                "the NLB before it has deletion protection".into()
            }
            None => return None,
        };
        let part = if balancer.is_borrowed { "its rules in " } else { "" };
        let problem =
            format!("{part}the load balancer {} would be deleted, but {why}", balancer.name);
        Some(approval_needed(balancer, &problem, "To let it go"))
    }

    /// Whether any of the stack's objects lets this load balancer go.
    pub(super) fn approves(&self, balancer: &Balancer) -> bool {
        let members = self.members.iter().map(|member| member.meta);
        let mut all = members.chain(self.leavers.iter().map(|(_, meta, _)| meta));
        all.any(|meta| meta.approval.as_ref() == Some(&balancer.dns_name))
    }

    /// What keeps the stack from giving up this load balancer for another, if anything does.
    pub(super) fn obstacle_to_leaving(
        &self,
        old: &Balancer,
        problem: String,
        undo: &str,
    ) -> Option<PartialDiagnosis> {
        match (self.approves(old), self.has_held()) {
            (true, false) => None,
            (true, true) => {
                let fix = "Mend the group's other members, whose rules would be lost";
                Some(PartialDiagnosis::new(Reason::ApprovalNeeded, problem, fix))
            }
            _ => Some(approval_needed(old, &problem, &format!("{undo}. Or, to have it replaced"))),
        }
    }
}

pub(super) fn approval_needed(
    balancer: &Balancer,
    problem: &str,
    purpose: &str,
) -> PartialDiagnosis {
    PartialDiagnosis::new(
        Reason::ApprovalNeeded,
        problem,
        format!("{purpose}, add the annotation {APPROVAL}: {}", balancer.dns_name),
    )
}
