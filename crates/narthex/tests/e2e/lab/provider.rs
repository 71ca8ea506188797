//! A real OpenID provider. Its sign-in form takes any name, and it demands PKCE.

use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Child, Command};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::EcdsaKeyPair;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::eventually;

pub(crate) const ISSUER: &str = "http://127.0.0.1:3000";

/// It makes new keys at each start. A refresh token is good once, and a second use ends its grant.
const SCRIPT: &str = r#"
    import {generateKeyPairSync, randomUUID} from "node:crypto";
    import Provider from "oidc-provider";
    const [issuer, algorithm, seconds] = process.argv.slice(1);
    const key = (...kind) => ({...generateKeyPairSync(...kind).privateKey.export({format: "jwk"}), kid: randomUUID()});
    const provider = new Provider(issuer, {
        jwks: {keys: [key("rsa", {modulusLength: 2048}), key("ec", {namedCurve: "P-256"})]},
        clients: [{client_id: "shop", client_secret: "s3cr:t+", id_token_signed_response_alg: algorithm,
            grant_types: ["authorization_code", "refresh_token"], redirect_uris: ["https://shop.test/oauth2/callback"],
            post_logout_redirect_uris: ["https://shop.test/bye"]}],
        claims: {openid: ["sub"], email: ["email", "email_verified"], profile: ["preferred_username", "groups"]},
        findAccount: (_, sub) => ({accountId: sub, claims: () => ({sub, email: sub + "@shop.test",
            email_verified: sub != "eve", preferred_username: sub.toUpperCase(), groups: sub == "ann" ? ["staff", "a,b"] : []})}),
        features: {revocation: {enabled: true}},
        pkce: {required: () => true},
        issueRefreshToken: () => true,
        rotateRefreshToken: true,
        ttl: {AccessToken: Number(seconds)},
    });
    provider.on("grant.success", context => console.log("granted " + context.oidc.params.grant_type));
    provider.on("grant.error", () => console.log("declined"));
    provider.listen(3000, "127.0.0.1");
"#;

pub(crate) struct Provider {
    child: Child,
    log: NamedTempFile,
}

impl Provider {
    /// It signs ID tokens by `algorithm`, and its access tokens last so many seconds.
    pub(crate) fn start(algorithm: &str, seconds: u32) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = Command::new("oidc-node");
        command.args(["-e", SCRIPT, ISSUER, algorithm, &seconds.to_string()]);
        let child = command.stdout(File::create(&log).unwrap()).spawn().unwrap();
        eventually("the provider listens", || TcpStream::connect("127.0.0.1:3000").is_ok());
        Self { child, log }
    }

    /// How often it has logged `granted refresh_token`, say, or `declined`.
    pub(crate) fn count(&self, line: &str) -> usize {
        fs::read_to_string(&self.log).unwrap().lines().filter(|it| *it == line).count()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub(crate) fn jwt(key: &EcdsaKeyPair, header: &Value, claims: &Value) -> String {
    let signed =
        [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}
