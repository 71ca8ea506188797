//! Every annotation and ConfigMap key of ingress-nginx, and how they are read.

pub(super) mod annotations;
pub(super) mod config;
mod config_map;
pub(super) mod modsecurity;
mod policy;
mod read;
pub(crate) mod reference;
mod values;
mod wording;

pub(super) use annotations::Annotations;
pub(super) use config::Config;
pub(super) use config_map::{UNUSABLE, Values, read_config_map};
pub(super) use policy::{Policy, SnippetGate, snippets_are_off};
pub(super) use read::{AnnotationReader, ParsedAnnotations};
pub(super) use values::*;

/// Why narthex has no use for this annotation, or with `is_setting`, this key of the ConfigMap.
pub(crate) fn without_effect(name: &str, is_setting: bool) -> Option<&'static str> {
    let table = if is_setting { &config::TABLE } else { &annotations::TABLE };
    table.why_without_effect(name)
}
