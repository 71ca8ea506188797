//! Whether a chain is trusted, as nginx with OpenSSL would judge it.

use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use openssl::x509::{X509, X509Ref, X509VerifyResult};
use rustls::DistinguishedName;
use rustls::pki_types::CertificateDer;

use super::AltName;
use super::path::{Path, Search, Trust, is_same_name, is_self_signed};
use super::revocation::RevocationLists;
use super::{old_roots, strength};

/// How many of the authorities are tried for one chain. Only those that it names count.
const MAX_ISSUERS: usize = 64;
const MALFORMED: &str = "certificate is malformed";

/// The certificates that others must lead back to, and what they have revoked.
#[derive(PartialEq)]
pub struct CaBundle {
    trusted: Vec<Authority>,
    /// They complete a chain that lacks them, and vouch for nothing by themselves.
    intermediates: Vec<X509>,
    lists: RevocationLists,
}

#[derive(Clone)]
struct Authority {
    certificate: X509,
    /// The same, in the form in which the verifier takes it as an issuer.
    as_issuer: X509,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Client,
    Server {
        name: &'a str,
    },
    /// A server that has any one of these names.
    ServerAmong(&'a [AltName]),
}

impl CaBundle {
    /// The chain leads to none of the authorities, and nothing else is wrong with it.
    pub(crate) const UNTRUSTED: &str = "unable to verify the first certificate";

    /// `None` if nothing is trusted, or if a trusted certificate or a list cannot be parsed.
    pub fn new(
        trusted: &[CertificateDer],
        intermediates: &[CertificateDer],
        revocation_lists: &[impl AsRef<[u8]>],
    ) -> Option<Self> {
        if trusted.is_empty() {
            return None;
        }
        Some(Self {
            trusted: trusted.iter().map(Authority::new).collect::<Option<_>>()?,
            intermediates: intermediates.iter().flat_map(|der| X509::from_der(der)).collect(),
            lists: RevocationLists::new(revocation_lists)?,
        })
    }

    /// It trusts what any of these trusts, and heeds what any has revoked.
    pub fn union(bundles: &[Arc<Self>]) -> Option<Self> {
        let lists = Vec::from_iter(bundles.iter().flat_map(|bundle| bundle.lists.encoded()));
        Some(Self {
            trusted: bundles.iter().flat_map(|bundle| bundle.trusted.clone()).collect(),
            intermediates: bundles.iter().flat_map(|bundle| bundle.intermediates.clone()).collect(),
            lists: RevocationLists::new(&lists)?,
        })
    }

    /// Their names, which help a client choose its certificate.
    pub fn subjects(&self) -> Vec<DistinguishedName> {
        let names = self.trusted.iter().map(|authority| authority.certificate.subject_name());
        names.flat_map(|name| name.to_der()).map(DistinguishedName::from).collect()
    }

    /// Without a certificate that issued itself, no chain can be trusted.
    pub fn has_root(&self) -> bool {
        let mut certificates = self.trusted.iter().map(|authority| &authority.certificate);
        certificates.any(|it| is_same_name(it.subject_name(), it.issuer_name()))
    }

    /// The error says why, in words for a log.
    pub fn verify(
        &self,
        chain: &[CertificateDer],
        purpose: Purpose,
        max_intermediates: usize,
        now: SystemTime,
    ) -> Result<(), &'static str> {
        self.verify_as_of(chain, purpose, max_intermediates, now, now)
    }

    /// The certificates must have been valid at `then`. The revocation lists must be so `now`.
    pub(super) fn verify_as_of(
        &self,
        chain: &[CertificateDer],
        purpose: Purpose,
        max_intermediates: usize,
        then: SystemTime,
        now: SystemTime,
    ) -> Result<(), &'static str> {
        let chain: Result<Vec<_>, _> = chain.iter().map(|der| X509::from_der(der)).collect();
        let mut chain = chain.map_err(|_| MALFORMED)?;
        chain.extend_from_slice(&self.intermediates);
        let (leaf, intermediates) = chain.split_first().ok_or(MALFORMED)?;
        let search = Search {
            leaf,
            intermediates,
            purpose: Some(purpose),
            max_intermediates,
            time: unix_time(then),
        };
        let trust = if self.pins(leaf) {
            Trust::Anchor(leaf)
        } else {
            Trust::Roots(self.issuers_of(&chain))
        };
        match search.run(trust)? {
            Path::Trusted(path) => self.check_path(&path, purpose, now),
            Path::Untrusted(path) => {
                self.check_stranger(search, &path, purpose, now)?;
                Err(Self::UNTRUSTED)
            }
        }
    }

    /// What OpenSSL checks and the safe interface to AWS-LC cannot ask for.
    fn check_path(
        &self,
        path: &[X509],
        purpose: Purpose,
        now: SystemTime,
    ) -> Result<(), &'static str> {
        strength::check(path)?;
        match purpose {
            Purpose::Client => self.lists.demand_good_standing(path, unix_time(now)),
            // ingress-nginx has no lists for pods, so one that is stale or missing stops none.
            Purpose::Server { .. } => self.lists.refuse_revoked(path, unix_time(now)),
            Purpose::ServerAmong(names) => {
                if !path.first().is_some_and(|leaf| names.iter().any(|name| name.is_of(leaf))) {
                    return Err("subject alternative name mismatch");
                }
                self.lists.refuse_revoked(path, unix_time(now))
            }
        }
    }

    /// `optional_no_ca` forgives an unknown issuer, and no fault that OpenSSL finds after that.
    /// Of a certificate without any issuer, that leaves only the dates.
    fn check_stranger(
        &self,
        search: Search,
        path: &[X509],
        purpose: Purpose,
        now: SystemTime,
    ) -> Result<(), &'static str> {
        let top = path.last().ok_or(MALFORMED)?;
        if path.len() == 1 && !is_self_signed(top) {
            return Search { purpose: None, ..search }.run(Trust::Anchor(top)).map(drop);
        }
        search.run(Trust::Anchor(top))?;
        self.check_path(path, purpose, now)
    }

    /// OpenSSL trusts a listed certificate that signed itself, even if it may sign no other.
    fn pins(&self, leaf: &X509Ref) -> bool {
        self.trusted.iter().any(|authority| authority.certificate == *leaf) && is_self_signed(leaf)
    }

    /// Those that could be in a path, so that a large bundle does not slow each handshake.
    fn issuers_of<'a>(&'a self, chain: &'a [X509]) -> Vec<&'a X509> {
        let mut issuers = Vec::new();
        let mut subjects = Vec::from_iter(chain.iter().rev());
        while let Some(subject) = subjects.pop() {
            for Authority { certificate, as_issuer } in &self.trusted {
                if issuers.len() < MAX_ISSUERS
                    && certificate.issued(subject) == X509VerifyResult::OK
                    && !issuers.contains(&as_issuer)
                {
                    issuers.push(as_issuer);
                    subjects.push(certificate);
                }
            }
        }
        issuers
    }
}

impl Authority {
    fn new(der: &CertificateDer) -> Option<Self> {
        let certificate = X509::from_der(der).ok()?;
        let as_issuer = old_roots::stand_in(&certificate).unwrap_or_else(|| certificate.clone());
        Some(Self { certificate, as_issuer })
    }
}

fn unix_time(time: SystemTime) -> i64 {
    let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    seconds.try_into().unwrap_or(i64::MAX)
}

impl PartialEq for Authority {
    fn eq(&self, other: &Self) -> bool {
        self.certificate == other.certificate
    }
}

impl fmt::Debug for CaBundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Authorities({}, {} revoked)", self.trusted.len(), self.lists.entries())
    }
}
