//! The real binary, real sockets and a real API server. Each test has a network of its own.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod lab;

mod access;
mod alb;
mod backends;
mod balancing;
mod buffering;
mod cache;
mod certificates;
mod chains;
mod chart;
mod clients;
mod cluster;
mod commands;
mod convert;
mod delivery;
mod differential;
mod external_auth;
mod fastcgi;
mod faults;
mod firewall;
mod gateway;
mod global_limits;
mod guides;
mod handshakes;
mod health_checks;
mod http1;
mod http2;
mod http3;
mod interim;
mod kubeconfig;
mod leadership;
mod limits;
mod monitoring;
mod multiplexing;
mod neighbours;
mod observing;
mod pages;
mod passes;
mod ports;
mod redirects;
mod responses;
mod resuming;
mod routing;
mod scope;
mod security;
mod sign_in;
mod snippets;
mod stapling;
mod stream_snippets;
mod streams;
mod tls;
mod untidy;
mod why;
