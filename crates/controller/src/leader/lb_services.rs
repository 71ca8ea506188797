//! Keeps a Service in front of each ALB, NLB and Gateway, and removes it when that goes.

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
use serde_json::json;

use super::Inputs;
use super::addresses::{own_pod, sibling_labels};
use super::throttle::WriteThrottle;
use crate::leader_input::{INFRASTRUCTURE, LeaderInput, MadeService};
use crate::replica::{CallError, call};
use crate::state::ControllerState;

const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// The label's value on the Service in a Gateway's own namespace. No installation has it for its
/// own, so none deletes such a Service. It goes with its Gateway.
const LOCAL: &str = "gateway_namespace";
const MAX_LABEL: usize = 63;

/// What all of one installation's Services have in common.
struct Installation {
    namespace: String,
    serves_alb: bool,
    /// Tells them from those of another narthex in the namespace.
    label: String,
    selector: Option<BTreeMap<String, String>>,
    /// The workload, whose deletion takes them along.
    owner: Option<OwnerReference>,
}

pub(super) async fn run(state: &ControllerState, mut inputs: Inputs) {
    let has_work = |input: &LeaderInput| {
        input.statuses.lb_services.values().any(|made| may_delete(made, state.serves_alb, input))
            || input
                .compiled
                .load_balancers()
                .iter()
                .any(|it| it.service.is_some() || it.infrastructure.is_some())
    };
    if inputs.wait_for(|input| input.as_ref().is_some_and(has_work)).await.is_err() {
        return;
    }
    let installation = Installation::find(state).await;
    let write = async |name: &ObjectName, wanted: &Option<Service>| {
        let api = Api::<Service>::namespaced(state.client.clone(), name.namespace());
        match wanted {
            Some(service) => {
                let params = PatchParams::apply("narthex").force();
                call(api.patch(name.name(), &params, &Patch::Apply(service))).await.map(drop)
            }
            None => call(api.delete(name.name(), &DeleteParams::default())).await.map(drop),
        }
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
                 Outside a cluster, use --lb-address-pool or --gateway-address-pool",
                state.pod
            );
        }
        let label = String::from_iter(state.options.election_id.chars().take(MAX_LABEL));
        Self {
            namespace: state.pod.namespace().into(),
            serves_alb: state.serves_alb,
            label: label.trim_end_matches(['-', '.']).into(),
            selector,
            owner: workload(state, &pod).await.ok().flatten(),
        }
    }

    /// Each Service to write, or with `None`, to delete.
    fn changes(&self, input: &LeaderInput) -> BTreeMap<ObjectName, Option<Service>> {
        let existing = &input.statuses.lb_services;
        let own = existing.iter().filter(|(name, made)| {
            name.namespace() == self.namespace
                && made.installation == self.label
                && may_delete(made, self.serves_alb, input)
        });
        let mut changes = BTreeMap::from_iter(own.map(|(name, _)| (name.clone(), None)));
        // A missing right must not cost a load balancer its address.
        let is_unserved = |diagnosis: &&Diagnosis| diagnosis.reason == Reason::IngressClassNotFound;
        if input.statuses.is_blind_to_params && input.compiled.diagnoses().iter().any(is_unserved) {
            changes.clear();
        }
        for balancer in input.compiled.load_balancers() {
            let services =
                self.front_service(balancer).into_iter().chain(local_service(balancer, input));
            for (name, service) in services {
                if existing.get(&name).is_some_and(|current| is_as_wanted(current, &service)) {
                    changes.remove(&name);
                } else {
                    changes.insert(name, Some(service));
                }
            }
        }
        changes
    }

    /// The Service that leads to narthex's pods.
    fn front_service(&self, balancer: &LbAddress) -> Option<(ObjectName, Service)> {
        let name = balancer.service.clone()?;
        if balancer.ports.is_empty() {
            return None;
        }
        let metadata = metadata(&name, balancer, &self.label, self.owner.clone());
        Some((name, Service { metadata, spec: Some(self.spec(balancer)), status: None }))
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
            load_balancer_ip: balancer
                .infrastructure
                .as_ref()
                .and_then(|it| Some(it.address?.to_string())),
            selector: self.selector.clone(),
            ports: Some(balancer.ports.iter().map(port).collect()),
            ..ServiceSpec::default()
        }
    }
}

/// Whether narthex knows of everything that such a Service may be for.
fn may_delete(made: &MadeService, serves_alb: bool, input: &LeaderInput) -> bool {
    if made.infrastructure.is_some() {
        // A Gateway that has just been listed has no address until its Secrets have been fetched.
        input.statuses.knows_gateways && input.is_complete
    } else {
        serves_alb
    }
}

/// The Service in a Gateway's own namespace. Tools find a Gateway's labels by it.
fn local_service(balancer: &LbAddress, input: &LeaderInput) -> Option<(ObjectName, Service)> {
    let name = balancer.infrastructure.as_ref()?.local_service.clone();
    let gateway = balancer.owners.first()?.object()?;
    let written = input.statuses.custom.get(gateway)?;
    let owner = OwnerReference {
        api_version: written.api_version.to_string(),
        kind: gateway.kind.kind.into(),
        name: gateway.name.name().into(),
        uid: written.uid.to_string(),
        ..OwnerReference::default()
    };
    let metadata = metadata(&name, balancer, LOCAL, Some(owner));
    let spec = ServiceSpec {
        type_: Some("ClusterIP".into()),
        cluster_ip: Some("None".into()),
        ..ServiceSpec::default()
    };
    Some((name, Service { metadata, spec: Some(spec), status: None }))
}

fn metadata(
    name: &ObjectName,
    balancer: &LbAddress,
    label: &str,
    owner: Option<OwnerReference>,
) -> ObjectMeta {
    let mut labels = BTreeMap::from([(FRONT_LABEL.into(), label.into())]);
    let mut annotations = BTreeMap::from([(ADDRESS_OF.into(), balancer.key.clone())]);
    if let Some(asked) = &balancer.infrastructure {
        labels.extend(asked.labels.clone());
        annotations.extend(asked.annotations.clone());
        // Comparing with what the Service has could not tell that a key is no longer asked for.
        let summary = json!([
            asked.labels,
            asked.annotations,
            asked.address,
            owner.as_ref().map(|it| &it.uid)
        ]);
        annotations.insert(
            INFRASTRUCTURE.into(),
            format!("{:08x}", crc32fast::hash(summary.to_string().as_bytes())),
        );
    }
    ObjectMeta {
        name: Some(name.name().into()),
        labels: Some(labels),
        annotations: Some(annotations),
        owner_references: owner.map(|owner| vec![owner]),
        ..ObjectMeta::default()
    }
}

fn is_as_wanted(current: &MadeService, wanted: &Service) -> bool {
    current.infrastructure.as_ref() == wanted.annotations().get(INFRASTRUCTURE)
        && wanted.spec.as_ref().is_some_and(|spec| fulfils(&current.spec, spec))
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
