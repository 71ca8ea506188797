use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;

use crate::replica::{CallError, call};
use crate::state::ControllerState;

pub(crate) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The zone of the node that this replica runs on. It waits for an API server that is down.
pub(crate) async fn own_zone(state: &ControllerState) -> Option<String> {
    loop {
        match look_up(state).await {
            Err(error) if !error.has_code(403) && !error.has_code(404) => {
                tokio::time::sleep(RETRY_PAUSE).await
            }
            outcome => break outcome.ok().flatten(),
        }
    }
}

async fn look_up(
    ControllerState { client, pod, .. }: &ControllerState,
) -> Result<Option<String>, CallError> {
    let pod = call(Api::<Pod>::namespaced(client.clone(), pod.namespace()).get(pod.name())).await?;
    let Some(node) = pod.spec.and_then(|spec| spec.node_name) else { return Ok(None) };
    let node = call(Api::<Node>::all(client.clone()).get(&node)).await?;
    Ok(node.metadata.labels.and_then(|mut labels| labels.remove(ZONE_LABEL)))
}
