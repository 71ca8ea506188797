//! How the members of a group come to one value. In a dispute, what is in AWS stays.

use std::collections::BTreeSet;

use narthex_compile::spec::{LoadBalancerSpec, Pairs, Setting};
use narthex_model::{FieldPath, ObjectKind, Reason, Subject, field};

use super::{Draft, Member, Objections};
use crate::diagnosis::Problem;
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

/// `None` is the default. `key` is the annotation, as an Ingress has it.
pub(super) fn settle<T: Clone + PartialEq>(
    key: &str,
    voters: &[Member],
    current: Current<T>,
    opinion: impl Fn(&LoadBalancerSpec) -> Result<Setting<T>, Problem>,
) -> Result<Option<T>, Objections> {
    settle_at(|subject| field(subject, key), voters, current, opinion)
}

/// The same for a setting that each object has at `field`.
pub(super) fn settle_at<T: Clone + PartialEq>(
    field: impl Fn(&Subject) -> FieldPath,
    voters: &[Member],
    current: Current<T>,
    opinion: impl Fn(&LoadBalancerSpec) -> Result<Setting<T>, Problem>,
) -> Result<Option<T>, Objections> {
    let mut votes = Vec::new();
    let mut held_votes = Vec::new();
    for Member { wish, is_held, is_opaque, .. } in voters {
        match if *is_opaque { Ok(Setting::Unreadable) } else { opinion(wish) } {
            Ok(Setting::None) => {}
            given if *is_held => {
                held_votes.push((*wish, given.ok().and_then(|it| it.value().cloned())))
            }
            Ok(given) => votes.extend(given.value().map(|value| (*wish, value.clone()))),
            Err(problem) => {
                return Err(vec![problem.holding(&wish.subject, field(&wish.subject))]);
            }
        }
    }
    let Some((oldest, first)) = votes.iter().min_by_key(|(wish, _)| (wish.created, &wish.subject))
    else {
        let is_missed = !held_votes.is_empty() || voters.iter().all(|voter| voter.is_held);
        return Ok(if let Current::Is(value) = current {
            value.filter(|_| is_missed)
        } else {
            None
        });
    };
    let others = votes.iter().map(|(wish, value)| (wish, Some(value)));
    let mut others = others.chain(held_votes.iter().map(|(wish, value)| (wish, value.as_ref())));
    let (outcome, rival) = match (others.find(|(_, value)| *value != Some(first)), current) {
        (Some((rival, _)), Current::Is(value)) => (value, rival),
        _ => (Some(first.clone()), oldest),
    };
    let object = |(wish, _): &(&LoadBalancerSpec, T)| {
        let other = &if wish.subject == rival.subject { oldest } else { rival }.subject;
        let problem =
            format!("{other} in the same group has another value, or one that cannot be used now");
        Problem::new(
            Reason::InvalidAnnotation,
            problem,
            "Make the two agree, and mend what else is wrong with that one",
        )
        .holding(&wish.subject, field(&wish.subject))
    };
    let losers = Vec::from_iter(
        votes.iter().filter(|(_, value)| Some(value) != outcome.as_ref()).map(object),
    );
    if losers.is_empty() { Ok(outcome) } else { Err(losers) }
}

pub(super) fn resolved<T, U>(
    opinion: &Setting<T>,
    resolve: impl FnOnce(&T) -> Result<U, Problem>,
) -> Result<Setting<U>, Problem> {
    let value = opinion.value().map(resolve).transpose()?;
    Ok(opinion.and_then(|_| value))
}

/// Each key is settled on its own.
pub(super) fn settle_pairs(
    key: &str,
    voters: &[Member],
    current: Option<&Pairs>,
    of: impl Fn(&LoadBalancerSpec) -> Option<&Pairs>,
) -> Result<Pairs, Objections> {
    let names = voters
        .iter()
        .filter(|voter| !voter.is_opaque)
        .filter_map(|voter| of(voter.wish))
        .flat_map(Pairs::keys);
    // One that cannot be read says nothing about any key.
    let voters = Vec::from_iter(voters.iter().copied().filter(|voter| !voter.is_opaque));
    let mut settled = Pairs::new();
    for name in BTreeSet::from_iter(names) {
        let current = current
            .and_then(|all| all.get(name))
            .map_or(Current::Nothing, |value| Current::Is(Some(value.clone())));
        let value = settle(key, &voters, current, |wish| {
            Ok(of(wish).and_then(|all| all.get(name)).cloned().into())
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
        voters: &[Member],
        current: Option<&Pairs>,
    ) -> Result<Pairs, Objections> {
        let asked = settle_pairs("tags", voters, current, |wish| Some(&wish.tags))?;
        let kept = current
            .filter(|_| voters.iter().any(|voter| voter.is_held))
            .cloned()
            .unwrap_or_default();
        Ok(kept.into_iter().chain(self.tags(key, &asked, current)).collect())
    }

    /// Those that others manage are wanted as they are.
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

    /// Holds every member that is served.
    pub(super) fn object_all(&self, key: &str, problem: &Problem) -> Objections {
        self.served()
            .map(|member| problem.holding(&member.wish.subject, field(&member.wish.subject, key)))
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
