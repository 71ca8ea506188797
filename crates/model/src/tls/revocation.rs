//! Revocation lists, by the rules that nginx's `ssl_crl` has OpenSSL apply.
//!
//! AWS-LC matches names and checks signatures. Its verifier would also choose the list, but the
//! `openssl` crate has no safe way to hand it one.

use std::cmp::Reverse;

use openssl::x509::{CrlStatus, X509, X509Crl, X509KeyUsage};
use x509_parser::extensions::{DistributionPointName, IssuingDistributionPoint};
use x509_parser::oid_registry::OID_X509_EXT_DELTA_CRL_INDICATOR;
use x509_parser::prelude::{CertificateRevocationList, GeneralName, ParsedExtension};

use super::path::is_same_name;

const REVOKED: &str = "certificate revoked";
const NO_LIST: &str = "unable to get certificate CRL";

/// The newest comes first.
#[derive(PartialEq)]
pub(super) struct RevocationLists(Vec<List>);

struct List {
    crl: X509Crl,
    der: Vec<u8>,
    this_update: i64,
    next_update: Option<i64>,
    /// `None` if it clears no certificate, as a list of changes or of some reasons only.
    scope: Option<Scope>,
    has_unknown_critical_extension: bool,
}

/// For which of its issuer's certificates a list is complete.
#[derive(Default)]
struct Scope {
    excludes_authorities: bool,
    excludes_users: bool,
    /// A certificate must name one of these as a distribution point.
    points: Option<Vec<Vec<u8>>>,
}

impl RevocationLists {
    /// `None` if one cannot be parsed.
    pub(super) fn new(lists: &[impl AsRef<[u8]>]) -> Option<Self> {
        let lists = lists.iter().map(|der| List::new(der.as_ref()));
        let mut lists: Vec<_> = lists.collect::<Option<_>>()?;
        lists.sort_by_key(|list| Reverse(list.this_update));
        Some(Self(lists))
    }

    pub(super) fn encoded(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|list| list.der.as_slice())
    }

    pub(super) fn entries(&self) -> usize {
        self.0.iter().filter_map(|list| list.crl.get_revoked()).map(|entries| entries.len()).sum()
    }

    /// If there are lists at all, a current one must clear each certificate of the path.
    pub(super) fn demand_good_standing(&self, path: &[X509], now: i64) -> Result<(), &'static str> {
        if self.0.is_empty() {
            return Ok(());
        }
        with_issuers(path).try_for_each(|(subject, issuer)| self.status(subject, issuer, now))
    }

    /// Refuses only what is known to be revoked.
    pub(super) fn refuse_revoked(&self, path: &[X509], now: i64) -> Result<(), &'static str> {
        for (subject, issuer) in with_issuers(path) {
            if self.status(subject, issuer, now) == Err(REVOKED) {
                return Err(REVOKED);
            }
        }
        Ok(())
    }

    /// The newest list that can clear the certificate decides. Any that is as new can revoke it.
    fn status(&self, subject: &X509, issuer: &X509, now: i64) -> Result<(), &'static str> {
        let mut status = Err(NO_LIST);
        let mut cleared_at = i64::MIN;
        for list in &self.0 {
            if list.this_update < cleared_at {
                break;
            }
            if !is_same_name(list.crl.issuer_name(), subject.issuer_name()) {
                continue;
            }
            let signed = list.check_signature(issuer);
            if signed.is_ok() && list.revokes(subject) {
                return Err(REVOKED);
            }
            if status.is_err() {
                status = signed.and_then(|()| list.check_fitness(subject, now));
            }
            if status.is_ok() {
                cleared_at = list.this_update;
            }
        }
        status
    }
}

/// The last is its own issuer.
fn with_issuers(path: &[X509]) -> impl Iterator<Item = (&X509, &X509)> {
    path.iter().zip(path.iter().skip(1).chain(path.last()))
}

impl List {
    fn new(der: &[u8]) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_crl(der).ok()?;
        let mut scope = Some(Scope::default());
        let mut is_delta = false;
        let mut has_unknown_critical_extension = has_critical_entry(&parsed);
        for extension in parsed.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::IssuingDistributionPoint(point) => scope = Scope::new(point),
                ParsedExtension::AuthorityKeyIdentifier(_) => {}
                _ if extension.oid == OID_X509_EXT_DELTA_CRL_INDICATOR => is_delta = true,
                _ => has_unknown_critical_extension |= extension.critical,
            }
        }
        Some(Self {
            crl: X509Crl::from_der(der).ok()?,
            der: der.to_vec(),
            this_update: parsed.last_update().timestamp(),
            next_update: parsed.next_update().map(|time| time.timestamp()),
            scope: if is_delta { None } else { scope },
            has_unknown_critical_extension,
        })
    }

    fn check_signature(&self, issuer: &X509) -> Result<(), &'static str> {
        if issuer.key_usage().is_some_and(|usage| !usage.contains(X509KeyUsage::CRL_SIGN)) {
            return Err("key usage does not include CRL signing");
        }
        match issuer.public_key().and_then(|key| self.crl.verify(&key)) {
            Ok(true) => Ok(()),
            _ => Err("CRL signature failure"),
        }
    }

    fn revokes(&self, subject: &X509) -> bool {
        matches!(self.crl.get_by_serial(subject.serial_number()), CrlStatus::Revoked(_))
    }

    /// Whether a certificate's absence from this list shows that it is not revoked.
    fn check_fitness(&self, subject: &X509, now: i64) -> Result<(), &'static str> {
        if !self.scope.as_ref().is_some_and(|scope| scope.covers(subject)) {
            Err("different CRL scope")
        } else if now < self.this_update {
            Err("CRL is not yet valid")
        } else if self.next_update.is_some_and(|next| next <= now) {
            Err("CRL has expired")
        } else if self.has_unknown_critical_extension {
            Err("unhandled critical CRL extension")
        } else {
            Ok(())
        }
    }
}

fn has_critical_entry(list: &CertificateRevocationList) -> bool {
    let mut extensions = list.iter_revoked_certificates().flat_map(|entry| entry.extensions());
    extensions.any(|extension| extension.critical)
}

impl Scope {
    fn new(point: &IssuingDistributionPoint) -> Option<Self> {
        if point.indirect_crl
            || point.only_some_reasons.is_some()
            || point.only_contains_attribute_certs
        {
            return None;
        }
        Some(Self {
            excludes_authorities: point.only_contains_user_certs,
            excludes_users: point.only_contains_ca_certs,
            points: point.distribution_point.as_ref().map(names_of),
        })
    }

    fn covers(&self, subject: &X509) -> bool {
        let Ok(der) = subject.to_der() else { return false };
        let Ok((_, subject)) = x509_parser::parse_x509_certificate(&der) else { return false };
        let is_excluded =
            if subject.is_ca() { self.excludes_authorities } else { self.excludes_users };
        if is_excluded {
            return false;
        }
        let Some(points) = &self.points else { return true };
        subject.extensions().iter().any(|extension| match extension.parsed_extension() {
            ParsedExtension::CRLDistributionPoints(own) => {
                let own = own.iter().filter_map(|point| point.distribution_point.as_ref());
                own.flat_map(names_of).any(|name| points.contains(&name))
            }
            _ => false,
        })
    }
}

fn names_of(point: &DistributionPointName) -> Vec<Vec<u8>> {
    let DistributionPointName::FullName(names) = point else { return Vec::new() };
    let bytes = |name: &GeneralName| match name {
        GeneralName::URI(uri) => Some(uri.as_bytes().to_vec()),
        GeneralName::DirectoryName(name) => Some(name.as_raw().to_vec()),
        _ => None,
    };
    names.iter().filter_map(bytes).collect()
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.der == other.der
    }
}
