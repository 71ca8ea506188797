//! The NLB that stands before an ALB.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::spec::{
    self, Action, Check, Form, LoadBalancerSpec, NetworkOnly, Pairs, Setting,
};
use narthex_model::{Diagnosis, Reason};

use super::addresses::Siting;
use super::settle::{Current, resolved, settle, settle_pairs};
use super::standstill::approval_needed;
use super::{Draft, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::naming::FRONTEND;
use crate::resources::{Balancer, Frontend, Listener, Target, TargetGroup, new_id};

const SWITCH: &str = "enable-frontend-nlb";

impl Draft<'_> {
    pub(super) fn frontend(
        &self,
        alb: &Balancer,
        warnings: &mut Vec<Diagnosis>,
    ) -> Result<Frontend, Objections> {
        let old = &self.found.frontend;
        // Which of its ports a held member needs, or guards, is not known.
        if self.has_held() {
            if self.served().any(|member| member.spec.frontend.is_on == Setting::Is(true)) {
                let problem =
                    "a member of the group is held, so the NLB before the ALB stays as it is";
                let problem =
                    PartialDiagnosis::new(Reason::InvalidAnnotation, problem, "Mend that member");
                warnings.extend(self.warn_all(SWITCH, &problem));
            }
            return Ok(old.clone());
        }
        let current = Current::Is(Some(old.balancer.is_some()));
        if settle(SWITCH, &self.members, current, |spec| Ok(spec.frontend.is_on.clone()))?
            != Some(true)
        {
            return match old
                .balancer
                .as_ref()
                .filter(|it| it.has_deletion_protection() && !self.approves(it))
            {
                Some(old) => {
                    let problem = format!(
                        "the NLB {} would be deleted, but it has deletion protection",
                        old.name
                    );
                    Err(self.object_all(SWITCH, &approval_needed(old, &problem, "To let it go")))
                }
                None => Ok(Frontend::default()),
            };
        }

        let tags = match self.agreed("tags", |spec| &spec.frontend.tags)? {
            Some(own) => own,
            None => settle_pairs("tags", &self.members, None, |spec| Some(&spec.tags))?,
        };
        let balancer = self.frontend_balancer(alb, &tags, warnings)?;
        let is_kept = old.balancer.as_ref().is_some_and(|old| old.id == balancer.id);
        let mut frontend = Frontend { balancer: Some(balancer), ..Frontend::default() };
        for &port in BTreeSet::from_iter(self.served().flat_map(|it| it.spec.frontend.ports.keys()))
        {
            let key = "frontend-nlb-listener-port-mapping";
            let to = settle(key, &self.members, Current::Nothing, |spec| {
                Ok(spec.frontend.ports.get(&port).copied().into())
            })?;
            let group = self.frontend_group(port, &tags)?;
            let listener = self.frontend_listener(
                port,
                &group,
                old.listeners.get(&port).filter(|_| is_kept),
                &tags,
            );
            frontend.targets.insert(group.id.clone(), Target::new(&alb.id, to.unwrap_or(port)));
            frontend.listeners.insert(port, listener);
            frontend.target_groups.push(group);
        }
        Ok(frontend)
    }

    /// Of members that disagree, the oldest wins.
    fn agreed<T: Clone + PartialEq>(
        &self,
        key: &str,
        setting: impl Fn(&LoadBalancerSpec) -> &Setting<T>,
    ) -> Result<Option<T>, Objections> {
        settle(&format!("frontend-nlb-{key}"), &self.members, Current::Nothing, |spec| {
            Ok(setting(spec).clone())
        })
    }

    fn frontend_balancer(
        &self,
        alb: &Balancer,
        tags: &Pairs,
        warnings: &mut Vec<Diagnosis>,
    ) -> Result<Balancer, Objections> {
        let found = self.found.frontend.balancer.as_ref();
        let scheme = self.agreed("scheme", |spec| &spec.frontend.scheme)?;
        let scheme = scheme.unwrap_or(self.options.default_load_balancer_scheme.clone());
        if let Some(old) = found.filter(|old| old.scheme != scheme) {
            let problem = format!(
                "the NLB {} is {}, and one that is {scheme} would have another address",
                old.name, old.scheme
            );
            let undo = format!("Set the scheme to {}", old.scheme);
            if let Some(problem) = self.obstacle_to_leaving(old, problem, &undo) {
                return Err(self.object_all("frontend-nlb-scheme", &problem));
            }
        }
        let old = found.filter(|old| old.scheme == scheme);
        let name = old.map_or_else(|| self.names.frontend(&alb.name), |old| old.name.clone());
        self.check_name(SWITCH, &name, found)?;

        let allocations = self.agreed("eip-allocations", |spec| &spec.frontend.allocations)?;
        let network =
            NetworkOnly { allocations: allocations.unwrap_or_default(), ..NetworkOnly::default() };
        let siting = Siting { is_frontend: true, scheme: &scheme, old, network: &network };
        let subnets = self.placements(&siting, warnings)?;
        let groups =
            settle("frontend-nlb-security-groups", &self.members, Current::Nothing, |spec| {
                resolved(&spec.frontend.security_groups, |names| self.named_groups(names))
            })?;
        let new = || Balancer {
            id: new_id(format!("load balancer {name}")),
            dns_name: new_id(format!("of {name}")),
            name: name.clone(),
            vpc: alb.vpc.clone(),
            kind: "network".into(),
            scheme: scheme.clone(),
            is_provisioning: true,
            ..Balancer::default()
        };
        Ok(Balancer {
            address_type: if alb.is_dualstack() { "dualstack" } else { "ipv4" }.into(),
            subnets,
            security_groups: groups.unwrap_or(alb.security_groups.clone()),
            attributes: self
                .agreed("attributes", |spec| &spec.frontend.attributes)?
                .unwrap_or_default(),
            tags: self.tags(FRONTEND, tags, old.map(|old| &old.tags)),
            ..old.cloned().unwrap_or_else(new)
        })
    }

    fn frontend_group(&self, port: u16, tags: &Pairs) -> Result<TargetGroup, Objections> {
        let own = |spec: &LoadBalancerSpec| {
            let has_say = spec.frontend.has_own_check && spec.frontend.ports.contains_key(&port);
            Ok(if has_say { Setting::Is(spec.frontend.check.clone()) } else { Setting::None })
        };
        let check = settle("frontend-nlb-healthcheck-path", &self.members, Current::Nothing, own)?;
        let mut users =
            self.served().map(|it| &it.spec.frontend).filter(|it| it.ports.contains_key(&port));
        let check: Check = check.or(users.next().map(|it| it.check.clone())).unwrap_or_default();

        let key = format!("{FRONTEND}-tg-TCP-{port}");
        let old = self
            .found
            .frontend
            .target_groups
            .iter()
            .find(|old| self.names.resource(&old.tags) == key);
        let name = old
            .map_or_else(|| self.names.frontend_target_group(port, &check), |old| old.name.clone());
        Ok(TargetGroup {
            id: old.map_or_else(|| new_id(format!("target group {name}")), |old| old.id.clone()),
            name,
            vpc: self.account.vpc.id.clone(),
            port: port.into(),
            form: Form { target_type: "alb".into(), protocol: "TCP".into(), version: None },
            is_ipv6: false,
            check,
            attributes: BTreeMap::new(),
            tags: self.tags(&key, tags, old.map(|old| &old.tags)),
            owner: None,
        })
    }

    fn frontend_listener(
        &self,
        port: u16,
        group: &TargetGroup,
        old: Option<&Listener>,
        tags: &Pairs,
    ) -> Listener {
        let key = format!("{FRONTEND}-ls-TCP-{port}");
        Listener {
            id: old.map_or_else(|| new_id(format!("listener {key}")), |old| old.id.clone()),
            port,
            protocol: "TCP".into(),
            tls: None,
            certificates: BTreeSet::new(),
            default: Action::forward([(spec::Target::Arn(group.id.clone()), 1)].into(), None),
            rules: Vec::new(),
            foreign_priorities: BTreeSet::new(),
            attributes: Pairs::new(),
            tags: self.tags(&key, tags, old.map(|old| &old.tags)),
            owner: None,
        }
    }
}
