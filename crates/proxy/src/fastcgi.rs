//! FastCGI towards pods: one request on each connection, in the role of responder.

use std::cell::{Cell, RefCell};
use std::io;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use http::StatusCode;
use narthex_model::{BodyLength, Headers, Request, Response};

use crate::body::Frame;
use crate::http1::content_length;
use crate::wire::Wire;

const BEGIN_REQUEST: u8 = 1;
const END_REQUEST: u8 = 3;
const PARAMS: u8 = 4;
const STDIN: u8 = 5;
const STDOUT: u8 = 6;
const STDERR: u8 = 7;
const RECORD_SIZE: usize = 32 << 10;

pub(crate) struct Connection {
    pub(crate) wire: Wire,
    /// What the application has written and nobody has taken.
    output: RefCell<BytesMut>,
    has_ended: Cell<bool>,
}

impl Connection {
    pub(crate) fn new(wire: Wire) -> Self {
        Self { wire, output: RefCell::default(), has_ended: Cell::new(false) }
    }

    /// The request's headers are its parameters.
    pub(crate) fn start_request(&self, request: &Request) {
        let length = if let BodyLength::Known(length) = request.body {
            length.to_string()
        } else {
            String::new()
        };
        let mut encoded = Vec::new();
        for (name, value) in
            request.headers.iter().chain([(&b"CONTENT_LENGTH"[..], length.as_bytes())])
        {
            for size in [name.len(), value.len()] {
                match u8::try_from(size) {
                    Ok(short @ ..128) => encoded.push(short),
                    _ => encoded.extend((size as u32 | 1 << 31).to_be_bytes()),
                }
            }
            encoded.extend([name, value].concat());
        }
        self.queue(BEGIN_REQUEST, &[0, 1, 0, 0, 0, 0, 0, 0]);
        encoded.chunks(RECORD_SIZE).chain([&[][..]]).for_each(|record| self.queue(PARAMS, record));
    }

    /// Takes some of `data`.
    pub(crate) fn poll_send(&self, cx: &mut Context, data: &mut Bytes) -> Poll<io::Result<()>> {
        ready!(self.wire.poll_flush(cx))?;
        self.queue(STDIN, &data.split_to(data.len().min(RECORD_SIZE)));
        Poll::Ready(Ok(()))
    }

    pub(crate) fn end_body(&self) {
        self.queue(STDIN, &[]);
    }

    /// A head that is not valid CGI is an error of kind `InvalidData`.
    pub(crate) fn poll_head(
        &self,
        cx: &mut Context,
        max_size: usize,
    ) -> Poll<io::Result<Response>> {
        loop {
            let mut output = self.output.borrow_mut();
            let mut fields =
                vec![httparse::EMPTY_HEADER; memchr::memchr_iter(b'\n', &output).count() + 1];
            match httparse::parse_headers(&output, &mut fields) {
                Ok(httparse::Status::Complete((size, fields))) => {
                    let head = cgi_head(fields).ok_or_else(malformed);
                    output.advance(size);
                    return Poll::Ready(head);
                }
                Ok(_) if output.len() <= max_size && !self.has_ended.get() => drop(output),
                _ => return Poll::Ready(Err(malformed())),
            }
            ready!(self.poll_record(cx))?;
        }
    }

    pub(crate) fn poll_frame(&self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        while self.output.borrow().is_empty() {
            if self.has_ended.get() {
                return Poll::Ready(Ok(Frame::END));
            }
            ready!(self.poll_record(cx))?;
        }
        Poll::Ready(Ok(Frame::Data(self.output.take().freeze())))
    }

    fn poll_record(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        loop {
            let mut input = self.wire.inbox();
            if let [version, kind, _, _, high, low, padding, _, ref rest @ ..] = input[..] {
                let length = usize::from(u16::from_be_bytes([high, low]));
                if version != 1 {
                    return Poll::Ready(Err(malformed()));
                } else if rest.len() >= length + usize::from(padding) {
                    match kind {
                        STDOUT => self.output.borrow_mut().extend_from_slice(&rest[..length]),
                        STDERR => tracing::debug!(
                            "FastCGI application: {}",
                            rest[..length].escape_ascii()
                        ),
                        END_REQUEST => self.has_ended.set(true),
                        _ => {}
                    }
                    input.advance(8 + length + usize::from(padding));
                    return Poll::Ready(Ok(()));
                }
            }
            drop(input);
            if ready!(self.wire.poll_fill(cx))? == 0 {
                return Poll::Ready(Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    "the application closed too soon",
                )));
            }
        }
    }

    fn queue(&self, kind: u8, content: &[u8]) {
        let [high, low] = (content.len() as u16).to_be_bytes();
        let mut out = self.wire.outbox();
        out.extend([1, kind, 0, 1, high, low, 0, 0]);
        out.extend_from_slice(content);
    }
}

/// RFC 3875, section 6.
fn cgi_head(fields: &[httparse::Header]) -> Option<Response> {
    let mut headers = Headers::default();
    fields.iter().for_each(|field| headers.append(field.name, field.value));
    let status = match headers.get("status") {
        Some(line) => StatusCode::from_bytes(line.get(..3)?)
            .ok()
            .filter(|status| !status.is_informational())?,
        None if headers.get("location").is_some() => StatusCode::FOUND,
        None => StatusCode::OK,
    };
    let length =
        if let BodyLength::Known(length) = content_length(&headers)? { Some(length) } else { None };
    for name in ["status", "connection", "content-length", "keep-alive", "transfer-encoding"] {
        headers.remove(name);
    }
    Some(Response { status, reason: None, headers, length })
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the response is not valid FastCGI")
}
