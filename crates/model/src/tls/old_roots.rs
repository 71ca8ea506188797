//! OpenSSL takes a root whose key usage allows signing certificates, even if it lacks the basic
//! constraints of an authority. AWS-LC insists on them.

use openssl::asn1::{Asn1Object, Asn1OctetString};
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::x509::extension::BasicConstraints;
use openssl::x509::{X509, X509Extension};
use x509_parser::prelude::X509Certificate;

use super::path::is_self_signed;

/// The field counts from zero.
const VERSION_3: i32 = 2;

/// For such a root, a copy that has the constraints. Nobody checks the signature of a root.
pub(super) fn stand_in(root: &X509) -> Option<X509> {
    let der = root.to_der().ok()?;
    let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
    let is_old = matches!(parsed.basic_constraints(), Ok(None))
        && matches!(parsed.key_usage(), Ok(Some(usage)) if usage.value.key_cert_sign());
    if is_old && is_self_signed(root) { constrained(root, &parsed).ok() } else { None }
}

fn constrained(root: &X509, parsed: &X509Certificate) -> Result<X509, ErrorStack> {
    let mut copy = X509::builder()?;
    copy.set_version(VERSION_3)?;
    copy.set_serial_number(root.serial_number())?;
    copy.set_subject_name(root.subject_name())?;
    copy.set_issuer_name(root.issuer_name())?;
    copy.set_not_before(root.not_before())?;
    copy.set_not_after(root.not_after())?;
    copy.set_pubkey(&*root.public_key()?)?;
    copy.append_extension(BasicConstraints::new().ca().build()?)?;
    for extension in parsed.extensions() {
        let kind = Asn1Object::from_str(&extension.oid.to_id_string())?;
        let value = Asn1OctetString::new_from_bytes(extension.value)?;
        copy.append_extension(X509Extension::new_from_der(&kind, extension.critical, &value)?)?;
    }
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    let any_key = PKey::from_ec_key(EcKey::generate(&curve)?)?;
    copy.sign(&any_key, MessageDigest::sha256())?;
    Ok(copy.build())
}
