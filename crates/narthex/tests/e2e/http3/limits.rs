//! Clients that are slow, stall, leave, or want too much.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::frames::{frame, head, open, outcome};
use super::*;

/// Waits for a line of the log, while the connections go on.
async fn logged(lab: &Lab, text: &'static str) {
    let path = lab.narthex().log_path().to_owned();
    let has_line = move || std::fs::read_to_string(&path).unwrap().contains(text);
    spawn_blocking(move || eventually(text, has_line)).await.unwrap();
}

#[test]
fn a_body_has_a_size_and_a_pace() {
    with_http3(json!({"client-body-timeout": "1"}), |lab, pod| {
        lab.annotate(&[("proxy-body-size", "10k")]);
        lab.narthex();
        block_on(async {
            let connection = open().await;
            let large = [head("POST", "/", &[]), frame(0, &[b'x'; 20_000])].concat();
            assert_eq!(outcome(&connection, &large).await, "413");

            let (mut send, _receive) = connection.open_bi().await.unwrap();
            send.write_all(&[head("POST", "/", &[]), frame(0, b"start")].concat()).await.unwrap();
            logged(lab, "body_timeout").await;
        });
        assert_eq!(pod.request_count(), 0);
    });
}

#[test]
fn a_client_that_never_reads_holds_up_its_pod_and_is_cut_off() {
    let settings = json!({"location-snippet": "send_timeout 1s;"});
    with_http3(settings, |lab, pod| {
        let written = Arc::new(AtomicUsize::new(0));
        let count = written.clone();
        pod.on_request(move |call| {
            call.write("HTTP/1.1 200 OK\r\n\r\n")?;
            loop {
                call.write([b'x'; 1 << 16])?;
                count.fetch_add(1 << 16, Relaxed);
            }
        });
        block_on(async {
            let (mut send, _unread) = open().await.open_bi().await.unwrap();
            send.write_all(&head("GET", "/", &[])).await.unwrap();
            send.finish().unwrap();
            logged(lab, "send_timeout").await;
        });
        // Most of this is in the sockets between narthex and the pod.
        assert!(written.load(Relaxed) < 32 << 20);
    });
}

#[test]
fn a_request_ends_when_its_client_leaves_and_a_connection_has_only_so_many() {
    with_http3(json!({"http2-max-concurrent-streams": "3"}), |lab, pod| {
        pod.on_request(|call| std::io::copy(call.stream, &mut std::io::sink()).map(drop));
        block_on(async {
            let connection = open().await;
            let mut waiting = Vec::new();
            for _ in 0..3 {
                let (mut send, receive) = connection.open_bi().await.unwrap();
                send.write_all(&head("GET", "/", &[])).await.unwrap();
                waiting.push(receive);
            }
            assert!(timeout(Duration::from_millis(500), connection.open_bi()).await.is_err());
            waiting.pop().unwrap().stop(0x10c_u32.into()).unwrap();
            logged(lab, "HTTP/3.0\" 499").await;
            connection.open_bi().await.unwrap();
        });
    });
}

#[test]
fn connections_over_the_limit_are_refused_and_the_others_served() {
    with_http3(json!({"worker-processes": "1", "max-worker-connections": "2"}), |lab, _| {
        let mut clients = Vec::new();
        eventually("two are open", || {
            clients.extend(Http3::connect(&Request::new("/")).ok());
            clients.len() == 2
        });
        assert!(Http3::connect(&Request::new("/")).is_err());
        assert_eq!(clients[0].send(&Request::new("/")).status, 200);
        lab.narthex().line_with("too_many_connections");
    });
}
