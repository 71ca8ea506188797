//! Opens a pod's readiness gates once it has passed its health checks. They then stay open.

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{Patch, PatchParams};
use narthex_model::{HealthByBackend, ObjectName, State};
use serde_json::Value;

use super::Inputs;
use super::throttle::WriteThrottle;
use crate::leader_input::{Gated, LeaderInput};
use crate::replica::call;
use crate::state::ControllerState;

/// Why a gate is shut, by AWS's code and in words. `None` opens it.
type Verdict = Option<(&'static str, String)>;

pub(super) async fn run(state: &ControllerState, mut inputs: Inputs) {
    let mut throttle = WriteThrottle::new("write the status of Pod");
    let mut observed = state.observed.subscribe();
    let write = async |name: &ObjectName, change: &Value| {
        let pods = Api::<Pod>::namespaced(state.client.clone(), name.namespace());
        call(pods.patch_status(name.name(), &PatchParams::default(), &Patch::Strategic(change)))
            .await
            .map(drop)
    };
    loop {
        let input = inputs.borrow_and_update().clone();
        let health = observed.borrow_and_update().health.clone();
        let due =
            input.iter().flat_map(|input| {
                input.statuses.pods.iter().filter_map(|(name, pod)| {
                    Some((name.clone(), change(name, pod, input, &health)?))
                })
            });
        if !throttle.turn(due, &write).await {
            tokio::select! {
                Ok(()) = inputs.changed() => {}
                Ok(()) = observed.changed() => {}
                else => return,
            }
        }
    }
}

fn change(
    name: &ObjectName,
    pod: &Gated,
    input: &LeaderInput,
    health_by_backend: &HealthByBackend,
) -> Option<Value> {
    let verdict = judge(name, pod, input, health_by_backend);
    pod.patch(|gate| {
        // Beside narthex-aws, any other gate is likely to be its own.
        let is_ours = || input.compiled.gates().any(|own| own.condition() == gate);
        if !input.statuses.claimed.is_empty() && !is_ours() {
            return None;
        }
        let verdict = match &verdict {
            Some(verdict) => verdict.clone(),
            // A generated gate outlives its target group, and nothing else would ever open it.
            None if gate.contains("/k8s-") => None,
            None => return None,
        };
        Some(verdict.map_or(Ok(()), |(reason, message)| Err((reason.into(), message))))
    })
}

/// `None` if the pod is behind no target group.
fn judge(
    name: &ObjectName,
    pod: &Gated,
    input: &LeaderInput,
    health_by_backend: &HealthByBackend,
) -> Option<Verdict> {
    let checks = &input.compiled.snapshot.as_ref()?.checks;
    let mut gates = input.compiled.gates().filter(|gate| gate.covers(name, &pod.labels)).peekable();
    gates.peek()?;
    let verdicts = Vec::from_iter(gates.filter_map(|gate| {
        let target = checks
            .get(&gate.backend)?
            .targets
            .iter()
            .find(|target| target.name.as_ref() == Some(name))?;
        let health = health_by_backend
            .get(&gate.backend)
            .and_then(|backend| backend.targets.get(&target.address));
        let health = health.cloned().unwrap_or_default();
        Some(match health.state {
            State::Healthy => None,
            State::Initial => {
                Some(("Elb.InitialHealthChecking", "It has not passed a health check yet".into()))
            }
            State::Unhealthy => {
                Some(("Target.FailedHealthChecks", health.fault.unwrap_or_default()))
            }
        })
    }));
    if verdicts.is_empty() {
        let why = "It is checked once its containers are ready";
        return Some(Some(("Target.NotRegistered", why.into())));
    }
    Some(verdicts.into_iter().flatten().next())
}
