use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use super::Rank;
use crate::{
    Access, ClientAuth, Compression, Condition, Delivery, FieldPath, Firewall, Forward, ObjectRef,
    Provenance, Reply, ResponseStep, Split, Step, Substitution, Tracing,
};

/// What happens to the requests that a rule matches. The fields are its phases, in order.
#[derive(Clone, Debug)]
pub struct Route {
    pub origin: Origin,
    pub rank: Rank,
    pub tracing: Option<Arc<Tracing>>,
    /// Beside the host's, which has the handshake ask for a certificate.
    pub client_auth: Option<Arc<ClientAuth>>,
    /// The requests over plain HTTP that no demand for certificates keeps out.
    pub open_over_plain_http: Option<Arc<Condition>>,
    pub max_body: Option<BodyLimit>,
    /// Instead of the proxy's.
    pub body_timeout: Option<Duration>,
    /// It sees the head before the steps, and the body before the guards.
    pub firewall: Option<Arc<Firewall>>,
    /// May answer, or change the request, before anyone asks who the client is.
    pub steps: Vec<Step>,
    /// Run even if one of `steps` stops the others.
    pub last_steps: Vec<Step>,
    /// Checked once the action is known to have somewhere to go.
    pub access: Option<Arc<Access>>,
    pub action: Action,
    pub errors: Vec<ErrorRoute>,
    /// Run on every response, the proxy's own too.
    pub response: Arc<[ResponseStep]>,
    pub substitution: Option<Arc<Substitution>>,
    /// Instead of the proxy's.
    pub compression: Option<Arc<[Compression]>>,
    pub delivery: Option<Arc<Delivery>>,
    pub keep_alive: KeepAlive,
    pub logged: bool,
}

/// A larger request body gets 413.
#[derive(Clone, Debug)]
pub struct BodyLimit {
    pub bytes: u64,
    pub by: Provenance,
}

/// What the client's connection may do after this request. Where unset, the proxy's limits hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeepAlive {
    pub idle_timeout: Option<Duration>,
    pub max_requests: Option<u64>,
}

/// Where a route came from, as its author wrote it. Only logs and messages read this.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub object: Option<ObjectRef>,
    pub path: String,
    pub service: String,
    pub port: String,
    pub backend: String,
    /// Where in the object its backend is named.
    pub field: FieldPath,
    /// Tells it from every other, and from itself before its object was changed. 0 is none.
    pub id: u64,
}

#[derive(Clone, Debug)]
pub enum Action {
    Forward(Box<Forward>),
    Reply(Reply),
    Split(Box<Split>),
}

/// Takes over a request that would get the standard page for one of these statuses.
#[derive(Clone, Debug)]
pub struct ErrorRoute {
    pub statuses: Vec<StatusCode>,
    pub route: Arc<Route>,
    pub by: Provenance,
}

impl Route {
    /// A route with no phase but its action.
    pub fn new(action: Action) -> Self {
        Self {
            origin: Origin::default(),
            rank: Rank::default(),
            tracing: None,
            client_auth: None,
            open_over_plain_http: None,
            max_body: None,
            body_timeout: None,
            firewall: None,
            steps: Vec::new(),
            last_steps: Vec::new(),
            substitution: None,
            compression: None,
            delivery: None,
            keep_alive: KeepAlive::default(),
            access: None,
            action,
            errors: Vec::new(),
            response: Arc::default(),
            logged: true,
        }
    }

    pub(crate) fn error_route(&self, status: StatusCode) -> Option<&ErrorRoute> {
        self.errors.iter().find(|error| error.statuses.contains(&status))
    }
}

impl BodyLimit {
    /// As in nginx, a size of zero is no limit.
    pub fn new(bytes: u64, by: Provenance) -> Option<Self> {
        if bytes == 0 { None } else { Some(Self { bytes, by }) }
    }
}

impl Action {
    /// Each way in which it first tries to reach pods, with the origin of that.
    pub fn forwards<'a>(&'a self, origin: &'a Origin) -> Vec<(&'a Origin, &'a Forward)> {
        match self {
            Self::Forward(forward) if forward.backend.is_empty() => Vec::new(),
            Self::Forward(forward) => vec![(origin, forward)],
            Self::Split(split) => {
                split.shares.iter().flat_map(|share| share.action.forwards(&share.origin)).collect()
            }
            Self::Reply(_) => Vec::new(),
        }
    }

    pub(crate) fn has_pass(&self) -> bool {
        match self {
            Self::Forward(forward) => forward.pass.is_some(),
            Self::Split(split) => split.shares.iter().any(|share| share.action.has_pass()),
            Self::Reply(_) => false,
        }
    }
}
