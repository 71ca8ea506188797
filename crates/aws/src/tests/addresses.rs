//! Dualstack, fixed addresses, capacity, and the rest that only an NLB has.

use super::*;

const DUALSTACK: Annotation = ("ip-address-type", "dualstack");
const PUBLIC: Annotation = ("scheme", "internet-facing");

impl Lab {
    fn with_ipv6() -> Self {
        let mut lab = Self::new();
        for (number, subnet) in (1..).zip(&mut lab.account.subnets) {
            subnet.range = format!("10.0.{number}.0/24");
            subnet.ipv6_range = Some(format!("2001:db8:{number}::/64"));
        }
        lab
    }

    /// The Service `edge`, with a port for UDP.
    fn nlb(&mut self, annotations: &[Annotation]) -> Pass {
        let prefix = "service.beta.kubernetes.io/aws-load-balancer";
        let all = annotations.iter().map(|(key, value)| (format!("{prefix}-{key}"), *value));
        let metadata =
            json!({"namespace": "shop", "name": "edge", "annotations": Value::from_iter(all)});
        let ports = json!([{"port": 443, "protocol": "UDP", "targetPort": 8443}]);
        let spec = json!({"type": "LoadBalancer", "loadBalancerClass": "service.k8s.aws/nlb", "ports": ports});
        let service: Service =
            serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
        let meta = Metadata {
            finalizers: vec!["service.k8s.aws/resources".into()],
            ..Metadata::default()
        };
        self.objects.meta.insert(Subject::service(ObjectName::new("shop", "edge")), meta);
        self.objects.parsed.apply(Update::Put(service.into()));
        self.pass()
    }
}

#[test]
fn dualstack_needs_subnets_with_ipv6_and_admits_its_clients() {
    Lab::new()
        .ingress("a", &["/a"], &[DUALSTACK])
        .pass()
        .assert_holds("a", Reason::AwsResourceNotFound);
    let mut lab = Lab::with_ipv6();
    lab.ingress("a", &["/a"], &[]).pass();
    lab.ingress("a", &["/a"], &[DUALSTACK]).pass().position("dualstack addresses");
    assert_eq!(lab.admitted(), ["tcp 80 from 0.0.0.0/0", "tcp 80 from ::/0"]);
    lab.ingress("a", &["/a"], &[DUALSTACK, MISTAKE]).ingress("b", &["/b"], &[]).pass();
    assert!(lab.found.balancer.as_ref().unwrap().is_dualstack(), "a held member keeps it");
    lab.ingress("a", &["/a"], &[]).pass().position("ipv4 addresses");
}

#[test]
fn elastic_ips_follow_the_order_of_the_subnets_and_never_change() {
    let subnets = ("subnets", "subnet-b, subnet-a");
    let mut lab = Lab::new();
    let pass = lab.nlb(&[PUBLIC, subnets, ("eip-allocations", "eip-1, eip-2")]);
    pass.position(r#"subnet-a at "eip-2", subnet-b at "eip-1""#);
    let changed = lab.nlb(&[PUBLIC, subnets, ("eip-allocations", "eip-3, eip-2")]);
    changed.assert_holds("edge", Reason::InvalidAnnotation);
    assert_eq!(lab.nlb(&[PUBLIC, subnets]).steps, [""; 0]);
}

#[test]
fn private_and_ipv6_addresses_go_to_the_subnets_that_contain_them() {
    let private = ("private-ipv4-addresses", "10.0.2.9, 10.0.1.9");
    let ipv6 = ("ipv6-addresses", "2001:db8:2::9, 2001:db8:1::9");
    let pass = Lab::with_ipv6().nlb(&[DUALSTACK, private, ipv6]);
    pass.position("subnet-a at 10.0.1.9 at 2001:db8:1::9, subnet-b at 10.0.2.9 at 2001:db8:2::9");
}

#[test]
fn addresses_that_cannot_be_given_make_no_load_balancer() {
    let subnets = ("subnets", "subnet-a, subnet-b");
    for annotations in [
        &[("eip-allocations", "eip-1, eip-2")][..],
        &[PUBLIC, subnets, ("eip-allocations", "eip-1")],
        &[PUBLIC, subnets, ("private-ipv4-addresses", "10.0.1.9, 10.0.2.9")],
        &[("private-ipv4-addresses", "10.0.1.9, 10.0.7.9")],
        &[("private-ipv4-addresses", "10.0.1.9, nine")],
        &[("ipv6-addresses", "2001:db8:1::9, 2001:db8:2::9")],
        &[DUALSTACK, ("source-nat-ipv6-prefixes", "auto_assigned, auto_assigned")],
    ] {
        Lab::with_ipv6().nlb(annotations).assert_holds("edge", Reason::InvalidAnnotation);
    }
}

#[test]
fn source_nat_and_private_link_change_only_when_they_are_named() {
    const NAT: &str = "enable-prefix-for-ipv6-source-nat";
    const LINK: &str = "inbound-sg-rules-on-private-link-traffic";
    let mut lab = Lab::with_ipv6();
    lab.nlb(&[(LINK, "off")]).position("PrivateLink is exempt");
    let pass = lab.nlb(&[DUALSTACK, (NAT, "on")]);
    assert!(pass.position("with prefixes for source NAT") < pass.position("dualstack addresses"));
    assert_eq!(lab.nlb(&[DUALSTACK]).steps, [""; 0]);
    let pass = lab.nlb(&[DUALSTACK, (NAT, "off"), (LINK, "on")]);
    assert!(pass.position("hold for PrivateLink") < pass.position("without prefixes"));
}

#[test]
fn quic_and_mtu_discovery_get_their_rules() {
    let mut lab = Lab::with_ipv6();
    let mtu = ("enable-icmp-for-path-mtu-discovery", "on");
    lab.nlb(&[DUALSTACK, mtu, ("quic-enabled-ports", "443")]).position("create listener QUIC 443");
    assert_eq!(
        lab.admitted(),
        [
            "icmp type 3 code 4 from 0.0.0.0/0",
            "udp 443 from 0.0.0.0/0",
            "icmpv6 type 2 code 0 from ::/0",
            "udp 443 from ::/0"
        ]
    );
}

#[test]
fn capacity_is_reserved_once_the_load_balancer_is_active_and_a_pool_goes_with_its_annotation() {
    let capacity = |text| ("minimum-load-balancer-capacity", text);
    let asked = [capacity("CapacityUnits=200"), ("ipam-ipv4-pool-id", "pool-1")];
    let mut lab = Lab::new();
    let pass = lab.ingress("a", &["/a"], &asked).pass();
    assert_eq!(pass.position("load balancer k8s-site"), pass.position("pool-1"));
    assert!(pass.has("later reserve 200"));
    let balancer = lab.found.balancer.as_mut().unwrap();
    balancer.is_provisioning = false;
    balancer.capacity = Some(0);
    assert!(lab.pass().has("reserve 200") && lab.pass().steps.is_empty());
    let pass = lab.ingress("a", &["/a"], &[capacity("CapacityUnits=0")]).pass();
    assert!(pass.position("no IPAM pool") < pass.position("reserve 0"));
}
