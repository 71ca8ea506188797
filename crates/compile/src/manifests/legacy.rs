//! From an Ingress of `v1beta1` to one of `v1`.

use serde_json::{Value, json};

pub(super) fn convert(ingress: &mut Value) {
    ingress["apiVersion"] = json!("networking.k8s.io/v1");
    let Some(spec) = ingress.get_mut("spec").and_then(Value::as_object_mut) else { return };
    if let Some(mut backend) = spec.remove("backend") {
        convert_backend(&mut backend);
        spec.insert("defaultBackend".into(), backend);
    }
    let rules = spec.get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten();
    let paths = rules.filter_map(|rule| rule.pointer_mut("/http/paths")?.as_array_mut()).flatten();
    for path in paths.filter_map(Value::as_object_mut) {
        path.entry("pathType").or_insert(json!("ImplementationSpecific"));
        if let Some(backend) = path.get_mut("backend") {
            convert_backend(backend);
        }
    }
}

fn convert_backend(backend: &mut Value) {
    let Some(fields) = backend.as_object_mut() else { return };
    let Some(name) = fields.remove("serviceName") else { return };
    let port = match fields.remove("servicePort") {
        Some(Value::String(name)) => json!({"name": name}),
        number => json!({"number": number}),
    };
    fields.insert("service".into(), json!({"name": name, "port": port}));
}
