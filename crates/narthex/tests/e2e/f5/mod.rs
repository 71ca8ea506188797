//! The manifests of F5's NGINX Ingress Controller.

mod cluster;
mod commands;
mod guards;
mod neighbours;
mod recorded;
mod transport;
mod upstreams;

use crate::lab::*;

const FLAGS: [&str; 2] = ["--serve-f5", "--nginx-configmaps=edge/f5"];
/// The password is `secret`.
const USERS: &str = "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=";

/// Makes the class `f5`, and has narthex serve it.
fn serve_f5(lab: &Lab, more_flags: &[&str]) {
    lab.flags(&[&FLAGS, more_flags].concat());
    let spec = json!({"spec": {"controller": "nginx.org/ingress-controller"}});
    lab.object("networking.k8s.io/v1", "IngressClass", "/f5", spec);
}

/// Like [`Lab::ingress`], of the class `f5`. An annotation without a prefix gets `nginx.org/`.
fn ingress<'a>(lab: &'a Lab, paths: &[&str], annotations: &[(&str, &str)]) -> Ingress<'a> {
    let mut ingress = lab.ingress(paths).set("/spec/ingressClassName", json!("f5"));
    for (name, value) in annotations {
        let prefix = if name.contains('/') { "" } else { "nginx.org/" };
        ingress = ingress.annotations(&[(&format!("{prefix}{name}"), value)]);
    }
    ingress
}

/// Applies a custom resource, whose spec is in YAML.
fn resource(lab: &Lab, kind: &str, name: &str, spec: &str) -> Value {
    let spec: Value = serde_saphyr::from_str(spec).unwrap();
    lab.object("k8s.nginx.org/v1", kind, name, json!({"spec": spec}))
}

/// Applies the VirtualServer `main`, which sends everything to the Service `web`. `fields` are more
/// of its own, and `upstream` more of its upstream's.
fn virtual_server(lab: &Lab, fields: &str, upstream: &str) -> Value {
    lab.backend("web");
    let spec = format!(
        "{{host: {HOST}, upstreams: [{{name: web, service: web, port: 80, {upstream}}}], \
         routes: [{{path: /, action: {{pass: web}}}}], {fields}}}"
    );
    resource(lab, "VirtualServer", "main", &spec)
}
