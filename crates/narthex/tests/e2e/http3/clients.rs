//! Real clients, each with a QUIC of its own.

use std::net::UdpSocket;
use std::process::Command;
use std::{fs, thread};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rcgen::{KeyPair, PublicKeyData};

use super::*;

const RELAY: (&str, u16) = ("10.243.0.9", 443);

fn curl(address: &str, arguments: &str) -> String {
    let line = format!(
        "-sSk --http3-only --connect-to ::{address}: -w %{{http_version}} {arguments} https://{HOST}/"
    );
    output_of(Command::new("http3-curl").args(line.split(' '))).unwrap()
}

/// Passes one client's datagrams on, but drops a tenth and swaps a tenth with the next, either way.
fn start_lossy_relay() {
    let socket = UdpSocket::bind(RELAY).unwrap();
    thread::spawn(move || {
        let mut random = StdRng::seed_from_u64(1);
        let mut buffer = [0; 2000];
        let mut client = None;
        let mut held = None;
        while let Ok((size, from)) = socket.recv_from(&mut buffer) {
            let server = format!("{NODE}:443").parse().unwrap();
            let to = if from == server { client.unwrap() } else { server };
            client = client.or(Some(from));
            let datagram = (buffer[..size].to_vec(), to);
            match random.random_range(0..10) {
                0 => {}
                1 => held = Some(datagram),
                _ => {
                    for (bytes, to) in [datagram].into_iter().chain(held.take()) {
                        socket.send_to(&bytes, to).unwrap();
                    }
                }
            }
        }
    });
}

#[test]
fn curl_moves_large_bodies_whole_also_over_a_path_that_loses_packets() {
    with_http3(json!({}), |lab, _| {
        start_lossy_relay();
        let mut random = StdRng::seed_from_u64(2);
        for (address, size) in [(NODE, 8 << 20), (RELAY.0, 512 << 10)] {
            let body = Vec::from_iter((0..size).map(|_| random.random::<u8>()));
            let [sent, received] = ["sent", "received"].map(|name| lab.file(name));
            fs::write(&sent, &body).unwrap();
            let arguments = format!(
                "-H Expect:100-continue --data-binary @{} -o {}",
                sent.display(),
                received.display()
            );
            assert_eq!(curl(address, &arguments), "3");
            assert!(fs::read(received).unwrap().ends_with(&body), "{address}");
        }
        assert!(curl(NODE, "--head").starts_with("HTTP/3 200"));
    });
}

#[test]
fn aioquic_resumes_its_session_and_is_offered_no_early_data() {
    with_http3(json!({}), |_, _| {
        let script = format!("{ROOT}/crates/narthex/tests/e2e/http3/aioquic_client.py");
        let output = output_of(Command::new("aioquic-python").args([&script, NODE, HOST])).unwrap();
        let expected = json!([
            {"statuses": [200, 200], "is_resumed": false, "allows_early_data": false},
            {"statuses": [200, 200], "is_resumed": true, "allows_early_data": false},
        ]);
        assert_eq!(serde_json::from_str::<Value>(&output).unwrap(), expected);
    });
}

#[test]
fn chromium_takes_up_the_offer() {
    with_http3(json!({}), |lab, _| {
        let certificate = Certificate::new(HOST);
        lab.ingress(&["/ Prefix web"]).name("main").tls(&certificate).apply();
        lab.narthex();
        let key = KeyPair::from_pem(&certificate.key_pem).unwrap().subject_public_key_info();
        let browser = Browser::with_flags(&[
            &format!("--host-resolver-rules=MAP {HOST} {NODE}"),
            &format!(
                "--ignore-certificate-errors-spki-list={}",
                BASE64_STANDARD.encode(digest(&SHA256, &key))
            ),
            // Over QUIC it takes a private authority only for a host that is named here, with any port.
            &format!("--origin-to-force-quic-on={HOST}:1"),
        ]);
        let protocol = || {
            browser.open("https://shop.test/");
            browser.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol")
        };
        assert_eq!(protocol(), "h2");
        becomes("h3", protocol);
        let posted = "Promise.all([...Array(200).keys()].map(async n => \
            (await (await fetch('/', {method: 'POST', body: 'x'.repeat(9000) + n})).text()).endsWith('x' + n)))";
        assert_eq!(browser.evaluate(posted), json!(vec![true; 200]));
        lab.narthex().line_with("\"POST / HTTP/3.0\" 200");
    });
}
