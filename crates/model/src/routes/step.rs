use std::fmt;
use std::sync::Arc;

use http::StatusCode;

use crate::{Condition, FailureReason, Provenance, Route, Template, Trust};

/// One thing done to a request. No step does I/O.
#[derive(Clone, Debug)]
pub enum Step {
    Reply(Reply),
    /// Closes the connection without a response. The status is for the log.
    HangUp(StatusCode),
    When(Condition, Vec<Step>),
    /// The steps that one setting gives. They run as if they stood here.
    By(Provenance, Vec<Step>),
    /// Steps that many routes have in common. They run as if they stood here.
    Shared(Arc<[Step]>),
    /// Skips the rest of the host's or the route's steps.
    Stop,
    Rewrite(Rewrite),
    SetQuery(Template),
    /// Replaces the path and query with a target that is read as a client's would be.
    SetTarget(Template),
    Store(Assignment),
    /// Names a backend as logs do, for a route with a [`crate::Pass`]. It has to be in the namespace.
    NameBackend {
        name: Template,
        namespace: Option<Arc<str>>,
    },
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

/// Replaces the whole path.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub path: Template,
    /// Goes before the old query, or takes its place.
    pub query: Option<Template>,
    pub keeps_query: bool,
    pub is_logged: bool,
}

/// A response that the proxy makes. One whose status is an error always has a reason.
#[derive(Clone, Debug)]
pub struct Reply {
    status: StatusCode,
    reason: Option<FailureReason>,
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
    pub fn by(self, setting: Provenance) -> Self {
        Self::By(setting, vec![self])
    }

    /// Whether it may change the path that a pod gets.
    pub fn rewrites(&self) -> bool {
        match self {
            Self::When(_, steps) | Self::By(_, steps) => steps.iter().any(Self::rewrites),
            Self::Shared(steps) => steps.iter().any(Self::rewrites),
            other => matches!(other, Self::Rewrite(_) | Self::SetTarget(_) | Self::Adopt(_)),
        }
    }
}

impl Rewrite {
    pub fn to(path: impl Into<Template>) -> Self {
        Self { path: path.into(), query: None, keeps_query: true, is_logged: false }
    }
}

impl Reply {
    /// The standard page for an error of the proxy's own.
    pub fn error(status: StatusCode, reason: FailureReason) -> Self {
        Self { status, reason: Some(reason), headers: Vec::new(), body: ReplyBody::Page }
    }

    /// The standard page for a status that a manifest asks for.
    pub fn fixed(status: StatusCode) -> Self {
        let reason = if status.as_u16() >= 400 { Some(FailureReason::FixedResponse) } else { None };
        Self { status, reason, headers: Vec::new(), body: ReplyBody::Page }
    }

    pub fn redirect(status: StatusCode, location: Template) -> Self {
        Self { headers: vec![SetHeader::new("Location", location)], ..Self::fixed(status) }
    }

    /// The same with a body of its own, instead of the standard page.
    pub fn with_text(self, media_type: impl Into<Template>, text: impl Into<Template>) -> Self {
        let headers = vec![SetHeader::new("Content-Type", media_type)];
        Self { headers, body: ReplyBody::Text(text.into()), ..self }
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn reason(&self) -> Option<FailureReason> {
        self.reason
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
