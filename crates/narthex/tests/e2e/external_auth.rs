//! Asking an auth server about each request.

use crate::lab::*;

/// It answers with the status that the client's `X-Verdict` names.
fn auth_server() -> (Pod, String) {
    let server = Pod::start("auth");
    server.on_request(|call| {
        let status = call.head.header("X-Verdict").unwrap_or("401").parse().unwrap();
        call.reply(status, &["X-User: ann", "Set-Cookie: session=new"], "")
    });
    let url = format!("http://{}:8080/check", server.ip);
    (server, url)
}

#[test]
fn its_verdict_decides_and_its_headers_replace_the_clients() {
    from_files(|lab| {
        let (server, url) = auth_server();
        lab.config_map("extra", json!({"X-Tenant": "shop"}));
        lab.web(&[
            ("auth-url", &url),
            ("auth-method", "POST"),
            ("auth-response-headers", "X-User, X-Groups"),
            ("auth-request-redirect", "/after"),
            ("auth-proxy-set-headers", "shop/extra"),
        ]);
        let judged = |verdict| lab.get("/a?b").https().header("X-Verdict", verdict);
        assert_eq!(
            ["204", "401", "403", "302"].map(|verdict| judged(verdict).status()),
            [200, 401, 403, 500]
        );

        let seen = judged("200")
            .header("X-User", "root")
            .header("X-Groups", "all")
            .body("data")
            .send()
            .seen();
        assert_eq!((seen.head.all("X-User"), seen.header("X-Groups")), (vec!["ann"], None));
        assert_eq!(seen.body, b"data");

        let asked = server.requests().remove(0);
        assert_eq!(asked.line, "POST /check HTTP/1.1");
        let names = ["X-Original-URL", "X-Original-Method", "X-Auth-Request-Redirect", "X-Tenant"];
        assert_eq!(
            names.map(|name| asked.header(name).unwrap()),
            ["https://shop.test/a?b", "GET", "/after", "shop"]
        );

        server.kill();
        assert_eq!(judged("200").status(), 500);
    });
}

#[test]
fn a_stranger_is_sent_to_sign_in() {
    from_files(|lab| {
        let (_server, url) = auth_server();
        lab.web(&[
            ("auth-url", &url),
            ("auth-signin", "https://id.test/start"),
            ("auth-signin-redirect-param", "back"),
        ]);
        let response = lab.get("/a?b").send();
        assert_eq!(response.redirect(), "302 https://id.test/start?back=http://shop.test%2Fa%3Fb");
        assert_eq!(response.header("Set-Cookie"), Some("session=new"));
    });
}

#[test]
fn its_cookies_go_with_errors_only_if_asked() {
    from_files(|lab| {
        let (_server, url) = auth_server();
        lab.service::<1>("web")[0].on_request(|call| call.reply(404, &[], ""));
        for (always, cookie) in [("false", None), ("true", Some("session=new"))] {
            lab.annotate(&[("auth-url", &url), ("auth-always-set-cookie", always)]);
            assert_eq!(lab.get("/").header("X-Verdict", "200").send().header("Set-Cookie"), cookie);
        }
    });
}

#[test]
fn verdicts_are_kept_under_their_key() {
    from_files(|lab| {
        let server = Pod::start("auth");
        server.on_request(|call| {
            let status = if call.head.header("X-Token") == Some("good") { 200 } else { 401 };
            call.reply(status, &[], "")
        });
        let url = format!("http://{}:8080/", server.ip);
        lab.web(&[
            ("auth-url", &url),
            ("auth-cache-key", "$http_x_token"),
            ("auth-cache-duration", "200 1m"),
        ]);
        let statuses = ["good", "bad", "good", "bad"]
            .map(|token| lab.get("/").header("X-Token", token).status());
        assert_eq!((statuses, server.requests().len()), ([200, 401, 200, 401], 3));
    });
}

#[test]
fn connections_to_it_are_kept_within_their_limits() {
    from_files(|lab| {
        for (limit, opened) in
            [(("auth-keepalive-requests", "2"), 2), (("auth-keepalive-timeout", "0"), 4)]
        {
            let (server, url) = auth_server();
            lab.annotate(&[("auth-url", &url), limit]);
            let request = lab.get("/").header("X-Verdict", "200");
            let mut connection = request.connect();
            (0..4).for_each(|_| assert_eq!(connection.send(&request).status, 200));
            assert_eq!(server.connections(), opened, "{limit:?}");
        }
    });
}

#[test]
fn global_auth_covers_all_but_those_that_opt_out() {
    from_files(|lab| {
        let (_server, url) = auth_server();
        lab.settings(json!({"global-auth-url": url}));
        lab.ingress(&["/ Prefix web", "/.well-known/acme-challenge/a ImplementationSpecific web"])
            .apply();
        lab.ingress(&["/open Prefix web"]).annotations(&[("enable-global-auth", "false")]).apply();
        assert_eq!(
            lab.served(["/", "/open", "/.well-known/acme-challenge/a"]),
            ["401", "web", "web"]
        );
    });
}

#[test]
fn a_verdict_that_its_server_limits_is_not_shared() {
    from_files(|lab| {
        for header in [
            "Vary: Cookie",
            "Expires: 0",
            "X-Accel-Expires: 0",
            "Cache-Control: s-maxage=0",
            "Cache-Control: private",
        ] {
            let server = Pod::start("auth");
            server.on_request(move |call| call.reply(200, &[header], ""));
            lab.annotate(&[
                ("auth-url", &format!("http://{}:8080/", server.ip)),
                ("auth-cache-key", "$remote_addr"),
            ]);
            assert_eq!(lab.served(["/", "/"]), ["web", "web"]);
            assert_eq!(server.requests().len(), 2, "{header}");
        }
    });
}
