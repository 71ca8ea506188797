//! The dialect of ingress-nginx: its annotations, its ConfigMap and its way of merging Ingresses.

mod backend;
mod claims;
mod host;
mod pages;
mod paths;
mod route;
mod settings;
mod tables;
mod variables;

pub(crate) use backend::{backend, default_backend};
pub(crate) use claims::{Claims, claims};
pub(crate) use host::host;
pub(crate) use settings::Settings;
pub use tables::reference;
