//! Takes steps, in order, until one fails that the rest rely on.

use narthex_controller::parts::CallError;
use narthex_model::{Reason, Subject};

use super::Provisioner;
use crate::aws::{CreatedIds, Failure};
use crate::cluster::write;
use crate::diagnosis::PartialDiagnosis;
use crate::diff::{Change, ClusterChange, Step};

/// A step that failed, and who is held for it.
pub(super) type Failed = (Failure, Option<Subject>);

impl Provisioner {
    pub(super) async fn apply(&self, steps: &[Step]) -> Vec<Failed> {
        let mut created = CreatedIds::default();
        let mut failed = Vec::new();
        for step in steps {
            match self.take(step, &mut created).await {
                Ok(()) => {}
                Err(failure) if step.is_incidental() => failed.push((failure, None)),
                Err(failure) => {
                    let owner = if failure.is_rejection() { step.owner.clone() } else { None };
                    failed.push((failure, owner));
                    break;
                }
            }
        }
        failed
    }

    async fn take(&self, step: &Step, created: &mut CreatedIds) -> Result<(), Failure> {
        let outcome = match &step.change {
            Change::Aws(change) => self.aws.write(change, created).await,
            Change::Cluster(change) => self.write(change, created).await.map_err(Failure::from),
        };
        outcome.map_err(|failure| failure.during(step))?;
        tracing::info!("done: {step}");
        Ok(())
    }

    async fn write(&self, change: &ClusterChange, created: &CreatedIds) -> Result<(), CallError> {
        let client = &self.replica.client;
        match change {
            ClusterChange::AddFinalizer(subject, name) => {
                write::add_finalizer(client, subject, name).await
            }
            ClusterChange::RemoveFinalizer(subject, name) => {
                write::remove_finalizer(client, subject, name).await
            }
            ClusterChange::Publish(subject, address) => {
                write::publish(
                    client,
                    subject,
                    address.as_ref().map(|name| created.id(name)).as_deref(),
                )
                .await
            }
            ClusterChange::CreateBinding(binding) => {
                write::create_binding(client, &binding.with_ids(|id| created.id(id))).await
            }
            ClusterChange::UpdateBinding(binding) => {
                write::update_binding(client, &binding.with_ids(|id| created.id(id))).await
            }
            ClusterChange::DeleteBinding(name) => write::delete_binding(client, name).await,
            ClusterChange::SetGates(pod, patch) => {
                write::patch_pod_status(client, pod, patch).await
            }
        }
    }
}

impl From<&Failure> for PartialDiagnosis {
    fn from(failure: &Failure) -> Self {
        let fix = if failure.is_rejection() {
            "Change what the answer objects to"
        } else {
            "It is tried again. If this lasts, look at narthex-aws's rights and its network"
        };
        Self::new(Reason::ProvisioningFailed, failure.to_string(), fix)
    }
}
