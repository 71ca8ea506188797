//! A held member may guard a whole port or load balancer. While such a guard is not in force, the
//! members that would expose more behind it are held too.

use narthex_compile::spec::{Action, LoadBalancerSpec, Protection, Setting};
use narthex_model::Reason;

use super::settle::field;
use super::{Draft, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Balancer, Listener, Resources};

/// How far a guard is from being in force on a port.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    /// What AWS has may be the guard as it last worked. That is enough for a port that is open
    /// already, and no other opens.
    Unsure,
    /// No rule that forwards is added either.
    Missing,
}

impl Draft<'_> {
    pub(super) fn check_guards(&self, desired: &Resources) -> Result<(), Objections> {
        let Some(balancer) = &desired.balancer else { return Ok(()) };
        let unreadable = self.members.iter().map(|member| member.spec);
        let unreadable = unreadable.filter(|spec| spec.stack.is_none()).map(|spec| &spec.subject);
        let unreadable = unreadable.chain(self.awaited).next();
        for listener in desired.listeners.values() {
            let port = listener.port;
            if let Some(other) = unreadable {
                let problem =
                    format!("{other} in the same group cannot be read, and may guard port {port}");
                self.hold_exposed(desired, listener, Gap::Unsure, problem)?;
            }
            for member in self.members.iter().filter(|it| it.is_held && !it.is_opaque) {
                let spec = member.spec;
                let gaps = [
                    ("inbound-cidrs", self.clients_gap(spec, desired, port)),
                    ("security-groups", self.groups_gap(spec, desired, balancer, port)),
                    ("scheme", scheme_gap(spec, balancer)),
                    ("ssl-redirect", redirect_gap(spec, listener)),
                    ("ssl-policy", policy_gap(spec, listener)),
                    ("mutual-authentication", mutual_authentication_gap(spec, listener)),
                ];
                let protections = spec.protections.iter().map(|(protection, asked)| {
                    (asked.key, self.protection_gap(spec, *protection, desired))
                });
                for (key, gap) in gaps.into_iter().chain(protections) {
                    let Some(gap) = gap else { continue };
                    let problem = format!(
                        "{} in the same group is held, and port {port} would lack its {key}",
                        spec.subject
                    );
                    self.hold_exposed(desired, listener, gap, problem)?;
                }
            }
        }
        Ok(())
    }

    fn hold_exposed(
        &self,
        desired: &Resources,
        listener: &Listener,
        gap: Gap,
        problem: String,
    ) -> Result<(), Objections> {
        let old = self.found.listeners.get(&listener.port);
        let loses_named_groups = self.found.balancer.is_some()
            && desired.security_group.is_some()
            && !self.has_own_group();
        let exposes = |spec: &&LoadBalancerSpec| match old {
            _ if loses_named_groups => true,
            Some(old) if old.protocol == listener.protocol => {
                gap == Gap::Missing && forwards_more(spec, listener, old)
            }
            _ => spec.ports.contains_key(&listener.port),
        };
        let fix = "Mend that one, or move one of the two to another group";
        let problem = PartialDiagnosis::new(Reason::InvalidAnnotation, problem, fix);
        let exposed = self.served().map(|member| member.spec).filter(exposes);
        let objections = Vec::from_iter(
            exposed.map(|spec| problem.holding(&spec.subject, field(&spec.subject, "group.name"))),
        );
        if objections.is_empty() { Ok(()) } else { Err(objections) }
    }

    fn clients_gap(&self, spec: &LoadBalancerSpec, desired: &Resources, port: u16) -> Option<Gap> {
        let clients = &spec.shared.clients;
        let asked = clients.value().map(|clients| self.sources(clients)).unwrap_or_default();
        if *clients == Setting::None || !may_use(spec, port) || self.everyone().is_subset(&asked) {
            return None;
        }
        let Some(group) = &desired.security_group else {
            // Named groups take the place of the clients of the member that names them.
            let names_groups = spec.shared.security_groups != Setting::None;
            return if names_groups { None } else { Some(Gap::Unsure) };
        };
        let admitted = group.sources(port);
        if admitted.is_subset(&asked) {
            None
        } else if self.is_open(&admitted, &asked) && !spec.has_unknown_ports {
            Some(Gap::Missing)
        } else {
            Some(Gap::Unsure)
        }
    }

    fn groups_gap(
        &self,
        spec: &LoadBalancerSpec,
        desired: &Resources,
        balancer: &Balancer,
        port: u16,
    ) -> Option<Gap> {
        let mut asked = match &spec.shared.security_groups {
            Setting::None => return None,
            Setting::Unreadable => [].into(),
            Setting::Is(names) => self.named_groups(names).unwrap_or_default(),
        };
        asked.insert(self.backend_group().0);
        match &desired.security_group {
            Some(own) if self.is_open(&own.sources(port), &[].into()) => Some(Gap::Missing),
            None if balancer.security_groups.is_subset(&asked) => None,
            _ => Some(Gap::Unsure),
        }
    }

    /// WAF and Shield cover the whole load balancer.
    fn protection_gap(
        &self,
        spec: &LoadBalancerSpec,
        protection: Protection,
        desired: &Resources,
    ) -> Option<Gap> {
        let given = desired.protections.get(&protection).and_then(|it| it.value.as_ref());
        match (self.asked_protection(spec, protection), given) {
            (Ok(Setting::None | Setting::Is(None)), _) => None,
            (Ok(Setting::Is(Some(asked))), Some(given)) if asked == *given => None,
            (_, Some(_)) => Some(Gap::Unsure),
            (_, None) => Some(Gap::Missing),
        }
    }
}

fn scheme_gap(spec: &LoadBalancerSpec, balancer: &Balancer) -> Option<Gap> {
    match &spec.shared.scheme {
        _ if balancer.scheme == "internal" => None,
        Setting::Is(scheme) if scheme == "internal" => Some(Gap::Missing),
        Setting::Unreadable => Some(Gap::Unsure),
        _ => None,
    }
}

fn redirect_gap(spec: &LoadBalancerSpec, listener: &Listener) -> Option<Gap> {
    let is_plain = listener.protocol == "HTTP" && !matches!(listener.default, Action::Redirect(_));
    if is_plain && spec.shared.ssl_redirect != Setting::None { Some(Gap::Missing) } else { None }
}

fn policy_gap(spec: &LoadBalancerSpec, listener: &Listener) -> Option<Gap> {
    let tls = listener.tls.as_ref()?;
    match &spec.shared.ssl_policy {
        Setting::None => None,
        Setting::Is(policy) if *policy == tls.policy => None,
        _ if may_use(spec, listener.port) => Some(Gap::Unsure),
        _ => None,
    }
}

fn mutual_authentication_gap(spec: &LoadBalancerSpec, listener: &Listener) -> Option<Gap> {
    let current = listener.tls.as_ref().and_then(|tls| Some(tls.mutual.as_ref()?.mode.as_str()));
    match &spec.mutual_tls {
        Setting::Is(modes) => {
            let asked = &modes.get(&listener.port)?.as_ref()?.mode;
            let is_in_force = current == Some("verify") || current == Some(asked);
            if is_in_force { None } else { Some(Gap::Missing) }
        }
        Setting::Unreadable if listener.tls.is_some() && may_use(spec, listener.port) => {
            Some(Gap::Unsure)
        }
        _ => None,
    }
}

fn may_use(spec: &LoadBalancerSpec, port: u16) -> bool {
    spec.has_unknown_ports || spec.ports.contains_key(&port)
}

/// Whether the member's requests would reach a target group by a way that they do not have yet.
fn forwards_more(spec: &LoadBalancerSpec, new: &Listener, old: &Listener) -> bool {
    let leads_further = |new: &Action, old: Option<&Action>| {
        let known = old.map(Action::targets).unwrap_or_default();
        new.targets().iter().any(|target| !known.contains(target))
    };
    let owner = Some(&spec.subject);
    let by_rule = new.rules.iter().filter(|rule| rule.owner.as_ref() == owner).any(|rule| {
        let before = old.rules.iter().find(|old| old.id == rule.id);
        leads_further(&rule.body.action, before.map(|old| &old.body.action))
    });
    let has_default = spec.ports.get(&new.port).is_some_and(|own| own.default != Setting::None);
    by_rule || (has_default && leads_further(&new.default, Some(&old.default)))
}
