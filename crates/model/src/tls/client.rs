use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;

use super::{CaBundle, Purpose, name};

/// How many a connection remembers, so that its chain is not verified for each request.
const MAX_VERDICTS: usize = 8;

type Outcome = Result<(), &'static str>;

/// The chain that a client presented.
#[derive(Debug)]
pub struct ClientCertificate {
    chain: Vec<CertificateDer<'static>>,
    /// The newest first. Requests can meet several demands, and a connection can outlive them.
    verdicts: RefCell<Vec<Verdict>>,
}

#[derive(Debug)]
struct Verdict {
    /// It keeps their address from being used again, and does not keep their content.
    authorities: Weak<CaBundle>,
    max_intermediates: usize,
    outcome: Outcome,
}

/// Asks every client of a listener for a certificate, and judges it within the handshake.
#[derive(Clone, Debug, PartialEq)]
pub struct HandshakeAuth {
    /// Without them a client may present any certificate, or none.
    pub authorities: Option<Arc<CaBundle>>,
    pub max_intermediates: usize,
    pub ignores_expiry: bool,
    /// Whether clients are told the names of the authorities.
    pub names_authorities: bool,
}

impl HandshakeAuth {
    pub fn verify(&self, chain: &[CertificateDer], now: SystemTime) -> Outcome {
        let Some(authorities) = &self.authorities else { return Ok(()) };
        let mut then = now;
        if self.ignores_expiry
            && let Some(last) = chain.first().and_then(last_valid_moment)
        {
            then = now.min(last);
        }
        authorities.verify_as_of(chain, Purpose::Client, self.max_intermediates, then, now)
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
        Self { chain, verdicts: RefCell::default() }
    }

    pub(crate) fn verify(
        &self,
        authorities: &Arc<CaBundle>,
        max_intermediates: usize,
        now: SystemTime,
    ) -> Outcome {
        self.remember(authorities, max_intermediates, || {
            authorities.verify(&self.chain, Purpose::Client, max_intermediates, now)
        })
    }

    fn remember(
        &self,
        authorities: &Arc<CaBundle>,
        max_intermediates: usize,
        verify: impl FnOnce() -> Outcome,
    ) -> Outcome {
        let mut verdicts = self.verdicts.borrow_mut();
        let known = verdicts.iter().find(|verdict| {
            verdict.authorities.as_ptr() == Arc::as_ptr(authorities)
                && verdict.max_intermediates == max_intermediates
        });
        if let Some(known) = known {
            return known.outcome;
        }
        let outcome = verify();
        verdicts.truncate(MAX_VERDICTS - 1);
        let authorities = Arc::downgrade(authorities);
        verdicts.insert(0, Verdict { authorities, max_intermediates, outcome });
        outcome
    }

    pub(crate) fn field(&self, field: CertificateField) -> Option<String> {
        let der = self.chain.first()?;
        let (_, leaf) = x509_parser::parse_x509_certificate(der).ok()?;
        let moment =
            |time: x509_parser::time::ASN1Time| jiff::Timestamp::from_second(time.timestamp()).ok();
        let from = moment(leaf.validity().not_before);
        let until = moment(leaf.validity().not_after);
        let date = |time: jiff::Timestamp| time.strftime("%b %e %H:%M:%S %Y GMT").to_string();
        Some(match field {
            CertificateField::Subject => name::spell(leaf.subject()),
            CertificateField::Issuer => name::spell(leaf.issuer()),
            CertificateField::Serial => hex::encode(leaf.serial.to_bytes_be()).to_ascii_uppercase(),
            CertificateField::Fingerprint => {
                hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, der).as_ref())
            }
            CertificateField::NotBefore => date(from?),
            CertificateField::NotAfter => date(until?),
            CertificateField::Validity => format!("NotBefore={};NotAfter={}", from?, until?),
            CertificateField::Pem => pem(der),
            CertificateField::Chain => self.chain.iter().map(pem).collect(),
        })
    }
}

fn last_valid_moment(certificate: &CertificateDer) -> Option<SystemTime> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let expiry = parsed.validity().not_after.timestamp();
    Some(jiff::Timestamp::from_second(expiry - 1).ok()?.into())
}

fn pem(der: &CertificateDer) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    pem::encode_config(&Pem::new("CERTIFICATE", der.to_vec()), config)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CertificateField {
    Subject,
    Issuer,
    Serial,
    Fingerprint,
    NotBefore,
    NotAfter,
    /// Both, in ISO 8601.
    Validity,
    Pem,
    /// In PEM, with all that the client sent along.
    Chain,
}
