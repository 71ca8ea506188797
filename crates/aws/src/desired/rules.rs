//! The rules of one listener: the served members' own, and among them those that are held.

use std::collections::BTreeSet;

use narthex_compile::spec::{self, Action, Condition, Patterns, Target};
use narthex_model::{ObjectName, Subject, field};

use super::sign_in::tag_secret;
use super::{Draft, Objections};
use crate::naming::OWNER_TAG;
use crate::resources::{Rule, TargetGroup, is_new, new_id};

impl Draft<'_> {
    pub(super) fn rules(
        &self,
        port: u16,
        is_redirected: bool,
        groups: &[TargetGroup],
    ) -> Result<Vec<Rule>, Objections> {
        let old = self.found.listeners.get(&port).map_or(&[][..], |old| &old.rules);
        let mut rules = Vec::<Rule>::new();
        // A port that redirects to HTTPS takes no rule of a served member.
        let served = if is_redirected { Vec::new() } else { self.served().collect() };
        for spec in served.into_iter().map(|member| member.spec) {
            for body in spec.ports.get(&port).into_iter().flat_map(|own| &own.rules) {
                if rules.iter().any(|earlier| hides(&earlier.body, body)) {
                    continue;
                }
                let action = self.with_ids(&body.action, groups);
                let action = action
                    .map_err(|problem| vec![problem.holding(&spec.subject, field!(spec.rules))])?;
                let key = format!("{port}:{}", rules.len() + 1);
                let mut tags = self.tags(&key, &spec.tags, None);
                tags.extend(spec.subject.name().map(|name| (OWNER_TAG.into(), name.to_string())));
                tag_secret(&mut tags, &action, None);
                let body = spec::Rule { action, ..body.clone() };
                let owner = Some(spec.subject.clone());
                rules.push(Rule {
                    id: new_id(format!("rule {key}")),
                    priority: 0,
                    body,
                    tags,
                    owner,
                });
            }
        }
        let mut left = Vec::from_iter(old.iter().map(|rule| (rule, self.holder_of(rule))));
        for is_exact in [true, false] {
            for rule in rules.iter_mut().filter(|rule| is_new(&rule.id)) {
                let at = left.iter().position(|(old, holder)| {
                    if is_exact {
                        old.body == rule.body && holder.is_none_or(|(_, is_sure)| !is_sure)
                    } else {
                        old.body.conditions == rule.body.conditions && holder.is_none()
                    }
                });
                if let Some(at) = at {
                    self.continue_as(rule, left.remove(at).0);
                }
            }
        }
        let rank = |rule: &Rule| {
            self.members.iter().position(|member| Some(&member.spec.subject) == rule.owner.as_ref())
        };
        let holder = |rule: &Rule| self.holder_of(rule).map(|(at, _)| at);
        Ok(interleave(
            rules,
            old,
            |old| holder(old).is_some(),
            |new, kept| rank(new) < holder(kept),
        ))
    }

    /// It is no reason for a write that a rule does not say whose it is, or stood elsewhere once.
    fn continue_as(&self, rule: &mut Rule, old: &Rule) {
        rule.id = old.id.clone();
        rule.priority = old.priority;
        let mut kept_tags = vec![self.names.key("resource")];
        if rule.body == old.body && !old.tags.contains_key(OWNER_TAG) {
            kept_tags.push(OWNER_TAG.to_owned());
        }
        for key in kept_tags {
            rule.tags.remove(&key);
            rule.tags.extend(old.tags.get(&key).map(|value| (key, value.clone())));
        }
        rule.tags = self.with_foreign(std::mem::take(&mut rule.tags), Some(&old.tags));
    }

    /// The place of the held member whose rule this is, and whether that is sure. One that shows
    /// no owner is taken for the first held member's.
    pub(super) fn holder_of(&self, rule: &Rule) -> Option<(usize, bool)> {
        let first = self.members.iter().position(|member| member.is_held)?;
        let tagged =
            rule.tags.get(OWNER_TAG).and_then(|name| name.parse().ok()).map(Subject::ingress);
        let owner = tagged.or_else(|| self.owner_of(&rule.body.action).cloned());
        let Some(owner) = owner else { return Some((first, false)) };
        self.members
            .iter()
            .position(|member| member.is_held && member.spec.subject == owner)
            .map(|at| (at, true))
    }

    pub(super) fn is_leavers(&self, action: &Action) -> bool {
        self.owner_of(action)
            .is_some_and(|owner| self.leavers.iter().any(|(leaver, ..)| leaver == owner))
    }

    fn owner_of(&self, action: &Action) -> Option<&Subject> {
        let targets = action.targets();
        let mut used = self
            .found
            .target_groups
            .iter()
            .filter(|group| targets.contains(&&Target::Arn(group.id.clone())));
        used.find_map(|group| self.owner_of_group(group))
    }

    pub(super) fn owner_of_group(&self, group: &TargetGroup) -> Option<&Subject> {
        <[_; 1]>::try_from(self.possible_owners(group)).ok().map(|[owner]| owner)
    }

    /// A group's tag begins with its Ingress's name, and ends with its Service's.
    pub(super) fn possible_owners(&self, group: &TargetGroup) -> Vec<&Subject> {
        let key = self.names.resource(&group.tags);
        let service = self
            .found
            .bindings
            .iter()
            .find(|it| it.spec.target_group == group.id)
            .map(|it| &it.spec.service_ref.name);
        let owns = |name: &ObjectName| {
            key.starts_with(&format!(
                "{name}-{}",
                service.map(|service| format!("{service}:")).unwrap_or_default()
            ))
        };
        self.subjects().filter(|subject| subject.name().is_some_and(owns)).collect()
    }
}

/// Adds those of `old` that are absent and to be kept, each behind the rule that it followed. It
/// also goes behind the new rules there that `precedes` puts first.
pub(crate) fn interleave(
    mut rules: Vec<Rule>,
    old: &[Rule],
    is_kept: impl Fn(&Rule) -> bool,
    precedes: impl Fn(&Rule, &Rule) -> bool,
) -> Vec<Rule> {
    let mut at = 0;
    for rule in old {
        if let Some(own) = rules.iter().position(|other| other.id == rule.id) {
            at = own + 1;
        } else if is_kept(rule) {
            at +=
                rules[at..].iter().take_while(|new| is_new(&new.id) && precedes(new, rule)).count();
            rules.insert(at, rule.clone());
            at += 1;
        }
    }
    rules
}

/// The AWS Load Balancer Controller leaves out a rule whose values an earlier redirect repeats.
fn hides(earlier: &spec::Rule, later: &spec::Rule) -> bool {
    fn values(rule: &spec::Rule, part: fn(&Condition) -> Option<&Patterns>) -> BTreeSet<&str> {
        let patterns = rule.conditions.iter().filter_map(part);
        patterns
            .flat_map(|patterns| patterns.globs.iter().chain(&patterns.regexes))
            .map(String::as_str)
            .collect()
    }
    let hosts =
        |rule| values(rule, |it| if let Condition::Host(own) = it { Some(own) } else { None });
    let paths =
        |rule| values(rule, |it| if let Condition::Path(own) = it { Some(own) } else { None });
    let covers = |own: BTreeSet<&str>, theirs: BTreeSet<&str>| {
        own.is_empty() || own.contains("/*") || (!theirs.is_empty() && own.is_superset(&theirs))
    };
    matches!(earlier.action, Action::Redirect(_))
        && earlier.conditions.iter().all(|it| matches!(it, Condition::Host(_) | Condition::Path(_)))
        && covers(hosts(earlier), hosts(later))
        && covers(paths(earlier), paths(later))
}
