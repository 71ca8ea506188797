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
pub(crate) use host::canary::CanaryLink;
pub(crate) use host::host;
pub(crate) use ingress::claims::{Claims, claims};
pub(crate) use streams::{Streams, streams};
