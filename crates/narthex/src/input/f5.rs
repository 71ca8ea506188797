//! Tells whether manifests are for F5's NGINX Ingress Controller, and how that is set up.

use narthex_compile::{Kind, Object, Options, Vocabulary};
use narthex_model::ObjectName;
use serde_json::Value;

/// What its static manifests and its chart call the ConfigMap.
const USUAL_CONFIG_MAPS: [&str; 2] = ["nginx-config", "nginx-ingress"];

/// The arguments of a workload that runs it, without their dashes.
pub(super) struct F5Flags(Vec<String>);

impl F5Flags {
    pub(super) fn of(workload: &Value) -> Option<Self> {
        let namespace = workload["metadata"]["namespace"].as_str().unwrap_or("default");
        let containers = workload["spec"]["template"]["spec"]["containers"].as_array()?;
        let is_f5s = |container: &&Value| {
            let image = container["image"].as_str().unwrap_or_default();
            let name = image.rsplit('/').next().and_then(|last| last.split([':', '@']).next());
            matches!(name, Some("nginx-ingress" | "nginx-plus-ingress"))
        };
        let words =
            containers.iter().find(is_f5s)?["args"].as_array()?.iter().filter_map(Value::as_str);
        let plain =
            |word: &str| word.trim_start_matches('-').replace("$(POD_NAMESPACE)", namespace);
        Some(Self(words.map(plain).collect()))
    }

    fn object(&self, name: &str) -> Option<ObjectName> {
        self.0.iter().find_map(|flag| flag.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
    }

    fn is_on(&self, name: &str) -> bool {
        self.0.iter().any(|flag| matches!(flag.strip_prefix(name), Some("" | "=true")))
    }
}

/// Has `options` serve F5's objects too. Without `--serve-f5`, they go by its own flags, if those are
/// at hand. `objects` are those of files.
pub(super) fn include(options: &mut Options, flags: Option<&F5Flags>, objects: &[Object]) {
    if !std::mem::replace(&mut options.serve_f5, true) {
        let only_uses = |own: Vocabulary, other| {
            objects.iter().any(|it| own.is_only_one_of(it, other, options))
        };
        let has_signs = flags.is_some()
            || objects.iter().any(|object| object.kind().of_f5().is_some())
            || only_uses(Vocabulary::F5, Vocabulary::IngressNginx);
        options.doubts_f5 = !has_signs || only_uses(Vocabulary::IngressNginx, Vocabulary::F5);
        // Whoever wrote such a thing had it allowed.
        let is_on = |name| flags.is_none_or(|flags| flags.is_on(name));
        options.enable_snippets |= is_on("enable-snippets");
        options.enable_tls_passthrough |= is_on("enable-tls-passthrough");
    }
    for (option, name) in [
        (&mut options.nginx_configmaps, "nginx-configmaps"),
        (&mut options.global_configuration, "global-configuration"),
        (&mut options.wildcard_tls_secret, "wildcard-tls-secret"),
    ] {
        *option = option.take().or_else(|| flags?.object(name));
    }
    if options.nginx_configmaps.is_none() && !options.doubts_f5 {
        let is_usual = |it: &&Object| {
            it.kind() == Kind::ConfigMap && USUAL_CONFIG_MAPS.contains(&it.name.name())
        };
        options.nginx_configmaps = objects.iter().find(is_usual).map(|it| it.name.clone());
    }
}
