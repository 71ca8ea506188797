//! Responses that are read ahead of their client, and sent at a set pace.

use std::env;
use std::io::Read;
use std::process::Command;
use std::sync::mpsc;

use crate::lab::*;

#[test]
fn a_buffered_response_frees_its_pod_before_the_client_reads() {
    from_files(|lab| {
        let body: Vec<u8> = (0..=250).cycle().take(48 << 20).collect();
        let (done, finished) = mpsc::channel();
        let sent = body.clone();
        let [pod] = lab.service("web");
        pod.on_request(move |call| {
            call.reply(200, &[], &sent)?;
            done.send(call.head.target().to_owned()).unwrap();
            Ok(())
        });
        lab.annotate(&[("proxy-buffering", "on")]);
        let capped = [("proxy-buffering", "on"), ("proxy-max-temp-file-size", "1m")];
        lab.ingress(&["/capped Prefix web"]).annotations(&capped).apply();

        let mut held_up = lab.get("/capped").begin();
        becomes(1, || pod.request_count());
        // Later responses of the same size overtake the one that may not go to disk.
        for _ in 0..2 {
            let mut client = lab.get("/").begin();
            assert_eq!(finished.recv().unwrap(), "/");
            assert!(client.response().body == body);
        }
        assert_eq!(finished.try_recv(), Err(mpsc::TryRecvError::Empty));
        assert!(held_up.response().body == body);
    });
}

#[test]
fn a_limited_response_slows_down_after_its_allowance() {
    from_files(|lab| {
        lab.service::<1>("web")[0].on_request(|call| call.reply(200, &[], vec![0; 1 << 20]));
        lab.web(&[("proxy-buffering", "on"), ("limit-rate", "1"), ("limit-rate-after", "64")]);
        let mut client = lab.get("/").begin();
        client.head();
        client.stream.read_exact(&mut vec![0; 60 << 10]).unwrap();
        let given_up = try_curl(&format!("--max-time 1 -o /dev/null {HOST}/")).unwrap_err();
        assert!(given_up.contains("timed out"), "{given_up}");
    });
}

#[test]
fn a_large_response_head_needs_a_large_buffer() {
    from_files(|lab| {
        let large = format!("X-Large: {}", "a".repeat(100 << 10));
        lab.service::<1>("web")[0].on_request(move |call| call.reply(200, &[&large], ""));
        lab.annotate(&[]);
        assert_eq!(lab.get("/").status(), 502);
        lab.annotate(&[("proxy-buffer-size", "128k")]);
        assert_eq!(lab.get("/").status(), 200);
    });
}

#[test]
fn a_request_body_goes_to_disk_only_if_it_outgrows_its_buffer() {
    from_files(|lab| {
        lab.annotate(&[("client-body-buffer-size", "512k")]);
        let requests = [400 << 10, 900 << 10].map(|size| lab.get("/").body(vec![0; size]));
        let run =
            |line: &[&str]| Command::new(line[0]).args(&line[1..]).arg(env::temp_dir()).status();
        assert!(run(&["mount", "-t", "tmpfs", "-o", "ro", "full"]).unwrap().success());
        let statuses = requests.map(|request| request.status());
        assert!(run(&["umount"]).unwrap().success());
        assert_eq!(statuses, [200, 500]);
    });
}

#[test]
fn a_paused_upload_waits_on_disk_and_arrives_whole() {
    from_files(|lab| {
        lab.web(&[]);
        let body: Vec<u8> = (0..=250).cycle().take(200_000).collect();
        let request = lab.get("/").method("POST").body(body.clone());
        let bytes = request.bytes();
        let mut client = request.connect();
        client.write(&bytes[..100]);
        let before = lab.narthex().temp_files();
        client.write(&bytes[100..150_000]);
        becomes(before + 1, || lab.narthex().temp_files());
        client.write(&bytes[150_000..]);
        assert!(client.response().body.ends_with(&body));
    });
}
