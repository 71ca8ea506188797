//! Bodies in both directions, from quick peers and slow ones.

use std::sync::Mutex;
use std::sync::mpsc::channel;

use super::*;

const FORM: &str = "application/x-www-form-urlencoded";
const LEAK: &str = r#"SecRule RESPONSE_BODY "@contains secret" "id:4,phase:4,deny,status:502""#;

fn post(lab: &Lab, content_type: &str, body: impl Into<Vec<u8>>) -> Request {
    lab.get("/").header("Content-Type", content_type).body(body)
}

fn chunked(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n0\r\n\r\n", text.len())
}

#[test]
fn a_body_is_inspected_before_the_pod_gets_any_of_it_and_then_arrives_whole() {
    from_files(|lab| {
        configure(lab, &[]);
        let [pod] = lab.service("web");
        for buffering in ["on", "off"] {
            enforce(lab, DENY, &[("proxy-request-buffering", buffering)]);
            // The larger one goes to disk, and is inspected on another thread.
            for size in [10, 600_000] {
                let harmless = format!("a={}", "x".repeat(size));
                assert_eq!(post(lab, FORM, &*harmless).send().seen().body, harmless.as_bytes());
                let seen = pod.request_count();
                let evil = format!("{harmless}&b=evil");
                assert_eq!(post(lab, FORM, &*evil).status(), 403);
                assert_eq!(
                    Request::new("/").header("Content-Type", FORM).chunked(chunked(&evil)).status(),
                    403
                );
                assert_eq!(pod.request_count(), seen);
            }
        }
        lab.ingress(&["/ Prefix web"]).host("other.test").apply();
        lab.narthex();
        let over_http2 = |data| {
            curl(&format!(
                "--http2 -o /dev/null -w %{{http_code}}/%{{http_version}} -d {data} https://{HOST}/"
            ))
        };
        assert_eq!([over_http2("a=good"), over_http2("a=evil")], ["200/2", "403/2"]);
    });
}

#[test]
fn a_body_that_cannot_be_read_whole_passes_only_if_the_settings_say_so() {
    from_files(|lab| {
        configure(lab, &[]);
        let padded = format!("a={}&b=evil", "x".repeat(200));
        let framed = || lab.get("/").header("Content-Type", FORM).chunked(chunked(&padded));
        let broken = || post(lab, "multipart/form-data; boundary=b", "--b\r\nevil");

        enforce(lab, &format!("{DENY}\nSecRequestBodyLimit 100"), &[]);
        assert_eq!(
            [post(lab, FORM, &*padded).status(), framed().status(), broken().status()],
            [403, 403, 400]
        );
        lab.narthex().line_with("the body is over SecRequestBodyLimit");

        enforce(
            lab,
            &format!("{DENY}\nSecRequestBodyLimit 100\nSecRequestBodyLimitAction ProcessPartial"),
            &[],
        );
        assert_eq!(framed().send().seen().body, padded.as_bytes());
        assert_eq!(post(lab, FORM, format!("b=evil&{padded}")).status(), 403);

        enforce(lab, DENY, &[("proxy-body-size", "100")]);
        assert_eq!([post(lab, FORM, &*padded).status(), framed().status()], [413, 413]);

        enforce(lab, &format!("{STOCK}\nSecRuleRemoveById 200002 200003"), &[]);
        assert_eq!(broken().status(), 200);
    });
}

#[test]
fn a_firewall_that_only_detects_holds_up_no_stream() {
    from_files(|lab| {
        configure(lab, &[]);
        let [pod] = lab.service("web");
        pod.on_request(|call| {
            call.write(
                "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 12\r\n\r\nfirst\n",
            )?;
            call.copy_body(&mut std::io::sink())?;
            call.write("secret")
        });
        let rules = format!("{STOCK}\n{LEAK}");
        lab.annotate(&[ENABLE, (SNIPPET, &rules), ("proxy-request-buffering", "off")]);
        let mut connection =
            lab.get("/").header("Connection", "close").chunked("1\r\na\r\n").begin();
        assert_eq!((connection.head().status, connection.line()), (200, "first\n".into()));
        connection.write("0\r\n\r\n");
        assert_eq!(connection.rest(), "secret");
        becomes([vec![4]], || Vec::from_iter(audited(lab).iter().map(rule_ids)));
    });
}

#[test]
fn a_prompt_response_is_withheld_and_a_slow_one_cut_short() {
    from_files(|lab| {
        configure(lab, &[]);
        let [pod] = lab.service("web");
        let (go_on, told) = channel();
        let told = Mutex::new(told);
        pod.on_request(move |call| match call.head.target() {
            "/slow" => {
                call.write("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 12\r\n\r\nfirst\n")?;
                told.lock().unwrap().recv().unwrap();
                call.write("secret")
            }
            "/header" => call.reply(200, &["X-Debug: 1"], ""),
            "/image" => call.reply(200, &["Content-Type: image/png"], "secret"),
            "/long" => call.reply(200, &["Content-Type: text/html"], "x".repeat(600_000) + "secret"),
            _ => call.reply(200, &["Content-Type: text/HTML; charset=utf-8"], call.head.line.clone()),
        });
        let by_header =
            r#"SecRule &RESPONSE_HEADERS:X-Debug "@gt 0" "id:3,phase:3,deny,status:500""#;
        enforce(lab, &format!("{STOCK}\n{LEAK}\n{by_header}"), &[]);
        assert_eq!(
            lab.served(["/plain", "/secret", "/header", "/image"]),
            ["web", "502", "500", "web"]
        );
        assert_eq!(lab.get("/long").send().body.len(), 600_006);
        assert_eq!(lab.get("/secret").method("HEAD").status(), 200);

        let mut connection = lab.get("/slow").begin();
        assert_eq!((connection.head().status, connection.line()), (200, "first\n".into()));
        go_on.send(()).unwrap();
        assert_eq!(connection.rest(), "");
        assert!(lab.narthex().line_with("path=\"/slow\"").contains("firewall_blocked"));
    });
}

#[test]
fn endless_work_is_ended_and_keeps_no_other_client_waiting() {
    from_files(|lab| {
        configure(lab, &[("worker-processes", "1")]);
        // Each argument takes just under the limit for one match.
        enforce(lab, r#"SecRule ARGS "@rx ^(a|aa)+\1(?!a)$" "id:1,phase:2,deny""#, &[]);
        lab.ingress(&["/ Prefix web"]).host("other.test").apply();
        let mut costly = post(lab, FORM, format!("a={}!&", "a".repeat(22)).repeat(30_000)).begin();
        let mut answered = 0;
        while !lab.narthex().log().contains("the rules take too long") {
            assert_eq!(lab.get("/").host("other.test").status(), 200);
            answered += 1;
        }
        assert!(answered > 20, "{answered}");
        assert_eq!(costly.response().status, 403);
    });
}
