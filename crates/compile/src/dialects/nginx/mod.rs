//! The dialect of ingress-nginx: its annotations, its ConfigMap and its way of merging Ingresses.

mod dialect;
mod host;
mod ingress;
mod listen;
pub(crate) mod reference;
mod streams;

pub(crate) use dialect::Nginx;
pub(crate) use host::admission::admit;
pub(crate) use host::backend::backend;
pub(crate) use host::canary::{CanaryLink, access_elsewhere};
pub(crate) use host::{Candidate, Placed, Role, host, plain_rules};
pub(crate) use ingress::claims::{Claims, claims, read_annotations};
pub(crate) use streams::streams;
