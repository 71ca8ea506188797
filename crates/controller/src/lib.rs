//! The side that faces Kubernetes. Every replica watches and compiles; the holder of the Lease
//! also writes status. For ingress-nginx's Ingresses it needs no right that its RBAC lacks.

mod address;
mod client;
mod controller;
mod error;
mod events;
mod fetch;
mod gateway_watches;
mod leader;
mod leader_input;
mod lean;
mod listener;
mod metrics;
mod options;
mod peer_key;
mod pods;
mod rbac;
mod reader;
mod replica;
mod scope;
mod state;
mod sync;
mod watch;
mod webhook;
mod zone;

pub use crate::controller::Controller;
pub use crate::error::Error;
pub use crate::metrics::{ControllerMetrics, Reviews};
pub use crate::options::Options;
pub use crate::pods::{ForwardError, Pods};
pub use crate::rbac::Right;
pub use crate::reader::{Changes, ReadError, Reader, Reading};

/// What narthex-aws, which is a controller too, takes from this one.
pub mod parts {
    pub use crate::events::{Messages, run as write_events};
    pub use crate::leader::Lease;
    pub use crate::leader_input::Gated;
    pub use crate::listener::{bind, connections};
    pub use crate::replica::{CallError, Replica, call};
    pub use crate::scope::api_resource;
    pub use crate::watch::{Change, Watched, changes, changes_of_crd};
    pub use crate::webhook::serve_mutations;
}
