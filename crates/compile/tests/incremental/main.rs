//! After any sequence of changes, the routes equal those of a fresh compile.

#![allow(clippy::unwrap_used)]

mod f5;
mod gateway;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use clap::Parser;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use narthex_compile::{Compiled, Compiler, Kind, Object, Options, Update, manifests};
use narthex_model::{DomainContent, ObjectName, Reason};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const V1: &str = "gateway.networking.k8s.io/v1";
const F5: &str = "k8s.nginx.org/v1";
// Few names, so that objects often meet.
const NAMES: &[&str] = &["a", "b", "c"];
const NAMESPACES: &[&str] = &["default", "default", "default", "other"];
const HOSTS: &[&str] = &["", "a.test", "b.test", "*.test"];
const PATHS: &[&str] = &["/", "/x", "/x/", "/x/(.*)", "/y(", "/.well-known/acme-challenge/x"];
const ANNOTATIONS: &[(&str, &str)] = &[
    ("use-regex", "true"),
    ("rewrite-target", "/$1"),
    ("proxy-body-size", "2m"),
    ("proxy-read-timeout", "soon"),
    ("modsecurity-snippet", "SecRuleEngine On"),
    ("canary", "true"),
    ("affinity", "cookie"),
    ("load-balance", "ewma"),
    ("server-alias", "alias.test,~^x"),
    ("default-backend", "b"),
    ("custom-headers", "default/b"),
    ("auth-tls-secret", "default/b"),
    ("narthex.io/health-check-path", "/ready"),
];
const ALB_ANNOTATIONS: &[(&str, &str)] = &[
    ("group.name", "one"),
    ("group.name", "two"),
    ("group.order", "-1"),
    ("target-type", "ip"),
    ("listen-ports", r#"[{"HTTP": 80}, {"HTTPS": 443}]"#),
    ("ssl-redirect", "443"),
    ("inbound-cidrs", "10.0.0.0/8"),
    ("inbound-cidrs", "10.0.0.0/9"),
    ("conditions.a", "oops"),
];

static CERTIFICATES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let pair = |host: &&str| {
        let made = rcgen::generate_simple_self_signed([host.to_string()]).unwrap();
        json!({"tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()})
    };
    HOSTS[1..].iter().map(pair).collect()
});

#[derive(Clone, Debug)]
enum Change {
    Put(Value),
    Delete(Kind, ObjectName),
    /// A deletion that only a new list reveals.
    DeleteUnseen(Kind, ObjectName),
    Compile,
    AnswerOneFetch,
}

fn object(version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = json!(version);
    fields["kind"] = json!(kind);
    fields["metadata"]["name"] = json!(name);
    fields
}

/// An object with a random name and age.
fn of_kind(
    kind: &'static str,
    names: &'static [&'static str],
    spec: impl Strategy<Value = Value>,
) -> impl Strategy<Value = Value> {
    (select(NAMESPACES), select(names), 0..3, spec).prop_map(move |(namespace, name, age, spec)| {
        let version = match kind {
            "RouteSettings" => "narthex.io/v1alpha1",
            "VirtualServer" | "VirtualServerRoute" | "TransportServer" | "Policy" => F5,
            _ => V1,
        };
        let metadata =
            json!({"namespace": namespace, "creationTimestamp": format!("202{age}-01-01T00:00:00Z")});
        object(version, kind, name, json!({"metadata": metadata, "spec": spec}))
    })
}

fn ingress() -> impl Strategy<Value = Value> {
    let backend = || {
        let port = select(vec![json!({"number": 80}), json!({"name": "http"})]);
        (select(NAMES), port)
            .prop_map(|(name, port)| json!({"service": {"name": name, "port": port}}))
    };
    let path = (select(PATHS), select(&["Exact", "Prefix"][..]), backend()).prop_map(
        |(path, kind, backend)| json!({"path": path, "pathType": kind, "backend": backend}),
    );
    let rule = (select(HOSTS), vec(path, 0..3))
        .prop_map(|(host, paths)| json!({"host": host, "http": {"paths": paths}}));
    let tls = (subsequence(HOSTS, 0..2), select(NAMES))
        .prop_map(|(hosts, name)| json!({"hosts": hosts, "secretName": name}));
    let spec = (
        prop::option::weighted(0.2, select(NAMES)),
        vec(rule, 0..3),
        vec(tls, 0..2),
        prop::option::weighted(0.3, backend()),
    );
    let annotations = (
        subsequence(ANNOTATIONS, 0..3),
        subsequence(ALB_ANNOTATIONS, 0..5),
        prop::bool::weighted(0.4),
    );
    (select(NAMES), 0..3, annotations, spec).prop_map(|(name, age, (nginx, alb, is_alb), spec)| {
        let full = |prefix, (key, value): (&str, &'static str)| {
            (if key.contains('/') { key.to_owned() } else { format!("{prefix}.ingress.kubernetes.io/{key}") }, value)
        };
        let nginx = nginx.into_iter().map(|entry| full("nginx", entry));
        let alb = alb.into_iter().chain(is_alb.then_some(("kubernetes.io/ingress.class", "alb")));
        let annotations = nginx.chain(alb.map(|entry| full("alb", entry)));
        let fields = json!({
            "metadata": {"creationTimestamp": format!("202{age}-01-01T00:00:00Z"), "annotations": Value::from_iter(annotations), "labels": {"acme.cert-manager.io/http01-solver": "true"}},
            "spec": {"ingressClassName": spec.0, "rules": spec.1, "tls": spec.2, "defaultBackend": spec.3},
        });
        object("networking.k8s.io/v1", "Ingress", name, fields)
    })
}

fn change() -> impl Strategy<Value = Change> {
    let name = || select(NAMES);
    let class = (name(), select(&["k8s.io/ingress-nginx", "ingress.k8s.aws/alb", "other"][..]))
        .prop_map(|(name, controller)| {
            object(
                "networking.k8s.io/v1",
                "IngressClass",
                name,
                json!({"spec": {"controller": controller}}),
            )
        });
    let service = (name(), 80..82, select(&["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"][..])).prop_map(|(name, port, kind)| {
        let ports = json!([{"name": "http", "port": port, "nodePort": 30080}]);
            let spec = json!({"type": kind, "externalName": "db.test", "loadBalancerClass": "service.k8s.aws/nlb", "ports": ports});
        object("v1", "Service", name, json!({"spec": spec}))
    });
    let slice = (name(), name(), 1..4, prop::bool::weighted(0.8)).prop_map(|(name, service, host, ready)| {
        let fields = json!({
            "metadata": {"labels": {"kubernetes.io/service-name": service}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": [format!("10.0.0.{host}")], "conditions": {"ready": ready}}],
        });
        object("discovery.k8s.io/v1", "EndpointSlice", name, fields)
    });
    // Only valid ones: outlasting a broken certificate is the one thing that depends on the past.
    let secret = (name(), select(&CERTIFICATES[..]))
        .prop_map(|(name, data)| object("v1", "Secret", name, json!({"stringData": data})));
    let config = (name(), "[1-3][km!]").prop_map(|(name, size)| {
        object("v1", "ConfigMap", name, json!({"data": {"proxy-body-size": size}}))
    });
    let node = (name(), 1..4).prop_map(|(name, host)| {
let status = json!({"addresses": [{"type": "InternalIP", "address": format!("10.1.0.{host}")}], "conditions": [{"type": "Ready", "status": "True"}]});
object("v1", "Node", name, json!({"status": status}))
});
    let target = || {
        let kinds = Kind::ALL.into_iter().filter(|kind| kind.of_custom_resource().is_none());
        (select(Vec::from_iter(kinds)), name()).prop_map(|(kind, name)| key(kind, "default", name))
    };
    prop_oneof![
        4 => ingress().prop_map(Change::Put),
        8 => prop_oneof![class, service, slice, secret, config, node].prop_map(Change::Put),
        3 => target().prop_map(|(kind, name)| Change::Delete(kind, name)),
        1 => target().prop_map(|(kind, name)| Change::DeleteUnseen(kind, name)),
        8 => Just(Change::Compile),
        3 => Just(Change::AnswerOneFetch),
    ]
}

fn key(kind: Kind, namespace: &str, name: &str) -> (Kind, ObjectName) {
    (kind, ObjectName::new(if kind.info().is_namespaced { namespace } else { "" }, name))
}

fn compiler() -> Compiler {
    let flags = "narthex --watch-ingress-without-class --configmap=default/a --lb-address-pool=10.9.0.0/29 \
                 --default-backend-service=default/a --default-ssl-certificate=default/a";
    Compiler::new(Options::parse_from(flags.split_whitespace()))
}

/// Plays the API server and the controller: of Secrets and ConfigMaps it shows only the metadata.
struct Cluster {
    objects: BTreeMap<(Kind, ObjectName), (Object, usize)>,
    compiler: Compiler,
    latest: Option<Compiled>,
}

impl Cluster {
    fn new() -> Self {
        Self { objects: BTreeMap::new(), compiler: compiler(), latest: None }
    }

    fn apply(&mut self, change: Change, version: usize) {
        match change {
            Change::Put(value) => {
                let stored =
                    (manifests::parse(value.to_string().as_bytes()).unwrap().remove(0), version);
                self.compiler.apply(Update::Put(as_watched(&stored)));
                self.objects.insert((stored.0.kind(), stored.0.name.clone()), stored);
            }
            Change::Delete(kind, name) => {
                self.objects.remove(&(kind, name.clone()));
                self.compiler.apply(Update::Delete(kind, name));
            }
            Change::DeleteUnseen(kind, name) => {
                self.objects.remove(&(kind, name));
                let left = self.objects.values().filter(|(object, _)| object.kind() == kind);
                self.compiler.apply(Update::List(kind, None, left.map(as_watched).collect()));
            }
            Change::Compile => self.latest = self.compiler.compile().or(self.latest.take()),
            Change::AnswerOneFetch => {
                if let Some(wanted) = self.compiler.wanted().pop_first() {
                    let found = self.objects.get(&(wanted.kind, wanted.name.clone()));
                    self.compiler
                        .apply(Update::Fetched(wanted, found.map(|(object, _)| object.clone())));
                }
            }
        }
    }

    fn compile_afresh(&self, mut compiler: Compiler) -> Compiled {
        for (object, _) in self.objects.values().rev() {
            compiler.apply(Update::Put(object.clone()));
        }
        compiler.compile().unwrap()
    }

    fn settle(&mut self) -> Compiled {
        self.apply(Change::Compile, 0);
        while !self.compiler.wanted().is_empty() {
            self.apply(Change::AnswerOneFetch, 0);
            self.apply(Change::Compile, 0);
        }
        self.latest.clone().unwrap()
    }
}

fn as_watched((object, version): &(Object, usize)) -> Object {
    let metadata = ObjectMeta {
        namespace: Some(object.name.namespace().into()),
        name: Some(object.name.name().into()),
        resource_version: Some(version.to_string()),
        ..ObjectMeta::default()
    };
    match object.kind() {
        kind @ (Kind::Secret | Kind::ConfigMap) => Object::unfetched(kind, &metadata),
        _ => object.clone(),
    }
}

fn everything(compiled: &Compiled) -> String {
    let snapshot = compiled.snapshot.as_ref().unwrap();
    let hosts = snapshot.listeners.values().next().unwrap().hosts.sorted();
    let backends: BTreeMap<_, _> = snapshot.backends.iter().collect();
    let served = NAMES.iter().map(|name| compiled.serves(&ObjectName::new("default", name)));
    let listener = snapshot.listeners.values().next().unwrap();
    let balancers = snapshot.listeners.iter().filter(|(bind, _)| bind.address.is_some());
    let balancers = Vec::from_iter(
        balancers.map(|(_, it)| (it.hosts.sorted(), &it.stream, &it.settings, &it.clients)),
    );
    let aliased = ["alias.test", "x.y"].map(|name| &listener.hosts.find(name).name);
    format!(
        "{:?}",
        (
            &snapshot.settings,
            aliased,
            hosts,
            backends,
            balancers,
            compiled.load_balancers(),
            BTreeMap::from_iter(&snapshot.checks),
            compiled.diagnoses(),
            Vec::from_iter(served),
            Vec::from_iter(compiled.statuses(&compiled.open_ports(&[]))),
        )
    )
}

/// A line for each part, so that a failure shows which differs.
fn lines(compiled: &Compiled) -> Vec<String> {
    let mut lines = Vec::new();
    for (bind, listener) in &compiled.snapshot.as_ref().unwrap().listeners {
        lines
            .push(format!("{bind} {} {:?} {:?}", listener.tls, listener.stream, listener.settings));
        lines.push(format!("{:?}", listener.hosts.sorted()));
        for (hostname, domain) in listener.domains.sorted() {
            let content = match &domain.content {
                DomainContent::Http(rules) => format!("{:?}", rules.sorted()),
                DomainContent::Tls { decrypts, streams } => {
                    format!("{decrypts} {:?}", streams.sorted())
                }
                DomainContent::Closed(withheld) => {
                    let hostnames = withheld.iter().flat_map(|rules| rules.sorted());
                    let sizes = hostnames.map(|(name, rules)| (name, rules.iter().count()));
                    format!("closed {:?}", Vec::from_iter(sizes))
                }
            };
            lines.push(format!(
                "{hostname:?} {:?} {:?} {content}",
                domain.certificates, domain.clients
            ));
        }
    }
    lines.extend(compiled.custom_statuses.iter().map(|status| format!("{status:?}")));
    lines.extend(compiled.diagnoses().iter().map(ToString::to_string));
    lines.extend([compiled.fingerprint().to_string(), everything(compiled)]);
    lines
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_history_gives_the_routes_of_a_fresh_compile(changes in vec(change(), 1..80)) {
        let mut cluster = Cluster::new();
        for (version, change) in changes.into_iter().enumerate() {
            cluster.apply(change, version);
        }
        prop_assert_eq!(everything(&cluster.settle()), everything(&cluster.compile_afresh(compiler())));
    }
}

#[test]
fn a_change_rebuilds_only_what_it_touches() {
    let site = |name: &str, size: &str| {
        let paths = json!([{"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "b", "port": {"number": 80}}}}]);
        let fields = json!({
            "metadata": {"annotations": {"nginx.ingress.kubernetes.io/proxy-body-size": size}},
            "spec": {"rules": [{"host": name, "http": {"paths": paths}}]},
        });
        object("networking.k8s.io/v1", "Ingress", name, fields)
    };
    let mut cluster = Cluster::new();
    // The results are kept, so that no later route can get the address of an earlier one.
    let mut routes_after = |value| {
        cluster.apply(Change::Put(value), 0);
        let compiled = cluster.settle();
        let hosts = &compiled.snapshot.as_ref().unwrap().listeners.values().next().unwrap().hosts;
        ["a", "b"].map(|host| hosts.find(host).rules.iter().next().unwrap().route.clone())
    };
    let same = |old: &[Arc<_>; 2], new: &[Arc<_>; 2]| [0, 1].map(|n| Arc::ptr_eq(&old[n], &new[n]));
    routes_after(site("a", "1m"));
    let start = routes_after(site("b", "1m"));
    let service = object("v1", "Service", "b", json!({"spec": {"ports": [{"port": 80}]}}));
    assert_eq!(same(&start, &routes_after(service)), [true, true]);
    assert_eq!(same(&start, &routes_after(site("a", "1m"))), [true, true]);
    assert_eq!(same(&start, &routes_after(site("b", "2m"))), [true, false]);
}

fn put(cluster: &mut Cluster, value: Value) -> Compiled {
    static VERSION: AtomicUsize = AtomicUsize::new(0);
    cluster.apply(Change::Put(value), VERSION.fetch_add(1, Ordering::Relaxed));
    cluster.settle()
}

fn ingress_of_class(name: &str, class: &str, annotations: Value) -> Value {
    let backend = json!({"service": {"name": "b", "port": {"number": 80}}});
    let mut fields =
        json!({"metadata": {"annotations": annotations}, "spec": {"defaultBackend": backend}});
    fields["metadata"]["annotations"]["kubernetes.io/ingress.class"] = json!(class);
    object("networking.k8s.io/v1", "Ingress", name, fields)
}

fn settings(data: Value) -> Value {
    object("v1", "ConfigMap", "a", json!({"data": data}))
}

fn binds(compiled: &Compiled) -> Vec<String> {
    compiled.snapshot.iter().flat_map(|it| it.listeners.keys()).map(ToString::to_string).collect()
}

fn cluster_with(flags: &str) -> Cluster {
    let flags = format!("narthex --configmap=default/a {flags}");
    Cluster {
        compiler: Compiler::new(Options::parse_from(flags.split_whitespace())),
        ..Cluster::new()
    }
}

#[test]
fn unusable_settings_close_only_nginxs_ports() {
    let broken = || settings(json!({"block-cidrs": "nonsense", "worker-processes": "3"}));
    let alone = put(&mut cluster_with(""), broken());
    assert!(alone.snapshot.is_none() && !alone.is_ready());

    let cluster = &mut cluster_with("--lb-address-pool=10.9.0.1/32");
    put(cluster, broken());
    let compiled = put(cluster, ingress_of_class("a", "alb", json!({})));
    assert_eq!(binds(&compiled), ["10.9.0.1:80"]);
    assert!(compiled.is_ready());
    assert_eq!(compiled.snapshot.unwrap().settings.workers, 3.try_into().ok());

    let secret = object("v1", "Secret", "c", json!({"stringData": {"auth": "ann:{PLAIN}x"}}));
    put(cluster, secret);
    let guard = json!({"nginx.ingress.kubernetes.io/auth-type": "basic", "nginx.ingress.kubernetes.io/auth-secret": "c"});
    let guarded = ingress_of_class("b", "nginx", guard);
    let object = manifests::parse(guarded.to_string().as_bytes()).unwrap().remove(0);
    assert_eq!(cluster.compiler.admit(&object).denials.len(), 1);
    let compiled = put(cluster, guarded);
    assert_eq!(binds(&compiled), ["10.9.0.1:80"]);
    assert!(!compiled.is_ready());

    // The ports stay closed while the Ingress awaits its Secret.
    cluster.apply(Change::Put(settings(json!({}))), usize::MAX);
    cluster.apply(Change::AnswerOneFetch, 0);
    cluster.apply(Change::Compile, 0);
    assert!(!cluster.latest.as_ref().unwrap().has_unusable_settings);
    assert_eq!(binds(cluster.latest.as_ref().unwrap()), ["10.9.0.1:80"]);
    let compiled = cluster.settle();
    assert_eq!(binds(&compiled), ["port 80", "port 443", "10.9.0.1:80"]);
    assert!(compiled.is_ready());

    let compiled = put(cluster, broken());
    assert!(compiled.is_ready() && compiled.has_unusable_settings);
    assert_eq!(compiled.snapshot.unwrap().settings.workers, None);
}

#[test]
fn of_two_that_ask_for_one_port_the_loser_is_told_and_gets_no_status() {
    let cluster = &mut cluster_with("--lb-address-pool=10.9.0.1/32");
    let losers = |compiled: &Compiled| {
        let all =
            compiled.diagnoses().into_iter().filter(|it| it.reason == Reason::PortUnavailable);
        Vec::from_iter(all.map(|it| format!("{}: {}", it.subject, it.problem)))
    };
    let statuses = |compiled: &Compiled| compiled.statuses(&compiled.open_ports(&[])).count();
    put(cluster, ingress_of_class("b", "alb", json!({})));
    let compiled = put(cluster, settings(json!({"bind-address": "10.9.0.1"})));
    assert_eq!(
        losers(&compiled),
        [
            "Ingress default/b: 10.9.0.1:80 is already that of the controller, at --http-port, so this is not served there"
        ]
    );
    assert_eq!(statuses(&compiled), 0);

    let compiled = put(cluster, settings(json!({})));
    assert_eq!(losers(&compiled), [""; 0]);
    assert_eq!(statuses(&compiled), 1);
    assert_eq!(compiled.statuses(&BTreeSet::new()).count(), 0);
}
