//! What becomes of a group while the member that guards it is held.

use k8s_openapi::api::networking::v1::IngressClass;
use narthex_compile::spec::Protection;
use narthex_model::field;

use super::*;
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Attachment, SecurityGroup};

const OFFICE: Annotation = ("inbound-cidrs", "10.1.0.0/16");
const FIREWALL: Annotation = ("wafv2-acl-arn", "arn:aws:wafv2:eu-west-1:1:regional/webacl/a/b");
const BOTH_PORTS: Annotation = ("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 443}]"#);
const OTHER_PORT: Annotation = ("listen-ports", r#"[{"HTTP": 81}]"#);
const MUTUAL: Annotation =
    ("mutual-authentication", r#"[{"port": 443, "mode": "verify", "trustStore": "own"}]"#);

impl Lab {
    fn reject(&mut self, name: &str) -> &mut Self {
        let subject = Subject::ingress(ObjectName::new("shop", name));
        let problem = PartialDiagnosis::new(Reason::ProvisioningFailed, "AWS said no", "Change it");
        self.rejected.push(problem.holding(&subject, field!(spec)));
        self
    }

    /// An Ingress of the group whose class names IngressClassParams that do not exist.
    fn ingress_without_parameters(&mut self, name: &str, finalizers: &[&str]) -> &mut Self {
        let parameters =
            json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "staff"});
        let spec = json!({"controller": "ingress.k8s.aws/alb", "parameters": parameters});
        let class = json!({"metadata": {"name": "staff"}, "spec": spec});
        let class: IngressClass = serde_json::from_value(class).unwrap();
        self.objects.parsed.apply(Update::Put(class.into()));

        let annotations = json!({"alb.ingress.kubernetes.io/group.name": "site"});
        let metadata = json!({"namespace": "shop", "name": name, "annotations": annotations});
        let ingress = json!({"metadata": metadata, "spec": {"ingressClassName": "staff"}});
        let ingress: Ingress = serde_json::from_value(ingress).unwrap();
        let finalizers = finalizers.iter().map(ToString::to_string).collect();
        let meta = Metadata { finalizers, ..Metadata::default() };
        self.objects.meta.insert(Subject::ingress(ObjectName::new("shop", name)), meta);
        self.objects.parsed.apply(Update::Put(ingress.into()));
        self
    }
}

impl Pass {
    #[track_caller]
    fn assert_b_waits(&self) {
        assert_eq!(self.steps, [""; 0]);
        assert!(self.reasons.iter().any(|(name, _)| name == "b"), "{:?}", self.reasons);
    }
}

#[test]
fn a_new_load_balancer_admits_only_the_clients_of_a_held_member() {
    let lists = ("security-group-prefix-lists", "pl-office");
    let no_certificate = ("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 443}]"#);
    for (annotations, admitted) in [
        ([OFFICE, MISTAKE], "tcp 80 from 10.1.0.0/16"),
        ([OFFICE, no_certificate], "tcp 80 from 10.1.0.0/16"),
        ([lists, MISTAKE], "tcp 80 from pl-office"),
    ] {
        let mut lab = Lab::new();
        lab.ingress("a", &["/a"], &annotations).ingress("b", &["/b"], &[]).pass().position("/b");
        assert_eq!(lab.admitted(), [admitted]);
        assert_eq!(lab.pass().steps, [""; 0]);
    }
}

#[test]
fn a_new_port_admits_only_the_clients_of_a_member_that_exceeds_a_quota() {
    let mut lab = Lab::new();
    lab.account.quotas.insert("rules-per-application-load-balancer".into(), 3);
    lab.ingress("c", &["/c"], &[OTHER_PORT]).pass();
    lab.ingress("a", &["/1", "/2", "/3"], &[OFFICE]).ingress("b", &["/b"], &[]).pass();
    assert_eq!(lab.admitted(), ["tcp 81 from 0.0.0.0/0", "tcp 80 from 10.1.0.0/16"]);
}

#[test]
fn an_open_port_is_restricted_though_its_only_member_is_held() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[]).pass();
    lab.ingress("a", &["/a"], &[OFFICE, MISTAKE]).pass();
    assert_eq!(lab.admitted(), ["tcp 80 from 10.1.0.0/16"]);
}

#[test]
fn clients_that_aws_may_have_rejected_are_not_sent_again_and_their_port_stays_shut() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[("security-group-prefix-lists", "pl-typo")]).reject("a");
    lab.ingress("b", &["/b"], &[]).pass().assert_b_waits();
}

#[test]
fn no_load_balancer_is_made_without_the_guard_of_a_held_member() {
    let of_b = [BOTH_PORTS, CERTIFICATE, ("scheme", "internet-facing")];
    let mut made = Vec::new();
    for guard in [
        ("inbound-cidrs", "10.0.0.0/33"),
        ("security-groups", "sg-office"),
        ("security-groups", "missing"),
        FIREWALL,
        ("wafv2-acl-name", "own"),
        ("waf-acl-id", "abc"),
        ("web-acl-id", "abc"),
        ("shield-advanced-protection", "true"),
        MUTUAL,
        ("mutual-authentication", "[{"),
        ("scheme", "internal"),
        ("scheme", "intern"),
        ("ssl-redirect", "443"),
        ("ssl-policy", "ELBSecurityPolicy-TLS13-1-3-2021-06"),
    ] {
        let mut lab = Lab::new();
        for subnet in &mut lab.account.subnets {
            subnet.is_public = Some(true);
        }
        let office = SecurityGroup { id: "sg-office".into(), ..SecurityGroup::default() };
        lab.account.security_groups.push(office);
        lab.ingress("a", &["/a"], &[BOTH_PORTS, CERTIFICATE, MISTAKE, guard]);
        if !lab.ingress("b", &["/b"], &of_b).pass().steps.is_empty() {
            made.push(guard);
        }
        // The guard alone was in the way.
        lab.ingress("a", &["/a"], &[BOTH_PORTS, CERTIFICATE, MISTAKE]).pass();
        assert!(lab.found.balancer.is_some());
    }
    assert_eq!(made, []);
}

#[test]
fn a_dispute_opens_no_new_port_to_those_whom_the_loser_keeps_out() {
    for of_b in [("inbound-cidrs", "0.0.0.0/0"), ("security-groups", "sg-open")] {
        let mut lab = Lab::new();
        let open = SecurityGroup { id: "sg-open".into(), ..SecurityGroup::default() };
        lab.account.security_groups.push(open);
        lab.ingress("b", &["/b"], &[of_b]).ingress("c", &["/c"], &[OFFICE]).pass().assert_b_waits();
    }
}

#[test]
fn a_guard_holds_back_only_what_is_new_on_the_ports_that_it_covers() {
    let mut lab = Lab::new();
    lab.ingress("b", &["/b", "/old"], &[CERTIFICATE]).pass();
    lab.ingress("a", &["/a"], &[CERTIFICATE, MUTUAL, MISTAKE]);
    lab.ingress("b", &["/b", "/old", "/new"], &[CERTIFICATE]).pass().assert_b_waits();
    assert!(lab.ingress("b", &["/b"], &[CERTIFICATE]).pass().has("delete rule"));
    assert!(lab.ingress("c", &["/c"], &[]).pass().has("create listener HTTP 80"));
}

#[test]
fn a_restriction_whose_ports_cannot_be_read_lets_no_port_open() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[OFFICE, ("listen-ports", r#"[{"HTTP": 81"#)]);
    lab.ingress("b", &["/b"], &[OTHER_PORT]).pass().assert_b_waits();
}

#[test]
fn a_port_without_rules_stays_restricted_while_the_ports_cannot_be_read() {
    let mut lab = Lab::new();
    let tls = [CERTIFICATE, OFFICE, ("ssl-redirect", "443")];
    lab.ingress("a", &["/a"], &[tls[0], tls[1], tls[2], BOTH_PORTS]);
    lab.ingress("b", &["/b"], &[]).pass();
    let pass = lab.ingress("a", &["/a"], &[tls[0], tls[1], tls[2], ("listen-ports", "[{")]).pass();
    assert_eq!(pass.steps, [""; 0]);
}

#[test]
fn a_load_balancer_gives_up_named_groups_for_no_open_one() {
    let mut lab = Lab::new();
    let office = SecurityGroup { id: "sg-office".into(), ..SecurityGroup::default() };
    lab.account.security_groups.push(office);
    lab.ingress("b", &["/b"], &[("security-groups", "sg-office")]).pass();
    lab.ingress("a", &["/a"], &[("inbound-cidrs", "10.0.0.0/33")]);
    lab.ingress("b", &["/b"], &[]).pass().assert_b_waits();
}

#[test]
fn missing_parameters_let_no_port_open_and_the_others_go_on() {
    for finalizers in [&[][..], &["group.ingress.k8s.aws/site"]] {
        let mut lab = Lab::new();
        lab.ingress_without_parameters("a", finalizers);
        lab.ingress("b", &["/b"], &[]).pass().assert_b_waits();

        let mut lab = Lab::new();
        lab.ingress("b", &["/b"], &[]).pass();
        lab.ingress_without_parameters("a", finalizers);
        assert!(lab.ingress("b", &["/b", "/new"], &[]).pass().has("create rule"));
        lab.ingress("b", &["/b"], &[OTHER_PORT]).pass().assert_b_waits();
    }
}

#[test]
fn a_held_members_firewall_has_to_be_on_the_load_balancer() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/a"], &[]).ingress("b", &["/b"], &[]).pass();
    lab.ingress("a", &["/a"], &[FIREWALL, MISTAKE]).ingress("b", &["/b", "/new"], &[]);
    lab.pass().assert_b_waits();
    let attachment = Attachment { value: Some(FIREWALL.1.into()), ..Attachment::default() };
    lab.found.protections.insert(Protection::Waf, attachment);
    assert!(lab.pass().has("create rule"));
}

#[test]
fn what_guards_nothing_holds_nobody_else() {
    for annotation in [
        ("inbound-cidrs", "0.0.0.0/0"),
        ("wafv2-acl-arn", "none"),
        ("shield-advanced-protection", "false"),
        ("mutual-authentication", r#"[{"port": 443, "mode": "off"}]"#),
        ("scheme", "internal"),
    ] {
        let mut lab = Lab::new();
        lab.ingress("a", &["/a"], &[CERTIFICATE, MISTAKE, annotation]);
        let pass = lab.ingress("b", &["/b"], &[CERTIFICATE]).pass();
        assert!(pass.has("create listener HTTPS 443"), "{annotation:?}");
    }
}

#[test]
fn mutual_tls_that_the_listener_has_holds_nobody_else() {
    let passthrough = (MUTUAL.0, r#"[{"port": 443, "mode": "passthrough"}]"#);
    for (before, is_enough) in [(passthrough, false), (MUTUAL, true)] {
        let mut lab = Lab::new();
        lab.ingress("a", &["/a"], &[CERTIFICATE, before])
            .ingress("b", &["/b"], &[CERTIFICATE])
            .pass();
        lab.ingress("a", &["/a"], &[CERTIFICATE, MUTUAL, MISTAKE]);
        let pass = lab.ingress("b", &["/b", "/new"], &[CERTIFICATE]).pass();
        assert_eq!(pass.has("create rule"), is_enough);
    }
}
