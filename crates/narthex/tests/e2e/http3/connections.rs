//! How a connection moves, and how it ends.

use std::net::UdpSocket;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use super::*;

#[test]
fn a_client_that_moves_keeps_its_connection_and_the_address_that_was_validated() {
    with_http3(json!({"worker-processes": "4"}), |lab, _| {
        lab.annotate(&[("allowlist-source-range", CLIENT)]);
        let request = lab.get("/");
        let client = connect();
        // Each time, the kernel picks another worker with a chance of three in four.
        for last in 1..=12 {
            client.move_to(&format!("10.243.0.{last}"));
            assert_eq!(client.send(&request).seen().header("X-Real-IP"), Some(CLIENT));
        }
        let stranger = Http3::connect(&request.clone().from("10.243.0.1")).unwrap();
        stranger.move_to(CLIENT);
        assert_eq!(stranger.send(&request).status, 403);
    });
}

#[test]
fn workers_can_go_while_their_requests_run_and_new_clients_come() {
    with_http3(json!({"worker-processes": "4"}), |lab, pod| {
        let release = Arc::new(Barrier::new(9));
        let held = release.clone();
        pod.on_request(move |call| {
            if call.head.target() == "/slow" {
                held.wait();
            }
            call.echo()
        });
        thread::scope(|scope| {
            let slow =
                [(); 8].map(|()| scope.spawn(|| connect().send(&Request::new("/slow")).status));
            becomes(8, || pod.request_count());
            lab.settings(json!({"worker-processes": "1"}));
            let request = lab.get("/");
            assert_eq!([(); 12].map(|()| connect().send(&request).status), [200; 12]);
            release.wait();
            assert_eq!(slow.map(|thread| thread.join().unwrap()), [200; 8]);
        });
        becomes(1, || lab.narthex().workers());
    });
}

#[test]
fn shutdown_lets_requests_finish_and_turns_new_clients_away() {
    with_http3(json!({}), |lab, pod| {
        let release = Arc::new(Barrier::new(2));
        let held = release.clone();
        pod.on_request(move |call| {
            held.wait();
            call.reply(200, &[], vec![b'x'; 5 << 20])
        });
        let idle = connect();
        thread::scope(|scope| {
            let slow = scope.spawn(|| connect().send(&Request::new("/")));
            becomes(1, || pod.request_count());
            lab.narthex().signal(Signal::TERM);
            eventually("the idle one is closed", || idle.quic.close_reason().is_some());
            assert!(Http3::connect(&Request::new("/")).is_err());
            release.wait();
            assert_eq!(slow.join().unwrap().body.len(), 5 << 20);
        });
        assert!(lab.narthex().wait().success());
    });
}

#[test]
fn it_ends_when_it_is_idle_or_has_had_its_requests() {
    with_http3(json!({"keep-alive": "1", "keep-alive-requests": "3"}), |lab, _| {
        let request = lab.get("/");
        let idle = connect();
        assert_eq!(idle.send(&request).status, 200);
        let busy = connect();
        eventually("it is told to go away", || busy.try_send(&request).is_err());
        for client in [idle, busy] {
            eventually("it is closed", || client.quic.close_reason().is_some());
            assert!(client.quic.close_reason().unwrap().to_string().contains("256"));
        }
    });
}

#[test]
fn a_response_that_is_cut_short_is_not_taken_for_a_whole_one() {
    with_http3(json!({}), |lab, pod| {
        pod.on_request(|call| {
            call.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n")?;
            Err(std::io::ErrorKind::Other.into())
        });
        assert!(connect().try_send(&lab.get("/")).is_err());
    });
}

/// The first packets of real handshakes, whose senders never answer.
#[test]
fn addresses_that_are_not_validated_get_only_so_many_handshakes() {
    with_http3(json!({"worker-processes": "1"}), |lab, _| {
        let relay = UdpSocket::bind((CLIENT, 0)).unwrap();
        let aside = Request::new("/").address(CLIENT).port(relay.local_addr().unwrap().port());
        let mut packet = [0; 2000];
        let mut retries = 0;
        for _ in 0..200 {
            let _abandoned = block_on(async {
                tokio::time::timeout(Duration::from_millis(5), quic_connection(&aside)).await
            });
            let sender = UdpSocket::bind((CLIENT, 0)).unwrap();
            relay.set_nonblocking(true).unwrap();
            while let Ok(size) = relay.recv(&mut packet) {
                sender.send_to(&packet[..size], (NODE, 443)).unwrap();
            }
            sender.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
            let is_retry = |first: u8| first & 0xb0 == 0xb0;
            retries += usize::from(sender.recv(&mut packet).is_ok() && is_retry(packet[0]));
        }
        assert!((100..=200 - 64).contains(&retries), "{retries}");
        assert_eq!(connect().send(&lab.get("/")).status, 200);
    });
}
