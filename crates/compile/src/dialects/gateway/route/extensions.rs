//! The RouteSettings that a rule names in its ExtensionRef filters.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{FieldPath, ObjectKind, Reason};

use super::RouteCompiler;
use crate::dialects::gateway::fault::Fault;
use crate::dialects::gateway::route_settings::RuleSettings;
use crate::objects::gateway::Reference;
use crate::report::{Finding, create_or_choose};

/// A filter's field, and what it names.
pub(super) type Extension<'a> = (FieldPath, &'a Reference);

impl RouteCompiler<'_> {
    /// The settings of a rule with these filters. Rules that name the same ones share them.
    pub(super) fn settings(
        &mut self,
        extensions: &[Extension],
    ) -> Result<Arc<RuleSettings>, Fault> {
        let Some((field, first)) = extensions.first() else {
            let defaults = self.defaults;
            let plain = if self.is_grpc() { &defaults.for_grpc } else { &defaults.for_http };
            return Ok(plain.clone());
        };
        let given = self.merged_entries(extensions)?;
        let names = Vec::from_iter(extensions.iter().map(|(_, it)| it.name.clone()));
        if let Some(known) = self.known_settings.get(&names) {
            return Ok(known.clone());
        }
        let mut diagnoses = Vec::new();
        let settings = RuleSettings::read(
            &self.route.name.sibling(&first.name),
            given,
            &self.defaults.settings,
            self.is_grpc(),
            self.context,
            &mut diagnoses,
        );
        if !settings.refuses {
            let settings = Arc::new(settings);
            self.known_settings.insert(names, settings.clone());
            return Ok(settings);
        }

        let owner = format!("RouteSettings {}", names.join(" or "));
        let Some(cause) = diagnoses.iter().find(|diagnosis| diagnosis.refuses()) else {
            let problem = format!("{owner} cannot be applied");
            return Err(invalid(field, problem, "Mend what its Events name"));
        };
        let problem = format!("{} of {owner} cannot be applied", cause.field);
        let mut fault = invalid(field, problem, &cause.fix);
        if cause.reason == Reason::RefNotPermitted {
            fault.reason = "RefNotPermitted";
        }
        Err(fault)
    }

    fn merged_entries(&self, extensions: &[Extension]) -> Result<BTreeMap<String, String>, Fault> {
        let mut merged = BTreeMap::new();
        for (field, reference) in extensions {
            for (key, text) in self.entries_of(reference, field)? {
                let earlier = merged.insert(key.clone(), text.clone());
                if earlier.is_some_and(|earlier| earlier != *text) {
                    let problem = format!("earlier RouteSettings give {key:.80} another value");
                    return Err(invalid(field, problem, "Remove one of the two"));
                }
            }
        }
        Ok(merged)
    }

    fn entries_of(
        &self,
        reference: &Reference,
        field: &FieldPath,
    ) -> Result<&BTreeMap<String, String>, Fault> {
        if !reference.is(ObjectKind::ROUTE_SETTINGS, ObjectKind::SERVICE) {
            let problem = format!(
                "narthex has no filter of the kind {}",
                reference.kind_text(ObjectKind::SERVICE)
            );
            let finding = Finding::new(
                Reason::InvalidRoute,
                problem,
                "Write group: narthex.io and kind: RouteSettings",
            );
            return Err(Fault::new("InvalidKind", field.clone(), finding));
        }
        let name = self.route.name.sibling(&reference.name);
        let all = &self.context.store.route_settings;
        let found = all.get(&name, self.context.reads).ok_or_else(|| {
            let fix =
                create_or_choose(name.name(), all.names_in(name.namespace(), self.context.reads));
            let finding = Finding::new(
                Reason::RouteSettingsNotFound,
                format!("there is no RouteSettings {name}"),
                fix,
            );
            Fault::new("BackendNotFound", field.clone(), finding)
        })?;
        Ok(&found.spec.settings)
    }
}

fn invalid(field: &FieldPath, problem: String, fix: &str) -> Fault {
    Fault::new("InvalidSettings", field.clone(), Finding::new(Reason::InvalidRoute, problem, fix))
}
