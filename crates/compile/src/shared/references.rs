//! The one way to the content of a Secret or ConfigMap.
//!
//! Each lookup says who asks, and is refused if it would cross into another namespace without
//! leave. `clippy.toml` bans the store's own lookup everywhere else.

use narthex_model::{ObjectKind, ObjectName, Reason};

use super::Context;
use crate::objects::gateway::Reference;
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
    /// An object of this kind, which may name what a ReferenceGrant lets it.
    Granted(&'static ObjectKind, &'a ObjectName),
}

impl Referrer<'_> {
    /// The fix for an object that is not there. A grant for one name must not reveal the others.
    pub(crate) fn fix_for_absent<'n>(
        self,
        target: &ObjectName,
        names: impl Iterator<Item = &'n str>,
    ) -> String {
        match self {
            Self::Granted(_, owner) if owner.namespace() != target.namespace() => {
                "Create it".into()
            }
            _ => create_or_choose(target.name(), names),
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "This is the resolver.")]
impl<'a> Context<'a> {
    /// It never looks at the target, so a refusal tells nothing of what exists.
    pub(crate) fn may_read(
        &self,
        by: Referrer,
        kind: &ObjectKind,
        target: &ObjectName,
    ) -> Result<(), Finding> {
        match by {
            Referrer::Confined(owner) if owner.namespace() != target.namespace() => {
                Err(Finding::new(
                    Reason::InvalidAnnotation,
                    format!("{target} is in another namespace"),
                    "Copy it to this namespace, and name the copy. Setting allow-cross-namespace-resources in the ConfigMap would let any Ingress use any namespace's Secrets",
                )
                .unless_configured(self.options.assumes_settings))
            }
            Referrer::Granted(own_kind, owner)
                if !self.is_granted(own_kind, owner, kind, target) =>
            {
                let problem = format!(
                    "{} {target} is in another namespace, and no ReferenceGrant there lets it be used",
                    kind.kind
                );
                let fix = format!(
                    "Create one in {} with from: [{{group: {}, kind: {}, namespace: {}}}] and to: [{{group: \"\", kind: {}, name: {}}}]",
                    target.namespace(),
                    own_kind.group,
                    own_kind.kind,
                    owner.namespace(),
                    kind.kind,
                    target.name()
                );
                Err(Finding::new(Reason::RefNotPermitted, problem, fix))
            }
            _ => Ok(()),
        }
    }

    fn is_granted(
        &self,
        own_kind: &ObjectKind,
        owner: &ObjectName,
        kind: &ObjectKind,
        target: &ObjectName,
    ) -> bool {
        if owner.namespace() == target.namespace() {
            return true;
        }
        let is_of = |entry: &Reference, kind: &ObjectKind| {
            entry.group.as_deref().unwrap_or_default() == kind.group
                && entry.kind.as_deref() == Some(kind.kind)
        };
        let is_owner = |from: &Reference| {
            is_of(from, own_kind) && from.namespace.as_deref() == Some(owner.namespace())
        };
        let is_target =
            |to: &Reference| is_of(to, kind) && (to.name.is_empty() || to.name == target.name());
        let mut grants = self.store.grants.rows_in(target.namespace(), self.reads);
        grants.any(|(_, grant)| {
            grant.spec.from.iter().any(is_owner) && grant.spec.to.iter().any(is_target)
        })
    }

    pub(crate) fn secret(&self, by: Referrer, name: &ObjectName) -> Result<&'a Secret, Finding> {
        self.may_read(by, ObjectKind::SECRET, name)?;
        let secrets = &self.store.secrets;
        secrets.get_unchecked(name, self.reads).ok_or_else(|| {
            let fix = by.fix_for_absent(name, secrets.names_beside(name, self.reads));
            Finding::new(Reason::SecretNotFound, format!("there is no Secret {name}"), fix)
        })
    }

    pub(crate) fn config_map(
        &self,
        by: Referrer,
        name: &ObjectName,
    ) -> Result<&'a ConfigMap, Finding> {
        self.may_read(by, ObjectKind::CONFIG_MAP, name)?;
        let maps = &self.store.config_maps;
        let found = maps.get_unchecked(name, self.reads).ok_or_else(|| {
            let fix = by.fix_for_absent(name, maps.names_beside(name, self.reads));
            Finding::new(Reason::ConfigMapNotFound, format!("there is no ConfigMap {name}"), fix)
        })?;
        Ok(&found.0)
    }

    /// The ConfigMap that a flag names. Its absence is no mistake, so no other name is looked at.
    pub(crate) fn config_map_of_flag(&self, flag: Option<&ObjectName>) -> Option<&'a ConfigMap> {
        Some(&self.store.config_maps.get_unchecked(flag?, self.reads)?.0)
    }
}
