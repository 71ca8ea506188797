//! From one document to an object.

use serde_json::Value;
use serde_path_to_error::Segment;

use super::legacy;
use super::mistakes::RENDER;
use crate::objects::{ApiObject, Kind, KindInfo, Need, Object};

pub(super) enum Decoded {
    List(Vec<Value>),
    Object(Object),
    Outdated { version: String, object: Object, yaml: String },
    Other(Value),
}

pub(super) struct Fault {
    /// The keys and indexes that lead to it from the top of its object.
    pub(super) path: Vec<String>,
    pub(super) problem: String,
    pub(super) fix: String,
    pub(super) is_foreign: bool,
}

pub(super) fn any(mut document: Value) -> Result<Decoded, Fault> {
    let text = |key: &str| document.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
    let version = text("apiVersion");
    let kind = text("kind");
    Ok(Decoded::Object(match (version.as_str(), kind.as_str()) {
        _ if document.is_null() => return Ok(Decoded::List(Vec::new())),
        ("", _) | (_, "") => {
            let is_foreign =
                ["kind", "metadata", "spec"].iter().all(|key| document.get(key).is_none());
            let fault =
                fault(&[], "this is no Kubernetes object".into(), "Give it apiVersion and kind");
            return Err(Fault { is_foreign, ..fault });
        }
        _ if kind.ends_with("List") => return Ok(Decoded::List(items(document, &version, &kind))),
        ("networking.k8s.io/v1", "Ingress") => ingress(document)?,
        // In a file, a Pod is a workload that may run narthex, and never a target.
        ("v1", "Pod") => return Ok(Decoded::Other(document)),
        _ if let Some(known) = Kind::named(&version, &kind) => {
            if known.of_gateway_api().is_some() {
                check_rendered(&document, known)?;
            }
            decode(document, known)?
        }
        ("extensions/v1beta1" | "networking.k8s.io/v1beta1", "Ingress") => {
            legacy::convert(&mut document);
            let yaml = serde_saphyr::to_string(&document).unwrap_or_default();
            return Ok(Decoded::Outdated { version, object: ingress(document)?, yaml });
        }
        _ if is_misspelt(&version, &kind) => {
            let key =
                if common_kinds().any(|known| known.name == kind) { "apiVersion" } else { "kind" };
            return Err(fault(
                &[key],
                format!("{version} has no kind {kind}"),
                "Check the spelling of both",
            ));
        }
        _ => return Ok(Decoded::Other(document)),
    }))
}

/// The API server leaves the kind out of the items of an `IngressList`.
fn items(mut list: Value, version: &str, kind: &str) -> Vec<Value> {
    let Some(Value::Array(mut items)) = list.get_mut("items").map(Value::take) else {
        return Vec::new();
    };
    let kind = kind.trim_end_matches("List");
    if kind.is_empty() {
        return items;
    }
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        item.entry("apiVersion").or_insert(version.into());
        item.entry("kind").or_insert(kind.into());
    }
    items
}

fn ingress(document: Value) -> Result<Object, Fault> {
    check_rendered(&document, Kind::Ingress)?;
    check_paths(&document, document["metadata"]["name"].as_str().unwrap_or_default())?;
    decode(document, Kind::Ingress)
}

fn check_rendered(document: &Value, kind: Kind) -> Result<(), Fault> {
    let Some((path, text)) = placeholder(document, kind, &mut Vec::new()) else { return Ok(()) };
    let kind = kind.info().name;
    let name = document["metadata"]["name"].as_str().unwrap_or_default();
    let problem =
        format!("{kind} {name}: {text:?} is part of a template that has not been rendered");
    Err(Fault { path, ..fault(&[], problem, RENDER) })
}

/// A text that a template engine was to replace. Paths and annotations have their own uses for `${`.
fn placeholder<'a>(
    value: &'a Value,
    kind: Kind,
    path: &mut Vec<String>,
) -> Option<(Vec<String>, &'a str)> {
    let mut within = |step: String, child| {
        path.push(step);
        let found = placeholder(child, kind, path);
        path.pop();
        found
    };
    match value {
        Value::Object(fields) => fields.iter().find_map(|(key, child)| within(key.clone(), child)),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, item)| within(at.to_string(), item))
        }
        Value::String(text) => {
            let marks: &[&str] = match Vec::from_iter(path.iter().map(String::as_str))[..] {
                ["metadata", "annotations", key] if key.contains("ingress.kubernetes.io/") => {
                    &["{{ .Values", "{{.Values"]
                }
                ["spec", .., "path"] => &["{{"],
                ["spec", .., "hostname" | "namespace"] | ["spec", "hostnames", _] => &["{{", "$"],
                ["spec", .., "parentRefs" | "backendRefs", _, "name"] => &["{{", "$"],
                // The value of a header, a pattern or a setting can be any text.
                ["spec", ..] if kind != Kind::Ingress => &["{{ .Values", "{{.Values"],
                ["metadata", "name" | "namespace"] | ["spec", ..] => &["{{", "$"],
                _ => &[],
            };
            let is_marked = marks.iter().any(|mark| text.contains(mark));
            if is_marked { Some((path.clone(), text.as_str())) } else { None }
        }
        _ => None,
    }
}

/// What the API server would refuse, and narthex could only guess at.
fn check_paths(ingress: &Value, name: &str) -> Result<(), Fault> {
    for (r, rule) in ingress["spec"]["rules"].as_array().into_iter().flatten().enumerate() {
        for (p, path) in rule["http"]["paths"].as_array().into_iter().flatten().enumerate() {
            let (key, fix) = match (path["path"].as_str(), path["pathType"].as_str()) {
                (Some(text), _) if !text.is_empty() && !text.starts_with('/') => {
                    ("path", "Begin it with a slash")
                }
                (_, None | Some("Exact" | "Prefix" | "ImplementationSpecific")) => continue,
                _ => ("pathType", "Write Exact, Prefix or ImplementationSpecific"),
            };
            let place = ["spec", "rules", &r.to_string(), "http", "paths", &p.to_string(), key];
            return Err(fault(
                &place,
                format!("Ingress {name}: {key} {} is not valid", path[key]),
                fix,
            ));
        }
    }
    Ok(())
}

/// Other API groups may have kinds of the same names, which are not our concern.
fn is_misspelt(version: &str, kind: &str) -> bool {
    let group =
        |version: &str| version.split_once('/').map_or("", |(group, _)| group).to_ascii_lowercase();
    let is_no_name = !kind.bytes().all(|byte| byte.is_ascii_alphanumeric());
    common_kinds().any(|known| {
        (is_no_name || known.name.eq_ignore_ascii_case(kind))
            && [known.group(), ""].contains(&group(version).as_str())
    })
}

/// The API server takes a null in a custom resource for a field that is not there.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The kinds whose spelling is checked.
fn common_kinds() -> impl Iterator<Item = &'static KindInfo> {
    Kind::ALL
        .into_iter()
        .map(Kind::info)
        .filter(|info| !matches!(info.need, Need::ForLoadBalancers | Need::ForF5))
}

fn decode(mut document: Value, known: Kind) -> Result<Object, Fault> {
    let kind = known.info().name;
    let metadata = document.get_mut("metadata").and_then(Value::as_object_mut);
    let name =
        metadata.as_ref().and_then(|metadata| Some(metadata.get("name")?.as_str()?.to_owned()));
    let (Some(metadata), Some(name)) = (metadata, name) else {
        return Err(fault(
            &["metadata", "name"],
            format!("this {kind} has no name"),
            "Set metadata.name to a text",
        ));
    };
    if !known.info().is_namespaced {
        metadata.remove("namespace");
    } else if metadata
        .get("namespace")
        .is_none_or(|namespace| namespace.is_null() || namespace == "")
    {
        metadata.insert("namespace".into(), "default".into());
    }
    fill_absent_values(&mut document, kind);
    if known.info().is_crd {
        drop_nulls(&mut document);
    }
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path| unknown = Some(path.to_string());
    let mut track = serde_path_to_error::Track::new();
    let fields = serde_ignored::Deserializer::new(document, &mut note);
    let decoded =
        ApiObject::decode(known, serde_path_to_error::Deserializer::new(fields, &mut track));
    let object = decoded.map_err(|error| {
        let error = serde_path_to_error::Error::new(track.path(), error);
        let step = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        let (problem, fix) = match error.inner().to_string() {
            // The parser's words would quote the value.
            _ if kind == "Secret" => (
                format!("{}: the value cannot be read", error.path()),
                "Put it in quotes, and under data, write it in Base64",
            ),
            why if why.ends_with("expected a string") => {
                (error.to_string(), "Put the value in quotes")
            }
            _ => (error.to_string(), "Check the value and its indentation"),
        };
        Fault {
            path: error.path().iter().map(step).collect(),
            ..fault(&[], format!("{kind} {name}: {problem}"), fix)
        }
    })?;
    // A misspelt field could drop a guard. Other kinds gain fields too often to be judged here.
    let is_route = matches!(
        known,
        Kind::HTTPRoute | Kind::GRPCRoute | Kind::TLSRoute | Kind::TCPRoute | Kind::UDPRoute
    );
    if (is_route || matches!(known, Kind::Ingress | Kind::RouteSettings))
        && let Some(path) = unknown
    {
        let path: Vec<_> = path.split('.').filter(|&step| step != "?").collect();
        let fix = match path.last() {
            _ if known != Kind::Ingress => "Check its spelling and indentation",
            Some(&("serviceName" | "servicePort")) => {
                "Since v1, write service: {name: NAME, port: {number: PORT}}"
            }
            Some(&"backend") if path.len() == 2 => "Since v1, it is called defaultBackend",
            _ => "Check its spelling and indentation",
        };
        return Err(fault(
            &path,
            format!("{kind} {name}: there is no field {}", path.join(".")),
            fix,
        ));
    }
    Ok(object.into())
}

/// A key without a value is `null` in YAML. In a map of texts, the API server reads that as empty.
fn fill_absent_values(document: &mut Value, kind: &str) {
    let own: &[&str] = match kind {
        "ConfigMap" => &["/data", "/binaryData"],
        "Secret" => &["/data", "/stringData"],
        "Service" => &["/spec/selector"],
        _ => &[],
    };
    for pointer in ["/metadata/annotations", "/metadata/labels"].iter().chain(own) {
        let Some(Value::Object(texts)) = document.pointer_mut(pointer) else { continue };
        for value in texts.values_mut().filter(|value| value.is_null()) {
            *value = "".into();
        }
    }
}

fn fault(path: &[&str], problem: String, fix: &str) -> Fault {
    Fault {
        path: path.iter().map(|&step| step.to_owned()).collect(),
        problem,
        fix: fix.into(),
        is_foreign: false,
    }
}
