//! Fills the tables' structs from an Ingress or the ConfigMap, and reports all that is not used.

use narthex_model::{ObjectName, Reason};

use super::{Annotations, Config, Entry, Field, Invalid, Unsupported, annotations, config};
use crate::ingress::Context;
use crate::nginx::Settings;
use crate::objects::{ConfigMap, Ingress};
use crate::report::{Finding, Report, nearest};

const REFUSAL: &str = "every request to this Ingress gets 503";
const QUOTED_LENGTH: usize = 80;

impl Annotations {
    pub(crate) fn defaults() -> Self {
        annotations::TABLE.defaults()
    }

    /// The values, and whether the Ingress has to refuse its traffic.
    pub(crate) fn read(
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
        settings: &Settings,
        report: &mut Report,
    ) -> (Self, bool) {
        let (mut values, mut refuses) = (settings.annotations.clone(), false);
        let prefix = &context.options.annotations_prefix;
        for (full_key, text) in &ingress.annotations {
            let Some(key) = full_key.strip_prefix(prefix).and_then(|key| key.strip_prefix('/'))
            else {
                continue;
            };
            let text = text.trim();
            let finding = match annotations::TABLE.0.get(key) {
                None => unknown_annotation(key),
                Some(_) if text.is_empty() => continue,
                Some(Entry::WithoutEffect(_)) => continue,
                Some(Entry::Honoured(field)) => match (field.set)(&mut values, text) {
                    Ok(()) => continue,
                    Err(why) => invalid(Reason::InvalidAnnotation, field, text, why),
                },
                Some(Entry::Unsupported(unsupported)) => {
                    let is_fatal = unsupported.refuses && !context.options.exempts(key, name);
                    refuses |= is_fatal;
                    unsupported_annotation(key, name, unsupported, is_fatal)
                }
            };
            report.add(format!("metadata.annotations[{full_key}]"), finding);
        }
        (values, refuses)
    }
}

impl Config {
    pub(crate) fn defaults() -> Self {
        config::TABLE.defaults()
    }

    /// Some keys set what holds where an Ingress has no annotation.
    pub(crate) fn read(
        &mut self,
        inherited: &mut Annotations,
        data: &ConfigMap,
        report: &mut Report,
    ) {
        for (key, text) in data {
            let text = text.trim();
            let finding = match (config::TABLE.0.get(key), inherited_field(key)) {
                (Some(Entry::Honoured(field)), _) => set_key(field, self, text),
                (Some(Entry::WithoutEffect(_)), _) => None,
                (Some(Entry::Unsupported(Unsupported { why, .. })), _) => {
                    let problem =
                        format!("narthex does not support this key, as {why}, so it is skipped");
                    Some(Finding::new(Reason::UnsupportedSetting, problem, "Remove it"))
                }
                (None, Some(field)) => set_key(field, inherited, text),
                (None, None) => Some(unknown_key(key)),
            };
            finding.into_iter().for_each(|finding| report.add(format!("data[{key}]"), finding));
        }
    }
}

fn inherited_field(key: &str) -> Option<&'static Field<Annotations>> {
    match annotations::TABLE.0.get(key)? {
        Entry::Honoured(field) if field.inherited => Some(field),
        _ => None,
    }
}

fn set_key<T>(field: &Field<T>, values: &mut T, text: &str) -> Option<Finding> {
    (field.set)(values, text).err().map(|why| invalid(Reason::InvalidSetting, field, text, why))
}

fn invalid<T>(reason: Reason, field: &Field<T>, text: &str, Invalid(why): Invalid) -> Finding {
    let quoted: String = text.chars().take(QUOTED_LENGTH).collect();
    let cut = if quoted.len() < text.len() { "…" } else { "" };
    let why = why.map(|why| format!(" ({why})")).unwrap_or_default();
    let instead = if field.default.is_empty() { "it is skipped" } else { "the default is used" };
    let problem = format!("{quoted:?}{cut} is not valid{why}, so {instead}");
    Finding::new(reason, problem, format!("Write {}", field.form))
}

fn unsupported_annotation(
    key: &str,
    ingress: &ObjectName,
    entry: &Unsupported,
    is_fatal: bool,
) -> Finding {
    let (instead, fix) = if is_fatal {
        let flag = format!("--ignore-unsupported={key}@{ingress}");
        (REFUSAL, format!("Remove it, or start narthex with {flag} to serve without it"))
    } else {
        ("it is skipped", "Remove it".to_owned())
    };
    let problem =
        format!("narthex does not support this annotation, as {}, so {instead}", entry.why);
    Finding::new(Reason::UnsupportedAnnotation, problem, fix)
}

fn unknown_annotation(key: &str) -> Finding {
    let fix = match nearest(key, annotations::TABLE.0.keys().map(String::as_str)) {
        _ if config::TABLE.0.contains_key(key) => {
            "Set it in the controller's ConfigMap instead".into()
        }
        Some(meant) => format!("Rename it to {meant}, if that was meant"),
        None => "Remove it".into(),
    };
    Finding::new(Reason::UnknownAnnotation, "there is no such annotation, so it has no effect", fix)
}

fn unknown_key(key: &str) -> Finding {
    let inherited = annotations::TABLE.fields().filter(|(_, field)| field.inherited);
    let keys = config::TABLE.0.keys().map(String::as_str).chain(inherited.map(|(name, _)| name));
    let fix = match nearest(key, keys) {
        _ if annotations::TABLE.0.contains_key(key) => {
            "Set it as an annotation on each Ingress instead".into()
        }
        Some(meant) => format!("Rename it to {meant}, if that was meant"),
        None => "Remove it".into(),
    };
    Finding::new(Reason::UnknownSetting, "there is no such key, so it has no effect", fix)
}
