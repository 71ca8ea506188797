use std::fmt;
use std::ops::ControlFlow;

use bytes::Bytes;
use http::StatusCode;

use crate::{Answer, Exchange, Pattern, PatternError, Response, Template};

/// One thing done to a request. No step does I/O.
#[derive(Clone, Debug)]
pub enum Step {
    Reply(Reply),
    When(Condition, Vec<Step>),
    /// Replaces the whole path. The query stays.
    SetPath(Template),
}

/// A test on a request. Variables let it see the method, any header and the query.
#[derive(Clone, Debug)]
pub enum Condition {
    /// The client did not use TLS.
    PlainHttp,
    /// The connection to this proxy is TLS.
    Tls,
    /// A host asks for TLS under the request's name.
    HasCertificate,
    Matches(Template, Pattern),
    All(Vec<Condition>),
}

/// A response that the proxy makes.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: Vec<SetHeader>,
    pub body: ReplyBody,
}

#[derive(Clone, Debug)]
pub enum ReplyBody {
    /// The standard page for the status.
    Page,
    Text(Template),
}

#[derive(Clone, PartialEq)]
pub struct SetHeader {
    pub name: Box<str>,
    pub value: Template,
}

impl Step {
    /// Runs the steps until one answers.
    pub(crate) fn run_all(steps: &[Self], exchange: &mut Exchange) -> ControlFlow<Answer> {
        steps.iter().try_for_each(|step| step.run(exchange))
    }

    fn run(&self, exchange: &mut Exchange) -> ControlFlow<Answer> {
        let failed = |exchange: &Exchange| {
            ControlFlow::Break(Answer::page(StatusCode::INTERNAL_SERVER_ERROR, exchange))
        };
        match self {
            Self::Reply(reply) => return ControlFlow::Break(reply.answer(exchange)),
            Self::When(condition, steps) => match condition.capture(exchange) {
                Ok(true) => return Self::run_all(steps, exchange),
                Ok(false) => {}
                Err(_) => return failed(exchange),
            },
            Self::SetPath(path) => {
                let path = path.render(exchange);
                if path.is_empty() {
                    return failed(exchange);
                }
                exchange.uri.path = path;
                exchange.rewritten = true;
            }
        }
        ControlFlow::Continue(())
    }
}

impl Condition {
    pub(crate) fn holds(&self, exchange: &Exchange) -> Result<bool, PatternError> {
        Ok(match self {
            Self::PlainHttp => exchange.scheme() == b"http",
            Self::Tls => exchange.connection.tls.is_some(),
            Self::HasCertificate => exchange.listener.hosts.certificate(&exchange.host).is_some(),
            Self::Matches(text, pattern) => pattern.is_match(&text.render(exchange))?,
            Self::All(conditions) => {
                let mut outcomes = conditions.iter().map(|condition| condition.holds(exchange));
                outcomes.find(|outcome| !matches!(outcome, Ok(true))).unwrap_or(Ok(true))?
            }
        })
    }

    /// As `holds`, but a match leaves its groups for the steps that follow.
    fn capture(&self, exchange: &mut Exchange) -> Result<bool, PatternError> {
        let Self::Matches(text, pattern) = self else { return self.holds(exchange) };
        let Some(captures) = pattern.captures(&text.render(exchange))? else { return Ok(false) };
        exchange.captures = captures;
        Ok(true)
    }
}

impl Reply {
    pub fn page(status: StatusCode) -> Self {
        Self { status, headers: Vec::new(), body: ReplyBody::Page }
    }

    pub fn redirect(status: StatusCode, location: Template) -> Self {
        Self { headers: vec![SetHeader::new("Location", location)], ..Self::page(status) }
    }

    pub(crate) fn answer(&self, exchange: &Exchange) -> Answer {
        let mut answer = match &self.body {
            ReplyBody::Page => Answer::page(self.status, exchange),
            ReplyBody::Text(text) => {
                Answer::new(Response::new(self.status), Bytes::from(text.render(exchange)))
            }
        };
        for SetHeader { name, value } in &self.headers {
            answer.head.headers.append_with(name, |out| value.write(exchange, out));
        }
        answer
    }
}

impl SetHeader {
    /// The name must be a token.
    pub fn new(name: &str, value: impl Into<Template>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}

impl fmt::Debug for SetHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.name, self.value)
    }
}
