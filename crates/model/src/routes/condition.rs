use http::StatusCode;
use ipnet::IpNet;

use crate::{Exchange, Pattern, PatternError, Template};

/// A test on an exchange. Variables let it see the method, any header and the query.
#[derive(Clone, Debug)]
pub enum Condition {
    /// The client did not use TLS, here or at a balancer in front.
    PlainHttp,
    /// The connection to this proxy is TLS.
    Tls,
    /// A host asks for TLS under the request's name.
    HasCertificate,
    ClientIn(Vec<IpNet>),
    StatusIn(Vec<StatusCode>),
    Equals(Template, Box<str>),
    Matches(Template, Pattern),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub fn equals(text: impl Into<Template>, value: &str) -> Self {
        Self::Equals(text.into(), value.into())
    }

    pub(crate) fn holds(&self, exchange: &Exchange) -> Result<bool, PatternError> {
        let any_is = |conditions: &[Self], wanted| {
            let mut outcomes = conditions
                .iter()
                .map(|condition| condition.holds(exchange).map(|holds| holds == wanted));
            outcomes.find(|outcome| !matches!(outcome, Ok(false))).unwrap_or(Ok(false))
        };
        Ok(match self {
            Self::PlainHttp => exchange.public_scheme() == b"http",
            Self::Tls => exchange.connection.tls.is_some(),
            Self::HasCertificate => {
                exchange.listener.hosts.certificate(&exchange.host_name).is_some()
            }
            Self::ClientIn(nets) => nets.iter().any(|net| net.contains(&exchange.client)),
            Self::StatusIn(statuses) => {
                exchange.response.as_ref().is_some_and(|head| statuses.contains(&head.status))
            }
            Self::Equals(text, value) => text.render(exchange) == value.as_bytes(),
            Self::Matches(text, pattern) => pattern.is_match(&text.render(exchange))?,
            Self::Not(condition) => !condition.holds(exchange)?,
            Self::All(conditions) => !any_is(conditions, false)?,
            Self::Any(conditions) => any_is(conditions, true)?,
        })
    }

    /// As `holds`, but a match leaves its groups for the steps that follow.
    pub(crate) fn capture(&self, exchange: &mut Exchange) -> Result<bool, PatternError> {
        let Self::Matches(text, pattern) = self else { return self.holds(exchange) };
        let Some(captures) = pattern.captures(&text.render(exchange))? else { return Ok(false) };
        exchange.captures = captures;
        Ok(true)
    }
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}
