//! OpenSSL's names for versions, ciphers and groups, as far as rustls has them.

use rustls::{CipherSuite, NamedGroup};

use super::{INVALID, Invalid, Value, one_of, values};

/// Each suite with its own name and the words that select it, in OpenSSL's order.
const SUITES: [(CipherSuite, &str); 6] = [
    (
        CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
        "ECDHE-ECDSA-AES256-GCM-SHA384 ECDSA aECDSA AES AES256 AESGCM",
    ),
    (
        CipherSuite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
        "ECDHE-RSA-AES256-GCM-SHA384 aRSA AES AES256 AESGCM",
    ),
    (
        CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        "ECDHE-ECDSA-CHACHA20-POLY1305 ECDSA aECDSA CHACHA20",
    ),
    (
        CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
        "ECDHE-RSA-CHACHA20-POLY1305 aRSA CHACHA20",
    ),
    (
        CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        "ECDHE-ECDSA-AES128-GCM-SHA256 ECDSA aECDSA AES AES128 AESGCM",
    ),
    (
        CipherSuite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
        "ECDHE-RSA-AES128-GCM-SHA256 aRSA AES AES128 AESGCM",
    ),
];
const WORDS_FOR_ALL: [&str; 9] =
    ["ALL", "DEFAULT", "HIGH", "TLSv1.2", "ECDH", "ECDHE", "EECDH", "kECDHE", "kEECDH"];

#[derive(Clone, Default)]
pub(crate) struct Ciphers(pub(crate) Vec<CipherSuite>);

#[derive(Clone, Default)]
pub(crate) struct Groups(pub(crate) Vec<NamedGroup>);

#[derive(Clone, Copy, Default)]
pub(crate) struct TlsVersions {
    pub(crate) tls12: bool,
    pub(crate) tls13: bool,
    /// It also names one that rustls does not have.
    pub(crate) has_older: bool,
}

values! {
    Ciphers, "an OpenSSL cipher list that holds an ECDHE cipher with AES-GCM or ChaCha20", |text| ciphers(text);
    Groups, "auto, or any of X25519MLKEM768, X25519, prime256v1 and secp384r1, with colons between", |text| {
        let groups: Vec<_> = text.split(':').filter_map(|name| group(name).ok()).collect();
        if groups.is_empty() && text != "auto" { Err(INVALID) } else { Ok(Self(groups)) }
    };
    TlsVersions, "TLSv1.2, TLSv1.3, or both with a space between", |text| {
        let mut versions = Self::default();
        for name in text.split_whitespace() {
            match name {
                "TLSv1.2" => versions.tls12 = true,
                "TLSv1.3" => versions.tls13 = true,
                "SSLv2" | "SSLv3" | "TLSv1" | "TLSv1.1" => versions.has_older = true,
                _ => return Err(INVALID),
            }
        }
        if versions.tls12 || versions.tls13 { Ok(versions) } else { Err(INVALID) }
    };
}

/// As `ciphers(1)` describes it. A word that is unknown selects nothing, there as here.
fn ciphers(text: &str) -> Result<Ciphers, Invalid> {
    let (mut chosen, mut banned) = (Vec::new(), Vec::new());
    for item in text.split([':', ',', ' ']) {
        let words = item.trim_start_matches(['!', '-', '+']);
        let selects = |names: &str| {
            words.split('+').all(|word| {
                WORDS_FOR_ALL.contains(&word) || names.split(' ').any(|name| name == word)
            })
        };
        for (suite, _) in SUITES.into_iter().filter(|(_, names)| selects(names)) {
            let place = chosen.iter().position(|other| *other == suite);
            match (item.chars().next(), place) {
                (Some('!'), _) => banned.push(suite),
                (Some('-'), Some(at)) => drop(chosen.remove(at)),
                (Some('+'), Some(at)) => chosen[at..].rotate_left(1),
                (Some('-' | '+'), None) | (_, Some(_)) => {}
                (_, None) => chosen.push(suite),
            }
        }
    }
    chosen.retain(|suite| !banned.contains(suite));
    if chosen.is_empty() { Err(INVALID) } else { Ok(Ciphers(chosen)) }
}

fn group(name: &str) -> Result<NamedGroup, Invalid> {
    use NamedGroup::{X25519, X25519MLKEM768, secp256r1, secp384r1};
    one_of(
        name,
        [
            ("X25519MLKEM768", X25519MLKEM768),
            ("X25519", X25519),
            ("prime256v1", secp256r1),
            ("secp256r1", secp256r1),
            ("P-256", secp256r1),
            ("secp384r1", secp384r1),
            ("P-384", secp384r1),
        ],
    )
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn cipher_lists_select_what_openssl_selects() {
        let name = |suite: &CipherSuite| {
            SUITES.iter().find(|(other, _)| other == suite).unwrap().1.split(' ').next().unwrap()
        };
        for list in [
            "DEFAULT",
            "ALL:!aNULL:!EXPORT56:RC4+RSA:+HIGH:+MEDIUM:+LOW:+SSLv2:+EXP",
            "EECDH+AESGCM:EDH+AESGCM:AES256+EECDH",
            "HIGH:!CHACHA20:-aRSA:+AES256:ECDHE-RSA-AES128-GCM-SHA256",
            "!RSA:ECDHE-RSA-CHACHA20-POLY1305:ECDSA",
        ] {
            let output = String::from_utf8(
                Command::new("openssl").args(["ciphers", list]).output().unwrap().stdout,
            )
            .unwrap();
            let known = output
                .trim()
                .split(':')
                .filter(|other| SUITES.iter().any(|(suite, _)| name(suite) == *other));
            let ours: Vec<_> = ciphers(list).ok().unwrap().0.iter().map(name).collect();
            assert_eq!(ours, Vec::from_iter(known), "{list}");
        }
    }
}
