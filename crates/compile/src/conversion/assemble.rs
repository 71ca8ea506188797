//! Puts plans into objects that are within the API's limits.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{ObjectKind, ObjectName, ObjectRef};
use serde_json::json;

use super::Conversion;
use super::api::{
    Filter, IngressRule, Listener, ListenerTls, Manifest, REFERENCE_GRANT, Reference, Rule, Spec,
};
use super::host::{HostPlan, ListenerPlan, Protocol};
use super::names::{self, Names};
use super::rules::{PathPlan, Share};
use super::settings::SettingsOf;
use super::sources::Sources;

const MAX_RULES: usize = 16;
/// A route has no more hostnames, and no more than two parents for each.
const MAX_NAMES: usize = 16;

/// What an object names is applied before it, so that no rule answers 500 in between.
const ORDER: [&ObjectKind; 6] = [
    REFERENCE_GRANT,
    ObjectKind::ROUTE_SETTINGS,
    ObjectKind::INGRESS,
    ObjectKind::GATEWAY,
    ObjectKind::HTTP_ROUTE,
    ObjectKind::TLS_ROUTE,
];

pub(super) struct Assembly<'a> {
    class: &'a str,
    sources: &'a Sources<'a>,
    names: Names,
    manifests: BTreeMap<ObjectRef, Manifest>,
    /// The routes of each Ingress, which get their names and settings once all are known.
    routes: BTreeMap<&'a ObjectName, Vec<RoutePlan<'a>>>,
    /// The kind and namespace that may name each object.
    grants: BTreeSet<(&'static ObjectKind, String, ObjectRef)>,
    conversion: Conversion,
}

/// The paths that one Ingress has on some listeners of one Gateway.
struct RoutePlan<'a> {
    host: &'a str,
    gateway: ObjectName,
    /// Empty if it is for all the listeners.
    sections: Vec<String>,
    hostnames: Vec<String>,
    paths: Vec<&'a PathPlan>,
}

impl<'a> Assembly<'a> {
    pub(super) fn new(class: &'a str, sources: &'a Sources<'a>) -> Self {
        let mut names = Names::default();
        for source in sources.all() {
            for kind in [ObjectKind::INGRESS, ObjectKind::HTTP_ROUTE, ObjectKind::ROUTE_SETTINGS] {
                names.reserve(kind.named(source.name().clone()));
            }
        }
        Self {
            class,
            sources,
            names,
            manifests: BTreeMap::new(),
            routes: BTreeMap::new(),
            grants: BTreeSet::new(),
            conversion: Conversion::default(),
        }
    }

    pub(super) fn add(&mut self, plan: &'a HostPlan) {
        for names in plan.names.chunks(MAX_NAMES) {
            self.add_gateway(plan, names);
        }
        if plan.kept.is_needed() {
            self.add_ingress(plan);
        }
    }

    pub(super) fn finish(mut self) -> Result<Conversion, serde_saphyr::ser::Error> {
        for (ingress, routes) in std::mem::take(&mut self.routes) {
            self.add_routes(ingress, &routes);
        }
        for (kind, namespace, target) in std::mem::take(&mut self.grants) {
            self.add_grant(kind, namespace, &target);
        }
        let mut manifests = Vec::from_iter(self.manifests);
        manifests.sort_by_key(|(object, _)| ORDER.iter().position(|kind| *kind == object.kind));
        for (object, manifest) in manifests {
            let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
            self.conversion.yaml += "---\n";
            self.conversion.yaml += &serde_saphyr::to_string_with_options(&manifest, options)?;
            self.conversion.objects.push(object);
        }
        Ok(self.conversion)
    }

    fn add_gateway(&mut self, plan: &'a HostPlan, names: &'a [Vec<ListenerPlan>]) {
        let namespace = plan.oldest.name().namespace();
        let gateway =
            self.names.fresh(ObjectKind::GATEWAY, namespace, &names::of_hostname(plan.name));
        let mut listeners = Vec::new();
        let mut routes = BTreeMap::<_, Vec<RoutePlan>>::new();
        for (index, of_name) in names.iter().enumerate() {
            for planned in of_name {
                let listener = self.listener(planned, index, &gateway);
                if let Protocol::Passthrough(ingress, share) = &planned.protocol {
                    self.add_tls_route(ingress, share, &gateway.name, &listener);
                }
                for (ingress, paths) in by_ingress(&planned.paths) {
                    let route = RoutePlan::new(plan.name, &gateway.name, paths);
                    route.attach(&listener, routes.entry(ingress).or_default());
                }
                listeners.push(listener);
            }
        }
        for (ingress, mut routes) in routes {
            for route in routes.iter_mut().filter(|it| it.sections.len() == listeners.len()) {
                route.sections.clear();
            }
            // The route for HTTPS is the one that gets the Ingress's name.
            routes.sort_by_key(|route| route.sections.iter().all(|name| name == "http"));
            routes.sort_by_key(|route| route.hostnames.iter().all(|name| name != plan.name));
            self.routes.entry(ingress).or_default().extend(routes);
        }
        self.put(gateway, Spec::Gateway { gateway_class_name: self.class.into(), listeners });
    }

    fn listener(&mut self, planned: &ListenerPlan, index: usize, gateway: &ObjectRef) -> Listener {
        let mut namespaces =
            BTreeSet::from_iter(planned.paths.iter().map(|it| it.ingress.namespace()));
        let (protocol, port, tls) = match &planned.protocol {
            Protocol::Http => ("HTTP", 80, None),
            Protocol::Https(secret) => {
                let secrets = secret.iter().map(|name| ObjectKind::SECRET.named(name.clone()));
                let tls = ListenerTls {
                    mode: "Terminate",
                    certificate_refs: secrets.map(|it| self.reference(gateway, it)).collect(),
                    // As for an Ingress, a Secret that is absent or broken does not close the port.
                    options: BTreeMap::from([("narthex.io/default-certificate", "true")]),
                };
                ("HTTPS", 443, Some(tls))
            }
            Protocol::Passthrough(ingress, _) => {
                namespaces.insert(ingress.namespace());
                let tls = ListenerTls {
                    mode: "Passthrough",
                    certificate_refs: Vec::new(),
                    options: BTreeMap::new(),
                };
                ("TLS", 443, Some(tls))
            }
        };
        let name = match index {
            0 => protocol.to_lowercase(),
            _ => format!("{}-{}", protocol.to_lowercase(), index + 1),
        };
        let allowed_routes = if namespaces.iter().all(|it| *it == gateway.name.namespace()) {
            None
        } else {
            let listed = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
            Some(
                json!({"namespaces": {"from": "Selector", "selector": {"matchExpressions": [listed]}}}),
            )
        };
        Listener { name, hostname: planned.hostname.clone(), port, protocol, tls, allowed_routes }
    }

    fn add_routes(&mut self, ingress: &ObjectName, routes: &[RoutePlan]) {
        let mut settings =
            SettingsOf::new(ingress, routes.iter().flat_map(|route| &route.paths).copied());
        let has_one_host = routes.iter().all(|route| route.host == routes[0].host);
        let mut is_first = has_one_host;
        for route in routes {
            let mut wanted = ingress.name().to_owned();
            if !has_one_host {
                wanted = format!("{wanted}-{}", names::of_hostname(route.host));
            }
            if route.sections == ["http"] {
                wanted += "-http";
            }
            for paths in chunks(&route.paths) {
                let object = if std::mem::take(&mut is_first) {
                    ObjectKind::HTTP_ROUTE.named(ingress.clone())
                } else {
                    self.names.fresh(ObjectKind::HTTP_ROUTE, ingress.namespace(), &wanted)
                };
                let rules = paths.iter().flat_map(|path| self.rules(path, &object, &mut settings));
                let rules = rules.collect();
                let parent_refs = parents(&route.gateway, &route.sections, ingress);
                // A route for a listener without a hostname must not name any.
                let is_for_any = route.hostnames.iter().any(String::is_empty);
                let hostnames = if is_for_any { Vec::new() } else { route.hostnames.clone() };
                self.put(object, Spec::Route { parent_refs, hostnames, rules });
            }
        }
        self.conversion.converted.insert(ingress.clone(), !settings.objects.is_empty());
        for (settings, object) in settings.objects {
            self.put(object, Spec::RouteSettings { settings });
        }
    }

    fn rules(
        &mut self,
        path: &PathPlan,
        route: &ObjectRef,
        settings: &mut SettingsOf,
    ) -> Vec<Rule> {
        let mut filters = path.filters.clone();
        for object in settings.objects_for(path, &mut self.names) {
            for target in &path.references {
                self.reference(&object, target.clone());
            }
            let name = object.name.name().into();
            let extension_ref = Reference { name, ..Reference::of_kind(object.kind) };
            filters.push(Filter::ExtensionRef { extension_ref });
        }
        let rule = |(matched, shares): &(_, Vec<Share>)| Rule {
            matches: vec![Clone::clone(matched)],
            filters: filters.clone(),
            backend_refs: self.backends(shares, route),
        };
        path.rules.iter().map(rule).collect()
    }

    fn backends(&mut self, shares: &[Share], route: &ObjectRef) -> Vec<Reference> {
        let backend = |share: &Share| Reference {
            port: Some(share.port),
            weight: if shares.len() > 1 { Some(share.weight) } else { None },
            ..self.reference(route, ObjectKind::SERVICE.named(share.service.clone()))
        };
        shares.iter().map(backend).collect()
    }

    fn add_tls_route(
        &mut self,
        ingress: &ObjectName,
        share: &Share,
        gateway: &ObjectName,
        listener: &Listener,
    ) {
        let route = self.names.fresh(ObjectKind::TLS_ROUTE, ingress.namespace(), ingress.name());
        let backend_refs = self.backends(std::slice::from_ref(share), &route);
        let spec = Spec::Route {
            parent_refs: parents(gateway, std::slice::from_ref(&listener.name), ingress),
            hostnames: vec![listener.hostname.clone()],
            rules: vec![Rule { backend_refs, ..Rule::default() }],
        };
        self.put(route, spec);
    }

    fn add_ingress(&mut self, HostPlan { name, kept, .. }: &HostPlan) {
        let wanted = format!("{}-host", names::of_hostname(name));
        let object = self.names.fresh(ObjectKind::INGRESS, kept.home.name().namespace(), &wanted);
        let spec = Spec::Ingress {
            ingress_class_name: kept.home.ingress.class.clone(),
            rules: [IngressRule { host: (*name).into() }],
        };
        let mut manifest = Manifest::new(&object, spec);
        manifest.metadata.annotations = kept.annotations(self.sources);
        self.conversion.kept.insert(object.name.clone(), kept.purposes.clone());
        self.manifests.insert(object, manifest);
    }

    fn add_grant(&mut self, kind: &ObjectKind, namespace: String, target: &ObjectRef) {
        let wanted =
            format!("{}-for-{}-in-{namespace}", target.name.name(), kind.kind.to_lowercase());
        let object = self.names.fresh(REFERENCE_GRANT, target.name.namespace(), &wanted);
        let from = Reference { namespace: Some(namespace), ..Reference::of_kind(kind) };
        let to = Reference { name: target.name.name().into(), ..Reference::of_kind(target.kind) };
        self.put(object, Spec::ReferenceGrant { from: [from], to: [to] });
    }

    /// A reference to `target`, which gets a grant if it is in another namespace.
    fn reference(&mut self, by: &ObjectRef, target: ObjectRef) -> Reference {
        let reference = relative(&target.name, &by.name);
        if reference.namespace.is_some() {
            self.grants.insert((by.kind, by.name.namespace().into(), target));
        }
        reference
    }

    fn put(&mut self, object: ObjectRef, spec: Spec) {
        let manifest = Manifest::new(&object, spec);
        self.manifests.insert(object, manifest);
    }
}

impl<'a> RoutePlan<'a> {
    fn new(host: &'a str, gateway: &ObjectName, paths: Vec<&'a PathPlan>) -> Self {
        Self { host, gateway: gateway.clone(), sections: Vec::new(), hostnames: Vec::new(), paths }
    }

    /// Listeners that have the same rules share a route.
    fn attach(self, listener: &Listener, routes: &mut Vec<Self>) {
        let at = routes.iter().position(|route| route.paths == self.paths).unwrap_or_else(|| {
            routes.push(self);
            routes.len() - 1
        });
        let route = &mut routes[at];
        route.sections.push(listener.name.clone());
        if !route.hostnames.contains(&listener.hostname) {
            route.hostnames.push(listener.hostname.clone());
        }
    }
}

fn by_ingress(paths: &[PathPlan]) -> BTreeMap<&ObjectName, Vec<&PathPlan>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        groups.entry(&path.ingress).or_default().push(path);
    }
    groups
}

/// Each is as much as one route can hold.
fn chunks<'a>(paths: &[&'a PathPlan]) -> Vec<Vec<&'a PathPlan>> {
    let mut chunks = Vec::<Vec<_>>::new();
    let mut room = 0;
    for &path in paths {
        match chunks.last_mut() {
            Some(last) if path.rules.len() <= room => last.push(path),
            _ => {
                chunks.push(vec![path]);
                room = MAX_RULES;
            }
        }
        room = room.saturating_sub(path.rules.len());
    }
    chunks
}

fn parents(gateway: &ObjectName, sections: &[String], route: &ObjectName) -> Vec<Reference> {
    let whole = relative(gateway, route);
    if sections.is_empty() {
        return vec![whole];
    }
    let section = |name: &String| Reference { section_name: Some(name.clone()), ..whole.clone() };
    sections.iter().map(section).collect()
}

fn relative(target: &ObjectName, by: &ObjectName) -> Reference {
    let is_near = target.namespace() == by.namespace();
    Reference {
        name: target.name().into(),
        namespace: if is_near { None } else { Some(target.namespace().into()) },
        ..Reference::default()
    }
}
