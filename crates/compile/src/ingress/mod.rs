//! What Ingresses mean to any controller: classes, Service ports and TLS Secrets.

mod certificate;
mod class;
mod endpoints;

pub(crate) use certificate::{certificate_for, read_certificate};
pub(crate) use class::is_ours;
pub(crate) use endpoints::{BackendRef, Way, resolve};

use crate::Options;
use crate::incremental::Reads;
use crate::objects::Store;

/// What a unit is built from.
pub(crate) struct Context<'a> {
    pub(crate) options: &'a Options,
    pub(crate) store: &'a Store,
    pub(crate) reads: &'a Reads,
}
