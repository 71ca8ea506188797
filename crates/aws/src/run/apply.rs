//! Takes steps, in order, until one fails that the rest rely on.

use narthex_controller::parts::CallError;
use narthex_model::Subject;

use super::Provisioner;
use crate::aws::{CreatedIds, Failure};
use crate::cluster::write;
use crate::diff::{Change, ClusterChange, Step};

/// A step that failed, and who is held for it.
pub(super) type Failed = (Failure, Option<Subject>);

/// What came of a list of steps.
#[derive(Default)]
pub(super) struct Applied<'a> {
    pub(super) done: Vec<&'a Step>,
    pub(super) created: CreatedIds,
    pub(super) failed: Vec<Failed>,
}

impl Provisioner {
    pub(super) async fn apply<'a>(&self, steps: &'a [Step]) -> Applied<'a> {
        let mut applied = Applied::default();
        for step in steps {
            match self.take(step, &mut applied.created).await {
                Ok(()) => applied.done.push(step),
                Err(failure) if step.is_incidental() => applied.failed.push((failure, None)),
                Err(failure) => {
                    let owner = if failure.is_rejection() { step.owner.clone() } else { None };
                    applied.failed.push((failure, owner));
                    break;
                }
            }
        }
        applied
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
            ClusterChange::Publish(subject, addresses) => {
                let addresses = Vec::from_iter(addresses.iter().map(|name| created.id(name)));
                write::publish(client, subject, &addresses).await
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
