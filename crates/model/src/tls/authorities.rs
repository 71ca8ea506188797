use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use rustls::DistinguishedName;
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, Error, KeyUsage, VerifiedPath};
use x509_parser::prelude::{ASN1Time, ParsedExtension, X509Certificate, X509Version};
use x509_parser::{parse_x509_certificate, parse_x509_crl};

use super::certificate::{covers, names_of};

/// The certificates that others must lead back to, and what they have revoked.
#[derive(PartialEq)]
pub struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    anchors: Vec<TrustAnchor<'static>>,
    /// The issuer's name and a serial number. Sorted.
    revoked: Vec<(Vec<u8>, Vec<u8>)>,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Client,
    Server { name: &'a str },
}

impl Authorities {
    pub(crate) const UNTRUSTED: &str = "unable to verify the first certificate";

    /// `None` if there is no certificate, or if anything cannot be parsed.
    ///
    /// The revocation lists come from the same hand as the authorities, so they are taken on trust.
    pub fn new(
        certificates: Vec<CertificateDer<'static>>,
        revocation_lists: &[impl AsRef<[u8]>],
    ) -> Option<Self> {
        let anchor =
            |der| webpki::anchor_from_trusted_cert(der).ok().map(|anchor| anchor.to_owned());
        let anchors: Vec<_> = certificates.iter().map(anchor).collect::<Option<_>>()?;
        let mut revoked = Vec::new();
        for list in revocation_lists {
            let (_, list) = parse_x509_crl(list.as_ref()).ok()?;
            let serials = list.iter_revoked_certificates().map(|entry| entry.raw_serial().to_vec());
            revoked.extend(serials.map(|serial| (list.issuer().as_raw().to_vec(), serial)));
        }
        revoked.sort();
        (!anchors.is_empty()).then_some(Self { certificates, anchors, revoked })
    }

    /// Their names, which help a client choose its certificate.
    pub fn subjects(&self) -> Vec<DistinguishedName> {
        self.anchors.iter().map(|anchor| DistinguishedName::in_sequence(&anchor.subject)).collect()
    }

    /// The error says why, in words for a log.
    pub fn verify(
        &self,
        chain: &[CertificateDer],
        purpose: Purpose,
        max_intermediates: usize,
        now: SystemTime,
    ) -> Result<(), &'static str> {
        const MALFORMED: &str = "certificate is malformed";
        let (leaf_der, intermediates) = chain.split_first().ok_or(MALFORMED)?;
        let (_, leaf) = parse_x509_certificate(leaf_der).map_err(|_| MALFORMED)?;
        if self.has_revoked(leaf_der) {
            return Err("certificate revoked");
        } else if matches!(purpose, Purpose::Server { name } if !covers(&names_of(&leaf), name)) {
            return Err("hostname mismatch");
        }
        let now = UnixTime::since_unix_epoch(now.duration_since(UNIX_EPOCH).unwrap_or_default());
        let usage = match purpose {
            Purpose::Client => KeyUsage::client_auth(),
            Purpose::Server { .. } => KeyUsage::server_auth(),
        };
        let check_path = |path: &VerifiedPath| {
            if path.intermediate_certificates().count() > max_intermediates {
                Err(Error::MaximumPathDepthExceeded)
            } else if path.intermediate_certificates().any(|issuer| self.has_revoked(&issuer.der()))
            {
                Err(Error::CertRevoked)
            } else if !self.anchors.iter().zip(&self.certificates).any(|(anchor, der)| {
                anchor == path.anchor() && (der == leaf_der || self.may_issue(der, now))
            }) {
                Err(Error::UnknownIssuer)
            } else {
                Ok(())
            }
        };
        let verified = EndEntityCert::try_from(leaf_der).and_then(|leaf| {
            let algorithms = webpki::ALL_VERIFICATION_ALGS;
            leaf.verify_for_usage(
                algorithms,
                &self.anchors,
                intermediates,
                now,
                usage,
                None,
                Some(&check_path),
            )
            .map(drop)
        });
        match verified {
            Ok(()) => Ok(()),
            Err(Error::UnsupportedCertVersion | Error::CaUsedAsEndEntity) => {
                self.verify_directly(&leaf, leaf_der, purpose, now)
            }
            Err(Error::CertExpired { .. }) => Err(EXPIRED),
            Err(Error::CertNotValidYet { .. }) => Err("certificate is not yet valid"),
            Err(Error::CertRevoked) => Err("certificate revoked"),
            Err(Error::MaximumPathDepthExceeded) => Err("certificate chain too long"),
            Err(Error::RequiredEkuNotFoundContext(_)) => Err(WRONG_PURPOSE),
            Err(_) => Err(Self::UNTRUSTED),
        }
    }

    /// OpenSSL takes two kinds of leaf that webpki does not: X.509 version 1, and a CA's own
    /// certificate. They pass if they are one of the authorities or were signed by one, with nothing
    /// in between and no constraint that would have to be checked.
    fn verify_directly(
        &self,
        leaf: &X509Certificate,
        der: &CertificateDer,
        purpose: Purpose,
        now: UnixTime,
    ) -> Result<(), &'static str> {
        if !is_current(leaf, now) {
            return Err(EXPIRED);
        }
        for extension in leaf.extensions() {
            match (extension.parsed_extension(), purpose) {
                (ParsedExtension::ExtendedKeyUsage(usage), Purpose::Client)
                    if usage.client_auth => {}
                (ParsedExtension::ExtendedKeyUsage(usage), Purpose::Server { .. })
                    if usage.server_auth => {}
                (ParsedExtension::ExtendedKeyUsage(_), _) => return Err(WRONG_PURPOSE),
                (ParsedExtension::BasicConstraints(_) | ParsedExtension::KeyUsage(_), _) => {}
                (ParsedExtension::SubjectAlternativeName(_), _) => {}
                _ if extension.critical => return Err("unhandled critical extension"),
                _ => {}
            }
        }
        let vouches = |authority_der: &CertificateDer| {
            let Ok((_, authority)) = parse_x509_certificate(authority_der) else { return false };
            authority_der == der
                || (authority.subject().as_raw() == leaf.issuer().as_raw()
                    && self.may_issue(authority_der, now)
                    && matches!(authority.name_constraints(), Ok(None))
                    && leaf.verify_signature(Some(authority.public_key())).is_ok())
        };
        if self.certificates.iter().any(vouches) { Ok(()) } else { Err(Self::UNTRUSTED) }
    }

    /// webpki takes an anchor's word whatever it is. OpenSSL checks it like any other issuer.
    fn may_issue(&self, der: &[u8], now: UnixTime) -> bool {
        let Ok((_, authority)) = parse_x509_certificate(der) else { return false };
        let is_authority = match (authority.basic_constraints(), authority.key_usage()) {
            (Ok(Some(constraints)), _) => constraints.value.ca,
            (_, Ok(Some(usage))) => usage.value.key_cert_sign(),
            _ => authority.version() == X509Version::V1,
        };
        is_authority && is_current(&authority, now) && !self.has_revoked(der)
    }

    fn has_revoked(&self, der: &[u8]) -> bool {
        !self.revoked.is_empty()
            && parse_x509_certificate(der).is_ok_and(|(_, certificate)| {
                let wanted = (certificate.issuer().as_raw(), certificate.raw_serial());
                self.revoked
                    .binary_search_by(|(issuer, serial)| (&issuer[..], &serial[..]).cmp(&wanted))
                    .is_ok()
            })
    }
}

fn is_current(certificate: &X509Certificate, now: UnixTime) -> bool {
    let now = i64::try_from(now.as_secs()).ok().and_then(|now| ASN1Time::from_timestamp(now).ok());
    now.is_some_and(|now| certificate.validity().is_valid_at(now))
}

const EXPIRED: &str = "certificate has expired";
const WRONG_PURPOSE: &str = "unsupported certificate purpose";

impl fmt::Debug for Authorities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Authorities({}, {} revoked)", self.certificates.len(), self.revoked.len())
    }
}
