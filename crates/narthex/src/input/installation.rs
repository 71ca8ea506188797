//! Finds ingress-nginx among workloads, and reads its flags.

use anyhow::Context;
use clap::error::ErrorKind;
use narthex_compile::Options;
use narthex_controller::{Reader, Right};
use narthex_model::{FieldPath, ObjectName, field};
use serde_json::Value;

use super::FilePlace;
use crate::flags::Flags;

const PROGRAM: &str = "nginx-ingress-controller";
const IMAGES: [&str; 2] = ["ingress-nginx/controller", PROGRAM];

/// A workload that runs ingress-nginx, or narthex with its arguments.
pub(crate) struct Installation {
    pub(crate) kind: String,
    pub(crate) name: ObjectName,
    pub(crate) place: Option<FilePlace>,
    /// The pod's spec, and where the workload has it.
    pub(crate) pod: Value,
    pub(crate) pod_field: FieldPath,
    /// The index of the controller among the pod's containers.
    pub(crate) container: usize,
    /// The arguments that narthex takes.
    pub(crate) arguments: Vec<String>,
    /// The other arguments, each with narthex's complaint.
    pub(crate) rejected: Vec<(String, String)>,
    /// These are known only in a cluster.
    pub(crate) missing_rights: Vec<Right>,
}

impl Installation {
    pub(crate) fn of((place, object): (Option<FilePlace>, &Value)) -> Option<Self> {
        let kind = object["kind"].as_str()?;
        let (pod, pod_field) = match kind {
            "Pod"
                if !matches!(object["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) =>
            {
                (&object["spec"], field!(spec))
            }
            "Deployment" | "DaemonSet" | "StatefulSet" => {
                (&object["spec"]["template"]["spec"], field!(spec.template.spec))
            }
            _ => return None,
        };
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        let containers = pod["containers"].as_array()?.iter().enumerate();
        let (container, words) =
            containers.into_iter().find_map(|(at, it)| Some((at, arguments_of(it, namespace)?)))?;
        let (arguments, rejected) = partition_arguments(words);
        let name = ObjectName::new(namespace, object["metadata"]["name"].as_str()?);
        Some(Self {
            kind: kind.into(),
            name,
            place,
            pod: pod.clone(),
            pod_field,
            container,
            arguments,
            rejected,
            missing_rights: Vec::new(),
        })
    }

    /// A Deployment speaks for its pods.
    pub(super) fn distinct(all: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|it| it.kind == "Pod");
        let mut kept = Vec::<Self>::new();
        for it in all {
            let is_known = |other: &Self| {
                let is_child = it.kind == "Pod"
                    && it.name.name().starts_with(&format!("{}-", other.name.name()));
                other.name.namespace() == it.name.namespace()
                    && (is_child || other.arguments == it.arguments)
            };
            if !kept.iter().any(is_known) {
                kept.push(it);
            }
        }
        kept
    }

    pub(super) fn options(&self, overrides: &[String]) -> anyhow::Result<Options> {
        let flags = Flags::parse(&[&self.arguments, overrides].concat());
        Ok(flags
            .with_context(|| {
                format!("cannot combine these flags with those of {} {}", self.kind, self.name)
            })?
            .controller
            .routing)
    }

    pub(super) async fn ask_for_rights(&mut self, reader: &Reader) {
        let Some(Flags { controller, .. }) = self.parsed() else { return };
        let account = ObjectName::new(
            self.name.namespace(),
            self.pod["serviceAccountName"].as_str().unwrap_or("default"),
        );
        self.missing_rights =
            reader.missing_rights(&account, &controller.cluster, &controller.routing).await;
    }

    pub(crate) fn parsed(&self) -> Option<Flags> {
        Flags::parse(&self.arguments).ok()
    }

    /// The argument that gives this flag, as it is written.
    pub(crate) fn flag(&self, name: &str) -> Option<&String> {
        let is_meant = |word: &&String| {
            word.strip_prefix("--").and_then(|flag| flag.split('=').next()) == Some(name)
        };
        self.arguments.iter().rfind(is_meant)
    }

    pub(crate) fn arguments_field(&self) -> FieldPath {
        self.pod_field.join(&field!(containers[self.container].args))
    }

    /// Whether the pod spec is one of ingress-nginx's, whatever its image.
    pub(crate) fn is_ingress_nginx(&self) -> bool {
        let container = &self.pod["containers"][self.container];
        let words = ["command", "args"].into_iter().filter_map(|key| container[key].as_array());
        words.flatten().filter_map(Value::as_str).any(|word| word.contains(&format!("/{PROGRAM}")))
            || IMAGES.iter().any(|known| self.image().contains(known))
    }

    /// A copy of narthex's image may have any name, but not that of ingress-nginx's.
    pub(crate) fn runs_narthex(&self) -> bool {
        self.image().contains("narthex") || !IMAGES.iter().any(|known| self.image().contains(known))
    }

    /// The major and minor version in the tag of an image that is not narthex's.
    pub(crate) fn ingress_nginx_version(&self) -> Option<(u32, u32)> {
        let (name, tag) = self.image().split('@').next()?.rsplit('/').next()?.split_once(':')?;
        if name.contains("narthex") || !self.is_ingress_nginx() {
            return None;
        }
        let mut numbers = tag.trim_start_matches('v').split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    fn image(&self) -> &str {
        self.pod["containers"][self.container]["image"].as_str().unwrap_or_default()
    }
}

/// What follows the program's name, with variables filled in as the kubelet would.
fn arguments_of(container: &Value, namespace: &str) -> Option<Vec<String>> {
    let texts =
        |key: &str| container[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    // A shell gets its whole script as one argument.
    let is_wrapped = texts("command").chain(texts("args")).any(|word| word == "-c");
    let words = texts("command")
        .chain(texts("args"))
        .flat_map(|word| word.split(move |c: char| is_wrapped && c.is_whitespace()));
    let words = Vec::from_iter(words.filter(|word| !matches!(*word, "" | "\\")));
    let image = container["image"].as_str().unwrap_or_default();
    let is_ours = IMAGES.iter().any(|known| image.contains(known))
        || image.rsplit('/').next().and_then(|last| last.split([':', '@']).next())
            == Some("narthex")
        // narthex's chart gives this flag, whatever its image is called.
        || words.iter().any(|word| word.starts_with("--buffer-space="));
    let start = match words.iter().position(|word| word.starts_with('/') && word.ends_with(PROGRAM))
    {
        Some(at) => at + 1,
        None if is_ours && words.first().is_none_or(|word| word.starts_with('-')) => 0,
        None => return None,
    };
    let variables = container["env"].as_array().into_iter().flatten().filter_map(|variable| {
        let is_namespace = variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.namespace";
        Some((
            variable["name"].as_str()?,
            if is_namespace { namespace } else { variable["value"].as_str()? },
        ))
    });
    let variables = Vec::from_iter(variables.chain([("POD_NAMESPACE", namespace)]));
    let expand = |word: &&str| {
        variables.iter().fold((*word).to_owned(), |word, (name, value)| {
            word.replace(&format!("$({name})"), value)
        })
    };
    Some(words[start..].iter().map(expand).collect())
}

fn partition_arguments(words: Vec<String>) -> (Vec<String>, Vec<(String, String)>) {
    let complaint = |error: clap::Error| {
        let text = error.to_string();
        text.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
    };
    let mut taken = Vec::new();
    let mut rejected = Vec::new();
    for flag in words.chunk_by(|_, next| !next.starts_with('-')) {
        let has_variable = flag.iter().any(|word| word.contains("$("));
        match Flags::parse(&[&taken, flag].concat()) {
            // Only the kubelet knows a value such as $(POD_IP).
            Err(error) if has_variable && error.kind() == ErrorKind::ValueValidation => {}
            // The flag that it needs may be yet to come.
            Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => {
                rejected.push((flag.join(" "), complaint(error)))
            }
            _ => taken.extend_from_slice(flag),
        }
    }
    if let Err(error) = Flags::parse(&taken) {
        rejected.push(("--validating-webhook".into(), complaint(error)));
        taken = taken
            .chunk_by(|_, next| !next.starts_with('-'))
            .filter(|flag| !flag[0].starts_with("--validating-webhook"))
            .flatten()
            .cloned()
            .collect();
    }
    (taken, rejected)
}
