//! The annotations and the keys of the ConfigMap.

mod annotations;
mod config_map;
mod values;

pub(super) use self::annotations::*;
pub(super) use self::config_map::{CONFIG_MAP, Config, SHARED_KEYS};
pub(super) use self::values::*;

/// The page under `docs/reference`.
pub fn reference() -> String {
    let sections = [
        FREE.reference("Annotations"),
        PLUS.reference("Annotations of NGINX Plus"),
        OTHERS.reference("Other annotations"),
        CONFIG_MAP.reference("ConfigMap keys"),
    ];
    let shared = format!(
        "These keys give the defaults of the annotations of the same names: `{}`.\n",
        SHARED_KEYS.join("`, `")
    );
    format!("{}\n{shared}", sections.join("\n"))
}
