//! What narthex serves before a conversion is applied, and once its Ingresses are deleted.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use narthex_compile::conversion::Conversion;
use narthex_compile::{Kind, Object, Update, manifests};
use narthex_model::{ListenerOwner, ObjectKind, Snapshot};
use serde_json::{Value, json};

use crate::input::CompiledInput;

/// The YAML reader bounds what one text may hold.
const DOCUMENTS_AT_ONCE: usize = 1000;

pub(super) struct Forms {
    pub(super) before: Snapshot,
    pub(super) after: Snapshot,
}

impl Forms {
    /// The second is read from the very text that is printed.
    pub(super) fn of(
        input: &mut CompiledInput,
        conversion: &Conversion,
        class: &str,
    ) -> anyhow::Result<Self> {
        let before = input.compiled.snapshot.clone().context("nothing is served")?;
        let mut objects = prerequisites(input, conversion, class)?;
        let documents = Vec::from_iter(conversion.yaml.split_inclusive("\n---\n"));
        for some in documents.chunks(DOCUMENTS_AT_ONCE) {
            objects.extend(
                manifests::parse(some.concat().as_bytes()).context("cannot read the result")?,
            );
        }
        for object in objects {
            input.compiler.apply(Update::Put(object));
        }
        for ingress in conversion.converted.keys() {
            input.compiler.apply(Update::Delete(Kind::Ingress, ingress.clone()));
        }
        let Some(compiled) = input.compiler.compile() else {
            return Ok(Self { after: before.clone(), before });
        };
        ensure!(
            input.compiler.is_complete(),
            "the cluster has changed while it was read. Try again"
        );
        let after = compiled.snapshot.context("nothing would be served")?;

        let mut own = after.listeners.values().filter(|it| it.owner == ListenerOwner::Controller);
        let has_gateways = conversion.objects.iter().any(|it| it.kind == ObjectKind::GATEWAY);
        if has_gateways && own.all(|listener| listener.domains.is_empty()) {
            bail!(
                "narthex does not serve GatewayClass {class} at the address of the Ingresses. \
                 Name one whose parameters have share-address: \"true\" with --gateway-class"
            );
        }
        Ok(Self { before, after })
    }
}

/// The namespaces, which may not have been read, and the class, if it is yet to be installed.
fn prerequisites(
    input: &CompiledInput,
    conversion: &Conversion,
    class: &str,
) -> anyhow::Result<Vec<Object>> {
    let controller = &input.options.gateway_controller_name;
    let classes = || input.objects.iter().filter(|object| object.kind() == Kind::GatewayClass);
    let mut items = Vec::new();
    // A cluster's namespaces are read only once it has a class of narthex's.
    if !input.options.is_partial && !classes().any(|it| it.is_gateway_class_of(controller)) {
        for name in BTreeSet::from_iter(conversion.converted.keys().map(|it| it.namespace())) {
            items
                .push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        }
    }
    if !classes().any(|it| it.name.name() == class) {
        items.extend(shared_class(class, controller));
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    manifests::parse(list.to_string().as_bytes()).context("cannot use --gateway-class")
}

fn shared_class(name: &str, controller: &str) -> [Value; 2] {
    let parameters = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": "assumed", "name": "shared-class"},
        "data": {"share-address": "true"},
    });
    let reference =
        json!({"group": "", "kind": "ConfigMap", "namespace": "assumed", "name": "shared-class"});
    let class = json!({
        "apiVersion": ObjectKind::GATEWAY_CLASS.api_version(),
        "kind": "GatewayClass",
        "metadata": {"name": name},
        "spec": {"controllerName": controller, "parametersRef": reference},
    });
    [parameters, class]
}
