//! OpenSSL's security level 2, which is its default. AWS-LC has no such levels.

use openssl::nid::Nid;
use openssl::pkey::Id;
use openssl::x509::X509;
use x509_parser::oid_registry::OID_HASH_SHA1;
use x509_parser::signature_algorithm::SignatureAlgorithm;

const MIN_MODULUS_BITS: u32 = 2048;
const MIN_CURVE_BITS: u32 = 224;
const WEAK_DIGESTS: [Nid; 3] = [Nid::MD4, Nid::MD5, Nid::SHA1];

pub(super) fn check(path: &[X509]) -> Result<(), &'static str> {
    if !path.iter().all(has_strong_key) {
        return Err("certificate key too weak");
    }
    // Nothing rests on the signature of the last.
    if !path.iter().rev().skip(1).all(has_strong_digest) {
        return Err("CA signature digest algorithm too weak");
    }
    Ok(())
}

fn has_strong_key(certificate: &X509) -> bool {
    certificate.public_key().is_ok_and(|key| match key.id() {
        Id::RSA | Id::RSA_PSS | Id::DSA => key.bits() >= MIN_MODULUS_BITS,
        _ => key.bits() >= MIN_CURVE_BITS,
    })
}

fn has_strong_digest(certificate: &X509) -> bool {
    let algorithm = certificate.signature_algorithm().object().nid();
    if algorithm != Nid::RSASSAPSS {
        let parts = algorithm.signature_algorithms();
        return parts.is_some_and(|parts| !WEAK_DIGESTS.contains(&parts.digest));
    }
    // PSS names its digest in its parameters.
    let Ok(der) = certificate.to_der() else { return false };
    let Ok((_, parsed)) = x509_parser::parse_x509_certificate(&der) else { return false };
    matches!(
        SignatureAlgorithm::try_from(&parsed.signature_algorithm),
        Ok(SignatureAlgorithm::RSASSA_PSS(pss)) if *pss.hash_algorithm_oid() != OID_HASH_SHA1
    )
}
