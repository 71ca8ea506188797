//! Turns Kubernetes objects into routes and diagnoses, with no I/O and no clock.
//!
//! Feed a [`Compiler`] with [`Update`]s, from a cluster or from [`manifests`], and call
//! [`Compiler::compile`]. It rebuilds only what read something that changed.

mod compiled;
mod compiler;
pub mod conversion;
mod dialects;
mod incremental;
mod keys;
pub mod manifests;
mod nginx_lang;
mod nginx_routes;
mod objects;
mod observed;
mod options;
mod report;
mod shared;
pub mod status;

pub use compiled::{Compiled, StatusAddress};
pub use compiler::Compiler;
pub use dialects::Admission;
#[cfg(feature = "cloud")]
pub use dialects::alb::spec;
pub use objects::{
    ADDRESS_OF, AWS_CLAIMS, ApiObject, FRONT_LABEL, FetchRequest, GATE_PREFIXES,
    IngressClassParams, Kind, KindInfo, Labels, Need, Object, Update,
};
pub use options::{FlagError, Options, StaticBackend};
pub use shared::{LbAddress, LbInfrastructure, LbPort, PEER_KEY, ReadinessGate, Vocabulary};

/// The tables as Markdown, for the pages under `docs/reference`.
pub mod reference {
    pub use crate::dialects::alb::reference as alb;
    pub use crate::dialects::f5::reference as f5;
    pub use crate::dialects::nginx::reference::*;
}
