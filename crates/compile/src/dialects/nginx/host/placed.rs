//! A host's rules, each with what it is there for.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{Route, Rule};

use super::paths::Candidate;
use crate::nginx_routes::acme;
use crate::nginx_routes::route::answering;

/// A rule that a host has without snippets, and what it is there for.
pub(crate) struct Placed<'a> {
    pub(crate) rule: Rule,
    pub(crate) role: Role<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Role<'a> {
    Path(Candidate<'a>),
    /// It adds the final slash of that path.
    Slash(Candidate<'a>),
    /// It takes the requests that no Ingress takes.
    Default,
    /// The proxy's health and status.
    Probe,
    Refusal,
}

impl Placed<'_> {
    /// The rule on a host, or of an Ingress, that refuses its requests with `status`.
    pub(crate) fn refused(self, status: StatusCode) -> Rule {
        let route = Route::clone(&self.rule.route);
        let route = match self.role {
            Role::Probe => route,
            _ if self.is_challenge() => acme::only_for_challenges(route, status),
            _ => answering(route, status),
        };
        Rule { route: Arc::new(route), ..self.rule }
    }

    pub(super) fn is_challenge(&self) -> bool {
        matches!(self.role, Role::Path(path) if acme::is_challenge_path(path.claim.path()))
    }
}
