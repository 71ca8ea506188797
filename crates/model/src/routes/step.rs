use std::fmt;

use http::StatusCode;

use crate::{Answer, Condition, Exchange, Template};

/// One thing done to a request. No step does I/O.
#[derive(Clone, Debug)]
pub enum Step {
    Reply(Reply),
    When(Condition, Vec<Step>),
    Rewrite(Rewrite),
}

/// Replaces the whole path.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub path: Template,
    /// Goes before the old query, or takes its place.
    pub query: Option<Template>,
    pub keeps_query: bool,
    pub is_logged: bool,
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
    pub(crate) fn run_all(steps: &[Self], exchange: &mut Exchange) -> Result<(), Answer> {
        steps.iter().try_for_each(|step| step.run(exchange))
    }

    fn run(&self, exchange: &mut Exchange) -> Result<(), Answer> {
        let outcome = match self {
            Self::Reply(reply) => return Err(reply.answer(exchange)),
            Self::When(condition, steps) => match condition.capture(exchange) {
                Ok(true) => return Self::run_all(steps, exchange),
                outcome => outcome.ok().map(drop),
            },
            Self::Rewrite(rewrite) => rewrite.apply(exchange),
        };
        outcome.ok_or_else(|| Answer::page(StatusCode::INTERNAL_SERVER_ERROR, exchange))
    }
}

impl Rewrite {
    pub fn to(path: impl Into<Template>) -> Self {
        Self { path: path.into(), query: None, keeps_query: true, is_logged: false }
    }

    /// `None` if no path is left.
    fn apply(&self, exchange: &mut Exchange) -> Option<()> {
        let path = Some(self.path.render(exchange)).filter(|path| !path.is_empty())?;
        let mut query = self.query.as_ref().map(|query| query.render(exchange)).unwrap_or_default();
        if self.keeps_query && !exchange.uri.query.is_empty() {
            query.extend((!query.is_empty()).then_some(b'&'));
            query.extend_from_slice(&exchange.uri.query);
        }
        if self.is_logged {
            exchange.world.log_rewrite(&exchange.uri.path, &path);
        }
        (exchange.uri.path, exchange.uri.query, exchange.rewritten) = (path, query, true);
        Some(())
    }
}

impl Reply {
    pub fn page(status: StatusCode) -> Self {
        Self { status, headers: Vec::new(), body: ReplyBody::Page }
    }

    pub fn redirect(status: StatusCode, location: Template) -> Self {
        Self { headers: vec![SetHeader::new("Location", location)], ..Self::page(status) }
    }

    pub fn text(status: StatusCode, media_type: &str, text: impl Into<Template>) -> Self {
        let headers = vec![SetHeader::new("Content-Type", media_type)];
        Self { status, headers, body: ReplyBody::Text(text.into()) }
    }

    pub(crate) fn answer(&self, exchange: &Exchange) -> Answer {
        let mut answer = match &self.body {
            ReplyBody::Page => Answer::page(self.status, exchange),
            ReplyBody::Text(text) => Answer::new(self.status, text.render(exchange).into()),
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

    pub fn remove(name: &str) -> Self {
        Self::new(name, Template::default())
    }
}

impl fmt::Debug for SetHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.name, self.value)
    }
}
