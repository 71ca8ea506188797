//! One Ingress: what it claims, and the routes of its paths.

pub(super) mod canary;
pub(super) mod claims;
pub(super) mod host_tls;
pub(super) mod inspect;
pub(super) mod own_guards;
