//! The names that a certificate has beside its subject.

use openssl::x509::X509Ref;

#[derive(Clone, Debug, PartialEq)]
pub enum AltName {
    /// In lower case. A leading star stands for any number of labels.
    Dns(Box<str>),
    Uri(Box<str>),
}

impl AltName {
    pub(super) fn is_of(&self, certificate: &X509Ref) -> bool {
        let names = certificate.subject_alt_names();
        names.iter().flatten().any(|name| match self {
            Self::Dns(wanted) => {
                name.dnsname().is_some_and(|own| agree(wanted, &own.to_ascii_lowercase()))
            }
            Self::Uri(wanted) => name.uri() == Some(wanted),
        })
    }
}

/// A star in the certificate's own name stands for one label.
fn agree(wanted: &str, own: &str) -> bool {
    match (wanted.strip_prefix('*'), own.strip_prefix("*.")) {
        (Some(suffix), _) => own.ends_with(suffix),
        (None, Some(parent)) => wanted.split_once('.').is_some_and(|(_, rest)| rest == parent),
        (None, None) => wanted == own,
    }
}
