//! The admission webhooks. One asks the compiler for a verdict on an Ingress, and the other gives
//! pods their readiness gates.

pub(crate) mod identity;
mod pods;
mod server;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use http::StatusCode;
use k8s_openapi::api::networking::v1::Ingress;
use narthex_compile::{Admission, Labels, Object};
use narthex_model::ObjectName;
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};

use self::server::ReviewRequest;
use crate::leader_input::LeaderInput;
use crate::metrics::ControllerMetrics;
use crate::options::Options;
use crate::replica::Replica;
use crate::sync::Question;

pub(crate) struct Webhook {
    pub(crate) options: Arc<Options>,
    pub(crate) questions: mpsc::Sender<Question>,
    pub(crate) inputs: watch::Receiver<Option<LeaderInput>>,
    pub(crate) metrics: Arc<ControllerMetrics>,
    pub(crate) own_identity: watch::Receiver<Option<Arc<ServerConfig>>>,
}

/// Serves webhooks that never deny, with a certificate of its own making. `gates` names those that
/// a pod is to get. For any other path, `patch` gives the JSON patch of a new object.
pub async fn serve_mutations(
    replica: Replica,
    name: &str,
    listener: TcpListener,
    gates: impl Fn(&ObjectName, &Labels) -> BTreeSet<String>,
    patch: impl Fn(&str, &Value) -> Option<Value>,
) {
    let (identities, own) = watch::channel(None);
    let judge = async |path: &str, request: ReviewRequest| {
        Ok(match (path, &request.object) {
            (pods::PATH, _) => pods::response(&request, &gates),
            (_, Some(object)) if request.operation == "CREATE" => {
                request.allow(patch(path, object))
            }
            _ => request.allow(None),
        })
    };
    let places = identity::Places { name, configuration: name, file: None };
    tokio::join!(
        identity::keep(replica, places, identity::Role::Keeper, identities),
        server::serve(listener, || own.borrow().clone(), judge)
    );
}

impl Webhook {
    pub(crate) async fn serve(self, listener: TcpListener) {
        let identity =
            || identity::from_files(&self.options).or_else(|| self.own_identity.borrow().clone());
        // It says so at once if the files cannot be used.
        identity();
        let gates = |pod: &ObjectName, labels: &Labels| {
            // A shadow would never open them.
            if self.options.shadow {
                return BTreeSet::new();
            }
            let input = self.inputs.borrow();
            let all = input.iter().flat_map(|input| input.compiled.gates());
            all.filter(|gate| gate.covers(pod, labels)).map(|gate| gate.condition()).collect()
        };
        let judge = async |path: &str, request: ReviewRequest| match path {
            pods::PATH => Ok(pods::response(&request, &gates)),
            _ => self.judge_ingress(request).await,
        };
        server::serve(listener, identity, judge).await;
    }

    async fn judge_ingress(&self, request: ReviewRequest) -> Result<Value, StatusCode> {
        let began = Instant::now();
        let admission = match request.object.map(serde_json::from_value::<Ingress>) {
            Some(Err(error)) => Admission {
                denials: vec![format!("this is no valid Ingress: {error}")],
                ..Admission::default()
            },
            // One that is being deleted must be free to drop its finalizers.
            Some(Ok(ingress)) if ingress.metadata.deletion_timestamp.is_none() => {
                let object = Object::from(ingress);
                let (reply, verdict) = oneshot::channel();
                let name = object.name.clone();
                self.questions
                    .send((object, reply))
                    .await
                    .map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
                let admission = verdict.await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
                self.metrics.note_review(name, admission.denials.is_empty(), began.elapsed());
                admission
            }
            _ => Admission::default(),
        };
        let Admission { denials, warnings } = admission;
        let status = if denials.is_empty() {
            Value::Null
        } else {
            json!({"code": 400, "reason": "BadRequest", "message": denials.join(" ")})
        };
        Ok(
            json!({"uid": request.uid, "allowed": denials.is_empty(), "status": status, "warnings": warnings}),
        )
    }
}
