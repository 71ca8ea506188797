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
