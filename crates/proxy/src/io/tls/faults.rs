//! What the error of a handshake says about its peer.

use std::io;

use narthex_model::{FailureReason, TlsFault};
use rustls::AlertDescription::*;
use rustls::Error;

pub(crate) fn rustls_error(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

/// `None` unless the pod speaks TLS, and the two cannot agree.
pub(crate) fn pod_fault(error: &io::Error) -> Option<TlsFault> {
    Some(match rustls_error(error)? {
        Error::PeerIncompatible(_)
        | Error::AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion) => {
            TlsFault::Incompatible
        }
        // The verifier words its refusal itself.
        Error::General(why) => TlsFault::Unverified(why.clone()),
        Error::InvalidCertificate(why) => {
            TlsFault::Unverified(format!("the pod's certificate cannot be used ({why})"))
        }
        Error::AlertReceived(UnrecognisedName) => TlsFault::UnknownName,
        Error::AlertReceived(alert) if is_about_certificate(*alert) => TlsFault::WantsCertificate,
        _ => return None,
    })
}

pub(crate) fn client_fault(error: &io::Error) -> FailureReason {
    match (error.kind(), rustls_error(error)) {
        (io::ErrorKind::TimedOut, _) => FailureReason::TlsHandshakeTimeout,
        (io::ErrorKind::ConnectionRefused, _) => FailureReason::TlsUnknownName,
        (_, Some(Error::PeerIncompatible(_) | Error::NoApplicationProtocol)) => {
            FailureReason::TlsIncompatible
        }
        (_, Some(Error::NoCertificatesPresented)) => FailureReason::ClientCertificateMissing,
        (_, Some(Error::InvalidCertificate(_))) => FailureReason::ClientCertificateInvalid,
        (_, Some(Error::AlertReceived(alert))) if is_about_certificate(*alert) => {
            FailureReason::TlsCertificateRejected
        }
        _ => FailureReason::TlsHandshakeFailed,
    }
}

fn is_about_certificate(alert: rustls::AlertDescription) -> bool {
    matches!(
        alert,
        BadCertificate
            | CertificateExpired
            | CertificateRequired
            | CertificateRevoked
            | CertificateUnknown
            | UnknownCA
            | UnsupportedCertificate
    )
}
