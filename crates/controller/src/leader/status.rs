//! Writes addresses to the status of Ingresses.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::Ingress;
use kube::api::{ApiResource, DynamicObject, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use narthex_model::ObjectName;
use serde_json::json;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep};

use super::Views;
use super::addresses::{Address, Lookup, sibling_selector};
use crate::sync::View;
use crate::{CallError, Controller, call};

/// A hundred Ingresses a second at most.
const BATCH: usize = 20;
const PAUSE: Duration = Duration::from_millis(200);
/// Long enough for the watch to show a write, and it keeps one Ingress from taking every turn.
const REST: Duration = Duration::from_secs(2);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(10);

pub(super) async fn run(client: &Client, mut views: Views, mut lookups: Receiver<Lookup>) {
    let mut resting = HashMap::<ObjectName, Instant>::new();
    loop {
        let addresses = lookups.borrow_and_update().addresses.clone();
        // An empty status makes external-dns delete the records, so no lookup may cause one.
        let view = views.borrow_and_update().clone().filter(|_| !addresses.is_empty());
        resting.retain(|_, until| *until > Instant::now());
        let due = view.iter().flat_map(|view| differing(view, &addresses));
        let due: Vec<_> = due.filter(|name| !resting.contains_key(name)).take(BATCH).collect();

        let outcomes = join_all(due.iter().map(|name| write(client, name, &addresses))).await;
        for (name, outcome) in due.into_iter().zip(outcomes) {
            let rest = match outcome {
                // Changed or deleted meanwhile.
                Err(error) if !error.has_code(409) && !error.has_code(404) => {
                    tracing::warn!("cannot write the status of Ingress {name}: {error}");
                    REST_AFTER_FAILURE
                }
                _ => REST,
            };
            resting.insert(name.clone(), Instant::now() + rest);
        }
        drop(view);

        sleep(PAUSE).await;
        if resting.is_empty() {
            tokio::select! {
                Ok(()) = views.changed() => {}
                Ok(()) = lookups.changed() => {}
                else => return,
            }
        }
    }
}

/// For `--update-status-on-shutdown`.
pub(super) async fn clear_if_last(controller: &Controller, views: &Views) {
    let Controller { client, pod, .. } = controller;
    let Some(view) = views.borrow().clone() else { return };
    let clear = async {
        let siblings = ListParams::default().labels(&sibling_selector(controller).await?);
        let pods =
            call(Api::<Pod>::namespaced(client.clone(), pod.namespace()).list(&siblings)).await?;
        if pods.iter().all(|sibling| sibling.name_any() == pod.name()) {
            for names in differing(&view, &[]).collect::<Vec<_>>().chunks(BATCH) {
                let outcomes = join_all(names.iter().map(|name| write(client, name, &[]))).await;
                outcomes.into_iter().try_for_each(|outcome| outcome)?;
            }
        }
        Ok::<_, CallError>(())
    };
    if let Err(error) = clear.await {
        tracing::warn!("cannot empty the status of Ingresses: {error}");
    }
}

fn differing<'a>(view: &'a View, addresses: &'a [Address]) -> impl Iterator<Item = &'a ObjectName> {
    let ingresses = view.ingresses.iter().filter(move |(_, state)| state.addresses != addresses);
    ingresses.map(|(name, _)| name).filter(|name| view.compiled.serves(name))
}

/// RBAC allows only an update, and an update of status also stores the labels and annotations that
/// it is sent. So it is made on a fresh copy, kept as JSON so that no field can be lost.
async fn write(client: &Client, name: &ObjectName, addresses: &[Address]) -> Result<(), CallError> {
    let resource = ApiResource::erase::<Ingress>(&());
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), name.namespace(), &resource);
    let mut ingress = call(api.get(name.name())).await?;
    let status = json!({"loadBalancer": {"ingress": addresses}});
    if let Some(fields) = ingress.data.as_object_mut()
        && fields.insert("status".into(), status.clone()) != Some(status)
    {
        call(api.replace_status(name.name(), &PostParams::default(), &ingress)).await?;
    }
    Ok(())
}
