//! Keeps a Service in front of each ALB and NLB, and removes it when that goes.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::{Pod, Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use narthex_compile::{ADDRESS_OF, FRONT_LABEL, LbAddress, LbPort};
use narthex_model::{Diagnosis, ObjectName, Reason};

use super::Inputs;
use super::addresses::{own_pod, sibling_labels};
use super::throttle::WriteThrottle;
use crate::leader_input::LeaderInput;
use crate::replica::{CallError, call};
use crate::state::ControllerState;

const RETRY_PAUSE: Duration = Duration::from_secs(2);
const MAX_LABEL: usize = 63;

/// What all of one installation's Services have in common.
struct Installation {
    namespace: String,
    /// Tells them from those of another narthex in the namespace.
    label: String,
    selector: Option<BTreeMap<String, String>>,
    /// The workload, whose deletion takes them along.
    owner: Option<OwnerReference>,
}

pub(super) async fn run(state: &ControllerState, mut inputs: Inputs) {
    let has_work = |input: &LeaderInput| {
        !input.statuses.lb_services.is_empty()
            || input.compiled.load_balancers().iter().any(|it| it.service.is_some())
    };
    if inputs.wait_for(|input| input.as_ref().is_some_and(has_work)).await.is_err() {
        return;
    }
    let installation = Installation::find(state).await;
    let api = Api::<Service>::namespaced(state.client.clone(), &installation.namespace);
    let write = async |name: &ObjectName, wanted: &Option<Service>| match wanted {
        Some(service) => {
            let params = PatchParams::apply("narthex").force();
            call(api.patch(name.name(), &params, &Patch::Apply(service))).await.map(drop)
        }
        None => call(api.delete(name.name(), &DeleteParams::default())).await.map(drop),
    };
    let mut throttle = WriteThrottle::new("write Service");
    loop {
        let due = inputs.borrow_and_update().as_ref().map(|input| installation.changes(input));
        if !throttle.turn(due.into_iter().flatten(), &write).await
            && inputs.changed().await.is_err()
        {
            return;
        }
    }
}

impl Installation {
    async fn find(state: &ControllerState) -> Self {
        let pod = loop {
            match own_pod(state).await {
                Err(error) if !error.has_code(404) => {
                    tracing::warn!("cannot read Pod {}, and will keep trying: {error}", state.pod);
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                outcome => break outcome.unwrap_or_default(),
            }
        };
        let selector = Some(sibling_labels(&pod)).filter(|labels| !labels.is_empty());
        if selector.is_none() {
            tracing::warn!(
                "Pod {} is absent or has no labels, so the Services of load balancers select no pod. \
                 Outside a cluster, use --lb-address-pool",
                state.pod
            );
        }
        let label = String::from_iter(state.options.election_id.chars().take(MAX_LABEL));
        Self {
            namespace: state.pod.namespace().into(),
            label: label.trim_end_matches(['-', '.']).into(),
            selector,
            owner: workload(state, &pod).await.ok().flatten(),
        }
    }

    /// Each Service to write, or with `None`, to delete.
    fn changes(&self, input: &LeaderInput) -> BTreeMap<ObjectName, Option<Service>> {
        let existing = &input.statuses.lb_services;
        let own = existing.iter().filter(|(name, (label, _))| {
            name.namespace() == self.namespace && *label == self.label
        });
        let mut changes = BTreeMap::from_iter(own.map(|(name, _)| (name.clone(), None)));
        // A missing right must not cost a load balancer its address.
        let is_unserved = |diagnosis: &&Diagnosis| diagnosis.reason == Reason::IngressClassNotFound;
        if input.statuses.is_blind_to_params && input.compiled.diagnoses().iter().any(is_unserved) {
            changes.clear();
        }
        for balancer in
            input.compiled.load_balancers().iter().filter(|balancer| !balancer.ports.is_empty())
        {
            let Some(name) = &balancer.service else { continue };
            let spec = self.spec(balancer);
            if existing.get(name).is_some_and(|(_, current)| fulfils(current, &spec)) {
                changes.remove(name);
            } else {
                changes.insert(name.clone(), Some(self.service(name, balancer, spec)));
            }
        }
        changes
    }

    fn service(&self, name: &ObjectName, balancer: &LbAddress, spec: ServiceSpec) -> Service {
        let metadata = ObjectMeta {
            name: Some(name.name().into()),
            labels: Some([(FRONT_LABEL.into(), self.label.clone())].into()),
            annotations: Some([(ADDRESS_OF.into(), balancer.key.clone())].into()),
            owner_references: self.owner.clone().map(|owner| vec![owner]),
            ..ObjectMeta::default()
        };
        Service { metadata, spec: Some(spec), status: None }
    }

    fn spec(&self, balancer: &LbAddress) -> ServiceSpec {
        let port = |LbPort { public, bind }: &LbPort| {
            let protocol = if bind.is_udp { "UDP" } else { "TCP" };
            ServicePort {
                name: Some(port_name(protocol, (*public).into())),
                protocol: Some(protocol.into()),
                port: (*public).into(),
                target_port: Some(IntOrString::Int(bind.port.into())),
                ..ServicePort::default()
            }
        };
        ServiceSpec {
            type_: Some(if balancer.is_public { "LoadBalancer" } else { "ClusterIP" }.into()),
            // This policy keeps the client's address.
            external_traffic_policy: if balancer.is_public { Some("Local".into()) } else { None },
            selector: self.selector.clone(),
            ports: Some(balancer.ports.iter().map(port).collect()),
            ..ServiceSpec::default()
        }
    }
}

/// What others have added does not count, as no write of narthex's would remove it.
fn fulfils(current: &ServiceSpec, wanted: &ServiceSpec) -> bool {
    let essence = |spec: &ServiceSpec| {
        let own = spec.ports.iter().flatten().filter(|port| {
            port.name == Some(port_name(port.protocol.as_deref().unwrap_or_default(), port.port))
        });
        let ports =
            BTreeMap::from_iter(own.map(|port| (port.name.clone(), port.target_port.clone())));
        (spec.type_.clone(), spec.external_traffic_policy.clone(), ports)
    };
    let has = |(key, value): (&String, &String)| {
        current.selector.as_ref().and_then(|all| all.get(key)) == Some(value)
    };
    essence(current) == essence(wanted) && wanted.selector.iter().flatten().all(has)
}

fn port_name(protocol: &str, port: i32) -> String {
    format!("{}-{port}", protocol.to_ascii_lowercase())
}

/// A ReplicaSet lasts only until the next rollout, so its Deployment is taken.
async fn workload(state: &ControllerState, pod: &Pod) -> Result<Option<OwnerReference>, CallError> {
    let controlling = |owners: &[OwnerReference]| {
        owners.iter().find(|owner| owner.controller == Some(true)).cloned()
    };
    let mut owner = controlling(pod.owner_references());
    if let Some(set) = owner.take_if(|owner| owner.kind == "ReplicaSet") {
        let sets = Api::<ReplicaSet>::namespaced(state.client.clone(), state.pod.namespace());
        let set = call(sets.get(&set.name)).await.inspect_err(|error| {
            tracing::warn!("cannot read ReplicaSet {}, so the Services of load balancers will outlast an uninstall: {error}", set.name);
        })?;
        owner = controlling(set.owner_references());
    }
    Ok(owner.map(|owner| OwnerReference { controller: None, block_owner_deletion: None, ..owner }))
}
