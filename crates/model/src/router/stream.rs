//! Chooses where a TCP connection or a UDP session goes.

use http::StatusCode;

use super::balance::by_weight;
use crate::{Exchange, Failure, FailureReason, Stream, StreamTarget};

impl Stream {
    /// Takes a connection to its outlet. The failure's status is for the log.
    pub fn route<'a>(&'a self, exchange: &mut Exchange<'a>) -> Result<&'a StreamTarget, Failure> {
        if let Some(own) = &self.settings {
            exchange.settings = own;
            exchange.client = own.trust.client_of(exchange.connection, &exchange.request.headers);
        }
        let chance = if self.is_sticky {
            crc32fast::hash(exchange.client.to_string().as_bytes()).into()
        } else {
            exchange.world.random()
        };
        let target = by_weight(&self.targets, |target| target.weight, chance);
        let target = target.ok_or(FailureReason::NoRoute.with(StatusCode::FORBIDDEN))?;
        exchange.origin = Some(&target.origin);
        match target.denial(exchange.client) {
            Some(by) => Err(FailureReason::ClientNotAllowed.with(StatusCode::FORBIDDEN).by(by)),
            None => Ok(target),
        }
    }
}
