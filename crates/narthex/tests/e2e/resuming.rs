//! Sessions that are resumed, by OpenSSL's client.

use std::thread;
use std::time::Duration;

use crate::handshakes::s_client;
use crate::lab::*;

const KEY: &str = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDEyMzQ1Njc4OTAxMjM0NTY3";
const VERSIONS: [&str; 2] = ["-tls1_2", "-tls1_3"];

fn session_file(lab: &Lab, version: &str) -> String {
    lab.file(&format!("session{version}")).display().to_string()
}

fn begin_sessions(lab: &Lab) {
    lab.narthex();
    for version in VERSIONS {
        s_client(&format!("{version} -servername {HOST} -sess_out {}", session_file(lab, version)));
    }
}

fn are_resumed(lab: &Lab) -> [bool; 2] {
    lab.narthex();
    VERSIONS.map(|version| {
        let file = session_file(lab, version);
        let output = s_client(&format!("{version} -servername {HOST} -sess_in {file}"));
        assert!(output.contains("HTTP/1.1 200"), "{output}");
        output.contains("Reused, ")
    })
}

#[test]
fn with_a_ticket_key_a_session_resumes_in_another_process() {
    from_files(|lab| {
        lab.web(&[]);
        let restart_with = |key: Option<&str>| {
            let mut settings = json!({"ssl-session-tickets": "true"});
            key.inspect(|key| settings["ssl-session-ticket-key"] = json!(key));
            lab.settings(settings);
            lab.flags(&[]);
        };
        restart_with(None);
        begin_sessions(lab);
        restart_with(None);
        assert_eq!(are_resumed(lab), [false; 2]);

        restart_with(Some(KEY));
        begin_sessions(lab);
        restart_with(Some(KEY));
        assert_eq!(are_resumed(lab), [true; 2]);
        restart_with(Some(&KEY.replace('M', "N")));
        assert_eq!(are_resumed(lab), [false; 2]);

        restart_with(Some(&KEY[4..]));
        lab.narthex().line_with("it is not 48 or 80 bytes");
        assert!(!lab.narthex().log().contains(&KEY[4..20]));
    });
}

#[test]
fn a_session_is_resumed_only_within_its_timeout() {
    from_files(|lab| {
        lab.web(&[]);
        for tickets in ["false", "true"] {
            let set = |time| {
                lab.settings(json!({"ssl-session-tickets": tickets, "ssl-session-timeout": time}))
            };
            set("1h");
            begin_sessions(lab);
            assert_eq!(are_resumed(lab), [true; 2]);
            begin_sessions(lab);
            set("1s");
            thread::sleep(Duration::from_secs(2));
            assert_eq!(are_resumed(lab), [false; 2]);
        }
    });
}
