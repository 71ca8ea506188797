//! rustls's own verifiers refuse X.509 version 1, and fail a handshake where nginx answers in HTTP.
//! These check the handshake's signature against the bare key, and leave trust to the model.

use std::sync::Arc;
use std::time::SystemTime;

use narthex_model::{AltName, CaBundle, HandshakeAuth, Purpose};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use super::odd_names;

type Signed = Result<HandshakeSignatureValid, Error>;

/// Asks for a certificate whose key the client holds.
#[derive(Debug)]
pub(super) struct ClientVerifier {
    /// Without it any is taken, and each request then judges it.
    pub(super) auth: Option<HandshakeAuth>,
    pub(super) hints: Vec<DistinguishedName>,
    pub(super) hides_name: bool,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(super) struct PodVerifier {
    pub(super) demands: Option<PodDemands>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(super) struct PodDemands {
    pub(super) authorities: Arc<CaBundle>,
    pub(super) max_intermediates: usize,
    pub(super) name: String,
    /// If there are any, one of them is demanded in place of `name`.
    pub(super) alt_names: Vec<AltName>,
}

impl ClientCertVerifier for ClientVerifier {
    fn client_auth_mandatory(&self) -> bool {
        self.auth.as_ref().is_some_and(|auth| auth.authorities.is_some())
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.hints
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if let Some(auth) = &self.auth {
            let chain = [std::slice::from_ref(leaf), intermediates].concat();
            auth.verify(&chain, SystemTime::now()).map_err(|_| CertificateError::UnknownIssuer)?;
        }
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        // Here the message is the whole transcript.
        let message = if self.hides_name { &odd_names::swap(message) } else { message };
        verify_tls12(message, &key_of(leaf)?, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        verify_tls13_signature_with_raw_key(message, &key_of(leaf)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl PodVerifier {
    /// A signature by a key that nobody vouches for proves nothing, so it is not checked either.
    /// That lets through keys that are too small for rustls.
    fn if_verifying(&self, verify: impl FnOnce() -> Signed) -> Signed {
        if self.demands.is_some() { verify() } else { Ok(HandshakeSignatureValid::assertion()) }
    }
}

impl ServerCertVerifier for PodVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(PodDemands { authorities, max_intermediates, name, alt_names }) = &self.demands
        {
            let purpose = if alt_names.is_empty() {
                Purpose::Server { name }
            } else {
                Purpose::ServerAmong(alt_names)
            };
            let chain = [std::slice::from_ref(leaf), intermediates].concat();
            authorities.verify(&chain, purpose, *max_intermediates, SystemTime::now()).map_err(
                |why| Error::General(format!("the certificate for {name:?} is refused: {why}")),
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.if_verifying(|| verify_tls12(message, &key_of(leaf)?, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.if_verifying(|| {
            verify_tls13_signature_with_raw_key(message, &key_of(leaf)?, signed, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn key_of<'a>(leaf: &'a CertificateDer) -> Result<SubjectPublicKeyInfoDer<'a>, Error> {
    let (_, parsed) =
        x509_parser::parse_x509_certificate(leaf).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate.subject_pki.raw.into())
}

/// In TLS 1.2 a scheme does not fix the curve, so each that it may stand for is tried.
fn verify_tls12(
    message: &[u8],
    key: &SubjectPublicKeyInfoDer,
    signed: &DigitallySignedStruct,
    algorithms: &WebPkiSupportedAlgorithms,
) -> Signed {
    let key =
        webpki::RawPublicKeyEntity::try_from(key).map_err(|_| CertificateError::BadEncoding)?;
    let mut candidates = algorithms
        .mapping
        .iter()
        .filter(|(scheme, _)| *scheme == signed.scheme)
        .flat_map(|(_, list)| *list);
    if candidates
        .any(|&algorithm| key.verify_signature(algorithm, message, signed.signature()).is_ok())
    {
        Ok(HandshakeSignatureValid::assertion())
    } else {
        Err(CertificateError::BadSignature.into())
    }
}
