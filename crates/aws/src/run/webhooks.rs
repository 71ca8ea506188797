//! What the webhooks add to new objects. None ever denies one.

use k8s_openapi::api::core::v1::Pod;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::options::Options;
use crate::quic;

/// The JSON patch for a new object. The paths are the AWS Load Balancer Controller's.
pub(super) fn patch(options: &Options, path: &str, object: &Value) -> Option<Value> {
    match path {
        "/mutate-v1-service" => {
            let spec = &object["spec"];
            let is_plain = spec["type"] == "LoadBalancer" && spec["loadBalancerClass"].is_null();
            let class = &options.load_balancer_class;
            let patch = json!([{"op": "add", "path": "/spec/loadBalancerClass", "value": class}]);
            if is_plain && options.serves_services() { Some(patch) } else { None }
        }
        "/mutate-v1-pod-server-id" => {
            quic::patch(&Pod::deserialize(object).ok()?, &options.quic_environment_variable_name)
        }
        _ => None,
    }
}
