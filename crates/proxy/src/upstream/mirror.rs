//! Sends copies of requests, whose responses nobody waits for.

use std::rc::Rc;

use narthex_model::{BodyLength, Exchange, Mirror};

use super::Upstream;
use super::connection::Security;
use super::detached::{Detached, Place};
use super::payload::Payload;
use super::subrequest::OutboundRequest;
use crate::body::{Collector, Source, Spool};

/// A larger body that is streamed is passed on without a copy.
const MAX_STREAMED_COPY: usize = 1 << 20;

/// A copy that waits for the end of its body.
struct PendingCopy {
    copy: Detached,
    place: Place,
    body: Vec<u8>,
}

impl Upstream {
    pub(crate) fn mirror(
        self: &Rc<Self>,
        mirror: &Mirror,
        exchange: &Exchange,
        payload: &mut Payload,
    ) {
        let Some(place) = self.take_place() else { return };
        let Some((copy, has_body)) = self.copy_for(mirror, exchange) else { return };
        match payload {
            Payload::Spooled(spool) if has_body => send(copy, Some(spool.clone()), place),
            Payload::Streamed(Some(reader)) if has_body => {
                let source = std::mem::replace(&mut reader.source, Source::EMPTY);
                reader.source = source.teed(PendingCopy { copy, place, body: Vec::new() });
            }
            _ => send(copy, None, place),
        }
    }

    /// The copy, and whether it is to have the body.
    fn copy_for(&self, mirror: &Mirror, exchange: &Exchange) -> Option<(Detached, bool)> {
        match mirror {
            Mirror::Url { call, has_body } => {
                let copy = call.prepare(exchange)?;
                let security = Security::Unverified { name: Some(copy.url.host.as_str().into()) };
                let outbound = OutboundRequest::of(copy.call, copy.url, copy.request);
                Some((Detached { outbound, security }, *has_body))
            }
            Mirror::Local { call, has_body } => {
                let routed = call.mirror(exchange, *has_body);
                let (copy, forward) = routed.inspect_err(|why| self.warn_of_mirror(why)).ok()??;
                let has_body =
                    !matches!(copy.request.body, BodyLength::None | BodyLength::Known(0));
                Some((self.detach_at_once(&copy, forward)?, has_body))
            }
            Mirror::Backend { forward, count, total } => {
                if rand::random_range(0..*total.max(&1)) >= *count {
                    return None;
                }
                Some((self.detach_at_once(exchange, forward)?, true))
            }
        }
    }

    fn warn_of_mirror(&self, why: &str) {
        self.warn(format_args!("a mirror got no copy, as {why}"));
    }
}

fn send(Detached { outbound, security }: Detached, body: Option<Spool>, place: Place) {
    place.spawn(async move |upstream| {
        if let Err(why) = upstream.send_with(OutboundRequest { body, ..outbound }, security).await {
            upstream.warn_of_mirror(&why);
        }
    });
}

impl Collector for PendingCopy {
    fn push(&mut self, data: &[u8]) -> bool {
        self.body.extend_from_slice(data);
        self.body.len() <= MAX_STREAMED_COPY
    }

    fn finish(self: Box<Self>) {
        send(self.copy, Some(Spool::Memory(self.body.into())), self.place);
    }
}
