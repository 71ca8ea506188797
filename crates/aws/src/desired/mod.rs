//! From a stack's objects to the resources that they want. Nothing here does I/O.
//!
//! A member that cannot be given its wish is *held*: what it has in AWS is wanted just as it is. So
//! it loses nothing, and the rest of its group goes on, as far as the held one's guards allow.

mod balancer;
pub(crate) mod certificates;
mod clients;
mod guards;
mod listeners;
mod quotas;
mod rules;
mod security_groups;
mod settle;
mod subnets;
mod targets;

use std::collections::BTreeSet;

use narthex_compile::spec::{LoadBalancerSpec, StackId};
use narthex_model::{Diagnosis, Reason, Subject, field};

pub(crate) use self::quotas::RULES_PER_SECURITY_GROUP;
pub(crate) use self::rules::interleave;
use crate::cluster::{Departure, Stack};
use crate::diagnosis::Problem;
use crate::metadata::Marks;
use crate::naming::{APPROVAL, Names};
use crate::options::Options;
use crate::resources::{Account, Balancer, Certificates, Resources, SecurityGroup};

pub(crate) const DELETION_PROTECTION: &str = "deletion_protection.enabled";

#[derive(Default)]
pub(crate) struct Wanted {
    pub(crate) resources: Resources,
    /// The security group that all stacks share, if this one uses it.
    pub(crate) backend_group: Option<SecurityGroup>,
    /// The members that get their wish.
    pub(crate) served: Vec<(Subject, Marks)>,
    /// Those that need the finalizer. A held one does too, as it keeps the load balancer alive.
    pub(crate) bound: Vec<(Subject, Marks)>,
    /// Who is held first if AWS rejects the security group's rules.
    pub(crate) gatekeeper: Option<Subject>,
    /// Those that are free to go once the resources are as wanted.
    pub(crate) leavers: Vec<(Subject, Marks)>,
    pub(crate) diagnoses: Vec<Diagnosis>,
}

/// All that is known of one stack.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub(crate) options: &'a Options,
    pub(crate) account: &'a Account,
    /// `None` unless [`certificates::are_needed`].
    pub(crate) certificates: Option<&'a Certificates>,
    pub(crate) stack: &'a Stack,
    pub(crate) found: &'a Resources,
}

#[derive(Clone, Copy)]
struct Member<'a> {
    wish: &'a LoadBalancerSpec,
    marks: &'a Marks,
    is_held: bool,
    /// Its wish says nothing about this stack.
    is_opaque: bool,
}

/// One attempt to satisfy the members that are not held.
struct Draft<'a> {
    options: &'a Options,
    account: &'a Account,
    certificates: Option<&'a Certificates>,
    names: Names<'a>,
    found: &'a Resources,
    /// In the order of their rules.
    members: Vec<Member<'a>>,
    leavers: &'a [(Subject, Marks, Departure)],
    awaited: &'a [Subject],
    /// The members' changes that AWS would not take.
    rejected: &'a [Diagnosis],
    is_approved: bool,
}

/// Why some of the members that were not held have to be.
type Objections = Vec<Diagnosis>;

impl<'a> Scene<'a> {
    pub(crate) fn names(&self) -> Names<'a> {
        Names { cluster: &self.options.cluster_name, stack: &self.stack.id }
    }

    /// `rejected` are the members' changes that AWS would not take.
    pub(crate) fn wanted(self, rejected: &[Diagnosis]) -> Wanted {
        let (members, leavers) = self.roster();
        let mut marks = members
            .iter()
            .map(|member| member.marks)
            .chain(leavers.iter().map(|(_, marks, _)| marks));
        let address = self.found.balancer.as_ref().map(|balancer| &balancer.dns_name);
        let is_approved =
            marks.any(|marks| marks.approval.is_some() && marks.approval.as_ref() == address);
        let Self { options, account, certificates, found, .. } = self;
        let mut draft = Draft {
            options,
            account,
            certificates,
            names: self.names(),
            found,
            members,
            leavers: &leavers,
            awaited: &self.stack.awaited,
            rejected,
            is_approved,
        };

        let mut diagnoses = draft.reasons_to_touch_nothing();
        if !diagnoses.is_empty() {
            return Wanted { resources: found.clone(), diagnoses, ..Wanted::default() };
        }
        let mut objections = rejected.to_vec();
        let wanted = loop {
            let held = BTreeSet::from_iter(objections.iter().map(|objection| &objection.subject));
            draft
                .members
                .iter_mut()
                .for_each(|member| member.is_held |= held.contains(&member.wish.subject));
            diagnoses.append(&mut objections);
            match draft.attempt() {
                Ok(wanted) => break wanted,
                // Each round holds one more, or there is nobody left to hold.
                Err(more) if more.is_empty() => {
                    let mut resources = found.clone();
                    let gatekeeper = draft.restrict_for_held(&mut resources);
                    break Wanted { resources, gatekeeper, ..Wanted::default() };
                }
                Err(more) => objections = more,
            }
        };
        diagnoses.extend(wanted.diagnoses);
        let marked = |member: &Member| (member.wish.subject.clone(), member.marks.clone());
        let has_any = found.balancer.is_some()
            || found.security_group.is_some()
            || !found.target_groups.is_empty();
        let bound =
            draft.members.iter().filter(|member| !member.is_held || (has_any && !member.is_opaque));
        let restricting = draft
            .served()
            .map(|member| member.wish)
            .filter(|wish| wish.shared.clients.value().is_some());
        let newest = restricting.max_by_key(|wish| wish.created);
        Wanted {
            served: draft.served().map(marked).collect(),
            bound: bound.map(marked).collect(),
            gatekeeper: wanted.gatekeeper.or(newest.map(|wish| wish.subject.clone())),
            leavers: leavers
                .iter()
                .map(|(subject, marks, _)| (subject.clone(), marks.clone()))
                .collect(),
            diagnoses,
            ..wanted
        }
    }

    /// One that moves to another group keeps its rules here until it has that group's address.
    fn roster(&self) -> (Vec<Member<'a>>, Vec<(Subject, Marks, Departure)>) {
        let mut members = Vec::new();
        let mut leavers = self.stack.leavers.clone();
        let address = self.found.balancer.as_ref().map(|balancer| &balancer.dns_name);
        for crate::cluster::Member { wish, marks } in &self.stack.members {
            let is_opaque = wish.stack.as_ref() != Some(&self.stack.id);
            let is_published = marks.addresses.iter().flatten().any(|own| Some(own) == address);
            match is_opaque
                && wish.stack.is_some()
                && (!is_published || marks.approval.as_ref() == address)
            {
                true => leavers.push((wish.subject.clone(), marks.clone(), Departure::Moved)),
                false => members.push(Member {
                    wish,
                    marks,
                    is_opaque,
                    is_held: is_opaque || wish.is_broken(),
                }),
            }
        }
        members.sort_by_key(|member| (member.wish.order, &member.wish.subject));
        (members, leavers)
    }
}

impl<'a> Draft<'a> {
    fn served(&self) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().filter(|member| !member.is_held)
    }

    fn has_held(&self) -> bool {
        self.members.iter().any(|member| member.is_held)
    }

    fn is_network(&self) -> bool {
        matches!(self.names.stack, StackId::Service(_))
    }

    fn attempt(&self) -> Result<Wanted, Objections> {
        if self.members.is_empty() {
            return Ok(Wanted::default());
        } else if self.served().next().is_none()
            && (self.leavers.is_empty() || self.found.balancer.is_none())
        {
            return Err(Objections::new());
        }
        let scheme = self.scheme()?;
        let is_replaced = self.found.balancer.as_ref().is_some_and(|old| old.scheme != scheme);
        let rest = is_replaced.then(|| Resources {
            balancer: None,
            listeners: [].into(),
            ..self.found.clone()
        });
        let draft = Draft {
            found: rest.as_ref().unwrap_or(self.found),
            members: self.members.clone(),
            ..*self
        };

        let mut target_groups = draft.target_groups()?;
        let listeners = draft.listeners(&target_groups)?;
        let front = draft.front(scheme, &listeners, self.found.balancer.as_ref())?;
        let mut bindings = draft.bindings(&target_groups, &front)?;
        draft.keep_what_is_held(&listeners, &mut target_groups, &mut bindings);
        let balancer::Front { balancer, security_group, backend_group, mut diagnoses, .. } = front;
        let mut resources = Resources {
            security_group,
            balancer: Some(balancer),
            listeners,
            target_groups,
            bindings,
        };
        let gatekeeper = draft.restrict_for_held(&mut resources);
        diagnoses.extend(draft.check_quotas(&resources)?);
        draft.check_guards(&resources)?;
        Ok(Wanted { resources, backend_group, gatekeeper, diagnoses, ..Wanted::default() })
    }

    fn reasons_to_touch_nothing(&self) -> Vec<Diagnosis> {
        let everyone = self
            .members
            .iter()
            .map(|member| &member.wish.subject)
            .chain(self.leavers.iter().map(|it| &it.0));
        let problem =
            self.twin().or_else(|| self.unseen_members()).or_else(|| self.unapproved_deletion());
        problem
            .map(|problem| {
                everyone.map(|subject| problem.holding(subject, field!(metadata))).collect()
            })
            .unwrap_or_default()
    }

    fn twin(&self) -> Option<Problem> {
        let mut own =
            self.account.balancers.iter().filter(|balancer| self.names.owns(&balancer.tags));
        let (first, second) = own.next().zip(own.next())?;
        let problem =
            format!("the load balancers {} and {} both have its tags", first.name, second.name);
        Some(Problem::new(
            Reason::ProvisioningFailed,
            problem,
            "Delete one of them, or take its tags off",
        ))
    }

    fn unseen_members(&self) -> Option<Problem> {
        let watched = format!("{}/", self.options.watch_namespace.as_ref()?);
        let mut keys =
            self.found.target_groups.iter().map(|group| self.names.resource(&group.tags));
        let key = keys.find(|key| !key.starts_with(&watched))?;
        let problem = format!(
            "its load balancer also serves {key}, which is outside the namespace that is watched"
        );
        Some(Problem::new(
            Reason::ProvisioningFailed,
            problem,
            "Run narthex-aws without --watch-namespace",
        ))
    }

    fn unapproved_deletion(&self) -> Option<Problem> {
        let balancer = self
            .found
            .balancer
            .as_ref()
            .filter(|_| self.members.is_empty() && !self.is_approved)?;
        let disowned = self.leavers.iter().find(|(.., why)| *why == Departure::Disowned);
        let why = match disowned {
            Some((subject, ..)) => {
                format!("{subject} no longer asks for it")
            }
            None if balancer.attributes.get(DELETION_PROTECTION)? == "true" => {
                "it has deletion protection".into()
            }
            None => return None,
        };
        Some(approval_needed(
            balancer,
            &format!("the load balancer {} would be deleted, but {why}", balancer.name),
            "To let it go",
        ))
    }
}

fn approval_needed(balancer: &Balancer, problem: &str, purpose: &str) -> Problem {
    Problem::new(
        Reason::ApprovalNeeded,
        problem,
        format!("{purpose}, add the annotation {APPROVAL}: {}", balancer.dns_name),
    )
}
