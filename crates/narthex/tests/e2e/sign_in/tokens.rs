//! With a provider that says what each test wants.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;

struct Stub {
    key: EcdsaKeyPair,
    pod: Pod,
    /// What it answers for each path.
    documents: Arc<Mutex<Value>>,
}

fn new_key() -> EcdsaKeyPair {
    EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap()
}

fn claims(changes: &Value) -> Value {
    let mut claims = json!({"iss": ISSUER, "aud": "shop", "sub": "ann", "exp": 4_102_444_800_u64});
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims
}

impl Stub {
    fn start() -> Self {
        let key = new_key();
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        let documents = Arc::new(Mutex::new(json!({
            "/.well-known/openid-configuration": {
                "issuer": ISSUER,
                "authorization_endpoint": format!("{ISSUER}/auth"),
                "token_endpoint": format!("{ISSUER}/token"),
                "jwks_uri": format!("{ISSUER}/keys"),
            },
            "/keys": {"keys": [{"kty": "EC", "crv": "P-256", "kid": "1", "x": x, "y": y}]},
        })));
        let pod = Pod::start_at("provider", "127.0.0.1", 3000);
        let served = documents.clone();
        pod.on_request(move |call| {
            let document = served.lock().unwrap()[call.head.target()].to_string();
            call.reply(200, &[], document)
        });
        Self { key, pod, documents }
    }

    fn token(&self, changes: &Value) -> String {
        jwt(&self.key, &json!({"alg": "ES256", "kid": "1"}), &claims(changes))
    }

    /// Begins a sign-in with `request`, for which it will grant the ID token that `make` gives for
    /// the nonce. Returns the request with which the browser comes back.
    fn begin(&self, request: Request, make: impl Fn(&str) -> String) -> Request {
        let begun = request.send();
        let query = begun.header("Location").unwrap().split_once('?').unwrap().1;
        let sent = BTreeMap::from_iter(query.split('&').filter_map(|pair| pair.split_once('=')));
        self.documents.lock().unwrap()["/token"] =
            json!({"access_token": "a", "id_token": make(sent["nonce"])});
        get(&format!("/oauth2/callback?code=1&state={}", sent["state"]), &cookies_of(&begun))
    }
}

#[test]
fn an_id_token_must_be_signed_by_the_provider_and_for_this_sign_in() {
    from_files(|lab| {
        let stub = Stub::start();
        guard(lab, "/", &[]);
        let status = |make: &dyn Fn(&str) -> String| stub.begin(get("/", ""), make).status();
        assert_eq!(status(&|nonce| stub.token(&json!({"nonce": nonce}))), 302);
        assert_eq!(status(&|_| stub.token(&json!({"nonce": "another"}))), 502);
        assert_eq!(status(&|_| stub.token(&json!({}))), 502);
        for (key, algorithm) in [(&new_key(), "ES256"), (&stub.key, "none"), (&stub.key, "HS256")] {
            let header = json!({"alg": algorithm, "kid": "1"});
            assert_eq!(status(&|nonce| jwt(key, &header, &claims(&json!({"nonce": nonce})))), 502);
        }

        let groups = Vec::from_iter((0..400).map(|number| format!("group-number-{number}")));
        assert_eq!(status(&|nonce| stub.token(&json!({"nonce": nonce, "groups": groups}))), 500);
        lab.narthex().line_with("and its cookies may have 7168");
    });
}

#[test]
fn the_browser_returns_only_to_the_host_and_in_the_browser_that_began() {
    from_files(|lab| {
        let stub = Stub::start();
        let own = [("narthex.io/oidc-issuer", ISSUER), ("narthex.io/oidc-secret", "client")];
        lab.ingress(&["/ Prefix web"]).host("other.test").annotations(&own).apply();
        guard(lab, "/", &[]);
        let begin =
            |target| stub.begin(get(target, ""), |nonce| stub.token(&json!({"nonce": nonce})));
        for target in ["//evil.test/", "/%2f/evil.test?a=//b", "/@evil.test"] {
            assert_eq!(begin(target).send().redirect(), format!("302 https://{HOST}{target}"));
        }
        assert_eq!(begin("/").host("other.test").status(), 401);

        let callback = begin("/");
        let text = String::from_utf8(callback.bytes()).unwrap();
        let target = text.split(' ').nth(1).unwrap();
        assert_eq!(get(target, &cookies_of(&get("/", "").send())).status(), 401);

        // The back button must not spend the code again.
        let session = cookies_of(&callback.send());
        let asked = stub.pod.request_count();
        assert_eq!(callback.header("Cookie", &session).status(), 302);
        assert_eq!(stub.pod.request_count(), asked);
    });
}

#[test]
fn a_bearer_token_does_for_the_audiences_that_are_named() {
    from_files(|lab| {
        let stub = Stub::start();
        let send =
            |token: &str| get("/", "").header("Authorization", &format!("Bearer {token}")).send();
        let good = json!({"aud": ["x", "api"], "realm": {"roles": "staff"}});
        guard(lab, "/", &[]);
        assert_eq!(send(&stub.token(&good)).status, 302);

        let demands = [("oidc-groups", "staff"), ("oidc-groups-claim", "realm.roles")];
        guard(lab, "/", &[&demands[..], &[("oidc-bearer-audiences", "api")]].concat());
        assert_eq!(send(&stub.token(&good)).seen().header("X-Auth-Request-Groups"), Some("staff"));
        for (name, value, status) in [
            ("aud", json!("shop"), 401),
            ("iss", json!("https://other.test"), 401),
            ("exp", json!(1), 401),
            ("exp", Value::Null, 401),
            ("nbf", json!(4_000_000_000_u64), 401),
            ("realm", json!({"roles": ["guest"]}), 403),
        ] {
            let mut changed = good.clone();
            changed[name] = value;
            assert_eq!(send(&stub.token(&changed)).status, status, "{changed}");
        }
        let asked = stub.pod.request_count();
        for kid in 0..20 {
            let refused = send(&jwt(
                &new_key(),
                &json!({"alg": "ES256", "kid": kid.to_string()}),
                &claims(&good),
            ));
            assert_eq!(refused.header("WWW-Authenticate"), Some(r#"Bearer error="invalid_token""#));
        }
        assert!(stub.pod.request_count() <= asked + 1, "made-up tokens have the keys fetched");

        let hostile =
            json!({"aud": "api", "realm": {"roles": "staff"}, "sub": "ann\r\nX-Admin: 1"});
        assert_eq!(send(&stub.token(&hostile)).seen().header("X-Admin"), None);
    });
}

#[test]
fn scripts_get_401_and_pages_the_way_to_the_provider() {
    from_files(|lab| {
        let _stub = Stub::start();
        guard(
            lab,
            "/",
            &[("oidc-scopes", "email,groups"), ("oidc-parameters", "access_type=offline")],
        );
        let begun = get("/", "").header("Sec-Fetch-Mode", "navigate").send();
        let location = begun.header("Location").unwrap();
        assert!(location.contains("&scope=openid+email+groups&"), "{location}");
        assert!(
            location.ends_with("&code_challenge_method=S256&access_type=offline"),
            "{location}"
        );
        assert!(
            begun
                .header("Set-Cookie")
                .unwrap()
                .ends_with("; Path=/; Secure; HttpOnly; SameSite=Lax")
        );
        for (name, value) in [("Sec-Fetch-Mode", "cors"), ("Accept", "application/json")] {
            assert_eq!(get("/", "").header(name, value).status(), 401);
        }
    });
}

#[test]
fn a_provider_must_be_the_one_that_is_named_and_keep_to_tls() {
    from_files(|lab| {
        let stub = Stub::start();
        guard(lab, "/", &[("oidc-issuer", &format!("{ISSUER}/"))]);
        assert_eq!(get("/", "").status(), 502);
        lab.narthex().line_with("the provider calls itself");

        stub.documents.lock().unwrap()["/.well-known/openid-configuration"]["token_endpoint"] =
            json!("http://sso.test/token");
        lab.flags(&[]);
        guard(lab, "/", &[]);
        assert_eq!(get("/", "").status(), 502);
        lab.narthex().line_with("must begin with https://");
    });
}
