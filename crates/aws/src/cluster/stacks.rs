//! Sorts objects into stacks. An object leaves one only for a reason that can be seen on it.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::ADDRESS_OF;
use narthex_compile::spec::{LoadBalancerSpec, StackId};
use narthex_model::{Diagnosis, FieldPath, Reason, Subject, field};

use super::Objects;
use crate::diagnosis::PartialDiagnosis;
use crate::metadata::Metadata;
use crate::naming::{binding_labels, stack_of_finalizer};
use crate::options::Options;
use crate::resources::{Balancer, Binding};

/// All stacks at one moment.
pub(crate) struct Inventory {
    pub(crate) stacks: Vec<Stack>,
    /// The classes that are ours.
    pub(crate) claims: BTreeSet<String>,
    /// The IngressClasses that do not say so yet.
    pub(crate) unmarked: Vec<String>,
    /// What manifests alone show.
    pub(crate) diagnoses: Vec<Diagnosis>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stack {
    pub(crate) id: StackId,
    pub(crate) members: Vec<Member>,
    /// The objects that have left it, and still have its finalizer.
    pub(crate) leavers: Vec<(Subject, Metadata, Departure)>,
    /// These name its group, and cannot join while their class or its parameters are missing.
    pub(crate) awaited: Vec<Subject>,
    pub(crate) bindings: Vec<Binding>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// If the spec is for no stack or for another, the object is a member by its finalizer.
    pub(crate) spec: LoadBalancerSpec,
    pub(crate) meta: Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Departure {
    Deleted,
    Moved,
    /// Its class or its type is no longer ours.
    Disowned,
}

impl Stack {
    pub(crate) fn specs(&self) -> impl Iterator<Item = &LoadBalancerSpec> {
        self.members.iter().map(|member| &member.spec)
    }

    pub(crate) fn asks_to_borrow(&self, balancer: &Balancer) -> bool {
        let here = self.specs().filter(|spec| spec.stack.as_ref() == Some(&self.id));
        here.filter_map(|spec| spec.shared.borrowed.value()).any(|name| balancer.is_called(name))
    }

    pub(crate) fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.members
            .iter()
            .map(|member| &member.spec.subject)
            .chain(self.leavers.iter().map(|(subject, ..)| subject))
    }
}

impl Objects {
    pub(crate) fn inventory(&self, options: &Options) -> Inventory {
        let specs = self.parsed.specs();
        let (claims, contested) = self.claims(&specs, options);
        let mut specs =
            BTreeMap::from_iter(specs.into_iter().map(|spec| (spec.subject.clone(), spec)));
        let mut stacks = BTreeMap::new();
        let mut diagnoses = Vec::new();
        let mut awaited = Vec::new();
        for (subject, meta) in &self.meta {
            let mut homes = BTreeSet::from_iter(
                meta.finalizers.iter().filter_map(|name| stack_of_finalizer(name, subject)),
            );
            let mut spec = if meta.is_deleting { None } else { specs.remove(subject) };
            if let Some(spec) = &mut spec
                && let Some(diagnosis) = forbidden(spec, &homes, options)
            {
                spec.stack = None;
                spec.diagnoses.push(diagnosis);
            }
            if let Some(spec) = spec.as_ref().filter(|spec| contested.contains(&spec.class)) {
                diagnoses.push(conflict(spec));
            }
            let spec = spec.filter(|spec| {
                claims.contains(&spec.class) || (spec.stack.is_none() && !homes.is_empty())
            });
            diagnoses.extend(spec.iter().flat_map(|spec| spec.diagnoses.clone()));
            awaited
                .extend(spec.as_ref().and_then(|spec| Some((spec.awaited_by.clone()?, subject))));
            homes.extend(spec.as_ref().and_then(|spec| spec.stack.clone()));
            for id in homes {
                let stack = stacks.entry(id).or_insert_with_key(|id| self.empty_stack(id));
                match spec.clone() {
                    Some(spec) => stack.members.push(Member { spec, meta: meta.clone() }),
                    None => {
                        let why =
                            if meta.is_deleting { Departure::Deleted } else { Departure::Disowned };
                        stack.leavers.push((subject.clone(), meta.clone(), why));
                    }
                }
            }
        }
        for (id, subject) in awaited {
            if let Some(stack) = stacks.get_mut(&id) {
                stack.awaited.push(subject.clone());
            }
        }
        let unmarked = self.parsed.classes().filter(|(_, listed)| !listed.iter().eq(&claims));
        let unmarked = unmarked.map(|(name, _)| name.into()).collect();
        Inventory { stacks: stacks.into_values().collect(), claims, unmarked, diagnoses }
    }

    /// The classes that are ours, and those that the proxy took first.
    fn claims(
        &self,
        specs: &[LoadBalancerSpec],
        options: &Options,
    ) -> (BTreeSet<String>, BTreeSet<String>) {
        let recorded = BTreeSet::from_iter(self.parsed.classes().flat_map(|(_, listed)| listed));
        let served = specs
            .iter()
            .filter(|spec| self.meta.get(&spec.subject).is_some_and(|it| it.is_served_by_proxy));
        let served = BTreeSet::from_iter(served.map(|spec| &spec.class));
        let mut all = Vec::from_iter(self.parsed.classes().map(|(name, _)| name));
        all.push(&options.ingress_class);
        if options.serves_services() {
            all.push(&options.load_balancer_class);
        }
        let offered =
            all.into_iter().map(String::from).filter(|class| !options.leave_class.contains(class));
        offered.partition(|class| recorded.contains(class.as_str()) || !served.contains(class))
    }

    fn empty_stack(&self, id: &StackId) -> Stack {
        let labels = binding_labels(id);
        // A binding's labels are anyone's to write, so those of another namespace do not count.
        let is_near = |binding: &Binding| match id {
            StackId::Group(_) => true,
            StackId::Ingress(name) | StackId::Service(name) => {
                name.namespace() == binding.name.namespace()
            }
        };
        let own = self.bindings.values().filter(|binding| {
            is_near(binding)
                && labels.iter().all(|(key, value)| binding.labels.get(key) == Some(value))
        });
        Stack {
            id: id.clone(),
            members: Vec::new(),
            leavers: Vec::new(),
            awaited: Vec::new(),
            bindings: own.cloned().collect(),
        }
    }
}

fn conflict(spec: &LoadBalancerSpec) -> Diagnosis {
    let problem = format!(
        "narthex --serve-alb serves the class {}, so nothing is made for it in AWS",
        spec.class
    );
    let fix = format!(
        "Pass --leave-class={}, or stop that proxy and remove the annotation {ADDRESS_OF} from the class's objects",
        spec.class
    );
    PartialDiagnosis::new(Reason::ClassConflict, problem, fix).about(&spec.subject, field!(spec))
}

/// The flags forbid only a new use of these annotations. `homes` are the stacks that it is in.
fn forbidden(
    spec: &LoadBalancerSpec,
    homes: &BTreeSet<StackId>,
    options: &Options,
) -> Option<Diagnosis> {
    let joins = spec.stack.as_ref().is_some_and(|stack| !homes.contains(stack));
    let (flag, annotation, fix) = if options.disable_ingress_class_annotation
        && spec.has_class_annotation
        && homes.is_empty()
    {
        ("class", "kubernetes.io/ingress.class", "Set spec.ingressClassName instead")
    } else if options.disable_ingress_group_name_annotation && spec.has_group_annotation && joins {
        (
            "group-name",
            "alb.ingress.kubernetes.io/group.name",
            "Use a class whose IngressClassParams name the group",
        )
    } else {
        return None;
    };
    let problem = format!("narthex-aws runs with --disable-ingress-{flag}-annotation");
    let problem = PartialDiagnosis::new(Reason::UnsupportedAnnotation, problem, fix);
    Some(problem.holding(&spec.subject, FieldPath::annotation(annotation)))
}
