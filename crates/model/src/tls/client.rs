use std::cell::RefCell;
use std::sync::Arc;
use std::time::SystemTime;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use x509_parser::objects::{oid_registry, oid2abbrev};
use x509_parser::oid_registry::OID_PKCS9_EMAIL_ADDRESS;
use x509_parser::prelude::{AttributeTypeAndValue, X509Name};

use super::{Authorities, Purpose};
use crate::CertificateField;
use crate::digest::hex;

type Outcome = Result<(), &'static str>;

/// The chain that a client presented.
#[derive(Debug)]
pub struct ClientCertificate {
    chain: Vec<CertificateDer<'static>>,
    /// The last verdict and what it rested on. A connection can outlive its host's authorities.
    verified: RefCell<Option<(Arc<Authorities>, usize, Outcome)>>,
}

/// Asks every client of a listener for a certificate, and judges it within the handshake.
#[derive(Clone, Debug, PartialEq)]
pub struct HandshakeAuth {
    /// Without them a client may present any certificate, or none.
    pub authorities: Option<Arc<Authorities>>,
    pub max_intermediates: usize,
    pub ignores_expiry: bool,
    /// Whether clients are told the names of the authorities.
    pub names_authorities: bool,
}

impl HandshakeAuth {
    pub fn verify(&self, chain: &[CertificateDer], now: SystemTime) -> Outcome {
        let Some(authorities) = &self.authorities else { return Ok(()) };
        let last_valid = chain.first().filter(|_| self.ignores_expiry).and_then(|leaf| {
            let (_, leaf) = x509_parser::parse_x509_certificate(leaf).ok()?;
            Some(jiff::Timestamp::from_second(leaf.validity().not_after.timestamp()).ok()?.into())
        });
        let when = last_valid.map_or(now, |last| now.min(last));
        authorities.verify(chain, Purpose::Client, self.max_intermediates, when)
    }

    /// For each request, as a connection can be older than its listener's authorities.
    pub(crate) fn admits(&self, client: Option<&ClientCertificate>, now: SystemTime) -> bool {
        let Some(authorities) = &self.authorities else { return true };
        client.is_some_and(|client| {
            client
                .remember(authorities, self.max_intermediates, || self.verify(&client.chain, now))
                .is_ok()
        })
    }
}

impl ClientCertificate {
    pub fn new(chain: Vec<CertificateDer<'static>>) -> Self {
        Self { chain, verified: RefCell::default() }
    }

    pub(crate) fn verify(
        &self,
        authorities: &Arc<Authorities>,
        max_intermediates: usize,
        now: SystemTime,
    ) -> Outcome {
        self.remember(authorities, max_intermediates, || {
            authorities.verify(&self.chain, Purpose::Client, max_intermediates, now)
        })
    }

    fn remember(
        &self,
        authorities: &Arc<Authorities>,
        max_intermediates: usize,
        verify: impl FnOnce() -> Outcome,
    ) -> Outcome {
        let mut verified = self.verified.borrow_mut();
        verified
            .take_if(|(by, depth, _)| !Arc::ptr_eq(by, authorities) || *depth != max_intermediates);
        verified.get_or_insert_with(|| (authorities.clone(), max_intermediates, verify())).2
    }

    pub(crate) fn field(&self, field: CertificateField) -> Option<String> {
        let der = self.chain.first()?;
        let (_, leaf) = x509_parser::parse_x509_certificate(der).ok()?;
        let moment =
            |time: x509_parser::time::ASN1Time| jiff::Timestamp::from_second(time.timestamp()).ok();
        let (from, until) = (moment(leaf.validity().not_before), moment(leaf.validity().not_after));
        let date = |time: jiff::Timestamp| time.strftime("%b %e %H:%M:%S %Y GMT").to_string();
        Some(match field {
            CertificateField::Subject => distinguished_name(leaf.subject()),
            CertificateField::Issuer => distinguished_name(leaf.issuer()),
            CertificateField::Serial => hex(&leaf.serial.to_bytes_be()).to_ascii_uppercase(),
            CertificateField::Fingerprint => hex(digest(&SHA1_FOR_LEGACY_USE_ONLY, der).as_ref()),
            CertificateField::NotBefore => date(from?),
            CertificateField::NotAfter => date(until?),
            CertificateField::Validity => format!("NotBefore={};NotAfter={}", from?, until?),
            CertificateField::Pem => pem(der),
            CertificateField::Chain => self.chain.iter().map(pem).collect(),
        })
    }
}

fn pem(der: &CertificateDer) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

/// RFC 2253, as OpenSSL prints it: the last part first.
fn distinguished_name(name: &X509Name) -> String {
    let part = |part: &x509_parser::x509::RelativeDistinguishedName| {
        part.iter().map(attribute).collect::<Vec<_>>().join("+")
    };
    let mut parts: Vec<_> = name.iter().map(part).collect();
    parts.reverse();
    parts.join(",")
}

fn attribute(attribute: &AttributeTypeAndValue) -> String {
    let kind = attribute.attr_type();
    let mut text = match oid2abbrev(kind, oid_registry()) {
        _ if *kind == OID_PKCS9_EMAIL_ADDRESS => "emailAddress=".to_owned(),
        Ok(short) => format!("{short}="),
        Err(_) => format!("{kind}="),
    };
    // Unescaped, one value could pass for several parts.
    let value = attribute.as_slice();
    for (at, &byte) in value.iter().enumerate() {
        match byte {
            b',' | b'+' | b'"' | b'\\' | b'<' | b'>' | b';' => text.push('\\'),
            b'#' if at == 0 => text.push('\\'),
            b' ' if at == 0 || at + 1 == value.len() => text.push('\\'),
            b' '..=b'~' => {}
            _ => {
                text += &format!("\\{byte:02X}");
                continue;
            }
        }
        text.push(byte.into());
    }
    text
}
