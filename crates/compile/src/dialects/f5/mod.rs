//! F5's NGINX Ingress Controller: its Ingresses and its custom resources, on narthex's own ports.
//!
//! A host belongs to one object there, so all of it is compiled at once. Each kind of object is
//! read into a [`server::Server`], which is then put together by nginx's rules.

mod advice;
mod builder;
mod claims;
mod dialect;
mod ingress;
mod keys;
mod listeners;
mod policies;
mod ports;
mod server;
mod settings;
mod site;
mod snippets;
mod statuses;
mod transport_server;
mod upstream;
mod virtual_server;

pub(crate) use self::dialect::F5;
pub use self::keys::reference;
