//! Stand-ins for the Secrets and ConfigMaps that are out of sight.
//!
//! Without its Secret an Ingress refuses all requests, which is not what it does in its cluster.

use std::collections::BTreeSet;

use narthex_compile::{Update, manifests};
use narthex_model::{ObjectKind, ObjectRef};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::input::CompiledInput;

/// Compiles the input anew with them, and gives what they stand for.
pub(super) fn add(
    input: &mut CompiledInput,
    is_partial: bool,
    may_read_secrets: bool,
) -> anyhow::Result<Vec<ObjectRef>> {
    let absent = input.compiler.absent();
    let mut objects = Vec::new();
    if is_partial || !may_read_secrets {
        let key = KeyPair::generate()?;
        for (name, hosts) in absent.secrets {
            objects.push((ObjectKind::SECRET.named(name), secret(hosts, &key)?));
        }
    }
    if is_partial {
        let config_maps = absent.config_maps.into_iter();
        objects.extend(config_maps.map(|name| (ObjectKind::CONFIG_MAP.named(name), json!({}))));
    }
    for (ObjectRef { kind, name }, fields) in &mut objects {
        fields["apiVersion"] = json!(kind.api_version());
        fields["kind"] = json!(kind.kind);
        fields["metadata"] = json!({"namespace": name.namespace(), "name": name.name()});
        // A name that no object can have stays absent.
        for object in manifests::parse(fields.to_string().as_bytes()).unwrap_or_default() {
            input.compiler.apply(Update::Put(object));
        }
    }
    if let Some(compiled) = input.compiler.compile() {
        input.compiled = compiled;
    }
    Ok(objects.into_iter().map(|(object, _)| object).collect())
}

/// It does for a certificate, for authorities and for users.
fn secret(hosts: BTreeSet<String>, key: &KeyPair) -> anyhow::Result<Value> {
    let hosts = Vec::from_iter(hosts.into_iter().filter(|host| host.is_ascii()));
    let mut parameters = CertificateParams::new(hosts)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = parameters.self_signed(key)?.pem();
    Ok(json!({"stringData": {
        "tls.crt": certificate,
        "tls.key": key.serialize_pem(),
        "ca.crt": certificate,
        "auth": "user:hash",
    }}))
}
