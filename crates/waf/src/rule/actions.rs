//! What a rule does when it matches, and what it says of itself.

use std::sync::Arc;

use super::{Phase, Rules, Selection, Template};
use crate::byte_set::ByteSet;
use crate::settings::{AuditEngine, AuditParts, Engine, Processor};
use crate::transform::Transform;

/// One list of actions: a rule's, the defaults of a phase, or an update.
#[derive(Clone, Default)]
pub(crate) struct Actions {
    pub(crate) id: Option<u64>,
    pub(crate) phase: Option<Phase>,
    pub(crate) chains: bool,

    pub(crate) transforms: Transforms,
    pub(crate) captures: bool,
    /// `multiMatch`: the operator sees the value before each transformation too.
    pub(crate) tests_each_step: bool,
    /// These run for each value that matches, even if the rest of the chain does not.
    pub(crate) assignments: Vec<Assignment>,

    pub(crate) controls: Vec<Arc<Control>>,
    pub(crate) disruptive: Option<Disruptive>,
    pub(crate) status: Option<u16>,
    pub(crate) skip: Option<Skip>,

    pub(crate) logs: Option<bool>,
    pub(crate) audits: Option<bool>,
    pub(crate) message: Option<Template>,
    pub(crate) data: Option<Template>,
    pub(crate) tags: Vec<Template>,
    pub(crate) severity: Option<u8>,
    pub(crate) version: Option<Box<str>>,
    pub(crate) revision: Option<Box<str>>,
    pub(crate) maturity: Option<u8>,
    pub(crate) accuracy: Option<u8>,
}

#[derive(Clone, Default)]
pub(crate) struct Transforms {
    /// It has `t:none`, so those of the phase's defaults do not come first.
    pub(crate) stands_alone: bool,
    pub(crate) steps: Vec<Transform>,
    /// A value without any of these passes all steps unchanged.
    pub(crate) triggers: ByteSet,
}

/// A `setvar` in the collection `TX`.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub(crate) name: Template,
    pub(crate) change: Change,
}

#[derive(Clone)]
pub(crate) enum Change {
    Set(Template),
    Add(Template),
    Subtract(Template),
    Remove,
}

/// A `ctl`, which changes a setting for one transaction.
pub(crate) enum Control {
    Engine(Engine),
    AuditEngine(AuditEngine),
    AddAuditParts(AuditParts),
    RemoveAuditParts(AuditParts),
    RequestBodyAccess(bool),
    Processor(Processor),
    RemoveRules(Rules),
    RemoveTarget(Rules, Selection),
}

#[derive(Clone)]
pub(crate) enum Disruptive {
    Pass,
    /// Whatever the defaults of the phase say.
    Block,
    Deny,
    Redirect(Template),
    /// Skips the rest of this phase, and all phases up to and including the one that it names.
    Allow(Phase),
}

#[derive(Clone)]
pub(crate) enum Skip {
    Rules(usize),
    After(Box<str>),
}

impl Actions {
    /// Adds later actions to these. Of two that exclude each other, the later holds.
    pub(crate) fn extend(&mut self, later: &Self) {
        fn replace<T: Clone>(own: &mut Option<T>, later: &Option<T>) {
            if later.is_some() {
                own.clone_from(later);
            }
        }
        if later.transforms.stands_alone {
            self.transforms.clear();
        }
        later.transforms.steps.iter().for_each(|step| self.transforms.push(*step));
        self.captures |= later.captures;
        self.tests_each_step |= later.tests_each_step;
        self.assignments.extend_from_slice(&later.assignments);
        self.controls.extend_from_slice(&later.controls);
        self.tags.extend_from_slice(&later.tags);
        replace(&mut self.disruptive, &later.disruptive);
        replace(&mut self.status, &later.status);
        replace(&mut self.skip, &later.skip);
        replace(&mut self.logs, &later.logs);
        replace(&mut self.audits, &later.audits);
        replace(&mut self.message, &later.message);
        replace(&mut self.data, &later.data);
        replace(&mut self.severity, &later.severity);
    }

    pub(crate) fn turns_engine_on(&self) -> bool {
        self.controls.iter().any(|control| matches!(**control, Control::Engine(Engine::On)))
    }
}

impl Transforms {
    pub(crate) fn push(&mut self, step: Transform) {
        self.steps.push(step);
        self.triggers = self.triggers.union(*step.triggers());
    }

    pub(crate) fn clear(&mut self) {
        *self = Self { stands_alone: true, ..Self::default() };
    }
}
