//! The words for what is wrong with one of ingress-nginx's annotations or ConfigMap keys.

use narthex_model::{Consequence, Reason};

use super::table::{REMOVED, TABLE, counterparts};
use crate::keys::{Entry, Invalid, Table, Value, Wording, quoted};
use crate::report::{Finding, nearest};

// These reasons for a name to be unsupported also decide how it is treated.
pub(crate) const NO_NGINX_PROCESS: &str = "narthex has no nginx whose process it could set up";
pub(crate) const NO_DHE: &str = "rustls has no DHE ciphers";

pub(crate) enum NginxWording {
    /// For annotations. A name may have been meant for the ConfigMap, whose table this is.
    Annotations(&'static Table),
    ConfigMap,
}

impl Wording for NginxWording {
    fn invalid(&self, entry: &Entry, text: &str, why: Invalid) -> Finding {
        let reason = match self {
            Self::Annotations(_) => Reason::InvalidAnnotation,
            Self::ConfigMap => Reason::InvalidSetting,
        };
        let quoted = quoted(text);
        let cut = if quoted.len() < text.len() { "…" } else { "" };
        let why = why.map(|why| format!(" ({why})")).unwrap_or_default();
        let problem = format!("{quoted:?}{cut} is not valid{why}");
        Finding::new(reason, problem, format!("Write {}", (entry.form)()))
    }

    fn default_is_used(&self, _: &Entry) -> String {
        "the default is used".to_owned()
    }

    fn unsupported(&self, why: &str, _: Option<&str>) -> Finding {
        let reason = match self {
            Self::Annotations(_) => Reason::UnsupportedAnnotation,
            Self::ConfigMap => Reason::UnsupportedSetting,
        };
        let finding = Finding::new(reason, format!("this is not supported, as {why}"), "Remove it");
        // Every host then turns away some clients that nginx took.
        if why == NO_DHE { finding.with_consequence(Consequence::Differs) } else { finding }
    }

    fn unknown(&self, name: &str, table: &Table) -> Finding {
        match self {
            Self::Annotations(config_map) => unknown_annotation(name, table, config_map),
            Self::ConfigMap => unknown_key(name, table),
        }
    }

    fn is_off(&self, text: &str) -> bool {
        is_off(text)
    }
}

pub(crate) fn is_off(text: &str) -> bool {
    text.is_empty() || bool::parse(text.trim()) == Ok(false)
}

fn unknown_annotation(name: &str, table: &Table, config_map: &Table) -> Finding {
    if let Some((fix, _)) = REMOVED.iter().find(|(_, names)| names.contains(&name)) {
        let problem = "ingress-nginx has dropped this annotation, so it has no effect";
        return Finding::new(Reason::UnknownAnnotation, problem, *fix);
    }
    let fix = if config_map.knows(name) {
        "Remove it, or set it for every Ingress in the controller's ConfigMap".to_owned()
    } else {
        rename_or_remove(nearest(name, table.names()))
    };
    Finding::new(Reason::UnknownAnnotation, "there is no such annotation, so it has no effect", fix)
}

fn unknown_key(name: &str, table: &Table) -> Finding {
    let fix = if TABLE.knows(name) {
        "Set it as an annotation on each Ingress instead".to_owned()
    } else {
        let mut known = Vec::from_iter(counterparts().map(|(name, _)| name));
        known.extend(table.names().map(str::to_owned));
        rename_or_remove(nearest(name, known.iter().map(String::as_str)))
    };
    Finding::new(Reason::UnknownSetting, "there is no such key, so it has no effect", fix)
}

fn rename_or_remove(meant: Option<&str>) -> String {
    match meant {
        Some(meant) => format!("Rename it to {meant}, if that was meant"),
        None => "Remove it".to_owned(),
    }
}
