//! A held member may guard a whole port or load balancer. While such a guard is not in force, the
//! members that would expose more behind it are held too.

use narthex_compile::spec::{Action, LoadBalancerSpec, Setting};
use narthex_model::Reason;

use super::settle::field;
use super::{Draft, Member, Objections};
use crate::diagnosis::Problem;
use crate::naming::OWNER_TAG;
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
    pub(super) fn check_guards(&self, wanted: &Resources) -> Result<(), Objections> {
        let Some(balancer) = &wanted.balancer else { return Ok(()) };
        let unreadable = self.members.iter().map(|member| member.wish);
        let unreadable = unreadable.filter(|wish| wish.stack.is_none()).map(|wish| &wish.subject);
        let unreadable = unreadable.chain(self.awaited).next();
        for listener in wanted.listeners.values() {
            let port = listener.port;
            if let Some(other) = unreadable {
                let problem =
                    format!("{other} in the same group cannot be read, and may guard port {port}");
                self.hold_exposed(wanted, listener, Gap::Unsure, problem)?;
            }
            for member in self.members.iter().filter(|it| it.is_held && !it.is_opaque) {
                let wish = member.wish;
                let gaps = [
                    ("inbound-cidrs", self.clients_gap(wish, wanted, port)),
                    ("security-groups", self.groups_gap(wish, wanted, balancer, port)),
                    ("scheme", scheme_gap(wish, balancer)),
                    ("ssl-redirect", redirect_gap(wish, listener)),
                    ("ssl-policy", policy_gap(wish, listener)),
                    ("mutual-authentication", mutual_authentication_gap(wish, listener)),
                    (wish.firewall.unwrap_or_default(), self.firewall_gap(wish)),
                ];
                for (key, gap) in gaps {
                    let Some(gap) = gap else { continue };
                    let problem = format!(
                        "{} in the same group is held, and port {port} would lack its {key}",
                        wish.subject
                    );
                    self.hold_exposed(wanted, listener, gap, problem)?;
                }
            }
        }
        Ok(())
    }

    fn hold_exposed(
        &self,
        wanted: &Resources,
        listener: &Listener,
        gap: Gap,
        problem: String,
    ) -> Result<(), Objections> {
        let old = self.found.listeners.get(&listener.port);
        let loses_named_groups = self.found.balancer.is_some()
            && wanted.security_group.is_some()
            && !self.has_own_group();
        let exposes = |wish: &&LoadBalancerSpec| match old {
            _ if loses_named_groups => true,
            Some(old) if old.protocol == listener.protocol => {
                gap == Gap::Missing && forwards_more(wish, listener, old)
            }
            _ => wish.ports.contains_key(&listener.port),
        };
        let fix = "Mend that one, or move one of the two to another group";
        let problem = Problem::new(Reason::InvalidAnnotation, problem, fix);
        let exposed = self.served().map(|member| member.wish).filter(exposes);
        let objections = Vec::from_iter(
            exposed.map(|wish| problem.holding(&wish.subject, field(&wish.subject, "group.name"))),
        );
        if objections.is_empty() { Ok(()) } else { Err(objections) }
    }

    fn clients_gap(&self, wish: &LoadBalancerSpec, wanted: &Resources, port: u16) -> Option<Gap> {
        let clients = &wish.shared.clients;
        let asked = clients.value().map(|clients| self.sources(clients)).unwrap_or_default();
        if *clients == Setting::None || !may_use(wish, port) || self.everyone().is_subset(&asked) {
            return None;
        }
        let Some(group) = &wanted.security_group else {
            // Named groups take the place of the clients of the member that names them.
            let names_groups = wish.shared.security_groups != Setting::None;
            return if names_groups { None } else { Some(Gap::Unsure) };
        };
        let admitted = group.sources(port);
        if admitted.is_subset(&asked) {
            None
        } else if self.is_open(&admitted, &asked) && !wish.has_unknown_ports {
            Some(Gap::Missing)
        } else {
            Some(Gap::Unsure)
        }
    }

    fn groups_gap(
        &self,
        wish: &LoadBalancerSpec,
        wanted: &Resources,
        balancer: &Balancer,
        port: u16,
    ) -> Option<Gap> {
        let mut asked = match &wish.shared.security_groups {
            Setting::None => return None,
            Setting::Unreadable => [].into(),
            Setting::Is(names) => self.named_groups(names).unwrap_or_default(),
        };
        asked.insert(self.backend_group().0);
        match &wanted.security_group {
            Some(own) if self.is_open(&own.sources(port), &[].into()) => Some(Gap::Missing),
            None if balancer.security_groups.is_subset(&asked) => None,
            _ => Some(Gap::Unsure),
        }
    }

    /// narthex-aws neither reads nor changes WAF and Shield. They cover the whole load balancer, and
    /// are there if the AWS Load Balancer Controller served a member that asks for them.
    fn firewall_gap(&self, wish: &LoadBalancerSpec) -> Option<Gap> {
        let key = wish.firewall?;
        let mut askers = self.members.iter().filter(|it| it.wish.firewall == Some(key));
        if askers.any(|member| self.is_taken_over(member)) { None } else { Some(Gap::Missing) }
    }

    /// Whether it has the load balancer's address, and narthex-aws wrote none of its rules.
    fn is_taken_over(&self, member: &Member) -> bool {
        let Some(balancer) = &self.found.balancer else { return false };
        let name = member.wish.subject.name().map(ToString::to_string);
        member.marks.addresses.iter().flatten().any(|address| *address == balancer.dns_name)
            && self.found.rules().all(|rule| rule.tags.get(OWNER_TAG) != name.as_ref())
    }
}

fn scheme_gap(wish: &LoadBalancerSpec, balancer: &Balancer) -> Option<Gap> {
    match &wish.shared.scheme {
        _ if balancer.scheme == "internal" => None,
        Setting::Is(scheme) if scheme == "internal" => Some(Gap::Missing),
        Setting::Unreadable => Some(Gap::Unsure),
        _ => None,
    }
}

fn redirect_gap(wish: &LoadBalancerSpec, listener: &Listener) -> Option<Gap> {
    let is_plain = listener.protocol == "HTTP" && !matches!(listener.default, Action::Redirect(_));
    if is_plain && wish.shared.ssl_redirect != Setting::None { Some(Gap::Missing) } else { None }
}

fn policy_gap(wish: &LoadBalancerSpec, listener: &Listener) -> Option<Gap> {
    let tls = listener.tls.as_ref()?;
    match &wish.shared.ssl_policy {
        Setting::None => None,
        Setting::Is(policy) if *policy == tls.policy => None,
        _ if may_use(wish, listener.port) => Some(Gap::Unsure),
        _ => None,
    }
}

fn mutual_authentication_gap(wish: &LoadBalancerSpec, listener: &Listener) -> Option<Gap> {
    let current = listener.mutual_authentication.as_deref();
    match &wish.mutual_authentication {
        Setting::Is(modes) => {
            let asked = modes.get(&listener.port)?;
            let is_in_force = current == Some("verify") || current == Some(asked);
            if is_in_force { None } else { Some(Gap::Missing) }
        }
        Setting::Unreadable if listener.tls.is_some() && may_use(wish, listener.port) => {
            Some(Gap::Unsure)
        }
        _ => None,
    }
}

fn may_use(wish: &LoadBalancerSpec, port: u16) -> bool {
    wish.has_unknown_ports || wish.ports.contains_key(&port)
}

/// Whether the member's requests would reach a target group by a way that they do not have yet.
fn forwards_more(wish: &LoadBalancerSpec, new: &Listener, old: &Listener) -> bool {
    let leads_further = |new: &Action, old: Option<&Action>| {
        let known = old.map(Action::targets).unwrap_or_default();
        new.targets().iter().any(|target| !known.contains(target))
    };
    let owner = Some(&wish.subject);
    let by_rule = new.rules.iter().filter(|rule| rule.owner.as_ref() == owner).any(|rule| {
        let before = old.rules.iter().find(|old| old.id == rule.id);
        leads_further(&rule.body.action, before.map(|old| &old.body.action))
    });
    let has_default = wish.ports.get(&new.port).is_some_and(|own| own.default != Setting::None);
    by_rule || (has_default && leads_further(&new.default, Some(&old.default)))
}
