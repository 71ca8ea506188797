//! OpenSSL's names for versions, ciphers and groups, and which of them rustls lacks.

use rustls::CipherSuite::{self, *};
use rustls::NamedGroup;

use crate::keys::{Invalid, one_of, values};

/// The suites that rustls has, in OpenSSL's order.
const SUITES: [(&str, CipherSuite); 6] = [
    ("ECDHE-ECDSA-AES256-GCM-SHA384", TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-RSA-AES256-GCM-SHA384", TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256),
    ("ECDHE-RSA-CHACHA20-POLY1305", TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256),
    ("ECDHE-ECDSA-AES128-GCM-SHA256", TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
    ("ECDHE-RSA-AES128-GCM-SHA256", TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
];

/// The others that OpenSSL 3 can use with an RSA or ECDSA certificate.
const MISSING_SUITES: &str = "\
    DHE-RSA-AES256-GCM-SHA384 DHE-RSA-CHACHA20-POLY1305 ECDHE-ECDSA-AES256-CCM8 \
    ECDHE-ECDSA-AES256-CCM DHE-RSA-AES256-CCM8 DHE-RSA-AES256-CCM ECDHE-ECDSA-ARIA256-GCM-SHA384 \
    ECDHE-ARIA256-GCM-SHA384 DHE-RSA-ARIA256-GCM-SHA384 DHE-RSA-AES128-GCM-SHA256 \
    ECDHE-ECDSA-AES128-CCM8 ECDHE-ECDSA-AES128-CCM DHE-RSA-AES128-CCM8 DHE-RSA-AES128-CCM \
    ECDHE-ECDSA-ARIA128-GCM-SHA256 ECDHE-ARIA128-GCM-SHA256 DHE-RSA-ARIA128-GCM-SHA256 \
    ECDHE-ECDSA-AES256-SHA384 ECDHE-RSA-AES256-SHA384 DHE-RSA-AES256-SHA256 \
    ECDHE-ECDSA-CAMELLIA256-SHA384 ECDHE-RSA-CAMELLIA256-SHA384 DHE-RSA-CAMELLIA256-SHA256 \
    ECDHE-ECDSA-AES128-SHA256 ECDHE-RSA-AES128-SHA256 DHE-RSA-AES128-SHA256 \
    ECDHE-ECDSA-CAMELLIA128-SHA256 ECDHE-RSA-CAMELLIA128-SHA256 DHE-RSA-CAMELLIA128-SHA256 \
    ECDHE-ECDSA-AES256-SHA ECDHE-RSA-AES256-SHA DHE-RSA-AES256-SHA DHE-RSA-CAMELLIA256-SHA \
    ECDHE-ECDSA-AES128-SHA ECDHE-RSA-AES128-SHA DHE-RSA-AES128-SHA DHE-RSA-CAMELLIA128-SHA \
    AES256-GCM-SHA384 AES256-CCM8 AES256-CCM ARIA256-GCM-SHA384 AES128-GCM-SHA256 AES128-CCM8 \
    AES128-CCM ARIA128-GCM-SHA256 AES256-SHA256 CAMELLIA256-SHA256 AES128-SHA256 \
    CAMELLIA128-SHA256 AES256-SHA CAMELLIA256-SHA AES128-SHA CAMELLIA128-SHA";

/// How many missing names a diagnosis quotes.
const MAX_QUOTED: usize = 3;

/// The suites to use, and the names of those that it also asks for in vain.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Ciphers(pub(crate) Vec<CipherSuite>, Vec<&'static str>);

/// The groups to use, and whether it also names one in vain.
#[derive(Clone, Default)]
pub(crate) struct Groups(pub(crate) Vec<NamedGroup>, bool);

#[derive(Clone, Copy, Default)]
pub(crate) struct TlsVersions {
    pub(crate) tls12: bool,
    pub(crate) tls13: bool,
    /// It names one that rustls does not have.
    pub(crate) has_older: bool,
}

// A value that nginx takes is valid even if rustls has nothing of it. What rustls has stands in then.
values! {
    Ciphers, "an OpenSSL cipher list that holds an ECDHE cipher with AES-GCM or ChaCha20", |text| ciphers(text);
    Groups, "auto, or any of X25519MLKEM768, X25519, prime256v1, secp384r1 and secp521r1, with colons between", |text| {
        let groups: Vec<_> = text.split(':').filter_map(|name| group(name).ok()).collect();
        let has_others = text != "auto" && groups.len() < text.split(':').count();
        Ok(Self(groups, has_others))
    };
    TlsVersions, "TLSv1.2, TLSv1.3, or both with a space between", |text| {
        let mut versions = Self::default();
        for name in text.split_whitespace() {
            match name {
                "TLSv1.2" => versions.tls12 = true,
                "TLSv1.3" => versions.tls13 = true,
                "SSLv2" | "SSLv3" | "TLSv1" | "TLSv1.1" => versions.has_older = true,
                _ => return Err(None),
            }
        }
        if versions.tls12 || versions.tls13 {
            Ok(versions)
        } else if versions.has_older {
            Ok(Self { tls12: true, tls13: true, ..versions })
        } else {
            Err(None)
        }
    };
}

impl TlsVersions {
    /// What it asks for in vain, as the start of a diagnosis.
    pub(crate) fn gap(&self) -> Option<&'static str> {
        if self.has_older { Some("narthex has no TLS before 1.2") } else { None }
    }
}

impl Groups {
    /// What it asks for in vain, as the start of a diagnosis.
    pub(crate) fn gap(&self) -> Option<&'static str> {
        if self.1 { Some("narthex lacks one of these groups") } else { None }
    }
}

impl Ciphers {
    /// What it asks for in vain, as the start of a diagnosis.
    pub(crate) fn gap(&self) -> Option<String> {
        let quoted = self.1[..self.1.len().min(MAX_QUOTED)].join(", ");
        match self.1.len() {
            0 => None,
            1..=MAX_QUOTED => Some(format!("narthex lacks {quoted}")),
            all => Some(format!(
                "narthex lacks {quoted} and {} more of these ciphers",
                all - MAX_QUOTED
            )),
        }
    }

    /// Whether it asks for no more and no less than OpenSSL does by itself.
    pub(crate) fn is_openssls_default(&self) -> bool {
        ciphers("DEFAULT").is_ok_and(|default| default == *self)
    }
}

fn ciphers(text: &str) -> Result<Ciphers, Invalid> {
    let own = select(text, SUITES.iter().map(|(name, _)| *name));
    let missing = select(text, MISSING_SUITES.split(' '));
    let suite = |name| Some(SUITES.iter().find(|(other, _)| *other == name)?.1);
    if !own.is_empty() {
        Ok(Ciphers(own.into_iter().filter_map(suite).collect(), missing))
    } else if !missing.is_empty() {
        Ok(Ciphers(SUITES.map(|(_, suite)| suite).into(), missing))
    } else {
        Err(None)
    }
}

/// As `ciphers(1)` describes it. A word that is unknown selects nothing, there as here.
fn select(list: &str, suites: impl Iterator<Item = &'static str> + Clone) -> Vec<&'static str> {
    let mut chosen = Vec::new();
    let mut banned = Vec::new();
    for item in list.split([':', ',', ' ']).filter(|item| !item.is_empty()) {
        let words = item.trim_start_matches(['!', '-', '+']).split('+');
        for suite in suites.clone().filter(|suite| words.clone().all(|word| means(word, suite))) {
            let place = chosen.iter().position(|other| *other == suite);
            match (item.chars().next(), place) {
                (Some('!'), _) if !banned.contains(&suite) => banned.push(suite),
                (Some('-'), Some(at)) => drop(chosen.remove(at)),
                (Some('+'), Some(at)) => chosen[at..].rotate_left(1),
                (Some('!' | '-' | '+'), _) | (_, Some(_)) => {}
                (_, None) => chosen.push(suite),
            }
        }
    }
    chosen.retain(|suite| !banned.contains(suite));
    chosen
}

/// A suite's name says all that a word can ask about it.
fn means(word: &str, suite: &str) -> bool {
    let has = |part| suite.contains(part);
    let is_cbc = || !has("GCM") && !has("CCM") && !has("CHACHA20");
    let is_default = || !has("CCM") && !has("CAMELLIA") && !has("ARIA");
    match word {
        "ALL" | "HIGH" => true,
        "DEFAULT" => is_default(),
        "COMPLEMENTOFDEFAULT" => !is_default(),
        "ECDH" | "ECDHE" | "EECDH" | "kECDHE" | "kEECDH" => suite.starts_with("ECDHE"),
        "DH" | "DHE" | "EDH" | "kDHE" | "kEDH" => suite.starts_with("DHE"),
        "RSA" | "kRSA" => !has("DHE"),
        "ECDSA" | "aECDSA" => has("ECDSA"),
        "aRSA" => !has("ECDSA"),
        "AES" | "AES128" | "AES256" | "CHACHA20" => has(word),
        "ARIA" | "ARIA128" | "ARIA256" | "CAMELLIA" | "CAMELLIA128" | "CAMELLIA256" => has(word),
        "AESGCM" => has("AES") && has("GCM"),
        "ARIAGCM" => has("ARIA"),
        "AESCCM" => has("CCM"),
        "AESCCM8" => has("CCM8"),
        "CBC" => is_cbc(),
        "SHA256" | "SHA384" => is_cbc() && suite.ends_with(word),
        "SHA" | "SHA1" => suite.ends_with("SHA"),
        "SSLv3" => suite.ends_with("SHA") && !has("ECDHE"),
        "TLSv1" | "TLSv1.0" => suite.ends_with("SHA") && has("ECDHE"),
        "TLSv1.2" => !suite.ends_with("SHA"),
        _ => word == suite,
    }
}

fn group(name: &str) -> Result<NamedGroup, Invalid> {
    use NamedGroup::{X25519, X25519MLKEM768, secp256r1, secp384r1, secp521r1};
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
            ("secp521r1", secp521r1),
            ("P-521", secp521r1),
        ],
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::process::Command;

    use super::*;

    #[test]
    fn cipher_lists_select_what_openssl_selects() {
        let name = |suite: &CipherSuite| SUITES.iter().find(|(_, it)| it == suite).unwrap().0;
        let openssl = |list: &str| {
            let output = Command::new("openssl").args(["ciphers", list]).output().unwrap();
            String::from_utf8(output.stdout).unwrap()
        };
        // Builds of OpenSSL differ in their suites, and it can judge only those that it has.
        let available = openssl("ALL:COMPLEMENTOFALL");
        let is_available = |suite: &&str| available.trim().split(':').any(|it| it == *suite);
        for list in [
            "DEFAULT",
            "ALL:!aNULL:!EXPORT56:RC4+RSA:+HIGH:+MEDIUM:+LOW:+SSLv2:+EXP",
            "EECDH+AESGCM:EDH+AESGCM:AES256+EECDH",
            "HIGH:!CHACHA20:-aRSA:+AES256:ECDHE-RSA-AES128-GCM-SHA256",
            "!RSA:ECDHE-RSA-CHACHA20-POLY1305:ECDSA",
            "ECDHE+AESGCM:ECDHE+CHACHA20",
            "ECDHE:!SHA1:!SHA256:!SHA384:!COMPLEMENTOFDEFAULT",
            "TLSv1.2:!DH:!AESCCM8:!ARIA128:!CBC:AES128-SHA",
            "CHACHA20:SSLv3+CAMELLIA:TLSv1+AES128:kRSA+AESCCM",
        ] {
            let output = openssl(list);
            let theirs = output.trim().split(':');
            let Ciphers(own, missing) = ciphers(list).ok().unwrap();

            let known = theirs.clone().filter(|it| SUITES.iter().any(|(name, _)| name == it));
            assert_eq!(Vec::from_iter(own.iter().map(name)), Vec::from_iter(known), "{list}");
            let others = theirs.filter(|it| MISSING_SUITES.split(' ').any(|name| name == *it));
            let missing = missing.into_iter().filter(is_available);
            assert_eq!(BTreeSet::from_iter(missing), BTreeSet::from_iter(others), "{list}");
        }
    }
}
