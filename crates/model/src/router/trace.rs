//! W3C Trace Context.

use std::fmt;

use crate::{Exchange, Tracing};

#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub tracing: &'a Tracing,
    pub trace_id: u128,
    pub id: u64,
    pub parent_id: Option<u64>,
    pub is_sampled: bool,
}

impl Tracing {
    pub(crate) fn begin(&self, exchange: &Exchange) -> Option<Span<'_>> {
        let collector = exchange.settings.collector.as_ref()?;
        let parent = if self.trusts_client {
            exchange.request.headers.get("traceparent").and_then(parse_parent)
        } else {
            None
        };
        let trace_id = parent.map_or_else(|| exchange.world.random().max(1), |(trace, ..)| trace);
        let is_sampled = match parent {
            Some((.., is_sampled)) if collector.follows_parent => is_sampled,
            // By the trace's own random bits, so that all who share a ratio agree.
            _ => ((trace_id as u64 >> 11) as f64) < collector.ratio * (1u64 << 53) as f64,
        };
        let id = (exchange.world.random() as u64).max(1);
        let parent_id = parent.map(|(_, id, _)| id);
        Some(Span { tracing: self, trace_id, id, parent_id, is_sampled })
    }
}

fn parse_parent(header: &[u8]) -> Option<(u128, u64, bool)> {
    let mut fields = str::from_utf8(header).ok()?.split('-');
    let mut hex = |digits| {
        let field =
            fields.next().filter(|field| field.len() == digits && !field.starts_with('+'))?;
        u128::from_str_radix(field, 16).ok()
    };
    let version = hex(2)?;
    let trace = hex(32)?;
    let parent = hex(16)?;
    let flags = hex(2)?;
    if version == 0xff || trace == 0 || parent == 0 {
        return None;
    }
    Some((trace, parent as u64, flags & 1 == 1))
}

/// As the value of `traceparent`.
impl fmt::Display for Span<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace_id, self.id, u8::from(self.is_sampled))
    }
}
