//! The compiled routes, from the snapshot down to a single step.

mod call;
mod client_auth;
mod compression;
mod condition;
mod forward;
mod hosts;
mod response;
mod route;
mod rules;
mod settings;
mod snapshot;
mod step;
mod trust;

pub use call::{Call, Mirror};
pub use client_auth::{ClientAuth, Demand};
pub use compression::{Codec, Compression};
pub use condition::Condition;
pub use forward::{Buffering, Encryption, Forward, Protocol, Retry, Throttle, Timeouts};
pub use hosts::{Alias, Host, HostCertificate, Hosts};
pub use response::ResponseStep;
pub use route::{Action, ErrorRoute, Origin, Route};
pub use rules::{PathMatch, Rule, Rules};
pub use settings::{
    AccessLog, ClientLimits, Destination, GeoSettings, HeaderNames, PoolLimits, Settings,
    StreamLimits, TlsSettings,
};
pub use snapshot::{Bind, Listener, Snapshot, Stream};
pub use step::{Reply, ReplyBody, Rewrite, SetHeader, Step};
pub use trust::Trust;
