use std::sync::Arc;

use http::StatusCode;

use crate::{Answer, Authorities, Exchange, Reply};

/// A host's demand for client certificates. It does not apply to plain HTTP.
#[derive(Clone, Debug)]
pub struct ClientAuth {
    pub authorities: Arc<Authorities>,
    pub max_intermediates: usize,
    pub demand: Demand,
    /// The answer to a client that does not meet the demand.
    pub refusal: Reply,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    Valid,
    ValidOrNone,
    /// The same, but an unknown issuer is left for the pod to judge.
    Any,
}

impl ClientAuth {
    pub(crate) fn check(&self, exchange: &mut Exchange) -> Result<(), Answer> {
        let Some(tls) = &exchange.connection.tls else { return Ok(()) };
        // The handshake was another host's, which may not have asked for a certificate.
        if tls.server_name.as_ref().is_some_and(|name| *name != exchange.host_name) {
            return Err(Answer::page(StatusCode::MISDIRECTED_REQUEST, exchange));
        }
        let verify = |client: &crate::ClientCertificate| {
            client.verify(&self.authorities, self.max_intermediates, exchange.world.now())
        };
        exchange.client_verdict = tls.client.as_ref().map(verify);
        match (self.demand, exchange.client_verdict) {
            (_, Some(Ok(()))) | (Demand::ValidOrNone | Demand::Any, None) => Ok(()),
            (Demand::Any, Some(Err(Authorities::UNTRUSTED))) => Ok(()),
            _ => Err(self.refusal.answer(exchange)),
        }
    }
}
