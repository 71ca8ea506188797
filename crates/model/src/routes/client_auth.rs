use std::sync::Arc;

use crate::{CaBundle, Hop, Pattern, Provenance, Reply};

/// A host's or a route's demand for client certificates.
#[derive(Clone, Debug)]
pub struct ClientAuth {
    pub authorities: Arc<CaBundle>,
    pub max_intermediates: usize,
    pub demand: Demand,
    pub subject: Option<SubjectDemand>,
    /// Whether a demand for a valid certificate also keeps out requests without TLS.
    pub covers_plain_http: bool,
    /// What a client gets that does not meet the demand.
    pub refusal: Refusal,
    pub by: Provenance,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    Valid,
    ValidOrNone,
    /// The same, but an unknown issuer is left for the pod to judge.
    Any,
    /// The handshake asks for a certificate, but only a route or a canary judges it.
    Nothing,
}

/// What the subject of a client's certificate must be like.
#[derive(Clone, Debug)]
pub struct SubjectDemand {
    pub pattern: Pattern,
    pub refusal: Reply,
    pub by: Provenance,
}

#[derive(Clone, Debug)]
pub enum Refusal {
    Reply(Reply),
    /// The route that this leads to is served without the certificate.
    Page(Hop),
}

impl ClientAuth {
    /// Whether it keeps out every client that has no certificate.
    pub fn requires_certificate(&self) -> bool {
        self.demand == Demand::Valid || self.subject.is_some()
    }

    /// Whether the two let in the same clients.
    pub fn admits_the_same(&self, other: &Self) -> bool {
        let [pattern, other_pattern] =
            [self, other].map(|auth| auth.subject.as_ref().map(|subject| &subject.pattern));
        self.authorities == other.authorities
            && self.max_intermediates == other.max_intermediates
            && self.demand == other.demand
            && self.covers_plain_http == other.covers_plain_http
            && pattern == other_pattern
    }
}
