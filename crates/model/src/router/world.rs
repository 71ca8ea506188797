use std::future::ready;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::StatusCode;

use crate::{
    AuthCache, BackendId, BackendState, Call, Counter, Domain, Exchange, Forward, GeoField,
    GlobalLimit, Host, Limits, Origin, Provenance, Request, Response, Url,
};

pub type LocalBoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// All that routes need from outside: the current snapshot, time, chance, shared state and other servers.
pub trait World {
    /// The listener's host for a name in lower case.
    fn host(&self, name: &str) -> Arc<Host>;

    /// The listener's domain for a name in lower case.
    fn domain(&self, name: &str) -> Option<Arc<Domain>>;

    /// Whether a host asks for TLS under this name.
    fn has_certificate(&self, name: &str) -> bool;

    fn backend(&self, id: &BackendId, is_kept: bool) -> BackendState;

    fn now(&self) -> SystemTime;

    fn random(&self) -> u128;

    /// Counts this request against the limits, for as long as it lasts. Returns how long it has to wait.
    fn admit(&self, limits: &Limits, key: &[u8]) -> Result<Duration, LimitExceeded>;

    /// Counts this request on all replicas, if the limit has room for it. Only a world that serves
    /// requests needs this.
    fn admit_globally<'a>(
        &'a self,
        _: &'a GlobalLimit,
        _key: &'a [u8],
    ) -> LocalBoxFuture<'a, bool> {
        Box::pin(ready(true))
    }

    /// Only a world whose limits have requests wait needs this.
    fn pause(&self, _: Duration) -> LocalBoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    /// Hashes can be slow on purpose.
    fn check_password(&self, hash: &str, password: Vec<u8>) -> LocalBoxFuture<'_, bool>;

    /// A nonce for a digest challenge, which no other challenge has.
    fn issue_nonce(&self) -> String;

    /// Whether the nonce is fresh, and no request but this one has used it with this count.
    fn spend_nonce(&self, nonce: &str, count: u32, request: u128) -> bool;

    /// The head of the response, or what has kept it from coming.
    fn ask<'a>(
        &'a self,
        subrequest: Subrequest<'a>,
    ) -> LocalBoxFuture<'a, Result<Response, String>>;

    /// The same for a request that has been routed to a backend.
    fn ask_backend<'a>(
        &'a self,
        exchange: &'a mut Exchange<'_>,
        forward: &'a Forward,
        request: Request,
    ) -> LocalBoxFuture<'a, Result<Response, String>>;

    /// The body of a 200 from a server that a public authority vouches for.
    fn fetch(&self, fetch: Fetch) -> LocalBoxFuture<'_, Result<Bytes, FetchError>>;

    /// False in a dry run, where every fetch fails.
    fn can_fetch(&self) -> bool {
        false
    }

    /// Hears how the auth server or provider that a setting names has done: well, or with this problem.
    fn note_auth_server(&self, _: &Provenance, _: Option<&Origin>, _problem: Option<&str>) {}

    fn locate(&self, address: IpAddr, field: &GeoField) -> Option<String>;

    fn count(&self, counter: Counter) -> u64;

    fn machine_name(&self) -> String;

    fn log_rewrite(&self, from: &[u8], to: &[u8]);
}

#[derive(Clone, Copy, Debug)]
pub enum LimitExceeded {
    /// With the index of that rate.
    Rate(usize),
    Concurrency,
}

/// A request that a route makes of another server.
pub struct Subrequest<'a> {
    pub call: &'a Call,
    pub url: Url,
    pub request: Request,
    /// With the key under which the response may be found and kept.
    pub cache: Option<(&'a AuthCache, Vec<u8>)>,
}

/// A request for a small document.
pub struct Fetch {
    pub url: Url,
    /// The media type that is asked for.
    pub accept: &'static str,
    pub authorization: Option<String>,
    /// A media type and a body, which make it a POST.
    pub body: Option<(&'static str, Bytes)>,
    /// An earlier answer will do if it is no older than this, or if there is no newer to be had.
    pub max_age: Option<Duration>,
    /// A body that fails this counts as no answer, and never replaces a copy.
    pub is_usable: fn(&[u8]) -> bool,
    /// Equal fetches for one occasion are made once on all replicas, and all get that answer.
    pub occasion: Option<u64>,
}

/// Why there is no document.
#[derive(Clone, Debug)]
pub struct FetchError {
    /// The server's answer, if it gave one.
    pub status: Option<StatusCode>,
    pub problem: String,
}

impl From<String> for FetchError {
    fn from(problem: String) -> Self {
        Self { status: None, problem }
    }
}

impl Fetch {
    pub fn get(url: &Url) -> Self {
        Self {
            url: url.clone(),
            accept: "application/json",
            authorization: None,
            body: None,
            max_age: None,
            is_usable: |_| true,
            occasion: None,
        }
    }
}
