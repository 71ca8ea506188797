//! Writes addresses to the status of Ingresses and NLB Services.

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::Ingress;
use kube::api::{ApiResource, DynamicObject, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use narthex_compile::ADDRESS_OF;
use narthex_model::{ObjectKind, Subject};
use serde_json::json;
use tokio::sync::watch::Receiver;

use super::Views;
use super::addresses::{Address, Lookup, sibling_selector};
use super::throttle::{BATCH, WriteThrottle};
use crate::view::LeaderInput;
use crate::{CallError, Controller, call};

struct Status {
    addresses: Vec<Address>,
    /// The load balancer that they are of, unless they are narthex's own.
    of: Option<String>,
}

pub(super) async fn run(client: &Client, mut views: Views, mut lookups: Receiver<Lookup>) {
    let mut pace = WriteThrottle::new("write the status of");
    loop {
        let addresses = lookups.borrow_and_update().addresses.clone();
        let view = views.borrow_and_update().clone();
        // An empty status makes external-dns delete the records, so no lookup may cause one.
        let shared = view
            .iter()
            .filter(|_| !addresses.is_empty())
            .flat_map(|view| differing(view, &addresses));
        let due = view.iter().flat_map(differing_fronts).chain(shared);
        if !pace.turn(due, async |subject, status| write(client, subject, status).await).await {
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
            for batch in differing(&view, &[]).collect::<Vec<_>>().chunks(BATCH) {
                let outcomes =
                    join_all(batch.iter().map(|(subject, status)| write(client, subject, status)))
                        .await;
                outcomes.into_iter().try_for_each(|outcome| outcome)?;
            }
        }
        Ok::<_, CallError>(())
    };
    if let Err(error) = clear.await {
        tracing::warn!("cannot empty the status of Ingresses: {error}");
    }
}

fn differing<'a>(
    view: &'a LeaderInput,
    addresses: &'a [Address],
) -> impl Iterator<Item = (Subject, Status)> {
    let ingresses = view.facts.ingresses.iter().filter(move |(name, published)| {
        published.addresses.as_deref() != Some(addresses) && view.compiled.shares_address(name)
    });
    ingresses.map(|(name, _)| {
        (Subject::ingress(name.clone()), Status { addresses: addresses.into(), of: None })
    })
}

fn differing_fronts(view: &LeaderInput) -> impl Iterator<Item = (Subject, Status)> {
    let fronts = view.compiled.fronts().iter().filter(|front| !front.addresses.is_empty());
    fronts.flat_map(move |front| {
        front.owners.iter().filter_map(move |owner| {
            let status =
                Status { addresses: Address::all(&front.addresses), of: Some(front.key.clone()) };
            let published = view.facts.of(owner)?;
            let is_current = *published.addresses.as_ref()? == status.addresses
                && published.address_of == status.of;
            (!is_current).then(|| (owner.clone(), status))
        })
    })
}

/// RBAC allows only an update, and an update of status also stores the labels and annotations that
/// it is sent. So it is made on a fresh copy, kept as JSON so that no field can be lost.
async fn write(
    client: &Client,
    subject: &Subject,
    Status { addresses, of }: &Status,
) -> Result<(), CallError> {
    let mut entries = Vec::from_iter(addresses.iter().map(|address| json!(address)));
    let (resource, name) = match subject.kind_and_name() {
        Some((ObjectKind::SERVICE, name)) => {
            // Without this, kube-proxy would take the address's traffic straight to the pods.
            entries
                .iter_mut()
                .filter(|entry| entry.get("ip").is_some())
                .for_each(|entry| entry["ipMode"] = json!("Proxy"));
            (ApiResource::erase::<Service>(&()), name)
        }
        Some((ObjectKind::INGRESS, name)) => (ApiResource::erase::<Ingress>(&()), name),
        _ => return Ok(()),
    };
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), name.namespace(), &resource);
    let old = call(api.get(name.name())).await?;
    let mut new = old.clone();
    match of {
        Some(key) => new.annotations_mut().insert(ADDRESS_OF.into(), key.clone()),
        None => new.metadata.annotations.as_mut().and_then(|all| all.remove(ADDRESS_OF)),
    };
    let status = new.data.as_object_mut().map(|fields| fields.entry("status").or_insert(json!({})));
    if let Some(status) = status.and_then(|status| status.as_object_mut()) {
        status.insert("loadBalancer".into(), json!({"ingress": entries}));
    }
    if new != old {
        call(api.replace_status(name.name(), &PostParams::default(), &new)).await?;
    }
    Ok(())
}
