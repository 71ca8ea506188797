//! What an exchange keeps alive of the routes.
//!
//! A long poll or a WebSocket can outlive thousands of snapshots. Were each to hold the one that
//! it began in, every version of every host would stay in memory.

use std::cell::OnceCell;
use std::sync::Arc;

use super::pass::Passage;
use crate::{Backend, Host, Listener, ListenerOwner, Origin, Route, Settings, Snapshot, Tracing};

/// Owns all that an [`crate::Exchange`] borrows until its response has begun: the listener's
/// settings, the request's host, any route of a domain that it takes, and any canary that it meets.
pub struct Scope {
    pub(crate) settings: Arc<Settings>,
    pub(crate) public_port: u16,
    /// Some host of the listener has limits of its own for a request's head.
    pub(crate) has_own_head_limits: bool,
    /// The listener has one list of rules, in which hosts are conditions.
    pub(crate) has_one_list: bool,
    pub(crate) has_domains: bool,
    pub offers_http3: bool,
    host: OnceCell<Arc<Host>>,
    routes: Held<Route>,
    backends: Held<Backend>,
    passages: Held<Passage>,
}

/// A list that can grow while its items are lent.
struct Held<T> {
    first: OnceCell<Arc<T>>,
    rest: OnceCell<Box<Self>>,
}

/// Owns what logs, metrics and spans read of the routes, which is all that an exchange needs once
/// its response has begun.
pub struct LogScope {
    pub(crate) scope: Scope,
    /// It has a name and nothing else.
    pub(crate) host: Option<Host>,
    pub(crate) origin: Option<Origin>,
    pub(crate) canary: Option<Origin>,
    pub(crate) tracing: Option<Tracing>,
}

impl Scope {
    pub fn new(snapshot: &Snapshot, listener: &Listener) -> Self {
        Self {
            settings: listener.settings.as_ref().unwrap_or(&snapshot.settings).clone(),
            public_port: listener.public_port,
            has_own_head_limits: listener.hosts.head_limits().next().is_some(),
            has_one_list: listener.owner == ListenerOwner::LoadBalancer,
            has_domains: !listener.domains.is_empty(),
            offers_http3: listener.offers_http3,
            host: OnceCell::new(),
            routes: Held::new(),
            backends: Held::new(),
            passages: Held::new(),
        }
    }

    /// The same without the host, the routes and the backends.
    pub(crate) fn emptied(&self) -> Self {
        Self {
            settings: self.settings.clone(),
            host: OnceCell::new(),
            routes: Held::new(),
            backends: Held::new(),
            passages: Held::new(),
            ..*self
        }
    }

    /// An exchange has one host, so this is called once.
    pub(crate) fn hold_host(&self, host: Arc<Host>) -> &Host {
        self.host.get_or_init(|| host)
    }

    pub(crate) fn hold_route(&self, route: Arc<Route>) -> &Route {
        self.routes.push(route)
    }

    pub(crate) fn hold_backend(&self, backend: Arc<Backend>) -> &Backend {
        self.backends.push(backend)
    }

    pub(crate) fn hold_passage(&self, passage: Passage) -> &Passage {
        self.passages.push(Arc::new(passage))
    }
}

impl<T> Held<T> {
    fn new() -> Self {
        Self { first: OnceCell::new(), rest: OnceCell::new() }
    }

    fn push(&self, item: Arc<T>) -> &T {
        let mut end = self;
        while end.first.get().is_some() {
            end = end.rest.get_or_init(|| Box::new(Self::new()));
        }
        end.first.get_or_init(|| item)
    }
}
