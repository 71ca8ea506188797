//! Where spans go, and which requests get one.

use crate::Template;

/// Where spans go, and which are recorded.
#[derive(Clone, Debug)]
pub struct Collector {
    pub host: String,
    pub port: u16,
    pub service_name: String,
    /// The share of traces that is recorded, from 0 to 1.
    pub ratio: f64,
    /// A caller's own decision overrides the ratio.
    pub follows_parent: bool,
}

/// How a route takes part in traces.
#[derive(Clone, Debug)]
pub struct Tracing {
    pub operation: Template,
    /// Whether a client's `traceparent` is continued, or replaced by a new trace.
    pub trusts_client: bool,
}
