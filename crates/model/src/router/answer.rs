//! The responses that the proxy makes by itself.

use bytes::Bytes;
use http::StatusCode;

use crate::{Exchange, Response};

/// A whole response that the proxy made.
#[derive(Debug)]
pub struct Answer {
    pub head: Box<Response>,
    pub body: Bytes,
    /// It is the standard page, which an error route may replace.
    pub(super) is_page: bool,
    /// It is only logged, and the connection is closed.
    pub hangs_up: bool,
}

impl Answer {
    pub(crate) fn new(status: StatusCode, body: Bytes) -> Self {
        let head = Response { length: Some(body.len() as u64), ..Response::new(status) };
        Self { head: Box::new(head), body, is_page: false, hangs_up: false }
    }

    pub(crate) fn hang_up(status: StatusCode) -> Self {
        Self { hangs_up: true, ..Self::new(status, Bytes::new()) }
    }

    pub(crate) fn failure(exchange: &Exchange) -> Self {
        Self::page(StatusCode::INTERNAL_SERVER_ERROR, exchange)
    }

    /// The standard page for a status. It never says why.
    pub fn page(status: StatusCode, exchange: &Exchange) -> Self {
        let mut answer = Self::new(status, (exchange.settings.page)(status).into());
        if !answer.body.is_empty() {
            answer.head.headers.append("Content-Type", "text/html");
        }
        Self { is_page: true, ..answer }
    }
}
