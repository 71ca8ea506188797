//! Holds a client's certificate against a host's or a route's demand.

use http::StatusCode;

use crate::{
    CaBundle, CertificateField, ClientAuth, Demand, Exchange, Failure, FailureReason, Route,
    SubjectDemand,
};

/// A demand, and how a request falls short of it.
#[derive(Clone, Copy)]
pub(crate) struct Unmet<'a> {
    pub(crate) auth: &'a ClientAuth,
    pub(crate) fault: Fault<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Fault<'a> {
    /// The handshake was another host's, which may not have asked for a certificate.
    Misdirected,
    /// The request came without TLS. A redirect may still answer it.
    PlainHttp,
    Certificate,
    Subject(&'a SubjectDemand),
}

impl Unmet<'_> {
    /// The client may well get another status, as the demand's refusal says.
    pub(super) fn failure(&self, exchange: &Exchange) -> Failure {
        let missing = FailureReason::ClientCertificateMissing.with(StatusCode::BAD_REQUEST);
        let invalid = FailureReason::ClientCertificateInvalid.with(StatusCode::BAD_REQUEST);
        let has_shown_one =
            exchange.connection.tls.as_ref().is_some_and(|tls| tls.client.is_some());
        let failure = match (self.fault, exchange.client_verdict) {
            (Fault::Misdirected, _) => {
                FailureReason::MisdirectedRequest.with(StatusCode::MISDIRECTED_REQUEST)
            }
            (Fault::Subject(subject), _) if has_shown_one => {
                return invalid.with_detail("its subject does not match").by(&subject.by);
            }
            (Fault::Certificate, Some(Err(why))) => invalid.with_detail(why),
            _ => missing,
        };
        failure.by(&self.auth.by)
    }
}

impl ClientAuth {
    /// `None` if the request meets the demand, or is on its way to this demand's error page.
    pub(crate) fn unmet<'a>(&'a self, exchange: &mut Exchange) -> Option<Unmet<'a>> {
        if exchange.excused_from.is_some_and(|excused| std::ptr::eq(excused, self)) {
            return None;
        }
        self.check(exchange).err().map(|fault| Unmet { auth: self, fault })
    }

    fn check(&self, exchange: &mut Exchange) -> Result<(), Fault<'_>> {
        let Some(tls) = &exchange.connection.tls else {
            return match &self.subject {
                Some(subject) => Err(Fault::Subject(subject)),
                None if self.demand == Demand::Valid && self.covers_plain_http => {
                    Err(Fault::PlainHttp)
                }
                None => Ok(()),
            };
        };
        let is_misdirected =
            tls.server_name.as_ref().is_some_and(|name| *name != exchange.host_name);
        if is_misdirected && self.demand != Demand::Nothing {
            return Err(Fault::Misdirected);
        }
        let verify = |client: &crate::ClientCertificate| {
            client.verify(&self.authorities, self.max_intermediates, exchange.world.now())
        };
        exchange.client_verdict = tls.client.as_ref().map(verify);
        match (self.demand, exchange.client_verdict) {
            (Demand::Nothing, _) | (_, Some(Ok(()))) => {}
            (Demand::ValidOrNone | Demand::Any, None) => {}
            (Demand::Any, Some(Err(CaBundle::UNTRUSTED))) => {}
            _ => return Err(Fault::Certificate),
        }
        let Some(subject) = &self.subject else { return Ok(()) };
        let name = tls.client.as_ref().and_then(|client| client.field(CertificateField::Subject));
        match subject.pattern.is_match(name.unwrap_or_default().as_bytes()) {
            Ok(true) => Ok(()),
            Ok(false) | Err(_) => Err(Fault::Subject(subject)),
        }
    }
}

impl Route {
    /// Over TLS the host's demand is judged before a rule is chosen. Over plain HTTP it is judged
    /// here, because the route may be spared.
    pub(crate) fn unmet_demand<'a>(&'a self, exchange: &mut Exchange<'a>) -> Option<Unmet<'a>> {
        let own = self.client_auth.as_deref();
        if exchange.connection.tls.is_some() {
            return own?.unmet(exchange);
        }
        let of_host = exchange.host.and_then(|host| host.client_auth.as_deref());
        let unmet = of_host.into_iter().chain(own).find_map(|auth| auth.unmet(exchange))?;
        match &self.open_over_plain_http {
            Some(is_open) if is_open.holds(exchange).unwrap_or(false) => None,
            _ => Some(unmet),
        }
    }
}
