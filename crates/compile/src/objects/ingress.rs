use std::net::IpAddr;

use k8s_openapi::api::networking::v1 as api;

use narthex_model::ObjectName;

use super::{Object, Port};
use crate::incremental::Input;

/// A copy of the whole object, which `kubectl apply` leaves behind.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const SOLVER_LABEL: &str = "acme.cert-manager.io/http01-solver";
/// On an IngressClass: the classes that narthex-aws has claimed, with commas between.
pub const AWS_CLAIMS: &str = "narthex.io/claimed-by-aws";
/// On an Ingress or Service, the load balancer that its status belongs to. It tells a member that
/// has moved from one that has stayed.
pub const ADDRESS_OF: &str = "narthex.io/address-of";
pub(crate) const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";

#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Ingress {
    /// The time of its creation, in seconds since 1970.
    pub(crate) created: i64,
    pub(crate) uid: u128,
    pub(crate) annotations: Vec<(String, String)>,
    pub(crate) class: Option<String>,
    pub(crate) default_backend: Option<IngressBackend>,
    pub(crate) tls: Vec<Tls>,
    pub(crate) rules: Vec<Rule>,
    /// The first IP address or host name in its status, whichever controller wrote it.
    pub(crate) address: Option<Box<str>>,
    /// cert-manager made it, to answer a challenge.
    pub(crate) is_solver: bool,
}

#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Tls {
    pub(crate) hosts: Vec<String>,
    pub(crate) secret: Option<String>,
}

#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Rule {
    /// The name in lower case, which is empty for any host.
    pub(crate) host: String,
    pub(crate) paths: Vec<Path>,
}

#[derive(Clone, PartialEq, Hash)]
pub(crate) struct Path {
    pub(crate) path: String,
    pub(crate) kind: PathKind,
    pub(crate) backend: IngressBackend,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum PathKind {
    Exact,
    Prefix,
    ImplementationSpecific,
}

#[derive(Clone, PartialEq, Hash)]
pub(crate) enum IngressBackend {
    Service { name: String, port: Port },
    Resource,
}

#[derive(Clone, PartialEq, Hash)]
pub(crate) struct IngressClass {
    pub(crate) controller: String,
    /// The kind and the name of its parameters.
    pub(crate) parameters: Option<(String, String)>,
    pub(crate) is_default: bool,
    pub(crate) aws_claims: Vec<String>,
}

impl Ingress {
    /// A hash of all that its author wrote.
    pub(crate) fn fingerprint(&self, name: &ObjectName) -> Input {
        let written = self.annotations.iter().filter(|(key, _)| key != ADDRESS_OF);
        Input::of((name, Vec::from_iter(written), &self.default_backend, &self.tls, &self.rules))
    }

    /// A copy that has, of its annotations, only these and those that give its class and address.
    pub(crate) fn with_only(&self, names: &[String]) -> Self {
        let mut bare = self.clone();
        bare.annotations.retain(|(name, _)| {
            names.contains(name) || name == CLASS_ANNOTATION || name == ADDRESS_OF
        });
        bare
    }

    pub(crate) fn ip_address(&self) -> Option<IpAddr> {
        self.address.as_ref()?.parse().ok()
    }

    pub(crate) fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl From<api::Ingress> for Box<Ingress> {
    fn from(ingress: api::Ingress) -> Self {
        let uid = Object::uid_of(&ingress.metadata);
        let spec = ingress.spec.unwrap_or_default();
        let annotations = ingress.metadata.annotations.into_iter().flatten();
        let entries = ingress.status.and_then(|status| status.load_balancer?.ingress);
        let mut addresses = entries.into_iter().flatten();
        Box::new(Ingress {
            created: ingress.metadata.creation_timestamp.map_or(0, |time| time.0.as_second()),
            annotations: tight(annotations.filter(|(name, _)| name != LAST_APPLIED)),
            uid,
            class: spec.ingress_class_name,
            default_backend: spec.default_backend.map(Into::into),
            tls: tight(spec.tls.into_iter().flatten().map(Into::into)),
            rules: tight(spec.rules.into_iter().flatten().map(Into::into)),
            address: addresses.find_map(|entry| entry.ip.or(entry.hostname)).map(Into::into),
            is_solver: ingress
                .metadata
                .labels
                .is_some_and(|labels| labels.contains_key(SOLVER_LABEL)),
        })
    }
}

impl From<api::IngressTLS> for Tls {
    fn from(tls: api::IngressTLS) -> Self {
        Self {
            hosts: tight(tls.hosts.iter().flatten().map(|host| host.to_ascii_lowercase())),
            secret: tls.secret_name.filter(|name| !name.is_empty()),
        }
    }
}

impl From<api::IngressRule> for Rule {
    fn from(rule: api::IngressRule) -> Self {
        Self {
            host: rule.host.unwrap_or_default().to_ascii_lowercase(),
            paths: tight(rule.http.into_iter().flat_map(|http| http.paths).map(Into::into)),
        }
    }
}

impl From<api::HTTPIngressPath> for Path {
    fn from(path: api::HTTPIngressPath) -> Self {
        let kind = match path.path_type.as_str() {
            "Exact" => PathKind::Exact,
            "Prefix" => PathKind::Prefix,
            _ => PathKind::ImplementationSpecific,
        };
        Self { path: path.path.unwrap_or_default(), kind, backend: path.backend.into() }
    }
}

impl From<api::IngressBackend> for IngressBackend {
    fn from(backend: api::IngressBackend) -> Self {
        let Some(service) = backend.service else { return Self::Resource };
        let port = service.port.unwrap_or_default();
        let port = match port.name.filter(|name| !name.is_empty()) {
            Some(name) => Port::Name(name),
            None => Port::Number(port.number.unwrap_or_default()),
        };
        Self::Service { name: service.name, port }
    }
}

impl From<api::IngressClass> for IngressClass {
    fn from(class: api::IngressClass) -> Self {
        let spec = class.spec.unwrap_or_default();
        let annotations = class.metadata.annotations.unwrap_or_default();
        Self {
            controller: spec.controller.unwrap_or_default(),
            parameters: spec.parameters.map(|named| (named.kind, named.name)),
            aws_claims: annotations
                .get(AWS_CLAIMS)
                .iter()
                .flat_map(|list| list.split(','))
                .map(|name| name.trim().into())
                .filter(|name: &String| !name.is_empty())
                .collect(),
            is_default: annotations.get(DEFAULT_CLASS).is_some_and(|value| value == "true"),
        }
    }
}

/// These lists are kept for long and mostly hold one item, where a `Vec` has room for four.
fn tight<T>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<Box<[T]>>().into()
}
