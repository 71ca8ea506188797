//! From a stack's objects to the resources that they ask for. Nothing here does I/O.
//!
//! A member whose spec cannot be applied is *held*: what it has in AWS is desired just as it is. So
//! it loses nothing, and the rest of its group goes on, as far as the held one's guards allow.

mod access;
mod addresses;
mod balancer;
mod borrowed;
pub(crate) mod certificates;
mod clients;
mod frontend;
mod guards;
mod listeners;
mod own_certificates;
mod protections;
mod quotas;
mod rules;
mod security_groups;
mod settle;
mod sign_in;
mod standstill;
mod subnets;
mod targets;

use std::collections::BTreeSet;

use narthex_compile::spec::{LoadBalancerSpec, StackId};
use narthex_model::{Diagnosis, Subject};

pub(crate) use self::quotas::RULES_PER_SECURITY_GROUP;
pub(crate) use self::rules::interleave;
use crate::cluster::{Departure, Member, Stack};
use crate::metadata::Metadata;
use crate::naming::Names;
use crate::options::Options;
use crate::resources::{Account, Balancer, Lookups, Resources, SecurityGroup};

#[derive(Default)]
pub(crate) struct Desired {
    pub(crate) resources: Resources,
    /// The security group that all stacks share, if this one uses it.
    pub(crate) backend_group: Option<SecurityGroup>,
    /// The members whose specs are applied.
    pub(crate) served: Vec<(Subject, Metadata)>,
    /// The members that need the finalizer. A held one does too, as it keeps the load balancer
    /// alive.
    pub(crate) bound: Vec<(Subject, Metadata)>,
    /// Who is held first if AWS rejects the security group's rules.
    pub(crate) security_group_owner: Option<Subject>,
    /// The objects that are free to go once the resources are as desired.
    pub(crate) leavers: Vec<(Subject, Metadata)>,
    /// The stack only leaves its load balancer now. The next pass builds it on another.
    pub(crate) is_moving: bool,
    pub(crate) diagnoses: Vec<Diagnosis>,
}

/// All that is known of one stack.
#[derive(Clone, Copy)]
pub(crate) struct StackInput<'a> {
    pub(crate) options: &'a Options,
    pub(crate) account: &'a Account,
    pub(crate) lookups: &'a Lookups,
    pub(crate) stack: &'a Stack,
    pub(crate) found: &'a Resources,
}

#[derive(Clone, Copy)]
struct DraftMember<'a> {
    spec: &'a LoadBalancerSpec,
    meta: &'a Metadata,
    is_held: bool,
    /// Its spec says nothing about this stack.
    is_opaque: bool,
}

/// One attempt to satisfy the members that are not held.
struct Draft<'a> {
    options: &'a Options,
    account: &'a Account,
    lookups: &'a Lookups,
    names: Names<'a>,
    found: &'a Resources,
    /// The members, in the order of their rules.
    members: Vec<DraftMember<'a>>,
    leavers: &'a [(Subject, Metadata, Departure)],
    awaited: &'a [Subject],
    /// The members' changes that AWS would not take.
    rejected: &'a [Diagnosis],
    is_dualstack: bool,
}

/// Why some of the members that were not held have to be.
type Objections = Vec<Diagnosis>;

impl<'a> StackInput<'a> {
    pub(crate) fn names(&self) -> Names<'a> {
        Names { cluster: &self.options.cluster_name, stack: &self.stack.id }
    }

    /// `rejected` are the members' changes that AWS would not take.
    pub(crate) fn desired(self, rejected: &[Diagnosis]) -> Desired {
        let (members, leavers) = self.members_and_leavers();
        let Self { options, account, lookups, found, .. } = self;
        let mut draft = Draft {
            options,
            account,
            lookups,
            names: self.names(),
            found,
            members,
            leavers: &leavers,
            awaited: &self.stack.awaited,
            rejected,
            is_dualstack: found.balancer.as_ref().is_some_and(Balancer::is_dualstack),
        };

        let mut diagnoses = draft.reasons_to_touch_nothing();
        if !diagnoses.is_empty() {
            return Desired { resources: found.clone(), diagnoses, ..Desired::default() };
        }
        let mut objections = rejected.to_vec();
        let mut desired = loop {
            let held = BTreeSet::from_iter(objections.iter().map(|objection| &objection.subject));
            for member in &mut draft.members {
                member.is_held |= held.contains(&member.spec.subject);
            }
            diagnoses.append(&mut objections);
            match draft.attempt() {
                Ok(desired) => break desired,
                // Each round holds one more, or there is nobody left to hold.
                Err(more) if more.is_empty() => {
                    let mut resources = found.clone();
                    let security_group_owner = draft.restrict_for_held(&mut resources);
                    break Desired { resources, security_group_owner, ..Desired::default() };
                }
                Err(more) => objections = more,
            }
        };
        diagnoses.append(&mut desired.diagnoses);
        diagnoses.extend(draft.idle_requests());
        desired.resources.certificates = draft.own_certificates(&desired.resources);
        let marked = |member: &DraftMember| (member.spec.subject.clone(), member.meta.clone());
        let has_any = found.balancer.is_some()
            || found.security_group.is_some()
            || !found.target_groups.is_empty()
            || !desired.resources.certificates.is_empty();
        let bound =
            draft.members.iter().filter(|member| !member.is_held || (has_any && !member.is_opaque));
        let restricting = draft
            .served()
            .map(|member| member.spec)
            .filter(|spec| spec.shared.clients.value().is_some());
        let newest = restricting.max_by_key(|spec| spec.created);
        Desired {
            served: draft.served().map(marked).collect(),
            bound: bound.map(marked).collect(),
            security_group_owner: desired
                .security_group_owner
                .or(newest.map(|spec| spec.subject.clone())),
            leavers: leavers
                .iter()
                .map(|(subject, meta, _)| (subject.clone(), meta.clone()))
                .collect(),
            diagnoses,
            ..desired
        }
    }

    /// A member that moves to another group keeps its rules here until it has that group's address.
    fn members_and_leavers(&self) -> (Vec<DraftMember<'a>>, Vec<(Subject, Metadata, Departure)>) {
        let mut members = Vec::new();
        let mut leavers = self.stack.leavers.clone();
        let address = self.found.balancer.as_ref().map(|balancer| &balancer.dns_name);
        for Member { spec, meta } in &self.stack.members {
            let is_opaque = spec.stack.as_ref() != Some(&self.stack.id);
            let is_published = meta.addresses.iter().flatten().any(|own| Some(own) == address);
            let has_moved = is_opaque && spec.stack.is_some();
            if has_moved && (!is_published || meta.approval.as_ref() == address) {
                leavers.push((spec.subject.clone(), meta.clone(), Departure::Moved));
            } else {
                let is_held = is_opaque || spec.is_broken();
                members.push(DraftMember { spec, meta, is_held, is_opaque });
            }
        }
        members.sort_by_key(|member| (member.spec.order, &member.spec.subject));
        (members, leavers)
    }
}

impl<'a> Draft<'a> {
    fn served(&self) -> impl Iterator<Item = &DraftMember<'a>> {
        self.members.iter().filter(|member| !member.is_held)
    }

    /// The members and the leavers.
    fn subjects(&self) -> impl Iterator<Item = &Subject> {
        let members = self.members.iter().map(|member| &member.spec.subject);
        members.chain(self.leavers.iter().map(|(subject, ..)| subject))
    }

    fn has_held(&self) -> bool {
        self.members.iter().any(|member| member.is_held)
    }

    fn is_network(&self) -> bool {
        matches!(self.names.stack, StackId::Service(_))
    }

    fn attempt(&self) -> Result<Desired, Objections> {
        if self.members.is_empty() {
            return Ok(Desired::default());
        } else if self.served().next().is_none()
            && (self.leavers.is_empty() || self.found.balancer.is_none())
        {
            return Err(Objections::new());
        }
        if let Some(desired) = self.attempt_elsewhere()? {
            return Ok(desired);
        }
        let scheme = self.scheme()?;
        let address_type = self.address_type()?;
        let mut found = self.found.clone();
        if found.balancer.take_if(|old| old.scheme != scheme).is_some() {
            found.listeners.clear();
            found.protections.clear();
        }
        let is_dualstack = address_type.starts_with("dualstack");
        let draft = Draft { found: &found, members: self.members.clone(), is_dualstack, ..*self };
        let mut target_groups = draft.target_groups()?;
        let listeners = draft.listeners(&target_groups)?;
        let secured =
            draft.balancer(scheme, address_type, &listeners, self.found.balancer.as_ref())?;
        let mut bindings = draft.bindings(&target_groups, &secured)?;
        draft.keep_what_is_held(&listeners, &mut target_groups, &mut bindings);
        let balancer::SecuredBalancer {
            balancer,
            security_group,
            backend_group,
            mut diagnoses,
            ..
        } = secured;
        let frontend = draft.frontend(&balancer, &mut diagnoses)?;
        let mut resources = Resources {
            security_group,
            balancer: Some(balancer),
            listeners,
            target_groups,
            bindings,
            protections: draft.protections()?,
            certificates: Vec::new(),
            frontend,
        };
        let security_group_owner = draft.restrict_for_held(&mut resources);
        diagnoses.extend(draft.check_quotas(&resources)?);
        draft.check_guards(&resources)?;
        Ok(Desired {
            resources,
            backend_group,
            security_group_owner,
            diagnoses,
            ..Desired::default()
        })
    }
}
