//! From TargetGroupBindings to targets, and to the steps that put them in place. Nothing here
//! does I/O.

mod access;
mod health;
mod pods;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use kube::core::{Selector, SelectorExt};
use narthex_compile::spec::HELD;
use narthex_model::{Diagnosis, FieldPath, ObjectName, Reason, Target as Endpoint, field};

pub(crate) use self::access::Network;
pub(crate) use self::health::{HealthByTarget, gates};
use crate::cluster::Objects;
use crate::diagnosis::PartialDiagnosis;
use crate::diff::{AwsChange, ClusterChange, Step, Steps};
use crate::naming::BINDING_FINALIZER;
use crate::options::Options;
use crate::resources::{Binding, Target, TargetGroup, Vpc, transports};

const MAX_PER_CALL: usize = 200;

/// A binding, with the group and the targets that it leads to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedBinding {
    pub(crate) binding: Binding,
    /// `None` if it is missing, or is not this binding's to fill.
    pub(crate) group: Option<TargetGroup>,
    /// `None` leaves them as they are.
    pub(crate) targets: Option<BTreeMap<Target, Endpoint>>,
    /// The pods behind instance targets.
    pub(crate) hidden: Vec<Endpoint>,
    /// The check asks kube-proxy whether a node has a pod, so most nodes are meant to fail it.
    pub(crate) picks_nodes: bool,
    /// No more than this many are registered.
    pub(crate) most_targets: usize,
    pub(crate) diagnosis: Option<Diagnosis>,
}

/// Resolves every binding. Of several that name one group, the oldest that stays gets it.
pub(crate) fn resolve_bindings<'a>(
    bindings: impl Iterator<Item = &'a Binding>,
    objects: &Objects,
    options: &Options,
    groups: &[TargetGroup],
) -> Vec<ResolvedBinding> {
    let groups = BTreeMap::from_iter(
        groups.iter().flat_map(|group| [(&group.id, group), (&group.name, group)]),
    );
    let mut bindings = Vec::from_iter(bindings);
    bindings.sort_by_key(|binding| (binding.meta.is_deleting, binding.created));
    let mut takers = BTreeMap::new();
    let resolve = |binding: &Binding| {
        let mut resolved = ResolvedBinding {
            binding: binding.clone(),
            group: None,
            targets: None,
            hidden: Vec::new(),
            picks_nodes: false,
            most_targets: Some(options.max_targets_per_target_group)
                .filter(|most| *most > 0)
                .unwrap_or(usize::MAX),
            diagnosis: None,
        };
        let group = groups.get(binding.spec.group_key()).copied();
        let taker = group
            .map(|group| takers.entry(&group.id).or_insert(binding.name.clone()))
            .filter(|it| **it != binding.name);
        let outcome = check(binding, group, taker.as_deref())
            .and_then(|group| resolved.fill(objects, options, group));
        if let Err(diagnosis) = outcome
            && !binding.meta.is_deleting
        {
            resolved.diagnosis = Some(*diagnosis);
        }
        resolved
    };
    bindings.into_iter().map(resolve).collect()
}

fn check<'a>(
    binding: &Binding,
    group: Option<&'a TargetGroup>,
    taker: Option<&ObjectName>,
) -> Result<&'a TargetGroup, Box<Diagnosis>> {
    let spec = &binding.spec;
    let key = binding.spec.group_key();
    let refuse = |reason, field: FieldPath, problem: String, fix: &str| {
        Err(PartialDiagnosis::new(reason, problem, fix).holding(&binding.subject(), field).into())
    };
    if let Some((field, what)) = spec.unsupported() {
        return refuse(
            Reason::UnsupportedBackend,
            field,
            format!("narthex-aws has no {what}"),
            "Leave this cluster to the AWS Load Balancer Controller, or do without",
        );
    }
    match (&binding.fault, group, taker) {
        (Some(fault), ..) => refuse(
            Reason::UnsupportedBackend,
            field!(spec),
            format!("it cannot be read ({fault})"),
            "Correct that",
        ),
        (_, None, _) => refuse(
            Reason::AwsResourceNotFound,
            field!(spec.targetGroupARN),
            format!("there is no target group {key:?}"),
            "Name one that exists",
        ),
        (.., Some(other)) => refuse(
            Reason::ProvisioningFailed,
            field!(spec.targetGroupARN),
            format!("the older binding {other} fills that group"),
            "Delete one of the two",
        ),
        (_, Some(group), _) => match (group.form.target_type.as_str(), spec.target_type.as_deref())
        {
            (own @ ("ip" | "instance"), asked) if asked.is_none_or(|asked| asked == own) => {
                Ok(group)
            }
            (own, _) => refuse(
                Reason::UnsupportedBackend,
                field!(spec.targetType),
                format!("the group's targets are of the type {own}"),
                "Name a group of this type",
            ),
        },
    }
}

impl ResolvedBinding {
    fn fill(
        &mut self,
        objects: &Objects,
        options: &Options,
        group: &TargetGroup,
    ) -> Result<(), Box<Diagnosis>> {
        // Without its Service it has no target, as other pods will get the old ones' addresses.
        self.group = Some(group.clone());
        self.targets = Some(BTreeMap::new());
        if self.binding.meta.is_deleting {
            return Ok(());
        }
        let service = self.binding.service();
        let subject = self.binding.subject();
        let is_ip = group.form.target_type == "ip";
        let port = &self.binding.spec.service_ref.port;
        let check_port = group.check.port;
        let backend = objects.parsed.backend(
            (&service, port),
            transports(&group.form.protocol) == ["UDP"],
            if is_ip { None } else { check_port },
            &subject,
        )?;
        let checked = |endpoint: Endpoint| Endpoint {
            check_port: check_port.unwrap_or(endpoint.address.port()),
            ..endpoint
        };
        if is_ip {
            let pods = pods::chosen(backend, group.is_ipv6, objects, options);
            return self.fill_with_pods(pods.into_iter().map(checked), group, objects, options);
        }
        self.targets = None;
        let held = |reason, field: FieldPath, problem: String, fix| {
            Box::new(PartialDiagnosis::new(reason, problem, fix).holding(&subject, field))
        };
        let node_port = backend.node_port.ok_or_else(|| {
            held(
                Reason::ServicePortNotFound,
                field!(spec.serviceRef),
                format!("Service {service} has no NodePort"),
                "Give it type: NodePort",
            )
        })?;
        let selector =
            Selector::try_from(self.binding.spec.node_selector.clone().unwrap_or_default());
        let selector = selector.map_err(|error| {
            held(
                Reason::UnsupportedBackend,
                field!(spec.nodeSelector),
                error.to_string(),
                "Correct that",
            )
        })?;
        let target = |(name, address): (&ObjectName, IpAddr)| {
            let id = objects
                .nodes
                .get(name)
                .filter(|node| selector.matches(&node.labels))?
                .instance
                .clone()?;
            let node = Endpoint {
                address: SocketAddr::new(address, node_port),
                check_port: 0,
                name: Some(name.clone()),
                is_near: false,
            };
            Some((Target::new(id, node_port), checked(node)))
        };
        let nodes = BTreeMap::from_iter(objects.parsed.nodes().filter_map(target));
        if nodes.is_empty() {
            // When every node looks down, it is more often the control plane that is.
            let problem = format!("no node is ready, selected and an EC2 instance, so {HELD}");
            let fix = "Look at the nodes' conditions, labels and spec.providerID";
            return Err(PartialDiagnosis::new(Reason::NoReadyEndpoints, problem, fix)
                .about(&subject, field!(spec.nodeSelector))
                .into());
        }
        self.picks_nodes =
            check_port.is_some_and(|port| !objects.parsed.has_node_port(&service, port));
        self.targets = Some(nodes);
        self.hidden =
            backend.pods.into_iter().filter(|pod| pod.address.is_ipv6() == group.is_ipv6).collect();
        Ok(())
    }

    /// A group for QUIC takes only the pods that have a server ID.
    fn fill_with_pods(
        &mut self,
        pods: impl Iterator<Item = Endpoint>,
        group: &TargetGroup,
        objects: &Objects,
        options: &Options,
    ) -> Result<(), Box<Diagnosis>> {
        let variable = &options.quic_environment_variable_name;
        let mut targets = BTreeMap::new();
        let mut outcome = Ok(());
        for pod in pods {
            let mut target = Target::new(pod.address.ip().to_string(), pod.address.port());
            if group.form.protocol.ends_with("QUIC") {
                let ids = pod.name.as_ref().and_then(|name| objects.server_ids.get(name));
                target.server_id = ids.and_then(|ids| ids.for_port(variable, target.port));
                if target.server_id.is_none() {
                    let problem = format!(
                        "the pod at {target} has no server ID in {variable}, so it is no target"
                    );
                    let fix = "Label its namespace elbv2.k8s.aws/quic-server-id-inject=enabled, name its container in aws-load-balancer-quic-enabled-containers, and replace it";
                    let problem = PartialDiagnosis::new(Reason::UnsupportedBackend, problem, fix);
                    outcome =
                        Err(problem.about(&self.binding.subject(), field!(spec.serviceRef)).into());
                    continue;
                }
            }
            targets.insert(target, pod);
        }
        self.targets = Some(targets);
        outcome
    }

    pub(crate) fn diff(&self, found: &HealthByTarget, vpc: &Vpc) -> Vec<Step> {
        let mut steps = Steps::default();
        let meta = &self.binding.meta;
        let has_finalizer = meta.finalizers.iter().any(|name| name == BINDING_FINALIZER);
        if let Some((group, desired)) = self.group.as_ref().zip(self.targets.as_ref()) {
            if !has_finalizer && !meta.is_deleting {
                steps.cluster(ClusterChange::AddFinalizer(
                    self.binding.subject(),
                    BINDING_FINALIZER.into(),
                ));
            }
            let present = BTreeSet::from_iter(
                found.iter().filter(|(_, health)| !health.is_draining()).map(|(target, _)| target),
            );
            let desired = BTreeSet::from_iter(desired.keys());
            let mut send = |targets: BTreeSet<&Target>, change: fn(_, _, _) -> AwsChange| {
                let is_outside = |target: &Target| group.vpc == vpc.id && vpc.lacks(target);
                let (outside, inside): (Vec<_>, Vec<_>) =
                    targets.into_iter().cloned().partition(is_outside);
                for (all, is_outside) in [(inside, false), (outside, true)] {
                    for batch in all.chunks(MAX_PER_CALL) {
                        steps.aws(change(group.id.clone(), batch.to_vec(), is_outside));
                    }
                }
            };
            let room = self.most_targets.saturating_sub(desired.intersection(&present).count());
            send(desired.difference(&present).copied().take(room).collect(), AwsChange::Register);
            send(&present - &desired, AwsChange::Deregister);
        }
        if has_finalizer && meta.is_deleting {
            steps.cluster(ClusterChange::RemoveFinalizer(
                self.binding.subject(),
                BINDING_FINALIZER.into(),
            ));
        }
        steps.all
    }
}
