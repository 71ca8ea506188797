//! The key by which replicas know each other. narthex makes it, so that a chart renders the same
//! every time, and holds no secret.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Api, Client};
use narthex_compile::PEER_KEY;
use narthex_model::ObjectName;

use crate::replica::{CallError, call};

/// Reinstalling, or a sync by Argo CD, can empty the Secret at any time.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// Every replica does this, and all end up with the key of the first to write one.
pub(crate) async fn keep(client: &Client, name: &ObjectName) {
    let api = Api::<Secret>::namespaced(client.clone(), name.namespace());
    let mut is_failing = false;
    loop {
        let error = fill(&api, name.name()).await.err().filter(|error| !error.has_code(409));
        if let Some(error) = &error
            && !is_failing
        {
            tracing::warn!(
                "cannot make sure that Secret {name} has a key, which needs the rights get and update, and will keep trying: {error}"
            );
        }
        is_failing = error.is_some();
        tokio::time::sleep(if is_failing { RETRY_PAUSE } else { UPKEEP_INTERVAL }).await;
    }
}

async fn fill(api: &Api<Secret>, name: &str) -> Result<(), CallError> {
    let mut secret = call(api.get(name)).await?;
    let data = secret.data.get_or_insert_default();
    if !data.contains_key(PEER_KEY) {
        data.insert(PEER_KEY.into(), ByteString(rand::random::<[u8; 32]>().into()));
        call(api.replace(name, &PostParams::default(), &secret)).await?;
    }
    Ok(())
}
