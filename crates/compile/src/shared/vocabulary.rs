//! Annotations that are written for another controller than the one whose class an Ingress has.

use narthex_model::{Consequence, FieldPath, Reason};
use serde::Serialize;

use crate::objects::{Ingress, Object};
use crate::options::Options;
use crate::report::Finding;

/// A controller, by the annotations that it reads.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Vocabulary {
    IngressNginx,
    F5,
    Alb,
}

const F5_PREFIXES: [&str; 4] =
    ["nginx.org/", "nginx.com/", "appprotect.f5.com/", "appprotectdos.f5.com/"];
const ALB_PREFIX: &str = "alb.ingress.kubernetes.io/";

/// An annotation of F5's, those of ingress-nginx that do its job, and the ALB's if it has one.
const TWINS: &[(&str, &[&str], Option<&str>)] = &[
    ("nginx.org/add-header", &["custom-headers"], None),
    ("nginx.org/app-root", &["app-root"], None),
    ("nginx.org/basic-auth-realm", &["auth-realm"], None),
    (
        "nginx.org/basic-auth-secret",
        &["auth-secret", "auth-type", "auth-secret-type"],
        Some("auth-type"),
    ),
    ("nginx.org/client-body-buffer-size", &["client-body-buffer-size"], None),
    ("nginx.org/client-max-body-size", &["proxy-body-size"], None),
    ("nginx.org/custom-http-errors", &["custom-http-errors"], None),
    ("nginx.org/grpc-services", &["backend-protocol"], Some("backend-protocol-version")),
    ("nginx.org/lb-method", &["load-balance", "upstream-hash-by"], Some("target-group-attributes")),
    ("nginx.org/limit-req-burst", &["limit-burst-multiplier"], None),
    ("nginx.org/limit-req-rate", &["limit-rps", "limit-rpm"], None),
    ("nginx.org/listen-ports", &[], Some("listen-ports")),
    ("nginx.org/listen-ports-ssl", &[], Some("listen-ports")),
    ("nginx.org/location-snippets", &["configuration-snippet"], None),
    ("nginx.org/path-regex", &["use-regex"], Some("use-regex-path-match")),
    (
        "nginx.org/policies",
        &[
            "allowlist-source-range",
            "whitelist-source-range",
            "denylist-source-range",
            "auth-url",
            "auth-signin",
            "auth-tls-secret",
            "auth-tls-verify-client",
            "enable-cors",
            "cors-allow-origin",
            "proxy-ssl-secret",
            "proxy-ssl-verify",
        ],
        Some("inbound-cidrs"),
    ),
    ("nginx.org/proxy-buffer-size", &["proxy-buffer-size"], None),
    ("nginx.org/proxy-buffering", &["proxy-buffering"], None),
    ("nginx.org/proxy-buffers", &["proxy-buffers-number"], None),
    ("nginx.org/proxy-busy-buffers-size", &["proxy-busy-buffers-size"], None),
    ("nginx.org/proxy-connect-timeout", &["proxy-connect-timeout"], None),
    ("nginx.org/proxy-max-temp-file-size", &["proxy-max-temp-file-size"], None),
    ("nginx.org/proxy-next-upstream", &["proxy-next-upstream"], None),
    ("nginx.org/proxy-next-upstream-timeout", &["proxy-next-upstream-timeout"], None),
    ("nginx.org/proxy-next-upstream-tries", &["proxy-next-upstream-tries"], None),
    ("nginx.org/proxy-read-timeout", &["proxy-read-timeout"], Some("load-balancer-attributes")),
    ("nginx.org/proxy-redirect-from", &["proxy-redirect-from"], None),
    ("nginx.org/proxy-redirect-to", &["proxy-redirect-to"], None),
    ("nginx.org/proxy-send-timeout", &["proxy-send-timeout"], None),
    ("nginx.org/redirect-to-https", &["force-ssl-redirect"], Some("ssl-redirect")),
    ("nginx.org/rewrite-target", &["rewrite-target"], None),
    ("nginx.org/rewrites", &["rewrite-target"], None),
    ("nginx.org/server-snippets", &["server-snippet"], None),
    ("nginx.org/ssl-ciphers", &["ssl-ciphers"], Some("ssl-policy")),
    ("nginx.org/ssl-prefer-server-ciphers", &["ssl-prefer-server-ciphers"], None),
    ("nginx.org/ssl-redirect", &["ssl-redirect"], Some("ssl-redirect")),
    ("nginx.org/ssl-services", &["backend-protocol"], Some("backend-protocol")),
    (
        "nginx.org/sticky-cookie-services",
        &["affinity", "session-cookie-name"],
        Some("target-group-attributes"),
    ),
    ("nginx.org/use-cluster-ip", &["service-upstream"], None),
    ("nginx.com/sticky-cookie-services", &["affinity"], Some("target-group-attributes")),
];

impl Vocabulary {
    /// Whether the Ingress has any annotation of this controller's.
    pub(crate) fn is_used_by(self, ingress: &Ingress, options: &Options) -> bool {
        ingress.annotations.iter().any(|(name, _)| self.key_of(name, options).is_some())
    }

    /// Whether it is an Ingress with annotations of this controller's, and none of the other's.
    pub fn is_only_one_of(self, object: &Object, other: Self, options: &Options) -> bool {
        object
            .as_ingress()
            .is_some_and(|it| self.is_used_by(it, options) && !other.is_used_by(it, options))
    }

    /// Charts carry both prefixes, so these only warn, and not where a twin is set too.
    pub(crate) fn foreign_annotations(
        self,
        ingress: &Ingress,
        options: &Options,
    ) -> Vec<(FieldPath, Finding)> {
        let foreign = if self == Self::F5 { Self::IngressNginx } else { Self::F5 };
        let mut findings = Vec::new();
        for (name, _) in &ingress.annotations {
            // The flag can give ingress-nginx's annotations any prefix, also F5's.
            if foreign.key_of(name, options).is_none() || self.key_of(name, options).is_some() {
                continue;
            }
            let twins = self.twins_of(name, options);
            if twins.iter().any(|twin| ingress.annotation(twin).is_some()) {
                continue;
            }
            let problem = format!(
                "it is for {}, and this Ingress's class is {}'s, so it has no effect",
                foreign.controller(),
                self.controller()
            );
            let fix = match twins.first() {
                Some(twin) => format!("Write {twin}, in the form that the reference gives"),
                None if name == "nginx.org/websocket-services" => {
                    "Remove it, as WebSockets work without".into()
                }
                None => "Remove it, or give the Ingress that controller's class".into(),
            };
            let finding = Finding::new(Reason::UnsupportedAnnotation, problem, fix);
            findings
                .push((FieldPath::annotation(name), finding.with_consequence(Consequence::Warns)));
        }
        findings
    }

    fn key_of<'a>(self, name: &'a str, options: &Options) -> Option<&'a str> {
        match self {
            Self::IngressNginx => name.strip_prefix(&options.annotations_prefix)?.strip_prefix('/'),
            Self::F5 => F5_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)),
            Self::Alb => name.strip_prefix(ALB_PREFIX),
        }
    }

    /// Its own annotations that do the job of a foreign one.
    fn twins_of(self, foreign: &str, options: &Options) -> Vec<String> {
        let row = TWINS.iter().find(|(name, ..)| *name == foreign);
        match self {
            Self::IngressNginx => row
                .iter()
                .flat_map(|(_, keys, _)| *keys)
                .map(|key| options.annotation(key))
                .collect(),
            Self::Alb => Vec::from_iter(
                row.and_then(|(.., key)| *key).map(|key| format!("{ALB_PREFIX}{key}")),
            ),
            Self::F5 => {
                let key = Self::IngressNginx.key_of(foreign, options).unwrap_or_default();
                let rows = TWINS.iter().filter(|(_, keys, _)| keys.contains(&key));
                rows.map(|(name, ..)| (*name).to_owned()).collect()
            }
        }
    }

    pub fn controller(self) -> &'static str {
        match self {
            Self::IngressNginx => "ingress-nginx",
            Self::F5 => "F5's NGINX Ingress Controller",
            Self::Alb => "the AWS Load Balancer Controller",
        }
    }
}
