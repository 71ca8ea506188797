//! Follows a [`Pass`] for one request.

use std::sync::Arc;

use http::StatusCode;

use crate::message::uri::Uri;
use crate::{
    Backend, BackendId, BackendState, Exchange, Failure, FailureReason, Forward, ObjectName, Pass,
    Protocol, Url,
};

/// A namespace, a Service and a port's name, with dashes between.
const MAX_BACKEND_NAME: usize = 63 + 1 + 63 + 1 + 63;

/// Where a pass has led.
pub(crate) struct Passage {
    pub(super) backend: BackendId,
    /// The backend itself, if it is none of the snapshot's.
    servers: Option<Arc<Backend>>,
    pub(super) url: Option<Url>,
    /// Instead of the request's.
    pub(super) target: Option<Vec<u8>>,
}

/// What a step has called a backend, and where that has to be.
#[derive(Clone)]
pub(crate) struct BackendName {
    pub(crate) name: String,
    pub(super) namespace: Option<Arc<str>>,
}

impl Pass {
    pub(super) fn follow(
        &self,
        forward: &Forward,
        exchange: &Exchange,
    ) -> Result<Passage, Failure> {
        let Some(url) = &self.url else {
            let backend = self.named_backend(forward, exchange)?;
            return Ok(Passage { backend, servers: None, url: None, target: None });
        };
        let parsed = Self::parse_url(&url.render(exchange), forward.protocol == Protocol::Http2);
        let (url, has_target) = parsed.ok_or_else(|| {
            let failure = FailureReason::RoutingFailed.with(StatusCode::INTERNAL_SERVER_ERROR);
            failure.with_detail("the URL to pass it to came out as no valid one")
        })?;
        let (backend, servers) = if url.host == self.own_host {
            (self.named_backend(forward, exchange)?, None)
        } else {
            let servers = self.servers(&url, exchange)?;
            (servers.id.clone(), Some(servers))
        };
        let target = if has_target { self.target(&url, exchange)? } else { None };
        Ok(Passage { backend, servers, url: Some(url), target })
    }

    fn servers(&self, url: &Url, exchange: &Exchange) -> Result<Arc<Backend>, Failure> {
        if let Some(why) = exchange.settings.off_limits.forbids_host(&url.host) {
            let failure = FailureReason::BackendNotAllowed.with(StatusCode::BAD_GATEWAY);
            return Err(failure.with_detail(format_args!("it leads to {}, but {why}", url.host)));
        }
        let group = self.groups.get(&url.host).cloned();
        Ok(group.unwrap_or_else(|| Arc::new(Backend::of_server(&url.host, url.port))))
    }

    /// `None` leaves the request's as it is.
    fn target(&self, url: &Url, exchange: &Exchange) -> Result<Option<Vec<u8>>, Failure> {
        let Some(prefix) = &self.replaced_prefix else {
            return Ok(Some(url.target.clone().into()));
        };
        // After a rewrite nobody can tell which part of the path the prefix was.
        if exchange.rerouting.is_rewritten_in_route {
            return Ok(None);
        }
        let rest = exchange.uri.path.get(prefix.len()..).unwrap_or_default();
        // With the prefix `/a`, the path `/a../b` would climb out of the URL's.
        if url.target.ends_with('/') && Uri::climbs(&Uri::escaped(rest)) {
            return Err(FailureReason::InvalidPath.with(StatusCode::BAD_REQUEST));
        }
        let is_as_sent = exchange.sent_target().is_some_and(|sent| !Uri::has_escapes(sent));
        let rest = if is_as_sent { rest.to_vec() } else { Uri::escaped(rest) };
        Ok(Some(exchange.uri.with_query([url.target.as_bytes(), &rest].concat())))
    }

    fn named_backend(&self, forward: &Forward, exchange: &Exchange) -> Result<BackendId, Failure> {
        let of_rule = exchange.origin.map_or("", |origin| &origin.backend);
        let (name, namespace) = match &exchange.backend_name {
            Some(named) => (&*named.name, &named.namespace),
            None => (of_rule, &self.namespace),
        };
        if name == of_rule && !forward.backend.is_empty() {
            return Ok(forward.backend.clone());
        }
        let is_there = |id: &BackendId| {
            !matches!(exchange.world.backend(id, false), BackendState::NoEndpoints)
        };
        readings(name, namespace.as_deref()).find(is_there).ok_or_else(|| {
            let within = namespace.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
            let detail = format!("no Ingress{within} has a backend {name:.200?} with pods");
            FailureReason::NoEndpoints.with(StatusCode::SERVICE_UNAVAILABLE).with_detail(detail)
        })
    }
}

/// All that `NAMESPACE-SERVICE-PORT` can stand for, as each of the three may have dashes too.
fn readings<'a>(name: &'a str, only: Option<&'a str>) -> impl Iterator<Item = BackendId> + 'a {
    let splits =
        |text: &'a str| text.match_indices('-').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let name = if name.len() > MAX_BACKEND_NAME { "" } else { name };
    let allowed = splits(name).filter(move |(namespace, _)| only.is_none_or(|it| it == *namespace));
    allowed.flat_map(move |(namespace, rest)| {
        splits(rest).map(move |(service, port)| {
            BackendId::of_port(&ObjectName::new(namespace, service), port)
        })
    })
}

impl Forward {
    /// The backend that it has come to, once routing has chosen it.
    pub fn destination<'f, 'a: 'f>(&'f self, exchange: &Exchange<'a>) -> &'f BackendId {
        self.passage(exchange).map_or(&self.backend, |passage| &passage.backend)
    }

    /// That backend itself, if it is none of the snapshot's.
    pub fn servers<'a>(&self, exchange: &Exchange<'a>) -> Option<&'a Arc<Backend>> {
        self.passage(exchange)?.servers.as_ref()
    }

    /// A mirror's forward shares the exchange, and not the pass.
    pub(super) fn passage<'a>(&self, exchange: &Exchange<'a>) -> Option<&'a Passage> {
        self.pass.as_ref().and(exchange.passage)
    }
}

impl Exchange<'_> {
    /// `None` if the request stays with the backends of rules, which have names of their own.
    pub(super) fn pass_authority(&self) -> Option<String> {
        let passage = self.passage?;
        let has_name = self.route.is_some_and(|route| !route.origin.backend.is_empty());
        if has_name && passage.servers.is_none() {
            None
        } else {
            passage.url.as_ref().map(Url::authority)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_in_every_way_that_its_namespace_allows() {
        let read = |only| Vec::from_iter(readings("a-b-web-80", only).map(|id| id.to_string()));
        assert_eq!(read(Some("a")), ["a/b:web-80", "a/b-web:80"]);
        assert_eq!(read(Some("a-b")), ["a-b/web:80"]);
        assert_eq!(read(None).len(), 3);
        assert!(read(Some("b")).is_empty());
    }
}
