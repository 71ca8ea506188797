//! Directives about a response's pace and framing, and about clients that wait, stall or leave.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::lab::*;
use crate::snippets::{PATHS, allow_snippets};

/// A limit makes nothing quicker, however busy the machine is.
fn takes_at_least(time: Duration, request: Request) -> bool {
    let began = Instant::now();
    request.send();
    began.elapsed() >= time
}

#[test]
fn a_directive_a_variable_or_the_pod_limits_the_rate() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let [pod] = lab.service("web");
        pod.on_request(|call| {
            let head = call.head.clone();
            call.reply(200, &head.all("X-Send"), vec![0; 40_000])
        });
        let slowly = |request| takes_at_least(Duration::from_millis(800), request);
        let with = |snippet| lab.annotate(&[("proxy-buffering", "on"), (PATHS, snippet)]);
        with("limit_rate 40k;");
        assert!(slowly(lab.get("/")));
        with("if ($arg_rate) { set $limit_rate $arg_rate; }");
        assert!(slowly(lab.get("/?rate=40k")));
        assert!(slowly(lab.get("/").header("X-Send", "X-Accel-Limit-Rate: 40000")));

        // At a byte a second these would never end.
        with("limit_rate 1;");
        assert_eq!(lab.get("/").header("X-Send", "X-Accel-Limit-Rate: 0").status(), 200);
        with("limit_rate 1; limit_rate_after 1m;");
        assert_eq!(lab.get("/").status(), 200);
        with("proxy_ignore_headers X-Accel-Limit-Rate;");
        assert_eq!(lab.get("/").header("X-Send", "X-Accel-Limit-Rate: 1").status(), 200);
    });
}

#[test]
fn a_burst_waits_for_its_turns_unless_it_has_nodelay() {
    from_files(|lab| {
        let zones = "limit_req_zone $host zone=two:1m rate=2r/s; limit_req_zone $host zone=slow:1m rate=1r/m;";
        allow_snippets(lab, &[("http-snippet", zones)]);
        lab.annotate(&[(PATHS, "limit_req zone=two burst=5;")]);
        lab.narthex();
        let began = Instant::now();
        let mut burst = [(); 4].map(|()| lab.get("/").begin());
        assert_eq!(burst.each_mut().map(|it| it.response().status), [200; 4]);
        assert!(began.elapsed() >= Duration::from_millis(1500));

        // Each of these would have to wait for a minute.
        lab.annotate(&[(PATHS, "limit_req zone=slow burst=2 delay=2;")]);
        assert_eq!(lab.served(["/"; 4]), ["web", "web", "web", "503"]);
    });
}

#[test]
fn without_chunks_a_body_of_unknown_length_ends_with_its_connection() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let [pod] = lab.service("web");
        pod.on_request(|call| {
            call.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n")
        });
        lab.annotate(&[(PATHS, "chunked_transfer_encoding off;")]);
        let response = lab.get("/").send();
        let framing = ["Transfer-Encoding", "Connection"].map(|name| response.header(name));
        assert_eq!((framing, response.text()), ([None, Some("close")], "ab"));
    });
}

#[test]
fn send_timeout_ends_a_client_that_does_not_read() {
    from_files(|lab| {
        allow_snippets(lab, &[]);
        let [pod] = lab.service("web");
        pod.on_request(|call| call.reply(200, &[], vec![0; 32 << 20]));
        lab.annotate(&[(PATHS, "send_timeout 200ms;")]);
        let _stalled = lab.get("/").begin();
        lab.narthex().line_with("send_timeout");
    });
}

#[test]
fn a_pod_is_awaited_after_its_client_has_left_only_if_the_route_asks_for_that() {
    from_files(|lab| {
        allow_snippets(lab, &[("log-format-upstream", "$request_uri ended with $status")]);
        let [pod] = lab.service("web");
        let (release, released) = mpsc::channel();
        let released = Mutex::new(released);
        pod.on_request(move |call| {
            released.lock().unwrap().recv().unwrap();
            call.reply(201, &[], "")
        });
        for (count, (setting, status)) in (1..).zip([("off", 499), ("on", 201)]) {
            lab.annotate(&[(PATHS, &format!("proxy_ignore_client_abort {setting};"))]);
            let client = lab.get(&format!("/{setting}")).begin();
            eventually("the pod is asked", || pod.request_count() == count);
            drop(client);
            if status == 499 {
                lab.narthex().line_with("/off ended");
            }
            thread::sleep(Duration::from_millis(200));
            release.send(()).unwrap();
            lab.narthex().line_with(&format!("/{setting} ended with {status}"));
        }
    });
}
