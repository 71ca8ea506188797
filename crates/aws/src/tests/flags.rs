//! The flags of the AWS Load Balancer Controller.

use super::*;

/// All that its version 3.5 has, each with a value.
const FLAGS: &str = "alb-gateway-max-concurrent-reconciles=3 allowed-certificate-authority-arns=a,b
    aws-api-endpoints=EC2=http://127.0.0.1 aws-api-throttle=EC2:^Describe=1:2 aws-max-retries=3
    aws-region=eu-west-1 aws-vpc-cache-ttl=10m aws-vpc-id=vpc-1 aws-vpc-tag-key=Name aws-vpc-tags=a=b
    backend-security-group=sg-1 cluster-name=shop default-load-balancer-scheme=internal
    default-pca-arn=a default-ssl-policy=a default-tags=a=b default-target-type=ip
    disable-ingress-class-annotation disable-ingress-group-name-annotation disable-restricted-sg-rules
    enable-acm-certificates enable-backend-security-group enable-endpoint-slices enable-leader-election
    enable-manage-backend-security-group-rules enable-pod-readiness-gate-inject=false enable-shield
    enable-waf=false enable-wafv2 external-managed-tags=a feature-gates=WeightedTargetGroups=true
    gateway-class-max-concurrent-reconciles=3 globalaccelerator-max-concurrent-reconciles=3
    globalaccelerator-max-exponential-backoff-delay=1m health-probe-bind-addr=:1 ingress-class=alb
    ingress-max-concurrent-reconciles=3 kube-ca-pem-filepath=a kubeconfig=a
    lb-stabilization-monitor-interval=2m leader-election-id=a leader-election-namespace=a
    load-balancer-class=a log-level=debug max-targets-per-target-group=9 metrics-bind-addr=:1
    nlb-gateway-max-concurrent-reconciles=3 quic-environment-variable-name=A required-secrets-label=a=b
    service-max-concurrent-reconciles=3 service-target-eni-security-group-tags=a=b sync-period=10h0m0s
    targetgroupbinding-max-concurrent-reconciles=3 targetgroupbinding-max-exponential-backoff-delay=1m
    targetgroupbinding-requeue-duration=15s tolerate-non-existent-backend-action
    tolerate-non-existent-backend-service watch-namespace=a webhook-bind-port=1 webhook-cert-dir=a
    webhook-cert-file=a webhook-key-file=a";

#[test]
fn each_is_accepted_and_those_without_effect_are_named() {
    let mut idle = Vec::new();
    for flag in FLAGS.split_whitespace() {
        let options = options(&[&format!("--{flag}"), "plan"]);
        assert!(options.command.is_some(), "{flag}");
        idle.extend(options.without_effect());
    }
    assert_eq!(idle.len(), 19, "{idle:#?}");
    assert!(idle.contains(&"the flag --enable-endpoint-slices".into()));
    assert!(idle.contains(&"the feature gate WeightedTargetGroups".into()));
}

#[test]
fn a_forbidden_annotation_stops_only_an_ingress_that_is_new_to_it() {
    for flag in ["--disable-ingress-class-annotation", "--disable-ingress-group-name-annotation"] {
        let mut lab = Lab::with_flags(&[flag]);
        lab.ingress("b", &["/b"], &[]).pass().position("/b");
        lab.ingress("a", &["/a"], &[]);
        let new = Subject::ingress(ObjectName::new("shop", "a"));
        lab.objects.meta.insert(new, Metadata::default());
        lab.pass().assert_holds("a", Reason::UnsupportedAnnotation);
    }
}

#[test]
fn a_missing_service_holds_its_ingress_only_if_it_is_not_tolerated() {
    let action = (
        "actions.web",
        r#"{"type": "forward", "forwardConfig": {"targetGroups": [{"serviceName": "gone", "servicePort": 80}]}}"#,
    );
    Lab::new().ingress("a", &["/a"], &[action]).pass().position("answer 503");
    let mut strict = Lab::with_flags(&["--tolerate-non-existent-backend-service=false"]);
    strict.ingress("a", &["/a"], &[action]).pass().assert_holds("a", Reason::ServiceNotFound);
}
