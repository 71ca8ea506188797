//! Runs one dialect. [`Processor`] hides the dialect's types, so that all fit in one list.

use std::collections::BTreeSet;
use std::sync::Arc;

use narthex_model::{Diagnosis, FieldPath, ObjectName, Settings, Subject};

use super::contain::{self, caught};
use super::units::Units;
use crate::compiled::{DiagnosisSource, Served};
use crate::dialects::{Admission, Dialect, Environment, Installer, Output, Publication};
use crate::incremental::{Input, Reads, TableId};
use crate::objects::{Ingress, Object, Store};
use crate::options::Options;
use crate::shared::Context;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    BeforeClaims,
    AfterClaims,
}

/// What became of an Ingress that was offered to a dialect.
pub(super) enum Offer {
    Declined,
    /// The dialect has installed its claims, and may or may not serve it.
    Taken(Option<Served>),
    /// Nothing was installed, as a fetch is awaited or even the refusal panicked.
    Unchanged,
}

pub(super) trait Processor: Send {
    fn note_arrival(&mut self, object: &Object, is_new: bool, options: &Options);
    fn is_read(&self, input: Input) -> bool;
    fn invalidate(&mut self, input: Input);
    fn is_idle(&self) -> bool;
    fn awaited(&self) -> Box<dyn Iterator<Item = &(TableId, ObjectName)> + '_>;
    fn set_base_settings(&mut self, settings: Arc<Settings>);
    fn update_environment(&mut self, taken_ports: &BTreeSet<u16>, output: &Output);

    /// Builds the units of this phase that are out of date. Returns whether any was installed.
    fn run(&mut self, phase: Phase, options: &Options, store: &Store, output: &mut Output) -> bool;
    fn offer(
        &mut self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
        output: &mut Output,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Offer;
    /// Removes the claims of an Ingress that is gone, or is not this dialect's.
    fn release(&mut self, name: &ObjectName, options: &Options, output: &mut Output);
    fn publish(&self, options: &Options, output: &Output, publication: &mut Publication);
    fn diagnoses(&self) -> Arc<dyn DiagnosisSource>;

    fn admit(&self, name: &ObjectName, ingress: &Ingress, context: &Context) -> Admission;
    fn annotation_without_effect(&self, name: &str, options: &Options) -> Option<&'static str>;
    fn setting_without_effect(
        &self,
        map: &ObjectName,
        key: &str,
        options: &Options,
    ) -> Option<&'static str>;
}

struct Running<D: Dialect> {
    dialect: D,
    units: Units<D::Unit>,
    environment: Environment,
}

pub(super) fn processor<D: Dialect>() -> Box<dyn Processor> {
    let mut units = Units::new();
    for unit in D::first_units() {
        units.graph.schedule(unit);
    }
    Box::new(Running { dialect: D::default(), units, environment: Environment::default() })
}

impl<D: Dialect> Processor for Running<D> {
    fn note_arrival(&mut self, object: &Object, is_new: bool, options: &Options) {
        if let Some(unit) = D::unit_for(object, is_new, options) {
            self.units.graph.schedule(unit);
        }
    }

    fn is_read(&self, input: Input) -> bool {
        self.units.graph.is_read(input)
    }

    fn invalidate(&mut self, input: Input) {
        self.units.graph.invalidate(input);
    }

    fn is_idle(&self) -> bool {
        self.units.graph.is_idle()
    }

    fn awaited(&self) -> Box<dyn Iterator<Item = &(TableId, ObjectName)> + '_> {
        Box::new(self.units.awaited())
    }

    fn set_base_settings(&mut self, settings: Arc<Settings>) {
        let changed = self.environment.set_base_settings(settings);
        self.invalidate(changed);
    }

    fn update_environment(&mut self, taken_ports: &BTreeSet<u16>, output: &Output) {
        for changed in self.environment.update(taken_ports, output) {
            self.invalidate(changed);
        }
    }

    fn run(&mut self, phase: Phase, options: &Options, store: &Store, output: &mut Output) -> bool {
        let is_due = |unit: &D::Unit| phase == Phase::AfterClaims || D::precedes_claims(unit);
        let mut has_installed = false;
        while let Some(unit) = self.units.graph.next_if(is_due) {
            let context = &Context { options, store, reads: &Reads::default() };
            let mut diagnoses = Vec::new();
            let build = || self.dialect.build(&unit, context, &self.environment, &mut diagnoses);
            let built = caught(build).unwrap_or_else(|| {
                diagnoses = vec![contain::kept(&Subject::Controller, D::describe(&unit))];
                None
            });
            if !self.units.record(&unit, context.reads, diagnoses) {
                continue;
            }
            if let Some(built) = built {
                let installer = &mut Installer::new(options, output, &mut self.units.graph);
                self.dialect.install(built, installer);
            }
            has_installed = true;
        }
        has_installed
    }

    fn offer(
        &mut self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
        output: &mut Output,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Offer {
        let claims = caught(|| {
            #[cfg(test)]
            contain::tests::trip(ingress);
            self.dialect.claims(name, ingress, context, diagnoses)
        });
        let subject = || Subject::ingress(name.clone());
        let claims = match claims {
            Some(claims) => claims,
            None => match caught(|| self.dialect.refuse(name, ingress, context)) {
                Some(None) => None,
                Some(refusal) => {
                    *diagnoses = vec![contain::refused(&subject())];
                    refusal
                }
                None => {
                    *diagnoses = vec![contain::kept(&subject(), FieldPath::label("routes"))];
                    return Offer::Unchanged;
                }
            },
        };
        if context.reads.is_awaiting() {
            return Offer::Unchanged;
        }
        if claims.is_none() {
            return Offer::Declined;
        }
        if let Some(vocabulary) = D::VOCABULARY {
            let foreign = vocabulary.foreign_annotations(ingress, context.options);
            diagnoses.extend(foreign.into_iter().map(|(field, it)| it.about(&subject(), field)));
        }
        let installer = &mut Installer::new(context.options, output, &mut self.units.graph);
        let fingerprint = self.dialect.install_claims(name, claims, installer);
        Offer::Taken(fingerprint.map(|fingerprint| Served {
            fingerprint,
            advice: D::ADVICE,
            shares_address: D::SHARES_ADDRESS,
            vocabulary: D::VOCABULARY,
        }))
    }

    fn release(&mut self, name: &ObjectName, options: &Options, output: &mut Output) {
        let installer = &mut Installer::new(options, output, &mut self.units.graph);
        self.dialect.install_claims(name, None, installer);
    }

    fn publish(&self, options: &Options, output: &Output, publication: &mut Publication) {
        self.dialect.publish(options, output, publication);
    }

    fn diagnoses(&self) -> Arc<dyn DiagnosisSource> {
        self.units.diagnoses()
    }

    fn admit(&self, name: &ObjectName, ingress: &Ingress, context: &Context) -> Admission {
        caught(|| self.dialect.admit(name, ingress, context)).unwrap_or_else(contain::denial)
    }

    fn annotation_without_effect(&self, name: &str, options: &Options) -> Option<&'static str> {
        D::annotation_without_effect(name, options)
    }

    fn setting_without_effect(
        &self,
        map: &ObjectName,
        key: &str,
        options: &Options,
    ) -> Option<&'static str> {
        D::setting_without_effect(map, key, options)
    }
}
