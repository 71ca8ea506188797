//! FastCGI towards pods: one request on each connection, in the role of responder.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use http::StatusCode;
use narthex_model::{BodyLength, Headers, Request, Response};

use crate::io::Wire;
use crate::protocol::Frame;
use crate::protocol::http1::{Scanner, add_field, content_length, lines};

const BEGIN_REQUEST: u8 = 1;
const END_REQUEST: u8 = 3;
const PARAMS: u8 = 4;
const STDIN: u8 = 5;
const STDOUT: u8 = 6;
const STDERR: u8 = 7;
const STDIN_RECORD: usize = 32 << 10;
const MAX_STDERR: usize = 2 << 10;
const MAX_RECORD: usize = u16::MAX as usize;

pub(crate) struct Connection {
    pub(crate) wire: Wire,
    /// What the application has written and nobody has taken.
    output: RefCell<BytesMut>,
    /// The start of what it has written to its standard error.
    pub(crate) stderr: Rc<RefCell<Vec<u8>>>,
    scanner: RefCell<Scanner>,
    has_ended: Cell<bool>,
}

impl Connection {
    pub(crate) fn new(wire: Wire) -> Self {
        Self {
            wire,
            output: RefCell::default(),
            stderr: Rc::default(),
            scanner: RefCell::default(),
            has_ended: Cell::new(false),
        }
    }

    /// The request's headers are its parameters.
    pub(crate) fn start_request(&self, request: &Request) {
        let length = if let BodyLength::Known(length) = request.body {
            length.to_string()
        } else {
            String::new()
        };
        self.queue(BEGIN_REQUEST, &[0, 1, 0, 0, 0, 0, 0, 0]);
        // PHP reads each record by itself, and hangs up on one that ends inside a parameter.
        let mut record = Vec::new();
        for (name, value) in
            request.headers.iter().chain([(&b"CONTENT_LENGTH"[..], length.as_bytes())])
        {
            let start = record.len();
            for size in [name.len(), value.len()] {
                match u8::try_from(size) {
                    Ok(short @ ..128) => record.push(short),
                    _ => record.extend((size as u32 | 1 << 31).to_be_bytes()),
                }
            }
            record.extend_from_slice(name);
            record.extend_from_slice(value);
            if record.len() > MAX_RECORD {
                self.queue_parameters(&record[..start]);
                record.drain(..start);
            }
        }
        self.queue_parameters(&record);
        self.queue(PARAMS, &[]);
    }

    /// Only a parameter that is larger than any record is split.
    fn queue_parameters(&self, encoded: &[u8]) {
        for record in encoded.chunks(MAX_RECORD) {
            self.queue(PARAMS, record);
        }
    }

    /// Takes some of `data`.
    pub(crate) fn poll_send(&self, cx: &mut Context, data: &mut Bytes) -> Poll<io::Result<()>> {
        ready!(self.wire.poll_flush(cx))?;
        self.queue(STDIN, &data.split_to(data.len().min(STDIN_RECORD)));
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
            // A script may write no header at all.
            let scanned = match output[..] {
                [b'\n', ..] => Some(1),
                [b'\r', b'\n', ..] => Some(2),
                _ => {
                    let scanned = self.scanner.borrow_mut().scan(&output, max_size, max_size);
                    scanned.map_err(|_| malformed())?.map(|extent| extent.size)
                }
            };
            match scanned {
                Some(size) => {
                    return Poll::Ready(cgi_head(&output.split_to(size)).ok_or_else(malformed));
                }
                None if self.has_ended.get() => return Poll::Ready(Err(malformed())),
                None => drop(output),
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
                        STDERR => {
                            let mut stderr = self.stderr.borrow_mut();
                            let room = MAX_STDERR - stderr.len();
                            stderr.extend_from_slice(&rest[..length.min(room)]);
                        }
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
fn cgi_head(head: &[u8]) -> Option<Response> {
    let mut headers = Headers::default();
    if !lines(head).all(|line| line.starts_with(b"HTTP/") || add_field(line, &mut headers)) {
        return None;
    }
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
