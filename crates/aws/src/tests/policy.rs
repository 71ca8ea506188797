use std::collections::BTreeSet;

use serde_json::Value;

const SOURCES: [&str; 4] = [
    include_str!("../aws/account.rs"),
    include_str!("../aws/stack.rs"),
    include_str!("../aws/tags.rs"),
    include_str!("../aws/write.rs"),
];

#[test]
fn the_iam_policy_allows_the_calls_that_are_made_and_no_other() {
    let source = SOURCES.concat().replace([' ', '\n', '_'], "");
    let services = [("acm.", "acm"), ("ec2.", "ec2"), ("elb.", "elasticloadbalancing")];
    let calls = services.iter().flat_map(|(client, service)| {
        source
            .split(client)
            .skip(1)
            .map(move |rest| format!("{service}:{}", rest.split('(').next().unwrap()))
    });
    let policy: Value =
        serde_json::from_str(include_str!("../../../../deploy/iam-policy.json")).unwrap();
    let for_aws = ["LoadBalancingChecksTheseItself", "FirstLoadBalancerOfTheAccount"];
    let own = policy["Statement"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| !for_aws.contains(&it["Sid"].as_str().unwrap()));
    let allowed = own
        .flat_map(|it| it["Action"].as_array().unwrap())
        .map(|action| action.as_str().unwrap().to_lowercase());
    assert_eq!(BTreeSet::from_iter(calls), BTreeSet::from_iter(allowed));
}

/// IAM judges CreateListener by the load balancer, and CreateRule by the listener.
#[test]
fn the_iam_policy_lets_only_what_has_the_clusters_tag_be_changed_or_added_to() {
    let policy: Value =
        serde_json::from_str(include_str!("../../../../deploy/iam-policy.json")).unwrap();
    let mut unconfined = BTreeSet::new();
    for statement in policy["Statement"].as_array().unwrap() {
        let equals = &statement["Condition"]["StringEquals"];
        let is_confined = equals["aws:ResourceTag/elbv2.k8s.aws/cluster"] == "CLUSTER_NAME"
            || !equals["elasticloadbalancing:CreateAction"].is_null()
            || !equals["ec2:CreateAction"].is_null();
        for action in statement["Action"].as_array().unwrap() {
            let (_, name) = action.as_str().unwrap().split_once(':').unwrap();
            let is_read = ["Describe", "Get", "List"].iter().any(|verb| name.starts_with(verb));
            if !is_read && !is_confined {
                unconfined.insert(name);
            }
        }
    }
    let expected = [
        "AuthorizeSecurityGroupIngress",
        "CreateLoadBalancer",
        "CreateSecurityGroup",
        "CreateServiceLinkedRole",
        "CreateTargetGroup",
        "RevokeSecurityGroupIngress",
    ];
    assert_eq!(unconfined, expected.into());
}
