//! The Ingress without paths that keeps what a host has and no route can.
//!
//! On the shared address a request meets its host's steps and guards before any route.

use std::collections::BTreeMap;

use narthex_model::Host;

use super::keys::{self, Group, Keys};
use super::rules::root_needs_ingress;
use super::sources::{Source, Sources};
use crate::dialects::nginx::Candidate;
use crate::objects::CLASS_ANNOTATION;

/// Says what such an Ingress is there for, and keeps it from being converted in turn.
pub(super) const MARK: &str = "convert.narthex.io/kept-for";

pub(super) struct Kept<'a> {
    /// It gets this Ingress's namespace and class.
    pub(super) home: &'a Source<'a>,
    pub(super) purposes: Vec<String>,
    keys: Keys,
}

impl<'a> Kept<'a> {
    /// `mains` are the host's Ingresses, of which `oldest` is the first. `root` takes the requests
    /// that no path does.
    pub(super) fn of(
        host: &Host,
        oldest: &'a Source<'a>,
        mains: &[&'a Source<'a>],
        root: Option<Candidate>,
        sources: &'a Sources<'a>,
    ) -> Result<Self, String> {
        let options = sources.context.options;
        let mut kept = Self { home: oldest, purposes: Vec::new(), keys: Keys::new() };
        let owners = || mains.iter().copied().filter(|source| !source.claims.is_catch_all);
        for source in owners() {
            for (key, text) in keys::of_group(source, Group::Host, options) {
                let known = kept.keys.entry(key.clone()).or_insert_with(|| text.clone());
                if key.ends_with("-snippet") && *known != text {
                    return Err(format!(
                        "{} has another {key} than an older Ingress of its host. Merge the two",
                        source.name()
                    ));
                }
            }
        }
        kept.purposes.extend(kept.keys.keys().cloned());

        // spec.tls.frontend would not keep out plain HTTP, nor a client's own ssl-client-* headers.
        let asker = owners().find(|source| source.claims.whole_host.tls.clients.is_some());
        if let Some(source) = asker {
            kept.keys.extend(keys::of_group(source, Group::ClientCertificates, options));
            kept.purposes.push("client certificates".into());
            kept.home = source;
        }

        if let Some(root) = root.filter(|root| root_needs_ingress(*root, sources)) {
            let source = sources.of(root.owner);
            if asker.is_some_and(|asker| asker.name().namespace() != source.name().namespace()) {
                return Err(format!(
                    "{} decides on the requests that match no path, and {} on client certificates. \
                     Give their host a rule for /",
                    source.name(),
                    kept.home.name()
                ));
            }
            let has_certificate = sources.hosts.certificate(&sample_of(&host.name)).is_some();
            let wants_https = !root.claim.route.last_steps.is_empty()
                && (source.annotations.force_ssl_redirect || has_certificate);
            kept.keys.extend(keys::of_group(source, Group::Paths, options));
            if wants_https != sources.settings.values.annotations.force_ssl_redirect {
                kept.keys.insert("force-ssl-redirect".into(), wants_https.to_string());
            }
            kept.purposes.push("requests that match no path".into());
            kept.home = source;
        }

        // An alias must lead to this Ingress too, or it would not meet the guards.
        if let Some(source) = owners().find(|it| !it.claims.whole_host.aliases.is_empty()) {
            let mut keys = keys::of_group(source, Group::Structure, options);
            kept.keys.extend(keys.remove_entry("server-alias"));
        }
        Ok(kept)
    }

    pub(super) fn is_needed(&self) -> bool {
        !self.purposes.is_empty()
    }

    pub(super) fn annotations(&self, sources: &Sources) -> BTreeMap<String, String> {
        let prefixed = |(key, text): (&String, &String)| {
            (sources.context.options.annotation(key), text.clone())
        };
        let mut annotations = BTreeMap::from_iter(self.keys.iter().map(prefixed));
        annotations.insert(MARK.into(), self.purposes.join(", "));
        // The API server takes no new Ingress that names its class in two ways that disagree.
        if self.home.ingress.class.is_none()
            && let Some(class) = self.home.ingress.annotation(CLASS_ANNOTATION)
        {
            annotations.insert(CLASS_ANNOTATION.into(), class.into());
        }
        annotations
    }
}

/// A name that a hostname stands for, and that no narrower one does.
pub(super) fn sample_of(hostname: &str) -> String {
    hostname.replace('*', "_")
}
