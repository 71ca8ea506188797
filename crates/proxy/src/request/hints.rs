//! Passes on a pod's `103 Early Hints` (RFC 8297).

use std::cell::Cell;

use http::{StatusCode, Version};
use narthex_model::{Request, Response};

use super::Client;

/// They are queued whether or not the client reads, so there is a limit for each request.
const MAX_HINTS: u8 = 8;
/// What browsers read in a hint. The route's steps have not seen it, so other fields stay behind.
const HINT_FIELDS: [&str; 3] = ["Link", "Content-Security-Policy", "Referrer-Policy"];

pub(super) struct Hints<'a> {
    client: &'a Client,
    left: Cell<u8>,
}

impl<'a> Hints<'a> {
    /// Many HTTP/1.1 libraries take a 103 for the final response, so there only a browser that is
    /// loading a page gets one.
    pub(super) fn new(client: &'a Client, request: &Request) -> Self {
        let is_understood = match request.version {
            Version::HTTP_10 => false,
            Version::HTTP_11 => request.headers.has_token("sec-fetch-mode", "navigate"),
            _ => true,
        };
        Self { client, left: Cell::new(if is_understood { MAX_HINTS } else { 0 }) }
    }

    pub(super) fn pass_on(&self, interim: &Response) {
        if interim.status != StatusCode::EARLY_HINTS || self.left.get() == 0 {
            return;
        }
        self.left.update(|left| left - 1);
        let mut hint = Response::new(interim.status);
        for name in HINT_FIELDS {
            for value in interim.headers.get_all(name) {
                hint.headers.append(name, value);
            }
        }
        self.client.send_interim(&hint);
    }
}
