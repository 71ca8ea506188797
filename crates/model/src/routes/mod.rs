//! The compiled routes, from the snapshot down to a single step.

mod backend;
mod forward;
mod hosts;
mod route;
mod rules;
mod settings;
mod snapshot;
mod step;

pub use backend::{Backend, BackendId, Endpoints};
pub use forward::{Forward, Protocol, Retry, Timeouts};
pub use hosts::{Host, HostCertificate, Hosts};
pub use route::{Action, Origin, ResponseStep, Route};
pub use rules::{PathMatch, Rule, Rules};
pub use settings::{AccessLog, ClientLimits, HeaderNames, PoolLimits, Settings};
pub use snapshot::{Bind, Listener, Snapshot};
pub use step::{Condition, Reply, ReplyBody, SetHeader, Step};
