//! Fills the variables that the heads of a request and its response give.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use percent_encoding::percent_decode;

use super::Transaction;
use crate::body;
use crate::rule::Variable::{self, *};
use crate::settings::Processor;

const TIME_FORMATS: [(Variable, &str); 9] = [
    (Time, "%H:%M:%S"),
    (TimeDay, "%d"),
    (TimeEpoch, "%s"),
    (TimeHour, "%H"),
    (TimeMin, "%M"),
    (TimeMon, "%-m"),
    (TimeSec, "%S"),
    (TimeWday, "%u"),
    (TimeYear, "%Y"),
];

/// A name and a value.
pub type Header<'a> = (&'a [u8], &'a [u8]);

/// A request's head.
pub struct Request<'a> {
    /// What the logs know the transaction by.
    pub id: Vec<u8>,
    pub time: SystemTime,
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub method: &'a str,
    /// The path and query, as they were sent.
    pub target: &'a [u8],
    /// Such as `HTTP/1.1`.
    pub protocol: &'a str,
    pub headers: Vec<Header<'a>>,
}

/// What stands before the first `separator`, and what after it.
fn split(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    memchr::memchr(separator, text).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

impl Transaction {
    pub(super) fn take_request(&mut self, request: &Request) {
        let Request { id, client, server, method, target, protocol, .. } = request;
        let store = &mut self.store;
        store.set(UniqueId, id);
        store.set(RemoteAddr, client.ip().to_string());
        store.set_number(RemotePort, client.port());
        store.set(ServerAddr, server.ip().to_string());
        store.set_number(ServerPort, server.port());
        store.set(RequestMethod, method);
        store.set(RequestProtocol, protocol);
        store.set(RequestLine, [method.as_bytes(), target, protocol.as_bytes()].join(&b' '));
        store.set(ReqbodyProcessor, "");
        store.set(HighestSeverity, "255");
        self.take_target(target);
        for (name, value) in &request.headers {
            self.take_header(name, value);
        }
    }

    fn take_target(&mut self, target: &[u8]) {
        let store = &mut self.store;
        store.set(RequestUriRaw, target);
        // The pod is sent a `#` too, so what follows it is not left out.
        store.set(RequestUri, Cow::from(percent_decode(target)));
        let (path, query) = split(target, b'?');
        let path = Cow::from(percent_decode(path));
        store.set(RequestFilename, &path);
        store.set(
            RequestBasename,
            path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default(),
        );
        store.set(QueryString, query);
        self.query_error = body::form(query, ArgsGet, &self.rules.settings, store).err();
        store.set_number(ArgsCombinedSize, store.arguments_size);
    }

    fn take_header(&mut self, name: &[u8], value: &[u8]) {
        let store = &mut self.store;
        store.add(RequestHeaders, name, value);
        let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        let begins = |start: &str| {
            value.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
        };
        if is("cookie") {
            for pair in value.split(|&byte| byte == b';').map(<[u8]>::trim_ascii_start) {
                // A cookie without a name is a cookie all the same.
                if !pair.is_empty() {
                    let (name, value) = split(pair, b'=');
                    store.add(RequestCookies, name, value);
                }
            }
        } else if is("host") {
            store.set(ServerName, split(value, b':').0);
        } else if is("authorization") {
            let (scheme, credentials) = split(value, b' ');
            store.set(AuthType, scheme);
            if begins("basic ")
                && let Ok(credentials) = BASE64_STANDARD.decode(credentials)
            {
                store.set(RemoteUser, split(&credentials, b':').0);
            }
        } else if is("content-type") && begins("application/x-www-form-urlencoded") {
            self.set_processor(Processor::Form);
        } else if is("content-type") && begins("multipart/form-data") {
            self.set_processor(Processor::Multipart);
        }
    }

    pub(super) fn set_processor(&mut self, processor: Processor) {
        self.processor = Some(processor);
        self.store.set(ReqbodyProcessor, processor.name());
    }

    pub fn set_response<'a>(&mut self, status: u16, headers: impl Iterator<Item = Header<'a>>) {
        let store = &mut self.store;
        store.set_number(ResponseStatus, status);
        store.entries_mut(ResponseHeaders).clear();
        for (name, value) in headers {
            store.add(ResponseHeaders, name, value);
            if name.eq_ignore_ascii_case(b"content-type") {
                store.set(ResponseContentType, split(value, b';').0.trim_ascii());
            }
        }
    }

    pub(super) fn timestamp(&self) -> Timestamp {
        Timestamp::try_from(self.time).unwrap_or_default()
    }

    /// Few rules ask for the time, so it is filled in only then. It is in UTC.
    pub(super) fn take_time(&mut self) {
        if self.store.entries(Time).is_empty() {
            for (variable, format) in TIME_FORMATS {
                self.store.set(variable, self.timestamp().strftime(format).to_string());
            }
        }
    }
}
