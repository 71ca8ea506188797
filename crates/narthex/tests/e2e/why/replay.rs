//! `narthex check --log`.

use std::fs;

use super::*;

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: ingress-nginx-controller}, \
    data: {allow-snippet-annotations: 'true', annotations-risk-level: Critical, MORE}}\n---\n";

/// Its rules are given as `HOST PATH SERVICE`.
fn ingress(name: &str, annotations: &[(&str, &str)], rules: &[&str]) -> String {
    let annotations = annotations
        .iter()
        .map(|(key, value)| (format!("nginx.ingress.kubernetes.io/{key}"), json!(value)));
    let rule = |rule: &&str| {
        let [host, path, service] = *Vec::from_iter(rule.split(' ')) else { panic!("{rule}") };
        let backend = json!({"service": {"name": service, "port": {"number": 80}}});
        json!({"host": host, "http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]}})
    };
    let metadata =
        json!({"name": name, "namespace": "shop", "annotations": Value::from_iter(annotations)});
    let spec =
        json!({"ingressClassName": "nginx", "rules": Value::from_iter(rules.iter().map(rule))});
    let object = json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec});
    format!("{object}\n---\n")
}

/// In ingress-nginx's default format, for a request that a pod has answered.
fn line(request: &str, service: &str) -> String {
    format!(
        "192.0.2.7 - - [05/Jan/2026:10:00:00 +0000] \"{request} HTTP/1.1\" 200 12 \"-\" \
         \"Mozilla/5.0 (X11; \\x22quoted\\x22)\" 80 0.002 [shop-{service}-80] [] 10.0.0.5:8080 12 0.002 200 0a1b\n"
    )
}

fn replay(manifests: &str, log: impl AsRef<[u8]>, more: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, manifests).unwrap();
    let arguments = ["check", "--log=-", "-f", file.path().to_str().unwrap()];
    run(arguments.into_iter().chain(more.iter().copied()), log)
}

/// The same, elsewhere, refused, undecided, and the lines that are no request.
fn counts(manifests: &str, log: impl AsRef<[u8]>) -> [u64; 5] {
    let report = replay(manifests, log, &["-ojson"]).json();
    ["same", "elsewhere", "refused", "undecided", "otherLines"]
        .map(|name| report["log"][name].as_u64().unwrap())
}

fn settings(more: &str) -> String {
    SETTINGS.replace("MORE", more)
}

#[test]
fn requests_that_would_go_elsewhere_or_be_refused_are_listed() {
    let lua = [("configuration-snippet", "access_by_lua_block { ngx.exit(403) }")];
    let manifests = settings("")
        + &ingress("web", &[], &["shop.test / web", "shop.test /api api"])
        + &ingress("admin", &lua, &["admin.test / admin"]);
    let log = [
        line("GET /", "web"),
        line("GET /api/1", "api"),
        "I0105 10:00:00.000000 7 controller.go:195] \"Configuration changes detected\"\n".into(),
        line("POST /apiary?token=hush", "api"),
        line("GET /apis", "api"),
        line("GET /users", "admin"),
        line("GET /old", "gone"),
    ];
    let Ran { status, text } = replay(&manifests, log.concat(), &[]);
    assert_has(
        &text,
        &[
            "Replayed 6 requests. 1 line is no request.\n  2 will go the same way\n  3 will go elsewhere\n",
            "2 like POST /apiary (line 4), which went to shop-api-80: on shop.test, sent to shop-web-80 by Ingress shop/web\n",
            "1 like GET /old (line 7), which went to shop-gone-80: no rule leads there now\n",
            "1 will be refused\n    1 like GET /users (line 6), which went to shop-admin-80: on admin.test, answered 503 by Ingress shop/admin\n",
        ],
    );
    assert_eq!((status, text.contains("hush")), (1, false));
    assert_eq!(
        replay(&manifests, line("GET /users", "admin"), &["-ojson"]).json()["log"]["changes"],
        json!([{
            "kind": "refused", "host": "admin.test", "was": "shop-admin-80", "upstream": "shop-admin-80", "status": 503,
            "object": "Ingress shop/admin", "certain": true, "requests": 1, "firstLine": 1, "example": "GET /users",
        }])
    );
}

#[test]
fn the_exit_status_follows_the_requests() {
    let manifests =
        ingress("web", &[("allowlist-source-range", "192.0.2.0/24")], &["a.test / web"]);
    let status = |log: String, level| replay(&manifests, log, &["--fail-on", level]).status;
    let stranger = line("GET /", "web").replace("192.0.2.7", "198.51.100.1");
    assert_eq!(status(line("GET /", "web"), "warning"), 0);
    assert_eq!(status(line("GET /", "gone"), "error"), 1);
    assert_eq!(status(line("GET /", "gone"), "refusal"), 0);
    assert_eq!(status(stranger, "refusal"), 1);
    assert_eq!(status("nothing\n".into(), "refusal"), 2);
}

#[test]
fn a_service_behind_several_hosts_is_blamed_only_as_far_as_the_log_allows() {
    let broken = [("auth-url", "example")];
    let manifests = ingress("open", &[], &["a.test /shop web", "b.test /blog web"])
        + &ingress("shut", &broken, &["c.test /blog web"]);
    assert_eq!(counts(&manifests, line("GET /shop", "web")), [1, 0, 0, 0, 0]);
    let text = replay(&manifests, line("GET /blog", "web"), &[]).text;
    assert_has(&text, &["if they were for c.test, answered 503 by Ingress shop/shut"]);
}

#[test]
fn hundreds_of_hosts_that_are_alike_count_as_one() {
    let tenant = |at| {
        let rules = [format!("t{at}.test / web"), format!("t{at}.test /api api")];
        ingress(&format!("t{at}"), &[], &[&rules[0], &rules[1]])
    };
    let tenants = String::from_iter((0..200).map(tenant));
    assert_eq!(counts(&tenants, line("GET /api", "web")), [0, 1, 0, 0, 0]);
    let with_odd_one = tenants + &ingress("odd", &[], &["z.test / web"]);
    assert_eq!(counts(&with_odd_one, line("GET /api", "web")), [1, 0, 0, 0, 0]);
}

#[test]
fn what_a_log_lacks_is_not_held_against_a_request() {
    let users = "{apiVersion: v1, kind: Secret, metadata: {name: users, namespace: shop}, \
        stringData: {auth: 'ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ='}}\n---\n";
    let same = [1, 0, 0, 0, 0];
    let undecided = [0, 0, 0, 1, 0];
    for (annotations, wanted) in [
        (&[("force-ssl-redirect", "true")][..], same),
        (&[("auth-url", "http://sso.test/")], same),
        (&[("auth-type", "basic"), ("auth-secret", "users")], same),
        (&[("auth-type", "basic"), ("auth-secret", "not-in-the-files")], undecided),
        (&[("configuration-snippet", "if ($http_x_key != a) { return 403; }")], undecided),
        (
            &[("configuration-snippet", r#"if ($http_user_agent ~ '"quoted"') { return 403; }"#)],
            [0, 0, 1, 0, 0],
        ),
    ] {
        let manifests = settings("") + users + &ingress("web", annotations, &["a.test / web"]);
        assert_eq!(counts(&manifests, line("GET /", "web")), wanted, "{annotations:?}");
    }
}

#[test]
fn a_canary_that_is_gone_is_missed() {
    let main = ingress("web", &[], &["a.test / web"]);
    let canary =
        ingress("next", &[("canary", "true"), ("canary-by-header", "x")], &["a.test / next"]);
    let log = line("GET /", "web").replace("[]", "[shop-next-80]");
    assert_eq!(counts(&(main.clone() + &canary), &log), [1, 0, 0, 0, 0]);
    assert_eq!(counts(&main, &log), [0, 1, 0, 0, 0]);
}

#[test]
fn a_log_is_read_as_people_save_it() {
    let manifests =
        ingress("web", &[("allowlist-source-range", "192.0.2.0/24")], &["a.test / web"]);
    let clean = line("GET /", "web");
    let retried = clean.replace(
        "10.0.0.5:8080 12 0.002 200",
        "10.0.0.4:8080, 10.0.0.5:8080 0, 12 0.1, 0.002 502, 200",
    );
    let wide = Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
    for log in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.trim_end().into(),
        format!("\n{clean} \n\n").into(),
        format!("[pod/ingress-nginx-controller-7d/controller] 2026-01-05T10:00:00.1Z {clean}")
            .into(),
        format!("2026-01-05T10:00:00.1Z stdout F {clean}").into(),
        retried.into(),
        wide,
    ] {
        assert_eq!(counts(&manifests, &log), [1, 0, 0, 0, 0], "{}", String::from_utf8_lossy(&log));
    }
    let handshake = clean.replace("GET / HTTP/1.1", r"\x16\x03\x01");
    let junk =
        [&b"\xff\xfd\0\n"[..], &[b'x'; 1 << 20], b"\n", handshake.as_bytes(), clean.as_bytes()];
    assert_eq!(counts(&manifests, junk.concat()), [1, 0, 0, 0, 3]);
}

#[test]
fn a_flood_of_names_is_counted_and_stays_text() {
    let log = String::from_iter((0..3000).map(|at| line(r"GET /\x1B[2J", &format!("gone{at}"))));
    let manifests = ingress("web", &[], &["a.test / web"]);
    let report = &replay(&manifests, &log, &["-ojson"]).json()["log"];
    assert_eq!(report["elsewhere"], 3000);
    assert_eq!(report["changes"].as_array().unwrap().len(), 1000);
    let text = replay(&manifests, &log, &[]).text;
    assert_has(&text, &["GET / [2J", "and 2975 more"]);
}

#[test]
fn the_format_is_that_of_the_config_map() {
    let format = r#"log-format-escape-json: 'true', log-format-upstream: '{"agent": "$http_user_agent", "vhost": "$host",
        "method": "$request_method", "path": "$uri", "status": $status, "upstream": "$proxy_upstream_name"}'"#;
    let manifests = settings(format)
        + &ingress("web", &[], &["a.test / web", "b.test / other"])
        + &ingress("moved", &[("rewrite-target", "/")], &["c.test /app app"]);
    let line = |host: &str, service: &str| {
        format!(
            r#"{{"agent": "a\", \"vhost\": \"x", "vhost": "{host}", "method": "GET", "path": "/a b", "status": 200, "upstream": "shop-{service}-80"}}"#
        ) + "\n"
    };
    let log = line("a.test", "web") + &line("b.test", "web") + &line("c.test", "app");
    assert_eq!(counts(&manifests, log), [1, 1, 0, 1, 0]);

    let useless =
        replay(&settings("log-format-upstream: '$request $status'"), "GET / HTTP/1.1 200", &[]);
    assert_has(&useless.text, &["Add $host and $proxy_upstream_name"]);
    assert_eq!(useless.status, 2);
}

#[test]
fn narthexs_own_log_goes_the_same_way() {
    in_cluster(|lab| {
        lab.ingress(&["/ Prefix web", "/api Prefix api"]).name("shop").apply();
        assert_eq!(lab.served(["/a", "/api/b"]), ["web", "api"]);
        let log = ["GET /a ", "GET /api/b "].map(|start| lab.narthex().line_with(start)).join("\n");
        let same = |lab: &Lab| {
            run(["check", "--log=-", "-ojson", &lab.source()], &log).json()["log"]["same"].clone()
        };
        assert_eq!(same(lab), 2);
        lab.ingress(&["/ Prefix web"]).name("shop").apply();
        assert_eq!(same(lab), 1);
    });
}
