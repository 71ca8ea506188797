//! Which Ingresses are an ALB's, and what their class decides for them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use narthex_model::{FieldPath, ObjectName, Reason};
use serde::Deserialize;
use serde_json::Value;

use super::tables::ingress::TABLE;
use crate::keys::Source;
use crate::objects::{ADDRESS_OF, CLASS_ANNOTATION, Ingress, IngressClass};
use crate::report::{Finding, create_or_choose};
use crate::shared::{Context, create_class, is_watched, looks_like, selects};

pub(super) const CONTROLLER: &str = "ingress.k8s.aws/alb";
const USUAL_NAME: &str = "alb";

/// Each field of IngressClassParams, and the annotation that it overrides.
const OVERRIDES: [(&str, &str); 16] = [
    ("/loadBalancerName", "load-balancer-name"),
    ("/ipAddressType", "ip-address-type"),
    ("/subnets/ids", "subnets"),
    ("/tags", "tags"),
    ("/group/name", "group.name"),
    ("/scheme", "scheme"),
    ("/inboundCIDRs", "inbound-cidrs"),
    ("/certificateArn", "certificate-arn"),
    ("/sslPolicy", "ssl-policy"),
    ("/sslRedirectPort", "ssl-redirect"),
    ("/targetType", "target-type"),
    ("/loadBalancerAttributes", "load-balancer-attributes"),
    ("/prefixListsIDs", "security-group-prefix-lists"),
    ("/PrefixListsIDs", "security-group-prefix-lists"),
    ("/wafv2AclArn", "wafv2-acl-arn"),
    ("/wafv2AclName", "wafv2-acl-name"),
];

pub(super) enum Class {
    /// With its parameters.
    Found(Option<Source>),
    /// Its parameters leave out the Ingress's namespace.
    Excludes(Finding),
    Missing(Missing),
}

pub(super) struct Missing {
    pub(super) finding: Finding,
    /// The class is there and is an ALB's, and only its parameters are not.
    pub(super) is_parameters: bool,
}

/// `None` if the Ingress is surely no ALB's.
pub(super) fn of_ingress(name: &ObjectName, ingress: &Ingress, context: &Context) -> Option<Class> {
    let Context { options, store, reads } = context;
    // An Ingress that went through both controllers may have the annotations of both.
    let is_likely = |class: &str| {
        options.is_partial
            && !class.contains("nginx")
            && looks_like(class, USUAL_NAME, TABLE.prefix, ingress)
    };
    if !options.serves_alb() || !is_watched(name.namespace(), context) {
        return None;
    } else if let Some(class) = ingress.annotation(CLASS_ANNOTATION) {
        let is_ours = class == USUAL_NAME || is_likely(class);
        if !is_ours || is_left_to_aws(class, context) {
            return None;
        }
        return Some(Class::Found(None));
    }
    let (class_name, class) = match &ingress.class {
        Some(named) => match store.classes.get(&ObjectName::new("", named), reads) {
            Some(class) => (named.as_str(), class),
            None if (options.assume_class && named == USUAL_NAME) || is_likely(named) => {
                return Some(Class::Found(None));
            }
            None if ingress.annotation(ADDRESS_OF).is_some() => {
                let problem = format!("there is no IngressClass {named:?}");
                let fix = create_class(named, CONTROLLER, context);
                let finding = Finding::new(Reason::IngressClassNotFound, problem, fix);
                return Some(Class::Missing(Missing { finding, is_parameters: false }));
            }
            None => return None,
        },
        None if is_likely("") => return Some(Class::Found(None)),
        None => match default_class(context) {
            Some(default) => default,
            None => {
                let problem = "it names no class, and none is the default";
                let fix = format!("Name an IngressClass with spec.controller: {CONTROLLER}");
                let finding = Finding::new(Reason::NoIngressClass, problem, fix);
                return Some(Class::Missing(Missing { finding, is_parameters: false }));
            }
        },
    };
    if class.controller != CONTROLLER || is_left_to_aws(class_name, context) {
        return None;
    }
    Some(match of_class(class, name.namespace(), context) {
        Ok(parameters) => Class::Found(parameters),
        Err(finding) if spec_of(class, context).is_some() => Class::Excludes(finding),
        Err(finding) => Class::Missing(Missing { finding, is_parameters: true }),
    })
}

/// The spec of the IngressClassParams that a class names.
fn spec_of<'a>(class: &IngressClass, context: &Context<'a>) -> Option<&'a Value> {
    let (kind, name) = class.parameters.as_ref()?;
    if kind != "IngressClassParams" {
        return None;
    }
    Some(&context.store.class_params.get(&ObjectName::new("", name), context.reads)?.spec)
}

pub(super) fn default_class<'a>(context: &Context<'a>) -> Option<(&'a str, &'a IngressClass)> {
    let mut all = context.store.classes.all(context.reads);
    all.find(|(_, class)| class.is_default).map(|(name, class)| (name.name(), class))
}

/// Whether narthex-aws has claimed this class of Ingresses or Services.
pub(super) fn is_left_to_aws(class: &str, Context { store, reads, .. }: &Context) -> bool {
    store.classes.all(reads).any(|(_, holder)| holder.aws_claims.iter().any(|name| name == class))
}

pub(super) fn of_class(
    class: &IngressClass,
    namespace: &str,
    context: &Context,
) -> Result<Option<Source>, Finding> {
    let Context { options, store, reads } = context;
    let Some((kind, name)) = &class.parameters else { return Ok(None) };
    let spec = spec_of(class, context);
    if spec.is_none() && options.is_partial {
        return Ok(None);
    }
    let Some(spec) = spec else {
        let problem = format!(
            "its class has the parameters {kind} {name:?}, and there is no such IngressClassParams"
        );
        let fix = create_or_choose(name, store.class_params.names_in("", reads));
        return Err(Finding::new(Reason::IngressClassNotFound, problem, fix));
    };
    if let Some(selector) =
        spec.get("namespaceSelector").filter(|selector| !selector.is_null() && !options.is_partial)
    {
        let mut labels = store
            .namespaces
            .get(&ObjectName::new("", namespace), reads)
            .map(|namespace| namespace.labels.clone())
            .unwrap_or_default();
        labels.insert("kubernetes.io/metadata.name".into(), namespace.into());
        if !LabelSelector::deserialize(selector).is_ok_and(|selector| selects(&selector, &labels)) {
            let problem = format!(
                "the namespaceSelector of IngressClassParams {name} leaves out {namespace}"
            );
            let fix = "Label the namespace, or use another class";
            return Err(Finding::new(Reason::IngressClassNotFound, problem, fix));
        }
    }
    let plain =
        OVERRIDES.iter().filter_map(|(field, key)| Some(((*key).to_owned(), spec.pointer(field)?)));
    let of_listeners = spec["listeners"].as_array().into_iter().flatten().map(|listener| {
        let protocol = as_annotation(&listener["protocol"]);
        let port = &listener["port"];
        (format!("listener-attributes.{protocol}-{port}"), &listener["listenerAttributes"])
    });
    let entries = plain.chain(of_listeners).map(|(key, value)| (key, as_annotation(value)));
    let entries = BTreeMap::from_iter(entries.filter(|(_, text)| !text.is_empty()));
    Ok(Some(Source::overrides(
        entries,
        FieldPath::label(format_args!("IngressClassParams {name}")),
    )))
}

fn as_annotation(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(as_annotation)).join(","),
        Value::Object(_) => {
            let escaped =
                |part| as_annotation(&value[part]).replace('\\', "\\\\").replace(',', "\\,");
            format!("{}={}", escaped("key"), escaped("value"))
        }
        other => other.to_string(),
    }
}
