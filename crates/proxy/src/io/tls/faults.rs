//! What the error of a handshake says about its peer.

use std::io;

use narthex_model::{FailureReason, TlsFault};
use quinn::ConnectionError;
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

/// QUIC carries an alert as the code of an error (RFC 9001, section 4.8).
pub(crate) fn quic_fault(error: &ConnectionError) -> FailureReason {
    let (code, is_own) = match error {
        ConnectionError::TimedOut => return FailureReason::TlsHandshakeTimeout,
        ConnectionError::TransportError(error) => (error.code, true),
        ConnectionError::ConnectionClosed(close) => (close.error_code, false),
        _ => return FailureReason::TlsHandshakeFailed,
    };
    let alert = u64::from(code).checked_sub(0x100).and_then(|alert| u8::try_from(alert).ok());
    match (alert.map(rustls::AlertDescription::from), is_own) {
        (Some(UnrecognisedName), true) => FailureReason::TlsUnknownName,
        (Some(HandshakeFailure | NoApplicationProtocol | ProtocolVersion), true) => {
            FailureReason::TlsIncompatible
        }
        (Some(CertificateRequired), true) => FailureReason::ClientCertificateMissing,
        (Some(alert), true) if is_about_certificate(alert) => {
            FailureReason::ClientCertificateInvalid
        }
        (Some(alert), false) if is_about_certificate(alert) => {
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
