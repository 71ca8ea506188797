//! How the members of a group come to one value. In a dispute, what is in AWS stays.

use std::collections::BTreeSet;

use narthex_compile::spec::{LoadBalancerSpec, Pairs, Setting};
use narthex_model::{Diagnosis, FieldPath, ObjectKind, Reason, Subject, field};

use super::{Draft, DraftMember, Objections};
use crate::diagnosis::PartialDiagnosis;
use crate::naming::is_foreign_tag;

/// What AWS has for a setting.
pub(super) enum Current<T> {
    /// There is no such resource yet.
    Nothing,
    Is(Option<T>),
}

impl<T> Current<T> {
    pub(super) fn of<R>(resource: Option<R>, value: impl FnOnce(R) -> Option<T>) -> Self {
        resource.map_or(Self::Nothing, |resource| Self::Is(value(resource)))
    }
}

/// A result of `None` means the default. `key` is the annotation, as an Ingress has it.
pub(super) fn settle<T: Clone + PartialEq>(
    key: &str,
    voters: &[DraftMember],
    current: Current<T>,
    setting: impl Fn(&LoadBalancerSpec) -> Result<Setting<T>, PartialDiagnosis>,
) -> Result<Option<T>, Objections> {
    settle_at(|subject| field(subject, key), voters, current, setting)
}

/// The same for a setting that each object has at `field`.
pub(super) fn settle_at<T: Clone + PartialEq>(
    field: impl Fn(&Subject) -> FieldPath,
    voters: &[DraftMember],
    current: Current<T>,
    setting: impl Fn(&LoadBalancerSpec) -> Result<Setting<T>, PartialDiagnosis>,
) -> Result<Option<T>, Objections> {
    let mut votes = Vec::new();
    let mut held_votes = Vec::new();
    for DraftMember { spec, is_held, is_opaque, .. } in voters {
        match if *is_opaque { Ok(Setting::Unreadable) } else { setting(spec) } {
            Ok(Setting::None) => {}
            given if *is_held => {
                held_votes.push((*spec, given.ok().and_then(|it| it.value().cloned())))
            }
            Ok(given) => votes.extend(given.value().map(|value| (*spec, value.clone()))),
            Err(problem) => {
                return Err(vec![problem.holding(&spec.subject, field(&spec.subject))]);
            }
        }
    }
    let Some((oldest, first)) = votes.iter().min_by_key(|(spec, _)| (spec.created, &spec.subject))
    else {
        let is_missed = !held_votes.is_empty() || voters.iter().all(|voter| voter.is_held);
        return match current {
            Current::Is(value) if is_missed => Ok(value),
            _ => Ok(None),
        };
    };
    let others = votes.iter().map(|(spec, value)| (spec, Some(value)));
    let mut others = others.chain(held_votes.iter().map(|(spec, value)| (spec, value.as_ref())));
    let (outcome, rival) = match (others.find(|(_, value)| *value != Some(first)), current) {
        (Some((rival, _)), Current::Is(value)) => (value, rival),
        _ => (Some(first.clone()), oldest),
    };
    let object = |(spec, _): &(&LoadBalancerSpec, T)| {
        let other = &if spec.subject == rival.subject { oldest } else { rival }.subject;
        let problem =
            format!("{other} in the same group has another value, or one that cannot be used now");
        PartialDiagnosis::new(
            Reason::InvalidAnnotation,
            problem,
            "Make the two agree, and mend what else is wrong with that one",
        )
        .holding(&spec.subject, field(&spec.subject))
    };
    let losers = Vec::from_iter(
        votes.iter().filter(|(_, value)| Some(value) != outcome.as_ref()).map(object),
    );
    if losers.is_empty() { Ok(outcome) } else { Err(losers) }
}

pub(super) fn resolved<T, U>(
    setting: &Setting<T>,
    resolve: impl FnOnce(&T) -> Result<U, PartialDiagnosis>,
) -> Result<Setting<U>, PartialDiagnosis> {
    let value = setting.value().map(resolve).transpose()?;
    Ok(setting.and_then(|_| value))
}

/// Each key is settled on its own.
pub(super) fn settle_pairs(
    key: &str,
    voters: &[DraftMember],
    current: Option<&Pairs>,
    of: impl Fn(&LoadBalancerSpec) -> Option<&Pairs>,
) -> Result<Pairs, Objections> {
    let names = voters
        .iter()
        .filter(|voter| !voter.is_opaque)
        .filter_map(|voter| of(voter.spec))
        .flat_map(Pairs::keys);
    // One that cannot be read says nothing about any key.
    let voters = Vec::from_iter(voters.iter().copied().filter(|voter| !voter.is_opaque));
    let mut settled = Pairs::new();
    for name in BTreeSet::from_iter(names) {
        let current = current
            .and_then(|all| all.get(name))
            .map_or(Current::Nothing, |value| Current::Is(Some(value.clone())));
        let value = settle(key, &voters, current, |spec| {
            Ok(of(spec).and_then(|all| all.get(name)).cloned().into())
        })?;
        settled.extend(value.map(|value| (name.clone(), value)));
    }
    Ok(settled)
}

impl Draft<'_> {
    /// The tags of a resource that `voters` share. None is taken off while one of them is held.
    pub(super) fn shared_tags(
        &self,
        key: &str,
        voters: &[DraftMember],
        current: Option<&Pairs>,
    ) -> Result<Pairs, Objections> {
        let asked = settle_pairs("tags", voters, current, |spec| Some(&spec.tags))?;
        let kept = match current {
            Some(current) if voters.iter().any(|voter| voter.is_held) => current.clone(),
            _ => Pairs::new(),
        };
        Ok(kept.into_iter().chain(self.tags(key, &asked, current)).collect())
    }

    /// The tags that others manage stay as they are.
    pub(super) fn tags(&self, key: &str, asked: &Pairs, current: Option<&Pairs>) -> Pairs {
        self.with_foreign(self.options.tags(asked, self.names.tags(key)), current)
    }

    pub(super) fn with_foreign(&self, mut own: Pairs, current: Option<&Pairs>) -> Pairs {
        let is_foreign = |key: &String| {
            self.options.external_managed_tags.contains(key)
                || is_foreign_tag(key, self.names.cluster)
        };
        own.retain(|key, _| !self.options.external_managed_tags.contains(key));
        let foreign = current.cloned().into_iter().flatten().filter(|(key, _)| is_foreign(key));
        foreign.chain(own).collect()
    }

    pub(super) fn warn_all(&self, key: &str, problem: &PartialDiagnosis) -> Vec<Diagnosis> {
        let subjects = self.served().map(|member| &member.spec.subject);
        subjects.map(|subject| problem.about(subject, field(subject, key))).collect()
    }

    /// Holds every member that is served.
    pub(super) fn object_all(&self, key: &str, problem: &PartialDiagnosis) -> Objections {
        self.served()
            .map(|member| problem.holding(&member.spec.subject, field(&member.spec.subject, key)))
            .collect()
    }
}

/// Where an object has this annotation.
pub(super) fn field(subject: &Subject, key: &str) -> FieldPath {
    if subject.is(ObjectKind::INGRESS) {
        return FieldPath::annotation(&format!("alb.ingress.kubernetes.io/{key}"));
    }
    let key = match key {
        "inbound-cidrs" => return field!(spec.loadBalancerSourceRanges),
        "certificate-arn" => "ssl-cert",
        "tags" => "additional-resource-tags",
        _ => key.trim_start_matches("load-balancer-"),
    };
    FieldPath::annotation(&format!("service.beta.kubernetes.io/aws-load-balancer-{key}"))
}
