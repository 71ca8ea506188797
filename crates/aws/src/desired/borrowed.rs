//! A stack on an ALB that is somebody else's. It adds rules to that, and changes nothing more.

use std::collections::BTreeMap;

use narthex_compile::spec::{BORROWED, LoadBalancerSpec, Setting};
use narthex_model::{FieldPath, Reason, field};

use super::balancer::SecuredBalancer;
use super::settle::{Current, field, resolved, settle_at};
use super::{Desired, Draft, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::resources::{Balancer, Id, Listener, Resources};

impl Draft<'_> {
    /// Returns `None` if the stack is to have a load balancer of its own, and has no other.
    pub(super) fn attempt_elsewhere(&self) -> Result<Option<Desired>, Objections> {
        let place = FieldPath::annotation(BORROWED);
        let old = self.found.balancer.as_ref();
        let borrowed = |old: &Balancer| if old.is_borrowed { Some(old.id.clone()) } else { None };
        let asked = settle_at(
            |_| place.clone(),
            &self.members,
            Current::of(old, borrowed),
            |spec| resolved(&spec.shared.borrowed, |name| self.lent(name)),
        )?;
        let Some(old) = old else { return Ok(None) };
        if asked == borrowed(old) {
            return if old.is_borrowed { self.on_borrowed(old).map(Some) } else { Ok(None) };
        }
        let problem = format!(
            "it is served by {}, and another load balancer would have another address",
            old.name
        );
        if let Some(problem) = self.obstacle_to_leaving(old, problem, "Undo the change") {
            return Err(self
                .served()
                .map(|it| problem.holding(&it.spec.subject, &place))
                .collect());
        }
        // A target group serves one load balancer, so the stack first has to leave the old one.
        let resources = Resources {
            security_group: self.found.security_group.clone(),
            target_groups: self.found.target_groups.clone(),
            bindings: self.found.bindings.clone(),
            ..Resources::default()
        };
        Ok(Some(Desired { resources, is_moving: true, ..Desired::default() }))
    }

    fn lent(&self, name: &str) -> Result<Id, PartialDiagnosis> {
        let vpc = &self.account.vpc.id;
        let mut near =
            self.account.balancers.iter().filter(|it| it.kind == "application" && it.vpc == *vpc);
        let Some(balancer) = near.find(|it| it.is_called(name)) else {
            let problem = format!("{vpc} has no ALB {name:?}");
            return Err(PartialDiagnosis::new(
                Reason::AwsResourceNotFound,
                problem,
                "Name one that exists",
            ));
        };
        if self.names.may_borrow(&balancer.tags) && !self.names.owns(&balancer.tags) {
            return Ok(balancer.id.clone());
        }
        Err(self.not_lent(&format!("the ALB {} is not", balancer.name), "it and its listeners"))
    }

    fn not_lent(&self, start: &str, what: &str) -> PartialDiagnosis {
        let stack = self.names.stack;
        let fix = format!(
            "Have its owner give {what} the tag {} with the value {stack}",
            self.names.lending_tag()
        );
        PartialDiagnosis::new(Reason::AwsResourceNotFound, format!("{start} lent to {stack}"), fix)
    }

    fn on_borrowed(&self, balancer: &Balancer) -> Result<Desired, Objections> {
        for member in self.served() {
            self.check_borrower(member.spec, balancer)?;
        }
        let mut target_groups = self.target_groups()?;
        let mut listeners = BTreeMap::new();
        for (&port, old) in &self.found.listeners {
            let rules = self.rules(port, false, &target_groups)?;
            listeners.insert(port, Listener { rules, ..old.clone() });
        }
        let manages =
            self.served().all(|it| it.spec.shared.manages_backend_rules != Setting::Is(false));
        let secured = SecuredBalancer {
            balancer: balancer.clone(),
            security_group: None,
            backend_group: None,
            // The targets see all of its groups, so any one will do.
            source: balancer.security_groups.first().filter(|_| manages).cloned(),
            diagnoses: Vec::new(),
        };
        let mut bindings = self.bindings(&target_groups, &secured)?;
        self.keep_what_is_held(&listeners, &mut target_groups, &mut bindings);
        let balancer = Some(secured.balancer);
        let resources =
            Resources { balancer, listeners, target_groups, bindings, ..Resources::default() };
        let diagnoses = self.check_quotas(&resources)?;
        Ok(Desired { resources, diagnoses, ..Desired::default() })
    }

    fn check_borrower(
        &self,
        spec: &LoadBalancerSpec,
        balancer: &Balancer,
    ) -> Result<(), Objections> {
        if let Some(place) = beyond_rules(spec, balancer) {
            let problem =
                format!("on the borrowed ALB {}, narthex-aws makes only rules", balancer.name);
            let fix = "Have its owner set this there, and remove it here";
            let problem = PartialDiagnosis::new(Reason::UnsupportedAnnotation, problem, fix);
            return Err(vec![problem.holding(&spec.subject, place)]);
        }
        for (port, asked) in &spec.ports {
            if self.found.listeners.get(port).is_none_or(|lent| lent.protocol != asked.protocol) {
                let start = format!(
                    "{} has no {} listener on port {port} that is",
                    balancer.name, asked.protocol
                );
                let problem = self.not_lent(&start, "such a listener");
                return Err(vec![
                    problem.holding(&spec.subject, field(&spec.subject, "listen-ports")),
                ]);
            }
        }
        Ok(())
    }
}

/// Where the member asks for something of the load balancer itself. Much of that is a guard.
fn beyond_rules(spec: &LoadBalancerSpec, balancer: &Balancer) -> Option<FieldPath> {
    let shared = &spec.shared;
    let differs =
        |asked: &Setting<String>, given: &String| asked.value().is_some_and(|asked| asked != given);
    if spec.ports.values().any(|listener| listener.default != Setting::None) {
        return Some(field!(spec.defaultBackend));
    } else if !spec.imported_secrets.is_empty() {
        return Some(field!(spec.tls));
    }
    let settings = [
        ("load-balancer-name", differs(&shared.name, &balancer.name)),
        ("scheme", differs(&shared.scheme, &balancer.scheme)),
        ("ip-address-type", differs(&shared.address_type, &balancer.address_type)),
        ("subnets", shared.subnets != Setting::None),
        ("security-groups", shared.security_groups != Setting::None),
        ("inbound-cidrs", shared.clients != Setting::None),
        ("ssl-redirect", shared.ssl_redirect != Setting::None),
        ("ssl-policy", shared.ssl_policy != Setting::None),
        ("ipam-ipv4-pool-id", shared.ipam_pool != Setting::None),
        ("customer-owned-ipv4-pool", shared.outpost_pool != Setting::None),
        ("minimum-load-balancer-capacity", shared.capacity != Setting::None),
        ("load-balancer-attributes", !spec.attributes.is_empty()),
        ("listener-attributes", spec.ports.values().any(|it| !it.attributes.is_empty())),
        ("certificate-arn", !spec.certificates.is_empty()),
        ("create-acm-cert", spec.requests_certificate),
        ("mutual-authentication", spec.mutual_tls != Setting::None),
        ("enable-frontend-nlb", spec.frontend.is_on == Setting::Is(true)),
    ];
    let protections = spec.protections.values().map(|asked| (asked.key, true));
    let (key, _) = settings.into_iter().chain(protections).find(|(_, is_asked)| *is_asked)?;
    Some(field(&spec.subject, key))
}
