//! Takes an [`Exchange`] through the routes. What `routes` declares, this carries out.

mod access;
mod action;
mod answer;
mod attribution;
mod balance;
mod client_auth;
mod compression;
mod conditions;
mod exchange;
mod firewall;
mod matching;
mod memory;
mod outgoing;
mod phases;
mod response;
mod scope;
mod steps;
mod stream;
mod substitution;
mod templates;
mod trace;
pub(crate) mod trail;
mod variables;
mod world;

pub use answer::Answer;
pub use exchange::{Attempt, AttemptFault, Exchange, Record};
pub use firewall::{Block, Inspection};
pub use phases::{Verdict, after_block, after_failure, after_inspection, after_response, route};
pub use scope::{LogScope, Scope};
pub use trace::Span;
pub use world::{Fetch, FetchError, LimitExceeded, LocalBoxFuture, Subrequest, World};
