//! The dialect of ingress-nginx: its annotations, its ConfigMap and its way of merging Ingresses.

mod acme;
mod budget;
mod config_map;
mod dialect;
mod headers;
mod host;
mod ingress;
pub(crate) mod reference;
mod settings;
mod snippets;
mod streams;

pub(crate) use dialect::Nginx;
pub(crate) use host::admission::admit;
pub(crate) use host::backend::backend;
pub(crate) use host::canary::CanaryLink;
pub(crate) use host::host;
pub(crate) use ingress::claims::{Claims, claims};
pub(crate) use settings::{Settings, default_backend};
pub(crate) use streams::{Streams, streams};
