//! Turns Kubernetes objects into routes and diagnoses, with no I/O and no clock.
//!
//! Feed a [`Compiler`] with [`Update`]s, from a cluster or from [`manifests`], and call
//! [`Compiler::compile`]. It rebuilds only what read something that changed.

mod compiler;
mod incremental;
mod ingress;
pub mod manifests;
mod nginx;
mod objects;
mod options;
mod report;

pub use compiler::{Compiled, Compiler};
pub use nginx::{Admission, reference};
pub use objects::{Kind, Object, Update, Wanted};
pub use options::{Options, PortError, StandIn};
