//! The Helm chart, rendered without a cluster, and what a test takes from it.

use std::process::Command;

use serde_json::{Value, json};

use super::{Lab, ROOT, eventually, output_of};

/// The chart's objects for the release `edge/narthex`, or else Helm's error.
pub(crate) fn render_chart(values: &str) -> Result<Vec<Value>, String> {
    let arguments = [
        "template",
        "narthex",
        "deploy/chart",
        "--namespace=edge",
        "--kube-version=1.24.0",
        "--set",
        values,
    ];
    let manifest = output_of(Command::new("helm").current_dir(ROOT).args(arguments))?;
    Ok(serde_saphyr::from_multiple(&manifest).unwrap())
}

impl Lab {
    /// Adds the roles of a chart with these values to the rights that narthex has.
    pub(crate) fn allow_as_the_chart_does(&self, values: &str) {
        for mut object in render_chart(&format!("{values},fullnameOverride=charted")).unwrap() {
            if object["subjects"].is_array() {
                object["subjects"] = json!([{"kind": "User", "name": "narthex"}]);
            }
            if object["apiVersion"] == "rbac.authorization.k8s.io/v1" {
                self.apply(object);
            }
        }
    }

    /// Waits until every CRD is served.
    pub(crate) fn wait_for_crds(&self) {
        let cluster = self.cluster();
        let installed = cluster.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
        for crd in installed["items"].as_array().unwrap() {
            let group = crd["spec"]["group"].as_str().unwrap();
            let plural = crd["spec"]["names"]["plural"].as_str().unwrap();
            let versions = crd["spec"]["versions"].as_array().unwrap();
            for version in versions.iter().filter(|version| version["served"] == true) {
                let api = format!("/apis/{group}/{}", version["name"].as_str().unwrap());
                eventually(&format!("{api} has {plural}"), || cluster.serves(&api, plural));
            }
        }
    }
}
