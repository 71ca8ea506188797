//! From an Ingress to its load balancer's spec.

use std::collections::BTreeMap;
use std::convert::identity;

use narthex_model::{FieldPath, ObjectName, Reason, Subject, field};
use serde::Deserialize;

use super::read::{self, BalancerName, Scope, is_idle, pairs, setting, unsupported, verbatim};
use super::rules::Builder;
use super::{Defaults, HELD, Listener, LoadBalancerSpec, Setting, Shared, StackId, Subnets};
use crate::dialects::alb::class::{CONTROLLER, default_class, of_class};
use crate::dialects::alb::listener::report_strays;
use crate::dialects::alb::tables::ingress::*;
use crate::dialects::alb::tables::json::{Json, MutualAuth};
use crate::keys::{List, Notes, Pairs, Reader, Value, keys};
use crate::objects::{CLASS_ANNOTATION, Ingress, IngressClass};
use crate::report::Finding;
use crate::shared::{Context, misplaced_sign_in};

/// Fields of IngressClassParams that no annotation stands for, and that are not provided.
const REFUSED_PARAMETERS: [&str; 2] = ["ipamConfiguration", "minimumLoadBalancerCapacity"];
/// Each guards the whole load balancer.
const FIREWALLS: [&str; 5] =
    ["wafv2-acl-arn", "wafv2-acl-name", "waf-acl-id", "web-acl-id", "shield-advanced-protection"];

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
}

pub(super) const SCOPE_OF_INGRESS: Scope = Scope {
    table: &TABLE,
    also: CLOUD_KEYS,
    except: &["auth-type", "create-acm-cert", "jwt-validation", "mutual-authentication"],
    harmless: &["acm-pca-arn", "auth-idp-cognito", "dry-run-plan", "frontend-nlb-*"],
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
            fill(&mut desired, name, ingress, reader, context);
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
    };
    desired.firewall =
        FIREWALLS.into_iter().find(|name| reader.text(name).is_some_and(|text| !is_idle(text)));
    desired.mutual_authentication = mutual_authentication(reader);
    desired.tags = pairs(reader, &TAGS, "");
    desired.attributes = pairs(reader, &ATTRIBUTES, "");
    desired.certificates = reader.get(&CERTIFICATES).map(|list| list.0).unwrap_or_default();
    let hosts = ingress
        .rules
        .iter()
        .map(|rule| &rule.host)
        .chain(ingress.tls.iter().flat_map(|tls| &tls.hosts));
    desired.hosts = hosts.filter(|host| !host.is_empty()).cloned().collect();

    let mut builder = Builder { name, reader, context, target_groups: Vec::new() };
    let entries = builder.entries(ingress);
    let default = builder.default(ingress);
    let usual = if desired.certificates.is_empty() { (80, false) } else { (443, true) };
    let mut labels = Vec::new();
    let ports = setting(reader, &PORTS, |ports| ports.0);
    desired.has_unknown_ports = ports == Setting::Unreadable;
    for (port, is_tls) in ports.value().cloned().unwrap_or([usual].into()) {
        let protocol = if is_tls { "HTTPS" } else { "HTTP" };
        let label = labels.push_mut(format!("{protocol}-{port}"));
        let listener = Listener {
            protocol: protocol.into(),
            alpn: None,
            attributes: pairs(reader, &LISTENER_ATTRIBUTES, label),
            default: default.clone(),
            rules: entries.iter().filter_map(|entry| entry.on(port, is_tls, reader)).collect(),
        };
        desired.ports.insert(port, listener);
    }
    report_strays(reader, &LISTENER_ATTRIBUTES, &labels);
    desired.target_groups = builder.target_groups;
}

/// The annotation is refused whatever it says, so a mistake in it is not reported as well.
fn mutual_authentication(reader: &Reader) -> Setting<BTreeMap<u16, String>> {
    let text = reader.text(MUTUAL_AUTH.0.name).filter(|text| !is_idle(text));
    Setting::from(text).and_then(|text| {
        let entries = Json::<Vec<MutualAuth>>::parse(text).ok()?.0;
        let demands = entries.into_iter().filter(|entry| entry.mode != "off");
        Some(demands.map(|entry| (entry.port, entry.mode)).collect())
    })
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
    for field in REFUSED_PARAMETERS.into_iter().filter(|field| !spec[field].is_null()) {
        reader.refuse_at(place(field), unsupported());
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
