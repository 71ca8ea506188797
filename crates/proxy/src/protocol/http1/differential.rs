//! Holds the request framing against hyper's, on generated and on damaged input.

use std::cell::RefCell;
use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::AsyncWriteExt;

use crate::protocol::fuzz::{Requests, read_here, wire};

fn read_with_hyper(input: &[u8]) -> Requests {
    let requests = RefCell::new(Requests::new());
    let service =
        hyper::service::service_fn(async |request: http::Request<hyper::body::Incoming>| {
            let method = request.method().to_string();
            if let Ok(body) = request.into_body().collect().await {
                requests.borrow_mut().push((method, body.to_bytes().to_vec()));
            }
            Ok::<_, Infallible>(http::Response::new(Empty::<Bytes>::new()))
        });
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (mut client, server) = tokio::io::duplex(1 << 20);
        client.write_all(input).await.unwrap();
        client.shutdown().await.unwrap();
        let mut builder = hyper::server::conn::http1::Builder::new();
        let _ = builder.half_close(true).serve_connection(TokioIo::new(server), service).await;
    });
    requests.into_inner()
}

fn request() -> impl Strategy<Value = String> {
    let data = "[a-f0-9;: \r\n]{1,40}";
    let sized = data.prop_map(|body| format!("Content-Length: {}\r\n\r\n{body}", body.len()));
    let chunk = (data, "(;[a-z]{1,3}(=[a-z]{1,3})?)?")
        .prop_map(|(data, extension)| format!("{:X}{extension}\r\n{data}\r\n", data.len()));
    let chunked = (prop::collection::vec(chunk, 0..4), "(X-Sum: [a-z]{1,4}\r\n){0,2}").prop_map(
        |(chunks, trailers)| {
            format!("Transfer-Encoding: chunked\r\n\r\n{}0\r\n{trailers}\r\n", chunks.concat())
        },
    );
    let framing = prop_oneof![Just("\r\n".to_owned()), sized, chunked];
    ("GET|POST|PUT", framing)
        .prop_map(|(method, framing)| format!("{method} / HTTP/1.1\r\nHost: a\r\n{framing}"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn valid_requests_are_read_as_hyper_reads_them(
        requests in prop::collection::vec(request(), 1..4),
        step in 1..200usize,
    ) {
        let input = requests.concat().into_bytes();
        let read = read_here(&input, step);
        prop_assert_eq!(read.len(), requests.len());
        prop_assert_eq!(read, read_with_hyper(&input));
    }

    /// Either may give up sooner, but the two never find different requests.
    #[test]
    fn damaged_requests_are_never_read_differently(
        requests in prop::collection::vec(request(), 1..4),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[\r\n\t ;:,0-9a+-]{0,2}"), 1..4),
        step in 1..200usize,
    ) {
        let mut input = requests.concat().into_bytes();
        for (at, replacement) in edits {
            let at = at.index(input.len());
            input.splice(at..=at, replacement.bytes());
        }
let here = read_here(&input, step);
let hyper = read_with_hyper(&input);
        let shared = here.len().min(hyper.len());
        prop_assert_eq!(&here[..shared], &hyper[..shared]);
        prop_assert_eq!(read_here(&input, input.len()), here);
    }
}

#[test]
fn no_single_wrong_byte_upsets_a_parser() {
    let samples: [&[u8]; 5] = [
        b"POST /a HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1;x\r\na\r\n0\r\nA: b\r\n\r\n",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab",
        b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n",
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0cabcdefghijkl",
        b"\x01\x06\0\x01\0\x10\0\0Status: 200\r\n\r\na\x01\x03\0\x01\0\0\0\0",
    ];
    for sample in samples {
        for (at, byte) in (0..sample.len()).flat_map(|at| b"\0\r\n :9\xff".map(|byte| (at, byte))) {
            wire(&[&sample[..at], &[byte], &sample[at + 1..]].concat());
            wire(&sample[..at]);
        }
    }
}
