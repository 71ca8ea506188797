use std::time::Duration;

use crate::Template;

/// How a route's responses get to their clients, where that is not as usual.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Delivery {
    /// Instead of the proxy's.
    pub send_timeout: Option<Duration>,
    /// In HTTP/1.1, a body of unknown length ends with its connection.
    pub is_never_chunked: bool,
    /// The pod's response is awaited even if the client leaves.
    pub outlasts_client: bool,
    /// Bytes a second, instead of the forward's. The first that gives a size such as `50k` holds.
    pub rates: Vec<Template>,
    /// The same for how much goes out at full speed.
    pub rate_after: Option<Template>,
}
