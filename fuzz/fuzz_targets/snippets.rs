//! Any text, as each kind of snippet: compiling must not panic, and must explain a refusal.

#![no_main]

use k8s_openapi::api::{core::v1::ConfigMap, networking::v1::Ingress};
use libfuzzer_sys::fuzz_target;
use narthex_compile::{Compiler, Options, Update};
use serde_json::{from_value, json};

const PREFIX: &str = "nginx.ingress.kubernetes.io";
const KEYS: [&str; 4] = ["http-snippet", "server-snippet", "configuration-snippet", "auth-snippet"];

thread_local! {
    static OPTIONS: Options = Options {
        configmap: "edge/settings".parse().ok(),
        watch_ingress_without_class: true,
        ..Options::default()
    };
}

fuzz_target!(|input: (u8, &str)| {
    let (key, text) = (KEYS[usize::from(input.0) % KEYS.len()], input.1);
    let mut data =
        json!({"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"});
    let mut annotations = json!({format!("{PREFIX}/auth-url"): "http://auth.test/"});
    match key {
        "http-snippet" => data[key] = json!(text),
        _ => annotations[format!("{PREFIX}/{key}")] = json!(text),
    }
    let settings = json!({"metadata": {"namespace": "edge", "name": "settings"}, "data": data});
    let ingress = json!({
        "metadata": {"namespace": "shop", "name": "main", "annotations": annotations},
        "spec": {"rules": [{"host": "shop.test"}]},
    });

    let mut compiler = Compiler::new(OPTIONS.with(Options::clone));
    compiler.apply(Update::Put(from_value::<ConfigMap>(settings).unwrap().into()));
    compiler.apply(Update::Put(from_value::<Ingress>(ingress).unwrap().into()));
    let compiled = compiler.compile().unwrap();
    let is_explained = compiled.diagnoses().iter().any(|found| found.problem.starts_with("line "));
    assert!(compiled.snapshot.is_some() || is_explained);
});
