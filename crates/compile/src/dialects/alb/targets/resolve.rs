//! From a target group to its pods or nodes.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use narthex_model::{
    Backend, Checks, Diagnosis, Endpoints, HealthCheck, ObjectKind, Probe, Reason, Target,
};

use super::TargetGroup;
use crate::dialects::alb::tables::TargetType;
use crate::objects::{Port, Service};
use crate::report::{Finding, Report};
use crate::shared::{
    CheckPort, Context, EndpointMode, ReadinessGate, find_port, names, pod_targets, resolve,
    static_backends,
};

/// The targets, and the check of the pods behind them.
type Found = (Vec<Target>, Option<(HealthCheck, Vec<Target>)>);

impl TargetGroup {
    /// `None` if it has no targets.
    pub(crate) fn backend(
        &self,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Backend> {
        let (subject, field) = &self.owner;
        let (outcome, how_to_adjust, how_to_uncover) = match subject.kind_and_name() {
            Some((ObjectKind::SERVICE, _)) => (
                "its connections are closed",
                "change the aws-load-balancer-healthcheck annotations",
                "set aws-load-balancer-nlb-target-type: ip, which takes such a pod out",
            ),
            _ => (
                "its requests get 503",
                "set healthcheck-path or success-codes",
                "set target-type: ip, which takes such a pod out",
            ),
        };
        let mut report = Report::new(subject.clone(), diagnoses);
        let mut complain = |finding: Finding| report.add(field, finding.so(outcome));
        let pods = resolve(&self.backend, self.mode(), context);
        let (targets, hidden) = match (pods, self.service_behind_nodes(context)) {
            (Ok(Endpoints::Assumed), Some(service)) if service.exposure.is_none() => {
                self.nodes(service, &[], context)
            }
            (Ok(name @ (Endpoints::Dns { .. } | Endpoints::Assumed)), _) => {
                return Some(self.over(name));
            }
            (Ok(pods), None) => self.pods(pods.addresses(), context),
            (Ok(pods), Some(service)) => self.nodes(service, pods.addresses(), context),
            (Err(finding), Some(service)) if finding.reason == Reason::NoReadyEndpoints => {
                // The NodePort is kube-proxy's to serve, whatever the slices say.
                self.nodes(service, &[], context).inspect(|_| complain(finding))
            }
            (Err(finding), _) => Err(finding),
        }
        .map_err(complain)
        .ok()?;

        let addresses = Endpoints::Addresses(targets.iter().map(|target| target.address).collect());
        let mut backend = self.over(addresses);
        backend.names = names(&targets);
        backend.checks = self.check.as_ref().map(|(check, _)| {
            let check = check.clone();
            let policy = self.policy.clone();
            let owners = vec![self.owner.clone()];
            Arc::new(Checks {
                check,
                targets,
                hidden,
                policy,
                owners,
                how_to_adjust,
                how_to_uncover,
            })
        });
        Some(self.stickiness.iter().cloned().fold(backend, Backend::sticky))
    }

    pub(crate) fn gate(&self, Context { store, reads, .. }: &Context) -> Option<ReadinessGate> {
        let name = &self.backend.service;
        let service = store.services.get(name, reads)?;
        if self.kind != TargetType::Ip || self.check.is_none() {
            return None;
        }
        let endpoints = store.slices_of(name, reads).into_iter().flat_map(|slice| &slice.endpoints);
        Some(ReadinessGate {
            backend: self.id.clone(),
            service: name.clone(),
            selector: service.selector.clone(),
            pods: endpoints.filter_map(|endpoint| endpoint.pod.clone()).collect(),
        })
    }

    fn over(&self, endpoints: Endpoints) -> Backend {
        let mut backend = Backend::new(self.id.clone(), endpoints, self.balance.clone());
        backend.service = Some(self.backend.service.clone());
        backend
    }

    fn mode(&self) -> EndpointMode {
        EndpointMode::Targets { is_udp: self.is_udp }
    }

    fn check_port(&self) -> &CheckPort {
        self.check.as_ref().map_or(&CheckPort::Traffic, |(_, port)| port)
    }

    fn near<'a>(&self, context: &Context<'a>) -> Option<&'a str> {
        if self.prefers_own_zone { context.options.zone.as_deref() } else { None }
    }

    /// Static backends take the place of nodes as well as of pods.
    fn service_behind_nodes<'a>(&self, context: &Context<'a>) -> Option<&'a Service> {
        let service = context.store.services.get(&self.backend.service, context.reads)?;
        let has_static_backends = static_backends(&self.backend, Some(service), context).is_some();
        if self.kind == TargetType::Instance && !has_static_backends { Some(service) } else { None }
    }

    fn pods(&self, addresses: &[SocketAddr], context: &Context) -> Result<Found, Finding> {
        let targets = pod_targets(
            &self.backend.service,
            addresses,
            self.check_port(),
            self.near(context),
            context,
        );
        Ok((targets.ok_or_else(|| self.no_check_port())?, None))
    }

    fn nodes(
        &self,
        service: &Service,
        pods: &[SocketAddr],
        context: &Context,
    ) -> Result<Found, Finding> {
        let Context { store, reads, .. } = context;
        let name = &self.backend.service;
        let traffic = find_port(service, self.backend.port.as_ref(), self.mode());
        let Some(port) = traffic.and_then(|port| port.node_port) else {
            if service.exposure.is_some() {
                let problem = format!("Service {name} has not been given a NodePort");
                return Err(Finding::new(
                    Reason::NoReadyEndpoints,
                    problem,
                    "Set the target type to ip, or give its port a nodePort",
                ));
            }
            let problem = format!(
                "the target type is instance, as by default, and Service {name} has no NodePort"
            );
            let fix = "Set the target type to ip, or give the Service type: NodePort";
            return Err(Finding::new(Reason::ServicePortNotFound, problem, fix));
        };
        let check_port = match self.check_port() {
            CheckPort::Traffic => port,
            CheckPort::Number(number) => *number,
            CheckPort::Named(name) => {
                let named =
                    find_port(service, Some(&Port::Name(name.clone())), EndpointMode::TcpPods);
                named.and_then(|port| port.node_port).ok_or_else(|| self.no_check_port())?
            }
        };
        // A node without a pod of its own would only fail its checks.
        let is_local = service.exposure.as_ref().is_some_and(|exposure| exposure.is_local);
        let endpoints = store.slices_of(name, reads).into_iter().flat_map(|slice| &slice.endpoints);
        let hosts = BTreeSet::from_iter(
            endpoints.filter(|it| is_local && it.is_ready).filter_map(|it| it.node.as_deref()),
        );
        let nodes = store
            .nodes
            .all(reads)
            .filter(|(name, _)| hosts.is_empty() || hosts.contains(name.name()));
        let near = self.near(context);
        let mut targets = Vec::from_iter(nodes.filter_map(|(name, node)| {
            let is_near = near.is_some() && node.zone.as_deref() == near;
            Some(Target {
                address: (node.address?, port).into(),
                check_port,
                name: Some(name.clone()),
                is_near,
            })
        }));
        targets.sort_by_key(|target| target.address);
        targets.dedup_by_key(|target| target.address);
        if targets.is_empty() {
            let problem =
                "the target type is instance, and no node is ready and open to load balancers";
            return Err(Finding::new(
                Reason::NoReadyEndpoints,
                problem,
                "Set the target type to ip, or check the nodes",
            ));
        }
        Ok((targets, self.hidden(service, check_port, pods, context)))
    }

    /// The pods get the check that reaches them through the nodes. If none does, they are only
    /// connected to.
    fn hidden(
        &self,
        service: &Service,
        check_port: u16,
        pods: &[SocketAddr],
        context: &Context,
    ) -> Option<(HealthCheck, Vec<Target>)> {
        let (check, _) = self.check.as_ref()?;
        let leads_to =
            service.ports.iter().find(|port| port.node_port == Some(check_port) && !port.is_udp);
        let (check, port) = match leads_to {
            Some(port) if port.name.is_empty() => (check.clone(), CheckPort::Traffic),
            Some(port) => (check.clone(), CheckPort::Named(port.name.clone())),
            None if self.is_udp => return None,
            None => (HealthCheck { probe: Probe::Connect, ..check.clone() }, CheckPort::Traffic),
        };
        Some((check, pod_targets(&self.backend.service, pods, &port, None, context)?))
    }

    fn no_check_port(&self) -> Finding {
        let problem = format!(
            "the health check names a port that Service {} does not have",
            self.backend.service
        );
        Finding::new(
            Reason::ServicePortNotFound,
            problem,
            "Name one of its ports, or give a number",
        )
    }
}
