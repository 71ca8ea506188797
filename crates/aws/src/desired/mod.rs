//! From a stack's objects to the resources that they ask for. Nothing here does I/O.
//!
//! A member whose spec cannot be applied is *held*: what it has in AWS is desired just as it is. So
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
use crate::cluster::{Departure, Member, Stack};
use crate::diagnosis::PartialDiagnosis;
use crate::metadata::Metadata;
use crate::naming::{APPROVAL, Names};
use crate::options::Options;
use crate::resources::{Account, Balancer, Certificates, Resources, SecurityGroup};

pub(crate) const DELETION_PROTECTION: &str = "deletion_protection.enabled";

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
    pub(crate) diagnoses: Vec<Diagnosis>,
}

/// All that is known of one stack.
#[derive(Clone, Copy)]
pub(crate) struct StackInput<'a> {
    pub(crate) options: &'a Options,
    pub(crate) account: &'a Account,
    /// It is `None` unless [`certificates::are_needed`].
    pub(crate) certificates: Option<&'a Certificates>,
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
    certificates: Option<&'a Certificates>,
    names: Names<'a>,
    found: &'a Resources,
    /// The members, in the order of their rules.
    members: Vec<DraftMember<'a>>,
    leavers: &'a [(Subject, Metadata, Departure)],
    awaited: &'a [Subject],
    /// The members' changes that AWS would not take.
    rejected: &'a [Diagnosis],
    is_approved: bool,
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
        let mut meta =
            members.iter().map(|member| member.meta).chain(leavers.iter().map(|(_, meta, _)| meta));
        let address = self.found.balancer.as_ref().map(|balancer| &balancer.dns_name);
        let is_approved =
            meta.any(|meta| meta.approval.is_some() && meta.approval.as_ref() == address);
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
            return Desired { resources: found.clone(), diagnoses, ..Desired::default() };
        }
        let mut objections = rejected.to_vec();
        let desired = loop {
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
        diagnoses.extend(desired.diagnoses);
        let marked = |member: &DraftMember| (member.spec.subject.clone(), member.meta.clone());
        let has_any = found.balancer.is_some()
            || found.security_group.is_some()
            || !found.target_groups.is_empty();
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
        let scheme = self.scheme()?;
        let is_replaced = self.found.balancer.as_ref().is_some_and(|old| old.scheme != scheme);
        let found = if is_replaced {
            &Resources { balancer: None, listeners: [].into(), ..self.found.clone() }
        } else {
            self.found
        };
        let draft = Draft { found, members: self.members.clone(), ..*self };

        let mut target_groups = draft.target_groups()?;
        let listeners = draft.listeners(&target_groups)?;
        let secured = draft.balancer(scheme, &listeners, self.found.balancer.as_ref())?;
        let mut bindings = draft.bindings(&target_groups, &secured)?;
        draft.keep_what_is_held(&listeners, &mut target_groups, &mut bindings);
        let balancer::SecuredBalancer {
            balancer,
            security_group,
            backend_group,
            mut diagnoses,
            ..
        } = secured;
        let mut resources = Resources {
            security_group,
            balancer: Some(balancer),
            listeners,
            target_groups,
            bindings,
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

    fn reasons_to_touch_nothing(&self) -> Vec<Diagnosis> {
        let problem = self
            .duplicate_balancer()
            .or_else(|| self.unseen_members())
            .or_else(|| self.unapproved_deletion());
        problem
            .map(|problem| {
                self.subjects().map(|subject| problem.holding(subject, field!(metadata))).collect()
            })
            .unwrap_or_default()
    }

    fn duplicate_balancer(&self) -> Option<PartialDiagnosis> {
        let mut own =
            self.account.balancers.iter().filter(|balancer| self.names.owns(&balancer.tags));
        let (first, second) = own.next().zip(own.next())?;
        let problem =
            format!("the load balancers {} and {} both have its tags", first.name, second.name);
        Some(PartialDiagnosis::new(
            Reason::ProvisioningFailed,
            problem,
            "Delete one of them, or take its tags off",
        ))
    }

    fn unseen_members(&self) -> Option<PartialDiagnosis> {
        let watched = format!("{}/", self.options.watch_namespace.as_ref()?);
        let mut keys =
            self.found.target_groups.iter().map(|group| self.names.resource(&group.tags));
        let key = keys.find(|key| !key.starts_with(&watched))?;
        let problem = format!(
            "its load balancer also serves {key}, which is outside the namespace that is watched"
        );
        Some(PartialDiagnosis::new(
            Reason::ProvisioningFailed,
            problem,
            "Run narthex-aws without --watch-namespace",
        ))
    }

    fn unapproved_deletion(&self) -> Option<PartialDiagnosis> {
        if !self.members.is_empty() || self.is_approved {
            return None;
        }
        let balancer = self.found.balancer.as_ref()?;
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

fn approval_needed(balancer: &Balancer, problem: &str, purpose: &str) -> PartialDiagnosis {
    PartialDiagnosis::new(
        Reason::ApprovalNeeded,
        problem,
        format!("{purpose}, add the annotation {APPROVAL}: {}", balancer.dns_name),
    )
}
