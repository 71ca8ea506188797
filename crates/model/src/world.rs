use std::net::IpAddr;
use std::pin::Pin;
use std::time::SystemTime;

use crate::{AuthCache, Call, Counter, GeoField, Limits, Request, Response, Url};

pub type Later<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// All that routes need from outside: time, chance, shared state and other servers.
pub trait World {
    fn now(&self) -> SystemTime;

    fn random(&self) -> u128;

    /// Counts this request against the limits, for as long as it lasts.
    fn admit(&self, limits: &Limits, key: &[u8]) -> Result<(), Excess>;

    /// Hashes can be slow on purpose.
    fn check_password(&self, hash: &str, password: Vec<u8>) -> Later<'_, bool>;

    /// The head of the response, or `None` if there is none.
    fn ask<'a>(&'a self, subrequest: Subrequest<'a>) -> Later<'a, Option<Response>>;

    fn locate(&self, address: IpAddr, field: &GeoField) -> Option<String>;

    fn count(&self, counter: Counter) -> u64;

    fn machine_name(&self) -> String;

    fn log_rewrite(&self, from: &[u8], to: &[u8]);
}

#[derive(Clone, Copy, Debug)]
pub enum Excess {
    Rate,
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
