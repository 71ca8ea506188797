//! The rules and backends that the controller's flags forbid.

use narthex_model::{FieldPath, Reason};

use super::claims::BackendPlace;
use crate::Options;
use crate::objects::{Ingress, PathKind};
use crate::report::{Finding, REFUSAL};

/// What `--deep-inspect` looks for. narthex pastes no path into anything, but the verdicts stay.
const SUSPECT: [&str; 7] = [
    "/etc/passwd",
    "/etc/shadow",
    "/etc/group",
    "/etc/nginx",
    "/etc/ingress-controller",
    "/var/run/secrets",
    "_by_lua",
];

pub(super) fn forbidden_catch_all(ingress: &Ingress, options: &Options) -> Option<Finding> {
    let problem = "the controller runs with --disable-catch-all, so this Ingress is not served";
    if !options.disable_catch_all || ingress.default_backend.is_none() {
        return None;
    }
    let fix = "Replace the default backend with a rule for the path /";
    Some(Finding::new(Reason::UnsupportedBackend, problem, fix))
}

pub(super) fn suspect_paths(
    ingress: &Ingress,
    options: &Options,
) -> impl Iterator<Item = (FieldPath, Finding)> {
    paths(ingress).filter_map(|(place, path, _)| {
        if !options.deep_inspect {
            return None;
        }
        let is_directive =
            |word: &&str| path.split_once(word).is_some_and(|(_, rest)| rest.contains(';'));
        let word = SUSPECT
            .into_iter()
            .find(|word| path.contains(word))
            .or(["alias", "root"].into_iter().find(is_directive))?;
        let finding = Finding::new(
            Reason::InvalidPath,
            format!("it holds {word:?}"),
            "Change the path. --deep-inspect=false would end this check for every Ingress",
        );
        Some((place.field().child("path"), finding.so(REFUSAL)))
    })
}

pub(crate) fn paths(ingress: &Ingress) -> impl Iterator<Item = (BackendPlace, &str, PathKind)> {
    ingress.rules.iter().enumerate().flat_map(|(rule, entry)| {
        entry.paths.iter().enumerate().map(move |(path, entry)| {
            (BackendPlace::Path { rule, path }, entry.path.as_str(), entry.kind)
        })
    })
}
