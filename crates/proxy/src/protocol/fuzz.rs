//! For fuzzing: HTTP/1, FastCGI and the PROXY protocol, as they are read from a socket.

use std::io::{self, Cursor};
use std::task::{Context, Poll, Waker};

use bytes::{Buf, BytesMut};
use http::Method;
use narthex_model::{BodyLength, Response};

use super::http1::decoder::Decoder;
use super::http1::{Connection, ResponseReader, Scanner, Side, parse_request};
use super::{Frame, fastcgi, proxy_protocol};
use crate::io::Wire;

/// The method and the body of each whole request.
pub(super) type Requests = Vec<(String, Vec<u8>)>;

/// No input may cause a panic, or be read differently for arriving in pieces.
pub fn wire(input: &[u8]) {
    assert_eq!(read_here(input, 1), read_here(input, input.len().max(1)));
    let _refused = proxy_protocol::parse(input);

    let cx = &mut Context::from_waker(Waker::noop());
    let wire = || Wire::new(tokio::io::join(Cursor::new(input.to_vec()), tokio::io::sink()));
    let http = Connection::new(wire(), Side::Pod);
    let head = ResponseReader::default().poll(cx, &http, &Method::GET, 1024, &|_| {});
    check_response(input, head, || http.poll_frame(cx));
    let cgi = fastcgi::Connection::new(wire());
    check_response(input, cgi.poll_head(cx, 1024), || cgi.poll_frame(cx));
}

fn check_response(
    input: &[u8],
    head: Poll<io::Result<Response>>,
    mut next_frame: impl FnMut() -> Poll<io::Result<Frame>>,
) {
    let Poll::Ready(Ok(head)) = head else { return };
    for (name, value) in head.headers.iter() {
        assert!(!name.contains(&b'\n') && !value.contains(&b'\n'));
    }
    let mut size = 0;
    while let Poll::Ready(Ok(Frame::Data(data))) = next_frame() {
        size += data.len();
        assert!(size < input.len());
    }
}

/// Reads `input` as if it arrived `step` bytes at a time, until it ends or is refused.
pub(super) fn read_here(input: &[u8], step: usize) -> Requests {
    let mut pieces = input.chunks(step);
    let mut inbox = BytesMut::new();
    let mut next = || {
        let mut scanner = Scanner::default();
        let extent = loop {
            match scanner.scan(&inbox, 8192, 32768).ok()? {
                Some(extent) => break extent,
                None => inbox.extend_from_slice(pieces.next()?),
            }
        };
        let size = extent.size;
        let request = parse_request(&inbox, extent).ok()?;
        inbox.advance(size);
        let mut decoder = match request.body {
            BodyLength::None => Decoder::Done,
            BodyLength::Known(length) => Decoder::of_length(length),
            BodyLength::Unknown => Decoder::ChunkSize,
        };
        let mut body = Vec::new();
        loop {
            match decoder.decode(&mut inbox).ok()? {
                Some(Frame::Data(data)) => body.extend(data),
                Some(Frame::End { .. }) => return Some((request.method.to_string(), body)),
                None => inbox.extend_from_slice(pieces.next()?),
            }
        }
    };
    std::iter::from_fn(&mut next).collect()
}
