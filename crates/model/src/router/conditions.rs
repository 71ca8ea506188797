//! Tests conditions.

use crate::{Condition, Exchange, PatternError};

impl Condition {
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
            Self::Equals(text, value) => text.view(exchange) == value.as_bytes(),
            Self::ResponseTypeIn(types) => {
                exchange.response.as_ref().is_some_and(|head| head.headers.has_media_type(types))
            }
            Self::RequestTypeIn(types) => exchange.request.headers.has_media_type(types),
            Self::IsInternal => exchange.rerouting.is_internal,
            Self::RoutesAgain => false,
            Self::Same(one, other) => one.view(exchange) == other.view(exchange),
            Self::StartsWith(text, start) => text.view(exchange).starts_with(start.as_bytes()),
            Self::Matches(text, pattern) => pattern.is_match(&text.view(exchange))?,
            Self::AnyHeader(name, pattern) => {
                any(exchange.request.headers.get_all(name).map(|value| pattern.is_match(value)))?
            }
            Self::AnyArgument { name, value } => any(form_urlencoded::parse(&exchange.uri.query)
                .map(|(key, text)| {
                    let is_meant =
                        name.as_ref().map_or(Ok(true), |name| name.is_match(key.as_bytes()))?;
                    Ok(is_meant && value.is_match(text.as_bytes())?)
                }))?,
            Self::FirstArgument(name, pattern) => {
                let mut arguments = form_urlencoded::parse(&exchange.uri.query);
                let first = arguments.find(|(key, _)| **key == **name);
                first.map_or(Ok(false), |(_, text)| pattern.is_match(text.as_bytes()))?
            }
            Self::Chance { weight, total } => {
                let draw = exchange.world.random().checked_rem((*total).into());
                draw.is_some_and(|draw| draw < (*weight).into())
            }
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
                let found = pattern.captures(&text.view(exchange))?;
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
