//! Reads the Secrets that Ingresses name. None is watched, so no right to list them is needed.

use k8s_openapi::api::core::v1 as core;
use kube::{Api, Client, ResourceExt};
use narthex_controller::parts::call;
use narthex_model::{ObjectName, Reason};

use crate::diagnosis::PartialDiagnosis;
use crate::naming::hash;
use crate::options::Options;
use crate::resources::Secret;

pub(crate) async fn read(
    client: &Client,
    options: &Options,
    name: &ObjectName,
) -> Result<Secret, PartialDiagnosis> {
    let api = Api::<core::Secret>::namespaced(client.clone(), name.namespace());
    let found = call(api.get(name.name())).await.map_err(|error| {
        if error.has_code(404) {
            return Secret::missing(name);
        }
        let fix = if error.has_code(403) {
            format!(
                "Let narthex-aws get it. With the chart, add {} to aws.secretNamespaces",
                name.namespace()
            )
        } else {
            "It is tried again".into()
        };
        PartialDiagnosis::new(
            Reason::ProvisioningFailed,
            format!("Secret {name} cannot be read ({error})"),
            fix,
        )
    })?;
    if let Some((key, value)) = &options.required_secrets_label
        && found.labels().get(key) != Some(value)
    {
        let problem = format!("Secret {name} lacks the label that --required-secrets-label names");
        return Err(PartialDiagnosis::new(
            Reason::InvalidSecret,
            problem,
            format!("Give it the label {key}={value}"),
        ));
    }
    let identity = [found.uid(), found.resource_version()].map(Option::unwrap_or_default);
    let data = found.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0));
    Ok(Secret { version: hash(&[&identity[0], &identity[1]]), data: data.collect() })
}
