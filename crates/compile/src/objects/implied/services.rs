//! The Services that files name and do not hold.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use narthex_model::{ObjectKind, ObjectName};

use crate::objects::gateway::{Custom, GrantSpec, Reference};
use crate::objects::{ApiObject, IngressBackend, Kind, Object, Port};

/// A port of a Service, and whether it is for UDP.
type Ports = BTreeSet<(Port, bool)>;

impl Object {
    /// A Service for each that these Ingresses and routes name and that is not among them, so that a
    /// partial set of files can show a request's whole path. One in another namespace than its route
    /// comes with a grant, unless the files hold that namespace's grants.
    pub fn implied_services(objects: &[Self]) -> Vec<Self> {
        let names_of = |kind| objects.iter().filter(move |it| it.kind() == kind).map(|it| &it.name);
        let present = BTreeSet::from_iter(names_of(Kind::Service));
        let granting = BTreeSet::from_iter(names_of(Kind::ReferenceGrant).map(|it| it.namespace()));

        let mut missing = BTreeMap::<ObjectName, Ports>::new();
        let mut grants = Vec::new();
        for object in objects {
            for (service, port, is_udp) in object.upstream_ports() {
                let name = object.name.resolve(service);
                if !present.contains(&name) {
                    missing.entry(name).or_default().insert((port, is_udp));
                }
            }
            for (name, port) in object.service_ports() {
                if present.contains(&name) {
                    continue;
                }
                if name.namespace() != object.name.namespace()
                    && !granting.contains(name.namespace())
                {
                    grants.extend(grant(object, &name));
                }
                missing.entry(name).or_default().insert((port, object.kind() == Kind::UDPRoute));
            }
        }
        missing.into_iter().map(service).chain(grants).collect()
    }

    fn service_ports(&self) -> Vec<(ObjectName, Port)> {
        let Some(ingress) = self.as_ingress() else {
            let named = self.service_references().into_iter();
            return named
                .filter_map(|it| Some((it.target(&self.name), Port::Number(it.port?))))
                .collect();
        };
        let paths = ingress.rules.iter().flat_map(|rule| &rule.paths);
        let backends = paths.map(|path| &path.backend).chain(&ingress.default_backend);
        backends
            .filter_map(|backend| match backend {
                IngressBackend::Service { name, port } => {
                    Some((self.name.sibling(name), port.clone()))
                }
                _ => None,
            })
            .collect()
    }
}

fn service((name, ports): (ObjectName, Ports)) -> Object {
    let spec = ServiceSpec {
        type_: Some("NodePort".into()),
        ports: Some(ports.into_iter().map(declared).collect()),
        ..ServiceSpec::default()
    };
    Object { name, ..Service { spec: Some(spec), ..Service::default() }.into() }
}

fn declared((port, is_udp): (Port, bool)) -> ServicePort {
    let protocol = if is_udp { Some("UDP".into()) } else { None };
    match port {
        Port::Number(port) => ServicePort { port, protocol, ..ServicePort::default() },
        Port::Name(name) => ServicePort { name: Some(name), protocol, ..ServicePort::default() },
    }
}

fn grant(route: &Object, service: &ObjectName) -> Option<Object> {
    let of_kind = |kind: &ObjectKind| Reference {
        group: Some(kind.group.into()),
        kind: Some(kind.kind.into()),
        ..Reference::default()
    };
    let kind = route.kind().of_gateway_api()?;
    let namespace = route.name.namespace();
    let spec = GrantSpec {
        from: vec![Reference { namespace: Some(namespace.into()), ..of_kind(kind) }],
        to: vec![Reference { name: service.name().into(), ..of_kind(ObjectKind::SERVICE) }],
    };
    let name = service.sibling(&format!("{} for {} of {namespace}", service.name(), kind.kind));
    let grant = ApiObject::ReferenceGrant(Box::new(Custom { spec, ..Custom::default() }));
    Some(Object { name, ..grant.into() })
}
