//! How messages are framed, for either side of the proxy.

pub(crate) mod fastcgi;
mod fields;
mod flood;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
pub(crate) mod http1;
pub(crate) mod http2;
pub(crate) mod http3;
pub(crate) mod proxy_protocol;

use bytes::Bytes;
use narthex_model::Headers;

/// A part of a body, in any protocol.
#[derive(Debug)]
pub(crate) enum Frame {
    Data(Bytes),
    /// The body is complete. A body that is cut short ends in an error instead.
    End {
        trailers: Option<Headers>,
    },
}

impl Frame {
    pub(crate) const END: Self = Self::End { trailers: None };
}
