//! A stack on an ALB that is somebody else's.

use super::*;
use crate::resources::{Balancer, Listener};

const BORROWS: Annotation = ("narthex.io/load-balancer", "theirs");

impl Lab {
    /// The ALB `theirs` is lent with its port 80, where others have two rules.
    fn borrowing() -> Self {
        let mut other = Self::new();
        other.ingress("a", &["/a"], &[]).pass();
        let listener = other.found.listeners.remove(&80).unwrap();
        let foreign_priorities = [20_001, 20_003].into();
        let balancer = Balancer {
            id: "arn:theirs".into(),
            name: "theirs".into(),
            security_groups: ["sg-theirs".into()].into(),
            tags: [("narthex.io/cluster/shop".into(), "other site".into())].into(),
            is_borrowed: true,
            ..other.found.balancer.unwrap()
        };
        let mut lab = Self::new();
        lab.account.balancers.push(balancer.clone());
        lab.found.balancer = Some(balancer);
        lab.found
            .listeners
            .insert(80, Listener { rules: Vec::new(), foreign_priorities, ..listener });
        lab
    }
}

#[test]
fn only_rules_are_added_and_they_take_free_numbers() {
    let pass = Lab::borrowing().ingress("a", &["/a", "/b"], &[BORROWS]).pass();
    let starts = [
        "create target group",
        "create TargetGroupBinding",
        "create rule 20002",
        "create rule 20004",
    ];
    assert_eq!(pass.steps.len(), starts.len(), "{:#?}", pass.steps);
    assert!(starts.iter().all(|start| pass.has(start)), "{:#?}", pass.steps);
}

#[test]
fn what_only_the_owner_can_give_holds_the_member() {
    for annotation in [
        ("inbound-cidrs", "10.1.0.0/16"),
        ("scheme", "internet-facing"),
        ("security-groups", "sg-1"),
        ("wafv2-acl-arn", "arn:acl"),
        ("wafv2-acl-arn", "none"),
        ("load-balancer-attributes", "idle_timeout.timeout_seconds=5"),
        CERTIFICATE,
    ] {
        let pass = Lab::borrowing().ingress("a", &["/a"], &[BORROWS, annotation]).pass();
        pass.assert_holds("a", Reason::UnsupportedAnnotation);
    }
    let port = ("listen-ports", r#"[{"HTTP": 81}]"#);
    Lab::borrowing()
        .ingress("a", &["/a"], &[BORROWS, port])
        .pass()
        .assert_holds("a", Reason::AwsResourceNotFound);
}

#[test]
fn an_alb_that_is_missing_or_not_lent_gets_no_stand_in() {
    Lab::new()
        .ingress("a", &["/a"], &[BORROWS])
        .pass()
        .assert_holds("a", Reason::AwsResourceNotFound);
    let mut lab = Lab::borrowing();
    lab.found = Resources::default();
    lab.account.balancers[0].tags.values_mut().for_each(|value| *value = "site-two".into());
    lab.ingress("a", &["/a"], &[BORROWS]).pass().assert_holds("a", Reason::AwsResourceNotFound);
}

#[test]
fn leaving_it_needs_approval_and_deletes_only_the_rules() {
    let mut lab = Lab::borrowing();
    lab.ingress("a", &["/a"], &[BORROWS]).pass();
    lab.ingress("a", &["/a"], &[]).pass().assert_holds("a", Reason::ApprovalNeeded);
    let name = lab.account.balancers[0].dns_name.clone();
    let pass = lab.approve(&name).pass();
    assert!(pass.steps.len() == 1 && pass.has("delete rule"), "{:#?}", pass.steps);
    assert!(lab.pass().has("create internal application load balancer"));
}
