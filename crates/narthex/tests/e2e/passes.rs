//! Where a snippet may send a request. The comparison with nginx has what it sends there.

use std::collections::BTreeMap;

use crate::lab::*;
use crate::snippets::{PATHS, SERVER, allow_snippets};

#[test]
fn a_snippet_names_another_backend_of_its_own_namespace() {
    from_files(|lab| {
        allow_snippets(
            lab,
            &[("log-format-upstream", "$request_uri went to $proxy_upstream_name")],
        );
        lab.ingress(&["/ Prefix web-next"]).host("next.test").apply();
        let snippet = "if ($arg_to) { set $proxy_upstream_name $arg_to; }";
        let push = "location /push { set $proxy_upstream_name shop-web-next-80; proxy_pass http://upstream_balancer; }
            location /unnamed { proxy_pass http://upstream_balancer; }";
        lab.web(&[(PATHS, snippet), (SERVER, push)]);

        let served =
            lab.served(["/", "/?to=shop-web-next-80", "/?to=shop-absent-80", "/push", "/unnamed"]);
        assert_eq!(served, ["web", "web-next", "503", "web-next", "503"]);
        lab.narthex().line_with("/push went to shop-web-next-80");
        lab.narthex().line_with("no Ingress in shop has a backend");
    });
}

#[test]
fn no_name_leads_to_a_backend_of_another_namespace() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let vault = Pod::start("vault");
        // By its dashes, this backend's name could be one of the namespace shop.
        lab.flags(&[&format!("--backend=shop-bank/vault:80={}:8080", vault.ip)]);
        lab.ingress(&["/ Prefix vault"]).host("bank.test").name("shop-bank/vault").apply();
        lab.web(&[(PATHS, "set $proxy_upstream_name $arg_to;")]);
        assert_eq!(lab.get("/?to=shop-bank-vault-80").status(), 503);
        assert_eq!(vault.request_count(), 0);
        lab.get("/").host("bank.test").send();
        assert_eq!(vault.request_count(), 1);
    });
}

#[test]
fn a_pass_reaches_no_more_than_an_external_name_could() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let outside = Pod::start("outside");
        let sidecar = Pod::start_at("sidecar", "127.0.0.1", 8080);
        let dns = Dns::start();
        dns.set("outside.test", &outside.ip);
        dns.set("hub.shop.svc.cluster.local", &outside.ip);
        dns.set("loop.test", "127.0.0.1");
        let snippet = "location /any { proxy_pass http://$arg_to:8080; }
            location /fixed { proxy_pass http://outside.test:8080; }
            location /own { proxy_pass http://127.0.0.1:8080; }";
        lab.web(&[(SERVER, snippet)]);
        let to = |host: &str| lab.get(&format!("/any?to={host}")).send().served();
        assert_eq!(["outside.test", "hub.shop", &outside.ip].map(to), ["outside"; 3]);
        for host in
            ["127.0.0.1", "localhost", "0.0.0.0", "[::ffff:127.0.0.1]", "loop.test", "absent.test"]
        {
            assert_eq!(to(host), "502", "{host}");
        }
        assert_eq!(lab.served(["/fixed", "/own", "/"]), ["outside", "503", "web"]);
        lab.narthex().line_with("it leads to 127.0.0.1, but that is narthex's own machine");
        assert_eq!(sidecar.connections(), 0);

        lab.flags(&["--disable-svc-external-name"]);
        assert_eq!([to("outside.test"), to(&outside.ip)], ["502"; 2]);
        assert_eq!(lab.served(["/fixed", "/"]), ["503", "web"]);
    });
}

#[test]
fn a_pass_does_not_reach_narthexs_own_pages() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        lab.flags(&["--status-port=10246"]);
        Dns::start().set("self.test", NODE);
        lab.web(&[(SERVER, "location /peek { proxy_pass http://self.test:10246/; }")]);
        assert_eq!(lab.get("/peek").status(), 502);
        lab.narthex().line_with("backend_not_allowed");
    });
}

#[test]
fn an_upstream_block_weighs_its_servers_and_keeps_a_backup() {
    from_files(|lab| {
        let [heavy, light, spare] = ["heavy", "light", "spare"].map(Pod::start);
        let block = format!(
            "upstream all {{ server {}:8080 weight=3; server {}:8080; server {}:8080 backup; }}",
            heavy.ip, light.ip, spare.ip
        );
        allow_snippets(lab, &[("http-snippet", &block), ("worker-processes", "1")]);
        lab.web(&[(SERVER, "location /all { proxy_pass http://all; }")]);
        let mut counts = BTreeMap::<_, usize>::new();
        for _ in 0..20 {
            *counts.entry(lab.get("/all").send().served()).or_default() += 1;
        }
        assert_eq!(counts, [("heavy".into(), 15), ("light".into(), 5)].into());
        heavy.kill();
        assert_eq!(lab.served(["/all"; 4]), ["light"; 4]);
        light.kill();
        assert_eq!(lab.served(["/all"; 2]), ["spare"; 2]);
    });
}

#[test]
fn a_pass_speaks_tls_under_its_hosts_name() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let pod = Pod::start("outside");
        pod.use_tls(Certificate::new("outside.test").server_config_for("outside.test"));
        Dns::start().set("outside.test", &pod.ip);
        let snippet =
            "proxy_ssl_server_name on; if ($arg_out) { proxy_pass https://outside.test:8080; }";
        lab.web(&[(PATHS, snippet)]);
        assert_eq!(lab.served(["/?out=1", "/"]), ["outside", "web"]);
    });
}

#[test]
fn a_nested_location_keeps_the_guards_of_its_path_and_their_headers() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let [auth] = lab.service("auth");
        auth.on_request(|call| {
            let status = if call.head.header("Cookie").is_some() { 200 } else { 401 };
            call.reply(status, &["X-User: ann"], "")
        });
        lab.web(&[
            ("auth-url", &format!("http://{}:8080/", auth.ip)),
            ("auth-response-headers", "X-User"),
            (
                PATHS,
                "location /own { proxy_set_header X-A b; proxy_pass http://upstream_balancer; }",
            ),
        ]);
        let request = lab.get("/own").header("X-User", "root");
        assert_eq!(request.status(), 401);
        assert_eq!(request.header("Cookie", "a").send().seen().head.all("X-User"), ["ann"]);
    });
}

#[test]
fn a_server_snippet_does_not_turn_off_the_password_of_a_path() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        lab.secret("users", json!({"auth": "ann:{PLAIN}secret"}));
        lab.web(&[("auth-type", "basic"), ("auth-secret", "users"), (SERVER, "auth_basic off;")]);
        assert_eq!(lab.get("/").status(), 401);
    });
}

#[test]
fn auth_request_asks_another_path_but_never_the_application_or_a_neighbours_guarded_pods() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let [auth] = lab.service("auth");
        auth.on_request(|call| call.reply(401, &["WWW-Authenticate: Bearer"], ""));
        let vault = Pod::start("vault");
        lab.flags(&[&format!("--backend=bank/vault:80={}:8080", vault.ip)]);
        lab.ingress(&["/oauth2 Prefix auth"]).name("auth").apply();
        lab.ingress(&["/vault Prefix vault"])
            .name("bank/vault")
            .annotations(&[("allowlist-source-range", "192.0.2.0/24")])
            .apply();

        lab.annotate(&[(PATHS, "auth_request /oauth2/auth;")]);
        assert_eq!(lab.get("/").send().header("WWW-Authenticate"), Some("Bearer"));
        lab.annotate(&[(PATHS, "auth_request /mistyped;")]);
        assert_eq!(lab.get("/").status(), 500);
        lab.narthex().line_with("no location or path of its own for /mistyped");
        lab.annotate(&[(PATHS, "auth_request /vault; mirror /vault;")]);
        assert_eq!(lab.get("/").status(), 500);
        lab.annotate(&[(PATHS, "mirror /vault;")]);
        assert_eq!(lab.get("/").status(), 200);
        lab.narthex()
            .line_with("a mirror got no copy, as /vault is a guarded path of another namespace");
        assert_eq!(vault.connections(), 0);
    });
}

#[test]
fn a_path_cannot_climb_out_of_the_one_that_replaces_its_prefix() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        lab.web(&[(PATHS, "location /files { proxy_pass http://upstream_balancer/public/; }")]);
        assert_eq!(lab.get("/files..a").send().seen().target(), "/public/..a");
        assert_eq!(lab.served(["/files../admin", "/files%2e%2e/admin", "/files.."]), ["400"; 3]);
    });
}
