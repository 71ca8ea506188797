//! The status of each custom resource, from what all the units have found about it.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{Diagnosis, ObjectKind, ObjectRef};

use super::claims::Claim;
use super::dialect::Unit;
use crate::dialects::Output;
use crate::status::{ResourceState, Status, StatusContent};

/// The most diagnoses in one message.
const MAX_TOLD: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Served,
    /// Another has its host, or none has a place for it.
    LeftOut,
    Rejected,
}

pub(crate) struct Verdict {
    pub(super) object: ObjectRef,
    pub(super) generation: i64,
    pub(super) standing: Standing,
    pub(super) referenced_by: Option<String>,
    pub(super) ports: Vec<u16>,
}

#[derive(Default)]
pub(super) struct Statuses {
    findings: BTreeMap<ObjectRef, BTreeMap<Unit, Found>>,
    /// The objects that each unit has found something about.
    objects: BTreeMap<Unit, BTreeSet<ObjectRef>>,
}

/// What one unit says of one object.
#[derive(Default)]
struct Found {
    verdict: Option<Verdict>,
    messages: Vec<String>,
}

impl Verdict {
    pub(super) fn new(claim: &Claim, standing: Standing) -> Self {
        Self {
            object: claim.object.clone(),
            generation: claim.generation,
            standing,
            referenced_by: None,
            ports: Vec::new(),
        }
    }
}

impl Statuses {
    /// Replaces all that this unit has said.
    pub(super) fn set(
        &mut self,
        unit: &Unit,
        verdicts: Vec<Verdict>,
        diagnoses: &[Diagnosis],
        output: &mut Output,
    ) {
        let mut new = BTreeMap::<ObjectRef, Found>::new();
        for verdict in verdicts {
            new.insert(
                verdict.object.clone(),
                Found { verdict: Some(verdict), messages: Vec::new() },
            );
        }
        for diagnosis in diagnoses {
            if let Some(object) = diagnosis.subject.object() {
                new.entry(object.clone()).or_default().messages.push(diagnosis.message());
            }
        }
        new.retain(|object, _| object.kind.group == ObjectKind::POLICY.group);
        let mut changed = self.objects.remove(unit).unwrap_or_default();
        if !new.is_empty() {
            self.objects.insert(unit.clone(), new.keys().cloned().collect());
            changed.extend(new.keys().cloned());
        }
        for object in changed {
            let all = self.findings.entry(object.clone()).or_default();
            match new.remove(&object) {
                Some(found) => all.insert(unit.clone(), found),
                None => all.remove(unit),
            };
            output.set_status(&object, status(&object, all));
            if all.is_empty() {
                self.findings.remove(&object);
            }
        }
    }
}

/// The states and reasons are F5's, which Argo CD and others wait for.
fn status(object: &ObjectRef, all: &BTreeMap<Unit, Found>) -> Option<Status> {
    let verdict = all.values().find_map(|found| found.verdict.as_ref())?;
    let messages = BTreeSet::from_iter(all.values().flat_map(|found| &found.messages));
    let (state, reason) = match verdict.standing {
        Standing::Served if messages.is_empty() => ("Valid", "AddedOrUpdated"),
        Standing::Served => ("Warning", "AddedOrUpdatedWithWarning"),
        Standing::LeftOut if object.kind == ObjectKind::VIRTUAL_SERVER_ROUTE => {
            ("Warning", "NoVirtualServerFound")
        }
        Standing::LeftOut => ("Warning", "Rejected"),
        Standing::Rejected => ("Invalid", "Rejected"),
    };
    let told = Vec::from_iter(messages.into_iter().take(MAX_TOLD).map(String::as_str)).join(" ");
    let state = ResourceState {
        state,
        reason,
        message: if told.is_empty() {
            format!("Configuration for {} was added or updated", object.name)
        } else {
            told
        },
        is_served: verdict.standing != Standing::LeftOut,
        referenced_by: verdict.referenced_by.clone(),
        ports: verdict.ports.clone(),
    };
    Some(Status { generation: verdict.generation, content: StatusContent::State(Box::new(state)) })
}
