use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::host::{name_of, split_port};

/// Variables can bring these into a URL, and they would end a request line's target.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'#');

/// An `http` or `https` URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    pub tls: bool,
    /// An IPv6 address keeps its brackets.
    pub host: String,
    pub port: u16,
    pub target: String,
}

impl Url {
    /// As a `Host` header has it.
    pub fn authority(&self) -> String {
        match (self.port, self.tls) {
            (80, false) | (443, true) => self.host.clone(),
            (port, _) => format!("{}:{port}", self.host),
        }
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let (scheme, rest) = text.split_at(memchr::memmem::find(text, b"://")?);
        let tls = scheme.eq_ignore_ascii_case(b"https");
        if !tls && !scheme.eq_ignore_ascii_case(b"http") {
            return None;
        }
        let rest = &rest[3..];
        let (authority, target) =
            rest.split_at(memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len()));
        let port = match split_port(authority).1 {
            b"" if tls => 443,
            b"" => 80,
            digits => str::from_utf8(digits).ok()?.parse().ok()?,
        };
        let root = if target.starts_with(b"/") { "" } else { "/" };
        let target = format!("{root}{}", percent_encode(target, ESCAPED));
        Some(Self { tls, host: name_of(authority)?, port, target })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_taken_apart() {
        let parts = |text: &str| {
            Url::parse(text.as_bytes()).map(|url| (url.tls, url.host, url.port, url.target))
        };
        assert_eq!(parts("HTTPS://Auth.test"), Some((true, "auth.test".into(), 443, "/".into())));
        assert_eq!(
            parts("http://[::1]:81?a b\r\n"),
            Some((false, "[::1]".into(), 81, "/?a%20b%0D%0A".into()))
        );
        for text in ["auth.test/x", "ftp://a", "http://", "http://me@a/", "http://a:70000"] {
            assert_eq!(parts(text), None, "{text}");
        }
    }
}
