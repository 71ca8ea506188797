//! Chooses where a TCP connection or a UDP session goes.

use super::balance::by_weight;
use crate::{Exchange, Stream, StreamTarget};

impl Stream {
    /// Takes a connection to its outlet. `None` if it is to be closed.
    pub fn route<'a>(&'a self, exchange: &mut Exchange<'a>) -> Option<&'a StreamTarget> {
        let chance = if self.is_sticky {
            crc32fast::hash(exchange.client.to_string().as_bytes()).into()
        } else {
            exchange.world.random()
        };
        let target = by_weight(&self.targets, |target| target.weight, chance)?;
        exchange.origin = Some(&target.origin);
        if target.admits(exchange.client) { Some(target) } else { None }
    }
}
