use std::fmt;
use std::sync::Arc;

use http::StatusCode;

use crate::message::uri::Uri;
use crate::variable::MAX_VALUE;
use crate::{Answer, Condition, Exchange, Route, Template, Trust};

/// One thing done to a request. No step does I/O.
#[derive(Clone, Debug)]
pub enum Step {
    Reply(Reply),
    /// Closes the connection without a response. The status is for the log.
    HangUp(StatusCode),
    When(Condition, Vec<Step>),
    /// Steps that many routes have in common. They run as if they stood here.
    Shared(Arc<[Step]>),
    /// Skips the rest of the host's or the route's steps.
    Stop,
    Rewrite(Rewrite),
    SetQuery(Template),
    /// Replaces the path and query with a target that is read as a client's would be.
    SetTarget(Template),
    Store(Assignment),
    /// Replaces a header of the request, or removes it if the value is empty.
    SetHeader(SetHeader),
    /// Removes the request's headers whose names begin like this.
    RemoveHeaders(Box<str>),
    DropBody,
    /// Decides anew who the client is.
    FindClient(Arc<Trust>),
    /// The response gets this status, unless it is the page of a later error.
    SetStatus(StatusCode),
    /// Where the request goes once the route's steps are done. `None` keeps it in this route.
    Reroute(Option<Hop>),
    /// All the phases after these steps are the other route's.
    Adopt(Arc<Route>),
}

/// A way to route a request again.
#[derive(Clone, Debug)]
pub enum Hop {
    /// To the rule that matches its path by now.
    Rules,
    /// As a GET for this target, from the host's steps on.
    Get(Template),
    /// To the host's route of this name.
    Named(Box<str>),
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub slot: Arc<str>,
    pub value: Template,
}

/// Why steps end early.
enum End {
    Answer(Answer),
    Stop,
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
    /// Whether it may change the path that a pod gets.
    pub fn rewrites(&self) -> bool {
        match self {
            Self::When(_, steps) => steps.iter().any(Self::rewrites),
            Self::Shared(steps) => steps.iter().any(Self::rewrites),
            other => matches!(other, Self::Rewrite(_) | Self::SetTarget(_) | Self::Adopt(_)),
        }
    }

    /// Runs the steps until one answers or stops them.
    pub(crate) fn run_all<'a>(
        steps: &'a [Self],
        exchange: &mut Exchange<'a>,
    ) -> Result<(), Answer> {
        match steps.iter().try_for_each(|step| step.run(exchange)) {
            _ if exchange.memory.is_spoilt.take() => Err(Answer::failure(exchange)),
            Err(End::Answer(answer)) => Err(answer),
            Ok(()) | Err(End::Stop) => Ok(()),
        }
    }

    fn run<'a>(&'a self, exchange: &mut Exchange<'a>) -> Result<(), End> {
        match self {
            Self::Reply(reply) => return Err(End::Answer(reply.answer(exchange))),
            Self::HangUp(status) => return Err(End::Answer(Answer::hang_up(*status))),
            Self::When(condition, steps) => {
                let holds = condition.capture(exchange).map_err(|_| failure(exchange))?;
                exchange.note(|trail| trail.tested(condition, holds, steps));
                if holds {
                    steps.iter().try_for_each(|step| step.run(exchange))?;
                }
            }
            Self::Shared(steps) => steps.iter().try_for_each(|step| step.run(exchange))?,
            Self::Stop => return Err(End::Stop),
            Self::Rewrite(rewrite) => rewrite.apply(exchange).ok_or_else(|| failure(exchange))?,
            Self::SetQuery(query) => {
                let uri = Uri { path: exchange.uri.path.clone(), query: query.render(exchange) };
                exchange.set_uri(uri).ok_or_else(|| failure(exchange))?;
            }
            Self::SetTarget(target) => {
                let uri = Uri::parse(&target.render(exchange));
                uri.and_then(|uri| exchange.set_uri(uri)).ok_or_else(|| failure(exchange))?;
            }
            Self::Store(assignment) => assignment.apply(exchange),
            Self::SetHeader(SetHeader { name, value }) => {
                let value = Some(value.render(exchange)).filter(|value| value.len() <= MAX_VALUE);
                let value = value.ok_or_else(|| failure(exchange))?;
                exchange.request.headers.set_or_remove(name, &value);
            }
            Self::RemoveHeaders(start) => exchange.request.headers.remove_lookalikes(start),
            Self::DropBody => exchange.drop_body(),
            Self::FindClient(trust) => {
                exchange.client = trust.client_of(exchange.connection, &exchange.request.headers)
            }
            Self::SetStatus(status) => exchange.forced_status = Some(*status),
            Self::Reroute(hop) => exchange.next_hop = hop.as_ref(),
            Self::Adopt(route) => {
                (exchange.route, exchange.is_logged) = (Some(&**route), route.logged)
            }
        }
        exchange.note(|trail| trail.ran(self, exchange));
        Ok(())
    }
}

fn failure(exchange: &Exchange) -> End {
    End::Answer(Answer::failure(exchange))
}

impl Assignment {
    pub(crate) fn apply(&self, exchange: &Exchange) {
        exchange.memory.store(&self.slot, self.value.render(exchange));
    }
}

impl Rewrite {
    pub fn to(path: impl Into<Template>) -> Self {
        Self { path: path.into(), query: None, keeps_query: true, is_logged: false }
    }

    /// `None` if no path is left, or too long a URI.
    fn apply(&self, exchange: &mut Exchange) -> Option<()> {
        let path = Some(self.path.render(exchange)).filter(|path| !path.is_empty())?;
        let mut query = self.query.as_ref().map(|query| query.render(exchange)).unwrap_or_default();
        if self.keeps_query && !exchange.uri.query.is_empty() {
            query.extend(self.query.as_ref().map(|_| b'&'));
            query.extend_from_slice(&exchange.uri.query);
        }
        if self.is_logged {
            exchange.world.log_rewrite(&exchange.uri.path, &path);
        }
        exchange.is_internal = true;
        exchange.set_uri(Uri { path, query })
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
