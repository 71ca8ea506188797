//! The same for Gateway API's objects, among Ingresses that have the same hosts.

use narthex_model::Route;

use super::*;

const GROUP: &str = "gateway.networking.k8s.io";
const TWO_NAMES: &[&str] = &["a", "b"];
const ROUTE_KINDS: &[&str] =
    &["HTTPRoute", "HTTPRoute", "HTTPRoute", "GRPCRoute", "GRPCRoute", "TLSRoute", "TCPRoute"];
const SETTINGS: &[(&str, &str)] = &[
    ("affinity", "cookie"),
    ("allowlist-source-range", "10.0.0.0/8"),
    ("auth-secret", "other/c"),
    ("auth-type", "basic"),
    ("default-backend", "b"),
    ("health-check-path", "/ready"),
    ("rewrite-target", "/$1"),
    ("server-alias", "alias.test"),
];

fn reference(names: &'static [&'static str]) -> impl Strategy<Value = Value> {
    (select(NAMESPACES), select(names))
        .prop_map(|(namespace, name)| json!({"namespace": namespace, "name": name}))
}

fn namespaces() -> impl Strategy<Value = Value> {
    let selector = json!({"matchLabels": {"team": "a"}});
    select(&["All", "All", "All", "Same", "Selector"][..])
        .prop_map(move |from| json!({"namespaces": {"from": from, "selector": selector}}))
}

fn listeners() -> impl Strategy<Value = Vec<Value>> {
    let kinds =
        [("HTTP", 80), ("HTTP", 80), ("HTTP", 81), ("HTTPS", 443), ("TLS", 443), ("TCP", 81)];
    let listener =
        (select(NAMES), select(kinds.to_vec()), select(HOSTS), reference(NAMES), namespaces());
    let listener = listener.prop_map(|(name, (protocol, port), hostname, secret, allowed)| {
        json!({
            "name": name, "protocol": protocol, "port": port, "hostname": hostname,
            "tls": {"certificateRefs": [secret]}, "allowedRoutes": allowed,
        })
    });
    vec(listener, 1..4)
}

fn class(name: &str, controller: &str, shares_address: bool) -> Value {
    let mut spec = json!({"controllerName": controller});
    if shares_address {
        spec["parametersRef"] =
            json!({"group": "", "kind": "ConfigMap", "namespace": "other", "name": "a"});
    }
    object(V1, "GatewayClass", name, json!({"spec": spec}))
}

fn gateway() -> impl Strategy<Value = Value> {
    let authorities = json!([{"group": "", "kind": "ConfigMap", "name": "c"}]);
    let tls = select(vec![
        json!({}),
        json!({}),
        json!({"backend": {"clientCertificateRef": {"name": "a"}}}),
        json!({"frontend": {"default": {"validation": {"caCertificateRefs": authorities}}}}),
    ]);
    let addresses =
        || subsequence(vec![json!({"value": "10.8.0.1"}), json!({"value": "10.8.0.2"})], 0..2);
    let spec = (select(TWO_NAMES), listeners(), namespaces(), tls, addresses());
    let spec = spec.prop_map(|(class, listeners, allowed, tls, addresses)| {
        json!({"gatewayClassName": class, "listeners": listeners, "allowedListeners": allowed, "tls": tls, "addresses": addresses})
    });
    (of_kind("Gateway", TWO_NAMES, spec), addresses()).prop_map(|(mut gateway, shown)| {
        gateway["status"] = json!({"addresses": shown});
        gateway
    })
}

fn rule(kind: &'static str) -> impl Strategy<Value = Value> {
    let filters = vec![
        json!({"type": "ExtensionRef", "extensionRef": {"group": "narthex.io", "kind": "RouteSettings", "name": "a"}}),
        json!({"type": "RequestMirror", "requestMirror": {"backendRef": {"name": "c", "port": 80}}}),
        json!({"type": "RequestRedirect", "requestRedirect": {"hostname": "b.test"}}),
    ];
    let types =
        select(&["PathPrefix", "PathPrefix", "PathPrefix", "Exact", "RegularExpression"][..]);
    (
        types,
        select(&["/", "/", "/", "/x", "/y("][..]),
        subsequence(filters, 0..2),
        vec(reference(NAMES), 1..3),
    )
        .prop_map(move |(match_type, path, filters, mut backends)| {
            for backend in &mut backends {
                backend["port"] = json!(80);
            }
            let mut rule = json!({"filters": filters, "backendRefs": backends});
            if kind == "HTTPRoute" {
                rule["matches"] = json!([{"path": {"type": match_type, "value": path}}]);
            }
            rule
        })
}

fn route() -> impl Strategy<Value = Value> {
    select(ROUTE_KINDS).prop_flat_map(|kind| {
        let parent_kind = select(&["Gateway", "Gateway", "ListenerSet"][..]);
        let section = prop::option::weighted(0.2, select(NAMES));
        let parent = (reference(TWO_NAMES), parent_kind, section);
        let parent = parent.prop_map(|(mut parent, kind, section)| {
            parent["kind"] = json!(kind);
            parent["sectionName"] = json!(section);
            parent
        });
        let spec = (vec(parent, 1..4), subsequence(&HOSTS[1..], 0..3), vec(rule(kind), 1..3));
        let spec = spec.prop_map(|(parents, hostnames, rules)| {
            json!({"parentRefs": parents, "hostnames": hostnames, "rules": rules})
        });
        of_kind(kind, NAMES, spec)
    })
}

fn policy() -> impl Strategy<Value = Value> {
    let spec = (select(NAMES), prop::option::of(select(&["http", "other"][..]))).prop_map(|(name, section)| {
        json!({
            "targetRefs": [{"group": "", "kind": "Service", "name": name, "sectionName": section}],
            "validation": {"hostname": "a.test", "caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": "c"}]},
        })
    });
    of_kind("BackendTLSPolicy", TWO_NAMES, spec)
}

fn grant() -> impl Strategy<Value = Value> {
    let kinds = vec![
        (GROUP, "Gateway"),
        (GROUP, "HTTPRoute"),
        (GROUP, "ListenerSet"),
        ("narthex.io", "RouteSettings"),
    ];
    let spec = (subsequence(kinds, 1..5), select(NAMESPACES)).prop_map(|(kinds, namespace)| {
        let from = kinds.iter().map(|(group, kind)| json!({"group": group, "kind": kind, "namespace": namespace}));
        json!({"from": Value::from_iter(from), "to": [{"group": "", "kind": "Service"}, {"group": "", "kind": "Secret"}]})
    });
    of_kind("ReferenceGrant", TWO_NAMES, spec)
}

fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"metadata": {"namespace": namespace}, "data": data}))
}

/// What the objects of other kinds refer to.
fn surroundings() -> Vec<Value> {
    let mut all = vec![
        config_map("other", "a", json!({"share-address": "true"})),
        config_map("default", "c", json!({"ca.crt": CERTIFICATES[0]["tls.crt"]})),
        class("a", "narthex.io/gateway", false),
        class("b", "narthex.io/gateway", true),
        object("v1", "Namespace", "default", json!({"metadata": {"labels": {"team": "a"}}})),
    ];
    for namespace in ["default", "other"] {
        let mut add = |version, kind, name: &str, mut fields: Value| {
            fields["metadata"]["namespace"] = json!(namespace);
            all.push(object(version, kind, name, fields));
        };
        add("v1", "Secret", "a", json!({"stringData": CERTIFICATES[0]}));
        add("v1", "Secret", "c", json!({"stringData": {"auth": "ann:{PLAIN}x"}}));
        for name in NAMES {
            add("v1", "Service", name, json!({"spec": {"ports": [{"name": "http", "port": 80}]}}));
            let slice = json!({
                "metadata": {"labels": {"kubernetes.io/service-name": name}},
                "addressType": "IPv4",
                "ports": [{"name": "http", "port": 8080}],
                "endpoints": [{"addresses": ["10.0.0.1"]}],
            });
            add("discovery.k8s.io/v1", "EndpointSlice", name, slice);
        }
    }
    all
}

fn gateway_change() -> impl Strategy<Value = Change> {
    let controllers =
        select(&["narthex.io/gateway", "narthex.io/gateway", "example.com/other"][..]);
    let class = (select(TWO_NAMES), controllers, any::<bool>())
        .prop_map(|(name, controller, shares_address)| class(name, controller, shares_address));
    let set = (reference(TWO_NAMES), listeners())
        .prop_map(|(parent, listeners)| json!({"parentRef": parent, "listeners": listeners}));
    let keys =
        subsequence(SETTINGS, 0..4).prop_map(|keys| json!({"settings": Value::from_iter(keys)}));
    let others = select(vec![
        config_map("other", "a", json!({"share-address": "false"})),
        config_map("default", "a", json!({"block-cidrs": "10.1.0.0/16", "load-balance": "ewma"})),
        config_map("default", "a", json!({"location-snippet": "deny 10.1.0.1;"})),
        object("v1", "Namespace", "default", json!({})),
    ]);
    let target = || {
        (select(&Kind::ALL[..]), select(NAMESPACES), select(TWO_NAMES))
            .prop_map(|(kind, namespace, name)| key(kind, namespace, name))
    };
    let put = prop_oneof![
        1 => class,
        5 => gateway(),
        3 => of_kind("ListenerSet", TWO_NAMES, set),
        12 => route(),
        4 => ingress(),
        2 => of_kind("RouteSettings", &["a"], keys),
        1 => policy(),
        1 => grant(),
        1 => others,
        1 => select(surroundings()),
    ];
    prop_oneof![
        12 => put.prop_map(Change::Put),
        5 => target().prop_map(|(kind, name)| Change::Delete(kind, name)),
        1 => target().prop_map(|(kind, name)| Change::DeleteUnseen(kind, name)),
        4 => change(),
        8 => Just(Change::Compile),
        5 => Just(Change::AnswerOneFetch),
    ]
}

fn cluster_of_gateways(flags: &str) -> Cluster {
    let mut cluster = cluster_with(flags);
    for object in surroundings() {
        cluster.apply(Change::Put(object), usize::MAX);
    }
    cluster
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 250,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_history_gives_the_listeners_and_statuses_of_a_fresh_compile(
        changes in vec(gateway_change(), 1..120),
        has_pool in any::<bool>(),
    ) {
        let pool = if has_pool { "--gateway-address-pool=10.8.0.0/30" } else { "" };
        let flags = format!("--watch-ingress-without-class {pool}");
        let mut cluster = cluster_of_gateways(&flags);
        for (version, change) in changes.into_iter().enumerate() {
            cluster.apply(change, version);
        }
        let settled = lines(&cluster.settle());
        let fresh = lines(&cluster.compile_afresh(cluster_with(&flags).compiler));
        for (settled, fresh) in settled.iter().zip(&fresh) {
            prop_assert_eq!(settled, fresh);
        }
        prop_assert_eq!(settled.len(), fresh.len());
    }
}

fn shared_gateway(name: &str, hostname: &str) -> Value {
    let listeners = json!([{"name": "http", "protocol": "HTTP", "port": 80, "hostname": hostname}]);
    object(V1, "Gateway", name, json!({"spec": {"gatewayClassName": "b", "listeners": listeners}}))
}

fn route_of(name: &str, gateway: &str, rules: Value) -> Value {
    object(
        V1,
        "HTTPRoute",
        name,
        json!({"spec": {"parentRefs": [{"name": gateway}], "rules": rules}}),
    )
}

fn routes(compiled: &Compiled, name: &str) -> Vec<Arc<Route>> {
    let listener = compiled.snapshot.as_ref().unwrap().listeners.values().next().unwrap();
    let DomainContent::Http(rules) = &listener.domains.find(name).unwrap().content else {
        return Vec::new();
    };
    rules.find(name).iter().flat_map(|rules| rules.iter()).map(|rule| rule.route.clone()).collect()
}

#[test]
fn a_route_is_not_rebuilt_for_its_neighbours() {
    let cluster = &mut cluster_of_gateways("");
    let rules = json!([{"backendRefs": [{"name": "a", "port": 80}]}]);
    put(cluster, shared_gateway("a", "a.test"));
    let first = routes(&put(cluster, route_of("a", "a", rules.clone())), "a.test").remove(0);
    let set = json!({"parentRef": {"name": "a"}, "listeners": [{"name": "b", "protocol": "HTTP", "port": 80}]});
    for neighbour in [
        shared_gateway("b", "b.test"),
        route_of("b", "a", rules),
        object(V1, "ListenerSet", "a", json!({"spec": set})),
    ] {
        assert!(Arc::ptr_eq(&routes(&put(cluster, neighbour), "a.test")[0], &first));
    }
}

#[test]
fn a_route_that_would_take_too_much_memory_is_refused() {
    let cluster = &mut cluster_of_gateways("");
    put(cluster, shared_gateway("a", "a.test"));
    let mut problems_with = |rule_count, match_count, value_length| {
        let headers = json!({"set": [{"name": "a", "value": "a".repeat(value_length)}]});
        let rule = json!({
            "matches": Value::from_iter((0..match_count).map(|at| json!({"path": {"value": format!("/{at}")}}))),
            "filters": [{"type": "RequestHeaderModifier", "requestHeaderModifier": headers}],
            "backendRefs": vec![json!({"name": "a", "port": 80}); 16],
        });
        let compiled = put(cluster, route_of("a", "a", json!(vec![rule; rule_count])));
        let refusals = compiled.diagnoses().into_iter().filter(|it| it.refuses());
        Vec::from_iter(refusals.map(|it| format!("{}: {}", it.field, it.problem)))
    };
    assert_eq!(problems_with(2, 64, 4096), [""; 0]);
    assert_eq!(
        problems_with(65, 1, 1),
        ["spec.rules: it has 65 entries, and narthex takes 64, so the route is not served"]
    );
    assert_eq!(
        problems_with(1, 64, 100_000),
        [
            "spec.rules[0]: with this, the route would take more than 64 MiB, so this rule answers 500"
        ]
    );
}
