//! What the dialects build on: classes, Service ports, references, certificates, ports and the
//! settings of the process.

pub(crate) mod allocation;
mod certificate;
mod checks;
mod class;
mod endpoints;
mod load_balancer;
mod pages;
mod ports;
mod process;
mod references;
mod selector;
mod sharing;
mod sign_in;
mod vocabulary;

pub(crate) use certificate::{certificate_for, expiry_of, flaw_of, read_certificate};
pub(crate) use checks::{CheckPort, names, pod_targets};
pub(crate) use class::{F5_CONTROLLER, create_class, is_ours, is_watched, looks_like};
pub(crate) use endpoints::{
    BackendRef, EndpointMode, find_port, no_port, resolve, static_backends,
};
pub(crate) use load_balancer::stable_hash;
pub use load_balancer::{LbAddress, LbInfrastructure, LbPort, ReadinessGate};
pub(crate) use pages::page;
pub(crate) use ports::{PortOwners, Ports};
pub(crate) use process::ProcessSettings;
pub(crate) use references::Referrer;
pub(crate) use selector::selects;
pub use sharing::PEER_KEY;
pub(crate) use sharing::{ready_replicas, sharing};
pub(crate) use sign_in::{
    OWN_PREFIX, SIGN_IN_STEM, client_credentials, misplaced_sign_in, own_cookies,
    own_sign_in_annotation,
};

pub use vocabulary::Vocabulary;

use crate::incremental::Reads;
use crate::objects::Store;
use crate::options::Options;

/// What a unit is built from.
pub(crate) struct Context<'a> {
    pub(crate) options: &'a Options,
    pub(crate) store: &'a Store,
    pub(crate) reads: &'a Reads,
}
