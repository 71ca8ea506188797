//! Gateway API.
//!
//! A Gateway gives listeners, and each listener a domain of its port. A route is compiled once for
//! all the listeners that treat it alike, and is attached to each under its hostnames. So a change
//! to a route rebuilds that route and the rules of its own hostnames, and nothing of the Gateway.

mod advice;
mod attached;
mod backend;
mod certificates;
mod class;
mod conflicts;
mod defaults;
mod dialect;
mod fault;
mod hostname;
mod parent;
mod placement;
mod ports;
mod route;
mod route_settings;
mod state;
mod statuses;
mod tls_policy;

#[cfg(test)]
pub(crate) use self::route_settings::barred;
pub(crate) use dialect::GatewayApi;
