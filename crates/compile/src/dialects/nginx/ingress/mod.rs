//! One Ingress: what it claims, and the routes of its paths.

pub(super) mod claims;
pub(super) mod features;
pub(super) mod health_checks;
pub(super) mod inspect;
pub(super) mod route;
