//! Canaries, affinity, hashing and EWMA.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use crate::lab::*;

fn canary(lab: &Lab, annotations: &[(&str, &str)]) {
    let ingress = lab.ingress(&["/ Prefix next"]).name("canary").annotations(&[("canary", "true")]);
    ingress.annotations(annotations).apply();
}

fn pods_for(request: &Request) -> BTreeSet<String> {
    (0..40).map(|_| request.send().pod()).collect()
}

fn cookie_of(response: &Response) -> String {
    response.header("Set-Cookie").unwrap().split(';').next().unwrap().to_owned()
}

#[test]
fn a_canary_is_chosen_by_header_then_cookie_then_weight() {
    from_files(|lab| {
        lab.web(&[]);
        let with = |name, value| lab.get("/").header(name, value).send().served();
        canary(
            lab,
            &[("canary-by-header", "X-Try"), ("canary-by-cookie", "try"), ("canary-weight", "100")],
        );
        assert_eq!(
            [with("X-Try", "never"), with("Cookie", "try=never"), with("X-Try", "so")],
            ["web", "web", "next"]
        );
        assert_eq!(
            lab.get("/").header("X-Try", "always").header("Cookie", "try=never").send().served(),
            "next"
        );

        for rule in [("canary-by-header-value", "beta"), ("canary-by-header-pattern", "^be")] {
            canary(lab, &[("canary-by-header", "X-Try"), rule]);
            assert_eq!([with("X-Try", "beta"), with("X-Try", "always")], ["next", "web"]);
        }

        canary(lab, &[("canary-weight", "100"), ("canary-weight-total", "200")]);
        assert_eq!(pods_for(&lab.get("/")).len(), 2);
    });
}

#[test]
fn a_broken_pattern_keeps_requests_with_the_header_from_the_canary() {
    from_files(|lab| {
        lab.web(&[]);
        let by_header = [("canary-by-header", "X-Try"), ("canary-by-header-pattern", "[a-")];
        canary(lab, &[&by_header[..], &[("canary-weight", "100")]].concat());
        assert_eq!(lab.served(["/"]), ["next"]);
        assert_eq!(lab.get("/").header("X-Try", "always").send().served(), "web");
    });
}

#[test]
fn a_cookie_path_that_no_browser_would_match_is_reported() {
    from_files(|lab| {
        let annotations =
            [("affinity", "cookie"), ("use-regex", "true"), ("session-cookie-hash", "sha1")];
        lab.ingress(&["/app/.* ImplementationSpecific web"]).annotations(&annotations).apply();
        assert!(
            lab.narthex().line_with("no browser sends it back").contains("session-cookie-path")
        );
        assert!(!lab.narthex().line_with("session-cookie-hash").contains("session-cookie-path"));
    });
}

#[test]
fn a_canary_is_behind_the_guards_of_its_main_ingress() {
    from_files(|lab| {
        lab.web(&[("allowlist-source-range", "192.0.2.0/24")]);
        canary(lab, &[("canary-weight", "100")]);
        assert_eq!(lab.get("/").status(), 403);
    });
}

#[test]
fn a_cookie_keeps_a_client_on_its_pod_and_on_its_canary() {
    from_files(|lab| {
        lab.service::<4>("web");
        lab.service::<4>("next");
        for mode in ["balanced", "persistent"] {
            lab.annotate(&[("affinity", "cookie"), ("affinity-mode", mode)]);
            canary(lab, &[("canary-weight", "100")]);
            let first = lab.get("/").send();
            canary(lab, &[("canary-weight", "0")]);
            let again = lab.get("/").header("Cookie", &cookie_of(&first));
            assert_eq!((first.served(), pods_for(&again)), ("next".into(), [first.pod()].into()));
        }
        canary(lab, &[("canary-weight", "100"), ("affinity-canary-behavior", "legacy")]);
        assert_eq!(lab.get("/").send().header("Set-Cookie"), None);
    });
}

#[test]
fn a_persistent_cookie_holds_when_pods_are_added() {
    from_files(|lab| {
        let pods = lab.service::<8>("web");
        lab.endpoints("web", &[&pods[0].ip]);
        lab.web(&[("affinity", "cookie"), ("affinity-mode", "persistent")]);
        let cookies = [(); 10].map(|()| cookie_of(&lab.get("/").send()));
        lab.endpoints("web", &pods.each_ref().map(|pod| pod.ip.as_str()));
        cookies.iter().for_each(|cookie| {
            assert_eq!(lab.get("/").header("Cookie", cookie).send().pod(), pods[0].ip)
        });
    });
}

#[test]
fn the_cookie_has_the_attributes_that_were_asked_for() {
    from_files(|lab| {
        lab.web(&[
            ("affinity", "cookie"),
            ("session-cookie-name", "route"),
            ("session-cookie-path", "/app"),
            ("session-cookie-domain", "shop.test"),
            ("session-cookie-max-age", "60"),
            ("session-cookie-expires", "60"),
            ("session-cookie-secure", "true"),
            ("session-cookie-samesite", "None"),
            ("session-cookie-conditional-samesite-none", "true"),
        ]);
        let cookie = |agent| {
            lab.get("/").header("User-Agent", agent).send().header("Set-Cookie").unwrap().to_owned()
        };
        let modern = cookie("Chrome/120");
        for part in [
            "route=",
            "Expires=",
            "Max-Age=60",
            "Domain=shop.test",
            "Path=/app",
            "Secure",
            "HttpOnly",
            "SameSite=None",
        ] {
            assert!(modern.contains(part), "{modern}");
        }
        assert!(!cookie("Chrome/60").contains("SameSite"));
    });
}

#[test]
fn a_client_leaves_its_dead_pod_only_if_asked() {
    from_files(|lab| {
        let pods = lab.service::<2>("web");
        lab.annotate(&[("affinity", "cookie")]);
        let first = lab.get("/").send();
        pods.iter().find(|pod| pod.ip == first.pod()).unwrap().kill();
        let again = || lab.get("/").header("Cookie", &cookie_of(&first)).send();
        assert_eq!(again().status, 502);
        lab.annotate(&[("affinity", "cookie"), ("session-cookie-change-on-failure", "true")]);
        assert_ne!(cookie_of(&again()), cookie_of(&first));
    });
}

#[test]
fn a_hash_leads_to_one_pod_or_to_one_subset() {
    from_files(|lab| {
        lab.service::<6>("web");
        let by_user = ("upstream-hash-by", "$arg_user");
        lab.annotate(&[by_user]);
        assert_eq!(pods_for(&lab.get("/?user=ann")).len(), 1);
        let spread: BTreeSet<_> =
            (0..30).map(|user| lab.get(&format!("/?user={user}")).send().pod()).collect();
        assert!(spread.len() > 3, "{spread:?}");
        lab.annotate(&[
            by_user,
            ("upstream-hash-by-subset", "true"),
            ("upstream-hash-by-subset-size", "2"),
        ]);
        assert_eq!(pods_for(&lab.get("/?user=ann")).len(), 2);
    });
}

#[test]
fn ewma_avoids_a_slow_pod() {
    from_files(|lab| {
        let [slow, _fast] = lab.service("web");
        slow.on_request(|call| {
            sleep(Duration::from_millis(500));
            call.echo()
        });
        lab.web(&[("load-balance", "ewma")]);
        let request = lab.get("/");
        let mut connection = request.connect();
        (0..30).for_each(|_| assert_eq!(connection.send(&request).status, 200));
        assert!(slow.requests().len() < 10, "{}", slow.requests().len());
    });
}

#[test]
fn service_upstream_sends_to_the_cluster_ip() {
    from_files(|lab| {
        lab.web(&[("service-upstream", "true")]);
        let _kube_proxy = Pod::start_at("virtual", "10.245.0.1", 80);
        lab.object(
            "v1",
            "Service",
            "web",
            json!({"spec": {"clusterIP": "10.245.0.1", "ports": [{"port": 80}]}}),
        );
        assert_eq!(lab.served(["/"]), ["virtual"]);
    });
}
