//! Sign-in by narthex's own annotations.

pub(crate) mod real_provider;
mod settings;
mod tokens;

use crate::lab::*;

/// Applies the Ingress `main`, which guards `path` with sign-in. A key that begins with `oidc-` gets its prefix.
fn guard(lab: &Lab, path: &str, more: &[(&str, &str)]) {
    lab.secret("client", json!({"clientID": "shop", "clientSecret": "s3cr:t+"}));
    let mut ingress = lab.ingress(&[&format!("{path} Prefix web")]).name("main");
    for (key, value) in [("oidc-issuer", ISSUER), ("oidc-secret", "client")].iter().chain(more) {
        let prefix = if key.starts_with("oidc-") { "narthex.io/" } else { "" };
        ingress = ingress.annotations(&[(&format!("{prefix}{key}"), value)]);
    }
    ingress.apply();
    lab.narthex();
}

fn get(target: &str, cookies: &str) -> Request {
    Request::new(target).https().header("Cookie", cookies)
}

/// The cookies that a response sets, as a browser would send them back.
fn cookies_of(response: &Response) -> String {
    let pairs =
        response.head.all("Set-Cookie").into_iter().filter_map(|line| line.split(';').next());
    Vec::from_iter(pairs.filter(|pair| !pair.ends_with('='))).join("; ")
}
