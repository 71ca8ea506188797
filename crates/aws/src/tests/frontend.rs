//! The NLB before an ALB.

use super::*;

const ON: Annotation = ("enable-frontend-nlb", "true");

#[test]
fn it_takes_hold_of_an_active_alb_and_lets_go_before_a_port_does() {
    let both = ("listen-ports", r#"[{"HTTP": 80}, {"HTTP": 81}]"#);
    let mut lab = Lab::new();
    let pass = lab.ingress("a", &["/a"], &[ON, both]).pass();
    assert!(pass.position("create listener HTTP 81") < pass.position("network load balancer"));
    assert!(pass.has("later register") && !pass.has("register"));
    lab.found.balancer.as_mut().unwrap().is_provisioning = false;
    lab.found.frontend.targets.clear();
    assert_eq!(lab.pass().steps.iter().filter(|it| it.starts_with("register")).count(), 2);
    assert_eq!(lab.pass().steps, [""; 0]);

    let pass = lab.ingress("a", &["/a"], &[ON]).pass();
    assert!(pass.position("delete listener FrontendNlb") < pass.position("delete target group"));
    assert!(pass.position("delete target group") < pass.position("delete listener 81"));
}

#[test]
fn it_keeps_its_address_unless_that_is_approved() {
    let public =
        [ON, ("frontend-nlb-scheme", "internet-facing"), ("frontend-nlb-subnets", "subnet-a")];
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[ON]).pass();
    lab.ingress("a", &["/a"], &public).pass().assert_holds("a", Reason::ApprovalNeeded);
    let name = lab.found.frontend.balancer.clone().unwrap().dns_name;
    // In AWS, the old one's ARN is not the new one's placeholder.
    lab.found.frontend.balancer.as_mut().unwrap().id = "old".into();
    let pass = lab.approve(&name).pass();
    assert!(pass.position("delete old") < pass.position("internet-facing network load balancer"));
}

#[test]
fn it_stays_as_it_is_while_a_member_is_held() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[ON]).ingress("b", &["/b"], &[]).pass();
    assert_eq!(lab.ingress("a", &["/a"], &[ON, MISTAKE]).pass().steps, [""; 0]);
    lab.ingress("a", &["/a"], &[]).pass().position("-nlb");
    assert!(lab.found.frontend.balancer.is_none());
}
