//! `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, as Go reads them.

use std::net::IpAddr;

use http::Uri;
use http::uri::{Authority, Scheme};
use ipnet::IpNet;

use crate::error::Error;

const SCHEMES: [&str; 4] = ["http", "https", "socks5", "socks5h"];

/// The proxy through which this server is to be reached.
pub(super) fn from_environment(server: &Uri) -> Result<Option<Uri>, Error> {
    let is_tls = server.scheme() == Some(&Scheme::HTTPS);
    let name = if is_tls { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let Some(proxy) = variable(name) else { return Ok(None) };
    let port = server.port_u16().unwrap_or(if is_tls { 443 } else { 80 });
    let exceptions = variable("NO_PROXY").unwrap_or_default();
    if is_direct(server.host().unwrap_or_default(), port, &exceptions) {
        return Ok(None);
    }
    parse(&proxy, name).map(Some)
}

/// The error names `source` and not the text, which may hold a password.
pub(super) fn parse(text: &str, source: &'static str) -> Result<Uri, Error> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    match whole.parse::<Uri>() {
        Ok(url) if url.scheme_str().is_some_and(|scheme| SCHEMES.contains(&scheme)) => Ok(url),
        _ => Err(Error::Proxy(source)),
    }
}

fn variable(name: &str) -> Option<String> {
    let value = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    value(name).or_else(|| value(&name.to_ascii_lowercase()))
}

fn is_direct(host: &str, port: u16, exceptions: &str) -> bool {
    let host = host.to_ascii_lowercase();
    if host == "localhost" || ip_address(&host).is_some_and(|address| address.is_loopback()) {
        return true;
    }
    let exceptions = exceptions.to_ascii_lowercase();
    exceptions.split(',').any(|entry| is_excepted(&host, port, entry.trim()))
}

/// An entry that cannot be read excepts nothing.
fn is_excepted(host: &str, port: u16, entry: &str) -> bool {
    if entry == "*" {
        return true;
    }
    let address = ip_address(host);
    if let Ok(range) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| range.contains(&address));
    }
    if let Ok(bare) = entry.parse::<IpAddr>() {
        return address == Some(bare);
    }
    let Ok(entry) = entry.parse::<Authority>() else { return false };
    if entry.port_u16().is_some_and(|only| only != port) {
        return false;
    }
    if address.is_some() {
        return address == ip_address(entry.host());
    }
    // A name stands for itself and its subdomains, and with a dot before it, for those alone.
    match entry.host().strip_prefix("*.").or(entry.host().strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => host == entry.host() || host.ends_with(&format!(".{}", entry.host())),
    }
}

fn ip_address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (host, exceptions, wanted) in [
            ("localhost", "", true),
            ("127.0.0.2", "", true),
            ("[::1]", "", true),
            ("api.corp.test", "", false),
            ("api.corp.test", "other.test, *", true),
            ("api.corp.test", ",not a name,Corp.Test,", true),
            ("api.corp.test", ".corp.test", true),
            ("api.corp.test", "*.corp.test", true),
            ("corp.test", "corp.test", true),
            ("corp.test", ".corp.test", false),
            ("mycorp.test", "corp.test", false),
            ("api.corp.test", "corp.test:6443", true),
            ("api.corp.test", "corp.test:443", false),
            ("192.0.2.7", "*", true),
            ("192.0.2.7", "192.0.2.1/24", true),
            ("192.0.2.7", "192.0.2.7:6443", true),
            ("192.0.2.7", "2.7,192.0.2.70,198.51.100.0/24", false),
            ("[2001:db8::1]", "2001:db8::1", true),
            ("[2001:db8::1]", "[2001:db8::1]:6443", true),
        ] {
            assert_eq!(is_direct(host, 6443, exceptions), wanted, "{host} in {exceptions:?}");
        }
    }

    #[test]
    fn a_proxy_needs_no_scheme_and_an_error_does_not_quote_it() {
        assert_eq!(parse("proxy.test:3128", "HTTPS_PROXY").unwrap(), "http://proxy.test:3128/");
        let error = parse("ftp://ann:s3cret@proxy.test", "HTTPS_PROXY").unwrap_err().to_string();
        assert!(error.contains("HTTPS_PROXY") && !error.contains("s3cret"), "{error}");
    }
}
