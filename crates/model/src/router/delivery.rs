//! Decides how fast a response goes out.

use crate::{Buffering, Delivery, Exchange, Response, Template, Throttle};

impl<'a> Exchange<'a> {
    pub fn delivery(&self) -> Option<&'a Delivery> {
        self.route?.delivery.as_deref()
    }

    /// The pod's word holds, then the route's, and then the forward's. A rate of zero is no limit.
    pub fn throttle(&self, buffering: &Buffering, head: &Response) -> Option<Throttle> {
        let size_of = |text: &Template| size(&text.value(self));
        let delivery = self.delivery();
        let of_pod = buffering.rate_header.and_then(|name| size(head.headers.get(name)?));
        let of_route = || delivery?.rates.iter().find_map(size_of);
        let usual = buffering.throttle.unwrap_or_default();
        let bytes_per_second = of_pod.or_else(of_route).unwrap_or(usual.bytes_per_second);
        if bytes_per_second == 0 {
            return None;
        }
        let after = delivery.and_then(|delivery| size_of(delivery.rate_after.as_ref()?));
        Some(Throttle { bytes_per_second, after: after.unwrap_or(usual.after) })
    }
}

fn size(text: &[u8]) -> Option<u64> {
    let (digits, unit) = match text.split_last()? {
        (b'k' | b'K', digits) => (digits, 1 << 10),
        (b'm' | b'M', digits) => (digits, 1 << 20),
        _ => (text, 1),
    };
    str::from_utf8(digits).ok()?.parse::<u64>().ok()?.checked_mul(unit)
}
