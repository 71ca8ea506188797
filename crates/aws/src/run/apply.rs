//! Takes steps, in order, until one fails that the rest rely on.

use narthex_controller::parts::CallError;
use narthex_model::{Reason, Subject};

use super::World;
use crate::aws::{Failure, Made};
use crate::cluster::write;
use crate::diagnosis::Problem;
use crate::diff::{Change, ClusterChange, Step};

/// A step that failed, and who is held for it.
pub(super) type Failed = (Failure, Option<Subject>);

impl World {
    pub(super) async fn apply(&self, steps: &[Step]) -> Vec<Failed> {
        let mut made = Made::default();
        let mut failed = Vec::new();
        for step in steps {
            match self.take(step, &mut made).await {
                Ok(()) => {}
                Err(failure) if step.is_incidental() => failed.push((failure, None)),
                Err(failure) => {
                    let owner = step.owner.clone().filter(|_| failure.is_rejection());
                    failed.push((failure, owner));
                    break;
                }
            }
        }
        failed
    }

    async fn take(&self, step: &Step, made: &mut Made) -> Result<(), Failure> {
        let outcome = match &step.change {
            Change::Aws(change) => self.aws.write(change, made).await,
            Change::Cluster(change) => self.write(change, made).await.map_err(Failure::from),
        };
        outcome.map(|()| tracing::info!("done: {step}")).map_err(|failure| failure.during(step))
    }

    async fn write(&self, change: &ClusterChange, made: &Made) -> Result<(), CallError> {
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
                    address.as_ref().map(|name| made.id(name)).as_deref(),
                )
                .await
            }
            ClusterChange::CreateBinding(binding) => {
                write::create_binding(client, &binding.with_ids(|id| made.id(id))).await
            }
            ClusterChange::UpdateBinding(binding) => {
                write::update_binding(client, &binding.with_ids(|id| made.id(id))).await
            }
            ClusterChange::DeleteBinding(name) => write::delete_binding(client, name).await,
            ClusterChange::SetGates(pod, patch) => {
                write::patch_pod_status(client, pod, patch).await
            }
        }
    }
}

impl From<&Failure> for Problem {
    fn from(failure: &Failure) -> Self {
        let fix = match failure.is_rejection() {
            true => "Change what the answer objects to",
            false => {
                "It is tried again. If this lasts, look at narthex-aws's rights and its network"
            }
        };
        Self::new(Reason::ProvisioningFailed, failure.to_string(), fix)
    }
}
