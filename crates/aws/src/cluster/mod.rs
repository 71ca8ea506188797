//! The cluster's objects: watching them, sorting them into stacks, and writing to them.

pub(crate) mod secrets;
mod stacks;
mod watch;
pub(crate) mod write;

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::{GATE_PREFIXES, Labels, spec};
use narthex_controller::parts::Gated;
use narthex_model::{ObjectName, Subject};

pub(crate) use self::stacks::{Departure, Inventory, Member, Stack};
pub(crate) use self::watch::Reflector;
use crate::metadata::Metadata;
use crate::options::Options;
use crate::quic::ServerIds;
use crate::resources::{BINDING_KIND, Binding};

pub(crate) struct Objects {
    pub(crate) parsed: spec::Objects,
    /// Of each Ingress and Service.
    pub(crate) meta: BTreeMap<Subject, Metadata>,
    pub(crate) bindings: BTreeMap<ObjectName, Binding>,
    pub(crate) nodes: BTreeMap<ObjectName, Node>,
    pub(crate) gated: BTreeMap<ObjectName, Gated>,
    /// The pods whose containers are not ready. They are far fewer than the others.
    pub(crate) unready: BTreeMap<ObjectName, ()>,
    /// Of the pods that speak QUIC.
    pub(crate) server_ids: BTreeMap<ObjectName, ServerIds>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Node {
    pub(crate) instance: Option<String>,
    pub(crate) labels: Labels,
    /// Its condition `Ready` is `Unknown`.
    pub(crate) is_unknown: bool,
}

impl Objects {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            parsed: spec::Objects::new(options.defaults()),
            meta: BTreeMap::new(),
            bindings: BTreeMap::new(),
            nodes: BTreeMap::new(),
            gated: BTreeMap::new(),
            unready: BTreeMap::new(),
            server_ids: BTreeMap::new(),
        }
    }

    pub(crate) fn uid(&self, subject: &Subject) -> Option<String> {
        match subject.kind_and_name() {
            Some((BINDING_KIND, name)) => Some(self.bindings.get(name)?.meta.uid.clone()),
            _ => Some(self.meta.get(subject)?.uid.clone()),
        }
    }

    /// The readiness gates of a new pod.
    pub(crate) fn gates(&self, pod: &ObjectName, labels: &Labels) -> BTreeSet<String> {
        let covering = self.bindings.values().filter(|binding| {
            binding.name.namespace() == pod.namespace()
                && !binding.meta.is_deleting
                && binding.spec.target_type.as_deref() == Some("ip")
                && binding.spec.unsupported().is_none()
                && self.parsed.selects(&binding.service(), labels)
        });
        covering.map(|binding| format!("{}{}", GATE_PREFIXES[0], binding.name.name())).collect()
    }
}
