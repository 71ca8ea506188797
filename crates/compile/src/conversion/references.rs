//! The Secrets and ConfigMaps that Ingresses name.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{ObjectKind, ObjectName, ObjectRef};

use super::sources::{Source, Sources};
use crate::nginx_lang::values::Reference;
use crate::shared::Referrer;

#[derive(Default)]
pub struct Absent {
    /// Each with the names that its certificate is meant for.
    pub secrets: BTreeMap<ObjectName, BTreeSet<String>>,
    pub config_maps: BTreeSet<ObjectName>,
}

impl Absent {
    pub(super) fn of(sources: &Sources) -> Self {
        let context = sources.context;
        let mut absent = Self::default();
        for source in sources.all() {
            let authorities = source.annotations.auth_tls_secret.as_ref();
            let of_host = authorities.map(|it| source.target(ObjectKind::SECRET, it));
            for ObjectRef { kind, name } in source.references().chain(of_host) {
                if kind == ObjectKind::SECRET {
                    absent.secrets.entry(name).or_default();
                } else {
                    absent.config_maps.insert(name);
                }
            }
            for tls in &source.ingress.tls {
                let Some(secret) = &tls.secret else { continue };
                let names = absent.secrets.entry(source.name().sibling(secret)).or_default();
                names.extend(tls.hosts.iter().cloned());
                if tls.hosts.is_empty() {
                    let hosts = source.ingress.rules.iter().map(|rule| rule.host.clone());
                    names.extend(hosts.filter(|host| !host.is_empty()));
                }
            }
        }
        absent.secrets.retain(|name, _| context.secret(Referrer::Operator, name).is_err());
        absent.config_maps.retain(|name| context.config_map(Referrer::Operator, name).is_err());
        absent
    }
}

impl Source<'_> {
    /// What the annotations for its paths name.
    pub(super) fn references(&self) -> impl Iterator<Item = ObjectRef> {
        let annotations = &self.annotations;
        let all = [
            (ObjectKind::SECRET, &annotations.auth_secret),
            (ObjectKind::SECRET, &annotations.proxy_ssl_secret),
            (ObjectKind::CONFIG_MAP, &annotations.auth_proxy_set_headers),
            (ObjectKind::CONFIG_MAP, &annotations.custom_headers),
            (ObjectKind::CONFIG_MAP, &annotations.fastcgi_params_configmap),
        ];
        all.into_iter().filter_map(|(kind, reference)| Some(self.target(kind, reference.as_ref()?)))
    }

    pub(super) fn target(&self, kind: &'static ObjectKind, reference: &Reference) -> ObjectRef {
        let namespace = reference.namespace.as_deref().unwrap_or(self.name().namespace());
        kind.named(ObjectName::new(namespace, &reference.name))
    }
}
