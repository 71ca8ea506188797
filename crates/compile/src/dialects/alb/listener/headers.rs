//! The headers that an ALB adds and removes.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Case, CertificateField, Condition, Encoding, FailureReason, Lookup, Pattern, Provenance,
    Reason, Reply, ResponseStep, SetHeader, Step, Template, Variable, template,
};

use super::Port;
use crate::dialects::alb::rules::{HOST_SLOT, OIDC_HEADERS};
use crate::dialects::alb::tables::attributes::{
    FORWARDED_FOR, FORWARDED_PORT, ForwardedFor, PRESERVES_HOST, REQUEST_HEADER, RESPONSE_HEADER,
    SERVER, TLS_HEADERS,
};
use crate::keys::Reader;
use crate::report::Finding;

const TOO_MANY_HOPS: u16 = 463;
const CERTIFICATE_HEADERS: &str = "X-Amzn-Mtls-Clientcert";
const RENAMEABLE: [&str; 9] = [
    "x-amzn-tls-version",
    "x-amzn-tls-cipher-suite",
    "x-amzn-tls-kx",
    CERTIFICATE_HEADERS,
    "X-Amzn-Mtls-Clientcert-Serial-Number",
    "X-Amzn-Mtls-Clientcert-Issuer",
    "X-Amzn-Mtls-Clientcert-Subject",
    "X-Amzn-Mtls-Clientcert-Validity",
    "X-Amzn-Mtls-Clientcert-Leaf",
];
const SETTABLE: [&str; 10] = [
    "Access-Control-Allow-Credentials",
    "Access-Control-Allow-Headers",
    "Access-Control-Allow-Methods",
    "Access-Control-Allow-Origin",
    "Access-Control-Expose-Headers",
    "Access-Control-Max-Age",
    "Content-Security-Policy",
    "Strict-Transport-Security",
    "X-Content-Type-Options",
    "X-Frame-Options",
];
const RESERVED: [&str; 5] =
    ["connection", "content-length", "host", "transfer-encoding", "upgrade"];

impl Port<'_> {
    /// Run before a rule is chosen.
    pub(super) fn steps(&self) -> Option<Vec<Step>> {
        let chain = Pattern::new("^(?:[^,]*,){30}", Case::Sensitive).ok()?;
        let is_too_long =
            Condition::Matches(Variable::Header("x-forwarded-for".into()).into(), chain);
        // The rules would see `/admin/..%2Fpublic` as `/public`, and many pods as something in `/admin`.
        let hidden_climb = Pattern::new(
            r"^[^?]*(?:%2f(?:\.|%2e){2}(?:/|%2f|\?|$)|/(?:\.|%2e){2}%2f)",
            Case::Insensitive,
        )
        .ok()?;
        let refusal = |condition, status, reason| {
            let reply = Step::Reply(Reply::error(status, reason));
            Step::When(condition, vec![reply]).by(Provenance::Other("a check that every ALB has"))
        };
        let climbs = Condition::Matches(Variable::Target.into(), hidden_climb);
        let too_many_hops = StatusCode::from_u16(TOO_MANY_HOPS).ok()?;
        Some(vec![
            refusal(climbs, StatusCode::BAD_REQUEST, FailureReason::InvalidPath),
            refusal(is_too_long, too_many_hops, FailureReason::TooManyProxies),
            // Pods believe these, so no client may bring its own.
            Step::RemoveHeaders(OIDC_HEADERS.into()),
            Step::RemoveHeaders(CERTIFICATE_HEADERS.into()),
        ])
    }

    pub(super) fn request_headers(&self) -> Option<Vec<SetHeader>> {
        use Variable::{
            FirstOf, ForwardedChain, Header, PeerAddress, PeerSocket, PublicHost, PublicPort,
            Scheme, Slot,
        };
        let attributes = self.attributes;
        let host = |own| template![FirstOf([Slot(HOST_SLOT.into()), own].into())];
        let host = match self.number {
            _ if attributes.is_on(&PRESERVES_HOST) => host(Header("host".into())),
            80 | 443 => host(PublicHost),
            _ => host(PublicHost).then(template![":", PublicPort]),
        };
        let client = if attributes.is_on(&FORWARDED_PORT) { PeerSocket } else { PeerAddress };
        let forwarded_for = match attributes.get(&FORWARDED_FOR)? {
            ForwardedFor::Append => {
                Some(SetHeader::new("X-Forwarded-For", ForwardedChain(Box::new(client))))
            }
            ForwardedFor::Remove => Some(SetHeader::remove("X-Forwarded-For")),
            ForwardedFor::Preserve => None,
        };
        let always = [
            SetHeader::new("X-Forwarded-Proto", Scheme),
            SetHeader::new("X-Forwarded-Port", PublicPort),
            SetHeader::new("Host", host),
            SetHeader::new("X-Amzn-Trace-Id", trace_id()?),
        ];
        Some(forwarded_for.into_iter().chain(always).chain(self.tls_headers()).collect())
    }

    pub(super) fn response_steps(&self) -> Vec<ResponseStep> {
        let is_absent = Condition::equals(Variable::ResponseHeader("server".into()), "");
        let server = ResponseStep::When(
            is_absent,
            vec![ResponseStep::Set(SetHeader::new("Server", "awselb/2.0"))],
        );
        let set = SETTABLE.iter().filter_map(|name| {
            let value = self.attributes.named(&RESPONSE_HEADER, &as_key(name))?;
            if value.is_empty() {
                None
            } else {
                Some(ResponseStep::Set(SetHeader::new(name, value.as_str())))
            }
        });
        let mut steps = if self.attributes.is_on(&SERVER) { vec![server] } else { Vec::new() };
        steps.extend(set);
        steps
    }

    /// `None` if it asks for no certificate.
    fn verifies_clients(&self) -> Option<bool> {
        Some(self.tls.as_ref()?.clients.as_ref()?.authorities.is_some())
    }

    fn tls_headers(&self) -> impl Iterator<Item = SetHeader> {
        use CertificateField::{Chain, Issuer, Pem, Serial, Subject, Validity};
        let field = Variable::ClientCertificate;
        let encoded = |part| Variable::Encoded(Encoding::Pem, Box::new(field(part)));
        let tells = self.attributes.is_on(&TLS_HEADERS);
        let passes = self.verifies_clients() == Some(false);
        let verifies = self.verifies_clients() == Some(true);
        let values = [
            (tells, Variable::TlsVersion),
            (tells, Variable::TlsCipher),
            (tells, Variable::TlsGroup),
            (passes, encoded(Chain)),
            (verifies, field(Serial)),
            (verifies, field(Issuer)),
            (verifies, field(Subject)),
            (verifies, field(Validity)),
            (verifies, encoded(Pem)),
        ];
        RENAMEABLE.into_iter().zip(values).filter_map(|(usual, (is_on, value))| {
            match (self.attributes.named(&REQUEST_HEADER, &as_key(usual)), is_on) {
                (None, false) => None,
                (Some(own), false) => Some(SetHeader::remove(&own.0)),
                (own, true) => {
                    Some(SetHeader::new(own.as_ref().map_or(usual, |own| &own.0), value))
                }
            }
        })
    }
}

/// A trace that has a root gets a new `Self`, and any other a root.
fn trace_id() -> Option<Variable> {
    use Variable::{Capture, Header, TimedId};
    let header = Header("x-amzn-trace-id".into());
    let root = template!["Root=1-", TimedId];
    let rooted = Pattern::new("^(?:Self=[^;]*; *)?((?:.*; *)?Root=.*)$", Case::Sensitive).ok()?;
    Some(Variable::Lookup(Arc::new(Lookup {
        key: Template::from(header.clone()),
        otherwise: root.then(template![";", header]),
        exact: [(Vec::new(), root)].into_iter().collect(),
        patterns: vec![(rooted, template!["Self=1-", TimedId, ";", Capture(1)])],
        ..Lookup::default()
    })))
}

/// Whether an attribute that is about a header is about one that an ALB has. The reader notes others.
pub(super) fn is_known(name: &str, attributes: &Reader) -> bool {
    let is_among = |pattern: &str, headers: &[&str]| {
        headers.iter().any(|header| pattern.replace('*', &as_key(header)) == name)
    };
    let is_known = match name.rsplit('.').next() {
        Some("header_value") => is_among(RESPONSE_HEADER.0.name, &SETTABLE),
        Some("header_name") => {
            let new_name = attributes.text(name).unwrap_or_default().to_ascii_lowercase();
            is_among(REQUEST_HEADER.0.name, &RENAMEABLE) && !RESERVED.contains(&new_name.as_str())
        }
        _ => true,
    };
    if !is_known {
        let finding = Finding::new(
            Reason::InvalidAnnotation,
            "an ALB cannot set this header",
            "Check its spelling",
        );
        attributes.warn(name, finding.so("it is skipped"));
    }
    is_known
}

fn as_key(header: &str) -> String {
    header.to_ascii_lowercase().replace('-', "_")
}
