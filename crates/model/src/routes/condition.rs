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
    /// The media types of the response, or of the request.
    ResponseTypeIn(Vec<String>),
    RequestTypeIn(Vec<String>),
    /// A step, an error or a pod has given the request its URI.
    IsInternal,
    /// A step has asked for it to be routed again.
    RoutesAgain,
    Equals(Template, Box<str>),
    Same(Template, Template),
    StartsWith(Template, Box<str>),
    Matches(Template, Pattern),
    /// Any one of the request's headers of this name matches.
    AnyHeader(Box<str>, Pattern),
    /// Any one of the query's arguments matches, once it is decoded.
    AnyArgument {
        name: Option<Pattern>,
        value: Pattern,
    },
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
            any(conditions.iter().map(|condition| Ok(condition.holds(exchange)? == wanted)))
        };
        Ok(match self {
            Self::PlainHttp => exchange.public_scheme() == b"http",
            Self::Tls => exchange.connection.tls.is_some(),
            Self::HasCertificate => exchange.world.has_certificate(&exchange.host_name),
            Self::ClientIn(nets) => nets.iter().any(|net| net.contains(&exchange.client)),
            Self::StatusIn(statuses) => {
                exchange.response.as_ref().is_some_and(|head| statuses.contains(&head.status))
            }
            Self::Equals(text, value) => text.render(exchange) == value.as_bytes(),
            Self::ResponseTypeIn(types) => {
                exchange.response.as_ref().is_some_and(|head| head.headers.has_media_type(types))
            }
            Self::RequestTypeIn(types) => exchange.request.headers.has_media_type(types),
            Self::IsInternal => exchange.is_internal,
            Self::RoutesAgain => exchange.next_hop.is_some(),
            Self::Same(one, other) => one.render(exchange) == other.render(exchange),
            Self::StartsWith(text, start) => text.render(exchange).starts_with(start.as_bytes()),
            Self::Matches(text, pattern) => pattern.is_match(&text.render(exchange))?,
            Self::AnyHeader(name, pattern) => {
                any(exchange.request.headers.get_all(name).map(|value| pattern.is_match(value)))?
            }
            Self::AnyArgument { name, value } => any(form_urlencoded::parse(&exchange.uri.query)
                .map(|(key, text)| {
                    let is_meant =
                        name.as_ref().map_or(Ok(true), |name| name.is_match(key.as_bytes()))?;
                    Ok(is_meant && value.is_match(text.as_bytes())?)
                }))?,
            Self::Not(condition) => !condition.holds(exchange)?,
            Self::All(conditions) => !any_is(conditions, false)?,
            Self::Any(conditions) => any_is(conditions, true)?,
        })
    }

    /// As `holds`, but a pattern leaves its groups for the steps that follow. A miss leaves none.
    pub(crate) fn capture(&self, exchange: &Exchange) -> Result<bool, PatternError> {
        match self {
            Self::Not(condition) => Ok(!condition.capture(exchange)?),
            Self::Matches(text, pattern) => {
                let found = pattern.captures(&text.render(exchange))?;
                let matches = found.is_some();
                exchange.memory.capture(pattern, found.unwrap_or_default());
                Ok(matches)
            }
            _ => self.holds(exchange),
        }
    }
}

fn any(
    mut outcomes: impl Iterator<Item = Result<bool, PatternError>>,
) -> Result<bool, PatternError> {
    outcomes.find(|outcome| !matches!(outcome, Ok(false))).unwrap_or(Ok(false))
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}
