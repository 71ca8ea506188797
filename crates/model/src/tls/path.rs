//! AWS-LC's verifier, which finds the path from a certificate to an authority and checks it.

use std::cmp::Ordering;
use std::ffi::c_int;

use openssl::error::ErrorStack;
use openssl::stack::Stack;
use openssl::x509::store::{X509Store, X509StoreBuilder};
use openssl::x509::verify::{X509VerifyFlags, X509VerifyParam};
use openssl::x509::{X509, X509NameRef, X509PurposeId, X509Ref, X509StoreContext};

use super::Purpose;

/// OpenSSL's default depth, which no setting can raise here.
const MAX_INTERMEDIATES: usize = 100;
/// The errors of `X509_verify_cert` that say only that no authority was found:
/// `DEPTH_ZERO_SELF_SIGNED_CERT`, `SELF_SIGNED_CERT_IN_CHAIN`, `UNABLE_TO_GET_ISSUER_CERT_LOCALLY`
/// and `UNABLE_TO_VERIFY_LEAF_SIGNATURE`.
const NO_AUTHORITY: [c_int; 4] = [18, 19, 20, 21];

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub(super) leaf: &'a X509,
    pub(super) intermediates: &'a [X509],
    pub(super) purpose: Option<Purpose<'a>>,
    pub(super) max_intermediates: usize,
    /// In seconds since 1970.
    pub(super) time: i64,
}

/// Where a path may end.
pub(super) enum Trust<'a> {
    /// At one of these that signed itself. The others may lead there.
    Roots(Vec<&'a X509>),
    /// At this one, whoever signed it.
    Anchor(&'a X509),
}

/// Each begins with the leaf.
pub(super) enum Path {
    Trusted(Vec<X509>),
    /// As far as it goes. Nothing about it has been checked.
    Untrusted(Vec<X509>),
}

impl Search<'_> {
    pub(super) fn run(&self, trust: Trust) -> Result<Path, &'static str> {
        // An empty name would turn the check of names off.
        if matches!(self.purpose, Some(Purpose::Server { name: "" })) {
            return Err("hostname mismatch");
        }
        let outcome = self.try_run(trust);
        // The thread's queue of errors is shared with all other uses of AWS-LC.
        drop(ErrorStack::get());
        outcome.unwrap_or(Err("unspecified certificate verification error"))
    }

    fn try_run(&self, trust: Trust) -> Result<Result<Path, &'static str>, ErrorStack> {
        let store = self.store(trust)?;
        let mut intermediates = Stack::new()?;
        for certificate in self.intermediates {
            intermediates.push(certificate.clone())?;
        }
        X509StoreContext::new()?.init(&store, self.leaf, &intermediates, |context| {
            let is_valid = context.verify_cert()?;
            let path = Vec::from_iter(context.chain().into_iter().flatten().map(X509Ref::to_owned));
            Ok(if is_valid && exceeds_a_length_constraint(&path) {
                Err("path length constraint exceeded")
            } else if is_valid {
                Ok(Path::Trusted(path))
            } else if NO_AUTHORITY.contains(&context.error().as_raw()) {
                Ok(Path::Untrusted(path))
            } else {
                Err(context.error().error_string())
            })
        })
    }

    /// Made for each search, because the parameters can only be set on a store.
    fn store(&self, trust: Trust) -> Result<X509Store, ErrorStack> {
        let mut parameters = X509VerifyParam::new()?;
        parameters.set_time(self.time);
        parameters.set_depth(self.max_intermediates.min(MAX_INTERMEDIATES) as c_int);
        parameters.set_flags(X509VerifyFlags::TRUSTED_FIRST)?;
        match self.purpose {
            Some(Purpose::Client) => parameters.set_purpose(X509PurposeId::SSL_CLIENT)?,
            Some(Purpose::Server { name }) => {
                parameters.set_purpose(X509PurposeId::SSL_SERVER)?;
                parameters.set_host(name)?;
            }
            Some(Purpose::ServerAmong(_)) => parameters.set_purpose(X509PurposeId::SSL_SERVER)?,
            None => {}
        }
        let mut store = X509StoreBuilder::new()?;
        match trust {
            Trust::Roots(authorities) => {
                for authority in authorities {
                    store.add_cert(authority.clone())?;
                }
            }
            Trust::Anchor(anchor) => {
                store.add_cert(anchor.clone())?;
                parameters.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
            }
        }
        store.set_param(&parameters)?;
        Ok(store.build())
    }
}

/// AWS-LC overlooks the constraint of an authority that issued itself, as a root does.
fn exceeds_a_length_constraint(path: &[X509]) -> bool {
    let mut below = 0;
    for authority in path.iter().skip(1) {
        if authority.pathlen().is_some_and(|allowed| below > allowed) {
            return true;
        }
        if !is_same_name(authority.subject_name(), authority.issuer_name()) {
            below += 1;
        }
    }
    false
}

/// Whatever their string types, letter case and spacing (RFC 5280, section 7.1).
pub(super) fn is_same_name(one: &X509NameRef, other: &X509NameRef) -> bool {
    matches!(one.try_cmp(other), Ok(Ordering::Equal))
}

pub(super) fn is_self_signed(certificate: &X509Ref) -> bool {
    is_same_name(certificate.subject_name(), certificate.issuer_name())
        && certificate.public_key().and_then(|key| certificate.verify(&key)).unwrap_or(false)
}
