//! Where each annotation goes.

use std::collections::BTreeMap;

use super::sources::Source;
use crate::keys::Support;
use crate::nginx_lang::annotations::{TABLE, trimmed};
use crate::nginx_routes::features::sign_in::is_for_sign_in;
use crate::nginx_routes::health_checks;
use crate::objects::{ADDRESS_OF, CLASS_ANNOTATION};
use crate::options::Options;
use crate::shared::OWN_PREFIX;

/// Annotations without their prefix.
pub(super) type Keys = BTreeMap<String, String>;

/// What an annotation is about. Each of an Ingress's may reach further than that Ingress's paths.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    /// The shape of the rules says it.
    Structure,
    /// Only an Ingress can have it.
    Host,
    ClientCertificates,
    Balance,
    Affinity,
    HealthChecks,
    BackendTls,
    Paths,
}

impl Group {
    pub(super) fn of(key: &str) -> Self {
        match key {
            "app-root" | "server-alias" | "ssl-passthrough" | "use-regex" => Self::Structure,
            "ssl-redirect" | "force-ssl-redirect" => Self::Structure,
            "from-to-www-redirect" | "server-snippet" | "stream-snippet" => Self::Host,
            "ssl-ciphers" | "ssl-prefer-server-ciphers" => Self::Host,
            "load-balance" | "service-upstream" => Self::Balance,
            _ if key.starts_with("canary") => Self::Structure,
            _ if key.starts_with("auth-tls-") => Self::ClientCertificates,
            _ if key.starts_with("upstream-hash-by") => Self::Balance,
            _ if key.starts_with("affinity") || key.starts_with("session-cookie-") => {
                Self::Affinity
            }
            _ if key.starts_with("proxy-ssl-") => Self::BackendTls,
            _ if health_checks::TABLE.knows(key) => Self::HealthChecks,
            _ => Self::Paths,
        }
    }
}

/// An Ingress's annotations of one group, without those that change nothing.
pub(super) fn of_group(source: &Source, group: Group, options: &Options) -> Keys {
    let mut keys = Keys::new();
    for (name, text) in &source.ingress.annotations {
        let Some(key) = known(name, options) else { continue };
        let text = trimmed(key, text);
        if Group::of(key) == group && !text.is_empty() && !is_default(key, text) {
            keys.insert(key.into(), text.into());
        }
    }
    keys
}

/// The annotations that mean nothing to narthex. They may to other programs.
pub(super) fn dropped<'a>(source: &Source<'a>, options: &Options) -> Vec<&'a str> {
    let is_unused = |name: &&str| match known(name, options) {
        Some("ssl-passthrough") => {
            source.annotations.ssl_passthrough && !options.enable_ssl_passthrough
        }
        Some(_) => false,
        None => ![CLASS_ANNOTATION, ADDRESS_OF].contains(name),
    };
    source.ingress.annotations.iter().map(|(name, _)| name.as_str()).filter(is_unused).collect()
}

/// The key of an annotation that narthex honours, or has to tell its owner of.
fn known<'a>(name: &'a str, options: &Options) -> Option<&'a str> {
    if let Some(key) = name.strip_prefix(OWN_PREFIX)
        && (health_checks::TABLE.knows(key) || is_for_sign_in(key))
    {
        return Some(key);
    }
    let key = name.strip_prefix(&options.annotations_prefix)?.strip_prefix('/')?;
    match TABLE.support(key) {
        Support::WithoutEffect(_) | Support::Unknown => None,
        Support::Honoured(_) | Support::Unsupported(_) | Support::Unenforceable(_) => Some(key),
    }
}

/// A default that the ConfigMap can change is worth stating.
fn is_default(key: &str, text: &str) -> bool {
    let Support::Honoured(entry) = TABLE.support(key) else { return false };
    entry.counterpart.is_none() && entry.default == text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_that_route_settings_bar_goes_into_them() {
        let is_barred = |key: &str| crate::dialects::gateway::barred(key).is_some();
        assert!(is_barred("server-snippet"));
        for key in TABLE.names().filter(|key| is_barred(key)) {
            let elsewhere = [Group::Structure, Group::Host, Group::ClientCertificates];
            assert!(elsewhere.contains(&Group::of(key)), "{key}");
        }
    }
}
