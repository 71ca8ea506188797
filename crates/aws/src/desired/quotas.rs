//! Tells of a quota when four fifths of it are used, and holds the member that would exceed it.

use narthex_compile::spec::{Condition, LoadBalancerSpec, Patterns};
use narthex_model::{Diagnosis, Reason, field};

use super::{Draft, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::naming::OWNER_TAG;
use crate::resources::{Resources, is_new};

const RAISE: &str = "Ask for more in Service Quotas, or use less";
/// Elastic Load Balancing does not report it, so this is its default.
pub(crate) const RULES_PER_SECURITY_GROUP: usize = 60;

/// How much of a quota is in use with these resources.
type Count<'a> = &'a dyn Fn(&Resources) -> usize;

impl Draft<'_> {
    pub(super) fn check_quotas(&self, desired: &Resources) -> Result<Vec<Diagnosis>, Objections> {
        for member in self.served() {
            self.check_rules(member.spec)?;
        }
        let kind = if self.is_network() { "network" } else { "application" };
        let balancers = self
            .account
            .balancers
            .iter()
            .filter(|other| other.kind == kind && !self.names.owns(&other.tags))
            .count();
        let groups =
            self.account.target_groups.len().saturating_sub(self.found.target_groups.len());
        let counts: [(String, Count); 6] = [
            (format!("{kind}-load-balancers"), &|own| balancers + own.balancer.iter().len()),
            ("target-groups".into(), &|own| groups + own.target_groups.len()),
            (format!("listeners-per-{kind}-load-balancer"), &|own| own.listeners.len()),
            (format!("target-groups-per-{kind}-load-balancer"), &|own| own.target_groups.len()),
            (format!("rules-per-{kind}-load-balancer"), &|own| own.rules().count()),
            (format!("certificates-per-{kind}-load-balancer"), &|own| {
                own.listeners.values().map(|it| it.certificates.len()).sum()
            }),
        ];
        let last = |name: &str| {
            let specs = self.served().map(|member| member.spec);
            specs.max_by_key(|spec| (self.growth(name, spec, desired), spec.created))
        };
        let mut warnings = Vec::new();
        let mut warn = |name: &str, used: usize, most: usize| {
            if used * 5 >= most * 4
                && let Some(spec) = last(name)
            {
                let problem = format!("{used} of {most} {name} are in use");
                let problem = PartialDiagnosis::new(Reason::QuotaNearlyReached, problem, RAISE);
                warnings.push(problem.about(&spec.subject, field!(spec)));
            }
        };
        for (name, count) in counts {
            let Some(&most) = self.account.quotas.get(&name) else { continue };
            let used = count(desired);
            if used > most
                && used > count(self.found)
                && let Some(spec) = last(&name)
            {
                let problem = format!("it needs {used} {name}, where AWS allows {most}");
                return Err(vec![
                    PartialDiagnosis::new(Reason::QuotaExceeded, problem, RAISE)
                        .holding(&spec.subject, field!(spec)),
                ]);
            }
            warn(&name, used, most);
        }
        let permissions =
            desired.security_group.as_ref().map_or(0, |group| group.permissions.len());
        warn("rules that a security group has by default", permissions, RULES_PER_SECURITY_GROUP);
        Ok(warnings)
    }

    /// How much more of a quota one member uses than before.
    fn growth(&self, quota: &str, spec: &LoadBalancerSpec, desired: &Resources) -> usize {
        let own = Some(&spec.subject);
        let old = self.found;
        match quota.split('-').next() {
            Some("rules") => {
                let name = spec.subject.name().map(ToString::to_string);
                let added =
                    desired.rules().filter(|rule| is_new(&rule.id) && rule.owner.as_ref() == own);
                let had = old.rules().filter(|rule| rule.tags.get(OWNER_TAG) == name.as_ref());
                added.count().saturating_sub(
                    had.filter(|old| desired.rules().all(|rule| rule.id != old.id)).count(),
                )
            }
            Some("listeners") => {
                spec.ports.keys().filter(|port| !old.listeners.contains_key(port)).count()
            }
            Some("certificates") => {
                let asked = self.certificates_of(spec).unwrap_or_default();
                asked.iter().filter(|arn| !old.has_certificate(arn)).count()
            }
            _ => {
                let groups =
                    desired.target_groups.iter().filter(|group| group.owner.as_ref() == own);
                groups.filter(|new| old.target_groups.iter().all(|old| old.id != new.id)).count()
            }
        }
    }

    fn check_rules(&self, spec: &LoadBalancerSpec) -> Result<(), Objections> {
        let size = |Patterns { globs, regexes }: &Patterns| globs.len() + regexes.len();
        let values = |condition: &Condition| match condition {
            Condition::Host(patterns)
            | Condition::Path(patterns)
            | Condition::Header(_, patterns) => size(patterns),
            Condition::Method(values) | Condition::Source(values) => values.len(),
            Condition::Query(pairs) => pairs.len(),
            Condition::Foreign(_) => 1,
        };
        for rule in spec.ports.values().flat_map(|listener| &listener.rules) {
            let counts = [
                ("condition-values-per-alb-rule", rule.conditions.iter().map(values).sum()),
                (
                    "target-groups-per-action-on-application-load-balancer",
                    rule.action.targets().len(),
                ),
            ];
            for (name, used) in counts {
                if let Some(most) = self.account.quotas.get(name).filter(|most| used > **most) {
                    let problem = format!("a rule needs {used} {name}, where AWS allows {most}");
                    let problem = PartialDiagnosis::new(
                        Reason::QuotaExceeded,
                        problem,
                        "Split the rule. A Prefix path counts as two values",
                    );
                    return Err(vec![problem.holding(&spec.subject, field!(spec.rules))]);
                }
            }
        }
        Ok(())
    }
}
