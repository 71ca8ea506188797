//! Reads request and response heads.

use std::io;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use http::{Method, StatusCode, Version};
use narthex_model::{BodyLength, Failure, FailureReason, Headers, Request, Response, is_same_name};

use super::decoder::Decoder;
use super::{Connection, add_field, is_target_byte, lines};

const BAD: Failure = FailureReason::MalformedRequest.with(StatusCode::BAD_REQUEST);

/// Finds where a head ends. It resumes where it stopped, so a head sent byte by byte costs no more.
#[derive(Default)]
pub(crate) struct Scanner {
    scanned: usize,
    line_start: usize,
    lines: usize,
}

pub(crate) struct Extent {
    pub(crate) size: usize,
    fields: Fields,
}

enum Fields {
    /// Nearly every head comes whole and tidy, and is then read as its end is looked for.
    Read(Headers),
    /// There are so many lines to read.
    Unread(usize),
}

impl Extent {
    fn of_tidy_head(input: &[u8]) -> Option<Self> {
        let (first_line, rest) = input.split_at(memchr::memchr(b'\n', input)? + 1);
        if is_empty_line(first_line) {
            return None;
        }
        let headers = Headers::from_tidy_lines(rest)?;
        let size = first_line.len() + headers.size() + "\r\n".len();
        Some(Self { size, fields: Fields::Read(headers) })
    }

    /// The first line, and the fields unless `add` has found one of them malformed.
    fn parse(
        self,
        input: &[u8],
        add: impl Fn(&[u8], &mut Headers) -> bool,
    ) -> (&[u8], Option<Headers>) {
        let mut lines = lines(&input[..self.size]);
        let first_line = lines.next().unwrap_or_default();
        let headers = match self.fields {
            Fields::Read(headers) => Some(headers),
            Fields::Unread(count) => {
                let mut headers = Headers::with_capacity(count, self.size);
                if lines.all(|line| add(line, &mut headers)) { Some(headers) } else { None }
            }
        };
        (first_line, headers)
    }
}

fn is_empty_line(line: &[u8]) -> bool {
    matches!(line, b"\r\n" | b"\n")
}

impl Scanner {
    /// `None` if more input is needed.
    pub(crate) fn scan(
        &mut self,
        input: &[u8],
        max_line: usize,
        max_head: usize,
    ) -> Result<Option<Extent>, Failure> {
        if input.is_empty() {
            return Ok(None);
        }
        if self.scanned == 0
            && let Some(extent) =
                Extent::of_tidy_head(&input[..input.len().min(max_line).min(max_head)])
        {
            return Ok(Some(extent));
        }
        loop {
            let newline = memchr::memchr(b'\n', &input[self.scanned..]);
            self.scanned = newline.map_or(input.len(), |at| self.scanned + at + 1);
            let line = &input[self.line_start..self.scanned];
            if line.len() > max_line || self.scanned > max_head {
                let status = if self.lines == 0 {
                    StatusCode::URI_TOO_LONG
                } else {
                    StatusCode::BAD_REQUEST
                };
                return Err(FailureReason::HeadTooLarge.with(status));
            }
            if newline.is_none() {
                return Ok(None);
            }
            match (is_empty_line(line), self.lines.checked_sub(1)) {
                (true, Some(count)) => {
                    return Ok(Some(Extent { size: self.scanned, fields: Fields::Unread(count) }));
                }
                (true, None) => return Err(BAD),
                (false, _) => self.lines += 1,
            }
            self.line_start = self.scanned;
        }
    }
}

pub(crate) fn parse_request(input: &[u8], extent: Extent) -> Result<Request, Failure> {
    let (first_line, headers) = extent.parse(input, add_field);
    let Some((method, target, version)) = parse_request_line(first_line) else {
        return Err(BAD.with_detail("its first line is not valid"));
    };
    let Some(mut headers) = headers else {
        return Err(BAD.with_detail("a header is not valid"));
    };
    let Some(target) = origin_form(target, &mut headers) else {
        return Err(BAD.with_detail("its target is neither a path nor a URL"));
    };
    let Some(body) = body_length(&headers, version) else {
        return Err(
            BAD.with_detail("its Content-Length or Transfer-Encoding is not valid, or it has both")
        );
    };
    Ok(Request { method, target, version, headers, body })
}

fn parse_request_line(line: &[u8]) -> Option<(Method, &[u8], Version)> {
    let (method, rest) = split_word(line);
    let (target, rest) = split_word(rest);
    let (version, rest) = split_word(rest);
    if !rest.is_empty() || !target.iter().fold(true, |valid, &byte| valid & is_target_byte(byte)) {
        return None;
    }
    Some((Method::from_bytes(method).ok()?, target, parse_version(version)?))
}

/// The text up to the first space, and what follows the spaces there.
fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, mut rest) = text.split_at(memchr::memchr(b' ', text).unwrap_or(text.len()));
    while let [b' ', more @ ..] = rest {
        rest = more;
    }
    (word, rest)
}

/// A higher minor version is read as the highest that we know (RFC 9110, section 2.5).
fn parse_version(word: &[u8]) -> Option<Version> {
    match word.strip_prefix(b"HTTP/1.")? {
        b"0" => Some(Version::HTTP_10),
        [b'1'..=b'9'] => Some(Version::HTTP_11),
        _ => None,
    }
}

/// Moves the host of an absolute target to `Host`, so that the pod sees the one that was routed on
/// (RFC 9112, section 3.2.2). Any other target is left for the routes to judge.
fn origin_form(target: &[u8], headers: &mut Headers) -> Option<Vec<u8>> {
    if target.starts_with(b"/") {
        return Some(target.into());
    }
    let Some(at) = memchr::memmem::find(target, b"://") else { return Some(target.into()) };
    let scheme = &target[..at];
    let is_http = scheme.eq_ignore_ascii_case(b"http") || scheme.eq_ignore_ascii_case(b"https");
    if !is_http || headers.get_all("host").count() > 1 {
        return None;
    }
    let rest = &target[at + 3..];
    let (authority, path) = rest.split_at(memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len()));
    headers.set("Host", authority);
    Some(if path.starts_with(b"/") { path.into() } else { [b"/", path].concat() })
}

/// `None` unless the headers say it in exactly one way (RFC 9112, section 6.3).
fn body_length(headers: &Headers, version: Version) -> Option<BodyLength> {
    let declared = content_length(headers)?;
    let mut codings = headers.get_all("transfer-encoding");
    match (codings.next(), codings.next(), declared) {
        (None, ..) => Some(declared),
        (Some(coding), None, BodyLength::None)
            if version == Version::HTTP_11 && coding.eq_ignore_ascii_case(b"chunked") =>
        {
            Some(BodyLength::Unknown)
        }
        _ => None,
    }
}

/// `None` if there are several, or if it is not a plain number.
pub(crate) fn content_length(headers: &Headers) -> Option<BodyLength> {
    let mut values = headers.get_all("content-length");
    match (values.next(), values.next()) {
        (None, _) => Some(BodyLength::None),
        (Some(digits), None) if digits.iter().all(u8::is_ascii_digit) => {
            str::from_utf8(digits).ok()?.parse().ok().map(BodyLength::Known)
        }
        _ => None,
    }
}

/// RFC 9112, section 9.3.
pub(crate) fn is_persistent(headers: &Headers, version: Version) -> bool {
    !headers.has_token("connection", "close")
        && (version == Version::HTTP_11 || headers.has_token("connection", "keep-alive"))
}

/// Waits for a pod's final response head, and readies the connection for its body.
#[derive(Default)]
pub(crate) struct ResponseReader {
    scanner: Scanner,
}

impl ResponseReader {
    /// A head that is not valid HTTP is an error of kind `InvalidData`.
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context,
        connection: &Connection,
        method: &Method,
        max_size: usize,
        on_interim: &dyn Fn(&Response),
    ) -> Poll<io::Result<Response>> {
        loop {
            let parsed = self.take_head(&mut connection.wire.inbox(), max_size)?;
            match parsed {
                Some((head, _)) if is_interim(head.status) => on_interim(&head),
                Some((head, version)) => {
                    return Poll::Ready(accept(head, version, connection, method));
                }
                None if ready!(connection.wire.poll_fill(cx))? > 0 => {}
                None => {
                    let closed = "the connection was closed without a response";
                    return Poll::Ready(Err(io::Error::new(io::ErrorKind::UnexpectedEof, closed)));
                }
            }
        }
    }

    fn take_head(
        &mut self,
        input: &mut BytesMut,
        max_size: usize,
    ) -> io::Result<Option<(Response, Version)>> {
        if !b"HTTP/".starts_with(&input[..input.len().min(5)]) {
            return Err(invalid("the response is not HTTP/1"));
        }
        let scanned = self.scanner.scan(input, max_size, max_size);
        let too_large = |_| invalid("the response's headers are too large");
        let Some(extent) = scanned.map_err(too_large)? else { return Ok(None) };
        let size = extent.size;
        let head = parse_response(input, extent)
            .ok_or_else(|| invalid("the response's head is malformed"))?;
        input.advance(size);
        self.scanner = Scanner::default();
        Ok(Some(head))
    }
}

fn is_interim(status: StatusCode) -> bool {
    status.is_informational() && status != StatusCode::SWITCHING_PROTOCOLS
}

fn parse_response(input: &[u8], extent: Extent) -> Option<(Response, Version)> {
    // IIS may repeat its status line.
    let add = |line: &[u8], headers: &mut _| line.starts_with(b"HTTP/") || add_field(line, headers);
    let (first_line, headers) = extent.parse(input, add);
    let (version, rest) = split_word(first_line);
    let (code, reason) = split_word(rest);
    // It also adds a number of its own, as in `404.1`.
    let status = StatusCode::from_bytes(code.split(|&byte| byte == b'.').next()?).ok()?;
    let reason = match status.canonical_reason() {
        Some(usual) if usual.as_bytes() == reason => None,
        _ => str::from_utf8(reason).ok().filter(|reason| !reason.contains(char::is_control)),
    };
    let head = Response { status, reason: reason.map(Into::into), headers: headers?, length: None };
    Some((head, parse_version(version)?))
}

fn accept(
    mut head: Response,
    version: Version,
    connection: &Connection,
    method: &Method,
) -> io::Result<Response> {
    let length = body_length(&head.headers, version)
        .ok_or_else(|| invalid("the response's length is ambiguous"))?;
    let decoder = match length {
        _ if !head.has_body(method) => Decoder::Done,
        BodyLength::Known(length) => Decoder::of_length(length),
        BodyLength::Unknown => Decoder::ChunkSize,
        BodyLength::None => Decoder::UntilClose,
    };
    let is_last =
        matches!(decoder, Decoder::UntilClose) || head.status == StatusCode::SWITCHING_PROTOCOLS;
    if is_last || !is_persistent(&head.headers, version) {
        connection.close_after_message();
    }
    connection.expect_body(decoder);
    if let BodyLength::Known(length) = length {
        head.length = Some(length);
    }
    head.headers.retain(|name| {
        let framing = ["connection", "content-length", "keep-alive", "transfer-encoding"];
        !framing.iter().any(|other| is_same_name(name, other))
    });
    Ok(head)
}

fn invalid(why: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The size and the fields of a head whose first `split` bytes come before the rest.
    fn read(input: &[u8], split: usize) -> Option<(usize, String)> {
        let mut scanner = Scanner::default();
        scanner.scan(&input[..split], 30, 60).ok()?;
        let extent = scanner.scan(input, 30, 60).ok()??;
        let size = extent.size;
        Some((size, format!("{:?}", extent.parse(input, add_field).1?)))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn a_head_that_comes_whole_is_read_as_one_that_comes_in_pieces(
            head in "GET /\r\n([a-bA-B-]{1,3}: [a-b:]{0,9}\r\n){0,4}\r\n(A: b\r\n\r\n)?",
            at in any::<prop::sample::Index>(),
            damage in "[\r\n\t\0 :_é]{0,2}",
        ) {
            let mut input = head.into_bytes();
            let at = at.index(input.len() - 1) + 1;
            input.splice(at..at, damage.bytes());
            prop_assert_eq!(read(&input, 0), read(&input, 1));
        }
    }
}
