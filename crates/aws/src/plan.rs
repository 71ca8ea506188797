//! `narthex-aws plan`: the steps that the controller would take now. It only reads.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, bail};
use narthex_compile::AWS_CLAIMS;
use narthex_compile::spec::StackId;
use narthex_model::{Diagnosis, ObjectName};
use tokio::time::timeout;

use crate::cluster::Stack;
use crate::desired::{StackInput, certificates};
use crate::diff::{AwsChange, Change, ClusterChange, Step};
use crate::leftovers;
use crate::naming::BINDING_FINALIZER;
use crate::options::Options;
use crate::resources::{Binding, TargetGroup, is_new};
use crate::run::{Provisioner, Survey};
use crate::targets::{HealthByTarget, Network, gates, resolve_bindings};

const LOAD_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Plan {
    /// Each section is a heading and its lines.
    sections: Vec<(String, Vec<String>)>,
    diagnoses: BTreeSet<Diagnosis>,
    /// The lines so far that concern security groups.
    for_security_groups: BTreeSet<String>,
    /// These two are as they would be after the stacks' steps.
    bindings: BTreeMap<ObjectName, Binding>,
    target_groups: Vec<TargetGroup>,
    /// The writes by which any run keeps itself going. They do not count as changes.
    upkeep: Vec<String>,
}

impl Plan {
    pub(crate) async fn of(provisioner: &Provisioner) -> anyhow::Result<Self> {
        let Provisioner { options, reflector, .. } = provisioner;
        tokio::select! {
            () = provisioner.follow() => {}
            loaded = timeout(LOAD_TIMEOUT, reflector.loaded()) => loaded.context("cannot list the cluster's objects")?,
        }
        provisioner.find_vpc().await?;
        let inventory = reflector.objects().inventory(options);
        let mut survey = Survey::new(provisioner);
        survey.read_account().await?;
        let mut plan = Self {
            bindings: reflector.objects().bindings.clone(),
            target_groups: survey.account().target_groups.clone(),
            upkeep: upkeep(options, &inventory.unmarked),
            ..Self::default()
        };
        for stack in &inventory.stacks {
            plan.add_stack(provisioner, &mut survey, stack).await?;
        }
        let mut shared = plan.add_targets(provisioner, &survey).await?;
        shared.extend(
            leftovers::diff(options, survey.account(), &inventory, &reflector.objects()).steps,
        );
        plan.add("Shared security groups".into(), &shared, &[]);
        plan.diagnoses.extend(leftovers::orphans(options, survey.account(), &inventory));
        plan.diagnoses.extend(inventory.diagnoses);
        Ok(plan)
    }

    async fn add_stack(
        &mut self,
        provisioner: &Provisioner,
        survey: &mut Survey<'_>,
        stack: &Stack,
    ) -> anyhow::Result<()> {
        let heading = match &stack.id {
            StackId::Group(name) => format!("Group {name}"),
            StackId::Ingress(name) => format!("Ingress {name}"),
            StackId::Service(name) => format!("Service {name}"),
        };
        let (found, mut lookups) = survey.stack(stack, false).await.context(heading.clone())?;
        if let Some(Err(why)) = &lookups.certificates
            && certificates::must_be_found(stack)
        {
            bail!("cannot look for the certificates of {heading} in ACM: {why}");
        }
        lookups.expects_issue = true;
        let account = survey.account();
        let input = StackInput {
            options: &provisioner.options,
            account,
            lookups: &lookups,
            stack,
            found: &found,
        };
        let desired = input.desired(&[]);
        let diff = input.diff(&desired);
        diff.steps.iter().for_each(|step| self.foresee(step));
        self.add(heading.clone(), &diff.steps, &diff.later);
        if desired.is_moving {
            self.sections
                .push((heading, vec!["then make it anew on its other load balancer".into()]));
        }
        self.diagnoses.extend(desired.diagnoses);
        Ok(())
    }

    /// Takes the step on the copies from which targets are worked out.
    fn foresee(&mut self, step: &Step) {
        match &step.change {
            Change::Aws(AwsChange::CreateTargetGroup(group)) => {
                self.target_groups.push(group.clone())
            }
            Change::Aws(AwsChange::DeleteTargetGroup(id)) => {
                self.target_groups.retain(|it| it.id != *id)
            }
            Change::Cluster(ClusterChange::CreateBinding(new)) => {
                let mut new = new.clone();
                new.meta.finalizers.push(BINDING_FINALIZER.into());
                self.bindings.insert(new.name.clone(), new);
            }
            Change::Cluster(ClusterChange::UpdateBinding(new)) => {
                self.bindings.entry(new.name.clone()).and_modify(|old| old.spec = new.spec.clone());
            }
            Change::Cluster(ClusterChange::DeleteBinding(name)) => {
                self.bindings.entry(name.clone()).and_modify(|old| old.meta.is_deleting = true);
            }
            _ => {}
        }
    }

    /// Returns the steps for the targets' security groups.
    async fn add_targets(
        &mut self,
        provisioner: &Provisioner,
        survey: &Survey<'_>,
    ) -> anyhow::Result<Vec<Step>> {
        let Provisioner { options, reflector, aws, .. } = provisioner;
        let account = survey.account();
        let all = resolve_bindings(
            self.bindings.values(),
            &reflector.objects(),
            options,
            &self.target_groups,
        );
        let mut health = BTreeMap::new();
        for resolved in &all {
            let mut found = HealthByTarget::new();
            if let Some(group) = resolved.group.as_ref().filter(|group| !is_new(&group.id)) {
                let context = || format!("cannot read the targets of {}", group.name);
                found = aws.targets(&group.id).await.with_context(context)?;
            }
            self.add(
                resolved.binding.subject().to_string(),
                &resolved.diff(&found, &account.vpc),
                &[],
            );
            self.diagnoses.extend(resolved.diagnosis.clone());
            health.insert(&resolved.binding.name, (resolved, found));
        }
        let known =
            |name: &ObjectName| health.get(name).map(|(resolved, found)| (*resolved, found));
        self.add("Pods".into(), &gates(&reflector.objects(), options, known).steps, &[]);

        let interfaces = &aws.interfaces().await.context("cannot list network interfaces")?;
        let network = Network {
            options,
            vpc: &account.vpc,
            interfaces,
            security_groups: &account.security_groups,
        };
        let (batches, diagnoses) = network.diff(&all);
        self.diagnoses.extend(diagnoses);
        Ok(batches.into_iter().flat_map(|(_, steps)| steps).collect())
    }

    pub(crate) fn changes(&self) -> usize {
        self.sections.iter().map(|(_, lines)| lines.len()).sum()
    }

    pub(crate) fn print(&self, out: &mut impl Write) -> std::io::Result<()> {
        for (heading, lines) in &self.sections {
            writeln!(out, "{heading}\n  {}\n", lines.join("\n  "))?;
        }
        for diagnosis in &self.diagnoses {
            writeln!(out, "{diagnosis}\n")?;
        }
        writeln!(out, "For its own upkeep, a run also writes\n  {}\n", self.upkeep.join("\n  "))?;
        match self.changes() {
            0 => writeln!(out, "No changes."),
            1 => writeln!(out, "1 change."),
            count => writeln!(out, "{count} changes."),
        }
    }

    fn add(&mut self, heading: String, steps: &[Step], later: &[Step]) {
        use AwsChange::{CreateSecurityGroup, Revoke, Tag, Untag};
        let mut lines = Vec::new();
        for step in steps {
            // Each stack that needs the shared security group asks for it, and the first makes it.
            let may_repeat = matches!(
                step.change,
                Change::Aws(CreateSecurityGroup(_) | Revoke(..) | Tag(..) | Untag(..))
            );
            if !may_repeat || self.for_security_groups.insert(step.to_string()) {
                lines.push(step.to_string());
            }
        }
        lines.extend(later.iter().map(|step| format!("once the load balancer is active, {step}")));
        if !lines.is_empty() {
            self.sections.push((heading, lines));
        }
    }
}

fn upkeep(options: &Options, unmarked: &[String]) -> Vec<String> {
    let mut all = vec!["an Event for each diagnosis".to_owned()];
    for class in unmarked {
        all.push(format!("the annotation {AWS_CLAIMS} of IngressClass {class}, which keeps narthex's proxy off it"));
    }
    if options.enable_leader_election {
        all.push(format!("the Lease {}", options.leader_election_id));
    }
    if let Some(name) = &options.webhook_name {
        all.push(format!("the Secret and the caBundle of the webhook {name}"));
    }
    all
}
