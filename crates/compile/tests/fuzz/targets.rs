//! What `fuzz/` feeds with libFuzzer's inputs, and the test beside this with a few of its own.

use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::networking::v1::{Ingress, IngressClass};
use narthex_compile::manifests::{Entry, Manifest};
use narthex_compile::{Compiled, Compiler, Options, Update, manifests, reference};
use narthex_model::explain::{Audience, Outcome, explain};
use narthex_model::{Connection, Request};
use serde_json::{from_value, json};

const NGINX: &str = "nginx.ingress.kubernetes.io";
const ALB: &str = "alb.ingress.kubernetes.io";
const F5: &str = "nginx.org";
/// It stands for a prefix beside the keys of F5's ConfigMap.
const F5_SETTING: &str = "F5's ConfigMap";
const SNIPPETS: [&str; 5] =
    ["http-snippet", "server-snippet", "configuration-snippet", "auth-snippet", "stream-snippet"];

static OPTIONS: LazyLock<Options> = LazyLock::new(|| Options {
    configmap: "edge/settings".parse().ok(),
    watch_ingress_without_class: true,
    serve_alb: true,
    serve_f5: true,
    nginx_configmaps: "edge/f5".parse().ok(),
    global_configuration: "default/ports".parse().ok(),
    enable_snippets: true,
    ..Options::default()
});

/// Every annotation and setting, by its prefix and its name.
pub static KEYS: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let f5 = reference::f5();
    let section = |title: &str| {
        f5.split("## ").find(|it| it.starts_with(&format!("{title}\n"))).unwrap().to_owned()
    };
    let pages = [
        (NGINX, reference::annotations()),
        ("", reference::config_map()),
        (ALB, reference::alb()),
        (F5, section("Annotations")),
        ("nginx.com", section("Annotations of NGINX Plus")),
        (F5_SETTING, section("ConfigMap keys")),
    ];
    let names = |page: &str| {
        Vec::from_iter(page.lines().filter_map(|line| {
            Some(line.strip_prefix("| `")?.split('`').next()?.replace('*', "web"))
        }))
    };
    pages
        .into_iter()
        .flat_map(|(prefix, page)| names(&page).into_iter().map(move |name| (prefix, name)))
        .collect()
});

static GUARDED: LazyLock<Compiled> = LazyLock::new(|| {
    let objects = manifests::parse(include_bytes!("guarded.yaml")).unwrap();
    compile(objects)
});

/// Any text as a kind of snippet. Unusable settings must be explained.
pub fn snippets(input: &[u8]) {
    let [kind, text @ ..] = input else { return };
    let key = SNIPPETS[usize::from(*kind) % SNIPPETS.len()];
    let text = String::from_utf8_lossy(text);
    let prefix = if key == "http-snippet" { "" } else { NGINX };
    let compiled = with(&[(NGINX, "auth-url", "http://auth.test/"), (prefix, key, &text)]);
    assert!(
        compiled.snapshot.is_some()
            || compiled.diagnoses().iter().any(|found| found.position.is_some())
    );
}

/// Any text as any annotation or setting.
pub fn values(input: &[u8]) {
    let [high, low, text @ ..] = input else { return };
    let (prefix, key) = &KEYS[usize::from(u16::from_be_bytes([*high, *low])) % KEYS.len()];
    let compiled = with(&[(prefix, key, &String::from_utf8_lossy(text))]);
    assert!(compiled.snapshot.is_some() || !compiled.diagnoses().is_empty());
}

/// Any file. Each mistake is marked within its line.
pub fn files(input: &[u8]) {
    let mut objects = Vec::new();
    for entry in Manifest::new(input).entries() {
        match entry {
            Entry::Object(_, object) | Entry::Outdated { object, .. } => objects.push(object),
            Entry::Mistake(mistake) | Entry::Foreign(mistake) => {
                assert!(
                    mistake.excerpt.text.is_none_or(|(line, marked)| line.get(marked).is_some())
                );
            }
            Entry::Other(..) => {}
        }
    }
    compile(objects);
}

/// Any target and headers, one to a line. None gets the outsider to the Service `secret`.
pub fn requests(input: &[u8]) {
    let mut lines = input.split(|&byte| byte == b'\n');
    let mut request =
        Request { target: lines.next().unwrap_or_default().into(), ..Request::default() };
    let names = [
        "host",
        "authorization",
        "cookie",
        "x-forwarded-for",
        "accept-encoding",
        "origin",
        "traceparent",
    ];
    for (name, value) in names.into_iter().zip(lines) {
        request.headers.append(name, value);
    }
    let address = ([203, 0, 113, 1], 80).into();
    let connection =
        Connection { peer: address, local: address, is_udp: false, proxied: None, tls: None };
    let snapshot = GUARDED.snapshot.as_ref().unwrap();
    for listener in snapshot.listeners.values().filter(|listener| !listener.tls) {
        let explained = explain(
            snapshot,
            listener,
            &connection,
            request.clone(),
            &[],
            UNIX_EPOCH,
            Audience::Author,
        )
        .unwrap();
        assert!(
            !matches!(explained.outcome, Outcome::Forward { backend, .. } if format!("{backend:?}").contains("secret"))
        );
    }
}

/// A key without a prefix is a setting.
fn with(entries: &[(&str, &str, &str)]) -> Compiled {
    let mut data =
        json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"});
    let mut of_f5 = json!({});
    let mut annotations = json!({});
    let mut backend = json!({"name": "web", "port": {"number": 80}});
    for &(prefix, key, text) in entries {
        match prefix {
            "" => data[key] = json!(text),
            F5_SETTING => of_f5[key] = json!(text),
            _ => annotations[format!("{prefix}/{key}")] = json!(text),
        }
        if prefix == ALB {
            annotations["kubernetes.io/ingress.class"] = json!("alb");
        }
        if [F5, F5_SETTING, "nginx.com"].contains(&prefix) {
            annotations["kubernetes.io/ingress.class"] = json!("f5");
        }
        if key == "actions.web" {
            backend["port"] = json!({"name": "use-annotation"});
        }
    }
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": {"service": backend}}]);
    let objects = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "edge", "name": "settings"}, "data": data},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "edge", "name": "f5"}, "data": of_f5},
        {
            "apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "f5"},
            "spec": {"controller": "nginx.org/ingress-controller"},
        },
        {
            "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"namespace": "shop", "name": "main", "annotations": annotations},
            "spec": {"rules": [{"host": "shop.test", "http": {"paths": paths}}]},
        },
    ]);
    let item = |index: usize| objects[index].clone();
    compile(vec![
        from_value::<ConfigMap>(item(0)).unwrap().into(),
        from_value::<ConfigMap>(item(1)).unwrap().into(),
        from_value::<IngressClass>(item(2)).unwrap().into(),
        from_value::<Ingress>(item(3)).unwrap().into(),
    ])
}

fn compile(objects: Vec<narthex_compile::Object>) -> Compiled {
    let mut compiler = Compiler::new(OPTIONS.clone());
    for object in objects {
        compiler.apply(Update::Put(object));
    }
    let compiled = compiler.compile().unwrap();
    assert!(
        compiled
            .diagnoses()
            .iter()
            .all(|found| found.reason != narthex_model::Reason::InternalError)
    );
    compiled
}
