//! What Ingresses mean to any controller: classes, Service ports and TLS Secrets.

mod certificate;
mod checks;
mod class;
mod endpoints;
mod pages;
mod references;

pub(crate) use certificate::{certificate_for, read_certificate};
pub(crate) use checks::{CheckPort, names, pod_targets};
pub(crate) use class::{CLASS_ANNOTATION, create_class, is_ours, is_watched, looks_like};
pub(crate) use endpoints::{BackendRef, EndpointMode, find_port, resolve, static_backends};
pub(crate) use pages::page;
pub(crate) use references::Referrer;

use crate::Options;
use crate::incremental::Reads;
use crate::objects::Store;

/// What a unit is built from.
pub(crate) struct Context<'a> {
    pub(crate) options: &'a Options,
    pub(crate) store: &'a Store,
    pub(crate) reads: &'a Reads,
}
