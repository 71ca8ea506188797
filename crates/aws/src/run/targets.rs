//! Keeps target groups filled, and follows their health. It never waits for the stacks' loop.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use narthex_model::{Diagnosis, FieldPath, ObjectName, Reason, Subject, field};
use tokio::time::{Instant, sleep, timeout_at};

use super::shared_state::{SharedState, Topic};
use super::{Backoff, MAX_RETRY, Provisioner};
use crate::aws::Failure;
use crate::diagnosis::PartialDiagnosis;
use crate::diff::Step;
use crate::resources::{Interface, PortAccess, Target, TargetGroup, Vpc};
use crate::targets::{HealthByTarget, Network, ResolvedBinding, gates, resolve_bindings};

const DEBOUNCE: Duration = Duration::from_millis(100);
/// Asking about targets that have not changed takes at most half of the calls that AWS allows.
const POLL_SPACING: Duration = Duration::from_millis(200);
const STEADY_FACTOR: u32 = 4;
/// Where more groups than this are new, one list of all is cheaper than a call for each.
const MAX_SINGLE_READS: usize = 3;

struct TargetReconciler<'a> {
    provisioner: &'a Provisioner,
    shared: &'a SharedState,
    vpc: Vpc,
    groups: Vec<TargetGroup>,
    /// The groups that bindings named when all were listed.
    listed: Task<BTreeSet<String>>,
    seen: BTreeMap<ObjectName, BindingState>,
    next_poll: Instant,
    interfaces: Vec<Interface>,
    /// The targets that there were when those were listed, each with its pod or node.
    located: BTreeSet<(String, Option<ObjectName>)>,
    access: Task<Vec<Needs>>,
    /// Since when each pod has waited for a binding's gate.
    waiting: BTreeMap<(ObjectName, ObjectName), Instant>,
}

/// What one binding needs of security groups.
type Needs = (BTreeSet<PortAccess>, Option<Vec<Target>>);

/// Something to do again when its input changes, or its time comes.
struct Task<T> {
    input: Option<T>,
    due: Instant,
    backoff: Backoff,
}

struct BindingState {
    task: Task<ResolvedBinding>,
    found: HealthByTarget,
}

pub(super) async fn run(provisioner: &Provisioner, shared: &SharedState) {
    let mut changes = provisioner.reflector.target_changes();
    let mut reconciler = TargetReconciler {
        provisioner,
        shared,
        vpc: Vpc::default(),
        groups: Vec::new(),
        listed: Task::new(),
        seen: BTreeMap::new(),
        next_poll: Instant::now(),
        interfaces: Vec::new(),
        located: BTreeSet::new(),
        access: Task::new(),
        waiting: BTreeMap::new(),
    };
    loop {
        changes.mark_unchanged();
        let due = reconciler.round().await;
        if timeout_at(due, changes.changed()).await.is_ok() {
            sleep(DEBOUNCE).await;
        }
    }
}

impl TargetReconciler<'_> {
    /// Returns when the next round is due.
    async fn round(&mut self) -> Instant {
        let Some(all) = self.resolve_bindings().await else { return self.listed.due };
        let mut seen = std::mem::take(&mut self.seen);
        let overdue = seen
            .iter()
            .min_by_key(|(_, seen)| seen.task.due)
            .filter(|(_, seen)| seen.task.due.max(self.next_poll) <= Instant::now());
        let overdue = overdue.map(|(name, _)| name.clone());
        for resolved in &all {
            let name = &resolved.binding.name;
            let mut state = seen.remove(name).unwrap_or_else(|| BindingState {
                task: Task::new(),
                found: HealthByTarget::new(),
            });
            if state.task.input.as_ref() != Some(resolved) || overdue.as_ref() == Some(name) {
                self.fill(resolved, &mut state).await;
                self.next_poll = Instant::now() + POLL_SPACING;
            }
            self.seen.insert(name.clone(), state);
        }
        for name in seen.into_keys() {
            self.shared.health.borrow_mut().remove(&name);
            self.shared.post_health(&name);
            self.provisioner.metrics.forget_binding(&name);
            self.shared.post(Topic::Binding(name), []);
        }
        self.admit(&all).await;

        let known = |name: &ObjectName| {
            self.seen.get(name).and_then(|seen| Some((seen.task.input.as_ref()?, &seen.found)))
        };
        let gates = gates(&self.provisioner.reflector.objects(), &self.provisioner.options, known);
        let failed = self.provisioner.apply(&gates.steps).await.failed;
        self.time_gates(gates.verdicts);
        self.shared.post(
            Topic::Gates,
            failed.first().map(|(failure, _)| {
                PartialDiagnosis::from(failure)
                    .about(&Subject::Controller, FieldPath::label("readiness gates"))
            }),
        );

        let poll = self.seen.values().map(|seen| seen.task.due.max(self.next_poll));
        poll.fold(self.listed.due.min(self.access.due), Instant::min)
    }

    fn time_gates(&mut self, verdicts: BTreeMap<(ObjectName, ObjectName), bool>) {
        let mut earlier = std::mem::take(&mut self.waiting);
        for (gate, opens) in verdicts {
            match (earlier.remove(&gate), opens) {
                (Some(since), true) => {
                    self.provisioner.metrics.count_opened_gate(&gate.1, since.elapsed())
                }
                (None, true) => {}
                (since, false) => {
                    self.waiting.insert(gate, since.unwrap_or_else(Instant::now));
                }
            }
        }
    }

    /// Reads the groups that are newly named. Returns whether that was all the list needed.
    async fn read_new_groups(&mut self, asked: &BTreeSet<String>) -> bool {
        let Some(before) = &self.listed.input else { return false };
        let new = Vec::from_iter(asked.difference(before).cloned());
        if self.listed.due <= Instant::now() || new.len() > MAX_SINGLE_READS {
            return false;
        }
        for key in new {
            let Ok(Some(group)) = self.provisioner.aws.target_group(&key).await else {
                return false;
            };
            self.groups.retain(|old| old.name != group.name);
            self.groups.push(group);
        }
        true
    }

    /// Returns `None` while a group may be missing only because the list is too old.
    async fn resolve_bindings(&mut self) -> Option<Vec<ResolvedBinding>> {
        let Provisioner { reflector, aws, options, .. } = self.provisioner;
        let named = || {
            BTreeSet::from_iter(
                reflector
                    .objects()
                    .bindings
                    .values()
                    .map(|binding| binding.spec.group_key().clone()),
            )
        };
        while self.listed.is_due(&named()) {
            let asked = named();
            if self.read_new_groups(&asked).await {
                self.listed.input = Some(asked);
                continue;
            }
            match async { Ok::<_, Failure>((aws.own_vpc().await?, aws.target_groups().await?)) }
                .await
            {
                Ok(found) => (self.vpc, self.groups) = found,
                Err(failure) => {
                    let diagnosis = PartialDiagnosis::from(&failure.during("list target groups"))
                        .about(&Subject::Controller, FieldPath::label("targets"));
                    self.shared.post(Topic::Groups, [diagnosis]);
                    self.listed.due = Instant::now() + self.listed.backoff.next();
                    return None;
                }
            }
            self.shared.post(Topic::Groups, []);
            let has_all = asked
                .iter()
                .all(|key| self.groups.iter().any(|group| group.id == *key || group.name == *key));
            if has_all {
                self.listed.succeed(asked, options.sync_period.min(MAX_RETRY));
            } else {
                self.listed.fail(asked);
            }
        }
        let objects = reflector.objects();
        Some(resolve_bindings(objects.bindings.values(), &objects, options, &self.groups))
    }

    async fn fill(&self, resolved: &ResolvedBinding, state: &mut BindingState) {
        let name = &resolved.binding.name;
        let provisioner = self.provisioner;
        let started = Instant::now();
        let outcome = async {
            if let Some(group) = &resolved.group {
                state.found = provisioner
                    .aws
                    .targets(&group.id)
                    .await
                    .map_err(|it| it.during("read its targets"))?;
            }
            self.take_all(&resolved.diff(&state.found, &self.vpc)).await
        };
        let failure = outcome.await.err();
        let reason = failure.as_ref().map(|_| Reason::ProvisioningFailed);
        provisioner.metrics.count_pass("targetGroupBinding", started.elapsed(), reason);
        let problem = failure
            .as_ref()
            .filter(|failure| state.task.backoff.should_report(failure))
            .map(PartialDiagnosis::from);
        let problem =
            problem.map(|problem| problem.about(&resolved.binding.subject(), field!(status)));
        let desired = self.desired_group(resolved);
        let owner = desired.as_ref().and_then(|group| group.owner.as_ref());
        self.shared.post(
            Topic::Binding(name.clone()),
            resolved.diagnosis.iter().chain(&problem).flat_map(|it| also_for(owner, it)),
        );

        let old = self.shared.health.borrow_mut().remove(name);
        if let Some(checks) = resolved.checks(desired.as_ref()) {
            let mut backend_health = resolved.backend_health(&state.found);
            backend_health.hidden = old.map(|(_, old)| old.hidden).unwrap_or_default();
            self.shared.health.borrow_mut().insert(name.clone(), (Rc::new(checks), backend_health));
        }
        self.shared.post_health(name);
        let factor = if resolved.is_steady(&state.found) { STEADY_FACTOR } else { 1 };
        if failure.is_none() {
            let pause = provisioner.options.targetgroupbinding_requeue_duration * factor;
            state.task.succeed(resolved.clone(), pause);
        } else {
            state.task.fail(resolved.clone());
        }
    }

    fn desired_group(&self, resolved: &ResolvedBinding) -> Option<TargetGroup> {
        let all = self.shared.target_groups.borrow();
        let name = &resolved.group.as_ref()?.name;
        all.values().flatten().find(|group| group.name == *name).cloned()
    }

    async fn admit(&mut self, all: &[ResolvedBinding]) {
        let needs = |resolved: &ResolvedBinding| {
            (
                resolved.binding.spec.access(),
                resolved.targets.as_ref().map(|all| all.keys().cloned().collect()),
            )
        };
        let needs = Vec::from_iter(all.iter().map(needs).filter(|(access, _)| !access.is_empty()));
        if !self.access.is_due(&needs) {
            return;
        }
        let diagnoses = self.set_rules(all).await.unwrap_or_else(|failure| {
            vec![
                PartialDiagnosis::from(&failure)
                    .about(&Subject::Controller, FieldPath::label("security groups")),
            ]
        });
        if diagnoses.is_empty() {
            self.access.succeed(needs, self.provisioner.options.sync_period);
        } else {
            self.access.fail(needs);
        }
        self.shared.post(Topic::Access, diagnoses);
    }

    async fn set_rules(&mut self, all: &[ResolvedBinding]) -> Result<Vec<Diagnosis>, Failure> {
        let Provisioner { aws, options, .. } = self.provisioner;
        let guarded = all
            .iter()
            .filter(|resolved| !resolved.binding.spec.access().is_empty())
            .flat_map(|resolved| resolved.targets.iter().flatten());
        let targets = BTreeSet::from_iter(
            guarded.map(|(target, endpoint)| (target.id.clone(), endpoint.name.clone())),
        );
        if !targets.is_subset(&self.located)
            || (self.access.due <= Instant::now() && !targets.is_empty())
        {
            self.interfaces =
                aws.interfaces().await.map_err(|it| it.during("list network interfaces"))?;
            self.located = targets;
        }
        let security_groups =
            &aws.security_groups().await.map_err(|it| it.during("list security groups"))?;
        let (batches, mut found) =
            Network { options, vpc: &self.vpc, interfaces: &self.interfaces, security_groups }
                .diff(all);
        for (source, steps) in batches {
            let Err(failure) = self.take_all(&steps).await else { continue };
            let naming = all.iter().filter(|resolved| {
                resolved.binding.spec.access().iter().any(|it| it.source == source)
            });
            let mut subjects = Vec::from_iter(naming.map(|resolved| resolved.binding.subject()));
            if subjects.is_empty() {
                subjects.push(Subject::Controller);
            }
            found.extend(subjects.iter().map(|subject| {
                PartialDiagnosis::from(&failure).about(subject, field!(spec.networking))
            }));
        }
        let for_owner = |diagnosis: &Diagnosis| {
            let resolved =
                all.iter().find(|resolved| resolved.binding.subject() == diagnosis.subject);
            also_for(
                resolved.and_then(|resolved| self.desired_group(resolved)?.owner).as_ref(),
                diagnosis,
            )
        };
        Ok(found.iter().flat_map(for_owner).collect())
    }

    async fn take_all(&self, steps: &[Step]) -> Result<(), Failure> {
        self.provisioner.apply(steps).await.failed.pop().map_or(Ok(()), |(failure, _)| Err(failure))
    }
}

/// Copies a diagnosis to the owner, as nobody looks at a binding that was made for them.
fn also_for(owner: Option<&Subject>, diagnosis: &Diagnosis) -> Vec<Diagnosis> {
    let copy = owner.map(|owner| Diagnosis {
        subject: owner.clone(),
        field: FieldPath::label(&diagnosis.subject),
        ..diagnosis.clone()
    });
    copy.into_iter().chain([diagnosis.clone()]).collect()
}

impl<T: PartialEq> Task<T> {
    fn new() -> Self {
        Self { input: None, due: Instant::now(), backoff: Backoff::default() }
    }

    fn is_due(&self, input: &T) -> bool {
        self.input.as_ref() != Some(input) || self.due <= Instant::now()
    }

    fn succeed(&mut self, input: T, pause: Duration) {
        self.input = Some(input);
        self.backoff = Backoff::default();
        self.due = Instant::now() + pause;
    }

    fn fail(&mut self, input: T) {
        self.input = Some(input);
        self.due = Instant::now() + self.backoff.next();
    }
}
