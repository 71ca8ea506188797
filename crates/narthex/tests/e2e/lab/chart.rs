//! The Helm chart, rendered without a cluster.

use std::process::Command;

use serde_json::Value;

use super::{ROOT, output_of};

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
