//! Logs, metrics and traces.

use std::fs;
use std::net::UdpSocket;
use std::time::Duration;

use crate::lab::*;

#[test]
fn the_access_log_follows_its_format_and_escapes_what_clients_send() {
    from_files(|lab| {
        let format = r#"{"agent": "$http_user_agent", "ingress": "$namespace/$ingress_name", "uri": "$uri"}"#;
        lab.settings(json!({"log-format-upstream": format, "log-format-escape-json": "true"}));
        lab.annotate(&[]);
        lab.ingress(&["/quiet Prefix web"]).annotations(&[("enable-access-log", "false")]).apply();
        let mut connection = lab.get("/").connect();
        connection.send(&Request::new("/quiet"));
        connection.send(&Request::new("/loud").header("User-Agent", r#"a"b\"#));
        let line: Value = serde_json::from_str(&lab.narthex().line_with("/loud")).unwrap();
        assert_eq!(line, json!({"agent": r#"a"b\"#, "ingress": "shop/main", "uri": "/loud"}));
        assert!(!lab.narthex().log().contains("/quiet"));
    });
}

#[test]
fn header_variables_find_underscores_and_the_length() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| call.reply(200, &[], "four"));
        lab.web(&[]);
        let format = "$uri $http_user_id $sent_http_content_length";
        lab.settings(
            json!({"log-format-upstream": format, "enable-underscores-in-headers": "true"}),
        );
        lab.get("/logged").header("user_id", "7").send();
        assert_eq!(lab.narthex().line_with("/logged"), "/logged 7 4");
    });
}

#[test]
fn the_access_log_can_go_to_a_file_or_to_syslog() {
    from_files(|lab| {
        lab.web(&[]);
        let file = lab.file("access.log");
        lab.settings(json!({"access-log-path": file}));
        assert_eq!(lab.served(["/filed"]), ["web"]);
        eventually("the line is in the file", || {
            fs::read_to_string(&file).is_ok_and(|log| log.contains("/filed"))
        });

        let syslog = UdpSocket::bind((CLIENT, 514)).unwrap();
        lab.settings(json!({"enable-syslog": "true", "syslog-host": CLIENT}));
        assert_eq!(lab.served(["/sent"]), ["web"]);
        eventually("the line has come", || {
            let mut datagram = [0; 1024];
            let length = syslog.recv(&mut datagram).unwrap();
            str::from_utf8(&datagram[..length]).unwrap().contains("/sent")
        });
    });
}

#[test]
fn series_count_requests_and_leave_with_their_ingress() {
    in_cluster(|lab| {
        lab.flags(&["--enable-metrics"]);
        let ingress = lab.annotate(&[]);
        assert_eq!(lab.served(["/a", "/b"]), ["web", "web"]);
        let series = |name: &str| {
            let page = lab.get("/metrics").port(10254).send();
            let mut lines = page.text().lines().filter(|line| line.contains(r#"ingress="main""#));
            lines
                .find(|line| line.starts_with(&format!("nginx_ingress_controller_{name}{{")))
                .map(str::to_owned)
        };
        eventually("both are counted", || {
            series("requests").is_some_and(|line| line.ends_with("} 2"))
        });
        let line = series("request_duration_seconds_bucket").unwrap();
        for label in [r#"host="shop.test""#, r#"status="200""#, r#"service="web""#, r#"le="0.005""#]
        {
            assert!(line.contains(label), "{line}");
        }
        lab.delete(&ingress);
        becomes(None::<String>, || series("requests"));
    });
}

#[test]
fn a_request_becomes_a_span_of_its_trace() {
    from_files(|lab| {
        let ip = Pod::next_ip();
        let trace = "ab".repeat(16);
        let spans = collector(&ip, &[]);
        lab.settings(json!({"otlp-collector-host": ip, "worker-processes": "1"}));
        for trusted in [true, false] {
            lab.annotate(&[
                ("enable-opentelemetry", "true"),
                ("opentelemetry-operation-name", "shop"),
                ("opentelemetry-trust-incoming-span", &trusted.to_string()),
            ]);
            let parent = format!("00-{trace}-{}-01", "cd".repeat(8));
            let seen = lab.get("/").header("traceparent", &parent).send().seen();
            assert_ne!(seen.header("traceparent"), Some(&*parent));
            assert_eq!(seen.header("traceparent").unwrap().contains(&trace), trusted);
            let span = spans.recv_timeout(Duration::from_secs(30)).unwrap();
            assert_eq!((&*span.name, span.trace_id == [0xab; 16]), ("shop", trusted));
        }
    });
}

#[test]
fn spans_are_sent_again_to_a_busy_sidecar_and_reported_if_it_refuses_them() {
    const UNAVAILABLE: u16 = 14;
    const INVALID_ARGUMENT: u16 = 3;
    from_files(|lab| {
        let spans = collector("127.0.0.1", &[UNAVAILABLE, INVALID_ARGUMENT]);
        lab.settings(json!({"otlp-collector-host": "localhost", "worker-processes": "1"}));
        lab.annotate(&[("enable-opentelemetry", "true")]);
        lab.get("/").send();
        let [first, second] =
            [(); 2].map(|()| spans.recv_timeout(Duration::from_secs(30)).unwrap());
        assert_eq!(first, second);
        lab.narthex().line_with(
            "dropped 1 spans, as the collector at localhost answered with gRPC status 3",
        );
    });
}
