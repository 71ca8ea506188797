//! The one way to the content of a Secret or ConfigMap.
//!
//! Each lookup says who asks, and is refused if it would cross into another namespace without
//! leave. `clippy.toml` bans the store's own lookup everywhere else.

use narthex_model::{ObjectName, Reason};

use super::Context;
use crate::objects::{ConfigMap, Secret};
use crate::report::{Finding, create_or_choose};

/// Who names a Secret or ConfigMap.
#[derive(Clone, Copy)]
pub(crate) enum Referrer<'a> {
    /// A flag or the controller's own ConfigMap, which may name any namespace.
    Operator,
    /// An object that may name only its own namespace.
    Confined(&'a ObjectName),
    /// An object that is allowed to name other namespaces.
    Unconfined,
}

impl Referrer<'_> {
    /// Decides by the names alone, so a refusal tells nothing of what exists.
    pub(crate) fn may_read(self, target: &ObjectName) -> Result<(), Finding> {
        match self {
            Self::Confined(owner) if owner.namespace() != target.namespace() => Err(Finding::new(
                Reason::InvalidAnnotation,
                format!("{target} is in another namespace"),
                "Copy it to this namespace, or set allow-cross-namespace-resources in the ConfigMap",
            )),
            _ => Ok(()),
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "This is the resolver.")]
impl<'a> Context<'a> {
    pub(crate) fn secret(&self, by: Referrer, name: &ObjectName) -> Result<&'a Secret, Finding> {
        by.may_read(name)?;
        let secrets = &self.store.secrets;
        secrets.get_unchecked(name, self.reads).ok_or_else(|| {
            let fix = create_or_choose(name.name(), secrets.names_in(name.namespace(), self.reads));
            Finding::new(Reason::SecretNotFound, format!("there is no Secret {name}"), fix)
        })
    }

    pub(crate) fn config_map(
        &self,
        by: Referrer,
        name: &ObjectName,
    ) -> Result<&'a ConfigMap, Finding> {
        by.may_read(name)?;
        let maps = &self.store.config_maps;
        let found = maps.get_unchecked(name, self.reads).ok_or_else(|| {
            let fix = create_or_choose(name.name(), maps.names_in(name.namespace(), self.reads));
            Finding::new(Reason::ConfigMapNotFound, format!("there is no ConfigMap {name}"), fix)
        })?;
        Ok(&found.0)
    }

    /// The ConfigMap that a flag names. Its absence is no mistake, so no other name is looked at.
    pub(crate) fn config_map_of_flag(&self, flag: Option<&ObjectName>) -> Option<&'a ConfigMap> {
        Some(&self.store.config_maps.get_unchecked(flag?, self.reads)?.0)
    }
}
