//! Opens a pod's readiness gates once it has passed its health checks. They then stay open.

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{Patch, PatchParams};
use narthex_model::{HealthByBackend, ObjectName, State};
use serde_json::Value;

use super::Views;
use super::throttle::WriteThrottle;
use crate::view::{Gated, LeaderInput};
use crate::{Controller, call};

/// Why a gate is shut, by AWS's code and in words. `None` opens it.
type Verdict = Option<(&'static str, String)>;

pub(super) async fn run(controller: &Controller, mut views: Views) {
    let mut pace = WriteThrottle::new("write the status of Pod");
    let mut observed = controller.observed.subscribe();
    let write = async |name: &ObjectName, change: &Value| {
        let pods = Api::<Pod>::namespaced(controller.client.clone(), name.namespace());
        call(pods.patch_status(name.name(), &PatchParams::default(), &Patch::Strategic(change)))
            .await
            .map(drop)
    };
    loop {
        let view = views.borrow_and_update().clone();
        let standings = observed.borrow_and_update().standings.clone();
        let due = view.iter().flat_map(|view| {
            view.facts.pods.iter().filter_map(|(name, pod)| {
                Some((name.clone(), change(name, pod, view, &standings)?))
            })
        });
        if !pace.turn(due, &write).await {
            tokio::select! {
                Ok(()) = views.changed() => {}
                Ok(()) = observed.changed() => {}
                else => return,
            }
        }
    }
}

fn change(
    name: &ObjectName,
    pod: &Gated,
    view: &LeaderInput,
    standings: &HealthByBackend,
) -> Option<Value> {
    let verdict = judge(name, pod, view, standings);
    pod.patch(|gate| {
        // Beside narthex-aws, any other gate is likely to be its own.
        let is_ours = || view.compiled.gates().any(|own| own.condition() == gate);
        (view.facts.claimed.is_empty() || is_ours()).then_some(())?;
        // A generated gate outlives its target group, and nothing else would ever open it.
        let verdict = verdict.clone().or(gate.contains("/k8s-").then_some(None))?;
        Some(verdict.map_or(Ok(()), |(reason, message)| Err((reason.into(), message))))
    })
}

/// `None` if the pod is behind no target group.
fn judge(
    name: &ObjectName,
    pod: &Gated,
    view: &LeaderInput,
    standings: &HealthByBackend,
) -> Option<Verdict> {
    let checks = &view.compiled.snapshot.as_ref()?.checks;
    let mut gates = view.compiled.gates().filter(|gate| gate.covers(name, &pod.labels)).peekable();
    gates.peek()?;
    let verdicts = Vec::from_iter(gates.filter_map(|gate| {
        let target = checks
            .get(&gate.backend)?
            .targets
            .iter()
            .find(|target| target.name.as_ref() == Some(name))?;
        let health =
            standings.get(&gate.backend).and_then(|standing| standing.targets.get(&target.address));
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
    Some(match verdicts.is_empty() {
        true => {
            Some(("Target.NotRegistered", "It is checked once its containers are ready".into()))
        }
        false => verdicts.into_iter().flatten().next(),
    })
}
