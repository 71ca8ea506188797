//! The dialect of the AWS Load Balancer Controller: ALB Ingresses and NLB Services.
//!
//! An Ingress becomes a [`Member`] of a group. A group, or a Service, becomes a [`Balancer`], and
//! each balancer is then given an address.

mod balancers;
mod class;
mod group;
mod listener;
mod member;
mod nlb;
mod nlb_ports;
mod placement;
mod restrictions;
mod rules;
#[cfg(feature = "cloud")]
pub mod spec;
mod tables;
mod targets;

pub(crate) use balancers::{Backends, Balancers, Built, Unit};
pub(crate) use nlb::is_claimed;
pub use placement::{LbAddress, LbPort};
pub use tables::reference;
pub(crate) use tables::without_effect;
pub use targets::ReadinessGate;
