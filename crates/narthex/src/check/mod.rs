//! Turns compiled input into the report of `narthex check`.

mod finding;
mod probe;
mod swap;
mod text;
mod verdict;

use std::collections::BTreeSet;

use narthex_compile::Kind;
use narthex_compile::manifests::Entry;
use narthex_model::{Consequence, Diagnosis, ObjectKind, Reason, field};
use serde::Serialize;

use self::finding::{Finding, FindingReason, Location, Reference, Severity};
use self::probe::Probed;
use self::verdict::{Judged, NoEffect, Summary};
use crate::input::{Documents, Input};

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
    assumes_settings: bool,
    findings: Vec<Finding>,
    objects: Vec<Judged>,
    without_effect: Vec<NoEffect>,
    probed: Option<Probed>,
}

impl Report {
    pub(crate) async fn of(input: &Input, probes: bool) -> anyhow::Result<Self> {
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
        findings.extend(diagnoses.iter().map(|diagnosis| of_diagnosis(diagnosis, input)));
        findings.extend(of_installations(input));
        findings.sort_by_cached_key(|it| {
            (it.location.as_ref().map(|at| (at.file.clone(), at.line)), it.object.clone())
        });
        let objects = verdict::judge(&input.compilations, &findings);
        Ok(Self {
            summary: Summary::of(&objects),
            would_start: input
                .compilations
                .iter()
                .all(|compilation| !compilation.compiled.has_unusable_settings),
            controllers: input
                .installations
                .iter()
                .map(|it| Reference::new(&it.kind, &it.name))
                .collect(),
            assumes_settings: input
                .compilations
                .iter()
                .any(|compilation| compilation.assumes_settings),
            without_effect: verdict::without_effect(&input.compilations),
            findings,
            objects,
            probed,
        })
    }

    pub(crate) fn exit_status(&self, threshold: Threshold) -> u8 {
        let has = |severity| self.findings.iter().any(|finding| finding.severity <= severity);
        let fails = match threshold {
            Threshold::Warning => has(Severity::Warning),
            Threshold::Error => has(Severity::Error),
            Threshold::Refusal => self.summary.refuses > 0,
        };
        let is_unusable =
            self.findings.iter().any(|it| it.reason == FindingReason::InvalidManifest);
        if is_unusable { 2 } else { u8::from(fails || !self.would_start) }
    }
}

/// With several controllers, each takes the others' Ingresses for orphans.
fn is_anothers(diagnosis: &Diagnosis, input: &Input) -> bool {
    let is_served =
        |name| input.compilations.iter().any(|compilation| compilation.compiled.serves(name));
    matches!(diagnosis.reason, Reason::IngressClassNotFound | Reason::NoIngressClass)
        && diagnosis.subject.name().is_some_and(is_served)
}

fn of_diagnosis(diagnosis: &Diagnosis, input: &Input) -> Finding {
    let is_out_of_sight = match diagnosis.reason {
        Reason::SecretNotFound => input.documents.is_some() || !input.may_read_secrets,
        Reason::ServiceNotFound | Reason::ConfigMapNotFound | Reason::IngressClassNotFound => {
            input.documents.is_some()
        }
        _ => false,
    };
    let locate = |documents: &Documents| {
        let (file, place) = match diagnosis.subject.kind_and_name()? {
            (ObjectKind::INGRESS, name) => documents.place_of(Kind::Ingress, name),
            (ObjectKind::SERVICE, name) => documents.place_of(Kind::Service, name),
            (ObjectKind::CONFIG_MAP, name) => documents.place_of(Kind::ConfigMap, name),
            _ => None,
        }?;
        let file = &documents.files()[*file];
        Some(Location::new(&file.name, file.manifest.excerpt_for(place, diagnosis)))
    };
    let finding =
        Finding { location: input.documents.as_ref().and_then(locate), ..diagnosis.into() };
    if is_out_of_sight {
        Finding { severity: Severity::Note, consequence: Consequence::Warns, ..finding }
    } else {
        finding
    }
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
    for (place, object) in documents.located().filter(|(_, object)| object.kind() == Kind::Ingress)
    {
        let Some(last) =
            documents.place_of(Kind::Ingress, &object.name).filter(|last| **last != place)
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
            object: Some(Reference::new("Ingress", &object.name)),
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
            swap::hazards(installation, compilation).into_iter().map(move |finding| {
                let location = input.documents.as_ref().zip(installation.place.as_ref()).map(
                    |(documents, (file, place))| {
                        let file = &documents.files()[*file];
                        Location::new(&file.name, file.manifest.excerpt(place, &finding.field))
                    },
                );
                Finding {
                    object: Some(Reference::new(&installation.kind, &installation.name)),
                    location,
                    ..finding
                }
            })
        },
    )
}
