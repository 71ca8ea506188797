use std::collections::BTreeSet;

use serde_json::Value;

/// The code that calls AWS, without white space and underscores.
fn source() -> String {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/aws")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let paths = paths.filter(|path| path.is_file());
    let text = String::from_iter(paths.map(|path| std::fs::read_to_string(path).unwrap()));
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    String::from_iter(code).replace([' ', '_'], "").replace("classicwaf.", "classic.")
}

#[test]
fn the_iam_policy_allows_the_calls_that_are_made_and_no_other() {
    let source = source();
    let services = [
        ("acm.", "acm"),
        ("ec2.", "ec2"),
        ("elb.", "elasticloadbalancing"),
        ("route53.", "route53"),
        ("shield.", "shield"),
        ("classic.", "waf-regional"),
        ("waf.", "wafv2"),
    ];
    let calls = services.iter().flat_map(|(client, service)| {
        source
            .split(client)
            .skip(1)
            .map(move |rest| format!("{service}:{}", rest.split('(').next().unwrap()))
    });
    let policy: Value =
        serde_json::from_str(include_str!("../../../../deploy/iam-policy.json")).unwrap();
    let for_aws = ["AwsChecksTheseItself", "WafChecksTheseItself", "FirstLoadBalancerOfTheAccount"];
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
            || !equals["ec2:CreateAction"].is_null()
            || statement["Condition"]["Null"]["aws:ResourceTag/narthex.io/cluster/CLUSTER_NAME"]
                == "false";
        for action in statement["Action"].as_array().unwrap() {
            let (_, name) = action.as_str().unwrap().split_once(':').unwrap();
            let is_read = ["Describe", "Get", "List"].iter().any(|verb| name.starts_with(verb));
            if !is_read && !is_confined {
                unconfined.insert(name);
            }
        }
    }
    let expected = "AddTagsToCertificate AssociateWebACL AuthorizeSecurityGroupIngress \
        ChangeResourceRecordSets CreateLoadBalancer CreateProtection CreateSecurityGroup \
        CreateServiceLinkedRole CreateTargetGroup CreateWebACLAssociation DeleteProtection \
        DeleteWebACLAssociation DisassociateWebACL ImportCertificate RequestCertificate \
        RevokeSecurityGroupIngress SetWebAcl";
    assert_eq!(unconfined, expected.split(' ').collect());
}
