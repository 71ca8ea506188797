//! The status page, in a browser and as JSON.

use super::*;

const PAGE: &str = "http://localhost:10246/";

#[test]
fn the_page_draws_routes_and_diagnoses_and_explains_a_request() {
    from_files(|lab| {
        let [well, dead] = lab.service("web");
        dead.kill();
        lab.ingress(&["/ Prefix web", "/typo Prefix no-such"])
            .name("main")
            .tls(&Certificate::until(HOST, 2099))
            .apply();
        (0..4).for_each(|_| assert_eq!(lab.get("/").https().status(), 200));
        becomes(2, || open(lab).len());

        let browser = Browser::start();
        browser.open(PAGE);
        browser.submit("[type=search]", HOST);
        assert_eq!(browser.texts(".host > .node"), [HOST]);
        let pods = browser.texts(".pod");
        assert_has(&pods[0], &["failing", &dead.ip, "100% errors"]);
        assert_has(&pods[1], &["ready", &well.ip, "/s", "\n0% errors", " ms"]);
        assert_has(
            &browser.texts("#diagnoses")[0],
            &["BackendRefusedConnection", "ServiceNotFound", "Fix:"],
        );
        assert_has(&browser.texts("#certificates")[0], &[HOST, "2099-01-01"]);
        let loaded =
            browser.evaluate("performance.getEntriesByType('resource').map(it => it.name)");
        let loaded = Vec::from_iter(loaded.as_array().unwrap().iter().flat_map(Value::as_str));
        assert!(loaded.len() >= 2 && loaded.iter().all(|url| url.starts_with(PAGE)), "{loaded:?}");

        browser.submit("[name=url]", "https://shop.test/a");
        assert_has(&browser.texts(".way")[0], &["Ingress shop/main", "GET /a", &well.ip]);
    });
}

#[test]
fn users_text_stays_text_and_credentials_stay_hidden() {
    from_files(|lab| {
        const MARKUP: &str = "\"><img/src=x><script>alert(1)</script>";
        let certificate = Certificate::new(HOST);
        lab.settings(json!({"proxy-set-headers": "edge/headers"}));
        lab.config_map("edge/headers", json!({"X-Api-Key": "hunter1"}));
        lab.secret("users", json!({"auth": "ann:{PLAIN}hunter2"}));
        lab.ingress(&["/ Prefix web"])
            .tls(&certificate)
            .annotations(&[("auth-url", "http://10.244.9.9/check?token=hunter3")])
            .apply();
        lab.ingress(&["/basic Prefix web"])
            .annotations(&[("auth-type", "basic"), ("auth-secret", "users")])
            .apply();
        lab.ingress(&["/bad Prefix web"])
            .annotations(&[("auth-url", "ftp://ann:hunter4@a.test/"), ("proxy-body-size", MARKUP)])
            .apply();
        lab.ingress(&[&format!("/{MARKUP} ImplementationSpecific web")])
            .host("markup.test")
            .apply();
        lab.get(&format!("/basic/{MARKUP}")).https().header("X-Request-ID", MARKUP).send();

        let browser = Browser::start();
        browser.open(PAGE);
        assert_has(&browser.texts("#routes")[0], &[MARKUP]);
        assert_has(&browser.texts("#failures")[0], &[MARKUP]);
        for field in ["[name=url]", "[type=search]"] {
            assert_eq!(browser.texts("img, body script"), [""; 0]);
            browser.submit(field, MARKUP);
        }
        assert_eq!(browser.texts("img, body script"), [""; 0]);

        let explained =
            ["", "basic", "bad"].map(|path| format!("/api/explain?url=https://shop.test/{path}"));
        for target in ["/", "/api/status"].into_iter().chain(explained.iter().map(String::as_str)) {
            let page = status_page(lab, target).send();
            assert_has(page.text(), &["shop/ingress-"]);
            assert!(
                !page.text().contains("hunter")
                    && !page.text().contains(certificate.key_pem.lines().nth(1).unwrap()),
                "{}",
                page.text()
            );
        }
    });
}

#[test]
fn ten_thousand_ingresses_make_a_small_page_that_can_be_searched_and_turned() {
    from_files(|lab| {
        let paths = json!([{"path": "/", "pathType": "Prefix", "backend": lab.backend("web")}]);
        let items = Value::from_iter((0..10_000).map(|n| json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"namespace": "shop", "name": format!("site-{n}")},
            "spec": {"ingressClassName": "nginx", "rules": [{"host": format!("h{n:04}.test"), "http": {"paths": paths}}]},
        })));
        let page = status_page(lab, "/");
        lab.object("v1", "List", "many", json!({"items": items}));
        // A debug build on a busy machine can take longer than `eventually` waits.
        while !page.send().text().contains("h0000.test") {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        assert!(page.send().body.len() < 100 << 10);

        let browser = Browser::start();
        browser.open(PAGE);
        browser.follow("#routes [rel=next]");
        assert_eq!(browser.texts(".host > .node")[0], "h0050.test");
        browser.submit("[type=search]", "SITE-9876");
        assert_eq!(browser.texts(".host > .node"), ["h9876.test"]);
    });
}

#[test]
fn it_is_read_only_and_out_of_reach_of_traffic_and_of_other_sites() {
    from_files(|lab| {
        assert_eq!(status_page(lab, "/api/status").status(), 200);
        assert_eq!(status_page(lab, "/").method("POST").status(), 405);
        assert_eq!(status_page(lab, "/").host("rebound.test:10246").status(), 421);
        assert!(status_page(lab, "/").address(NODE).try_send().is_err());
        assert_eq!(lab.get("/api/status").host("localhost").status(), 404);
    });
}
