use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};

use super::{IngressBackend, Kind, Object, Port};

impl Object {
    /// A Service for each that these Ingresses name and that is not among them, so that a partial
    /// set of files can show a request's whole path.
    pub fn implied_services(objects: &[Self]) -> Vec<Self> {
        let mut missing = BTreeMap::<_, BTreeSet<_>>::new();
        for (object, ingress) in objects.iter().filter_map(|it| Some((it, it.as_ingress()?))) {
            let paths = ingress.rules.iter().flat_map(|rule| &rule.paths);
            for backend in paths.map(|path| &path.backend).chain(&ingress.default_backend) {
                if let IngressBackend::Service { name, port } = backend {
                    missing.entry(object.name.sibling(name)).or_default().insert(port);
                }
            }
        }
        for present in objects.iter().filter(|object| object.kind() == Kind::Service) {
            missing.remove(&present.name);
        }
        let service = |(name, ports): (_, BTreeSet<_>)| {
            let spec = ServiceSpec {
                type_: Some("NodePort".into()),
                ports: Some(ports.into_iter().map(declared).collect()),
                ..ServiceSpec::default()
            };
            Self { name, ..Service { spec: Some(spec), ..Service::default() }.into() }
        };
        missing.into_iter().map(service).collect()
    }
}

fn declared(port: &Port) -> ServicePort {
    match port {
        Port::Number(port) => ServicePort { port: *port, ..ServicePort::default() },
        Port::Name(name) => ServicePort { name: Some(name.clone()), ..ServicePort::default() },
    }
}
