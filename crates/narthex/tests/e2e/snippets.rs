//! What the comparison with nginx cannot show: gates, refusals, limits and other Ingresses.

use std::thread;
use std::time::Duration;

use crate::lab::*;

pub(crate) const PATHS: &str = "configuration-snippet";
pub(crate) const SERVER: &str = "server-snippet";

pub(crate) fn allow_snippets(lab: &Lab, more: &[(&str, &str)]) {
    let mut data =
        json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"});
    more.iter().for_each(|(key, value)| data[key] = json!(value));
    lab.settings(data);
}

#[test]
fn snippets_pass_the_gates_of_the_config_map() {
    from_files(|lab| {
        lab.annotate(&[(PATHS, "return 202 secret;"), (SERVER, "location /own { return 201; }")]);
        let served = || lab.served(["/", "/own"]);
        assert_eq!(served(), ["503", "503"]);
        lab.settings(json!({"allow-snippet-annotations": "true"}));
        assert_eq!(served(), ["503", "503"]);
        allow_snippets(lab, &[("annotation-value-word-blocklist", "load_module, secret")]);
        assert_eq!(served(), ["503", "503"]);
        allow_snippets(lab, &[]);
        assert_eq!(served(), ["202", "201"]);

        lab.settings(json!({}));
        lab.flags(&["--ignore-unsupported=configuration-snippet,server-snippet"]);
        assert_eq!(served(), ["web", "web"]);
    });
}

#[test]
fn an_unsupported_directive_refuses_what_it_covers_and_says_where() {
    in_cluster(|lab| {
        allow_snippets(lab, &[]);
        lab.ingress(&["/other Prefix other"]).apply();
        lab.ingress(&["/ Prefix apart"]).host("apart.test").apply();
        let served = || lab.served(["/", "/own", "/other"]);

        let ingress =
            lab.annotate(&[(PATHS, "\nsendfile on;\n  access_by_lua_block { ngx.exit(403) }")]);
        assert_eq!(served(), ["503", "503", "other"]);
        let has = |text: &str| {
            lab.cluster().warnings(&ingress).iter().any(|warning| warning.contains(text))
        };
        eventually("both are reported", || {
            has("line 2, column 1: sendfile") && has("line 3, column 3: access_by_lua_block")
        });
        assert!(
            has("UnsupportedDirective")
                && has("--ignore-unsupported=access_by_lua_block@shop/main")
        );

        lab.annotate(&[(SERVER, "location /own { uwsgi_pass elsewhere; }")]);
        assert_eq!(served(), ["web", "503", "other"]);
        lab.annotate(&[(SERVER, "auth_basic staff;")]);
        assert_eq!(served(), ["503", "503", "503"]);
        assert_eq!(lab.get("/").host("apart.test").send().served(), "apart");
    });
}

#[test]
fn nothing_that_may_guard_is_dropped_in_silence() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let doubling = format!("set $a 12345678; {}", "set $a $a$a;".repeat(40));
        let explosive = r#"if ($uri ~ "^/((a|aa)(?=a))+\1\d") { return 403; }"#;
        let cases = [
            ("gzip on\ndeny all;", 503),
            ("add_header A b\ndeny all;", 503),
            ("denny all;", 503),
            ("deny example.com;", 503),
            ("if (-f $request_filename) { return 403; }", 503),
            ("if ($nothing) { return 403; }", 503),
            ("if ($uri) { deny all; }", 503),
            ("} location /x { return 200;", 503),
            ("set $proxy_upstream_name other-web-80;", 503),
            ("include /etc/passwd;", 503),
            ("proxy_cache_bypass $arg_a\ndeny all;", 503),
            ("auth_request /absent;", 500),
            ("limit_req zone=one;", 503),
            (&doubling, 500),
            (explosive, 500),
            ("proxy_cache one; proxy_cache_valid 1h; add_header A $connection_requests;", 200),
        ];
        for (at, (snippet, _)) in cases.iter().enumerate() {
            lab.ingress(&["/ Prefix web"])
                .host(&format!("{at}.test"))
                .annotations(&[(PATHS, snippet)])
                .apply();
        }
        for (at, (snippet, status)) in cases.iter().enumerate() {
            let request = lab.get(&format!("/{}x1", "a".repeat(200))).host(&format!("{at}.test"));
            assert_eq!(request.status(), *status, "{snippet}");
        }
    });
}

#[test]
fn a_waived_directive_is_skipped_and_the_rest_holds() {
    from_files(|lab| {
        lab.flags(&["--ignore-unsupported=limit_req@shop/main"]);
        allow_snippets(lab, &[("main-snippet", "load_module a.so;")]);
        let snippets = [
            (PATHS, "limit_req zone=one; deny 10.242.7.7;"),
            ("stream-snippet", "server { listen 9; }"),
        ];
        lab.annotate(&snippets);
        lab.ingress(&["/other Prefix web"]).annotations(&snippets).apply();
        assert_eq!(lab.served(["/", "/other"]), ["web", "503"]);
        assert_eq!(lab.get("/").from("10.242.7.7").status(), 403);
        for key in [
            "stream-snippet]: line 1, column 1: server",
            "main-snippet]: line 1, column 1: load_module",
        ] {
            assert!(lab.narthex().line_with(key).contains("UnsupportedDirective"));
        }
    });
}

#[test]
fn a_bad_snippet_in_the_config_map_is_no_outage() {
    from_files(|lab| {
        lab.settings(json!({"location-snippet": "add_header X-Version 1;"}));
        lab.web(&[]);
        assert_eq!(lab.get("/").send().header("X-Version"), Some("1"));
        lab.settings(json!({"location-snippet": "add_header X-Version 2;", "http-snippet": "init_by_lua 'x';"}));
        assert_eq!(lab.get("/").send().header("X-Version"), Some("1"));

        lab.flags(&[]);
        let starting = lab.start("narthex-1", &[]);
        assert!(starting.line_with("init_by_lua").contains("stays unready"));
        assert!(Request::new("/").try_send().is_err());
        drop(starting);
        lab.flags(&["--ignore-unsupported=init_by_lua"]);
        assert_eq!(lab.get("/").send().header("X-Version"), Some("2"));
    });
}

#[test]
fn the_oldest_server_snippet_covers_every_ingress_of_its_host() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let first = lab.web(&[(SERVER, "deny 10.242.7.7; add_header X-From first;")]);
        lab.ingress(&["/b Prefix b"])
            .name("second")
            .annotations(&[(SERVER, "add_header X-From second;")])
            .apply();
        lab.ingress(&["/ Prefix web"]).host("apart.test").apply();
        assert_eq!(lab.get("/b").send().header("X-From"), Some("first"));
        assert_eq!(
            [HOST, "apart.test"].map(|host| lab.get("/b").host(host).from("10.242.7.7").status()),
            [403, 200]
        );
        lab.narthex().line_with("RouteConflict on Ingress shop/second");
        lab.delete(&first);
        assert_eq!(lab.get("/b").from("10.242.7.7").send().header("X-From"), Some("second"));
    });
}

#[test]
fn header_buffers_widen_only_their_own_host() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        lab.web(&[(SERVER, "large_client_header_buffers 4 32k;")]);
        lab.ingress(&["/ Prefix web"]).host("apart.test").apply();
        let status =
            |host, size| lab.get("/").host(host).header("Cookie", &"x".repeat(size)).status();
        assert_eq!([status(HOST, 30_000), status(HOST, 40_000)], [200, 400]);
        assert_eq!([status("apart.test", 8_000), status("apart.test", 9_000)], [200, 400]);
        assert_eq!(lab.get(&"/x".repeat(5_000)).host("apart.test").status(), 414);
        assert!(
            curl(&format!("--http2 -H Cookie:{} https://{HOST}/", "x".repeat(30_000)))
                .contains("xxx")
        );
    });
}

#[test]
fn directives_restate_timeouts_retries_and_logging() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let [pod] = lab.service("web");
        pod.on_request(|call| match call.head.target() {
            "/busy" => call.reply(503, &[], ""),
            "/cookie" => {
                call.reply(302, &["Set-Cookie: a=1; Path=/", "Location: http://pod/in"], "")
            }
            _ => {
                thread::sleep(Duration::from_secs(1));
                call.echo()
            }
        });
        let snippet = r#"
            proxy_read_timeout 100ms; client_body_timeout 100ms; client_max_body_size 2m;
            proxy_next_upstream http_503; proxy_next_upstream_tries 2;
            proxy_cookie_path / "/app; Secure"; proxy_redirect http://pod/ /app/;
            if ($uri = /busy) { access_log off; }"#;
        lab.annotate(&[(PATHS, snippet)]);
        assert_eq!((lab.get("/busy").status(), pod.request_count()), (503, 2));
        assert_eq!(lab.get("/busy").body(vec![0; 3 << 19]).status(), 503);
        assert_eq!(lab.get("/").header("Content-Length", "5").status(), 408);
        let moved = lab.get("/cookie").send();
        assert_eq!(
            (moved.header("Set-Cookie"), moved.redirect()),
            (Some("a=1; Path=/app; Secure"), "302 /app/in".into())
        );
        assert_eq!(lab.get("/slow").status(), 504);
        lab.narthex().line_with("GET /slow");
        assert!(!lab.narthex().log().contains("/busy HTTP"));
    });
}

#[test]
fn a_snippet_names_the_pod_for_tls() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let [pod] = lab.service("web");
        let certificate = Certificate::new("inner.test");
        pod.use_tls(certificate.server_config_for("inner.test"));
        lab.annotate(&[("backend-protocol", "HTTPS")]);
        assert_eq!(lab.get("/").status(), 502);
        lab.annotate(&[
            ("backend-protocol", "HTTPS"),
            (SERVER, "proxy_ssl_name inner.test; proxy_ssl_server_name on;"),
        ]);
        assert_eq!(lab.get("/").status(), 200);
    });
}

#[test]
fn annotations_and_the_log_read_a_snippets_variables() {
    from_files(|lab| {
        let [auth] = lab.service("auth");
        auth.on_request(|call| match call.head.header("X-Zone") {
            Some("blue") => call.reply(200, &[], ""),
            _ => call.reply(401, &["X-Why: expired"], ""),
        });
        let url = format!("http://{}:8080/", auth.ip);
        allow_snippets(
            lab,
            &[
                ("http-snippet", "map $arg_z $zone { default none; b blue; }"),
                ("global-auth-url", &url),
                ("global-auth-snippet", "proxy_set_header X-Zone $zone;"),
                ("log-format-upstream", "zone=$zone own=$own"),
            ],
        );
        lab.annotate(&[(PATHS, "set $own $zone.test;"), ("upstream-vhost", "$own")]);
        assert_eq!(lab.get("/").status(), 401);
        assert_eq!(lab.get("/?z=b").send().seen().header("Host"), Some("blue.test"));
        lab.narthex().line_with("zone=blue own=blue.test");

        let snippet = "auth_request_set $why $upstream_http_x_why; more_set_headers 'X-A: 1';";
        lab.annotate(&[
            (PATHS, snippet),
            ("auth-url", &url),
            ("auth-signin", "https://in.test/?why=$why&rd=x"),
        ]);
        assert_eq!(lab.get("/").send().redirect(), "302 https://in.test/?why=expired&rd=x");
    });
}

#[test]
fn a_break_does_not_skip_the_redirect_to_https() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let snippet = "rewrite ^/a /b break; more_set_headers 'Strict-Transport-Security: max-age=1' \"Policy:\n  a;\n  b\";";
        lab.annotate(&[(PATHS, snippet), ("force-ssl-redirect", "true"), ("enable-cors", "true")]);
        assert_eq!(lab.get("/a").send().redirect(), format!("308 https://{HOST}/a"));
        let response = lab.get("/a").https().send();
        let headers = ["Strict-Transport-Security", "Policy", "Access-Control-Allow-Origin"]
            .map(|name| response.head.all(name));
        assert_eq!(
            (response.seen().target(), headers),
            ("/b", [vec!["max-age=1"], vec!["a; b"], vec!["*"]])
        );
        assert_eq!(lab.get("/a").method("OPTIONS").status(), 204);
    });
}

#[test]
fn a_long_body_is_edited_as_it_streams_and_then_compressed() {
    from_files(|lab| {
        allow_snippets(lab, &[("use-gzip", "true")]);
        let [pod] = lab.service("web");
        pod.on_request(|call| {
            call.reply(200, &["Content-Type: text/html"], "<a href=/old>".repeat(100_000))
        });
        lab.annotate(&[(PATHS, "sub_filter href=/old href=/a/new; sub_filter_once off;")]);
        let wanted = "<a href=/a/new>".repeat(100_000);
        assert!(lab.get("/").send().text() == wanted);
        assert!(curl(&format!("--compressed --http2 https://{HOST}/")) == wanted + "\n2");
    });
}

#[test]
fn directives_set_compression_keep_alive_and_connection_limits() {
    from_files(|lab| {
        allow_snippets(
            lab,
            &[
                ("http-snippet", "limit_conn_zone $server_name zone=host:1m;"),
                ("worker-processes", "1"),
            ],
        );
        let [pod] = lab.service("web");
        pod.on_request(|call| call.reply(200, &["Content-Type: text/csv"], "a,b\n".repeat(10)));
        let snippet = "gzip on; gzip_types text/csv; gzip_min_length 10; keepalive_requests 2; keepalive_timeout 1s;
            limit_conn host 1; limit_conn_status 429;";
        lab.annotate(&[(SERVER, snippet)]);
        let request = lab.get("/").header("Accept-Encoding", "gzip");
        let mut connection = request.connect();
        let heads = [(); 2].map(|()| connection.send(&request));
        assert_eq!(heads[0].header("Content-Encoding"), Some("gzip"));
        assert_eq!(
            heads.each_ref().map(|head| head.header("Connection")),
            [Some("keep-alive"), Some("close")]
        );
        let mut idle = request.begin();
        assert_eq!((idle.response().status, idle.rest()), (200, String::new()));

        let upload = lab.get("/").method("POST").header("Content-Length", "5");
        let mut unfinished = upload.header("Expect", "100-continue").begin();
        assert_eq!(unfinished.line().trim(), "HTTP/1.1 100 Continue");
        assert_eq!(request.status(), 429);
    });
}

#[test]
fn a_snippet_that_is_turned_off_is_dropped_unless_it_guards_or_routes() {
    from_files(|lab| {
        lab.settings(json!({"annotations-risk-level": "Critical", "enable-modsecurity": "true"}));
        let [auth] = lab.service("auth");
        let url = format!("http://{}:8080/", auth.ip);
        let cases = [
            (PATHS, "more_set_headers 'X-From: snippet'; proxy_read_timeout 1s;", "web"),
            (PATHS, "if ($arg_a) { add_header X-From snippet; }", "web"),
            (SERVER, "add_header X-From snippet; set $a 1;", "web"),
            ("auth-snippet", "proxy_read_timeout 1s;", "web"),
            ("stream-snippet", "server { listen 9; }", "web"),
            ("modsecurity-snippet", "SecRuleEngine DetectionOnly", "web"),
            (PATHS, "deny 192.0.2.1;", "503"),
            (PATHS, "if ($arg_a) { return 403; }", "503"),
            (PATHS, "rewrite ^/a /b;", "503"),
            (PATHS, "proxy_set_header X-User '';", "503"),
            (PATHS, "access_by_lua_block { }", "503"),
            (PATHS, "add_header A b\ndeny all;", "503"),
            (SERVER, "location /a { return 200; }", "503"),
            ("auth-snippet", "proxy_set_header X-Role admin;", "503"),
            ("modsecurity-snippet", "SecRuleEngine On", "503"),
        ];
        for (at, (key, snippet, _)) in cases.iter().enumerate() {
            lab.ingress(&["/ Prefix web"])
                .host(&format!("{at}.test"))
                .annotations(&[(key, snippet), ("auth-url", &url)])
                .apply();
        }
        for (at, (_, snippet, wanted)) in cases.iter().enumerate() {
            let response = lab.get("/").host(&format!("{at}.test")).send();
            assert_eq!(
                (&*response.served(), response.header("X-From")),
                (*wanted, None),
                "{snippet}"
            );
        }
    });
}

#[test]
fn a_directive_that_changes_nothing_refuses_nothing() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let cases = [
            (SERVER, "ssl_verify_client off; ssl_verify_depth 2; ssl_reject_handshake off;", "web"),
            (SERVER, "root /var/www; index index.html; autoindex_localtime on;", "web"),
            (
                SERVER,
                "grpc_ssl_ciphers HIGH; grpc_ssl_verify off; grpc_ssl_protocols TLSv1.3;",
                "web",
            ),
            (
                SERVER,
                "fastcgi_busy_buffers_size 8k; uwsgi_read_timeout 1s; lua_code_cache on;",
                "web",
            ),
            (PATHS, "proxy_store off; mirror off; limit_req_dry_run off; auth_digest off;", "web"),
            (PATHS, "fastcgi_param A b; grpc_ssl_certificate a.pem; proxy_ssl_verify on;", "web"),
            (PATHS, "modsecurity on; modsecurity_rules 'SecRuleEngine DetectionOnly';", "web"),
            (PATHS, "modsecurity_rules_file /etc/nginx/modsecurity/modsecurity.conf;", "web"),
            (SERVER, "ssl_verify_client on;", "503"),
            (SERVER, "grpc_ssl_verify on;", "503"),
            (SERVER, "ssl_certificate a.pem\ndeny all;", "503"),
            (PATHS, "index a.html\ndeny all;", "503"),
            (PATHS, "fastcgi_pass a:9000;", "503"),
            (PATHS, "modsecurity_rules 'Include /etc/own.conf';", "503"),
            (PATHS, "modsecurity_rules_file /etc/own.conf;", "503"),
        ];
        for (at, (key, snippet, _)) in cases.iter().enumerate() {
            let ingress = lab.ingress(&["/ Prefix web"]).host(&format!("{at}.test"));
            ingress.annotations(&[(key, snippet)]).apply();
        }
        for (at, (_, snippet, wanted)) in cases.iter().enumerate() {
            assert_eq!(
                lab.get("/").host(&format!("{at}.test")).send().served(),
                *wanted,
                "{snippet}"
            );
        }
    });
}
