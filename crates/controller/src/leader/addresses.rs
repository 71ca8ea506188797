//! Finds the addresses that go into the status of Ingresses.

use std::collections::BTreeMap;
use std::future::pending;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod, Service};

use kube::Api;
use kube::runtime::watcher::Config;
use narthex_model::{Consequence, Diagnosis, ObjectName, Reason, Subject, field};
use tokio::sync::watch::Sender;

use crate::address::Address;
use crate::replica::{CallError, call};
use crate::state::ControllerState;
use crate::watch;

/// These tell one revision's pods from the next, and all revisions serve during a rollout.
const REVISION_LABELS: [&str; 9] = [
    "app.kubernetes.io/version",
    "apps.kubernetes.io/pod-index",
    "chart",
    "controller-revision-hash",
    "helm.sh/chart",
    "pod-template-generation",
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
    "version",
];
const IDENTITY_LABELS: [&str; 3] =
    ["app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component"];
const RETRY_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Default, PartialEq)]
pub(super) struct Lookup {
    /// They are sorted. If there are none, each status stays as it is.
    pub(super) addresses: Vec<Address>,
    /// Why clients may have no address to use.
    problem: Option<String>,
}

/// Keeps `lookups` current, and never returns.
pub(super) async fn follow(state: &ControllerState, lookups: &Sender<Lookup>) {
    let publish = |lookup: Lookup| {
        if *lookups.borrow() != lookup {
            state.metrics.set_unpublished(lookup.diagnosis(Subject::Controller));
            // After a failed lookup, each status still shows the last addresses.
            if !lookup.addresses.is_empty() {
                state.published.send_replace(lookup.texts());
            }
            lookups.send_replace(lookup);
        }
    };
    let options = &state.options;
    if !options.publish_status_address.is_empty() {
        let given = options.publish_status_address.iter().map(|text| text.trim());
        publish(Lookup::of(given.filter(|text| !text.is_empty()).map(Address::new)));
    } else if let Some(service) = &options.publish_service {
        follow_service(state, service, publish).await;
    } else {
        follow_nodes(state, publish).await;
    }
    pending().await
}

async fn follow_service(state: &ControllerState, name: &ObjectName, publish: impl Fn(Lookup)) {
    let api = Api::namespaced(state.client.clone(), name.namespace());
    let only = Config::default().fields(&format!("metadata.name={}", name.name()));
    let changes = watch::guarded(api, only, |service| of_service(name, service));
    let mut lookups = pin!(watch::mirror(changes));
    while let Some(mut found) = lookups.next().await {
        let absent =
            || Lookup::failed(format!("--publish-service names {name}, which does not exist"));
        publish(found.remove(name).unwrap_or_else(absent));
    }
}

fn of_service(name: &ObjectName, service: Service) -> Lookup {
    let spec = service.spec.unwrap_or_default();
    let kind = spec.type_.as_deref().unwrap_or("ClusterIP");
    let external_ips = spec.external_ips.iter().flatten().map(|ip| Address::new(ip));
    let outside = match kind {
        "ExternalName" => Lookup::of(spec.external_name.as_deref().map(Address::new)),
        "LoadBalancer" => {
            let entries = service.status.and_then(|status| status.load_balancer?.ingress);
            let entries = entries.into_iter().flatten();
            let entries = entries.map(|entry| Address { hostname: entry.hostname, ip: entry.ip });
            Lookup::of(entries.chain(external_ips))
        }
        "NodePort" => Lookup::of(external_ips),
        _ => Lookup::default(),
    };
    let cluster_ip =
        spec.cluster_ip.filter(|ip| kind != "LoadBalancer" && ip.parse::<IpAddr>().is_ok());
    let service = format!("--publish-service names {name}, a {kind} Service");
    match cluster_ip {
        _ if !outside.addresses.is_empty() => outside,
        Some(ip) => Lookup {
            problem: Some(format!(
                "{service} whose only address, {ip}, works inside the cluster alone"
            )),
            addresses: vec![Address::new(&ip)],
        },
        None => Lookup::failed(format!("{service} that has no address")),
    }
}

async fn follow_nodes(state: &ControllerState, publish: impl Fn(Lookup)) {
    let ControllerState { client, options, pod, .. } = state;
    let selector = loop {
        match sibling_selector(state).await {
            Ok(selector) => break selector,
            Err(error) if error.has_code(404) || error.has_code(403) => {
                publish(Lookup::failed(format!(
                    "no flag gives an address, and narthex cannot read its own Pod {pod} to find its node"
                )))
            }
            Err(error) => tracing::warn!("cannot read Pod {pod}, and will keep trying: {error}"),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    };
    let pods = Api::namespaced(client.clone(), pod.namespace());
    let pods = watch::guarded(pods, Config::default().labels(&selector), node_if_ready);
    let internal_only = options.report_node_internal_ip_address;
    let address = move |node| node_address(node, internal_only);
    let nodes = watch::guarded(Api::all(client.clone()), Config::default(), address);
    let mut pod_changes = pin!(watch::mirror(pods));
    let mut node_changes = pin!(watch::mirror(nodes));
    let mut pods = None;
    let mut nodes = None::<BTreeMap<_, Option<Address>>>;
    loop {
        tokio::select! {
            changed = pod_changes.next() => pods = changed,
            changed = node_changes.next() => nodes = changed,
        }
        if let (Some(pods), Some(nodes)) = (&pods, &nodes) {
            let found =
                Lookup::of(pods.values().flatten().filter_map(|node| nodes.get(node)?.clone()));
            let none =
                "no flag gives an address, and no narthex pod is ready on a node that has one";
            // Before any pod is ready there is nothing to report.
            let is_starting = pods.values().all(Option::is_none);
            publish(if found.addresses.is_empty() && !is_starting {
                Lookup::failed(none.into())
            } else {
                found
            });
        }
    }
}

pub(super) async fn own_pod(state: &ControllerState) -> Result<Pod, CallError> {
    let pods = Api::<Pod>::namespaced(state.client.clone(), state.pod.namespace());
    call(pods.get(state.pod.name())).await
}

/// The labels that all replicas of this controller have.
pub(super) fn sibling_labels(pod: &Pod) -> BTreeMap<String, String> {
    let mut labels = pod.metadata.labels.clone().unwrap_or_default();
    // Any other label may change in an upgrade, and the pods of both versions are siblings.
    let has_identity = IDENTITY_LABELS.iter().all(|key| labels.contains_key(*key));
    labels.retain(|key, _| {
        if has_identity {
            IDENTITY_LABELS.contains(&key.as_str())
        } else {
            !REVISION_LABELS.contains(&key.as_str())
        }
    });
    labels
}

pub(super) async fn sibling_selector(state: &ControllerState) -> Result<String, CallError> {
    let labels = sibling_labels(&own_pod(state).await?);
    Ok(labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
}

fn node_if_ready(pod: Pod) -> Option<ObjectName> {
    let conditions = pod.status?.conditions?;
    conditions.iter().find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    Some(ObjectName::new("", &pod.spec?.node_name?))
}

fn node_address(node: Node, internal_only: bool) -> Option<Address> {
    let addresses = node.status?.addresses?;
    let first = |kind: &str| {
        addresses.iter().find(|entry| entry.type_ == kind && !entry.address.is_empty())
    };
    let external = if internal_only { None } else { first("ExternalIP") };
    external.or(first("InternalIP")).map(|entry| Address::new(&entry.address))
}

impl Lookup {
    pub(super) fn diagnosis(&self, subject: Subject) -> Option<Diagnosis> {
        Some(Diagnosis {
            subject,
            reason: Reason::NoAddressToPublish,
            field: field!(status.loadBalancer),
            problem: self.problem.clone()?,
            fix: "Start narthex with --publish-status-address=ADDRESS, \
                  or with --publish-service naming a Service that has an outside address"
                .into(),
            position: None,
            consequence: Consequence::Warns,
        })
    }

    /// The addresses, or why there are none. `None` while that is not known.
    pub(super) fn outcome(&self) -> Option<Result<Vec<String>, String>> {
        if self.addresses.is_empty() {
            let diagnosis = self.diagnosis(Subject::Controller)?;
            return Some(Err(format!("{}. {}.", diagnosis.problem, diagnosis.fix)));
        }
        let first_of_each =
            self.addresses.iter().filter_map(|it| it.ip.clone().or(it.hostname.clone()));
        // A Gateway's status holds no more.
        Some(Ok(first_of_each.take(16).collect()))
    }

    fn of(addresses: impl IntoIterator<Item = Address>) -> Self {
        Self { addresses: Address::sorted(addresses), problem: None }
    }

    fn texts(&self) -> Vec<String> {
        let parts = self.addresses.iter().flat_map(|address| [&address.ip, &address.hostname]);
        parts.flatten().cloned().collect()
    }

    fn failed(problem: String) -> Self {
        Self { addresses: Vec::new(), problem: Some(problem) }
    }
}
