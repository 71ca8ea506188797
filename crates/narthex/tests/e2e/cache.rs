//! The response cache: whom it keeps apart, its limits, and its ways with slow and failing pods.
//! The comparison with nginx has its rules.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use crate::lab::*;
use crate::snippets::{PATHS, allow_snippets};

const CACHE: &str =
    "proxy_buffering on; proxy_cache pages; add_header X-Cache $upstream_cache_status always;";
const HOUR: &str = "proxy_cache_valid 200 1h;";
/// A response with this is stored, and has expired.
const EXPIRED: &str = "X-Accel-Expires: @1";

/// The Ingress's pod answers with a number that counts its requests.
fn cached(lab: &Lab, zone: &str, more: &str) -> Pod {
    let zone = format!("proxy_cache_path /none keys_zone=pages:1m {zone};");
    allow_snippets(lab, &[("http-snippet", &zone), ("worker-processes", "2")]);
    let [pod] = lab.service("web");
    let count = AtomicUsize::new(1);
    pod.on_request(move |call| {
        let head = call.head.clone();
        let size = head.header("X-Size").map_or(0, |size| size.parse().unwrap());
        let body = count.fetch_add(1, SeqCst).to_string() + &" ".repeat(size);
        call.reply(200, &head.all("X-Send"), body)
    });
    lab.annotate(&[(PATHS, &format!("{CACHE} {more}"))]);
    pod
}

/// Such as `HIT 1`.
fn outcome(request: Request) -> String {
    let response = request.send();
    format!("{} {}", response.header("X-Cache").unwrap_or("-"), response.text().trim())
}

#[test]
fn no_host_or_ingress_gets_anothers_response_whatever_the_key() {
    from_files(|lab| {
        let same_key = format!("{HOUR} proxy_cache_key same;");
        let pod = cached(lab, "", &same_key);
        lab.flags(&[&format!("--backend=bank/web:80={}:8080", pod.ip)]);
        let snippet = format!("{CACHE} {same_key}");
        let ingress = |path: &str| lab.ingress(&[path]).annotations(&[(PATHS, &snippet)]);
        ingress("/ Prefix web").host("*.wild.test").name("wild").apply();
        ingress("/bank Prefix web").name("bank/main").apply();
        for status in ["MISS", "HIT"] {
            let requests = [
                lab.get("/"),
                lab.get("/bank"),
                lab.get("/").host("a.wild.test"),
                lab.get("/").host("b.wild.test"),
                lab.get("/").host(&format!("{HOST}:81")),
            ];
            assert_eq!(requests.map(outcome), [1, 2, 3, 4, 5].map(|at| format!("{status} {at}")));
        }
    });
}

#[test]
fn what_may_be_personal_is_shared_only_if_its_pod_says_so() {
    from_files(|lab| {
        cached(lab, "", HOUR);
        for (header, reply, is_shared) in [
            ("Authorization", "X-A: b", false),
            ("Authorization", "Cache-Control: max-age=60", false),
            ("Authorization", "Cache-Control: public", true),
            ("Cookie", "X-A: b", false),
            ("Cookie", "Cache-Control: max-age=60", true),
        ] {
            let request = || {
                lab.get(&format!("/{header}/{}", reply.replace(' ', ""))).header("X-Send", reply)
            };
            let ann = request().header(header, "ann").send();
            assert_eq!(outcome(request().header(header, "ann")), format!("HIT {}", ann.text()));
            for other in [request().header(header, "bob"), request()] {
                assert_eq!(other.send().text() == ann.text(), is_shared, "{header}, {reply}");
            }
        }
    });
}

#[test]
fn the_users_of_an_auth_server_are_kept_apart_and_strangers_out() {
    from_files(|lab| {
        cached(lab, "", HOUR);
        let [auth] = lab.service("auth");
        auth.on_request(|call| {
            match call.head.header("X-Key").map(|key| format!("X-User: {key}")) {
                Some(user) => call.reply(200, &[&user], ""),
                None => call.reply(401, &[], ""),
            }
        });
        lab.annotate(&[
            (PATHS, &format!("{CACHE} {HOUR}")),
            ("auth-url", &format!("http://{}:8080/", auth.ip)),
            ("auth-response-headers", "X-User"),
        ]);
        let outcomes = ["ann", "bob", "ann"].map(|key| outcome(lab.get("/").header("X-Key", key)));
        assert_eq!(outcomes, ["MISS 1", "MISS 2", "HIT 1"]);
        assert_eq!(lab.get("/").status(), 401);
    });
}

#[test]
fn no_cookie_is_stored_and_a_key_that_cannot_be_made_turns_the_cache_off() {
    from_files(|lab| {
        cached(lab, "", &format!("{HOUR} proxy_ignore_headers Set-Cookie;"));
        let responses = [(); 2].map(|()| lab.get("/").header("X-Send", "Set-Cookie: a=1").send());
        let facts = responses.each_ref().map(|it| (it.text(), it.header("Set-Cookie")));
        assert_eq!(facts, [("1", Some("a=1")), ("1", None)]);

        lab.annotate(&[(PATHS, &format!("{CACHE} {HOUR} proxy_cache_key $uri$request_body;"))]);
        assert_eq!([lab.get("/"), lab.get("/")].map(outcome), ["- 2", "- 3"]);
        lab.narthex().line_with("nothing is cached there");

        lab.annotate(&[(PATHS, "proxy_cache pages;")]);
        lab.narthex().line_with("responses are not buffered, so proxy_cache has no effect");
    });
}

#[test]
fn responses_outlive_changes_of_routes_and_even_their_pods() {
    from_files(|lab| {
        let pod = cached(lab, "", HOUR);
        assert_eq!(outcome(lab.get("/")), "MISS 1");
        assert_eq!(outcome(lab.get("/old").header("X-Send", EXPIRED)), "MISS 2");
        let snippet = format!("{CACHE} {HOUR} proxy_cache_use_stale error;");
        lab.annotate(&[(PATHS, &snippet), ("enable-cors", "true")]);
        pod.kill();
        // Each has a connection of its own, so both workers get some.
        for _ in 0..8 {
            assert_eq!([lab.get("/"), lab.get("/old")].map(outcome), ["HIT 1", "STALE 2"]);
        }
        assert_eq!(lab.get("/new").status(), 502);
        lab.endpoints("web", &[]);
        assert_eq!([lab.get("/"), lab.get("/old")].map(outcome), ["HIT 1", "STALE 2"]);
        assert_eq!(lab.get("/new").status(), 503);
    });
}

#[test]
fn a_zone_and_the_whole_cache_drop_the_least_recently_used() {
    from_files(|lab| {
        let status = |path: &str, size: usize| {
            let response = lab.get(path).header("X-Size", &size.to_string()).send();
            assert!(response.body.len() > size);
            response.header("X-Cache").unwrap().to_owned()
        };
        for (zone, flag) in [("max_size=1m", "--cache-size=256"), ("max_size=1g", "--cache-size=1")]
        {
            cached(lab, zone, HOUR);
            lab.flags(&[flag]);
            for at in 0..20 {
                assert_eq!(status(&format!("/{at}"), 100_000), "MISS");
                assert_eq!(status("/0", 100_000), "HIT");
            }
            assert_eq!(["/19", "/1"].map(|path| status(path, 100_000)), ["HIT", "MISS"]);
            assert_eq!(["/huge"; 2].map(|path| status(path, 2 << 20)), ["MISS"; 2]);
            assert_eq!(status("/0", 100_000), "HIT");
        }
    });
}

#[test]
fn what_nobody_asks_for_is_dropped() {
    from_files(|lab| {
        cached(lab, "inactive=1s", HOUR);
        assert_eq!(outcome(lab.get("/")), "MISS 1");
        eventually("it is dropped", || {
            thread::sleep(Duration::from_secs(3));
            outcome(lab.get("/")) == "MISS 2"
        });
    });
}

/// Has the pod hold each request until the test sends it a word.
fn hold(pod: &Pod) -> mpsc::Sender<&'static str> {
    let (release, released) = mpsc::channel();
    let released = Arc::new(Mutex::new(released));
    pod.on_request(move |call| match released.lock().unwrap().recv().unwrap() {
        "cut" => call
            .write("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
            .and(Err(std::io::ErrorKind::Other.into())),
        body => call.reply(200, &[], body),
    });
    release
}

#[test]
fn the_lock_lets_one_request_through_and_another_if_that_fails() {
    from_files(|lab| {
        let locked = "proxy_cache_lock on; proxy_cache_lock_timeout 1m; proxy_cache_lock_age 1m;";
        let pod = cached(lab, "", &format!("{HOUR} {locked}"));
        let release = hold(&pod);
        let _first = lab.get("/").begin();
        eventually("the pod is asked", || pod.request_count() == 1);
        let mut others = [(); 12].map(|()| lab.get("/").begin());
        release.send("cut").unwrap();
        eventually("the pod is asked again", || pod.request_count() == 2);
        release.send("whole").unwrap();
        for other in &mut others {
            assert_eq!(other.response().text(), "whole");
        }
        assert_eq!(pod.request_count(), 2);
    });
}

#[test]
fn a_request_waits_for_the_lock_only_so_long() {
    from_files(|lab| {
        let pod = cached(
            lab,
            "",
            &format!("{HOUR} proxy_cache_lock on; proxy_cache_lock_timeout 100ms;"),
        );
        let _release = hold(&pod);
        let _both = [(); 2].map(|()| lab.get("/").begin());
        eventually("both reach the pod", || pod.request_count() == 2);
    });
}

#[test]
fn an_expired_response_is_served_while_it_is_updated_in_the_background() {
    from_files(|lab| {
        let stale = "proxy_cache_use_stale updating; proxy_cache_background_update on;";
        let pod = cached(lab, "", &format!("{HOUR} {stale}"));
        for path in ["/", "/gone"] {
            lab.get(path).header("X-Send", EXPIRED).send();
        }
        let private = || lab.get("/gone").header("X-Send", "Cache-Control: private");
        eventually("what has become private is not served for ever", || {
            outcome(private()).starts_with("MISS")
        });

        let release = hold(&pod);
        assert_eq!([lab.get("/"), lab.get("/")].map(outcome), ["STALE 1", "UPDATING 1"]);
        release.send("new").unwrap();
        eventually("it is updated", || outcome(lab.get("/")) == "HIT new");
    });
}

#[test]
fn a_stream_passes_as_it_comes_and_is_stored_at_its_end() {
    from_files(|lab| {
        let pod = cached(lab, "", HOUR);
        let (release, released) = mpsc::channel();
        let released = Mutex::new(released);
        pod.on_request(move |call| {
            call.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none\n\r\n")?;
            released.lock().unwrap().recv().unwrap();
            call.write("3\r\ntwo\r\n0\r\n\r\n")
        });
        let mut first = lab.get("/").begin();
        assert_eq!(
            (first.head().status, first.line().trim(), first.line().trim()),
            (200, "4", "one")
        );
        release.send(()).unwrap();
        while first.line().trim() != "0" {}
        assert_eq!(outcome(lab.get("/").header("Range", "bytes=4-")), "HIT two");
    });
}

#[test]
fn ranges_of_a_response_that_is_too_large_are_left_to_its_pod() {
    from_files(|lab| {
        let pod = cached(lab, "max_size=64k", HOUR);
        pod.on_request(|call| match call.head.header("Range") {
            Some(_) => call.reply(206, &["Content-Range: bytes 0-3/100000"], "part"),
            None => call.reply(200, &["Accept-Ranges: bytes"], vec![0; 100_000]),
        });
        for _ in 0..3 {
            assert_eq!(outcome(lab.get("/").header("Range", "bytes=0-3")), "MISS part");
        }
        assert_eq!(pod.request_count(), 4);
    });
}

#[test]
fn a_large_response_comes_whole_from_the_cache_in_any_protocol_and_coding() {
    from_files(|lab| {
        let pod = cached(lab, "", &format!("{HOUR} gzip on;"));
        let page = String::from_iter((0..300_000).map(|row| format!("{row}\n")));
        let body = page.clone();
        pod.on_request(move |call| call.reply(200, &["Content-Type: text/html"], &body));
        lab.narthex();
        for (arguments, version) in
            [("--http1.1", "1.1"), ("--http2", "2"), ("--compressed", "2"), ("--http1.1", "1.1")]
        {
            assert!(curl(&format!("{arguments} https://{HOST}/")) == format!("{page}\n{version}"));
        }
        assert_eq!(pod.request_count(), 1);
    });
}

#[test]
fn a_response_without_a_body_is_stored_and_a_range_beyond_the_end_is_refused() {
    from_files(|lab| {
        let pod = cached(lab, "", "proxy_cache_valid any 1h;");
        assert_eq!(outcome(lab.get("/")), "MISS 1");
        let refusal = lab.get("/").header("Range", "bytes=1-").send();
        assert_eq!((refusal.status, refusal.header("Content-Range")), (416, Some("bytes */1")));
        lab.narthex().line_with("range_not_satisfiable");

        pod.on_request(|call| call.reply(204, &[], ""));
        assert_eq!([lab.get("/empty"), lab.get("/empty")].map(outcome), ["MISS ", "HIT "]);
    });
}
