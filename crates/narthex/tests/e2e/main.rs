//! The real binary, real sockets and a real API server. Each test has a network of its own.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod lab;

mod backends;
mod cluster;
mod commands;
mod faults;
mod http1;
mod http2;
mod leadership;
mod routing;
mod tls;
