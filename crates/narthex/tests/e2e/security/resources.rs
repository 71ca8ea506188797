//! What happens when the machine runs out.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::{Arc, Barrier};

use rustix::process::Resource;

use super::*;

#[test]
fn without_descriptors_open_connections_are_served_and_then_all_again() {
    withstands(json!({}), |lab, pod| {
        // No request is answered until each has a connection of its own to the pod.
        let all_there = Arc::new(Barrier::new(20));
        pod.on_request(move |call| {
            if call.head.target() == "/together" {
                all_there.wait();
            }
            call.echo()
        });
        let request = lab.get("/");
        let mut early = [(); 20].map(|()| request.connect());
        assert!(early.iter_mut().all(|connection| connection.send(&request).status == 200));
        lab.narthex().limit(Resource::Nofile, 150);
        let _crowd = [(); 200].map(|()| request.connect());
        lab.narthex().line_with("cannot accept");
        for connection in &mut early {
            connection.write(Request::new("/together").bytes());
        }
        assert_eq!(early.map(|mut connection| connection.response().status), [200; 20]);
    });
}

#[test]
fn a_request_that_finds_no_descriptor_waits_for_one() {
    withstands(json!({}), |lab, pod| {
        pod.on_request(|call| call.reply(200, &["Connection: close"], ""));
        let request = lab.get("/");
        let mut clients = [(); 20].map(|()| request.connect());
        assert!(clients.iter_mut().all(|client| client.send(&request).status == 200));
        let room = lab.narthex().descriptors() as u64 + 2;
        lab.narthex().limit(Resource::Nofile, room);
        for client in &mut clients {
            client.write(request.bytes());
        }
        assert_eq!(clients.map(|mut client| client.response().status), [200; 20]);
    });
}

#[test]
fn uploads_that_do_not_fit_get_507_and_free_their_space() {
    withstands(json!({"proxy-body-size": "0"}), |lab, pod| {
        pod.on_request(|call| call.reply(200, &[], ""));
        let upload = |mebibytes: usize| lab.get("/").body(vec![0; mebibytes << 20]).status();
        lab.flags(&["--buffer-space=4"]);
        assert_eq!([3, 5, 3].map(upload), [200, 507, 200]);
        lab.narthex().line_with("--buffer-space");
    });
}

#[test]
fn a_full_disk_is_the_same() {
    from_files(|lab| {
        let folder = lab.file(".small");
        std::fs::create_dir(&folder).unwrap();
        output_of(
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=2m", "tmpfs"]).arg(&folder),
        )
        .unwrap();
        lab.service::<1>("web")[0].on_request(|call| call.reply(200, &[], ""));
        lab.annotate(&[("proxy-body-size", "0")]);
        let source = lab.source();
        let arguments = ["serve", &source, "--listen", NODE, "--http-port=80"];
        let narthex = Narthex::start_with(arguments, "", &[("TMPDIR", folder.to_str().unwrap())]);
        narthex.line_with("serving");
        assert_eq!(
            [1, 3, 1].map(|size: usize| Request::new("/").body(vec![0; size << 20]).status()),
            [200, 507, 200]
        );
    });
}

#[test]
fn a_log_that_nobody_reads_costs_lines_and_no_request() {
    withstands(json!({}), |lab, _| {
        let pipe = lab.file(".log");
        output_of(Command::new("mkfifo").arg(&pipe)).unwrap();
        lab.settings(json!({"worker-processes": "1", "access-log-path": pipe, "keep-alive-requests": "100000"}));
        // Twice as much as is queued.
        let request = lab.get(&format!("/{}", "a".repeat(8000)));
        let mut connection = request.connect();
        (0..2500).for_each(|_| assert_eq!(connection.send(&request).status, 200));
        lab.narthex().line_with("lines of the access log");
    });
}

#[test]
fn a_reader_that_pauses_loses_no_line_however_many_batches_wait() {
    withstands(json!({}), |lab, _| {
        let pipe = lab.file(".log");
        output_of(Command::new("mkfifo").arg(&pipe)).unwrap();
        lab.settings(json!({"worker-processes": "16", "access-log-path": pipe}));
        let request = lab.get("/counted");
        // Each worker hands over a small batch five times a second.
        for _ in 0..25 {
            (0..60).for_each(|_| assert_eq!(request.status(), 200));
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        let reader = BufReader::new(File::options().read(true).write(true).open(&pipe).unwrap());
        let lines = reader.lines().map(Result::unwrap).filter(|line| line.contains("/counted"));
        assert_eq!(lines.take(1500).count(), 1500);
    });
}

#[test]
fn what_stays_open_keeps_no_old_version_of_the_routes() {
    from_files(|lab| {
        lab.settings(json!({"worker-processes": "1", "proxy-read-timeout": "600"}));
        let [pod] = lab.service("web");
        pod.on_request(|call| match call.head.target() {
            "/socket" => call.write("HTTP/1.1 101 Switching Protocols\r\n\r\n"),
            "/events" => call.write("HTTP/1.1 200 OK\r\n\r\n"),
            "/poll" => Ok(()),
            _ => call.echo(),
        });
        lab.ingress(&["/ Prefix web"]).host("quiet.test").apply();
        let paths = Vec::from_iter((0..300).map(|n| format!("/s{n} Prefix web")));
        let mut paths = Vec::from_iter(paths.iter().map(String::as_str));
        paths.push("/ Prefix web");
        let change = |version: usize| {
            let name = format!("v{version}");
            lab.ingress(&paths).name("busy").annotations(&[("upstream-vhost", &name)]).apply();
            becomes(Some(name), || {
                Some(Request::new("/").try_send().ok()?.seen().header("Host")?.to_owned())
            });
        };
        lab.narthex();
        lab.ingress(&paths).name("busy").apply();
        lab.narthex();
        (0..10).for_each(change);
        let before = lab.narthex().statistic("VmRSS");
        let mut open = Vec::new();
        for version in 10..50 {
            change(version);
            let seen = pod.request_count();
            open.push(Request::new("/poll").host("quiet.test").begin());
            for mut stream in
                [Request::new("/socket").header("Upgrade", "websocket"), Request::new("/events")]
                    .map(|request| request.begin())
            {
                assert!(stream.head().status < 300);
                open.push(stream);
            }
            becomes(seen + 3, || pod.request_count());
        }
        let growth = lab.narthex().statistic("VmRSS").saturating_sub(before);
        assert!(growth < 6 << 10, "it grew by {growth} KiB");
    });
}
