//! Asks a certificate's issuer whether it still stands (RFC 6960), for a proof to show to clients.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::ocsp::{
    OcspBasicResponse, OcspCertId, OcspCertStatus, OcspFlag, OcspRequest, OcspResponse,
    OcspResponseStatus,
};
use openssl::stack::Stack;
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::X509VerifyFlags;
use rustls::pki_types::CertificateDer;

/// How far the responder's clock may be off.
const SKEW_SECONDS: u32 = 300;

pub struct OcspQuery {
    /// The responder's.
    pub url: String,
    leaf: X509,
    issuer: X509,
}

impl OcspQuery {
    pub const REVOKED: &str = "the certificate is revoked";

    /// `None` if the first certificate names no responder, or lacks its issuer after it.
    pub fn of(chain: &[CertificateDer]) -> Option<Self> {
        let leaf = X509::from_der(chain.first()?).ok()?;
        let issuer = X509::from_der(chain.get(1)?).ok()?;
        let url = leaf.ocsp_responders().ok()?.iter().next()?.to_string();
        Some(Self { url, leaf, issuer })
    }

    pub fn request(&self) -> Result<Vec<u8>, &'static str> {
        let encode = || {
            let mut request = OcspRequest::new()?;
            request.add_id(self.id()?)?;
            request.to_der()
        };
        encode().map_err(|_| "no request can be made for it")
    }

    /// Until when the response proves the certificate good, if it says.
    pub fn verify(&self, response: &[u8]) -> Result<Option<Timestamp>, &'static str> {
        const MALFORMED: &str = "the response is malformed";
        let response = OcspResponse::from_der(response).map_err(|_| MALFORMED)?;
        if response.status() != OcspResponseStatus::SUCCESSFUL {
            return Err("the responder has declined");
        }
        let response = response.basic().map_err(|_| MALFORMED)?;
        self.check_signature(&response).map_err(|_| "the issuer has not signed the response")?;
        let id = self.id().map_err(|_| MALFORMED)?;
        let found = response.find_status(&id).ok_or("the response is for another certificate")?;
        found.check_validity(SKEW_SECONDS, None).map_err(|_| "the response is out of date")?;
        match found.status {
            OcspCertStatus::GOOD => {}
            OcspCertStatus::REVOKED => return Err(Self::REVOKED),
            _ => return Err("the responder does not know the certificate"),
        }
        // The library gives such a time only as text.
        let time = |text: String| {
            let time =
                DateTime::strptime("%b %e %H:%M:%S%.f %Y GMT", text).map_err(|_| MALFORMED)?;
            TimeZone::UTC.to_timestamp(time).map_err(|_| MALFORMED)
        };
        found.next_update().map(|end| time(end.to_string())).transpose()
    }

    fn id(&self) -> Result<OcspCertId, ErrorStack> {
        OcspCertId::from_cert(MessageDigest::sha1(), &self.leaf, &self.issuer)
    }

    /// The issuer signs it, or a responder that the issuer has certified for that.
    fn check_signature(&self, response: &OcspBasicResponse) -> Result<(), ErrorStack> {
        let mut trusted = X509StoreBuilder::new()?;
        trusted.add_cert(self.issuer.clone())?;
        trusted.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        let mut signers = Stack::new()?;
        signers.push(self.issuer.clone())?;
        response.verify(&signers, &trusted.build(), OcspFlag::TRUST_OTHER)
    }
}
