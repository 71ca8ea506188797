//! The RouteSettings of one Ingress.

use std::collections::BTreeMap;

use narthex_model::{ObjectKind, ObjectName, ObjectRef};

use super::keys::Keys;
use super::names::Names;
use super::rules::PathPlan;

/// What all its paths have in common is one object with the Ingress's name. A rule names that one
/// first, so that the paths go on sharing their rate limits.
pub(super) struct SettingsOf<'a> {
    ingress: &'a ObjectName,
    common: Keys,
    pub(super) objects: BTreeMap<Keys, ObjectRef>,
}

impl<'a> SettingsOf<'a> {
    pub(super) fn new<'p>(
        ingress: &'a ObjectName,
        paths: impl Iterator<Item = &'p PathPlan>,
    ) -> Self {
        let mut own = paths.filter(|path| path.is_own && !path.settings.is_empty());
        let mut common = own.next().map(|path| path.settings.clone()).unwrap_or_default();
        for path in own {
            common.retain(|key, text| path.settings.get(key) == Some(text));
        }
        Self { ingress, common, objects: BTreeMap::new() }
    }

    pub(super) fn objects_for(&mut self, path: &PathPlan, names: &mut Names) -> Vec<ObjectRef> {
        let (common, rest): (Keys, Keys) = (path.settings.clone().into_iter())
            .partition(|(key, _)| path.is_own && self.common.contains_key(key));
        let mut objects = Vec::new();
        for keys in [common, rest] {
            let Some(first) = keys.keys().next() else { continue };
            let wanted = format!("{}-{first}", self.ingress.name());
            let is_main =
                keys == self.common || (self.common.is_empty() && self.objects.is_empty());
            let object = self.objects.entry(keys).or_insert_with(|| {
                if is_main {
                    ObjectKind::ROUTE_SETTINGS.named(self.ingress.clone())
                } else {
                    names.fresh(ObjectKind::ROUTE_SETTINGS, self.ingress.namespace(), &wanted)
                }
            });
            objects.push(object.clone());
        }
        objects
    }
}
