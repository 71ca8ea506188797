//! One request, from its head to its line in the log, in any version of HTTP.

mod body;
mod cached;
mod client;
mod firewall;
mod handler;
mod hints;
mod progress;
mod respond;
mod world;

pub(crate) use client::{Client, ClientConnection};
pub(crate) use handler::{Handler, Incoming, Malformed};
pub(crate) use world::LiveWorld;
