//! `narthex-aws plan`: the steps that the controller would take now. It only reads.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, bail};
use narthex_compile::AWS_CLAIMS;
use narthex_compile::spec::StackId;
use narthex_model::Diagnosis;
use tokio::time::timeout;

use crate::desired::{StackInput, certificates};
use crate::diff::Step;
use crate::leftovers;
use crate::run::Provisioner;
use crate::targets::{HealthByTarget, Network, resolve_bindings};

const LOAD_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Plan {
    /// Each section is a heading and its lines.
    sections: Vec<(String, Vec<String>)>,
    diagnoses: BTreeSet<Diagnosis>,
    unmarked: Vec<String>,
}

impl Plan {
    pub(crate) async fn of(provisioner: &Provisioner) -> anyhow::Result<Self> {
        let Provisioner { options, reflector, aws, .. } = provisioner;
        tokio::select! {
            () = provisioner.follow() => {}
            loaded = timeout(LOAD_TIMEOUT, reflector.loaded()) => loaded.context("cannot list the cluster's objects")?,
        }
        provisioner.find_vpc().await?;
        let inventory = reflector.objects().inventory(options);
        let mut plan = Self::default();
        let account = &aws.account().await.context("cannot read what AWS has")?;
        let mut listed = None;
        for stack in &inventory.stacks {
            let heading = match &stack.id {
                StackId::Group(name) => format!("Group {name}"),
                StackId::Ingress(name) => format!("Ingress {name}"),
                StackId::Service(name) => format!("Service {name}"),
            };
            let found = aws.resources(&options.cluster_name, account, stack).await;
            let found =
                &found.with_context(|| format!("cannot read the resources of {heading}"))?;
            let mut certificates = None;
            if certificates::are_needed(stack, found) {
                certificates = Some(aws.cached_certificates(&mut listed).await);
            }
            if let Some(Err(why)) = certificates
                && certificates::must_be_found(stack)
            {
                bail!("cannot look for the certificates of {heading} in ACM: {why}");
            }
            let input = StackInput { options, account, certificates, stack, found };
            let desired = input.desired(&[]);
            plan.add(heading, &input.diff(&desired).steps);
            plan.diagnoses.extend(desired.diagnoses);
        }

        let all = resolve_bindings(&reflector.objects(), options, &account.target_groups);
        for resolved in &all {
            let found = match &resolved.group {
                Some(group) => aws
                    .targets(&group.id)
                    .await
                    .with_context(|| format!("cannot read the targets of {}", group.name))?,
                None => HealthByTarget::new(),
            };
            plan.add(resolved.binding.subject().to_string(), &resolved.diff(&found, &account.vpc));
            plan.diagnoses.extend(resolved.diagnosis.clone());
        }
        let interfaces = &aws.interfaces().await.context("cannot list network interfaces")?;
        let (batches, diagnoses) = Network {
            options,
            vpc: &account.vpc,
            interfaces,
            security_groups: &account.security_groups,
        }
        .diff(&all);
        let mut steps = Vec::from_iter(batches.into_iter().flat_map(|(_, steps)| steps));
        steps.extend(leftovers::diff(options, account, &inventory, &reflector.objects()).steps);
        plan.add("Shared security groups".into(), &steps);
        plan.diagnoses.extend(
            diagnoses
                .into_iter()
                .chain(leftovers::orphans(options, account, &inventory))
                .chain(inventory.diagnoses),
        );
        Ok(Self { unmarked: inventory.unmarked, ..plan })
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
        for class in &self.unmarked {
            writeln!(
                out,
                "IngressClass {class} gets the annotation {AWS_CLAIMS}, which keeps narthex's proxy off it."
            )?;
        }
        match self.changes() {
            0 => writeln!(out, "No changes."),
            1 => writeln!(out, "1 change."),
            count => writeln!(out, "{count} changes."),
        }
    }

    fn add(&mut self, heading: String, steps: &[Step]) {
        // Each stack that needs the shared security group asks for it, and the first makes it.
        let is_repeated =
            |step: &&Step| self.sections.iter().any(|(_, lines)| lines.contains(&step.to_string()));
        let lines =
            Vec::from_iter(steps.iter().filter(|step| !is_repeated(step)).map(Step::to_string));
        if !lines.is_empty() {
            self.sections.push((heading, lines));
        }
    }
}
