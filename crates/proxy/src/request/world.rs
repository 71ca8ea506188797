use std::cell::RefCell;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use narthex_model::{
    BackendId, BackendState, Bind, Counter, Fetch, GeoField, Host, LimitExceeded, Limits,
    LocalBoxFuture, Response, Subrequest, World,
};

use crate::guards::{InFlight, check_password};
use crate::runtime::Worker;
use crate::upstream::call;

/// What one exchange may ask of its worker.
pub(crate) struct Surroundings<'a> {
    worker: &'a Worker,
    bind: Bind,
    in_flight: RefCell<Vec<InFlight<'a>>>,
}

impl<'a> Surroundings<'a> {
    pub(crate) fn new(worker: &'a Worker, bind: Bind) -> Self {
        Self { worker, bind, in_flight: RefCell::default() }
    }
}

impl World for Surroundings<'_> {
    fn host(&self, name: &str) -> Arc<Host> {
        let snapshot = self.worker.snapshot();
        let listener = snapshot.listeners.get(&self.bind);
        listener.map(|listener| listener.hosts.find(name).clone()).unwrap_or_default()
    }

    fn has_certificate(&self, name: &str) -> bool {
        let snapshot = self.worker.snapshot();
        let listener = snapshot.listeners.get(&self.bind);
        listener.is_some_and(|listener| listener.hosts.certificate(name).is_some())
    }

    fn backend(&self, id: &BackendId) -> BackendState {
        self.worker.snapshot().backend_state(id)
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn random(&self) -> u128 {
        rand::random()
    }

    fn admit(&self, limits: &Limits, key: &[u8]) -> Result<(), LimitExceeded> {
        self.worker
            .shared
            .limiter
            .admit(limits, key)
            .map(|place| self.in_flight.borrow_mut().extend(place))
    }

    fn check_password(&self, hash: &str, password: Vec<u8>) -> LocalBoxFuture<'_, bool> {
        Box::pin(check_password(hash.to_owned(), password))
    }

    fn issue_nonce(&self) -> String {
        self.worker.shared.nonces.issue()
    }

    fn spend_nonce(&self, nonce: &str, count: u32, request: u128) -> bool {
        self.worker.shared.nonces.spend(nonce, count, request)
    }

    fn ask<'a>(
        &'a self,
        Subrequest { call, url, request, cache }: Subrequest<'a>,
    ) -> LocalBoxFuture<'a, Option<Response>> {
        Box::pin(async move {
            let answers = &self.worker.shared.auth_answers;
            if let Some(known) = cache.as_ref().and_then(|(_, key)| answers.get(key)) {
                return Some(known);
            }
            let response = call::send(self.worker, call::Errand::of(call, url, request)).await?;
            if let Some((cache, key)) = cache
                && let Some(lifetime) = cache.lifetime(&response)
            {
                answers.put(&key, &response, lifetime);
            }
            Some(response)
        })
    }

    fn fetch(&self, fetch: Fetch) -> LocalBoxFuture<'_, Option<Bytes>> {
        Box::pin(async move {
            let url = fetch.url.clone();
            let max_age = fetch.max_age;
            let is_usable = fetch.is_usable;
            let fresh =
                async { call::fetch(self.worker, fetch).await.filter(|body| is_usable(body)) };
            match max_age {
                Some(max_age) => self.worker.shared.documents.get(&url, max_age, fresh).await,
                None => fresh.await,
            }
        })
    }

    fn locate(&self, address: IpAddr, field: &GeoField) -> Option<String> {
        self.worker.shared.geo.locate(address, field)
    }

    fn count(&self, counter: Counter) -> u64 {
        self.worker.shared.meters.count(counter)
    }

    fn machine_name(&self) -> String {
        rustix::system::uname().nodename().to_string_lossy().into_owned()
    }

    fn log_rewrite(&self, from: &[u8], to: &[u8]) {
        tracing::info!("rewrote \"{}\" to \"{}\"", from.escape_ascii(), to.escape_ascii());
    }
}
