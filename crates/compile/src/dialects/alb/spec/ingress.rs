//! From an Ingress to its load balancer's spec.

use std::collections::BTreeMap;
use std::convert::identity;

use narthex_model::{FieldPath, ObjectName, Reason, Subject, field};
use serde::Deserialize;

use super::auth::AUTH_KEYS;
use super::frontend::{self, FRONTEND_KEYS};
use super::protections::{self, PROTECTION_KEYS};
use super::read::{self, AddressType, BalancerName, Capacity, Scope, pairs, setting, verbatim};
use super::rules::{Builder, on_port};
use super::{Defaults, HELD, Listener, LoadBalancerSpec, Setting, Shared, StackId, Subnets};
use crate::dialects::alb::class::{CONTROLLER, default_class, of_class};
use crate::dialects::alb::listener::report_strays;
use crate::dialects::alb::tables::ingress::*;
use crate::keys::{List, Notes, Pairs, Reader, Value, keys};
use crate::objects::{CLASS_ANNOTATION, Ingress, IngressClass};
use crate::report::Finding;
use crate::shared::{Context, misplaced_sign_in};

/// The annotation that names an ALB which exists already.
pub const BORROWED: &str = "narthex.io/load-balancer";
/// The annotation that has the Secrets of `spec.tls` imported into ACM.
pub const IMPORTS: &str = "narthex.io/import-certificates";

keys! {
    CLOUD_KEYS:
    /// The name of a new load balancer.
    NAME: BalancerName = "load-balancer-name";
    /// By ID or name.
    SUBNETS: List = "subnets";
    /// Instead of one that is made.
    SECURITY_GROUPS: List = "security-groups";
    /// Lets a load balancer with security groups of its own reach the targets.
    MANAGES_BACKEND_RULES: bool = "manage-backend-security-group-rules";
    /// These clients can connect too.
    PREFIX_LISTS: List = "security-group-prefix-lists";
    /// For all that is made.
    TAGS: Pairs = "tags";
    /// Only these nodes are targets.
    NODE_LABELS: Pairs = "target-node-labels";
    /// Whether it has IPv6 addresses too.
    ADDRESS_TYPE: AddressType = "ip-address-type";
    /// Where its public addresses come from.
    IPAM_POOL: String = "ipam-ipv4-pool-id";
    /// The same on an Outpost.
    OUTPOST_POOL: String = "customer-owned-ipv4-pool";
    /// The capacity that is reserved for it.
    CAPACITY: Capacity = "minimum-load-balancer-capacity";
    /// The private authority for `create-acm-cert`.
    AUTHORITY: String = "acm-pca-arn";
}

pub(super) const SCOPE_OF_INGRESS: Scope = Scope {
    table: &TABLE,
    also: &[CLOUD_KEYS, AUTH_KEYS, FRONTEND_KEYS, PROTECTION_KEYS],
    harmless: &["dry-run-plan"],
};

/// `None` if it is surely another controller's.
pub(super) fn desired(
    name: &ObjectName,
    ingress: &Ingress,
    defaults: &Defaults,
    context: &Context,
) -> Option<LoadBalancerSpec> {
    let (class_name, class) = match (ingress.annotation(CLASS_ANNOTATION), &ingress.class) {
        (Some(given), _) if given == defaults.ingress_class => (given, Ok(None)),
        (Some(_), _) => return None,
        (None, Some(named)) => {
            let class = context.store.classes.get(&ObjectName::new("", named), context.reads);
            (named.as_str(), class.map(Some).ok_or(format!("there is no IngressClass {named}")))
        }
        (None, None) => match default_class(context) {
            Some((name, class)) => (name, Ok(Some(class))),
            None => ("", Err("it names no class, and none is the default".into())),
        },
    };
    if matches!(class, Ok(Some(class)) if class.controller != CONTROLLER) {
        return None;
    }
    let mut desired =
        LoadBalancerSpec::new(Subject::ingress(name.clone()), class_name, ingress.created);
    let notes = Notes::default();
    let missing =
        |problem| Finding::new(Reason::IngressClassNotFound, problem, "Create it, or name another");
    let default = (TARGET_TYPE.0.name, defaults.target_type.as_str());
    let is_incomplete = match class {
        Ok(class) => class.is_some_and(|class| lacks_parameters(class, context)),
        Err(_) => true,
    };
    if is_incomplete {
        let unreported = Notes::default();
        let reader = SCOPE_OF_INGRESS.reader(None, &ingress.annotations, default, &unreported);
        desired.awaited_by = reader.given(&GROUP).map(|group| StackId::Group(group.0));
    }
    let parameters = class.map_err(missing).and_then(|class| {
        Ok((class, class.map_or(Ok(None), |class| of_class(class, name.namespace(), context))?))
    });
    match parameters {
        Ok((class, parameters)) => {
            let reader =
                &SCOPE_OF_INGRESS.reader(parameters, &ingress.annotations, default, &notes);
            if let Some((field, finding)) = misplaced_sign_in(ingress) {
                reader.refuse_at(field, finding);
            }
            fill(&mut desired, name, ingress, reader, defaults, context);
            if let Some(class) = class {
                apply_parameters(&mut desired, class, reader, context);
            }
        }
        Err(finding) => notes
            .borrow_mut()
            .push((field!(spec.ingressClassName), finding.so(HELD).refusing(true))),
    }
    desired.report(notes.take());
    Some(desired)
}

fn lacks_parameters(class: &IngressClass, context: &Context) -> bool {
    class.parameters.as_ref().is_some_and(|(kind, name)| {
        let found = context.store.class_params.get(&ObjectName::new("", name), context.reads);
        let found = found.map(|params| &params.spec);
        kind != "IngressClassParams" || found.is_none()
    })
}

fn fill(
    desired: &mut LoadBalancerSpec,
    name: &ObjectName,
    ingress: &Ingress,
    reader: &Reader,
    defaults: &Defaults,
    context: &Context,
) {
    desired.stack = match setting(reader, &GROUP, |group| group.0) {
        Setting::None => Some(StackId::Ingress(name.clone())),
        Setting::Unreadable => None,
        Setting::Is(group) => Some(StackId::Group(group)),
    };
    desired.order = reader.get(&ORDER).map_or(0, |order| order.0);
    desired.shared = Shared {
        name: setting(reader, &NAME, |name| name.0),
        scheme: setting(reader, &SCHEME, read::scheme),
        subnets: setting(reader, &SUBNETS, |list| Subnets::Named(list.0)),
        security_groups: setting(reader, &SECURITY_GROUPS, |list| list.0),
        manages_backend_rules: setting(reader, &MANAGES_BACKEND_RULES, identity),
        ssl_redirect: setting(reader, &SSL_REDIRECT, identity),
        clients: read::clients(
            setting(reader, &INBOUND, identity),
            setting(reader, &PREFIX_LISTS, identity),
        ),
        ssl_policy: verbatim(reader, &SSL_POLICY),
        address_type: setting(reader, &ADDRESS_TYPE, |kind| kind.0),
        ipam_pool: setting(reader, &IPAM_POOL, identity),
        outpost_pool: setting(reader, &OUTPOST_POOL, identity),
        capacity: setting(reader, &CAPACITY, |units| units.0),
        borrowed: ingress.annotation(BORROWED).map(|name| name.trim().to_owned()).into(),
    };
    let group_annotation = FieldPath::annotation(&format!("{}{}", TABLE.prefix, GROUP.0.name));
    desired.has_group_annotation =
        reader.has(&GROUP, "") && reader.field(GROUP.0.name) == group_annotation;
    desired.has_class_annotation = ingress.annotation(CLASS_ANNOTATION).is_some();
    desired.protections = protections::read(reader);
    desired.tags = pairs(reader, &TAGS, "");
    desired.attributes = pairs(reader, &ATTRIBUTES, "");
    desired.certificates = reader.get(&CERTIFICATES).map(|list| list.0).unwrap_or_default();
    let hosts = ingress
        .rules
        .iter()
        .map(|rule| &rule.host)
        .chain(ingress.tls.iter().flat_map(|tls| &tls.hosts));
    desired.hosts = hosts.filter(|host| !host.is_empty()).cloned().collect();

    desired.imported_secrets = imported_secrets(name, ingress, reader);
    desired.requests_certificate =
        reader.is_on(&CREATES_CERTIFICATE) && desired.certificates.is_empty();
    desired.authority = reader.get(&AUTHORITY).filter(|arn| !arn.is_empty());

    let mut builder = Builder { name, reader, defaults, context, target_groups: Vec::new() };
    let entries = builder.entries(ingress);
    let default = builder.default(ingress);
    let has_certificate = !desired.certificates.is_empty()
        || !desired.imported_secrets.is_empty()
        || desired.requests_certificate;
    let usual = if has_certificate { (443, true) } else { (80, false) };
    let mut labels = Vec::new();
    let ports = setting(reader, &PORTS, |ports| ports.0);
    desired.has_unknown_ports = ports == Setting::Unreadable;
    let ports = ports.value().cloned().unwrap_or([usual].into());
    let tls_ports = Vec::from_iter(ports.keys().copied().filter(|port| ports[port]));
    desired.mutual_tls = protections::mutual_tls(reader, &tls_ports);
    desired.frontend = frontend::read(reader, &Vec::from_iter(ports.keys().copied()));
    for (port, is_tls) in ports {
        let protocol = if is_tls { "HTTPS" } else { "HTTP" };
        let label = labels.push_mut(format!("{protocol}-{port}"));
        let listener = Listener {
            protocol: protocol.into(),
            alpn: None,
            attributes: pairs(reader, &LISTENER_ATTRIBUTES, label),
            default: default.and_then(|action| Some(on_port(action, is_tls, reader))),
            rules: entries.iter().filter_map(|entry| entry.on(port, is_tls, reader)).collect(),
        };
        desired.ports.insert(port, listener);
    }
    report_strays(reader, &LISTENER_ATTRIBUTES, &labels);
    desired.target_groups = builder.target_groups;
}

fn imported_secrets(name: &ObjectName, ingress: &Ingress, reader: &Reader) -> Vec<ObjectName> {
    let named = ingress.tls.iter().filter_map(|tls| tls.secret.as_deref());
    let secrets = Vec::from_iter(named.map(|secret| name.sibling(secret)));
    let (problem, fix) = match ingress.annotation(IMPORTS).map(bool::parse) {
        None | Some(Ok(false)) => return Vec::new(),
        Some(Ok(true)) if !secrets.is_empty() => return secrets,
        Some(Ok(true)) => ("spec.tls names no Secret", "Name one there, or remove this"),
        Some(Err(_)) => ("it is not valid", "Write true or false"),
    };
    let finding = Finding::new(Reason::InvalidAnnotation, problem, fix);
    reader.refuse_at(FieldPath::annotation(IMPORTS), finding);
    Vec::new()
}

fn apply_parameters(
    desired: &mut LoadBalancerSpec,
    class: &IngressClass,
    reader: &Reader,
    context: &Context,
) {
    let Some((_, name)) = &class.parameters else { return };
    let Some(params) = context.store.class_params.get(&ObjectName::new("", name), context.reads)
    else {
        return;
    };
    let spec = &params.spec;
    let place = |field| {
        FieldPath::label(format_args!("IngressClassParams {name}")).child("spec").child(field)
    };
    if let Some(pool) = spec.pointer("/ipamConfiguration/ipv4IPAMPoolId").and_then(|it| it.as_str())
    {
        desired.shared.ipam_pool = Setting::Is(pool.into());
    }
    if let Some(units) = spec.pointer("/minimumLoadBalancerCapacity/capacityUnits") {
        desired.shared.capacity = i32::deserialize(units).map_or(Setting::Unreadable, Setting::Is);
        if desired.shared.capacity == Setting::Unreadable {
            let finding =
                Finding::new(Reason::InvalidAnnotation, "it is not valid", "Write a number");
            reader.refuse_at(place("minimumLoadBalancerCapacity").child("capacityUnits"), finding);
        }
    }
    let Some(tags) = spec.pointer("/subnets/tags") else { return };
    match BTreeMap::deserialize(tags) {
        Ok(tags) => desired.shared.subnets = Setting::Is(Subnets::Tagged(tags)),
        Err(error) => {
            let fix = "Give each tag a list of values";
            reader.refuse_at(
                place("subnets").child("tags"),
                Finding::new(Reason::InvalidAnnotation, error.to_string(), fix),
            );
        }
    }
}
