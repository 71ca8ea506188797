use narthex_compile::spec::StackId;
use narthex_model::ObjectName;

use super::*;
use crate::naming::{Names, backend_group};
use crate::resources::SecurityGroup;

/// The values are from the AWS Load Balancer Controller's own tests.
#[test]
fn names_are_those_of_the_aws_controller() {
    let name = |stack: StackId, scheme| Names { cluster: "", stack: &stack }.balancer("", scheme);
    assert_eq!(
        name(StackId::Ingress(ObjectName::new("awesome-ns", "ing-1")), "internet-facing"),
        "k8s-awesomen-ing1-43b698093c"
    );
    assert_eq!(
        name(StackId::Group("explicit-group".into()), "internal"),
        "k8s-explicitgroup-5bf9e53c23"
    );
    assert_eq!(backend_group("testCluster").0, "k8s-traffic-testCluster-411a1bcdb1");
}

#[test]
fn the_aws_controllers_flags_are_taken_as_go_writes_them() {
    let flags = [
        "--enable-shield=false",
        "--enable-leader-election",
        "--default-tags",
        "a=1,b=2",
        "--disable-restricted-sg-rules=true",
        "plan",
    ];
    let given = options(&flags);
    assert!(
        given.command.is_some()
            && given.enable_leader_election
            && given.disable_restricted_sg_rules
    );
    assert_eq!(
        given.tags(&[("a".into(), "0".into())].into(), [].into()).into_values().collect::<String>(),
        "12"
    );
    assert!(
        Options::read(["narthex-aws"])
            .is_err_and(|error| error.to_string().contains("--cluster-name"))
    );
}

#[test]
fn nothing_is_made_without_the_protection_that_is_asked_for() {
    for annotation in [
        ("auth-type", "cognito"),
        ("auth-type", "oidc"),
        ("jwt-validation", "{"),
        ("shield-advanced-protection", "yes please"),
        ("mutual-authentication", r#"[{"port": 443, "mode": "verify", "trustStore": "own"}]"#),
        ("inbound-cidrs", "10.0.0.0/33"),
        ("security-groups", "missing"),
        ("conditions.web", r#"[{"field": "source-ipp"}]"#),
        ("ip-address-type", "dualstack"),
    ] {
        let pass = Lab::new().ingress("a", &["/"], &[annotation]).pass();
        assert_eq!((pass.steps, pass.reasons.len()), (vec![], 1), "{annotation:?}");
    }
}

#[test]
fn a_default_that_forwards_waits_for_the_rules_and_all_for_the_security_group() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/admin"], &[]);
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let annotations = json!({"kubernetes.io/ingress.class": "alb", "alb.ingress.kubernetes.io/group.name": "site"});
    let other = json!({"metadata": {"namespace": "shop", "name": "b", "annotations": annotations}, "spec": {"defaultBackend": backend}});
    lab.ingress("b", &["/"], &[])
        .objects
        .parsed
        .apply(Update::Put(serde_json::from_value::<Ingress>(other).unwrap().into()));
    let pass = lab.pass();
    let order = [
        "admit tcp 80",
        "load balancer k8s-site",
        "by default answer 404",
        "/admin",
        "by default, have",
    ];
    assert!(order.map(|part| pass.position(part)).is_sorted());
    assert_eq!(lab.pass().steps, [""; 0]);
}

#[test]
fn in_a_dispute_what_is_in_aws_stays_and_the_newcomer_waits() {
    let mut lab = Lab::new();
    lab.ingress("b", &["/b"], &[("inbound-cidrs", "10.1.0.0/16")]).pass();
    let pass = lab.ingress("a", &["/a"], &[("inbound-cidrs", "0.0.0.0/0")]).pass();
    assert_eq!((pass.steps, pass.reasons), (vec![], vec![("a".into(), Reason::InvalidAnnotation)]));
}

#[test]
fn a_restriction_outlasts_a_mistake_in_it() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[("inbound-cidrs", "10.1.0.0/16")])
        .ingress("b", &["/b"], &[])
        .pass();
    let pass = lab
        .ingress("a", &["/a"], &[("inbound-cidrs", "10.1.0.0/")])
        .ingress("b", &["/b", "/more"], &[])
        .pass();
    assert!(pass.steps.len() == 1 && pass.has("create rule 3"), "{:?}", pass.steps);
}

#[test]
fn a_quota_is_told_of_before_it_is_reached_and_holds_only_who_would_exceed_it() {
    let mut lab = Lab::new();
    lab.account.quotas.insert("rules-per-application-load-balancer".into(), 5);
    assert_eq!(lab.ingress("a", &["/1"], &[]).ingress("b", &["/2", "/3"], &[]).pass().reasons, []);
    assert_eq!(
        lab.ingress("a", &["/1", "/4"], &[]).pass().reasons,
        [("a".into(), Reason::QuotaNearlyReached)]
    );

    let pass = lab.ingress("a", &["/1", "/4", "/5", "/6"], &[]).pass();
    assert!(pass.steps.is_empty() && pass.reasons.contains(&("a".into(), Reason::QuotaExceeded)));
    // There is no room for the old rules beside the new.
    let pass = lab.ingress("b", &["/7", "/8"], &[]).pass();
    assert!(pass.position("delete rule") < pass.position("create rule"));
}

#[test]
fn subnets_are_found_by_role_one_for_each_zone_and_then_kept() {
    let mut lab = Lab::new();
    let role = ("kubernetes.io/role/internal-elb", "1");
    let own = "kubernetes.io/cluster/shop";
    let other = "kubernetes.io/cluster/other";
    lab.account.subnets.extend([
        subnet("subnet-1", "a", &[role]),
        subnet("subnet-2", "a", &[role, (own, "shared")]),
        subnet("subnet-3", "b", &[role, (other, "owned")]),
        Subnet { free_addresses: 7, ..subnet("subnet-4", "b", &[role]) },
    ]);
    assert_eq!(
        lab.ingress("a", &["/"], &[]).pass().reasons,
        [("a".into(), Reason::AwsResourceNotFound)]
    );
    lab.account.subnets.push(subnet("subnet-5", "b", &[role]));
    lab.pass().position("with subnet-2, subnet-5,");
    lab.account.subnets.push(subnet("subnet-6", "c", &[role]));
    assert_eq!(lab.pass().steps, [""; 0]);
}

#[test]
fn deletion_protection_holds_until_the_address_is_named() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/"], &[("load-balancer-attributes", "deletion_protection.enabled=true")])
        .pass();
    for meta in lab.objects.meta.values_mut() {
        meta.is_deleting = true;
        meta.approval = Some("true".into());
    }
    let pass = lab.pass();
    assert_eq!((pass.steps, pass.reasons), (vec![], vec![("a".into(), Reason::ApprovalNeeded)]));

    let address = lab.found.balancer.as_ref().map(|balancer| balancer.dns_name.clone());
    for meta in lab.objects.meta.values_mut() {
        meta.approval.clone_from(&address);
    }
    let pass = lab.pass();
    let order = [
        "\"false\"",
        "delete load balancer",
        "delete target group",
        "delete k8s-site",
        "remove finalizer",
    ];
    assert!(order.map(|part| pass.position(part)).is_sorted());
}

#[test]
fn an_old_port_stays_open_until_the_new_one_listens() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/"], &[]).pass();
    let pass = lab.ingress("a", &["/"], &[("listen-ports", r#"[{"HTTP": 81}]"#)]).pass();
    let order =
        ["admit tcp 81", "create listener HTTP 81", "delete listener 80", "from admitting tcp 80"];
    assert!(order.map(|part| pass.position(part)).is_sorted());
}

#[test]
fn ranges_are_swapped_without_a_gap_unless_both_would_not_fit() {
    for (count, is_gapless) in [(30, true), (31, false)] {
        let ranges =
            |net| Vec::from_iter((0..count).map(|at| format!("10.{net}.{at}.1/24"))).join(",");
        let mut lab = Lab::new();
        lab.ingress("a", &["/"], &[("inbound-cidrs", &ranges(1))]).pass();
        let pass = lab.ingress("a", &["/"], &[("inbound-cidrs", &ranges(2))]).pass();
        assert_eq!(
            pass.position("admit tcp 80 from 10.2.0.0/24") < pass.position("from admitting"),
            is_gapless
        );
    }
}

#[test]
fn a_newcomers_security_groups_lift_nobodys_restriction() {
    let mut lab = Lab::new();
    lab.account
        .security_groups
        .push(SecurityGroup { id: "sg-open".into(), ..SecurityGroup::default() });
    lab.ingress("a", &["/a"], &[("inbound-cidrs", "10.1.0.0/16")]).pass();
    let pass = lab.ingress("b", &["/b"], &[("security-groups", "sg-open")]).pass();
    assert_eq!((pass.steps, pass.reasons), (vec![], vec![("b".into(), Reason::InvalidAnnotation)]));
}

#[test]
fn a_member_that_was_never_served_gets_the_finalizer_once_there_is_something_to_lose() {
    let mut lab = Lab::new();
    lab.ingress("b", &["/b"], &[("auth-type", "cognito")]);
    for meta in lab.objects.meta.values_mut() {
        meta.finalizers.clear();
    }
    assert!(!lab.ingress("a", &["/a"], &[]).pass().has("add finalizer"));
    assert_eq!(lab.pass().steps, ["add finalizer group.ingress.k8s.aws/site to Ingress shop/b"]);
}

#[test]
fn a_held_member_keeps_a_listener_without_rules_and_a_group_that_could_be_anothers() {
    let mut lab = Lab::new();
    let tls = [("certificate-arn", "arn:aws:iam::1:server-certificate/a"), ("ssl-redirect", "443")];
    lab.ingress("a", &["/a"], &[tls[0], ("listen-ports", r#"[{"HTTPS": 443}]"#)]);
    lab.ingress(
        "a-b",
        &["/b"],
        &[tls[0], tls[1], ("listen-ports", r#"[{"HTTP": 8080}, {"HTTPS": 443}]"#)],
    )
    .pass();
    assert_eq!(
        lab.ingress("a-b", &["/b"], &[tls[0], tls[1], ("listen-ports", "[{")]).pass().steps,
        [""; 0]
    );

    lab.found.bindings.clear();
    for listener in lab.found.listeners.values_mut() {
        listener.rules.clear();
    }
    assert!(!lab.pass().has("delete"));
}

#[test]
fn a_rule_that_passes_to_another_member_says_so() {
    let mut lab = Lab::new();
    let deny = [(
        "actions.web",
        r#"{"type": "fixed-response", "fixedResponseConfig": {"statusCode": "403"}}"#,
    )];
    lab.ingress("a", &["/admin"], &deny).pass();
    for meta in lab.objects.meta.values_mut() {
        meta.is_deleting = true;
    }
    lab.ingress("b", &["/admin"], &deny).pass().position(r#"{"narthex.io/ingress": "shop/b"}"#);
}

#[test]
fn a_name_stands_for_every_security_group_that_has_it() {
    let mut lab = Lab::new();
    for (id, name) in [("sg-1", "office"), ("sg-2", "other"), ("sg-3", "office")] {
        let tags = [("Name".into(), name.into())].into();
        let group = SecurityGroup { id: id.into(), tags, ..SecurityGroup::default() };
        lab.account.security_groups.push(group);
    }
    lab.ingress("a", &["/"], &[("security-groups", "office")]).pass();
    assert_eq!(Vec::from_iter(lab.found.balancer.unwrap().security_groups), ["sg-1", "sg-3"]);
}

#[test]
fn a_name_stands_for_every_subnet_that_has_it() {
    let mut lab = Lab::new();
    let name = [("Name", "edge")];
    lab.account.subnets.extend([subnet("subnet-1", "a", &name), subnet("subnet-2", "b", &name)]);
    lab.ingress("a", &["/"], &[("subnets", "edge")]).pass().position("with subnet-1, subnet-2,");

    lab.account.subnets.push(subnet("subnet-3", "b", &name));
    assert_eq!(lab.pass().reasons, [("a".into(), Reason::InvalidAnnotation)]);
}
