//! What follows from the health that AWS reports: readiness gates and diagnoses.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use narthex_compile::GATE_PREFIXES;
use narthex_compile::spec::Check;
use narthex_model::{
    BackendHealth, Checks, Codes, FieldPath, Health, HealthCheck, ObjectKind, ObjectName, Probe,
    ProbeProtocol, State, TargetPolicy,
};

use super::ResolvedBinding;
use crate::cluster::Objects;
use crate::diff::{ClusterChange, Step, Steps};
use crate::options::Options;
use crate::resources::{Target, TargetGroup, TargetHealth, transports};

pub(crate) type HealthByTarget = BTreeMap<Target, TargetHealth>;

/// The readiness gates that are not open yet.
#[derive(Default)]
pub(crate) struct Gates {
    pub(crate) steps: Vec<Step>,
    /// Whether each opens now, by its pod and its binding.
    pub(crate) verdicts: BTreeMap<(ObjectName, ObjectName), bool>,
}

/// `known` gives what was last found for a binding. A gate that is open stays open.
pub(crate) fn gates<'a>(
    objects: &Objects,
    options: &Options,
    known: impl Fn(&ObjectName) -> Option<(&'a ResolvedBinding, &'a HealthByTarget)>,
) -> Gates {
    let mut steps = Steps::default();
    let verdicts = RefCell::new(BTreeMap::new());
    for (pod, gated) in &objects.gated {
        let patch = gated.patch(|gate| {
            let binding = pod.sibling(gate.strip_prefix(GATE_PREFIXES[0])?);
            let verdict = match objects.bindings.get(&binding) {
                // Nothing else would ever open it, unless it is the proxy's.
                None if options.leave_class.is_empty() => Some(Ok(())),
                None => None,
                Some(binding) if binding.meta.is_deleting => Some(Ok(())),
                Some(_) => {
                    known(&binding).and_then(|(resolved, found)| resolved.verdict(pod, found))
                }
            }?;
            verdicts.borrow_mut().insert((pod.clone(), binding), verdict.is_ok());
            Some(verdict)
        });
        if let Some(patch) = patch {
            steps.cluster(ClusterChange::SetGates(pod.clone(), patch));
        }
    }
    Gates { steps: steps.all, verdicts: verdicts.into_inner() }
}

impl ResolvedBinding {
    fn verdict(
        &self,
        pod: &ObjectName,
        found: &HealthByTarget,
    ) -> Option<Result<(), (String, String)>> {
        // A refused binding registers no pod, so AWS would never call this one healthy.
        if self.diagnosis.is_some() && self.targets.as_ref().is_none_or(BTreeMap::is_empty) {
            return Some(Ok(()));
        }
        let (target, _) = self
            .targets
            .as_ref()?
            .iter()
            .find(|(_, endpoint)| endpoint.name.as_ref() == Some(pod))?;
        Some(match found.get(target) {
            Some(health) if health.state == "healthy" => Ok(()),
            Some(health) => Err((health.reason.clone(), health.description.clone())),
            None => Err((
                "Elb.RegistrationInProgress".into(),
                "Target registration is in progress".into(),
            )),
        })
    }

    /// Whether AWS is unlikely to report a change soon.
    pub(crate) fn is_steady(&self, found: &HealthByTarget) -> bool {
        let is_steady = |health: &TargetHealth| {
            health.state == "healthy" || (self.picks_nodes && health.state == "unhealthy")
        };
        self.targets
            .iter()
            .flat_map(BTreeMap::keys)
            .all(|target| found.get(target).is_some_and(is_steady))
    }

    /// `desired` is the group as its Ingress or Service asks for it, if it is one of theirs.
    pub(crate) fn checks(&self, desired: Option<&TargetGroup>) -> Option<Checks> {
        let group = self.group.as_ref()?;
        let owner = desired.and_then(|group| group.owner.clone()).unwrap_or(self.binding.subject());
        let (how_to_adjust, how_to_uncover) = match owner.kind_and_name() {
            Some((ObjectKind::INGRESS, _)) => {
                ("set healthcheck-path or success-codes", "set target-type: ip")
            }
            Some((ObjectKind::SERVICE, _)) => (
                "change the aws-load-balancer-healthcheck annotations",
                "set aws-load-balancer-nlb-target-type: ip",
            ),
            _ => ("change it in the target group", "bind a group of ip targets"),
        };
        let is_plain = group.form.protocol.starts_with("HTTP")
            || desired.is_some_and(|group| {
                group
                    .attributes
                    .get("proxy_protocol_v2.enabled")
                    .is_none_or(|value| value != "true")
            });
        let check = direct_check(desired.unwrap_or(group), is_plain && !self.picks_nodes);
        let can_be_checked = transports(&group.form.protocol).contains(&"TCP")
            || (group.check.port.is_some() && !self.picks_nodes);
        let hidden = if can_be_checked && !self.hidden.is_empty() {
            Some((check.clone(), self.hidden.clone()))
        } else {
            None
        };
        Some(Checks {
            targets: self.targets.as_ref()?.values().cloned().collect(),
            hidden,
            check,
            policy: TargetPolicy::default(),
            owners: vec![(owner, FieldPath::label(format!("target group {}", group.name)))],
            how_to_adjust,
            how_to_uncover,
        })
    }

    pub(crate) fn backend_health(&self, found: &HealthByTarget) -> BackendHealth {
        let has_healthy = found.values().any(|health| health.state == "healthy");
        let health = |TargetHealth { state, description, .. }: &TargetHealth| {
            // A target in a zone that its load balancer is not in is only called unused.
            let fails = state == "unhealthy"
                || (state == "unused" && description.contains("Availability Zone"));
            match state.as_str() {
                "healthy" => Health { state: State::Healthy, ..Health::default() },
                _ if fails && !(self.picks_nodes && has_healthy) => Health {
                    state: State::Unhealthy,
                    fault: Some(format!("AWS says {description:?}")),
                    ..Health::default()
                },
                _ => Health::default(),
            }
        };
        let all =
            self.targets.iter().flatten().filter_map(|(target, endpoint)| {
                Some((endpoint.address, health(found.get(target)?)))
            });
        BackendHealth { targets: all.collect(), hidden: BTreeMap::new() }
    }
}

/// The group's check, as far as it can be made on a pod. Otherwise a connection has to do.
fn direct_check(group: &TargetGroup, may_ask: bool) -> HealthCheck {
    let Check { protocol, path, codes, .. } = &group.check;
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    let version = match group.form.version.as_deref() {
        Some("GRPC") => None,
        Some("HTTP2") => Some(ProbeProtocol::Http2),
        _ => Some(ProbeProtocol::Http1),
    };
    let probe = match (path, codes, version) {
        (Some(path), Some(codes), Some(protocol)) if may_ask => Probe::Request {
            protocol,
            path: path.clone(),
            user_agent: "ELB-HealthChecker/2.0",
            passing: Codes(codes.split(',').filter_map(range).collect()),
        },
        _ => Probe::Connect,
    };
    let seconds = |count: i32| Duration::from_secs(count.unsigned_abs().into());
    HealthCheck {
        probe,
        tls: protocol == "HTTPS",
        sends_proxy_header: false,
        interval: seconds(group.check.interval),
        timeout: seconds(group.check.timeout),
        healthy_after: 1,
        unhealthy_after: group.check.unhealthy_after.unsigned_abs(),
    }
}
