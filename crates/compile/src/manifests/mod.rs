//! Reads objects from YAML or JSON, as `kubectl apply` would.

mod outline;

use k8s_openapi::api::{
    core::v1 as core, discovery::v1 as discovery, networking::v1 as networking,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use self::outline::Outline;
use crate::{IngressClassParams, Object};

const READ: [(&str, &str); 6] = [
    ("networking.k8s.io/v1", "Ingress"),
    ("networking.k8s.io/v1", "IngressClass"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("v1", "Service"),
    ("v1", "Secret"),
    ("v1", "ConfigMap"),
];

#[derive(Debug, thiserror::Error)]
#[error("{line}: {message}")]
pub struct Error {
    pub line: u64,
    pub message: String,
}

/// What is wrong, and the keys and indexes that lead to it from the top of its document.
struct Fault {
    path: Vec<String>,
    message: String,
}

/// The objects that compiling reads. Those of other kinds are passed over.
pub fn parse(bytes: &[u8]) -> Result<Vec<Object>, Error> {
    let mut objects = Vec::new();
    for (index, document) in documents::<Value>(bytes)?.into_iter().enumerate() {
        if let Err(Fault { path, message }) = collect(document, &mut objects) {
            // Positions cost time and memory, so they are read only for an error.
            let outlines = documents::<Outline>(bytes)?;
            let line = outlines.get(index).map_or(1, |outline| outline.line_of(&path));
            return Err(Error { line, message });
        }
    }
    Ok(objects)
}

fn documents<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<Vec<T>, Error> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_documents: 1_000_000, max_nodes: 10_000_000, max_events: 40_000_000 },
    };
    serde_saphyr::read_with_options(&mut bytes, options).collect::<Result<_, _>>().map_err(
        |error| Error {
            line: error.location().map_or(1, |at| at.line()),
            message: error.to_string(),
        },
    )
}

fn collect(mut document: Value, objects: &mut Vec<Object>) -> Result<(), Fault> {
    let text = |key: &str| document.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
    let (version, kind) = (text("apiVersion"), text("kind"));
    objects.push(match (version.as_str(), kind.as_str()) {
        _ if document.is_null() => return Ok(()),
        ("", _) | (_, "") => {
            return Err(fault(&[], "this is no Kubernetes object. Give it apiVersion and kind"));
        }
        _ if kind.ends_with("List") => {
            let Some(Value::Array(items)) = document.get_mut("items").map(Value::take) else {
                return Ok(());
            };
            return items.into_iter().enumerate().try_for_each(|(index, item)| {
                collect(item, objects).map_err(|mut fault| {
                    fault.path.splice(..0, ["items".to_owned(), index.to_string()]);
                    fault
                })
            });
        }
        ("networking.k8s.io/v1", "Ingress") => {
            check_paths(&document)?;
            decode::<networking::Ingress>(document, &kind)?
        }
        ("networking.k8s.io/v1", "IngressClass") => {
            decode::<networking::IngressClass>(document, &kind)?
        }
        ("discovery.k8s.io/v1", "EndpointSlice") => {
            decode::<discovery::EndpointSlice>(document, &kind)?
        }
        ("v1", "Service") => decode::<core::Service>(document, &kind)?,
        ("v1", "Secret") => decode::<core::Secret>(document, &kind)?,
        ("v1", "ConfigMap") => decode::<core::ConfigMap>(document, &kind)?,
        ("v1", "Namespace") => decode::<core::Namespace>(document, &kind)?,
        ("v1", "Node") => decode::<core::Node>(document, &kind)?,
        ("elbv2.k8s.aws/v1beta1", "IngressClassParams") => {
            decode::<IngressClassParams>(document, &kind)?
        }
        ("extensions/v1beta1" | "networking.k8s.io/v1beta1", "Ingress") => {
            let message = format!(
                "Kubernetes 1.22 removed {version}. Convert the Ingress to networking.k8s.io/v1"
            );
            return Err(fault(&["apiVersion"], &message));
        }
        _ if is_misspelt(&version, &kind) => {
            let key =
                if READ.iter().any(|(_, known)| *known == kind) { "apiVersion" } else { "kind" };
            return Err(fault(
                &[key],
                &format!("{version} has no kind {kind}. Check the spelling of both"),
            ));
        }
        _ => return Ok(()),
    });
    Ok(())
}

/// What the API server would refuse, and narthex could only guess at.
fn check_paths(ingress: &Value) -> Result<(), Fault> {
    for (r, rule) in ingress["spec"]["rules"].as_array().into_iter().flatten().enumerate() {
        for (p, path) in rule["http"]["paths"].as_array().into_iter().flatten().enumerate() {
            let (key, fix) = match (path["path"].as_str(), path["pathType"].as_str()) {
                (Some(text), _) if !text.is_empty() && !text.starts_with('/') => {
                    ("path", "Begin it with a slash")
                }
                (_, None | Some("Exact" | "Prefix" | "ImplementationSpecific")) => continue,
                _ => ("pathType", "Write Exact, Prefix or ImplementationSpecific"),
            };
            let name = ingress["metadata"]["name"].as_str().unwrap_or_default();
            let place = ["spec", "rules", &r.to_string(), "http", "paths", &p.to_string(), key];
            return Err(fault(
                &place,
                &format!("Ingress {name}: {key} {} is not valid. {fix}", path[key]),
            ));
        }
    }
    Ok(())
}

/// Other API groups may have kinds of the same names, which are not our concern.
fn is_misspelt(version: &str, kind: &str) -> bool {
    let group =
        |version: &str| version.split_once('/').map_or("", |(group, _)| group).to_ascii_lowercase();
    READ.iter().any(|(known_version, known)| {
        known.eq_ignore_ascii_case(kind)
            && [group(known_version), String::new()].contains(&group(version))
    })
}

fn decode<T: DeserializeOwned + Into<Object>>(
    mut document: Value,
    kind: &str,
) -> Result<Object, Fault> {
    let metadata = document.get_mut("metadata").and_then(Value::as_object_mut);
    let name =
        metadata.as_ref().and_then(|metadata| Some(metadata.get("name")?.as_str()?.to_owned()));
    let (Some(metadata), Some(name)) = (metadata, name) else {
        return Err(fault(&["metadata"], &format!("this {kind} has no name. Set metadata.name")));
    };
    if matches!(kind, "IngressClass" | "IngressClassParams" | "Namespace" | "Node") {
        metadata.remove("namespace");
    } else if metadata
        .get("namespace")
        .is_none_or(|namespace| namespace.is_null() || namespace == "")
    {
        metadata.insert("namespace".into(), "default".into());
    }

    let mut unknown = None;
    let mut note = |path: serde_ignored::Path| unknown = Some(path.to_string());
    let decoded =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(document, &mut note));
    let object: T = decoded.map_err(|error| {
        let step = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        let is_text = error.inner().to_string().ends_with("expected a string");
        let fix = if is_text { ". Put the value in quotes" } else { "" };
        Fault {
            path: error.path().iter().map(step).collect(),
            message: format!("{kind} {name}: {error}{fix}"),
        }
    })?;
    // A misspelt field could drop a guard. Other kinds gain fields too often to be judged here.
    if let Some(path) = unknown.filter(|_| kind == "Ingress") {
        let path: Vec<_> = path.split('.').filter(|&step| step != "?").collect();
        let message = format!(
            "{kind} {name}: there is no field {}. Check its spelling and indentation",
            path.join(".")
        );
        return Err(fault(&path, &message));
    }
    Ok(object.into())
}

fn fault(path: &[&str], message: &str) -> Fault {
    Fault { path: path.iter().map(|&step| step.to_owned()).collect(), message: message.to_owned() }
}
