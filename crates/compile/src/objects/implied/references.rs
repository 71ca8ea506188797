//! What the objects of Gateway API refer to.

use k8s_openapi::api::networking::v1::Ingress;
use narthex_model::{FieldPath, ObjectKind, ObjectName, Segment};

use crate::objects::gateway::{FilterSpec, ListenerSpec, Reference, RouteSpec, RuleSpec};
use crate::objects::kinds::Trimmed;
use crate::objects::{Body, Object};

impl Object {
    /// The RouteSettings of the rule that this field of a route is in.
    pub fn settings_of_rule(&self, field: &FieldPath) -> Vec<ObjectName> {
        let [_, Segment::Name("rules"), Segment::Index(index), ..] = field.segments() else {
            return Vec::new();
        };
        let filters = self.rules().get(*index).into_iter().flat_map(|rule| &rule.filters);
        filters
            .filter_map(|filter| filter.extension_ref.as_deref())
            .filter(|named| named.is(ObjectKind::ROUTE_SETTINGS, ObjectKind::SERVICE))
            .map(|named| self.name.sibling(&named.name))
            .collect()
    }

    /// The namespaces other than its own in which it names a Service or a listener's certificate.
    pub fn other_namespaces(&self) -> Vec<String> {
        let certificates = self.listeners().iter().flat_map(|it| it.tls.certificate_refs.clone());
        let all = self.service_references().into_iter().chain(certificates);
        all.filter_map(|named| named.namespace).filter(|it| it != self.name.namespace()).collect()
    }

    /// The Ingress whose annotations the keys of these RouteSettings stand for.
    pub fn settings_as_ingress(&self, prefix: &str) -> Option<Self> {
        let Body::Trimmed(Trimmed::RouteSettings(stored)) = &self.body else { return None };
        let entries = stored.spec.settings.iter();
        let annotations = entries.map(|(key, text)| (format!("{prefix}/{key}"), text.clone()));
        let mut ingress = Ingress::default();
        ingress.metadata.annotations = Some(annotations.collect());
        Some(Self { name: self.name.clone(), ..ingress.into() })
    }

    /// The Services of a route's backends and mirrors.
    pub(super) fn service_references(&self) -> Vec<Reference> {
        let mirror =
            |filter: &FilterSpec| Some(filter.request_mirror.as_ref()?.backend_ref.clone());
        let mut all = Vec::new();
        for rule in self.rules() {
            for backend in &rule.backend_refs {
                all.push(backend.reference());
                all.extend(backend.filters.iter().filter_map(mirror));
            }
            all.extend(rule.filters.iter().filter_map(mirror));
        }
        all.retain(|named| named.is(ObjectKind::SERVICE, ObjectKind::SERVICE));
        all
    }

    pub(super) fn as_route_mut(&mut self) -> Option<&mut RouteSpec> {
        match &mut self.body {
            Body::Trimmed(
                Trimmed::HTTPRoute(route)
                | Trimmed::GRPCRoute(route)
                | Trimmed::TLSRoute(route)
                | Trimmed::TCPRoute(route)
                | Trimmed::UDPRoute(route),
            ) => Some(&mut route.spec),
            _ => None,
        }
    }

    fn rules(&self) -> &[RuleSpec] {
        match &self.body {
            Body::Trimmed(
                Trimmed::HTTPRoute(route)
                | Trimmed::GRPCRoute(route)
                | Trimmed::TLSRoute(route)
                | Trimmed::TCPRoute(route)
                | Trimmed::UDPRoute(route),
            ) => route.spec.rules.as_deref().unwrap_or_default(),
            _ => &[],
        }
    }

    fn listeners(&self) -> &[ListenerSpec] {
        match &self.body {
            Body::Trimmed(Trimmed::Gateway(gateway)) => &gateway.spec.listeners,
            Body::Trimmed(Trimmed::ListenerSet(set)) => &set.spec.listeners,
            _ => &[],
        }
    }
}
