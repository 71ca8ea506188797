use std::fmt;
use std::future::ready;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use crate::router::trail::Trail;
use crate::{
    BackendId, BackendState, Counter, Domain, Exchange, Fetch, FetchError, Forward, GeoField, Host,
    LimitExceeded, Limits, Listener, LocalBoxFuture, Request, Response, Snapshot, Subrequest,
    World,
};

/// Answers for the outside world, and says so each time if there is a trail.
pub(super) struct DryRunWorld<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) listener: &'a Listener,
    pub(super) trail: Option<&'a Trail>,
    pub(super) now: SystemTime,
}

impl DryRunWorld<'_> {
    fn say(&self, text: fmt::Arguments) {
        if let Some(trail) = self.trail {
            trail.say(text.to_string());
        }
    }
}

impl World for DryRunWorld<'_> {
    fn host(&self, name: &str) -> Arc<Host> {
        self.listener.hosts.find(name).clone()
    }

    fn domain(&self, name: &str) -> Option<Arc<Domain>> {
        self.listener.domains.find(name).cloned()
    }

    fn has_certificate(&self, name: &str) -> bool {
        self.listener.hosts.certificate(name).is_some()
    }

    fn backend(&self, id: &BackendId, is_kept: bool) -> BackendState {
        self.snapshot.backend_state(id, is_kept)
    }

    fn now(&self) -> SystemTime {
        self.now
    }

    /// The last of any round number of lots, so a canary wins only with the full weight.
    fn random(&self) -> u128 {
        999_999_999
    }

    fn admit(&self, _: &Limits, _: &[u8]) -> Result<Duration, LimitExceeded> {
        Ok(Duration::ZERO)
    }

    fn check_password(&self, _: &str, _: Vec<u8>) -> LocalBoxFuture<'_, bool> {
        self.say(format_args!("The password is not checked here, and is taken to be right"));
        Box::pin(ready(true))
    }

    fn issue_nonce(&self) -> String {
        "explained".into()
    }

    fn spend_nonce(&self, _: &str, _: u32, _: u128) -> bool {
        self.say(format_args!("The nonce is not checked here, and is taken to be fresh"));
        true
    }

    fn ask<'a>(
        &'a self,
        Subrequest { url, .. }: Subrequest<'a>,
    ) -> LocalBoxFuture<'a, Result<Response, String>> {
        let server = url.authority();
        self.say(format_args!(
            "The auth server at {server} is not asked here, and is taken to answer 200"
        ));
        Box::pin(ready(Ok(Response::default())))
    }

    fn ask_backend<'a>(
        &'a self,
        exchange: &'a mut Exchange<'_>,
        forward: &'a Forward,
        _: Request,
    ) -> LocalBoxFuture<'a, Result<Response, String>> {
        let server = forward.destination(exchange);
        self.say(format_args!(
            "The auth server at {server} is not asked here, and is taken to answer 200"
        ));
        Box::pin(ready(Ok(Response::default())))
    }

    fn fetch(&self, Fetch { url, .. }: Fetch) -> LocalBoxFuture<'_, Result<Bytes, FetchError>> {
        let server = url.authority();
        self.say(format_args!("{server} is not asked here, so what follows is as if it were down"));
        Box::pin(ready(Err(format!("{server} was not asked").into())))
    }

    fn locate(&self, _: IpAddr, _: &GeoField) -> Option<String> {
        self.say(format_args!("The client's location is not looked up here"));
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
