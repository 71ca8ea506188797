use narthex_model::{ObjectName, Reason};

use super::Context;
use crate::Kind;
use crate::objects::Ingress;
use crate::report::{Finding, Report, create_or_choose};

pub(crate) const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

/// `spec.ingressClassName` alone decides where it is set, then the annotation, then a flag.
pub(crate) fn is_ours(
    name: &ObjectName,
    ingress: &Ingress,
    context: &Context,
    report: &mut Report,
) -> bool {
    let Context { options, store, reads } = context;
    if !is_watched(name.namespace(), context) {
        return false;
    }
    let annotation = ingress.annotation(CLASS_ANNOTATION);
    let name = ingress.class.as_ref().filter(|_| !store.is_forbidden(Kind::IngressClass, reads));
    let Some(name) = name else {
        return annotation
            .map_or(options.watch_ingress_without_class, |class| class == options.ingress_class);
    };
    if let Some(class) = store.classes.get(&ObjectName::new("", name), reads) {
        return class.controller == options.controller_class
            || (options.ingress_class_by_name && *name == options.ingress_class);
    }
    if options.assume_class && *name == options.ingress_class {
        return true;
    }
    // Some controllers serve an Ingress without an IngressClass.
    if !ingress.has_address && annotation.is_none_or(|class| class == options.ingress_class) {
        let problem =
            format!("there is no IngressClass {name:?}, so no controller serves this Ingress");
        let fix = create_or_choose(name, store.classes.names_in("", reads));
        report
            .add("spec.ingressClassName", Finding::new(Reason::IngressClassNotFound, problem, fix));
    }
    false
}

pub(crate) fn is_watched(namespace: &str, Context { options, store, reads }: &Context) -> bool {
    let is_selected = || store.namespaces.get(&ObjectName::new("", namespace), reads).is_some();
    options.watch_namespace.as_ref().is_none_or(|only| only == namespace)
        && (options.watch_namespace_selector.is_none() || is_selected())
}
