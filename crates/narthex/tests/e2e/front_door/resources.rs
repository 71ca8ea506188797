//! What happens when the machine runs out.

use std::process::Command;

use rustix::process::Resource;

use super::*;

#[test]
fn without_descriptors_open_connections_are_served_and_then_all_again() {
    withstands(json!({}), |lab, _| {
        let request = lab.get("/");
        let mut early = request.connect();
        assert_eq!(early.send(&request).status, 200);
        let room = lab.narthex().descriptors() as u64 + 20;
        lab.narthex().limit(Resource::Nofile, room);
        let _crowd = [(); 60].map(|()| request.connect());
        lab.narthex().line_with("cannot accept");
        assert_eq!(early.send(&request).status, 200);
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
    });
}
