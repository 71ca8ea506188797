//! The answer that a team needs before it moves.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::status::{Condition, StatusContent};
use narthex_compile::{Compiled, Kind, Object, Vocabulary};
use narthex_model::{Consequence, ObjectName, Reason, Subject};
use serde::Serialize;

use super::finding::{Finding, FindingReason, Reference, Severity};
use crate::input::CompiledInput;

/// The verdict on an Ingress, an NLB Service, or a custom resource with listeners or routes.
#[derive(Serialize)]
pub(crate) struct Judged {
    #[serde(flatten)]
    pub(crate) object: Reference,
    pub(crate) verdict: MigrationVerdict,
    /// The controller whose behaviour it is held against.
    #[serde(rename = "writtenFor", skip_serializing_if = "Option::is_none")]
    pub(crate) written_for: Option<Vocabulary>,
    /// The indexes of its findings, other than notes.
    pub(crate) findings: Vec<usize>,
    /// The indexes of those findings that led to the verdict.
    #[serde(skip)]
    pub(crate) causes: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MigrationVerdict {
    /// Whatever is wrong with it is as wrong under any other controller.
    Same,
    /// It is served without something that it asks for.
    Differs,
    /// Some or all of its requests are turned away.
    Refuses,
    /// It is another controller's, or nobody's.
    Unserved,
}

#[derive(Default, Serialize)]
pub(crate) struct Summary {
    pub(crate) same: usize,
    pub(crate) differs: usize,
    pub(crate) refuses: usize,
    pub(crate) unserved: usize,
}

/// An annotation, or a key of the ConfigMap, that narthex accepts and has no use for.
#[derive(Serialize)]
pub(crate) struct NoEffect {
    pub(crate) name: String,
    pub(crate) why: &'static str,
    pub(crate) objects: usize,
}

pub(super) fn judge(compilations: &[CompiledInput], findings: &[Finding]) -> Vec<Judged> {
    let mut servers = BTreeMap::<_, Option<(&CompiledInput, &Object)>>::new();
    for compilation in compilations {
        for (object, is_served) in candidates(compilation) {
            let kind = object.kind().info().name;
            let server = servers.entry(Reference::new(kind, &object.name)).or_default();
            if is_served && server.is_none() {
                *server = Some((compilation, object));
            }
        }
    }
    let mut own = BTreeMap::<_, Vec<_>>::new();
    for (index, finding) in
        findings.iter().enumerate().filter(|(_, finding)| finding.severity != Severity::Note)
    {
        own.entry(finding.object.as_ref()).or_default().push(index);
    }
    let mut narrowing = BTreeMap::<_, Vec<_>>::new();
    for (index, finding) in findings.iter().enumerate() {
        if let Some(settings) = &finding.object
            && narrows_handshakes(finding)
        {
            narrowing.entry(settings).or_default().push(index);
        }
    }
    let judge = |(object, server): (Reference, Option<(&CompiledInput, &Object)>)| {
        let mut all = own.get(&Some(&object)).cloned().unwrap_or_default();
        let written_for = server.and_then(|(compilation, served)| match served.kind() {
            Kind::Ingress => compilation.compiled.vocabulary_of(&served.name),
            kind => kind.of_f5().map(|_| Vocabulary::F5),
        });
        if let Some((compilation, _)) = server
            && let Some(settings) = written_for.and_then(|it| settings_of(it, compilation))
        {
            all.extend(narrowing.get(&Reference::new("ConfigMap", settings)).into_iter().flatten());
        }
        let those = |test: &dyn Fn(&Finding) -> bool| {
            Vec::from_iter(all.iter().copied().filter(|&at| test(&findings[at])))
        };
        let refusing = those(&|it| it.consequence == Consequence::Refuses);
        let outdated =
            those(&|it| it.reason == FindingReason::Diagnosis(Reason::RemovedApiVersion));
        let (verdict, causes) = match server {
            None => (MigrationVerdict::Unserved, all.clone()),
            _ if !outdated.is_empty() => (MigrationVerdict::Unserved, outdated),
            _ if !refusing.is_empty() => (MigrationVerdict::Refuses, refusing),
            Some((compilation, route)) if is_unattached(&compilation.compiled, route) => {
                (MigrationVerdict::Unserved, all.clone())
            }
            Some(_) => {
                let skipped = those(&|it| it.consequence == Consequence::Differs);
                (
                    if skipped.is_empty() {
                        MigrationVerdict::Same
                    } else {
                        MigrationVerdict::Differs
                    },
                    skipped,
                )
            }
        };
        Judged { object, verdict, written_for, findings: all, causes }
    };
    servers.into_iter().map(judge).collect()
}

pub(super) fn without_effect(compilations: &[CompiledInput]) -> Vec<NoEffect> {
    let mut counts = BTreeMap::<_, usize>::new();
    for compilation in compilations {
        let is_settings = |object: &&Object| object.kind() == Kind::ConfigMap;
        let served =
            candidates(compilation).filter(|(_, is_served)| *is_served).map(|(object, _)| object);
        for object in served.chain(compilation.objects.iter().filter(is_settings)) {
            for (name, why) in object.without_effect(&compilation.options) {
                *counts.entry((name.to_owned(), why)).or_default() += 1;
            }
        }
        let prefix = &compilation.options.annotations_prefix;
        for settings in compilation.objects.iter().filter_map(|it| it.settings_as_ingress(prefix)) {
            for (name, why) in settings.without_effect(&compilation.options) {
                let key = name.rsplit_once('/').map_or(name, |(_, key)| key);
                *counts.entry((format!("{key} in RouteSettings"), why)).or_default() += 1;
            }
        }
    }
    counts.into_iter().map(|((name, why), objects)| NoEffect { name, why, objects }).collect()
}

impl Summary {
    pub(super) fn of(judged: &[Judged]) -> Self {
        let count = |verdict| judged.iter().filter(|it| it.verdict == verdict).count();
        Self {
            same: count(MigrationVerdict::Same),
            differs: count(MigrationVerdict::Differs),
            refuses: count(MigrationVerdict::Refuses),
            unserved: count(MigrationVerdict::Unserved),
        }
    }
}

/// Every Ingress, NLB Service, Gateway, ListenerSet and route, with whether this installation serves it.
fn candidates(compilation: &CompiledInput) -> impl Iterator<Item = (&Object, bool)> {
    let owners = BTreeSet::from_iter(
        compilation.compiled.load_balancers().iter().flat_map(|balancer| &balancer.owners),
    );
    compilation.objects.iter().filter_map(move |object| match object.kind() {
        Kind::Ingress => Some((object, compilation.compiled.serves(&object.name))),
        Kind::Service if owners.contains(&Subject::service(object.name.clone())) => {
            Some((object, true))
        }
        Kind::GatewayClass
        | Kind::BackendTLSPolicy
        | Kind::RouteSettings
        | Kind::Policy
        | Kind::GlobalConfiguration => None,
        _ => {
            let own = object.custom_ref()?;
            Some((object, compilation.compiled.custom_statuses.contains_key(&own)))
        }
    })
}

/// Whether it is a custom resource for which narthex has no host and no listener.
fn is_unattached(compiled: &Compiled, object: &Object) -> bool {
    let is_accepted = |conditions: &[Condition]| {
        conditions.iter().any(|it| it.kind == Condition::ACCEPTED && it.is_true)
    };
    let status = object.custom_ref().and_then(|own| compiled.custom_statuses.get(&own));
    match status.map(|status| &status.content) {
        Some(StatusContent::Parents(parents)) => {
            !parents.iter().any(|parent| is_accepted(&parent.conditions))
        }
        Some(StatusContent::Listeners(set)) if set.gateway.is_none() => set.listeners.is_empty(),
        Some(StatusContent::State(state)) => !state.is_served,
        _ => false,
    }
}

fn settings_of(vocabulary: Vocabulary, compilation: &CompiledInput) -> Option<&ObjectName> {
    match vocabulary {
        Vocabulary::IngressNginx => compilation.options.configmap.as_ref(),
        Vocabulary::F5 => compilation.options.nginx_configmaps.as_ref(),
        Vocabulary::Alb => None,
    }
}

/// Whether a key of the ConfigMap makes every host on the shared address turn away some clients
/// that nginx took.
fn narrows_handshakes(finding: &Finding) -> bool {
    finding.reason == FindingReason::Diagnosis(Reason::UnsupportedSetting)
        && finding.consequence == Consequence::Differs
}
