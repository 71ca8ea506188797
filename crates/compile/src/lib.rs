//! Turns Kubernetes objects into routes and diagnoses, with no I/O and no clock.
//!
//! Feed a [`Compiler`] with [`Update`]s, from a cluster or from [`manifests`], and call
//! [`Compiler::compile`]. It rebuilds only what read something that changed.

mod alb;
mod compiled;
mod compiler;
mod incremental;
mod ingress;
mod keys;
pub mod manifests;
mod nginx;
mod objects;
mod observed;
mod options;
mod report;

#[cfg(feature = "cloud")]
pub use alb::cloud;
pub use alb::{ADDRESS_OF, FRONT_LABEL, Front, FrontPort, Gate};
pub use compiled::Compiled;
pub use compiler::Compiler;
pub use nginx::Admission;
pub use objects::{
    AWS_CLAIMS, GATE_PREFIXES, IngressClassParams, Kind, Labels, Object, Update, Wanted,
};
pub use options::{Options, PortError, StandIn};

/// The tables as Markdown, for the pages under `docs/reference`.
pub mod reference {
    pub use crate::alb::reference as alb;
    pub use crate::nginx::reference::*;
}
