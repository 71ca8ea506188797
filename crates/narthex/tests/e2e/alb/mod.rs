//! Manifests that were written for the AWS Load Balancer Controller.

mod addresses;
mod auth;
mod gates;
mod groups;
mod guards;
mod listeners;
mod nlb;
mod rules;
mod targets;

use crate::lab::*;

/// All there is in the pool of [`alone`].
const BALANCER: &str = "10.241.0.1";
const POOL: &str = "--lb-address-pool=10.241.0.1/32";
const BOTH_PORTS: (&str, &str) = ("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 443}]"#);
const FAST_CHECKS: (&str, &str) = ("healthcheck-interval-seconds", "5");

/// For a test with one load balancer, whose address is then known.
fn alone(test: impl FnOnce(&Lab)) {
    from_files(|lab| {
        lab.flags(&[POOL]);
        test(lab);
    });
}

fn get(lab: &Lab, target: &str) -> Request {
    lab.get(target).address(BALANCER)
}

fn served<const N: usize>(lab: &Lab, targets: [&str; N]) -> [String; N] {
    targets.map(|target| get(lab, target).send().served())
}

/// Applies the Ingress `main`, which sends everything to the Service `web`, in place of the last.
fn annotate(lab: &Lab, annotations: &[(&str, &str)]) -> Value {
    lab.alb(&["/ Prefix web"], annotations).name("main").apply()
}

/// The same, for HTTP and HTTPS.
fn annotate_tls(lab: &Lab, annotations: &[(&str, &str)]) -> Value {
    let ingress = lab.alb(&["/ Prefix web"], &[&[BOTH_PORTS], annotations].concat());
    ingress.name("main").host(HOST).tls(&Certificate::new(HOST)).apply()
}

/// curl's arguments, with the load balancer in place of narthex's own address.
fn at_balancer(arguments: &str) -> String {
    format!("--connect-to {HOST}::{BALANCER}: {arguments}")
}
