//! Sorts objects into stacks. An object leaves one only for a reason that can be seen on it.

use std::collections::{BTreeMap, BTreeSet};

use narthex_compile::ADDRESS_OF;
use narthex_compile::spec::{LoadBalancerSpec, StackId};
use narthex_model::{Diagnosis, Reason, Subject, field};

use super::Objects;
use crate::diagnosis::Problem;
use crate::metadata::Marks;
use crate::naming::{binding_labels, stack_of_finalizer};
use crate::options::Options;
use crate::resources::Binding;

pub(crate) struct Survey {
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
    /// They still have its finalizer.
    pub(crate) leavers: Vec<(Subject, Marks, Departure)>,
    /// They name its group, and cannot join while their class or its parameters are missing.
    pub(crate) awaited: Vec<Subject>,
    pub(crate) bindings: Vec<Binding>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// If it is for no stack or for another, it is here by its finalizer.
    pub(crate) wish: LoadBalancerSpec,
    pub(crate) marks: Marks,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Departure {
    Deleted,
    Moved,
    /// Its class or its type is no longer ours.
    Disowned,
}

impl Stack {
    pub(crate) fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.members
            .iter()
            .map(|member| &member.wish.subject)
            .chain(self.leavers.iter().map(|(subject, ..)| subject))
    }
}

impl Objects {
    pub(crate) fn survey(&self, options: &Options) -> Survey {
        let wishes = self.parsed.wishes();
        let (claims, contested) = self.claims(&wishes, options);
        let mut wishes =
            BTreeMap::from_iter(wishes.into_iter().map(|wish| (wish.subject.clone(), wish)));
        let mut stacks = BTreeMap::new();
        let mut diagnoses = Vec::new();
        let mut awaited = Vec::new();
        for (subject, marks) in &self.marks {
            let mut homes = BTreeSet::from_iter(
                marks.finalizers.iter().filter_map(|name| stack_of_finalizer(name, subject)),
            );
            let wish = wishes.remove(subject).filter(|_| !marks.is_deleting);
            if let Some(wish) = wish.as_ref().filter(|wish| contested.contains(&wish.class)) {
                diagnoses.push(conflict(wish));
            }
            let wish = wish.filter(|wish| {
                claims.contains(&wish.class) || (wish.stack.is_none() && !homes.is_empty())
            });
            diagnoses.extend(wish.iter().flat_map(|wish| wish.diagnoses.clone()));
            awaited
                .extend(wish.as_ref().and_then(|wish| Some((wish.awaited_by.clone()?, subject))));
            homes.extend(wish.as_ref().and_then(|wish| wish.stack.clone()));
            for id in homes {
                let stack = stacks.entry(id).or_insert_with_key(|id| self.empty_stack(id));
                match wish.clone() {
                    Some(wish) => stack.members.push(Member { wish, marks: marks.clone() }),
                    None => {
                        let why = if marks.is_deleting {
                            Departure::Deleted
                        } else {
                            Departure::Disowned
                        };
                        stack.leavers.push((subject.clone(), marks.clone(), why));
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
        Survey { stacks: stacks.into_values().collect(), claims, unmarked, diagnoses }
    }

    /// The classes that are ours, and those that the proxy took first.
    fn claims(
        &self,
        wishes: &[LoadBalancerSpec],
        options: &Options,
    ) -> (BTreeSet<String>, BTreeSet<String>) {
        let recorded = BTreeSet::from_iter(self.parsed.classes().flat_map(|(_, listed)| listed));
        let served = wishes
            .iter()
            .filter(|wish| self.marks.get(&wish.subject).is_some_and(|it| it.is_served_by_proxy));
        let served = BTreeSet::from_iter(served.map(|wish| &wish.class));
        let of_services = (options.gate("EnableServiceController") != Some(false))
            .then_some(&*options.load_balancer_class);
        let all = self
            .parsed
            .classes()
            .map(|(name, _)| name)
            .chain([&*options.ingress_class])
            .chain(of_services);
        let offered = all.map(String::from).filter(|class| !options.leave_class.contains(class));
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

fn conflict(wish: &LoadBalancerSpec) -> Diagnosis {
    let problem = format!(
        "narthex --serve-alb serves the class {}, so nothing is made for it in AWS",
        wish.class
    );
    let fix = format!(
        "Pass --leave-class={}, or stop that proxy and remove the annotation {ADDRESS_OF} from the class's objects",
        wish.class
    );
    Problem::new(Reason::ClassConflict, problem, fix).about(&wish.subject, field!(spec))
}
