//! Names that are valid, distinct, and the same for the same input.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{ObjectKind, ObjectName, ObjectRef};

use crate::shared::stable_hash;

/// A Gateway's name goes into labels. The others leave room for a number.
const MAX_GATEWAY: usize = 58;
const MAX_OTHER: usize = 245;

#[derive(Default)]
pub(super) struct Names {
    taken: BTreeSet<ObjectRef>,
    /// How often each name has been asked for.
    counts: BTreeMap<ObjectRef, usize>,
}

impl Names {
    /// Keeps a name from [`Self::fresh`].
    pub(super) fn reserve(&mut self, object: ObjectRef) {
        self.taken.insert(object);
    }

    /// The wanted name, or if that is taken, the same with a number.
    pub(super) fn fresh(
        &mut self,
        kind: &'static ObjectKind,
        namespace: &str,
        wanted: &str,
    ) -> ObjectRef {
        let limit = if kind == ObjectKind::GATEWAY { MAX_GATEWAY } else { MAX_OTHER };
        let base = shortened(wanted, limit);
        let named = |name: &str| kind.named(ObjectName::new(namespace, name));
        let count = self.counts.entry(named(&base)).or_default();
        loop {
            *count += 1;
            let object = if *count == 1 { named(&base) } else { named(&format!("{base}-{count}")) };
            if self.taken.insert(object.clone()) {
                return object;
            }
        }
    }
}

/// A hostname as an object's name. It keeps its dots, so that two hostnames never share one.
pub(super) fn of_hostname(hostname: &str) -> String {
    match hostname {
        "" => "any-host".into(),
        _ => hostname.replace('*', "wildcard"),
    }
}

fn shortened(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.into();
    }
    let start = name[..name.floor_char_boundary(limit - 9)].trim_end_matches(['.', '-']);
    format!("{start}-{:08x}", stable_hash(name) >> 32)
}
