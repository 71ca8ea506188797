//! Clients that break the rules of RFC 9114, or come close.

use std::time::Duration;

use quinn::{Connection, ConnectionError, ReadError, ReadToEndError};
use tokio::time::sleep;

use super::*;

const HEADERS: u8 = 1;
const SETTINGS: &[u8] = &[0, 4, 0];

pub(super) fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &(0x8000_0000 | payload.len() as u32).to_be_bytes(), payload].concat()
}

/// A HEADERS frame with each name and value written out.
fn fields(all: &[(&str, &str)]) -> Vec<u8> {
    let text = |first: u8, full: usize, text: &str| {
        let mut out = vec![first | text.len().min(full) as u8];
        if let Some(mut rest) = text.len().checked_sub(full) {
            while rest >= 128 {
                out.push(rest as u8 | 128);
                rest >>= 7;
            }
            out.push(rest as u8);
        }
        [out, text.into()].concat()
    };
    let lines = all.iter().flat_map(|(name, value)| [text(0x20, 7, name), text(0, 127, value)]);
    frame(HEADERS, &Vec::from_iter([0, 0].into_iter().chain(lines.flatten())))
}

pub(super) fn head(method: &str, path: &str, more: &[(&str, &str)]) -> Vec<u8> {
    let start = [(":method", method), (":scheme", "https"), (":authority", HOST), (":path", path)];
    fields(&[&start, more].concat())
}

pub(super) async fn open() -> Connection {
    quic_connection(&Request::new("/")).await.unwrap().1
}

/// The status of the response, or the code with which the stream or the connection has ended.
pub(super) async fn outcome(connection: &Connection, request: &[u8]) -> String {
    let (mut send, mut receive) = connection.open_bi().await.unwrap();
    let _stopped = send.write_all(request).await;
    drop(send);
    match receive.read_to_end(1 << 20).await {
        // Its first field is 200 from the table, or else three digits after two bytes of a name.
        Ok(response) => match &response[2 + usize::from(response[1] >> 6)..] {
            [0, 0, 0xd9, ..] => "200".into(),
            block => String::from_utf8_lossy(&block[5..8]).into(),
        },
        Err(ReadToEndError::Read(ReadError::Reset(code))) => {
            format!("reset {:#x}", code.into_inner())
        }
        Err(_) => closing(connection).await,
    }
}

async fn closing(connection: &Connection) -> String {
    match connection.closed().await {
        ConnectionError::ApplicationClosed(close) => {
            format!("closed {:#x}", close.error_code.into_inner())
        }
        other => other.to_string(),
    }
}

#[test]
fn a_request_that_could_be_read_in_two_ways_reaches_no_pod() {
    with_http3(json!({}), |lab, pod| {
        let get = |more| head("GET", "/", more);
        let post = |length, rest: &[u8]| {
            [&head("POST", "/", &[("content-length", length)]), rest].concat()
        };
        let long = "x".repeat(9000);
        let cases = [
            (get(&[("X-Upper", "1")]), "reset 0x10e"),
            (get(&[("x", "a\r\nb: c")]), "reset 0x10e"),
            (get(&[("transfer-encoding", "chunked")]), "reset 0x10e"),
            (get(&[(":path", "/again")]), "reset 0x10e"),
            (get(&[(":protocol", "websocket")]), "reset 0x10e"),
            (get(&[("a", "b"), (":status", "200")]), "reset 0x10e"),
            (fields(&[(":method", "GET"), (":scheme", "https")]), "reset 0x10e"),
            (get(&[("host", "other.test")]), "400"),
            (head("GET", "/a b", &[]), "400"),
            (head("GET", &format!("/{long}"), &[]), "414"),
            (get(&[("x", &long)]), "400"),
            (frame(HEADERS, &[0; 900_000]), "400"),
            (post("5", &frame(0, b"123456")), "reset 0x10e"),
            (post("0", &frame(0, b"1")), "reset 0x10e"),
            (post("5", &frame(0, b"1234")), "400"),
            (post("5", &[frame(0, b"123"), frame(0, b"456")].concat()), "400"),
            (post("5, 6", b""), "400"),
            (Vec::new(), "reset 0x10d"),
            (frame(0, b"data first"), "closed 0x105"),
            ([get(&[]), frame(4, b"")].concat(), "closed 0x105"),
            ([get(&[]), frame(5, b"")].concat(), "closed 0x105"),
            ([get(&[]), frame(9, b"")].concat(), "closed 0x105"),
            ([get(&[]), fields(&[]), frame(0, b"late")].concat(), "closed 0x105"),
            (get(&[])[..20].to_vec(), "closed 0x106"),
            (frame(HEADERS, &[2, 0, 0x80]), "closed 0x200"),
            ([0x21, 0].repeat(5000), "closed 0x107"),
        ];
        block_on(async {
            for (index, (request, expected)) in cases.iter().enumerate() {
                assert_eq!(outcome(&open().await, request).await, *expected, "case {index}");
            }
        });
        assert_eq!(pod.request_count(), 0);
        lab.narthex().line_with("http3_protocol_error");
    });
}

#[test]
fn an_untidy_request_is_served_as_over_http2() {
    with_http3(json!({"client-header-timeout": "2"}), |_, pod| {
        block_on(async {
            let connection = open().await;
            let odd = head("GET", "/a|b{c}\"?%", &[("cookie", "a=1"), ("cookie", "b=2")]);
            assert_eq!(outcome(&connection, &[frame(0x21, b"grease"), odd].concat()).await, "200");
            let trailers = fields(&[("x-user", "root")]);
            let body =
                [frame(0, b"one"), frame(0, b""), frame(0x21, b""), frame(0, b"two"), trailers];
            assert_eq!(
                outcome(&connection, &[head("POST", "/", &[]), body.concat()].concat()).await,
                "200"
            );

            // The end of this one comes a packet later, and that of the next never.
            let (mut send, mut receive) = connection.open_bi().await.unwrap();
            send.write_all(&head("GET", "/late", &[])).await.unwrap();
            sleep(Duration::from_millis(100)).await;
            send.finish().unwrap();
            receive.read_to_end(1 << 20).await.unwrap();
            let (mut send, mut receive) = connection.open_bi().await.unwrap();
            send.write_all(&head("GET", "/never", &[])[..10]).await.unwrap();
            assert!(receive.read_to_end(1 << 20).await.unwrap().windows(3).any(|it| it == b"408"));
        });
        let [odd, posted, late] = &pod.requests()[..] else { panic!("{:?}", pod.requests()) };
        assert_eq!((odd.target(), odd.header("Cookie")), ("/a|b{c}\"?%", Some("a=1; b=2")));
        assert_eq!([posted.header("Content-Length"), posted.header("X-User")], [Some("6"), None]);
        assert_eq!([late.header("Content-Length"), late.header("Transfer-Encoding")], [None; 2]);
    });
}

#[test]
fn a_wrong_control_stream_ends_the_connection() {
    with_http3(json!({}), |_, _| {
        let after_settings = |more: Vec<u8>| vec![[SETTINGS, &more].concat()];
        let cases = [
            (vec![vec![0, 7, 1, 0]], "closed 0x10a"),
            (vec![vec![0, 4, 2, 2, 0]], "closed 0x109"),
            (vec![vec![0, 4, 4, 6, 1, 6, 1]], "closed 0x109"),
            (after_settings(frame(4, b"")), "closed 0x105"),
            (after_settings(frame(0, b"x")), "closed 0x105"),
            (after_settings(frame(3, &[0])), "closed 0x108"),
            (after_settings([0x21, 0].repeat(5000)), "closed 0x107"),
            (vec![SETTINGS.into(), SETTINGS.into()], "closed 0x103"),
            (vec![vec![1, 0]], "closed 0x103"),
            (vec![vec![2, 0x3f, 0x40]], "closed 0x201"),
        ];
        block_on(async {
            for (index, (streams, expected)) in cases.iter().enumerate() {
                let connection = open().await;
                let mut held = Vec::new();
                for bytes in streams {
                    let mut stream = connection.open_uni().await.unwrap();
                    stream.write_all(bytes).await.unwrap();
                    held.push(stream);
                }
                assert_eq!(closing(&connection).await, *expected, "case {index}");
            }
            let connection = open().await;
            connection.open_uni().await.unwrap().write_all(SETTINGS).await.unwrap();
            assert_eq!(closing(&connection).await, "closed 0x104");
        });
    });
}

#[test]
fn requests_that_are_withdrawn_at_once_cost_no_pod_anything_and_end_their_connection() {
    with_http3(json!({"keep-alive-requests": "1000000"}), |_, pod| {
        block_on(async {
            let connection = open().await;
            let mut count = 0;
            while let Ok((mut send, mut receive)) = connection.open_bi().await {
                let _closed = receive.stop(0x10c_u32.into());
                let _closed = send.write_all(&head("GET", "/", &[])).await;
                count += 1;
                assert!(count < 100_000);
            }
            assert_eq!(closing(&connection).await, "closed 0x107");
        });
        assert_eq!(pod.request_count(), 0);
    });
}
