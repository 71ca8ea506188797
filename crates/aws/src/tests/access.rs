use std::collections::BTreeMap;

use narthex_model::{ObjectName, Target as Endpoint};

use super::*;
use crate::naming::{CLUSTER_TAG, SHARED_RULE};
use crate::resources::{
    Binding, BindingSpec, Interface, Permission, PortAccess, SecurityGroup, Source, Target,
    TargetHealth,
};
use crate::targets::{Network, ResolvedBinding};

fn resolved(port: &str, addresses: &[String]) -> ResolvedBinding {
    let mut spec = BindingSpec::default();
    spec.set_access([PortAccess {
        source: Source::Group("sg-ours".into()),
        protocol: "TCP".into(),
        port: Some(port.into()),
    }]);
    let binding = Binding {
        name: ObjectName::new("shop", port),
        created: 0,
        labels: [].into(),
        meta: Metadata::default(),
        spec,
        fault: None,
    };
    let target = |address: &String| {
        let endpoint = Endpoint {
            address: (address.parse::<std::net::IpAddr>().unwrap(), 9000).into(),
            check_port: 0,
            name: None,
            is_near: false,
        };
        (Target::new(address.clone(), 9000), endpoint)
    };
    let targets = Some(addresses.iter().map(target).collect());
    ResolvedBinding {
        binding,
        group: None,
        targets,
        hidden: Vec::new(),
        picks_nodes: false,
        most_targets: usize::MAX,
        diagnosis: None,
    }
}

/// The pods' interface has a delegated prefix, and a second group that is not the cluster's.
fn rules(resolve_bindings: &[ResolvedBinding]) -> (Vec<String>, usize) {
    let group = |id: &str, key: &str, value: &str| SecurityGroup {
        id: id.into(),
        tags: [(key.into(), value.into())].into(),
        ..SecurityGroup::default()
    };
    let rule = |source: &str, port, description: &str| {
        (
            Permission {
                source: Source::Group(source.into()),
                protocol: "tcp".into(),
                ports: (port, port),
            },
            description.to_owned(),
        )
    };
    let permissions = [
        rule("sg-ours", 1, SHARED_RULE),
        rule("sg-ours", 2, "by hand"),
        rule("sg-theirs", 3, SHARED_RULE),
    ]
    .into();
    let security_groups = &[
        SecurityGroup { permissions, ..group("sg-nodes", "kubernetes.io/cluster/shop", "owned") },
        group("sg-ours", CLUSTER_TAG, "shop"),
        group("sg-theirs", CLUSTER_TAG, "other"),
    ];
    let addresses = vec!["10.0.1.16/28".parse().unwrap()];
    let interfaces = &[Interface {
        primary_of: None,
        addresses,
        security_groups: vec!["sg-theirs".into(), "sg-nodes".into()],
    }];
    let (steps, diagnoses) =
        Network { options: &options(&[]), vpc: &vpc(), interfaces, security_groups }
            .diff(resolve_bindings);
    (steps.iter().flat_map(|(_, steps)| steps).map(ToString::to_string).collect(), diagnoses.len())
}

#[test]
fn ports_are_merged_and_only_our_own_rules_revoked() {
    let (steps, problems) = rules(&[
        resolved("80", &["10.0.1.17".into()]),
        resolved("http", &["10.0.1.18".into(), "192.0.2.1".into()]),
    ]);
    assert_eq!(
        steps,
        [
            "let sg-nodes admit tcp 80-9000 from sg-ours",
            "stop sg-nodes from admitting tcp 1 from sg-ours"
        ]
    );
    assert_eq!(problems, 0);
}

#[test]
fn nothing_is_revoked_while_a_need_is_unknown() {
    assert_eq!(rules(&[resolved("80", &["10.0.9.9".into()])]), (vec![], 1));
    assert_eq!(rules(&[ResolvedBinding { targets: None, ..resolved("80", &[]) }]), (vec![], 0));
}

#[test]
fn targets_go_in_batches_and_one_that_drains_is_neither_present_nor_removed_again() {
    let mut lab = Lab::new();
    lab.ingress("a", &["/"], &[]).pass();
    let addresses =
        Vec::from_iter((0..=200).map(|last| format!("10.0.0.{last}")).chain(["192.0.2.1".into()]));
    let resolved =
        ResolvedBinding { group: lab.found.target_groups.pop(), ..resolved("80", &addresses) };
    let found = [("10.0.0.0", "draining"), ("10.0.9.1", "draining"), ("10.0.9.2", "unhealthy")];
    let found = found.map(|(id, state)| {
        (Target::new(id, 9000), TargetHealth { state: state.into(), ..TargetHealth::default() })
    });
    let steps = resolved.diff(&BTreeMap::from(found), &vpc());
    let sizes = steps
        .iter()
        .map(|step| step.to_string())
        .map(|line| (line[..3].to_owned(), line.matches(":9000").count()));
    let expected = [("add", 0), ("reg", 200), ("reg", 1), ("reg", 1), ("der", 1)];
    assert_eq!(Vec::from_iter(sizes), expected.map(|(verb, size)| (verb.to_owned(), size)));
}
