//! Bearer tokens, and sign-in with a real OpenID provider.

use std::net::TcpStream;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::prelude::{BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;

/// Its sign-in form takes any name. The long claim makes a session need two cookies.
const PROVIDER: &str = r#"
    import Provider from "oidc-provider";
    new Provider(process.argv[1], {
        clients: [{client_id: "shop", client_secret: "s3cret", grant_types: ["authorization_code", "refresh_token"],
            token_endpoint_auth_method: "client_secret_post", redirect_uris: ["https://shop.test/oauth2/idpresponse"]}],
        claims: {openid: ["sub"], email: ["email", "long"]},
        findAccount: (_, sub) => ({accountId: sub, claims: () => ({sub, email: sub + "@shop.test", long: "x".repeat(4000)})}),
        pkce: {required: () => false},
        issueRefreshToken: () => true,
        ttl: {AccessToken: 4},
    }).listen(3000, "127.0.0.1");
"#;

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn sign(key: &KeyPair, header: Value, claims: &Value) -> String {
    let signed = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(
        &RSA_PKCS1_SHA256,
        &aws_lc_rs::rand::SystemRandom::new(),
        signed.as_bytes(),
        &mut signature,
    )
    .unwrap();
    format!("Bearer {signed}.{}", encode(signature))
}

#[test]
fn only_a_token_that_is_signed_current_and_has_the_claims_gets_in() {
    alone(|lab| {
        let [key, other] = [(); 2].map(|()| KeyPair::generate(KeySize::Rsa2048).unwrap());
        let PublicKeyComponents::<Vec<u8>> { n, e } = key.public_key().into();
        let keys = json!({"keys": [{"kty": "EC"}, {"kty": "RSA", "kid": "1", "n": encode(n), "e": encode(e)}]}).to_string();
        let issuer = Pod::start_at("issuer", "127.0.0.1", 8080);
        issuer.on_request(move |call| call.reply(200, &[], &keys));
        let validate = |url: String| {
            let claims = json!([
                {"name": "scope", "format": "space-separated-values", "values": ["read", "write"]},
                {"name": "roles", "format": "string-array", "values": ["staff"]},
                {"name": "aud", "format": "single-string", "values": ["shop"]},
            ]);
            annotate_tls(
                lab,
                &[(
                    "jwt-validation",
                    &json!({"jwksEndpoint": url, "issuer": "us", "additionalClaims": claims})
                        .to_string(),
                )],
            );
        };
        validate(format!("http://{}:8080/keys", issuer.ip));

        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let good = json!({"iss": "us", "exp": now + 600, "scope": "write x read", "roles": ["x", "staff"], "aud": "shop"});
        let header = json!({"alg": "RS256", "kid": "1"});
        let send = |token: &str| get(lab, "/").https().header("Authorization", token).send();
        let token = sign(&key, header.clone(), &good);
        assert_eq!(send(&token).seen().header("Authorization"), Some(&*token));
        for (name, value) in [
            ("iss", json!("them")),
            ("exp", json!(now - 1)),
            ("exp", Value::Null),
            ("nbf", json!(now + 600)),
            ("scope", json!("read")),
            ("roles", json!("staff")),
            ("aud", json!("bank")),
        ] {
            let mut claims = good.clone();
            claims[name] = value;
            assert_eq!(send(&sign(&key, header.clone(), &claims)).status, 401, "{claims}");
        }
        let forged = [
            sign(&other, header, &good),
            sign(&key, json!({"alg": "none"}), &good),
            "Bearer a.b.c".into(),
        ];
        assert_eq!(forged.map(|token| send(&token).status), [401; 3]);
        assert_eq!([get(lab, "/").https().status(), get(lab, "/").status()], [401; 2]);
        assert_eq!(issuer.request_count(), 1);

        issuer.use_tls(Certificate::new(&issuer.ip).server_config("http/1.1"));
        validate(format!("https://{}:8080/keys", issuer.ip));
        assert_eq!(send(&token).status, 500, "no authority vouches for that server");
    });
}

fn sign_in_with(lab: &Lab, more: &[(&str, &str)]) {
    let provider = json!({
        "issuer": ISSUER,
        "authorizationEndpoint": format!("{ISSUER}/auth"),
        "tokenEndpoint": format!("{ISSUER}/token"),
        "userInfoEndpoint": format!("{ISSUER}/me"),
        "secretName": "client",
        "authenticationRequestExtraParams": {"Display": "a&b"},
    });
    let own = [
        ("auth-type", "oidc"),
        ("auth-idp-oidc", &*provider.to_string()),
        ("auth-scope", "openid email"),
    ];
    annotate_tls(lab, &[&own, more].concat());
    lab.narthex();
}

#[test]
fn a_user_signs_in_and_the_session_holds_in_another_process() {
    with_tools(|lab| {
        let mut provider =
            Command::new("oidc-node").args(["-e", PROVIDER, ISSUER]).spawn().unwrap();
        eventually("the provider listens", || TcpStream::connect("127.0.0.1:3000").is_ok());
        lab.flags(&[POOL]);
        lab.secret("client", json!({"clientID": "shop", "clientSecret": "s3cret\n"}));
        sign_in_with(lab, &[("auth-session-cookie", "Shop")]);
        let jar = lab.file("cookies");
        let browse = |arguments: &str| {
            let output = try_curl(&at_balancer(&format!(
                "-L -b {0} -c {0} -w \\n%{{url_effective}} {arguments}",
                jar.display()
            )))
            .unwrap();
            output.rsplit_once('\n').map(|(page, url)| (page.to_owned(), url.to_owned())).unwrap()
        };
        let (_, form) = browse("https://shop.test/cart?a=1");
        let (_, consent) = browse(&format!("-d prompt=login&login=ann&password=x {form}"));
        let (page, url) = browse(&format!("-d prompt=consent {consent}"));
        assert_eq!(url, "https://shop.test/cart?a=1", "{page}");

        let held = std::fs::read_to_string(&jar).unwrap();
        let shards =
            held.lines().filter_map(|line| Some(line.split_once("\tShop-")?.1.replace('\t', "=")));
        let cookies = Vec::from_iter(shards.map(|shard| format!("Shop-{shard}")));
        assert_eq!(cookies.len(), 2);
        lab.flags(&[POOL]);
        let send = |cookies: &str| {
            get(lab, "/")
                .https()
                .header("Cookie", cookies)
                .header("X_Amzn_Oidc_Identity", "root")
                .send()
        };
        let seen = send(&cookies.join("; ")).seen();
        assert_eq!(
            [seen.header("x-amzn-oidc-identity"), seen.header("X_Amzn_Oidc_Identity")],
            [Some("ann"), None]
        );
        let claims = BASE64_URL_SAFE
            .decode(seen.header("x-amzn-oidc-data").unwrap().split('.').nth(1).unwrap())
            .unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["email"], "ann@shop.test");
        assert_eq!(send(&cookies.join("; ").replacen('=', "=A", 1)).status, 302);

        // The access token has to expire.
        sleep(Duration::from_secs(5));
        let refreshed = send(&cookies.join("; "));
        assert_ne!(
            refreshed.seen().header("x-amzn-oidc-accesstoken"),
            seen.header("x-amzn-oidc-accesstoken")
        );
        assert!(refreshed.cookie("Shop-0").is_some());

        // The provider remembers the user, and sends the browser straight back.
        sign_in_with(lab, &[("auth-session-cookie", "Brief"), ("auth-session-timeout", "3")]);
        let (page, _) = browse("https://shop.test/");
        let cookies = page.lines().find_map(|line| line.strip_prefix("cookie: ")).unwrap();
        assert!(cookies.contains("Brief-0="));
        becomes(302, || send(cookies).status);
        provider.kill().unwrap();
        provider.wait().unwrap();
    });
}

#[test]
fn strangers_are_sent_to_sign_in_refused_or_let_through() {
    alone(|lab| {
        sign_in_with(lab, &[]);
        assert_eq!(get(lab, "/").https().status(), 503, "the Secret is missing");
        lab.secret("client", json!({"clientId": "shop", "clientSecret": "s3cret"}));
        let begun = get(lab, "/").https().send();
        let (start, rest) = begun.header("Location").unwrap().split_once("&state=").unwrap();
        let wanted = "/auth?client_id=shop&redirect_uri=https%3A%2F%2Fshop.test%2Foauth2%2Fidpresponse&response_type=code&scope=openid+email";
        assert_eq!(start, format!("{ISSUER}{wanted}"));
        let callback = get(
            lab,
            &format!(
                "/oauth2/idpresponse?code=1&state={}",
                rest.strip_suffix("&Display=a%26b").unwrap()
            ),
        )
        .https();
        assert_eq!(callback.status(), 401, "another browser began it");
        assert_eq!(
            callback.header("Cookie", begun.cookie("AWSALBAuthNonce").unwrap()).status(),
            561,
            "the provider is down"
        );
        assert_eq!(get(lab, "/").status(), 503, "plain HTTP is not left open");

        for (choice, status) in [("deny", 401), ("allow", 200)] {
            sign_in_with(lab, &[("auth-on-unauthenticated-request", choice)]);
            assert_eq!(get(lab, "/").https().status(), status);
        }
    });
}

/// A provider that grants an ID token with these claims, or none for `null`, and knows only `user`.
fn grant(provider: &Pod, claims: Value, user: &str) {
    let mut grant = json!({"access_token": "a", "refresh_token": rand::random::<u32>().to_string(), "expires_in": 0});
    if !claims.is_null() {
        grant["id_token"] = json!(format!("{}.{}.AA", encode("{}"), encode(claims.to_string())));
    }
    let user = json!({"sub": user});
    provider.on_request(move |call| {
        let answer = if call.head.target() == "/token" { &grant } else { &user };
        call.reply(200, &[], answer.to_string())
    });
}

fn anns_claims() -> Value {
    json!({"iss": ISSUER, "aud": "shop", "sub": "ann", "exp": 4_102_444_800_u64})
}

fn with_provider(test: impl FnOnce(&Lab, &Pod)) {
    alone(|lab| {
        lab.secret("client", json!({"clientID": "shop", "clientSecret": "s3cret"}));
        sign_in_with(lab, &[]);
        test(lab, &Pod::start_at("provider", "127.0.0.1", 3000));
    });
}

/// The answer that a browser gets when it comes back from the provider.
fn come_back(lab: &Lab) -> Response {
    let begun = get(lab, "/").https().send();
    let (_, rest) = begun.header("Location").unwrap().split_once("&state=").unwrap();
    let callback = get(lab, &format!("/oauth2/idpresponse?code=1&state={rest}")).https();
    callback.header("Cookie", begun.cookie("AWSALBAuthNonce").unwrap()).send()
}

#[test]
fn only_a_current_id_token_for_this_client_and_user_signs_in() {
    with_provider(|lab, provider| {
        for (changes, status) in [
            (json!({}), 302),
            (json!({"aud": ["shop"], "azp": "shop"}), 302),
            (json!({"aud": ["account", "shop"], "azp": "shop"}), 302),
            (json!({"iss": "https://other.test"}), 561),
            (json!({"aud": "bank", "azp": "shop"}), 561),
            (json!({"aud": []}), 561),
            (json!({"aud": ["bank", "shop"]}), 561),
            (json!({"azp": "bank"}), 561),
            (json!({"exp": 1}), 561),
            (json!({"exp": null}), 561),
            (json!({"sub": "eve"}), 561),
            (json!({"sub": null}), 561),
        ] {
            let mut claims = anns_claims();
            claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            grant(provider, claims, "ann");
            assert_eq!(come_back(lab).status, status, "{changes}");
        }
        grant(provider, Value::Null, "ann");
        assert_eq!(come_back(lab).status, 561, "OpenID Connect always grants an ID token");
        sign_in_with(lab, &[("auth-scope", "profile")]);
        assert_eq!(come_back(lab).status, 302, "plain OAuth has none");
    });
}

#[test]
fn a_refresh_cannot_change_the_user() {
    with_provider(|lab, provider| {
        for (user, status) in [("ann", 200), ("eve", 302)] {
            grant(provider, anns_claims(), "ann");
            let signed_in = come_back(lab);
            let session = signed_in.cookie("AWSELBAuthSessionCookie-0").unwrap();
            grant(provider, Value::Null, user);
            assert_eq!(get(lab, "/").https().header("Cookie", session).status(), status);
        }
    });
}

#[test]
fn deny_sends_an_expired_session_back_to_the_provider() {
    with_provider(|lab, provider| {
        let brief = ("auth-session-timeout", "1");
        grant(provider, anns_claims(), "ann");
        sign_in_with(lab, &[brief]);
        let signed_in = come_back(lab);
        let line = signed_in.header("Set-Cookie").unwrap();
        assert!(line.contains("Max-Age=604800"), "a browser must still have it then: {line}");

        sign_in_with(lab, &[brief, ("auth-on-unauthenticated-request", "deny")]);
        let send = |cookie| get(lab, "/").https().header("Cookie", cookie).send();
        let session = signed_in.cookie("AWSELBAuthSessionCookie-0").unwrap();
        eventually("it is sent to sign in", || {
            send(session).redirect().starts_with(&format!("302 {ISSUER}/auth?"))
        });
        assert_eq!(send("AWSELBAuthSessionCookie-0=forged").status, 401);
    });
}

#[test]
fn a_session_in_the_form_of_the_first_release_opens() {
    const SESSION: &str = "AWSELBAuthSessionCookie-0=AAECAwQFBgcICQoLd3qjvJWJI8alIpvQGtbDNJ6CuumgyPINsJSM6VHm\
        cl6cPeN63qYqZHYeCnHbMU8st5ftUpPRxNDIUHDLTBtv16D74WAN5dHogL5Z255IWZiBTP43Up6gePL_XgRRaEx9Z6vbEHxUis0cgn3vz5VW\
        -7VxrxcEic3uM-S-FWTc";
    with_provider(|lab, _| {
        let seen = get(lab, "/").https().header("Cookie", SESSION).send().seen();
        assert_eq!(seen.header("x-amzn-oidc-identity"), Some("ann"));
    });
}

#[test]
fn each_endpoint_needs_tls_unless_it_is_on_loopback() {
    with_provider(|lab, _| {
        let endpoints = ["authorizationEndpoint", "tokenEndpoint", "userInfoEndpoint"];
        for endpoint in endpoints {
            for (url, status) in [
                ("http://sso.test/", 503),
                ("http://10.243.0.1/", 503),
                ("http://127.0.0.1.test/", 503),
                ("http://[::1]:3000/", 302),
            ] {
                let mut provider = Value::from_iter(endpoints.map(|it| (it, "https://sso.test/")));
                provider["issuer"] = json!("https://sso.test");
                provider["secretName"] = json!("client");
                provider[endpoint] = json!(url);
                sign_in_with(lab, &[("auth-idp-oidc", &provider.to_string())]);
                assert_eq!(get(lab, "/").https().status(), status, "{endpoint}: {url}");
            }
        }
        lab.narthex().line_with("\"http://sso.test/\" must begin with https://");
    });
}

#[test]
fn narthexs_own_annotations_for_sign_in_are_not_passed_over() {
    alone(|lab| {
        let own = [("narthex.io/oidc-issuer", "https://sso.test")];
        lab.alb(&["/ Prefix web"], &[]).annotations(&own).apply();
        assert_eq!(get(lab, "/").status(), 503);
        lab.narthex().line_with("Write alb.ingress.kubernetes.io/auth-type: oidc");
    });
}
