use narthex_model::{ObjectName, Reason, field};

use super::Context;
use crate::objects::{CLASS_ANNOTATION, Ingress, Kind};
use crate::report::{Finding, Report, create_or_choose};

pub(crate) const F5_CONTROLLER: &str = "nginx.org/ingress-controller";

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
    let name = match &ingress.class {
        Some(_) if store.is_forbidden(Kind::IngressClass, reads) => None,
        class => class.as_ref(),
    };
    let is_likely = |class: &str| {
        options.is_partial && looks_like(class, "nginx", &options.annotation(""), ingress)
    };
    let Some(name) = name else {
        let is_ours = annotation.map_or_else(
            || options.watch_ingress_without_class || may_get_our_class(context),
            |class| (class == options.ingress_class || is_likely(class)) && !is_f5s(class, context),
        );
        let is_unclassed = annotation.is_none() && ingress.class.is_none();
        if !is_ours
            && is_unclassed
            && (ingress.address.is_none() || was_ours(ingress, context))
            && let Some(finding) = no_class(context)
        {
            report.add(field!(spec.ingressClassName), finding);
        }
        return is_ours;
    };
    if let Some(class) = store.classes.get(&ObjectName::new("", name), reads) {
        return class.controller == options.controller_class
            || (options.ingress_class_by_name && *name == options.ingress_class);
    }
    if (options.assume_class && *name == options.ingress_class) || is_likely(name) {
        return true;
    }
    let problem =
        format!("there is no IngressClass {name:?}, so no controller serves this Ingress");
    let is_unclaimed = annotation.is_none_or(|class| class == options.ingress_class);
    let fix = if was_ours(ingress, context) || (is_unclaimed && *name == options.ingress_class) {
        create_class(name, &options.controller_class, context)
    } else if is_unclaimed && ingress.address.is_none() {
        create_or_choose(name, store.classes.names_in("", reads))
    } else {
        // Some controllers serve an Ingress without an IngressClass.
        return false;
    };
    report.add(
        field!(spec.ingressClassName),
        Finding::new(Reason::IngressClassNotFound, problem, fix),
    );
    false
}

/// Both controllers call their class `nginx`, so the name alone does not say whose an Ingress is.
fn is_f5s(class: &str, Context { options, store, reads }: &Context) -> bool {
    let class = store.classes.get(&ObjectName::new("", class), reads);
    options.controller_class != F5_CONTROLLER
        && class.is_some_and(|it| it.controller == F5_CONTROLLER)
}

/// The fix for a missing class whose controller is known.
pub(crate) fn create_class(name: &str, controller: &str, context: &Context) -> String {
    let choice = create_or_choose(name, context.store.classes.names_in("", context.reads));
    format!("{choice}. For narthex to serve it, a class needs spec.controller: {controller}")
}

/// Whether its status still shows narthex's own address.
fn was_ours(ingress: &Ingress, Context { store, reads, .. }: &Context) -> bool {
    ingress.address.as_ref().is_some_and(|address| store.statuses.is_published(address, reads))
}

pub(crate) fn is_watched(namespace: &str, Context { options, store, reads }: &Context) -> bool {
    let is_selected = || store.namespaces.get(&ObjectName::new("", namespace), reads).is_some();
    options.watch_namespace.as_ref().is_none_or(|only| only == namespace)
        && (options.watch_namespace_selector.is_none() || is_selected())
}

/// The API server gives the default class to an Ingress that is applied without one.
fn may_get_our_class(Context { options, store, reads }: &Context) -> bool {
    options.is_partial && {
        let classes = Vec::from_iter(store.classes.all(reads));
        classes.is_empty()
            || classes
                .iter()
                .any(|(_, class)| class.is_default && class.controller == options.controller_class)
    }
}

/// For a class that is not described in the files at hand.
pub(crate) fn looks_like(class: &str, word: &str, prefix: &str, ingress: &Ingress) -> bool {
    class.contains(word) || ingress.annotations.iter().any(|(name, _)| name.starts_with(prefix))
}

/// `None` if another controller has the default class, and so may take an Ingress that names none.
fn no_class(Context { options, store, reads }: &Context) -> Option<Finding> {
    let classes = Vec::from_iter(store.classes.all(reads));
    if classes
        .iter()
        .any(|(_, class)| class.is_default && class.controller != options.controller_class)
    {
        return None;
    }
    let fix = match Vec::from_iter(classes.iter().map(|(name, _)| name.name())).join(", ") {
        names if names.is_empty() => format!(
            "Create an IngressClass with spec.controller: {}, and name it here",
            options.controller_class
        ),
        names => format!("Set it to one of the classes that exist: {names}"),
    };
    Some(Finding::new(
        Reason::NoIngressClass,
        "it names no class, so no controller serves this Ingress",
        fix,
    ))
}
