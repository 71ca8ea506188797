//! Writes to the cluster. Each is made on a fresh copy, so that no field is lost.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::{Ingress, IngressClass};
use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use narthex_compile::AWS_CLAIMS;
use narthex_controller::parts::{CallError, call};
use narthex_model::{ObjectKind, ObjectName, Subject};
use serde_json::{Value, json};

use crate::naming::BINDING_FINALIZER;
use crate::resources::{BINDING_KIND, Binding, binding_resource};

type WriteResult = Result<(), CallError>;

pub(crate) async fn claim(client: &Client, class: &str, claims: &BTreeSet<String>) -> WriteResult {
    let list = Vec::from_iter(claims.iter().cloned()).join(",");
    let patch = Patch::Merge(json!({"metadata": {"annotations": {AWS_CLAIMS: list}}}));
    call(Api::<IngressClass>::all(client.clone()).patch(class, &PatchParams::default(), &patch))
        .await
        .map(drop)
}

/// It fails if the object is gone, as nothing would then clean up what is about to be made.
pub(crate) async fn add_finalizer(
    client: &Client,
    subject: &Subject,
    finalizer: &str,
) -> WriteResult {
    let add = |object: &mut DynamicObject| {
        if object.finalizers().iter().all(|name| name != finalizer) {
            object.finalizers_mut().push(finalizer.into());
        }
    };
    edit(client, subject, None, add).await
}

pub(crate) async fn remove_finalizer(
    client: &Client,
    subject: &Subject,
    finalizer: &str,
) -> WriteResult {
    let remove = |object: &mut DynamicObject| {
        if let Some(finalizers) = &mut object.metadata.finalizers {
            finalizers.retain(|name| name != finalizer);
        }
    };
    ignoring(404, edit(client, subject, None, remove).await)
}

pub(crate) async fn publish(
    client: &Client,
    subject: &Subject,
    addresses: &[String],
) -> WriteResult {
    let entries = Vec::from_iter(addresses.iter().map(|name| json!({"hostname": name})));
    let set = |object: &mut DynamicObject| {
        object.data["status"]["loadBalancer"] = json!({"ingress": entries})
    };
    edit(client, subject, Some("status"), set).await
}

pub(crate) async fn create_binding(client: &Client, binding: &Binding) -> WriteResult {
    let (api, resource) = api(client, &binding.subject());
    let mut object =
        DynamicObject::new(binding.name.name(), &resource).data(json!({"spec": binding.spec}));
    object.metadata.labels = Some(binding.labels.clone());
    object.metadata.finalizers = Some(vec![BINDING_FINALIZER.into()]);
    call(api.create(&PostParams::default(), &object)).await.map(drop)
}

pub(crate) async fn update_binding(client: &Client, binding: &Binding) -> WriteResult {
    edit(client, &binding.subject(), None, |object| object.data["spec"] = json!(binding.spec)).await
}

pub(crate) async fn delete_binding(client: &Client, name: &ObjectName) -> WriteResult {
    let (api, _) = api(client, &Subject::Object(BINDING_KIND.named(name.clone())));
    ignoring(404, call(api.delete(name.name(), &DeleteParams::default())).await.map(drop))
}

pub(crate) async fn patch_pod_status(
    client: &Client,
    name: &ObjectName,
    patch: &Value,
) -> WriteResult {
    let pods = Api::<Pod>::namespaced(client.clone(), name.namespace());
    let params = PatchParams::default();
    ignoring(
        404,
        call(pods.patch_status(name.name(), &params, &Patch::Strategic(patch))).await.map(drop),
    )
}

/// The write carries the version that was read, so it fails if another came between.
async fn edit(
    client: &Client,
    subject: &Subject,
    part: Option<&str>,
    change: impl Fn(&mut DynamicObject),
) -> WriteResult {
    let (api, _) = api(client, subject);
    let name = subject.name().map_or("", ObjectName::name);
    let old = call(api.get(name)).await?;
    let mut new = old.clone();
    let params = PostParams::default();
    change(&mut new);
    match part {
        _ if new == old => Ok(()),
        Some(part) => call(api.replace_subresource(part, name, &params, &new)).await.map(drop),
        None => call(api.replace(name, &params, &new)).await.map(drop),
    }
}

fn api(client: &Client, subject: &Subject) -> (Api<DynamicObject>, ApiResource) {
    let resource = match subject.kind_and_name() {
        Some((ObjectKind::INGRESS, _)) => ApiResource::erase::<Ingress>(&()),
        Some((ObjectKind::SERVICE, _)) => ApiResource::erase::<Service>(&()),
        _ => binding_resource(),
    };
    let namespace = subject.name().map_or("", ObjectName::namespace);
    (Api::namespaced_with(client.clone(), namespace, &resource), resource)
}

fn ignoring(code: u16, outcome: WriteResult) -> WriteResult {
    outcome.or_else(|error| if error.has_code(code) { Ok(()) } else { Err(error) })
}
