//! The route that ingress-nginx's ConfigMap and one set of its annotations give. An Ingress has
//! such a set, and so has a RouteSettings. `server` lays snippets over the routes of any dialect.
//! Nothing here knows how routes are merged into hosts.

pub(crate) mod acme;
pub(crate) mod budget;
pub(crate) mod config_map;
pub(crate) mod default_route;
pub(crate) mod features;
pub(crate) mod headers;
pub(crate) mod health_checks;
pub(crate) mod owner;
pub(crate) mod route;
pub(crate) mod server;
pub(crate) mod settings;
pub(crate) mod snippets;
pub(crate) mod stream_ports;
