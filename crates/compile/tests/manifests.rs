//! Files as people save them.

#![allow(clippy::unwrap_used)]

use narthex_compile::{Compiler, Options, Update, manifests};

const INGRESS: &str = "\
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
  annotations:
    kubernetes.io/ingress.class: nginx
    nginx.ingress.kubernetes.io/use-regex: 'true'
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /é, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
";

fn routes(bytes: &[u8]) -> String {
    let mut compiler = Compiler::new(Options::default());
    for object in manifests::parse(bytes).unwrap() {
        compiler.apply(Update::Put(object));
    }
    let compiled = compiler.compile().unwrap();
    assert_eq!(compiled.served_count(), 1);
    let routes = format!(
        "{:?}",
        compiled.snapshot.unwrap().listeners.values().next().unwrap().hosts.sorted()
    );
    // A route's ID is a hash of how its Ingress is spelt.
    routes.split(" id: ").map(|part| part.trim_start_matches(char::is_numeric)).collect()
}

fn error(text: &str) -> String {
    manifests::parse(text.as_bytes()).err().unwrap().to_string()
}

#[test]
fn the_way_a_file_is_saved_makes_no_difference() {
    let indented = INGRESS.trim_end().replace('\n', "\n  ");
    let as_json = serde_saphyr::from_str::<serde_json::Value>(INGRESS).unwrap();
    let clean = routes(INGRESS.as_bytes());
    for variant in [
        INGRESS.replace('\n', "\r\n"),
        format!("\u{feff}{INGRESS}"),
        format!("# Source: chart\n---\n---\n# empty\n---\n{INGRESS}...\n---\n"),
        format!("apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\n---\n{INGRESS}"),
        format!("apiVersion: v1\nkind: List\nitems:\n- {indented}\n"),
        format!("{INGRESS}status: {{loadBalancer: {{}}}}\n")
            .replace("  name: site", "  name: site\n  labels:\n  creationTimestamp: null"),
        INGRESS.replace("a.test", "A.Test").replace("'true'", "\"True\""),
        INGRESS.replace("name: site", "name: &name site\n  labels: {app: *name}"),
        serde_json::to_string_pretty(&as_json).unwrap().replace("  ", "\t"),
    ] {
        assert_eq!(routes(variant.as_bytes()), clean, "{variant}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{INGRESS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(routes(&utf16), clean);
}

#[test]
fn a_key_without_a_value_is_an_empty_text() {
    let with = |value: &str| {
        let ingress = INGRESS.replace(
            "  annotations:\n",
            "  labels:\n    team:?\n  annotations:\n    nginx.ingress.kubernetes.io/rewrite-target:?\n",
        );
        let others = [
            "kind: ConfigMap\ndata:\n  a:?\nbinaryData:\n  b:?",
            "kind: Secret\ndata:\n  a:?\nstringData:\n  b:?",
            "kind: Service\nspec:\n  selector:\n    a:?",
        ];
        let others =
            others.map(|body| format!("---\napiVersion: v1\nmetadata: {{name: a}}\n{body}\n"));
        routes((ingress + &others.concat()).replace('?', value).as_bytes())
    };
    for absent in ["", " null", " ~"] {
        assert_eq!(with(absent), with(" ''"));
    }
}

#[test]
fn mistakes_name_their_line() {
    let second = |text: String| error(&format!("---\n# empty\n---\n{INGRESS}---\n{text}"));
    assert_eq!(
        second(INGRESS.replace("'true'", "true")),
        "24: Ingress site: metadata.annotations.nginx.ingress.kubernetes.io/use-regex: \
         invalid type: boolean `true`, expected a string. Put the value in quotes"
    );
    assert!(
        second(INGRESS.replace("annotations", "anotations"))
            .starts_with("22: Ingress site: there is no field metadata.anotations")
    );
    assert!(
        error(&INGRESS.replace("  name: site\n", "")).starts_with("3: this Ingress has no name")
    );
    assert!(
        error(&INGRESS.replace("k8s.io/v1", "k8s.io/v1beta1"))
            .starts_with("1: Kubernetes 1.22 removed")
    );
    for kind in ["kind: ingress", "kind: Ingress.", "kind: Ｉngress"] {
        assert!(error(&INGRESS.replace("kind: Ingress", kind)).starts_with("2: "));
    }
    assert!(error(&INGRESS.replace("k8s.io/v1", "k8s.io/v2")).starts_with("1: "));
    assert!(error(&INGRESS.replace("  rules:", "\trules:")).starts_with("9: "));
    assert!(
        error(&INGRESS.replace("Prefix", "exact"))
            .starts_with("13: Ingress site: pathType \"exact\"")
    );
    assert!(error(&INGRESS.replace("/é", "é")).ends_with("Begin it with a slash"));
    assert!(error("just text").starts_with("1: this is no Kubernetes object"));
}

#[test]
fn an_alias_bomb_and_deep_nesting_are_refused() {
    let levels =
        (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(",")));
    assert!(
        manifests::parse(format!("l0: &l0 x\n{}", levels.collect::<String>()).as_bytes()).is_err()
    );
    assert!(manifests::parse("[".repeat(100_000).as_bytes()).is_err());
}
