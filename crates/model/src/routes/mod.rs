//! The compiled routes, from the snapshot down to a single step.

mod call;
mod client_auth;
mod compression;
mod condition;
mod expiry;
mod forward;
mod hosts;
mod off_limits;
mod response;
mod route;
mod rules;
mod settings;
mod snapshot;
mod step;
mod stream;
mod substitution;
mod trust;

pub use call::{Call, Mirror};
pub use client_auth::{ClientAuth, Demand, Refusal, SubjectDemand};
pub(crate) use client_auth::{Fault, Unmet};
pub use compression::{Codec, Compression};
pub use condition::Condition;
pub use expiry::Expiry;
pub use forward::{Buffering, Encryption, Forward, Protocol, Retry, Throttle, Timeouts};
pub use hosts::{Alias, Host, HostCertificate, Hosts};
pub use off_limits::OffLimits;
pub use response::ResponseStep;
pub use route::{Action, ErrorRoute, KeepAlive, Origin, Route};
pub use rules::{PathMatch, Rule, Rules};
pub use settings::{
    AccessLog, ClientLimits, Destination, GeoSettings, HeadLimits, HeaderNames, PoolLimits,
    Settings, StreamLimits, TlsSettings,
};
pub use snapshot::{Bind, Listener, ListenerOwner, Snapshot};
pub use step::{Assignment, Hop, Reply, ReplyBody, Rewrite, SetHeader, Step};
pub use stream::{ProxyVersion, Stream, StreamTarget};
pub use substitution::{Replacements, Substitution};
pub use trust::Trust;
