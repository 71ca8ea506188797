//! This dialect's units, and what they have built.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{
    Backend, BackendId, Diagnosis, ObjectName, Protocol, RouteEndpoint, Subject, TlsFault,
    WireProtocol,
};

use super::grouping::Groups;
use super::member::{self, Membership};
use super::placement::{Balancer, Key, Placement, place};
use super::tables::ingress::TABLE;
use super::{class, group, nlb, tables};
use crate::dialects::{Advice, Dialect, Environment, Installer, Output, Publication};
use crate::incremental::Input;
use crate::objects::{Ingress, Object};
use crate::options::Options;
use crate::shared::{Context, ReadinessGate, Vocabulary, is_watched};

#[derive(Default)]
pub(crate) struct Alb {
    groups: Groups,
    balancers: BTreeMap<Key, Balancer>,
    /// The backends that each Ingress and Service has put in the output.
    backends: BTreeMap<Subject, Vec<BackendId>>,
    placement: Placement,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Unit {
    /// The target groups of one Ingress.
    Targets(ObjectName),
    Balancer(Key),
    Placement,
}

pub(crate) enum UnitResult {
    Targets(ObjectName, Vec<Backend>, Vec<ReadinessGate>),
    Group(Key, Option<Balancer>),
    Nlb(ObjectName, Option<Balancer>, Vec<ReadinessGate>),
    Placement(Placement),
}

struct AlbAdvice;

impl Dialect for Alb {
    type Unit = Unit;
    type Claims = Membership;
    type Built = UnitResult;

    const ADVICE: &'static dyn Advice = &AlbAdvice;
    const SHARES_ADDRESS: bool = false;
    const VOCABULARY: Option<Vocabulary> = Some(Vocabulary::Alb);

    fn unit_for(object: &Object, _: bool, options: &Options) -> Option<Unit> {
        if options.serves_alb() && object.as_service().is_some_and(nlb::is_claimed) {
            Some(Unit::Balancer(Key::Service(object.name.clone())))
        } else {
            None
        }
    }

    fn claims(
        &self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<Membership> {
        member::membership(name, ingress, context, diagnoses)
    }

    fn refuse(
        &self,
        name: &ObjectName,
        ingress: &Ingress,
        context: &Context,
    ) -> Option<Membership> {
        member::refusal(name, ingress, context)
    }

    fn build(
        &self,
        unit: &Unit,
        context: &Context,
        environment: &Environment,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Option<UnitResult> {
        Some(match unit {
            Unit::Targets(name) => {
                let groups = self.groups.member(name).map_or(&[][..], |member| &member.targets);
                let backends = groups.iter().filter_map(|group| group.backend(context, diagnoses));
                let gates = groups.iter().filter_map(|group| group.gate(context));
                UnitResult::Targets(name.clone(), backends.collect(), gates.collect())
            }
            Unit::Balancer(Key::Service(name)) => build_nlb(name, context, environment, diagnoses)?,
            Unit::Balancer(key) => {
                let members = self.groups.members_of(key);
                // A group that is gone must read nothing, or its unit would be kept for ever.
                if members.is_empty() {
                    return Some(UnitResult::Group(key.clone(), None));
                }
                let base = environment.base_settings(context.reads)?;
                let balancer = group::balancer(key, members, context.options, base, diagnoses);
                UnitResult::Group(key.clone(), balancer)
            }
            Unit::Placement => {
                let taken = environment.taken_ports(context.reads);
                UnitResult::Placement(place(self.balancers.values(), taken, context, diagnoses))
            }
        })
    }

    fn install_claims(
        &mut self,
        name: &ObjectName,
        claims: Option<Membership>,
        installer: &mut Installer<Unit>,
    ) -> Option<Input> {
        let member = match claims {
            Some(Membership::Member(member)) => Some(Arc::from(member)),
            _ if self.groups.member(name).is_none() => return None,
            _ => None,
        };
        for key in self.groups.set_member(name, member) {
            installer.schedule(Unit::Balancer(key));
        }
        installer.schedule(Unit::Targets(name.clone()));
        Some(self.groups.member(name)?.fingerprint)
    }

    fn install(&mut self, built: UnitResult, installer: &mut Installer<Unit>) {
        match built {
            UnitResult::Targets(name, backends, gates) => {
                let ids = backends.iter().map(|backend| backend.id.clone()).collect();
                self.replace_targets(Subject::ingress(name), ids, gates, installer.output);
                for backend in backends {
                    installer.output.set_backend(&backend.id.clone(), Some(backend));
                }
            }
            UnitResult::Group(key, balancer) => self.set_balancer(key, balancer, installer),
            UnitResult::Nlb(name, balancer, gates) => {
                // A stream holds its backends, so only their health checks go to the output.
                let backends = Vec::from_iter(balancer.iter().flat_map(Balancer::stream_backends));
                let ids = backends.iter().map(|backend| backend.id.clone()).collect();
                self.replace_targets(Subject::service(name.clone()), ids, gates, installer.output);
                for backend in backends {
                    installer.output.set_checks(&backend.id, backend.checks.clone());
                }
                self.set_balancer(Key::Service(name), balancer, installer);
            }
            UnitResult::Placement(placement) => self.placement = placement,
        }
    }

    fn publish(&self, options: &Options, _: &Output, publication: &mut Publication) {
        publication.can_serve |= options.serves_alb();
        publication.add_load_balancers(&self.placement.addresses);
        for (bind, listener, owners) in &self.placement.listeners {
            publication.ports.listen(*bind, listener.clone(), owners.clone());
        }
    }

    fn annotation_without_effect(name: &str, _: &Options) -> Option<&'static str> {
        tables::without_effect(name)
    }
}

impl Alb {
    fn set_balancer(
        &mut self,
        key: Key,
        balancer: Option<Balancer>,
        installer: &mut Installer<Unit>,
    ) {
        match balancer {
            Some(balancer) => self.balancers.insert(key, balancer),
            None => self.balancers.remove(&key),
        };
        installer.schedule(Unit::Placement);
    }

    /// Takes an object's old backends out of the output, and records its new ones.
    fn replace_targets(
        &mut self,
        owner: Subject,
        backends: Vec<BackendId>,
        gates: Vec<ReadinessGate>,
        output: &mut Output,
    ) {
        for id in self.backends.remove(&owner).unwrap_or_default() {
            output.set_backend(&id, None);
        }
        if gates.is_empty() {
            output.gates.remove(&owner);
        } else {
            output.gates.insert(owner.clone(), gates);
        }
        if !backends.is_empty() {
            self.backends.insert(owner, backends);
        }
    }
}

/// `None` until the process has its settings.
fn build_nlb(
    name: &ObjectName,
    context: &Context,
    environment: &Environment,
    diagnoses: &mut Vec<Diagnosis>,
) -> Option<UnitResult> {
    let Context { store, reads, .. } = context;
    let absent = || Some(UnitResult::Nlb(name.clone(), None, Vec::new()));
    // Reading one that is not ours would keep its unit for ever.
    if !store.services.untracked().get(name).is_some_and(|service| nlb::is_claimed(service)) {
        return absent();
    }
    let service = store.services.get(name, reads)?;
    if !is_watched(name.namespace(), context) || class::is_left_to_aws(nlb::CLASS, context) {
        return absent();
    }
    let base = environment.base_settings(reads)?;
    let (balancer, gates) = nlb::balancer(name, service, context, base, diagnoses);
    Some(UnitResult::Nlb(name.clone(), Some(balancer), gates))
}

impl Advice for AlbAdvice {
    fn read_timeout(&self, _: &Options) -> String {
        format!("idle_timeout.timeout_seconds in {}load-balancer-attributes", TABLE.prefix)
    }

    fn other_protocol(&self, route: &RouteEndpoint, spoken: WireProtocol, _: &Options) -> String {
        let version = match spoken.protocol {
            Protocol::FastCgi => {
                return "Put a web server in front of it, as no ALB speaks that".into();
            }
            Protocol::Http2 => "GRPC",
            Protocol::Http10 | Protocol::Http1 => "HTTP1",
        };
        let mut changes = Vec::new();
        if spoken.tls != route.tls {
            let protocol = if spoken.tls { "HTTPS" } else { "HTTP" };
            changes.push(format!("{}backend-protocol: {protocol}", TABLE.prefix));
        }
        if spoken.protocol != route.protocol {
            changes.push(format!("{}backend-protocol-version: {version}", TABLE.prefix));
        }
        format!("Set {}", changes.join(" and "))
    }

    fn backend_tls(&self, _: &TlsFault, _: &Options) -> String {
        "Have the pod take any client, as an ALB shows it neither a name nor a certificate".into()
    }

    fn strip_prefix(&self, prefix: &str, route: &RouteEndpoint, _: &Options) -> String {
        let rewrite = format!(r#"{{"regex":"^{prefix}/?(.*)$","replace":"/$1"}}"#);
        let transform =
            format!(r#"[{{"type":"url-rewrite","urlRewriteConfig":{{"rewrites":[{rewrite}]}}}}]"#);
        format!("add {}transforms.{}: '{transform}'", TABLE.prefix, route.origin.service)
    }
}
