use std::cell::RefCell;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use narthex_model::{
    BackendId, BackendState, Bind, Counter, Domain, Exchange, Fetch, FetchError, Forward, GeoField,
    GlobalLimit, Host, LimitExceeded, Limits, LocalBoxFuture, Origin, Provenance, Request,
    Response, Subrequest, World,
};

use super::Handler;
use crate::guards::{InFlight, check_password};
use crate::upstream::OutboundRequest;

/// Answers what the routes of one exchange ask of the outside world.
pub(crate) struct LiveWorld<'a> {
    handler: &'a Handler,
    bind: Bind,
    in_flight: RefCell<Vec<InFlight<'a>>>,
}

impl<'a> LiveWorld<'a> {
    pub(crate) fn new(handler: &'a Handler, bind: Bind) -> Self {
        Self { handler, bind, in_flight: RefCell::default() }
    }
}

impl World for LiveWorld<'_> {
    fn host(&self, name: &str) -> Arc<Host> {
        let snapshot = self.handler.snapshot.get();
        let listener = snapshot.listeners.get(&self.bind);
        listener.map(|listener| listener.hosts.find(name).clone()).unwrap_or_default()
    }

    fn domain(&self, name: &str) -> Option<Arc<Domain>> {
        let snapshot = self.handler.snapshot.get();
        snapshot.listeners.get(&self.bind)?.domains.find(name).cloned()
    }

    fn has_certificate(&self, name: &str) -> bool {
        let snapshot = self.handler.snapshot.get();
        let listener = snapshot.listeners.get(&self.bind);
        listener.is_some_and(|listener| listener.hosts.certificate(name).is_some())
    }

    fn backend(&self, id: &BackendId, is_kept: bool) -> BackendState {
        self.handler.snapshot.get().backend_state(id, is_kept)
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn random(&self) -> u128 {
        rand::random()
    }

    fn admit(&self, limits: &Limits, key: &[u8]) -> Result<Duration, LimitExceeded> {
        let (delay, place) = self.handler.guards.limiter.admit(limits, key)?;
        self.in_flight.borrow_mut().extend(place);
        Ok(delay)
    }

    fn admit_globally<'a>(
        &'a self,
        limit: &'a GlobalLimit,
        key: &'a [u8],
    ) -> LocalBoxFuture<'a, bool> {
        Box::pin(self.handler.replicas.admit(limit, key))
    }

    fn pause(&self, time: Duration) -> LocalBoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(time))
    }

    fn check_password(&self, hash: &str, password: Vec<u8>) -> LocalBoxFuture<'_, bool> {
        Box::pin(check_password(hash.to_owned(), password))
    }

    fn issue_nonce(&self) -> String {
        self.handler.guards.nonces.issue()
    }

    fn spend_nonce(&self, nonce: &str, count: u32, request: u128) -> bool {
        self.handler.guards.nonces.spend(nonce, count, request)
    }

    fn ask<'a>(
        &'a self,
        Subrequest { call, url, request, cache }: Subrequest<'a>,
    ) -> LocalBoxFuture<'a, Result<Response, String>> {
        Box::pin(async move {
            let responses = &self.handler.guards.auth_responses;
            if let Some(known) = cache.as_ref().and_then(|(_, key)| responses.get(key)) {
                return Ok(known);
            }
            let response =
                self.handler.upstream.send(OutboundRequest::of(call, url, request)).await?;
            if let Some((cache, key)) = cache
                && let Some(lifetime) = cache.lifetime(&response)
            {
                responses.put(&key, &response, lifetime);
            }
            Ok(response)
        })
    }

    fn ask_backend<'a>(
        &'a self,
        exchange: &'a mut Exchange<'_>,
        forward: &'a Forward,
        request: Request,
    ) -> LocalBoxFuture<'a, Result<Response, String>> {
        Box::pin(self.handler.upstream.ask(exchange, forward, request))
    }

    fn fetch(&self, fetch: Fetch) -> LocalBoxFuture<'_, Result<Bytes, FetchError>> {
        Box::pin(async move {
            if fetch.occasion.is_some() {
                let upstream = self.handler.upstream.clone();
                let make = |fetch| async move { upstream.fetch(fetch).await };
                return self.handler.replicas.fetch_once(fetch, make).await;
            }
            let url = fetch.url.clone();
            let max_age = fetch.max_age;
            let is_usable = fetch.is_usable;
            let fresh = async {
                let body = self.handler.upstream.fetch(fetch).await?;
                if !is_usable(&body) {
                    return Err(format!("{} answered with something else", url.authority()).into());
                }
                Ok(body)
            };
            let Some(max_age) = max_age else { return fresh.await };
            // The cache tells only whether there is a copy. It may not even ask, just after a failure.
            let mut error = None;
            let fresh = async { fresh.await.map_err(|why| error = Some(why)).ok() };
            let copy = self.handler.guards.documents.get(&url, max_age, fresh).await;
            match (copy, error) {
                (Some(copy), None) => Ok(copy),
                (Some(copy), Some(FetchError { problem, .. })) => {
                    let failures = &self.handler.telemetry.failures;
                    failures.warn(format_args!("{problem}, so an older answer is used"));
                    Ok(copy)
                }
                (None, Some(error)) => Err(error),
                (None, None) => {
                    Err(format!("a request to {} has just failed", url.authority()).into())
                }
            }
        })
    }

    fn can_fetch(&self) -> bool {
        true
    }

    fn note_auth_server(&self, by: &Provenance, origin: Option<&Origin>, problem: Option<&str>) {
        match problem {
            Some(problem) => self.handler.auth_servers.note_failure(by, origin, problem),
            None => self.handler.auth_servers.note_answer(by),
        }
    }

    fn locate(&self, address: IpAddr, field: &GeoField) -> Option<String> {
        self.handler.guards.geo.locate(address, field)
    }

    fn count(&self, counter: Counter) -> u64 {
        self.handler.telemetry.meters.count(counter)
    }

    fn machine_name(&self) -> String {
        rustix::system::uname().nodename().to_string_lossy().into_owned()
    }

    fn log_rewrite(&self, from: &[u8], to: &[u8]) {
        tracing::info!("rewrote \"{}\" to \"{}\"", from.escape_ascii(), to.escape_ascii());
    }
}
