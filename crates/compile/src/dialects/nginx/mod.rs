//! The dialect of ingress-nginx: its annotations, its ConfigMap and its way of merging Ingresses.

mod acme;
mod admission;
mod backend;
mod budget;
mod canary;
mod catch_all;
mod claims;
mod client_certificates;
mod dialect;
mod features;
mod headers;
mod health_checks;
mod host;
mod passthrough;
mod paths;
mod rewrites;
mod route;
mod settings;
mod snippets;
mod streams;
mod tables;
mod variables;

pub(crate) use admission::admit;
pub(crate) use backend::{backend, default_backend};
pub(crate) use canary::CanaryLink;
pub(crate) use claims::{Claims, claims};
pub(crate) use dialect::Nginx;
pub(crate) use host::host;
pub(crate) use settings::Settings;
pub(crate) use streams::{Streams, streams};
pub(crate) use tables::{reference, without_effect};
