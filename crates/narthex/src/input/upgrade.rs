//! A cluster as an upgrade would leave it, beside what the controller that it replaces makes of it now.

use std::path::PathBuf;

use anyhow::{Context, bail};
use narthex_compile::{Kind, Options};
use narthex_controller::{Changes, Reader};
use serde_json::Value;

use super::{CompiledInput, Documents, Input, InputArguments, Installation};
use crate::rule_files::with_rule_files;

/// The kinds in an upgrade's manifests that decide what the controller serves.
const APPLIED_KINDS: [Kind; 2] = [Kind::ConfigMap, Kind::IngressClass];
/// Objects that agree in these belong to one release of one chart.
const RELEASE_LABELS: [&str; 3] =
    ["app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by"];

pub(crate) struct Upgrade {
    /// It is `None` for a first install.
    pub(crate) replaced: Option<Replaced>,
}

/// The running workload that has the new one's name.
pub(crate) struct Replaced {
    pub(crate) installation: Installation,
    pub(crate) compilation: CompiledInput,
}

impl InputArguments {
    pub(crate) async fn of_upgrade(self, manifests: PathBuf) -> anyhow::Result<Input> {
        let documents = Documents::read(&[manifests])?;
        if let Some((file, mistake)) = documents.mistakes().next() {
            bail!("{}:{}: {}. {}", file.name, mistake.excerpt.line, mistake.problem, mistake.fix);
        }
        let mut workloads = documents
            .others()
            .filter_map(|(_, object)| Some((Installation::of((None, object))?, object)));
        let (Some((installation, workload)), None) = (workloads.next(), workloads.next()) else {
            bail!("the manifests of --upgrade must have exactly one workload that runs narthex");
        };
        let reader = Reader::new(self.kubeconfig.as_deref(), self.context.as_deref())?;

        let mut applied = documents.objects();
        applied.retain(|object| APPLIED_KINDS.contains(&object.kind()));
        // Helm deletes each class of the release that the new manifests lack.
        let deleted_classes = match release_selector(workload) {
            Some(selector) => reader.class_names(selector).await?,
            None => Vec::new(),
        };
        let options = self.as_it_runs(installation.options(&self.overrides)?);
        let reading =
            reader.compile(options.clone(), &Changes { applied, deleted_classes }).await?;
        let unlisted = reading.forbidden.iter().copied().collect();
        let compilation = CompiledInput::of_reading(options, reading)?;

        let replaced = self.replaced_by(&installation, &reader).await?;
        Ok(Input {
            documents: None,
            installations: vec![installation],
            compilations: vec![compilation],
            unlisted,
            assumed_parents: Vec::new(),
            upgrade: Some(Upgrade { replaced }),
        })
    }

    async fn replaced_by(
        &self,
        new: &Installation,
        reader: &Reader,
    ) -> anyhow::Result<Option<Replaced>> {
        let namespace = Some(new.name.namespace());
        let running =
            reader.workloads(namespace, |object| Installation::of((None, &object))).await?;
        let Some(installation) = running.into_iter().find(|it| it.name == new.name) else {
            return Ok(None);
        };
        let options = installation.options(&[]).context("the running flags cannot be read")?;
        let options = self.as_it_runs(options);
        let reading = reader.compile(options.clone(), &Changes::default()).await?;
        Ok(Some(Replaced {
            installation,
            compilation: CompiledInput::of_reading(options, reading)?,
        }))
    }

    /// Unlike a plain check, this takes ALB Ingresses only if the workload's own flags do.
    fn as_it_runs(&self, options: Options) -> Options {
        Options {
            is_dry_run: true,
            static_backends: self.backend.clone(),
            ..with_rule_files(options)
        }
    }
}

fn release_selector(workload: &Value) -> Option<String> {
    let labels = &workload["metadata"]["labels"];
    let terms = RELEASE_LABELS.map(|key| Some(format!("{key}={}", labels[key].as_str()?)));
    Some(terms.into_iter().collect::<Option<Vec<_>>>()?.join(","))
}
