//! What HTTP/1 clients and pods see.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, Barrier};
use std::thread::sleep;
use std::time::Duration;

use tungstenite::protocol::{Message, Role, WebSocket};

use crate::lab::*;

#[test]
fn forwarding_headers_are_set_and_cannot_be_forged() {
    from_files(|lab| {
        lab.web(&[]);
        let mut request = lab.get("/").host("shop.test:8080");
        for name in [
            "X-Forwarded-For",
            "x-real-ip",
            "X-Forwarded-Proto",
            "X_Real_IP",
            "Proxy",
            "Keep-Alive",
            "TE",
        ] {
            request = request.header(name, "forged");
        }
        let mut fields = request.header("Connection", "X-Real-IP").send().seen().head.fields;
        assert_eq!(fields.remove(1).1.len(), 32, "X-Request-ID");
        let lines: Vec<_> = fields.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let wanted = [
            "Host: shop.test:8080",
            "X-Real-IP: 10.242.0.1",
            "X-Forwarded-For: 10.242.0.1",
            "X-Forwarded-Host: shop.test:8080",
            "X-Forwarded-Port: 80",
            "X-Forwarded-Proto: http",
            "X-Forwarded-Scheme: http",
            "X-Scheme: http",
            "X-Original-Forwarded-For: forged",
        ];
        assert_eq!(lines, wanted);
        let seen = lab.get("/").https().header("X-Request-ID", "mine").send().seen();
        let values =
            ["X-Request-ID", "X-Forwarded-Proto", "X-Forwarded-Port"].map(|name| seen.header(name));
        assert_eq!(values, [Some("mine"), Some("https"), Some("443")]);
    });
}

#[test]
fn header_names_keep_their_case_and_order_both_ways() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        let headers = [
            "Server: app",
            "x-LOUD: 1",
            "Set-Cookie: a=1",
            "set-cookie: b=2",
            "X-Accel-Expires: 0",
        ];
        pod.on_request(move |call| call.reply(200, &headers, ""));
        lab.web(&[]);
        let response = lab.get("/").header("SOAPAction", "a").header("x-quiet", "").send();
        assert!(pod.requests()[0].names().ends_with(&["SOAPAction", "x-quiet"]));
        assert_eq!(response.head.line, "HTTP/1.1 200 Any");
        let names = [
            "Date",
            "Connection",
            "Content-Length",
            "x-LOUD",
            "Set-Cookie",
            "set-cookie",
            "X-Service",
            "X-Pod",
        ];
        assert_eq!(response.head.names(), names);
    });
}

#[test]
fn malformed_and_ambiguous_requests_never_reach_a_pod() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        lab.web(&[]);
        let post = |fields: &str, body: &str| {
            format!("POST / HTTP/1.1\r\nHost: {HOST}\r\n{fields}\r\n\r\n{body}")
        };
        let chunked = |body| post("Transfer-Encoding: chunked", body);
        let end = "0\r\n\r\n";
        for (status, bytes) in [
            (400, post("Content-Length: 5\r\nTransfer-Encoding: chunked", end)),
            (400, post("Content-Length: 5\r\nContent-Length: 5", end)),
            (400, post("Content-Length: +5", end)),
            (400, post("Content-Length: 5, 5", end)),
            (400, post("Content-Length: 99999999999999999999", end)),
            (400, post("Transfer-Encoding: gzip, chunked", end)),
            (400, post("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked", end)),
            (400, post("Transfer-Encoding : chunked", end)),
            (400, post("X-A: 1\r\n folded", "")),
            (400, post("X-A: 1\rX-B: 2", "")),
            (400, post("X-A: \0", "")),
            (400, post("Host: other.test", "")),
            (400, post("Authorization: a\r\nAuthorization: b", "")),
            (400, post(&format!("X-Big: {}", "x".repeat(8200)), "")),
            (400, post(&vec!["X-Many: 1"; 4000].join("\r\n"), "")),
            (400, chunked("1\nx\r\n0\r\n\r\n")),
            (400, chunked("1\r\nxy\r\n0\r\n\r\n")),
            (400, chunked("1;a\rb\r\nx\r\n0\r\n\r\n")),
            (400, chunked("0x1\r\nx\r\n0\r\n\r\n")),
            (400, chunked("10000000000000001\r\nx\r\n0\r\n\r\n")),
            (400, chunked(end).replace("HTTP/1.1", "HTTP/1.0")),
            (400, "GET / HTTP/1.1\r\n\r\n".into()),
            (400, format!("GET /a b HTTP/1.1\r\nHost: {HOST}\r\n\r\n")),
            (400, format!("OPTIONS * HTTP/1.1\r\nHost: {HOST}\r\n\r\n")),
            (400, "\x16\x03\x01".into()),
            (405, format!("TRACE / HTTP/1.1\r\nHost: {HOST}\r\n\r\n")),
            (405, format!("CONNECT {HOST}:80 HTTP/1.1\r\nHost: {HOST}\r\n\r\n")),
            (414, format!("GET /{} HTTP/1.1\r\nHost: {HOST}\r\n\r\n", "a".repeat(8200))),
        ] {
            let mut connection = lab.get("/").connect();
            connection.write(&bytes);
            assert_eq!(connection.response().status, status, "{bytes:.200?}");
            if status != 405 {
                connection.write(Request::new("/smuggled").bytes());
                assert_eq!(connection.rest(), "", "{bytes:.200?}");
            }
        }
        assert_eq!(lab.get("/").port(443).status(), 400);
        assert_eq!(pod.requests().len(), 0);
    });
}

#[test]
fn an_absolute_target_names_the_host_for_rules_and_pod_alike() {
    from_files(|lab| {
        lab.web(&[]);
        let seen = lab.get("http://shop.test?a=1").host("other.test").send().seen();
        assert_eq!((seen.target(), seen.header("Host")), ("/?a=1", Some(HOST)));
    });
}

#[test]
fn pipelined_requests_are_answered_in_order_and_unread_bodies_skipped() {
    from_files(|lab| {
        lab.ingress(&["/a Prefix web"]).apply();
        let smuggled = Request::new("/a/smuggled").bytes();
        let requests = [
            lab.get("/a/1").body("one"),
            lab.get("/none").body(smuggled),
            lab.get("/a/3").chunked("1\r\nx\r\n0\r\n\r\n"),
        ];
        let mut connection = requests[0].connect();
        connection.write(requests.map(|request| request.bytes()).concat());
        assert_eq!(connection.response().seen().body, b"one");
        assert_eq!(connection.response().status, 404);
        assert_eq!(connection.response().seen().target(), "/a/3");
    });
}

#[test]
fn every_kind_of_response_framing_is_passed_on() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| match call.head.target() {
            "/chunked" => call.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\na\r\n1\r\nb\r\n0\r\nSum: 2\r\n\r\n"),
            "/closed" => call.write("HTTP/1.0 200 OK\r\n\r\nab").and(Err(io::ErrorKind::Other.into())),
            "/hints" => call.write("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab"),
            "/cached" => call.write("HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"),
            "/both" => call.write("HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
            "/switch" => call.write("HTTP/1.1 101 Switching Protocols\r\n\r\n"),
            "/extra" => call.write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nabHTTP/1.1 200 OK\r\n\r\nforged"),
            _ => call.reply(200, &[], "ab"),
        });
        lab.web(&[]);
        let mut connection = lab.get("/").connect();
        for target in ["/chunked", "/closed", "/hints", "/extra", "/"] {
            assert_eq!(connection.send(&Request::new(target)).text(), "ab", "{target}");
        }
        assert_eq!(
            connection.send(&Request::new("/").method("HEAD")).header("Content-Length"),
            Some("2")
        );
        let statuses = ["/cached", "/both", "/switch"]
            .map(|target| connection.send(&Request::new(target)).status);
        assert_eq!(statuses, [304, 502, 502]);
        connection.write(format!("GET /chunked HTTP/1.0\r\nHost: {HOST}\r\n\r\n"));
        assert!(connection.rest().ends_with("\r\n\r\nab"));
    });
}

#[test]
fn a_response_that_is_cut_short_does_not_look_complete() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| {
            call.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")?;
            Err(io::ErrorKind::Other.into())
        });
        lab.web(&[]);
        assert!(lab.get("/").begin().rest().ends_with("half\r\n"));
    });
}

#[test]
fn bodies_over_the_limit_get_413_declared_or_not() {
    from_files(|lab| {
        lab.web(&[]);
        lab.ingress(&["/small Prefix web"])
            .annotations(&[("proxy-body-size", "1k"), ("proxy-request-buffering", "off")])
            .apply();
        let chunks = |size: usize| format!("{size:x}\r\n{}\r\n0\r\n\r\n", "x".repeat(size));
        for (target, limit) in [("/", 1 << 20), ("/small", 1 << 10)] {
            assert_eq!(
                [limit, limit + 1].map(|size| lab.get(target).body(vec![b'x'; size]).status()),
                [200, 413]
            );
            assert_eq!(
                [limit, limit + 1].map(|size| lab.get(target).chunked(chunks(size)).status()),
                [200, 413]
            );
        }
        assert_eq!(
            lab.get("/").chunked(chunks(2)).send().seen().header("Content-Length"),
            Some("2")
        );
        assert_eq!(
            lab.get("/small").chunked(chunks(2)).send().seen().header("Transfer-Encoding"),
            Some("chunked")
        );
    });
}

#[test]
fn a_client_is_told_to_continue_only_if_its_body_is_wanted() {
    from_files(|lab| {
        lab.web(&[]);
        let expecting = |length| {
            lab.get("/")
                .method("PUT")
                .header("Expect", "100-continue")
                .header("Content-Length", length)
        };
        let mut connection = expecting("2").begin();
        assert_eq!(connection.response().status, 100);
        connection.write("ab");
        assert_eq!(connection.response().seen().body, b"ab");
        assert_eq!(expecting("2000000").status(), 413);
    });
}

#[test]
fn a_pod_may_answer_before_it_has_the_body() {
    from_files(|lab| {
        lab.service::<1>("web")[0]
            .on_request(|call| call.answer(403, &[], b"no").and(Err(io::ErrorKind::Other.into())));
        lab.web(&[("proxy-request-buffering", "off")]);
        let response = lab.get("/").chunked("4\r\nmore\r\n").send();
        assert_eq!((response.status, response.header("Connection")), (403, Some("close")));
    });
}

#[test]
fn bodies_of_any_size_pass_in_bounded_memory() {
    const SIZE: u64 = 256 << 20;
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| {
            // While this side does not read, the other must be held up and not buffered.
            sleep(Duration::from_millis(500));
            let size = call.copy_body(&mut io::sink())?;
            call.write(format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n"))?;
            io::copy(&mut io::repeat(0).take(size), call.stream.get_mut()).map(drop)
        });
        for mode in ["on", "off"] {
            let annotations = [("proxy-body-size", "0"), ("proxy-request-buffering", mode)];
            lab.ingress(&[&format!("/{mode} Prefix web")]).annotations(&annotations).apply();
        }
        let before = lab.narthex().statistic("VmHWM");
        for target in ["/on", "/off"] {
            let mut connection =
                lab.get(target).method("PUT").header("Content-Length", &SIZE.to_string()).begin();
            io::copy(&mut io::repeat(0).take(SIZE), connection.stream.get_mut()).unwrap();
            assert_eq!(connection.head().status, 200);
            sleep(Duration::from_millis(500));
            assert_eq!(io::copy(&mut connection.stream.take(SIZE), &mut io::sink()).unwrap(), SIZE);
        }
        let grown_kib = lab.narthex().statistic("VmHWM") - before;
        assert!(grown_kib < 64 << 10, "{grown_kib} KiB");
    });
}

#[test]
fn server_sent_events_arrive_one_by_one_and_end_when_the_client_leaves() {
    from_files(|lab| {
        let turn = Arc::new(Barrier::new(2));
        let pods_turn = turn.clone();
        lab.service::<1>("web")[0].on_request(move |call| {
            call.write("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")?;
            for event in ["data: 1\n", "data: 2\n"] {
                pods_turn.wait();
                call.write(event)?;
            }
            assert!(call.stream.fill_buf()?.is_empty());
            pods_turn.wait();
            Ok(())
        });
        lab.web(&[("proxy-read-timeout", "3600")]);
        let mut connection = lab.get("/").begin();
        assert_eq!(connection.head().status, 200);
        for event in ["data: 1\n", "data: 2\n"] {
            turn.wait();
            assert_eq!([(); 3].map(|()| connection.line()), ["8\r\n", event, "\r\n"]);
        }
        drop(connection);
        turn.wait();
    });
}

#[test]
fn websockets_pass_and_stay_open_while_either_side_talks() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| {
            let key = call.head.header("Sec-WebSocket-Key").unwrap();
            let accept = tungstenite::handshake::derive_accept_key(key.as_bytes());
            assert_eq!(call.head.header("Connection"), Some("upgrade"));
            call.write(format!(
                "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {accept}\r\n\r\n"
            ))?;
            let mut socket = WebSocket::from_raw_socket(call.stream.get_mut(), Role::Server, None);
            loop {
                if let message @ Message::Binary(_) = socket.read().map_err(io::Error::other)? {
                    socket.send(message).map_err(io::Error::other)?;
                }
            }
        });
        lab.web(&[("proxy-read-timeout", "1")]);
        let stream = lab.get("/").https().connect().stream.into_inner();
        let (mut socket, _) =
            tungstenite::client("ws://shop.test/chat", stream).map_err(|e| e.to_string()).unwrap();
        for _ in 0..6 {
            socket.send(Message::text("unanswered")).unwrap();
            sleep(Duration::from_millis(300));
        }
        let large = Message::binary(vec![7; 3 << 20]);
        socket.send(large.clone()).unwrap();
        assert!(socket.read().unwrap() == large);
        assert!(socket.read().is_err(), "silence both ways closes it");
    });
}

#[test]
fn an_upgrade_to_h2c_is_not_passed_on() {
    from_files(|lab| {
        lab.web(&[]);
        let seen =
            lab.get("/").header("Connection", "Upgrade").header("Upgrade", "h2c").send().seen();
        assert_eq!(seen.header("Upgrade"), None);
    });
}

#[test]
fn slow_idle_and_long_lived_clients_are_closed() {
    from_files(|lab| {
        let limits = json!({"keep-alive": "1", "keep-alive-requests": "2", "client-header-timeout": "1", "client-body-timeout": "1"});
        lab.settings(limits);
        lab.web(&[]);
        let request = lab.get("/");
        let [mut busy, mut idle, mut slow_head] = [(); 3].map(|()| request.connect());
        let persistence =
            [(); 2].map(|()| busy.send(&request).header("Connection").unwrap().to_owned());
        assert_eq!(persistence, ["keep-alive", "close"]);
        idle.send(&request);
        slow_head.write("GET / HTTP/1.1\r\n");
        assert_eq!(request.chunked("5\r\nab").status(), 408);
        assert_eq!([busy.rest(), idle.rest(), slow_head.rest()], [""; 3]);
    });
}

#[test]
fn the_access_log_has_ingress_nginxs_format() {
    from_files(|lab| {
        let [pod] = lab.service("web");
        lab.web(&[]);
        let request = lab
            .get("/logged?x=1")
            .header("User-Agent", "say \"hi\"")
            .header("Authorization", "Basic YW5uOnB3");
        let response = request.send();
        let line = lab.narthex().line_with("/logged");
        let sent = response.body.len();
        let received = request.bytes().len();
        let id = response.seen().header("X-Request-ID").unwrap().to_owned();
        let pattern = format!(
            r#"^{CLIENT} - ann \[\d\d/\w{{3}}/\d{{4}}(:\d\d){{3}} [+-]\d{{4}}\] "GET /logged\?x=1 HTTP/1.1" 200 {sent} "-" "say \\x22hi\\x22" {received} \d\.\d{{3}} \[shop-web-80\] \[\] {}:8080 {sent} \d\.\d{{3}} 200 {id}$"#,
            pod.ip
        );
        let pattern =
            narthex_model::Pattern::new(&pattern, narthex_model::Case::Sensitive).unwrap();
        assert!(pattern.is_match(line.as_bytes()).unwrap(), "{line}");
    });
}

#[test]
fn the_access_log_shows_retries_and_clients_that_leave() {
    from_files(|lab| {
        lab.settings(json!({"log-format-upstream": "at $request_uri $status [$upstream_status] [$http_x_absent]"}));
        lab.service::<1>("dead")[0].kill();
        let [slow] = lab.service("slow");
        slow.on_request(|call| call.stream.fill_buf().map(drop));
        lab.ingress(&["/dead Prefix dead", "/slow Prefix slow"]).apply();
        lab.ingress(&["/quiet Prefix dead"]).annotations(&[("enable-access-log", "false")]).apply();
        assert_eq!(lab.served(["/quiet", "/dead"]), ["502"; 2]);
        let connection = lab.get("/slow").begin();
        eventually("the pod has the request", || slow.requests().len() == 1);
        drop(connection);
        lab.narthex().line_with("at /dead 502 [502, 502, 502] [-]");
        lab.narthex().line_with("at /slow 499 [-] [-]");
        assert!(!lab.narthex().log().contains("at /quiet"));
    });
}

#[test]
fn a_blank_line_after_a_body_does_not_disturb_the_next_request() {
    from_files(|lab| {
        lab.web(&[]);
        let request = lab.get("/").body("data");
        let mut connection = request.connect();
        for _ in 0..2 {
            connection.write([&request.bytes()[..], b"\r\n"].concat());
            assert_eq!(connection.response().seen().body, b"data");
        }
    });
}

#[test]
fn a_large_body_of_known_length_arrives_whole_or_visibly_cut_and_leaves_nothing_behind() {
    from_files(|lab| {
        lab.settings(json!({"worker-processes": "1"}));
        let [pod] = lab.service("web");
        lab.annotate(&[("proxy-request-buffering", "off"), ("proxy-body-size", "0")]);
        let body = Vec::from_iter((0..3_000_000u32).map(|index| (index % 251) as u8));
        let request = lab.get("/").body(body.clone());
        let sent = body.clone();
        pod.on_request(move |call| match call.head.target() {
            "/" => call.echo(),
            _ => call
                .write([&b"HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\n\r\n"[..], &sent].concat())
                .and(Err(std::io::ErrorKind::Other.into())),
        });
        let mut connection = request.connect();
        for _ in 0..3 {
            assert!(lab.get("/cut").try_send().is_err());
            lab.get("/left").begin().head();
            assert!(connection.send(&request).seen().body == body);
        }
    });
}
