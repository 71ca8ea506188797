//! The responses that the proxy makes by itself.

use bytes::Bytes;
use http::StatusCode;

use crate::{Exchange, Failure, FailureReason, Reply, ReplyBody, Response, SetHeader};

/// A whole response that the proxy made. It comes from a [`Failure`] or from a [`Reply`], so an
/// error always has its reason.
#[derive(Debug)]
pub struct Answer {
    pub head: Box<Response>,
    pub body: Bytes,
    /// It is only logged, and the connection is closed.
    pub hangs_up: bool,
    /// It is the standard page, which an error route may replace.
    pub(super) is_page: bool,
    /// It moves to the exchange once the answer stands.
    pub(super) failure: Option<Box<Failure>>,
}

impl Answer {
    /// The standard page for the failure's status. It never says why.
    pub(super) fn error(failure: Failure, exchange: &Exchange) -> Self {
        let page = Self::page(failure.status, exchange);
        Self { failure: Some(Box::new(failure)), ..page }
    }

    pub(super) fn hang_up(failure: Failure) -> Self {
        let empty = Self::new(failure.status, Bytes::new());
        Self { hangs_up: true, failure: Some(Box::new(failure)), ..empty }
    }

    /// The exchange carries its `Location`.
    pub(super) fn found(exchange: &Exchange) -> Self {
        Self::page(StatusCode::FOUND, exchange)
    }

    pub(super) fn routing_failed(detail: &str, exchange: &Exchange) -> Self {
        let failure = FailureReason::RoutingFailed.with(StatusCode::INTERNAL_SERVER_ERROR);
        Self::error(failure.with_detail(detail), exchange)
    }

    fn new(status: StatusCode, body: Bytes) -> Self {
        let head = Response { length: Some(body.len() as u64), ..Response::new(status) };
        Self { head: Box::new(head), body, is_page: false, hangs_up: false, failure: None }
    }

    fn page(status: StatusCode, exchange: &Exchange) -> Self {
        let mut answer = Self::new(status, (exchange.settings.page)(status).into());
        if !answer.body.is_empty() {
            answer.head.headers.append("Content-Type", "text/html");
        }
        Self { is_page: true, ..answer }
    }
}

impl Reply {
    pub(super) fn answer(&self, exchange: &Exchange) -> Answer {
        let status = self.status();
        let mut answer = match &self.body {
            ReplyBody::Page => Answer::page(status, exchange),
            ReplyBody::Text(text) => Answer::new(status, text.render(exchange).into()),
        };
        for SetHeader { name, value } in &self.headers {
            answer.head.headers.append_with(name, |out| value.write(exchange, out));
        }
        answer.failure = self.reason().map(|reason| Box::new(reason.with(status)));
        answer
    }
}

impl Exchange<'_> {
    /// Notes why the exchange has failed. What goes wrong after that follows from it, and is not noted.
    pub fn fail(&mut self, failure: Failure) {
        self.record.failure.get_or_insert_with(|| Box::new(failure));
    }

    /// Fails an exchange that cannot be routed, and gives the page for that.
    pub fn reject(&mut self, failure: Failure) -> Answer {
        let page = Answer::page(failure.status, self);
        self.fail(failure);
        page
    }
}
