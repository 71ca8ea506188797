//! The world in which a sample is walked. Nothing is sent, and the sample says what others answer.

use std::cell::{Cell, RefCell};
use std::future::ready;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use narthex_model::{
    BackendId, BackendState, Counter, Domain, Exchange, Fetch, FetchError, Forward, GeoField, Host,
    LimitExceeded, Limits, Listener, LocalBoxFuture, Request, Response, Snapshot, Subrequest,
    World,
};

use super::facts::header_lines;
use super::requests::Sample;

pub(super) struct SampleWorld<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) listener: &'a Listener,
    pub(super) host: &'a Arc<Host>,
    pub(super) sample: &'a Sample,
    pub(super) now: SystemTime,
    /// What chance gives.
    pub(super) lot: Cell<u128>,
    /// The weight and the total of a canary that was met.
    pub(super) canary: Cell<Option<(u32, u32)>>,
    /// The requests to auth servers.
    pub(super) asked: RefCell<Vec<String>>,
}

impl World for SampleWorld<'_> {
    fn host(&self, _: &str) -> Arc<Host> {
        self.host.clone()
    }

    fn domain(&self, name: &str) -> Option<Arc<Domain>> {
        self.listener.domains.find(name).cloned()
    }

    fn has_certificate(&self, name: &str) -> bool {
        self.listener.hosts.certificate(name).is_some()
    }

    fn backend(&self, id: &BackendId, is_kept: bool) -> BackendState {
        if let Some(canary) = self.snapshot.backends.get(id).and_then(|it| it.canary.as_ref()) {
            self.canary.set(Some((canary.weight, canary.total)));
        }
        self.snapshot.backend_state(id, is_kept)
    }

    fn now(&self) -> SystemTime {
        self.now
    }

    fn random(&self) -> u128 {
        self.lot.get()
    }

    fn admit(&self, _: &Limits, _: &[u8]) -> Result<Duration, LimitExceeded> {
        Ok(Duration::ZERO)
    }

    fn check_password(&self, _: &str, _: Vec<u8>) -> LocalBoxFuture<'_, bool> {
        Box::pin(ready(self.sample.has_right_password))
    }

    fn issue_nonce(&self) -> String {
        "nonce".into()
    }

    fn spend_nonce(&self, _: &str, _: u32, _: u128) -> bool {
        true
    }

    fn ask<'a>(
        &'a self,
        Subrequest { url, request, .. }: Subrequest<'a>,
    ) -> LocalBoxFuture<'a, Result<Response, String>> {
        let mut asked = self.asked.borrow_mut();
        asked.push(format!("{} {}{}", request.method, url.authority(), url.target));
        asked.extend(header_lines(&request.headers));
        Box::pin(ready(Ok(Response::new(self.sample.auth_status))))
    }

    fn ask_backend<'a>(
        &'a self,
        exchange: &'a mut Exchange<'_>,
        forward: &'a Forward,
        request: Request,
    ) -> LocalBoxFuture<'a, Result<Response, String>> {
        let mut asked = self.asked.borrow_mut();
        let target = String::from_utf8_lossy(&request.target);
        asked.push(format!("{} {}{target}", request.method, forward.destination(exchange)));
        asked.extend(header_lines(&request.headers));
        Box::pin(ready(Ok(Response::new(self.sample.auth_status))))
    }

    fn fetch(&self, _: Fetch) -> LocalBoxFuture<'_, Result<Bytes, FetchError>> {
        Box::pin(ready(Err(String::from("no server is asked").into())))
    }

    fn locate(&self, _: IpAddr, _: &GeoField) -> Option<String> {
        None
    }

    fn count(&self, _: Counter) -> u64 {
        0
    }

    fn machine_name(&self) -> String {
        "narthex".into()
    }

    fn log_rewrite(&self, _: &[u8], _: &[u8]) {}
}
