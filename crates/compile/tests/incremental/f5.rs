//! The same for F5's objects, among ingress-nginx's Ingresses that have the same hosts.

use super::*;

const FLAGS: &str = "--watch-ingress-without-class --serve-f5 --nginx-configmaps=default/b \
                     --global-configuration=default/a --enable-tls-passthrough --enable-snippets";
const F5_ANNOTATIONS: &[(&str, &str)] = &[
    ("basic-auth-secret", "a"),
    ("hsts", "maybe"),
    ("listen-ports", "80,8080"),
    ("location-snippets", "add_header X-A $service;"),
    ("mergeable-ingress-type", "master"),
    ("mergeable-ingress-type", "minion"),
    ("path-regex", "case_sensitive"),
    ("policies", "a,other/b"),
];

fn class(controller: &str) -> Value {
    object(
        "networking.k8s.io/v1",
        "IngressClass",
        "f5",
        json!({"spec": {"controller": controller}}),
    )
}

fn own_ingress() -> impl Strategy<Value = Value> {
    let parts = (ingress(), subsequence(F5_ANNOTATIONS, 0..4), prop::bool::weighted(0.2));
    parts.prop_map(|(mut ingress, annotations, is_solver)| {
        let named = annotations.into_iter().map(|(key, text)| (format!("nginx.org/{key}"), text));
        ingress["metadata"]["annotations"] = Value::from_iter(named);
        ingress["spec"]["ingressClassName"] = json!("f5");
        if !is_solver {
            ingress["metadata"]["labels"] = Value::Null;
        }
        ingress
    })
}

fn server(routes_key: &'static str) -> impl Strategy<Value = Value> {
    let route =
        (select(&PATHS[..3]), select(NAMES), 0..4).prop_map(|(path, name, form)| match form {
            0 => json!({"path": path, "route": name}),
            1 => json!({"path": path, "action": {"pass": "a"}, "policies": [{"name": name}]}),
            _ => json!({"path": path, "action": {"pass": "a"}}),
        });
    let listener = prop::option::weighted(0.2, Just(json!({"http": "web"})));
    let parts = (select(&HOSTS[1..3]), select(NAMES), vec(route, 0..3), listener);
    parts.prop_map(move |(host, name, routes, listener)| {
        let upstreams = json!([{"name": "a", "service": name, "port": 80}]);
        json!({"host": host, "tls": {"secret": name}, "listener": listener, "upstreams": upstreams, routes_key: routes})
    })
}

fn f5_change() -> impl Strategy<Value = Change> {
    let listener = select(vec![
        (json!({"name": "db", "protocol": "TCP"}), ""),
        (json!({"name": "tls-passthrough", "protocol": "TLS_PASSTHROUGH"}), "a.test"),
    ]);
    let transport = (listener, select(NAMES)).prop_map(|((listener, host), name)| {
        let upstreams = json!([{"name": "a", "service": name, "port": 80}]);
        json!({"listener": listener, "host": host, "upstreams": upstreams, "action": {"pass": "a"}})
    });
    let policy = select(vec![
        json!({"accessControl": {"allow": ["10.0.0.0/8"]}}),
        json!({"accessControl": {"deny": ["nobody"]}}),
        json!({"externalAuth": {"authServiceName": "a"}}),
        json!({"ingressMTLS": {"clientCertSecret": "a"}}),
    ]);
    let ports = select(&[8080, 8081][..]).prop_map(|port| {
        let listeners = json!([{"name": "db", "port": port, "protocol": "TCP"}, {"name": "web", "port": 8081, "protocol": "HTTP"}]);
        object(F5, "GlobalConfiguration", "a", json!({"spec": {"listeners": listeners}}))
    });
    let others = select(vec![
        class("nginx.org/ingress-controller"),
        class("nginx.org/ingress-controller"),
        class("k8s.io/ingress-nginx"),
        object("v1", "ConfigMap", "b", json!({"data": {"hsts": "true", "http2": "true"}})),
    ]);
    let put = prop_oneof![
        6 => own_ingress(),
        4 => of_kind("VirtualServer", NAMES, server("routes")),
        3 => of_kind("VirtualServerRoute", NAMES, server("subroutes")),
        2 => of_kind("TransportServer", NAMES, transport),
        3 => of_kind("Policy", NAMES, policy),
        1 => ports,
        1 => others,
    ];
    let target = || {
        let kinds = Kind::ALL.into_iter().filter(|kind| kind.of_f5().is_some());
        (select(Vec::from_iter(kinds)), select(NAMES))
            .prop_map(|(kind, name)| key(kind, "default", name))
    };
    prop_oneof![
        12 => put.prop_map(Change::Put),
        3 => target().prop_map(|(kind, name)| Change::Delete(kind, name)),
        1 => target().prop_map(|(kind, name)| Change::DeleteUnseen(kind, name)),
        12 => change(),
        5 => Just(Change::Compile),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 250,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_history_gives_the_hosts_and_statuses_of_a_fresh_compile(changes in vec(f5_change(), 1..100)) {
        let mut cluster = cluster_with(FLAGS);
        cluster.apply(Change::Put(class("nginx.org/ingress-controller")), usize::MAX);
        for (version, change) in changes.into_iter().enumerate() {
            cluster.apply(change, version);
        }
        let settled = lines(&cluster.settle());
        let fresh = lines(&cluster.compile_afresh(cluster_with(FLAGS).compiler));
        for (settled, fresh) in settled.iter().zip(&fresh) {
            prop_assert_eq!(settled, fresh);
        }
        prop_assert_eq!(settled.len(), fresh.len());
    }
}
