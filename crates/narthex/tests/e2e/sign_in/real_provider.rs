//! With a real provider, and a real browser.

use std::fs;
use std::thread::{self, sleep};
use std::time::Duration;

use rustix::process::Signal;

use super::*;

const SECOND_NODE: &str = "10.240.0.2";
const REFRESHED: &str = "granted refresh_token";

/// Takes a new curl through the provider's forms, and gives narthex's cookies.
pub(crate) fn sign_in(lab: &Lab, user: &str) -> String {
    let jar = lab.file(&format!("{user}.cookies"));
    fs::write(&jar, "").unwrap();
    let browse = |arguments: &str| {
        let line = format!(
            "-L -b {0} -c {0} -o /dev/null -w %{{url_effective}} {arguments}",
            jar.display()
        );
        try_curl(&line).unwrap()
    };
    let form = browse("https://shop.test/cart?a=1");
    let consent = browse(&format!("-d prompt=login&login={user}&password=x {form}"));
    assert_eq!(browse(&format!("-d prompt=consent {consent}")), "https://shop.test/cart?a=1");
    let held = fs::read_to_string(&jar).unwrap();
    let own =
        held.lines().filter_map(|line| Some(line.split_once("\t__Host-")?.1.replace('\t', "=")));
    Vec::from_iter(own.map(|pair| format!("__Host-{pair}"))).join("; ")
}

#[test]
fn a_browser_signs_in_at_one_replica_is_known_at_another_and_signs_out() {
    with_tools(|lab| {
        let _provider = Provider::start("RS256", 600);
        lab.ingress(&["/ Prefix public"]).apply();
        guard(lab, "/cart", &[("oidc-sign-out-url", "https://shop.test/bye")]);
        let second = lab.replica(SECOND_NODE);
        // Cookies do not go by the port, so another port stands for another replica.
        let rules = format!(
            "--host-resolver-rules=MAP {HOST}:8443 {NODE}:443,MAP {HOST}:443 {SECOND_NODE}:443"
        );
        let browser =
            Browser::with_flags(&["--disable-quic", "--ignore-certificate-errors", &rules]);
        browser.open("https://shop.test/cart?a=1");
        browser.evaluate("document.querySelector('[name=password]').value = 'x'");
        browser.submit("[name=login]", "ann");
        browser.follow("button[type=submit]");
        assert_eq!(browser.evaluate("location.href"), "https://shop.test/cart?a=1");
        let page = || browser.texts("body").concat();
        assert!(page().contains("X-Auth-Request-Email: ann@shop.test"), "{}", page());
        assert_eq!(browser.evaluate("document.cookie"), "");
        assert!(second.log().contains("GET /oauth2/callback"));

        browser.open("https://shop.test:8443/cart");
        assert!(page().contains("X-Auth-Request-User: ann"), "{}", page());
        lab.narthex().line_with("\"GET /cart HTTP/2.0\" 200");

        browser.open("https://shop.test/oauth2/sign_out");
        browser.follow("button[value=yes]");
        assert_eq!(browser.evaluate("location.href"), "https://shop.test/bye");
        browser.open("https://shop.test/cart");
        assert_eq!(browser.texts("[name=login]").len(), 1, "{}", page());
    });
}

#[test]
fn pods_are_told_who_the_user_is_and_only_those_named_may_pass() {
    with_tools(|lab| {
        let _provider = Provider::start("ES256", 600);
        guard(lab, "/", &[]);
        let [ann, bob, eve] = ["ann", "bob", "eve"].map(|user| sign_in(lab, user));
        let told = |cookies: &str| {
            let forged = get("/", cookies).header("X-Auth-Request-Groups", "root");
            let seen = forged.header("x-auth-request-access-token", "mine").send().seen();
            let own = seen
                .head
                .fields
                .iter()
                .filter(|(name, _)| name.to_lowercase().starts_with("x-auth"));
            Vec::from_iter(own.map(|(name, value)| format!("{}={value}", &name[15..]))).join(" ")
        };
        assert_eq!(
            told(&ann),
            "User=ann Email=ann@shop.test Preferred-Username=ANN Groups=staff,a%2Cb"
        );
        assert_eq!(told(&eve), "User=eve Preferred-Username=EVE", "her address is not verified");

        for (demands, statuses) in [
            (&[("oidc-groups", "admins, staff")][..], [200, 403, 403]),
            (&[("oidc-groups", "a")], [403; 3]),
            (&[("oidc-email-domains", "other.test,Shop.test")], [200, 200, 403]),
            (&[("oidc-email-domains", "hop.test")], [403; 3]),
            (&[("oidc-email-domains", "shop.test"), ("oidc-groups", "staff")], [200, 403, 403]),
        ] {
            guard(lab, "/", demands);
            assert_eq!([&ann, &bob, &eve].map(|it| get("/", it).status()), statuses, "{demands:?}");
        }
        lab.narthex().line_with("user_not_allowed");

        guard(lab, "/", &[("oidc-pass-access-token", "true")]);
        assert_eq!(get("/", &ann).status(), 302, "that session has no token");
        let seen = get("/", &sign_in(lab, "ann")).send().seen();
        let token = format!("Bearer {}", seen.header("X-Auth-Request-Access-Token").unwrap());
        let asked = Request::new("/me").address("127.0.0.1").port(3000).host("127.0.0.1:3000");
        assert_eq!(asked.header("Authorization", &token).status(), 200);
    });
}

#[test]
fn parallel_requests_on_two_replicas_redeem_a_refresh_token_once() {
    with_tools(|lab| {
        let provider = Provider::start("RS256", 2);
        lab.peers(&[NODE, SECOND_NODE]);
        guard(lab, "/", &[]);
        let _second = lab.replica(SECOND_NODE);
        let mut cookies = sign_in(lab, "ann");
        for round in 1..=2 {
            // The access token has to expire.
            sleep(Duration::from_secs(2));
            let responses = thread::scope(|scope| {
                let requests = [NODE, SECOND_NODE]
                    .repeat(6)
                    .into_iter()
                    .map(|at| get("/", &cookies).address(at));
                let threads =
                    Vec::from_iter(requests.map(|request| scope.spawn(move || request.send())));
                Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
            });
            assert!(responses.iter().all(|it| it.status == 200 && !cookies_of(it).is_empty()));
            assert_eq!(get("/", &cookies).status(), 200, "one that was slow to leave the browser");
            assert_eq!([provider.count(REFRESHED), provider.count("declined")], [round, 0]);
            cookies = cookies_of(&responses[round]);
        }
    });
}

#[test]
fn a_provider_that_is_down_lets_nobody_new_in_and_signs_nobody_out() {
    with_tools(|lab| {
        let provider = Provider::start("RS256", 1);
        guard(lab, "/", &[]);
        let [ann, bob] = ["ann", "bob"].map(|user| sign_in(lab, user));
        sleep(Duration::from_secs(1));
        provider.signal(Signal::STOP);
        let kept = get("/", &ann).send();
        assert_eq!(kept.seen().header("X-Auth-Request-User"), Some("ann"));
        drop(provider);
        assert_eq!([&cookies_of(&kept), &bob].map(|it| get("/", it).status()), [200; 2]);
        lab.narthex().line_with(
            "AuthServerFailing on Ingress shop/main: metadata.annotations[narthex.io/oidc-issuer]",
        );

        let begun = get("/", "").send();
        let state = begun.header("Location").unwrap().split_once("state=").unwrap().1;
        let callback = format!("/oauth2/callback?code=1&state={state}");
        assert_eq!(get(&callback, &cookies_of(&begun)).status(), 502);

        // It comes back with new keys.
        let _provider = Provider::start("RS256", 1);
        assert_eq!(get("/", &sign_in(lab, "cy")).status(), 200);
    });
}

#[test]
fn a_copy_of_the_cookies_ends_soon_after_the_user_signs_out() {
    with_tools(|lab| {
        let provider = Provider::start("RS256", 1);
        guard(lab, "/", &[]);
        let cookies = sign_in(lab, "ann");
        let signed_out = get("/oauth2/sign_out", &cookies).send();
        assert_eq!(signed_out.redirect(), format!("302 {ISSUER}/session/end?client_id=shop"));
        assert!(signed_out.header("Set-Cookie").unwrap().contains("-0=; Max-Age=0"));
        becomes(302, || get("/", &cookies).status());
        assert_eq!(provider.count("declined"), 1);
        assert_eq!(get("/oauth2/sign_out", "").send().redirect(), "302 /");
    });
}
