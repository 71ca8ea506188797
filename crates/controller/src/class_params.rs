use std::borrow::Cow;

use k8s_openapi::ClusterResourceScope;
use kube::Resource;
use kube::api::ObjectMeta;
use narthex_compile::IngressClassParams;

/// Lets kube watch the custom resource.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(transparent)]
pub struct ClassParams(pub IngressClassParams);

impl Resource for ClassParams {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "IngressClassParams".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "elbv2.k8s.aws".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1beta1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "ingressclassparams".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.metadata
    }
}
