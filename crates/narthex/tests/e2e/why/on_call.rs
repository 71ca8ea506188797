//! The status page, as someone on call uses it.

use super::*;

const PAGE: &str = "http://localhost:10246/";

/// What a filter finds: the routes' objects, the diagnoses' names and the certificates' Secrets.
fn found(lab: &Lab, filter: &str) -> [String; 3] {
    let query = form_urlencoded::Serializer::new(String::new()).append_pair("q", filter).finish();
    let status = status_json(lab, &query);
    [("routes", "object"), ("diagnoses", "reason"), ("certificates", "secret")].map(
        |(list, key)| {
            let items = status[list]["items"].as_array().unwrap().iter();
            Vec::from_iter(items.map(|item| item[key].as_str().unwrap())).join(" ")
        },
    )
}

#[test]
fn the_worst_comes_first_and_fits_any_screen() {
    from_files(|lab| {
        let many: [Pod; 60] = lab.service("many");
        let sick = &many[59];
        sick.on_request(|call| call.reply(500, &[], ""));
        lab.service::<1>("flaky")[0].on_request(|call| {
            call.reply(if call.head.target().starts_with("/bad") { 500 } else { 200 }, &[], "")
        });
        let long = "a-rather-long-name-for-a-service-of-the-platform-team.internal.example.test";
        lab.ingress(&["/this%20and%20that Prefix web"])
            .host(long)
            .tls(&Certificate::new(long))
            .apply();
        lab.ingress(&["/ Prefix flaky"]).host("x.test").apply();
        lab.ingress(&["/ Prefix many"]).host("y.test").apply();
        lab.ingress(&["/ Prefix web"])
            .host("z.test")
            .annotations(&[("auth-type", "basic")])
            .apply();
        for number in 0..100 {
            lab.get(if number < 7 { "/bad" } else { "/" }).host("x.test").send();
        }
        eventually("the sick pod is asked", || lab.get("/").host("y.test").status() == 500);
        assert_eq!(lab.get("/").host("z.test").status(), 503);
        eventually("the figures are in", || {
            let routes = status_json(lab, "")["routes"]["items"].take();
            routes[1]["trouble"] == "failing"
                && routes[2]["destinations"][0]["pods"][0]["requests"] == 100
        });

        let browser = Browser::start();
        browser.open(PAGE);
        assert_eq!(browser.texts(".host > .node")[..4], ["z.test", "y.test", "x.test", long]);
        assert_eq!(browser.texts("#routes .alarm"), ["refuses every request with 503"]);
        assert_eq!(browser.texts("#diagnoses .alarm"), ["Refuses traffic"]);
        assert!(!browser.texts("#diagnoses p")[1].ends_with('.'));
        let pods = browser.texts(".pod");
        assert_has(&pods[0], &["failing", &format!("{}:", sick.ip), "100% errors"]);
        assert_has(&pods[50], &["ready", "\n7% errors"]);
        assert_has(&browser.texts("#summary")[0], &["narthex-0"]);
        assert_has(&browser.texts("#traffic")[0], &["pod_5xx 8", "route_refused 1", "half within"]);
        assert!(
            browser.evaluate("document.querySelectorAll('#traffic rect').length").as_u64()
                >= Some(4)
        );

        browser.submit("[name=url]", &format!("https://{long}/this%20and%20that"));
        for width in [320, 390, 768, 1024, 1280] {
            browser.set_width(width);
            let too_wide = "[...document.querySelectorAll('body *')].filter(it => \
                it.getBoundingClientRect().right > document.documentElement.clientWidth).map(it => it.outerHTML.slice(0, 80))";
            assert_eq!(browser.evaluate(too_wide), json!([]), "at {width}");
            let broken = "[...document.querySelectorAll('time')].filter(it => it.getClientRects().length > 1).length";
            assert_eq!(browser.evaluate(broken), 0, "at {width}");
        }
    });
}

#[test]
fn the_filter_finds_a_host_by_whatever_leads_to_it() {
    from_files(|lab| {
        lab.flags(&["--lb-address-pool=10.241.0.1/32"]);
        let [pod] = lab.service("cart");
        lab.tls_secret("wild", &Certificate::new("*.shop.test"));
        let main =
            lab.ingress(&["/ Prefix cart"]).host("www.shop.test").name("a-main").tls_secret("wild");
        main.annotations(&[("server-alias", "store.test")]).apply();
        lab.ingress(&["/ Prefix web"])
            .host("www.shop.test")
            .name("b-loser")
            .set("/metadata/creationTimestamp", json!("2099-01-01T00:00:00Z"))
            .apply();
        lab.ingress(&["/ Prefix next"])
            .host("www.shop.test")
            .name("trial")
            .annotations(&[("canary", "true")])
            .apply();
        lab.ingress(&["/ Prefix web"]).host("*.apps.test").name("apps").apply();
        lab.ingress(&["/ Prefix web"])
            .host("lost.test")
            .name("lost")
            .set("/spec/ingressClassName", json!("typo"))
            .apply();
        lab.alb(&["/ Prefix web"], &[]).host("aws.test").name("alb").apply();
        lab.alb(&["/ Prefix web"], &[]).host("*.cloud.test").name("alb-wild").apply();

        let whole = ["shop/a-main", "RouteConflict", "shop/wild"];
        for filter in
            ["www.shop.test", "https://WWW.shop.test:8443/cart?id=7", "www.shop.test/cart"]
        {
            assert_eq!(found(lab, filter), whole, "{filter}");
        }
        for (filter, routes) in [
            ("store.test", "shop/a-main"),
            ("trial", "shop/a-main"),
            ("next", "shop/a-main"),
            (&format!("{}:8080", pod.ip), "shop/a-main"),
            ("blog.apps.test", "shop/apps"),
            ("aws.test", "shop/alb"),
            ("one.cloud.test", "shop/alb-wild"),
            ("nothing.test", ""),
        ] {
            assert_eq!(found(lab, filter)[0], routes, "{filter}");
        }
        assert_eq!(found(lab, "lost.test"), ["", "IngressClassNotFound", ""]);
    });
}

#[test]
fn turning_one_list_keeps_the_others_and_explain_lands_on_its_answer() {
    from_files(|lab| {
        for number in 0..60 {
            lab.ingress(&["/ Prefix no-such"]).host(&format!("h{number:02}.test")).apply();
        }
        lab.narthex();
        let browser = Browser::start();
        browser.open(PAGE);
        browser.follow("#diagnoses [rel=next]");
        browser.follow("#routes [rel=next]");
        browser.submit("[name=url]", "http://h00.test/");
        assert_eq!(browser.texts("nav span"), ["Page 2 of 6", "Page 2 of 2"]);
        let top = browser.evaluate("document.querySelector('.way').getBoundingClientRect().top");
        assert!((0.0..200.0).contains(&top.as_f64().unwrap()), "{top}");
    });
}

#[test]
fn it_keeps_itself_current_and_says_when_it_is_not() {
    from_files(|lab| {
        lab.web(&[]);
        lab.narthex();
        let browser = Browser::start();
        browser.open(PAGE);
        browser.evaluate("document.querySelector('[name=url]').value = 'half typed'");

        assert_eq!(lab.get("/late").method("TRACE").status(), 405);
        std::fs::write(lab.file("broken.yaml"), "kind: [").unwrap();
        eventually("the page has both", || {
            browser.texts("#failures")[0].contains("TRACE shop.test/late")
                && browser.texts("#replicas")[0].contains("broken.yaml")
        });
        assert_eq!(browser.evaluate("document.querySelector('[name=url]').value"), "half typed");
        std::fs::remove_file(lab.file("broken.yaml")).unwrap();
        becomes([""], || browser.texts("#replicas"));

        assert_eq!(browser.evaluate("document.getElementById('offline').hidden"), true);
        lab.flags(&[]);
        becomes(false, || browser.evaluate("document.getElementById('offline').hidden"));
    });
}
