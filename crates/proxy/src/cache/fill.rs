//! A response on its way into the cache.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use narthex_model::{CacheKey, CacheTerms, CacheZone, Headers, Response};

use super::{Charge, ResponseCache, Update};
use crate::body::{Collector, Source};
use crate::io::within;
use crate::protocol::Frame;

pub(crate) struct Fill {
    cache: Arc<ResponseCache>,
    zone: CacheZone,
    key: CacheKey,
    request_headers: Headers,
    head: Response,
    terms: CacheTerms,
    body: Body,
    pub(crate) update: Option<Update>,
}

/// It counts against the limit for as long as anything holds a part of it.
struct Body {
    data: Vec<u8>,
    charge: Charge,
}

impl ResponseCache {
    /// `None` if the response is too large, or there is no room.
    pub(crate) fn fill(
        self: &Arc<Self>,
        zone: &CacheZone,
        key: CacheKey,
        request_headers: &Headers,
        head: &Response,
        terms: CacheTerms,
    ) -> Option<Fill> {
        // A pod's cookie is for one client, also where it does not keep the response from the cache.
        let mut headers = Headers::default();
        for (name, value) in head.headers.iter() {
            if !name.eq_ignore_ascii_case(b"set-cookie") {
                headers.append(name, value);
            }
        }
        let mut fill = Fill {
            cache: self.clone(),
            zone: zone.clone(),
            key,
            request_headers: request_headers.clone(),
            head: Response { headers, reason: head.reason.clone(), ..*head },
            terms,
            body: Body { data: Vec::new(), charge: self.no_charge() },
            update: None,
        };
        if fill.reserve(head.length.unwrap_or_default()) { Some(fill) } else { None }
    }
}

impl Fill {
    /// Reads and stores the whole body. `gap` is the longest that the pod may be silent.
    pub(crate) async fn read(mut self, mut source: Source, gap: Duration) -> io::Result<Bytes> {
        loop {
            let frame = within(gap, poll_fn(|cx| source.poll_frame(cx))).await;
            match frame.ok_or(io::ErrorKind::TimedOut)?? {
                Frame::Data(data) if self.push(&data) => {}
                Frame::Data(_) => return Err(io::ErrorKind::OutOfMemory.into()),
                Frame::End { .. } => return Ok(self.store()),
            }
        }
    }

    /// Returns whether the body can now hold so many bytes in all.
    fn reserve(&mut self, size: u64) -> bool {
        let Body { data, charge } = &mut self.body;
        let most = self.cache.max_body(&self.zone);
        if size <= charge.bytes {
            return true;
        }
        let capacity = size.max(2 * charge.bytes).min(most);
        if size > most || !self.cache.grow(charge, capacity - charge.bytes) {
            return false;
        }
        data.reserve_exact(capacity as usize - data.len());
        true
    }

    fn store(self) -> Bytes {
        let Self { cache, zone, key, request_headers, mut head, terms, mut body, update } = self;
        let size = body.data.len() as u64;
        body.data.shrink_to_fit();
        body.charge.shrink_to(size);
        if size > 0 {
            head.length = Some(size);
        }
        let body = Bytes::from_owner(body);
        cache.store(&zone, &key, &request_headers, (head, body.clone(), terms));
        update.into_iter().for_each(Update::answered);
        body
    }
}

impl Collector for Fill {
    fn push(&mut self, data: &[u8]) -> bool {
        let fits = self.reserve((self.body.data.len() + data.len()) as u64);
        if fits {
            self.body.data.extend_from_slice(data);
        } else {
            self.update.take().into_iter().for_each(Update::answered);
        }
        fits
    }

    fn finish(self: Box<Self>) {
        self.store();
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}
