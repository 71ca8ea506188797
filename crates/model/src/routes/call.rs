use std::time::Duration;

use http::Method;

use crate::{SetHeader, Template, Timeouts};

/// A request to a URL that carries the client's headers.
#[derive(Clone, Debug)]
pub struct Call {
    pub url: Template,
    /// `None` is the client's.
    pub method: Option<Method>,
    /// As in [`crate::Forward::headers`]. Unless they set `Host`, it is the URL's.
    pub headers: Vec<SetHeader>,
    pub timeouts: Timeouts,
    /// For one kept connection.
    pub max_requests: u64,
    pub idle_timeout: Duration,
}
