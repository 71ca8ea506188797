//! Every error of narthex's own has a reason, in the log, in a variable and in a counter.

use std::io::Read;
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use super::*;

type Annotations<'a> = &'a [(&'a str, &'a str)];

/// The line of narthex's own log about the request for this path.
#[track_caller]
fn line_of(lab: &Lab, path: &str) -> String {
    lab.narthex().line_with(&format!("path=\"{path}\""))
}

fn snippets_allowed() -> Value {
    json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
}

#[test]
fn each_refusal_and_failure_names_its_reason_and_its_setting() {
    from_files(|lab| {
        let mut settings = snippets_allowed();
        settings["log-format-upstream"] = json!("seen $request_uri $status $narthex_reason.");
        settings["block-user-agents"] = json!("rogue");
        lab.settings(settings);
        lab.secret("users", json!({"auth": "ann:{PLAIN}right"}));
        lab.service::<1>("dead")[0].kill();
        lab.service::<1>("rude")[0].on_request(|_| Err(std::io::ErrorKind::Other.into()));
        lab.service::<1>("garbled")[0].on_request(|call| call.write("HTTP/1.1 2\0\r\n\r\n"));
        lab.service::<1>("short")[0].on_request(|call| {
            call.write("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")?;
            Err(std::io::ErrorKind::Other.into())
        });
        lab.service::<1>("slow")[0].on_request(|call| {
            sleep(Duration::from_secs(3));
            call.echo()
        });
        lab.service_of("empty", &[]);
        let [judge] = lab.service("judge");
        judge.on_request(|call| call.reply(call.head.target()[1..].parse().unwrap(), &[], ""));
        let [denies, redirects] = [403, 302].map(|code| format!("http://{}:8080/{code}", judge.ip));
        let basic = [("auth-type", "basic"), ("auth-secret", "users")];
        let snippet = |text| [("configuration-snippet", text)];
        let cases: &[(&str, &str, Annotations, u16, &str)] = &[
            (
                "body_too_large",
                "web",
                &[("proxy-body-size", "1k")],
                413,
                "/proxy-body-size of Ingress",
            ),
            (
                "client_not_allowed",
                "web",
                &[("allowlist-source-range", "192.0.2.0/24")],
                403,
                "/allowlist-source-range",
            ),
            (
                "rate_limited",
                "web",
                &[("limit-rps", "9"), ("limit-rpm", "1"), ("limit-burst-multiplier", "1")],
                503,
                "/limit-rpm",
            ),
            ("credentials_missing", "web", &basic, 401, "/auth-secret"),
            ("auth_server_denied", "web", &[("auth-url", &denies)], 403, "/auth-url"),
            ("auth_server_failed", "web", &[("auth-url", &redirects)], 500, "answered 302"),
            ("route_refused", "web", &[("auth-type", "basic")], 503, "ingress=\"shop/"),
            (
                "fixed_response",
                "web",
                &snippet("set $a 1;\nreturn 410;"),
                410,
                "return on line 2 of",
            ),
            ("rewrite_loop", "web", &snippet("rewrite ^ /rewrite_loop last;"), 500, "host="),
            ("no_endpoints", "empty", &[], 503, "service=\"empty\""),
            ("backend_refused_connection", "dead", &[], 502, "pod=\"10.244."),
            ("backend_closed", "rude", &[], 502, "pod=\"10.244."),
            ("backend_response_invalid", "garbled", &[], 502, "pod=\"10.244."),
            ("backend_timeout", "slow", &[("proxy-read-timeout", "1")], 504, "no response in time"),
            ("response_cut_short", "short", &[], 200, "pod=\"10.244."),
        ];
        for (reason, service, annotations, ..) in cases {
            lab.ingress(&[&format!("/{reason} Prefix {service}")]).annotations(annotations).apply();
        }
        lab.ingress(&["/fine Prefix web"]).apply();

        for (reason, _, _, status, detail) in cases {
            let request = lab.get(&format!("/{reason}")).method("POST").body([b'x'; 2000]);
            let tries = if *reason == "rate_limited" { 3 } else { 1 };
            for response in (0..tries).flat_map(|_| request.try_send()) {
                assert!(!response.text().contains(reason) || response.status == 200);
            }
            lab.narthex().line_with(&format!("seen /{reason} {status} {reason}."));
            let expected =
                format!("reason=\"{reason}\" status={status} method=\"POST\" host=\"{HOST}\"");
            let client = format!("client=\"{CLIENT}\"");
            assert_has(
                &line_of(lab, &format!("/{reason}")),
                &[&expected, &client, "request_id=", detail],
            );
        }

        for (request, reason) in [
            (lab.get("/nowhere"), "no_route"),
            (lab.get("/fine/a").header("User-Agent", "rogue"), "header_blocked"),
            (lab.get("/fine/b").method("TRACE"), "method_not_allowed"),
            (lab.get("/fine/c").host("a b"), "invalid_host"),
            (lab.get("/fine/%zz"), "invalid_path"),
            (lab.get("/fine/d").header("Cookie", &"x".repeat(40_000)), "head_too_large"),
            (lab.get("/fine/e").header("Content-Length", "one"), "malformed_request"),
            (lab.get("/fine/f").port(443), "plain_http_on_tls_port"),
            (
                lab.get("/credentials_missing/g").header("Authorization", "Basic YW5uOm5v"),
                "credentials_invalid",
            ),
        ] {
            let bytes = String::from_utf8(request.bytes()).unwrap();
            assert!(request.status() >= 400);
            let line = line_of(lab, bytes.split(' ').nth(1).unwrap());
            assert_has(&line, &[&format!("reason=\"{reason}\"")]);
        }
        assert_eq!(lab.get("/fine").status(), 200);
        lab.narthex().line_with("seen /fine 200 -.");
        assert!(!lab.narthex().log().contains("path=\"/fine\""));
    });
}

#[test]
fn an_error_page_hides_no_reason_and_no_response_shows_one() {
    from_files(|lab| {
        lab.settings(snippets_allowed());
        lab.service::<1>("dead")[0].kill();
        lab.service::<1>("sorry");
        let leak = "more_set_headers 'X-Why: [$narthex_reason]';";
        lab.ingress(&["/paged Prefix dead"])
            .annotations(&[("custom-http-errors", "502"), ("default-backend", "sorry")])
            .apply();
        lab.ingress(&["/bare Prefix dead"]).annotations(&[("configuration-snippet", leak)]).apply();
        assert_eq!(lab.served(["/paged"]), ["sorry"]);
        assert_has(&line_of(lab, "/paged"), &["backend_refused_connection"]);
        assert_eq!(lab.get("/bare").send().header("x-why"), Some("[]"));
    });
}

#[test]
fn a_request_that_another_pod_saves_has_a_line_and_no_reason() {
    from_files(|lab| {
        let [_, dead] = lab.service("web");
        dead.kill();
        lab.web(&[]);
        (0..2).for_each(|_| assert_eq!(lab.get("/saved").status(), 200));
        let line = line_of(lab, "/saved");
        assert_has(&line, &["An attempt failed", &format!("attempts=\"{}:8080", dead.ip)]);
        assert!(!line.contains("reason="), "{line}");
    });
}

#[test]
fn a_failed_handshake_has_a_reason_and_an_unused_connection_has_none() {
    with_tools(|lab| {
        lab.settings(json!({"ssl-protocols": "TLSv1.3", "ssl-reject-handshake": "true"}));
        lab.ingress(&["/ Prefix web"]).tls(&Certificate::new(HOST)).apply();
        lab.narthex();
        drop(TcpStream::connect((NODE, 443)).unwrap());
        for (host, flags, reason) in [
            (HOST, "--tls-max 1.2", "tls_incompatible"),
            (HOST, "--no-insecure", "tls_certificate_rejected"),
            ("other.test", "--tlsv1.3", "tls_unknown_name"),
        ] {
            try_curl(&format!("{flags} --connect-to ::{NODE}: https://{host}/")).unwrap_err();
            let line = lab.narthex().line_with(&format!("reason=\"{reason}\""));
            assert_has(&line, &[&format!("host=\"{host}\""), "client="]);
        }
        assert_eq!(lab.narthex().log().matches("reason=").count(), 3, "{}", lab.narthex().log());
    });
}

#[test]
fn a_flood_is_counted_whole_and_logged_in_part() {
    in_cluster(|lab| {
        lab.annotate(&[("allowlist-source-range", "192.0.2.0/24")]);
        lab.service::<1>("dead")[0].kill();
        lab.ingress(&["/dead Prefix dead"]).apply();
        assert_eq!(lab.get("/dead").header("X-Request-ID", "needle").status(), 502);
        let request = lab.get("/flood");
        let mut connection = request.connect();
        (0..900).for_each(|_| assert_eq!(connection.send(&request).status, 403));

        let counted = |log: &str| {
            let left_out = log
                .split("left_out=")
                .skip(1)
                .map(|rest| rest.lines().next().unwrap().parse::<usize>().unwrap());
            log.matches("path=\"/flood\"").count() + left_out.sum::<usize>()
        };
        becomes(900, || counted(&lab.narthex().log()));
        assert!(lab.narthex().log().matches("path=\"/flood\"").count() < 200);
        let series = r#"narthex_failures_total{reason="client_not_allowed",kind="Ingress",namespace="shop",name="main"} 900"#;
        assert_has(lab.get("/metrics").port(10254).send().text(), &[series]);

        let kept = |filter| status_json(lab, &format!("q={filter}"))["failures"].take();
        assert_eq!(kept("client_not_allowed")["total"], 200);
        assert_eq!(kept("needle")["items"][0]["reason"], "backend_refused_connection");
    });
}

#[test]
fn the_log_can_be_json_and_has_neither_credentials_nor_queries() {
    from_files(|lab| {
        lab.flags(&["--log-format=json"]);
        lab.settings(json!({"disable-access-log": "true"}));
        lab.service::<1>("web")[0].kill();
        lab.web(&[]);
        let id = "\"} reason=\"forged\" \\n";
        let request =
            lab.get("/a\"%0A;jsessionid=hunter1?token=hunter2").header("X-Request-ID", id);
        assert_eq!(
            request
                .header("Authorization", "Bearer hunter3")
                .header("Cookie", "s=hunter4")
                .status(),
            502
        );
        let mut garbled = TcpStream::connect((NODE, 80)).unwrap();
        garbled.write_all(b"GET http://ann:hunter5@a.test/?hunter6 HTTP/9\r\n\r\n").unwrap();
        garbled.read_to_end(&mut Vec::new()).unwrap();
        // Two workers may have written them, in either order.
        lab.narthex().line_with("malformed_request");
        lab.narthex().line_with("backend_refused_connection");

        let log = lab.narthex().log();
        let lines = Vec::from_iter(
            log.lines().map(|line| serde_json::from_str::<Value>(line).expect(line)),
        );
        let line = lines.iter().find(|line| line["status"] == 502).unwrap();
        assert_eq!([&line["level"], &line["path"], &line["request_id"]], ["WARN", "/a\"%0A", id]);
        assert_eq!(line["reason"], "backend_refused_connection");
        let status = status_json(lab, "").to_string();
        assert!(!log.contains("hunter") && !status.contains("hunter"), "{log}\n{status}");
    });
}

#[test]
fn a_tcp_services_failure_has_a_reason() {
    from_files(|lab| {
        lab.flags(&["--tcp-services-configmap=edge/tcp"]);
        lab.service::<1>("web")[0].kill();
        lab.config_map("edge/tcp", json!({"9000": "shop/web:80"}));
        assert!(lab.get("/").port(9000).try_send().is_err());
        let line = lab.narthex().line_with("reason=\"backend_refused_connection\"");
        assert_has(&line, &[&format!("client=\"{CLIENT}\""), "pod=\"10.244."]);
    });
}
