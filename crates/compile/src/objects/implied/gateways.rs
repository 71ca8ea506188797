//! The Gateways that files name and do not hold. A team's routes are seldom kept with theirs.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{FieldPath, ObjectKind, ObjectName, ObjectRef, field};

use crate::objects::gateway::{
    Allowed, Custom, GatewaySpec, ListenerSpec, Namespaces, Reference, RouteSpec,
};
use crate::objects::kinds::Trimmed;
use crate::objects::{ApiObject, Body, Kind, Object};

/// No GatewayClass can have these names, so they are judged by the words in them.
const OWN_CLASS: &str = "narthex, assumed";
const SHARED_CLASS: &str = "narthex, shared, assumed";
const DEFAULT_CERTIFICATE: &str = "narthex.io/default-certificate";
const TLS_WORDS: [&str; 4] = ["https", "tls", "ssl", "secure"];

/// The listeners that the routes of one absent parent need.
#[derive(Default)]
struct Listeners(Vec<ListenerSpec>);

impl Object {
    /// Adds a Gateway for each parent that is named and absent, with listeners that take its routes,
    /// and points the routes at those. With `may_share`, the first that fits shares narthex's address.
    ///
    /// Returns each object that names such a parent, with the field and the parent.
    pub fn imply_gateways(
        objects: &mut Vec<Self>,
        may_share: bool,
    ) -> Vec<(ObjectRef, FieldPath, ObjectRef)> {
        let present = BTreeSet::from_iter(objects.iter().filter_map(Self::gateway_api_ref));
        let mut gateways = BTreeMap::<ObjectName, Listeners>::new();
        let mut implied = Vec::new();
        for object in objects.iter_mut() {
            let Some(own) = object.gateway_api_ref() else { continue };
            let absent = |named: &Reference| {
                parent_of(named, &own.name).filter(|parent| !present.contains(parent))
            };
            if let Body::Trimmed(Trimmed::ListenerSet(set)) = &object.body
                && let Some(parent) = absent(&set.spec.parent_ref)
            {
                gateways.entry(parent.name.clone()).or_default();
                implied.push((own.clone(), field!(spec.parentRef), parent));
            }
            let Some(route) = object.as_route_mut() else { continue };
            let mut references = std::mem::take(&mut route.parent_refs);
            for (index, named) in references.iter_mut().enumerate() {
                let Some(parent) = absent(named) else { continue };
                // The Gateway that stands for a ListenerSet must not replace a real one.
                let name = if parent.kind == ObjectKind::GATEWAY {
                    parent.name.clone()
                } else {
                    parent.name.sibling(&format!("of-listener-set:{}", parent.name.name()))
                };
                let section_name =
                    gateways.entry(name.clone()).or_default().take(&own, route, named);
                *named = Reference {
                    namespace: Some(name.namespace().into()),
                    name: name.name().into(),
                    section_name,
                    ..Reference::default()
                };
                implied.push((own.clone(), field!(spec.parentRefs[index]), parent));
            }
            route.parent_refs = references;
        }

        let sharing = gateways.values().position(|it| may_share && it.fit_shared_address());
        for (index, (name, listeners)) in gateways.into_iter().enumerate() {
            let class = if sharing == Some(index) { SHARED_CLASS } else { OWN_CLASS };
            objects.push(gateway(name, class, listeners));
        }
        implied
    }

    /// Lets a listener whose Secret is absent serve the default certificate, as a host does.
    pub fn imply_certificates(objects: &mut [Self]) {
        let secrets = objects.iter().filter(|object| object.kind() == Kind::Secret);
        let secrets = BTreeSet::from_iter(secrets.map(|secret| secret.name.clone()));
        for Self { name, body } in objects {
            let listeners = match body {
                Body::Trimmed(Trimmed::Gateway(gateway)) => &mut gateway.spec.listeners,
                Body::Trimmed(Trimmed::ListenerSet(set)) => &mut set.spec.listeners,
                _ => continue,
            };
            for ListenerSpec { tls, .. } in listeners {
                if tls.certificate_refs.iter().any(|it| !secrets.contains(&it.target(name))) {
                    tls.options.insert(DEFAULT_CERTIFICATE.into(), "true".into());
                }
            }
        }
    }

    /// Its kind and name, if it is one of Gateway API's objects or RouteSettings.
    pub fn gateway_api_ref(&self) -> Option<ObjectRef> {
        Some(self.kind().of_gateway_api()?.named(self.name.clone()))
    }
}

/// `None` for a parent of another kind, such as the Service of a mesh.
fn parent_of(named: &Reference, owner: &ObjectName) -> Option<ObjectRef> {
    let mut kinds = [ObjectKind::GATEWAY, ObjectKind::LISTENER_SET].into_iter();
    let kind = kinds.find(|kind| named.is(kind, ObjectKind::GATEWAY))?;
    Some(kind.named(named.target(owner)))
}

fn gateway(name: ObjectName, class: &str, Listeners(listeners): Listeners) -> Object {
    let spec = GatewaySpec {
        gateway_class_name: class.into(),
        listeners,
        allowed_listeners: from_all_namespaces(),
        ..GatewaySpec::default()
    };
    Object { name, ..ApiObject::Gateway(Box::new(Custom { spec, ..Custom::default() })).into() }
}

fn from_all_namespaces() -> Allowed {
    let namespaces = Namespaces { from: Some("All".into()), selector: None };
    Allowed { namespaces, kinds: Vec::new() }
}

impl Listeners {
    /// Makes room for a route. Returns its listener's name, or `None` if it is for all that fit.
    fn take(&mut self, route: &ObjectRef, spec: &RouteSpec, named: &Reference) -> Option<String> {
        let port = named.port.and_then(|port| u16::try_from(port).ok());
        let section = named.section_name.clone().or(port.map(|port| port.to_string()));
        let own_section = || section.clone().unwrap_or_else(|| route.name.to_string());
        match route.kind {
            ObjectKind::TCP_ROUTE | ObjectKind::UDP_ROUTE => {
                let protocol = if route.kind == ObjectKind::TCP_ROUTE { "TCP" } else { "UDP" };
                let port = port.or_else(|| backend_port(spec)).unwrap_or(1);
                Some(self.listener(protocol, &own_section(), "", port))
            }
            ObjectKind::TLS_ROUTE if spec.hostnames.is_empty() => {
                Some(self.listener("TLS", &own_section(), "", port.unwrap_or(443)))
            }
            ObjectKind::TLS_ROUTE => {
                for hostname in &spec.hostnames {
                    self.listener("TLS", hostname, hostname, port.unwrap_or(443));
                }
                None
            }
            _ => self.take_http(section, port, !spec.hostnames.is_empty()),
        }
    }

    fn take_http(
        &mut self,
        section: Option<String>,
        port: Option<u16>,
        has_hostnames: bool,
    ) -> Option<String> {
        let Some(section) = section else {
            self.first_of("HTTP", "", 80);
            self.first_of("HTTPS", "", 443);
            return None;
        };
        let is_tls = port.is_some_and(|port| port % 1000 == 443)
            || TLS_WORDS.iter().any(|word| section.contains(word));
        let (protocol, usual_port) = if is_tls { ("HTTPS", 443) } else { ("HTTP", 80) };
        // A route without hostnames relies on its listener's, so it must not meet another's routes.
        if has_hostnames && port.is_none() {
            Some(self.first_of(protocol, &section, usual_port))
        } else {
            Some(self.listener(protocol, &section, "", port.unwrap_or(usual_port)))
        }
    }

    /// The name of the listener that has this protocol on its usual port.
    fn first_of(&mut self, protocol: &str, section: &str, port: u16) -> String {
        match self.0.iter().find(|it| it.protocol == protocol && it.port == port) {
            Some(listener) => listener.name.clone(),
            None => self.listener(protocol, section, "", port),
        }
    }

    /// The name of the listener for this section. A new one gets the first free port from `port` on.
    fn listener(&mut self, protocol: &str, section: &str, hostname: &str, port: u16) -> String {
        let name = format!("{protocol} {section}").trim_end().to_owned();
        if self.0.iter().any(|listener| listener.name == name) {
            return name;
        }
        let is_free = |port: &u16| {
            let mut rivals = self.0.iter().filter(|it| it.port == *port);
            rivals.all(|it| match (it.protocol.as_str(), protocol) {
                ("HTTPS" | "TLS", "HTTPS" | "TLS") => it.hostname != hostname,
                (one, other) => (one == "UDP") != (other == "UDP"),
            })
        };
        let mut listener = ListenerSpec {
            name: name.clone(),
            hostname: hostname.into(),
            port: (port..=u16::MAX).find(is_free).unwrap_or(port),
            protocol: protocol.into(),
            allowed_routes: from_all_namespaces(),
            ..ListenerSpec::default()
        };
        if protocol == "TLS" {
            listener.tls.mode = Some("Passthrough".into());
        } else if protocol == "HTTPS" {
            listener.tls.options.insert(DEFAULT_CERTIFICATE.into(), "true".into());
        }
        self.0.push(listener);
        name
    }

    fn fit_shared_address(&self) -> bool {
        let fits = |listener: &ListenerSpec| {
            matches!((&*listener.protocol, listener.port), ("HTTP", 80) | ("HTTPS" | "TLS", 443))
        };
        !self.0.is_empty() && self.0.iter().all(fits)
    }
}

fn backend_port(route: &RouteSpec) -> Option<u16> {
    route.rules.as_ref()?.first()?.backend_refs.first()?.port?.try_into().ok()
}
