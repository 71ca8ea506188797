//! No request is lost to a change or to a shutdown.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};
use std::thread::{self, sleep};
use std::time::Duration;

use rustix::process::Signal;

use crate::lab::*;

const MAX_REQUESTS: usize = 200_000;

/// Runs `changes` while one client keeps its connection and another opens one for each request.
pub(crate) fn under_load(request: &Request, changes: impl FnOnce()) {
    let done = AtomicBool::new(false);
    let load = |send: &mut dyn FnMut() -> Response| {
        let rounds = (0..MAX_REQUESTS).take_while(|_| !done.load(Ordering::Relaxed));
        let answered = rounds.map(|_| send()).inspect(|response| assert_eq!(response.status, 200));
        assert!(answered.inspect(|_| sleep(Duration::from_millis(2))).count() > 10);
    };
    thread::scope(|scope| {
        scope.spawn(|| load(&mut || request.send()));
        scope.spawn(|| {
            let mut connection = request.connect();
            load(&mut || connection.send(request));
        });
        changes();
        done.store(true, Ordering::Relaxed);
    });
}

#[test]
fn rolling_pods_and_changing_routes_lose_no_request() {
    in_cluster(|lab| {
        lab.settings(json!({"keep-alive-requests": "1000000"}));
        let pods = lab.service::<8>("web");
        lab.endpoints("web", &[&pods[0].ip, &pods[1].ip]);
        let apply = |size: &str| {
            lab.ingress(&["/ Prefix web"])
                .name("site")
                .annotations(&[("proxy-body-size", size)])
                .apply()
        };
        apply("1m");
        under_load(&lab.get("/"), || {
            for n in 0..6 {
                lab.endpoints("web", &[&pods[n + 1].ip, &pods[n + 2].ip]);
                apply(&format!("{}m", n + 2));
                lab.narthex();
                pods[n].kill();
            }
        });
    });
}

#[test]
fn a_request_outlasts_its_backend_while_its_body_is_awaited() {
    in_cluster(|lab| {
        let _pods = [lab.service::<1>("old"), lab.service::<1>("new")];
        lab.ingress(&["/ Prefix old"]).name("site").apply();
        let request = lab.get("/").method("POST").header("Expect", "100-continue").body("late");
        let bytes = request.bytes();
        let (head, body) = bytes.split_at(bytes.len() - "late".len());
        let mut connection = request.connect();
        connection.write(head);
        // It has been routed by the time that its body is asked for.
        assert_eq!(connection.head().status, 100);

        lab.ingress(&["/ Prefix new"]).name("site").apply();
        assert_eq!(lab.get("/").send().service(), Some("new"));
        connection.write(body);
        assert_eq!(connection.response().service(), Some("old"));
    });
}

#[test]
fn workers_come_and_go_and_keep_their_connections() {
    from_files(|lab| {
        let set_workers = |count: &str| {
            lab.settings(json!({"worker-processes": count, "keep-alive-requests": "1000000"}));
            lab.narthex();
        };
        lab.web(&[]);
        set_workers("1");
        becomes(1, || lab.narthex().workers());
        set_workers("4");
        becomes(4, || lab.narthex().workers());
        let request = lab.get("/");
        let mut connections: Vec<_> = (0..20).map(|_| request.connect()).collect();
        connections.iter_mut().for_each(|connection| drop(connection.send(&request)));
        set_workers("1");
        lab.endpoints("web", &[&Pod::start("moved").ip]);
        lab.narthex();
        for mut connection in connections {
            assert_eq!(connection.send(&request).served(), "moved");
        }
        becomes(1, || lab.narthex().workers());
    });
}

#[test]
fn sigterm_fails_the_probe_finishes_requests_and_exits_cleanly() {
    in_cluster(|lab| {
        lab.flags(&["--shutdown-grace-period=3", "--post-shutdown-grace-period=0"]);
        let release = Arc::new(Barrier::new(2));
        let released = release.clone();
        let [slow] = lab.service("slow");
        slow.on_request(move |call| {
            released.wait();
            call.echo()
        });
        lab.ingress(&["/ Prefix web", "/slow Prefix slow"]).apply();
        let request = lab.get("/");
        let mut waiting = lab.get("/slow").begin();
        let mut idle = request.begin();
        idle.response();
        eventually("the pod has the request", || slow.requests().len() == 1);

        let mut narthex = lab.narthex();
        narthex.signal(Signal::TERM);
        becomes(500, || Request::new("/healthz").port(10254).status());
        assert_eq!(request.status(), 200, "connections are taken during the grace period");
        assert_eq!(idle.rest(), "");
        assert!(request.try_send().is_err());
        narthex.signal(Signal::TERM);

        release.wait();
        let response = waiting.response();
        assert_eq!((response.status, response.header("Connection")), (200, Some("close")));
        assert!(narthex.wait().success());
        narthex.line_with("GET /slow");
    });
}

#[test]
fn draining_ends_at_the_shutdown_timeout() {
    from_files(|lab| {
        lab.settings(json!({"worker-shutdown-timeout": "1s"}));
        let [pod] = lab.service("web");
        pod.on_request(|_| Ok(()));
        lab.web(&[]);
        let mut waiting = lab.get("/").begin();
        eventually("the pod has the request", || pod.requests().len() == 1);
        lab.narthex().signal(Signal::TERM);
        assert!(lab.narthex().wait().success());
        assert_eq!(waiting.rest(), "");
    });
}
