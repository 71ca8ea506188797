//! The namespaces from which routes, or ListenerSets, may attach.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use narthex_model::ObjectName;

use crate::objects::Labels;
use crate::objects::gateway::Namespaces;
use crate::shared::{Context, selects};

/// The API server gives every namespace this label.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(PartialEq)]
pub(crate) enum AllowedNamespaces {
    None,
    Only(Box<str>),
    Selected(Box<LabelSelector>),
    All,
}

impl AllowedNamespaces {
    /// `default` stands for an unset `from`.
    pub(super) fn of(spec: &Namespaces, default: &str, owner: &ObjectName) -> Self {
        match (spec.from.as_deref().unwrap_or(default), &spec.selector) {
            ("All", _) => Self::All,
            ("Same", _) => Self::Only(owner.namespace().into()),
            ("Selector", Some(selector)) => Self::Selected(selector.clone()),
            _ => Self::None,
        }
    }

    pub(crate) fn has(&self, namespace: &str, context: &Context) -> bool {
        match self {
            Self::None => false,
            Self::Only(only) => **only == *namespace,
            Self::All => true,
            Self::Selected(selector) => {
                let Context { options, store, reads } = context;
                let mut labels = match store.namespaces.get(&ObjectName::new("", namespace), reads)
                {
                    Some(known) => known.labels.clone(),
                    // Files need not declare their namespaces.
                    None if options.is_partial || options.assume_class => Labels::new(),
                    // A selector that excludes must not let in a namespace whose labels are unknown.
                    None => return false,
                };
                labels.insert(NAME_LABEL.into(), namespace.into());
                selects(selector, &labels)
            }
        }
    }
}
