//! Turns compiled input into the report of `narthex check`.

mod dormant_limits;
mod finding;
mod old_defaults;
mod probe;
mod swap;
mod text;
mod unseen;
mod upgrade;
mod verdict;

use std::collections::BTreeSet;
use std::path::Path;

use narthex_compile::manifests::Entry;
use narthex_compile::{Kind, Need};
use narthex_model::{Consequence, Diagnosis, Reason, Subject, field};
use serde::Serialize;

use self::finding::{Finding, FindingReason, Location, Reference, Severity};
use self::probe::Probed;
use self::unseen::Sight;
use self::verdict::{Judged, NoEffect, Summary};
use crate::input::{Documents, Input, Installation, Replaced};
use crate::replay::Replay;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Threshold {
    /// Any finding but a note
    Warning,
    /// A refusal, or what would break in a swap of images
    Error,
    /// Only traffic that narthex would refuse
    Refusal,
}

/// Its JSON is an interface: fields may be added, and none changes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    summary: Summary,
    /// It is `false` if the ConfigMap would keep narthex from becoming ready.
    would_start: bool,
    /// The workloads whose flags were used.
    controllers: Vec<Reference>,
    /// With `--upgrade`, what it would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    upgrade: Option<Outcome>,
    assumes_settings: bool,
    /// The kinds of Gateway API that the cluster would not list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unlisted: Vec<&'static str>,
    findings: Vec<Finding>,
    objects: Vec<Judged>,
    without_effect: Vec<NoEffect>,
    probed: Option<Probed>,
    log: Option<Replay>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    /// The running workload that it was compared with.
    replaces: Option<Reference>,
    /// Whether something other than a refusal speaks against it.
    is_blocked: bool,
}

impl Report {
    pub(crate) async fn of(
        input: &Input,
        probes: bool,
        log: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let mut probed = if probes { Some(Probed::default()) } else { None };
        let mut diagnoses = BTreeSet::new();
        for compilation in &input.compilations {
            diagnoses.extend(
                compilation
                    .compiled
                    .diagnoses()
                    .into_iter()
                    .filter(|it| !is_anothers(it, input))
                    .cloned(),
            );
            if let Some(probed) = &mut probed {
                diagnoses.extend(probe::probe(&compilation.compiled, probed).await?);
            }
        }
        let mut findings = Vec::from_iter(input.documents.iter().flat_map(of_text));
        let sight = Sight::new(input, &diagnoses);
        let told = diagnoses.iter().filter(|diagnosis| !sight.is_echo(diagnosis));
        findings.extend(told.map(|diagnosis| of_diagnosis(diagnosis, input, &sight)));
        findings.extend(of_assumed_parents(input, &sight));
        findings.extend(of_installations(input));
        findings.extend(of_upgrade(input));
        findings.extend(of_dormant_limits(input));
        findings.sort_by_cached_key(|it| {
            (it.location.as_ref().map(|at| (at.file.clone(), at.line)), it.object.clone())
        });
        let log = match log {
            Some(path) => Some(Replay::of(input, path, &|diagnosis| sight.misses(diagnosis))?),
            None => None,
        };
        let objects = verdict::judge(&input.compilations, &findings);
        Ok(Self {
            summary: Summary::of(&objects),
            would_start: input
                .compilations
                .iter()
                .all(|compilation| !compilation.compiled.has_unusable_settings),
            controllers: input.installations.iter().map(reference).collect(),
            upgrade: input.upgrade.as_ref().map(|upgrade| Outcome {
                replaces: upgrade.replaced.as_ref().map(|old| reference(&old.installation)),
                is_blocked: findings.iter().any(Finding::blocks_upgrade),
            }),
            assumes_settings: input
                .compilations
                .iter()
                .any(|compilation| compilation.options.assumes_settings),
            unlisted: input
                .unlisted
                .iter()
                .map(|kind| kind.info())
                .filter(|info| info.need == Need::ForGateways)
                .map(|info| info.plural)
                .collect(),
            without_effect: verdict::without_effect(&input.compilations),
            findings,
            objects,
            probed,
            log,
        })
    }

    pub(crate) fn exit_status(&self, threshold: Threshold) -> u8 {
        let has = |severity| self.findings.iter().any(|finding| finding.severity <= severity);
        let fails = match threshold {
            Threshold::Warning => has(Severity::Warning),
            Threshold::Error => has(Severity::Error),
            Threshold::Refusal => self.summary.refuses > 0,
        };
        let fails = fails
            || self.log.as_ref().is_some_and(|log| match threshold {
                Threshold::Warning | Threshold::Error => log.has_changes(),
                Threshold::Refusal => log.has_refusals(),
            });
        let is_unusable =
            self.findings.iter().any(|it| it.reason == FindingReason::InvalidManifest);
        let is_blocked = self.upgrade.as_ref().is_some_and(|outcome| outcome.is_blocked);
        if is_unusable { 2 } else { u8::from(fails || is_blocked || !self.would_start) }
    }
}

/// With several controllers, each takes the others' Ingresses for orphans.
fn is_anothers(diagnosis: &Diagnosis, input: &Input) -> bool {
    let is_served =
        |name| input.compilations.iter().any(|compilation| compilation.compiled.serves(name));
    matches!(diagnosis.reason, Reason::IngressClassNotFound | Reason::NoIngressClass)
        && diagnosis.subject.name().is_some_and(is_served)
}

fn of_diagnosis(diagnosis: &Diagnosis, input: &Input, sight: &Sight) -> Finding {
    let locate = |documents: &Documents| {
        let (kind, name) = diagnosis.subject.kind_and_name()?;
        let kind = Kind::ALL.into_iter().find(|known| known.info().name == kind.kind)?;
        let (file, place) = documents.place_of(kind, name)?;
        let file = &documents.files()[*file];
        Some(Location::new(&file.name, file.manifest.excerpt_for(place, diagnosis)))
    };
    let finding =
        Finding { location: input.documents.as_ref().and_then(locate), ..diagnosis.into() };
    if sight.misses(diagnosis) {
        finding.into_note()
    } else if replaced(input).is_some_and(|old| upgrade::is_broken_already(diagnosis, old)) {
        Finding { severity: Severity::Warning, consequence: Consequence::Warns, ..finding }
    } else {
        finding
    }
}

fn of_assumed_parents<'a>(input: &'a Input, sight: &'a Sight) -> impl Iterator<Item = Finding> {
    input.assumed_parents.iter().map(|(object, field, parent)| {
        let diagnosis = Diagnosis {
            subject: Subject::Object(object.clone()),
            reason: Reason::RouteNotAttached,
            field: field.clone(),
            position: None,
            problem: format!(
                "there is no {parent}, so one of narthex's that takes this {} is assumed",
                object.kind.kind
            ),
            fix: "Add it to the input, to have its class and its listeners checked too".into(),
            consequence: Consequence::Warns,
        };
        of_diagnosis(&diagnosis, input, sight).into_note()
    })
}

/// What is wrong before anything is compiled.
fn of_text(documents: &Documents) -> Vec<Finding> {
    let mut findings = Vec::from_iter(documents.mistakes().map(|(file, mistake)| Finding {
        location: Some(Location::new(&file.name, mistake.excerpt.clone())),
        ..Finding::new(
            Severity::Error,
            FindingReason::InvalidManifest,
            &mistake.problem,
            &mistake.fix,
        )
    }));
    for file in documents.files() {
        for entry in &file.entries {
            let Entry::Outdated { place, version, object, yaml } = entry else { continue };
            let problem = format!(
                "Kubernetes 1.22 removed {version}, so no current cluster takes this Ingress"
            );
            let fix = "Replace it with its networking.k8s.io/v1 form";
            findings.push(Finding {
                object: Some(Reference::new("Ingress", &object.name)),
                field: field!(apiVersion),
                location: Some(Location::new(
                    &file.name,
                    file.manifest.excerpt(place, &field!(apiVersion)),
                )),
                replacement: Some(yaml.clone()),
                ..Finding::new(
                    Severity::Error,
                    FindingReason::Diagnosis(Reason::RemovedApiVersion),
                    problem,
                    fix,
                )
            });
        }
    }
    let has_rules = |kind: Kind| kind == Kind::Ingress || kind.of_custom_resource().is_some();
    for (place, object) in documents.located().filter(|(_, object)| has_rules(object.kind())) {
        let Some(last) =
            documents.place_of(object.kind(), &object.name).filter(|last| **last != place)
        else {
            continue;
        };
        let [own, last] = [&place, last].map(|(file, place)| {
            let file = &documents.files()[*file];
            Location::new(&file.name, file.manifest.excerpt(place, &field!(metadata.name)))
        });
        let problem = format!(
            "{}:{} has the same name and replaces it, so this one is not checked",
            last.file, last.line
        );
        findings.push(Finding {
            object: Some(Reference::new(object.kind().info().name, &object.name)),
            field: field!(metadata.name),
            location: Some(own),
            ..Finding::new(
                Severity::Warning,
                FindingReason::DuplicateObject,
                problem,
                "Rename one, or check them apart",
            )
        });
    }
    findings
}

fn of_installations(input: &Input) -> impl Iterator<Item = Finding> {
    input.installations.iter().zip(&input.compilations).flat_map(
        move |(installation, compilation)| {
            let setup = (installation, compilation);
            let mut findings = swap::hazards(installation, compilation);
            findings.extend(old_defaults::findings(setup, setup, Severity::Warning));
            findings.into_iter().map(move |finding| {
                let location = input.documents.as_ref().zip(installation.place.as_ref()).map(
                    |(documents, (file, place))| {
                        let file = &documents.files()[*file];
                        Location::new(&file.name, file.manifest.excerpt(place, &finding.field))
                    },
                );
                Finding { object: Some(reference(installation)), location, ..finding }
            })
        },
    )
}

fn of_upgrade(input: &Input) -> Vec<Finding> {
    let new = input.installations.first().zip(input.compilations.first());
    let Some((old, new @ (installation, compilation))) = replaced(input).zip(new) else {
        return Vec::new();
    };
    let defaults =
        old_defaults::findings((&old.installation, &old.compilation), new, Severity::Error);
    let on_workload = |finding| Finding { object: Some(reference(installation)), ..finding };
    let mut findings = upgrade::losses(old, installation, compilation);
    findings.extend(defaults.into_iter().map(on_workload));
    findings
}

fn of_dormant_limits(input: &Input) -> impl Iterator<Item = Finding> {
    input.compilations.iter().enumerate().flat_map(move |(index, next)| {
        let (today, severity) = match (replaced(input), input.installations.get(index)) {
            (Some(old), _) => (Some((&old.installation, &old.compilation)), Severity::Error),
            (None, Some(installation)) => (Some((installation, next)), Severity::Warning),
            // Its author may well have meant it.
            (None, None) => (None, Severity::Note),
        };
        dormant_limits::findings(today, next, severity)
    })
}

fn replaced(input: &Input) -> Option<&Replaced> {
    input.upgrade.as_ref()?.replaced.as_ref()
}

fn reference(installation: &Installation) -> Reference {
    Reference::new(&installation.kind, &installation.name)
}
