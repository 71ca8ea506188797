//! Active looks at pods: health checks, and a closer inspection when traffic has failed.

mod auth_servers;
mod checker;
mod incidents;
mod inspect;
mod probe;
mod prober;

pub(crate) use auth_servers::AuthServers;
pub(crate) use checker::Checker;
pub(crate) use incidents::{IncidentTracker, Mismatches};
pub use prober::Prober;
