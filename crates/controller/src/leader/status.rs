//! Writes addresses to the status of Ingresses and NLB Services.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::Ingress;
use kube::api::{ApiResource, DynamicObject, ListParams, PostParams, TypeMeta};
use kube::{Api, Client, ResourceExt};
use narthex_compile::{ADDRESS_OF, StatusAddress};
use narthex_model::{Bind, ObjectKind, Subject};
use serde_json::json;
use tokio::sync::watch::Receiver;

use super::Inputs;
use super::addresses::{Lookup, sibling_selector};
use super::throttle::{BATCH, WriteThrottle};
use crate::address::Address;
use crate::leader_input::LeaderInput;
use crate::replica::{CallError, call};
use crate::state::ControllerState;

struct Status {
    addresses: Vec<Address>,
    /// The load balancer that they are of, unless they are narthex's own.
    of: Option<String>,
}

pub(super) async fn run(
    state: &ControllerState,
    mut inputs: Inputs,
    mut lookups: Receiver<Lookup>,
) {
    let mut throttle = WriteThrottle::new("write the status of");
    let mut observed = state.observed.subscribe();
    let client = &state.client;
    loop {
        let addresses = lookups.borrow_and_update().addresses.clone();
        let open_ports = observed.borrow_and_update().open_ports.clone();
        let input = inputs.borrow_and_update().clone();
        // An empty status makes external-dns delete the records, so no lookup may cause one.
        let shared = if addresses.is_empty() { None } else { Some(&addresses[..]) };
        let due = input.iter().flat_map(|input| differing(input, shared, &open_ports));
        if !throttle.turn(due, async |subject, status| write(client, subject, status).await).await {
            tokio::select! {
                Ok(()) = inputs.changed() => {}
                Ok(()) = lookups.changed() => {}
                Ok(_) = observed.wait_for(|observed| observed.open_ports != open_ports) => {}
                else => return,
            }
        }
    }
}

/// For `--update-status-on-shutdown`.
pub(super) async fn clear_if_last(state: &ControllerState, inputs: &Inputs) {
    let ControllerState { client, pod, .. } = state;
    let Some(input) = inputs.borrow().clone() else { return };
    let clear = async {
        let siblings = ListParams::default().labels(&sibling_selector(state).await?);
        let pods =
            call(Api::<Pod>::namespaced(client.clone(), pod.namespace()).list(&siblings)).await?;
        if pods.iter().all(|sibling| sibling.name_any() == pod.name()) {
            let shared = differing(&input, Some(&[]), &BTreeSet::new())
                .filter(|(_, status)| status.of.is_none())
                .collect::<Vec<_>>();
            for batch in shared.chunks(BATCH) {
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

/// The objects whose status is not what the compiler says. `shared` is narthex's own address, and
/// without it the objects that share it are left alone.
fn differing<'a>(
    input: &'a LeaderInput,
    shared: Option<&'a [Address]>,
    open_ports: &'a BTreeSet<Bind>,
) -> impl Iterator<Item = (Subject, Status)> {
    input.compiled.statuses(open_ports).filter_map(move |(subject, address)| {
        let published = input.statuses.of(&subject)?;
        let current = published.addresses.as_deref()?;
        let status = match address {
            StatusAddress::Shared if shared? == current => return None,
            StatusAddress::Shared => Status { addresses: shared?.into(), of: None },
            StatusAddress::LoadBalancer(balancer) => {
                let addresses =
                    Address::sorted(balancer.addresses.iter().map(|text| Address::new(text)));
                if addresses == current && published.address_of.as_ref() == Some(&balancer.key) {
                    return None;
                }
                Status { addresses, of: Some(balancer.key.clone()) }
            }
        };
        Some((subject, status))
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
            for entry in entries.iter_mut().filter(|entry| entry.get("ip").is_some()) {
                entry["ipMode"] = json!("Proxy");
            }
            (ApiResource::erase::<Service>(&()), name)
        }
        Some((ObjectKind::INGRESS, name)) => (ApiResource::erase::<Ingress>(&()), name),
        _ => return Ok(()),
    };
    // The items of a list do not name their kind.
    let types = TypeMeta { api_version: resource.api_version.clone(), kind: resource.kind.clone() };
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), name.namespace(), &resource);
    // A list of one needs no right to `get`. The chart withholds that right, as ingress-nginx's last
    // pod needs it to empty every status.
    let only = ListParams::default().fields(&format!("metadata.name={}", name.name()));
    let Some(old) = call(api.list(&only)).await?.items.pop() else { return Ok(()) };
    let old = DynamicObject { types: Some(types), ..old };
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
