//! The dialect of the AWS Load Balancer Controller: ALB Ingresses and NLB Services.
//!
//! An Ingress becomes a member of a group. A group, or a Service, becomes a balancer, and
//! each balancer is then given an address.

mod class;
mod dialect;
mod group;
mod grouping;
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

pub(crate) use dialect::Alb;
pub use tables::reference;
