//! The backend that one object makes of a Service port. No other object shares it.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use narthex_model::{
    Backend, BackendId, Balance, Codes, Endpoints, FieldPath, HealthCheck, ObjectRef, Probe,
    ProbeProtocol, Reason, Restraints, Subject, Target,
};

use super::builder::Builder;
use super::keys::Annotations;
use crate::nginx_routes::health_checks::CheckSpec;
use crate::objects::{Pod, ReadinessProbe};
use crate::report::Finding;
use crate::shared::{BackendRef, CheckPort, Context, EndpointMode, names, pod_targets, resolve};

pub(super) const USER_AGENT: &str = "narthex-health-check";

#[derive(Clone)]
pub(crate) struct Upstream {
    pub(super) owner: ObjectRef,
    pub(super) field: FieldPath,
    pub(super) service: BackendRef,
    pub(super) mode: EndpointMode,
    /// Only the pods that have all of these.
    pub(super) labels: BTreeMap<String, String>,
    pub(super) balance: Balance,
    pub(super) restraints: Restraints,
    pub(super) health: Option<Health>,
    /// What follows if it has no endpoints.
    pub(super) if_empty: &'static str,
}

#[derive(Clone)]
pub(super) enum Health {
    Given(CheckSpec),
    LikeReadinessProbe,
}

impl Builder<'_> {
    /// An upstream that is balanced as these annotations say.
    pub(super) fn upstream(
        &self,
        service: BackendRef,
        field: &FieldPath,
        annotations: &Annotations,
    ) -> Upstream {
        Upstream {
            owner: self.owner.object.clone(),
            field: field.clone(),
            service,
            mode: if annotations.use_cluster_ip {
                EndpointMode::ClusterIp
            } else {
                EndpointMode::TcpPods
            },
            labels: BTreeMap::new(),
            balance: annotations.lb_method.0.clone(),
            restraints: Restraints {
                max_in_flight: NonZeroU32::new(annotations.max_conns),
                max_failures: NonZeroU32::new(annotations.max_fails),
                failure_time: annotations.fail_timeout,
            },
            health: None,
            if_empty: "its requests get 502",
        }
    }

    /// `name` tells it from the object's others. The first of a name stays.
    pub(super) fn register(&mut self, name: &str, upstream: Upstream) -> BackendId {
        let ObjectRef { kind, name: owner } = &upstream.owner;
        let id = BackendId::new(format!(
            "{}:{owner}:{}:{name}",
            kind.kind.to_ascii_lowercase(),
            self.site
        ));
        self.upstreams.entry(id.clone()).or_insert(upstream);
        id
    }
}

impl Upstream {
    pub(super) fn build(&self, id: &BackendId, context: &Context) -> Result<Backend, Finding> {
        let mut endpoints = resolve(&self.service, self.mode, context)?;
        // A dry run has read no pods.
        if !self.labels.is_empty()
            && !context.options.is_dry_run
            && context.options.static_backends.is_empty()
        {
            endpoints = self.labelled(&endpoints, context)?;
        }
        let targets = self.targets(&endpoints, context);
        let mut backend = Backend::new(id.clone(), endpoints, self.balance.clone());
        backend.service = Some(self.service.service.clone());
        backend.restraints = Some(self.restraints);
        backend.names = names(&targets);
        let spec = match &self.health {
            Some(Health::Given(spec)) => Some(spec.clone()),
            Some(Health::LikeReadinessProbe) => {
                targets.iter().find_map(|it| probe_of(it, context)).map(like_probe)
            }
            None => None,
        };
        if let Some(spec) = spec {
            let owner = (Subject::Object(self.owner.clone()), self.field.clone());
            let mut checks = spec.checks(&self.service, &backend, [owner].into_iter(), context)?;
            if let Some(checks) = &mut checks {
                checks.how_to_adjust = "change the path or the statuses of its health check";
            }
            backend.checks = checks.map(Arc::new);
        }
        Ok(backend)
    }

    fn targets(&self, endpoints: &Endpoints, context: &Context) -> Vec<Target> {
        pod_targets(
            &self.service.service,
            endpoints.addresses(),
            &CheckPort::Traffic,
            None,
            context,
        )
        .unwrap_or_default()
    }

    fn labelled(&self, endpoints: &Endpoints, context: &Context) -> Result<Endpoints, Finding> {
        let wanted = BTreeSet::from_iter(&self.labels);
        let has_labels = |pod: &Pod| {
            let own = BTreeSet::from_iter(pod.labels.iter().map(|(key, value)| (key, value)));
            wanted.is_subset(&own)
        };
        let targets = self.targets(endpoints, context).into_iter();
        let chosen = targets.filter(|target| pod_of(target, context).is_some_and(has_labels));
        let addresses = Vec::from_iter(chosen.map(|target| target.address));
        if addresses.is_empty() {
            let problem = format!(
                "Service {} has no ready pod with the labels of subselector",
                self.service.service
            );
            return Err(Finding::new(
                Reason::NoReadyEndpoints,
                problem,
                "Compare them with kubectl get pods --show-labels",
            ));
        }
        Ok(Endpoints::Addresses(addresses))
    }
}

fn pod_of<'a>(target: &Target, context: &Context<'a>) -> Option<&'a Pod> {
    context.store.pods.get(target.name.as_ref()?, context.reads)
}

/// That of the container which has the target's port, or else of the only one with a probe.
fn probe_of<'a>(target: &Target, context: &Context<'a>) -> Option<&'a ReadinessProbe> {
    match &*pod_of(target, context)?.probes {
        [only] if only.ports.is_empty() => Some(only),
        all => all.iter().find(|probe| probe.ports.contains(&target.address.port().into())),
    }
}

fn like_probe(probe: &ReadinessProbe) -> CheckSpec {
    let check = HealthCheck {
        probe: Probe::Request {
            protocol: ProbeProtocol::Http1,
            path: probe.path.clone(),
            user_agent: USER_AGENT,
            passing: Codes(vec![200..=399]),
        },
        tls: probe.is_tls,
        sends_proxy_header: false,
        interval: Duration::from_secs(probe.period_seconds.into()),
        timeout: Duration::from_secs(probe.timeout_seconds.into()),
        healthy_after: probe.successes,
        unhealthy_after: probe.failures,
    };
    CheckSpec { check, port: CheckPort::Traffic }
}

/// The fields that the health checks of VirtualServers and TransportServers have in common.
pub(super) struct CheckFields<'a> {
    pub(super) interval: &'a str,
    pub(super) timeout: Duration,
    pub(super) passes: i64,
    pub(super) fails: i64,
    pub(super) port: i64,
}

impl Builder<'_> {
    pub(super) fn health(
        &mut self,
        field: &FieldPath,
        probe: Probe,
        tls: bool,
        given: CheckFields,
    ) -> Health {
        let interval = self.value(&field.child("interval"), given.interval);
        let count = |given: i64| u32::try_from(given).unwrap_or(1).max(1);
        let check = HealthCheck {
            probe,
            tls,
            sends_proxy_header: false,
            interval: interval.unwrap_or(Duration::from_secs(5)).max(Duration::from_secs(1)),
            timeout: given.timeout,
            healthy_after: count(given.passes),
            unhealthy_after: count(given.fails),
        };
        let port = self.number(&field.child("port"), Some(given.port).filter(|port| *port != 0));
        Health::Given(CheckSpec { check, port: port.map_or(CheckPort::Traffic, CheckPort::Number) })
    }
}
