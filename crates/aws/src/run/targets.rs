//! Keeps target groups filled, and follows their health. It never waits for the stacks' loop.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use narthex_model::{Diagnosis, FieldPath, ObjectName, Subject, field};
use tokio::time::{Instant, sleep, timeout_at};

use super::shared_state::{Board, Topic};
use super::{Backoff, MAX_RETRY, World};
use crate::aws::Failure;
use crate::diagnosis::Problem;
use crate::diff::Step;
use crate::resources::{Access, Interface, Target, TargetGroup, Vpc};
use crate::targets::{Demand, Healths, Network, demands, gates};

const SETTLE: Duration = Duration::from_millis(100);
/// Asking about targets that have not changed takes at most half of the calls that AWS allows.
const POLL_SPACING: Duration = Duration::from_millis(200);
const STEADY_FACTOR: u32 = 4;

struct Loop<'a> {
    world: &'a World,
    board: &'a Board,
    vpc: Vpc,
    groups: Vec<TargetGroup>,
    /// The groups that bindings named when all were listed.
    listed: Watch<BTreeSet<String>>,
    seen: BTreeMap<ObjectName, Seen>,
    next_poll: Instant,
    interfaces: Vec<Interface>,
    /// The targets that there were when those were listed, each with its pod or node.
    located: BTreeSet<(String, Option<ObjectName>)>,
    access: Watch<Vec<Needs>>,
}

/// What one binding needs of security groups.
type Needs = (BTreeSet<Access>, Option<Vec<Target>>);

/// Something to do again when its input changes, or its time comes.
struct Watch<T> {
    input: Option<T>,
    due: Instant,
    backoff: Backoff,
}

struct Seen {
    watch: Watch<Demand>,
    found: Healths,
}

pub(super) async fn run(world: &World, board: &Board) {
    let mut changes = world.mirror.target_changes();
    let mut own = Loop {
        world,
        board,
        vpc: Vpc::default(),
        groups: Vec::new(),
        listed: Watch::new(),
        seen: BTreeMap::new(),
        next_poll: Instant::now(),
        interfaces: Vec::new(),
        located: BTreeSet::new(),
        access: Watch::new(),
    };
    loop {
        changes.mark_unchanged();
        let due = own.round().await;
        if timeout_at(due, changes.changed()).await.is_ok() {
            sleep(SETTLE).await;
        }
    }
}

impl Loop<'_> {
    /// Returns when the next is due.
    async fn round(&mut self) -> Instant {
        let Some(all) = self.demands().await else { return self.listed.due };
        let mut seen = std::mem::take(&mut self.seen);
        let overdue = seen
            .iter()
            .min_by_key(|(_, seen)| seen.watch.due)
            .filter(|(_, seen)| seen.watch.due.max(self.next_poll) <= Instant::now());
        let overdue = overdue.map(|(name, _)| name.clone());
        for demand in &all {
            let name = &demand.binding.name;
            let mut own = seen
                .remove(name)
                .unwrap_or_else(|| Seen { watch: Watch::new(), found: Healths::new() });
            if own.watch.input.as_ref() != Some(demand) || overdue.as_ref() == Some(name) {
                self.fill(demand, &mut own).await;
                self.next_poll = Instant::now() + POLL_SPACING;
            }
            self.seen.insert(name.clone(), own);
        }
        for name in seen.into_keys() {
            self.board.health.borrow_mut().remove(&name);
            self.board.post_health(&name);
            self.board.post(Topic::Binding(name), []);
        }
        self.admit(&all).await;

        let known = |name: &ObjectName| {
            self.seen.get(name).and_then(|seen| Some((seen.watch.input.as_ref()?, &seen.found)))
        };
        let steps = gates(&self.world.mirror.objects(), &self.world.options, known);
        let failed = self.world.apply(&steps).await;
        self.board.post(
            Topic::Gates,
            failed.first().map(|(failure, _)| {
                Problem::from(failure)
                    .about(&Subject::Controller, FieldPath::label("readiness gates"))
            }),
        );

        let poll = self.seen.values().map(|seen| seen.watch.due.max(self.next_poll));
        poll.fold(self.listed.due.min(self.access.due), Instant::min)
    }

    /// `None` while a group may be missing only because the list is too old.
    async fn demands(&mut self) -> Option<Vec<Demand>> {
        let World { mirror, aws, options, .. } = self.world;
        let named = || {
            BTreeSet::from_iter(
                mirror.objects().bindings.values().map(|binding| binding.spec.group_key().clone()),
            )
        };
        while self.listed.is_due(&named()) {
            let asked = named();
            match async { Ok::<_, Failure>((aws.own_vpc().await?, aws.target_groups().await?)) }
                .await
            {
                Ok(found) => (self.vpc, self.groups) = found,
                Err(failure) => {
                    let diagnosis = Problem::from(&failure.during("list target groups"))
                        .about(&Subject::Controller, FieldPath::label("targets"));
                    self.board.post(Topic::Groups, [diagnosis]);
                    self.listed.due = Instant::now() + self.listed.backoff.next();
                    return None;
                }
            }
            self.board.post(Topic::Groups, []);
            let has_all = asked
                .iter()
                .all(|key| self.groups.iter().any(|group| group.id == *key || group.name == *key));
            self.listed.done(asked, has_all.then_some(options.sync_period.min(MAX_RETRY)));
        }
        Some(demands(&mirror.objects(), options, &self.groups))
    }

    async fn fill(&self, demand: &Demand, own: &mut Seen) {
        let name = &demand.binding.name;
        let world = self.world;
        let outcome = async {
            if let Some(group) = &demand.group {
                own.found = world
                    .aws
                    .targets(&group.id)
                    .await
                    .map_err(|it| it.during("read its targets"))?;
            }
            self.take_all(&demand.diff(&own.found, &self.vpc)).await
        };
        let failure = outcome.await.err();
        let problem = failure
            .as_ref()
            .filter(|failure| own.watch.backoff.is_news(failure))
            .map(Problem::from);
        let problem =
            problem.map(|problem| problem.about(&demand.binding.subject(), field!(status)));
        let wanted = self.wanted_group(demand);
        let owner = wanted.as_ref().and_then(|group| group.owner.as_ref());
        self.board.post(
            Topic::Binding(name.clone()),
            demand.diagnosis.iter().chain(&problem).flat_map(|it| also_for(owner, it)),
        );

        let old = self.board.health.borrow_mut().remove(name);
        if let Some(checks) = demand.checks(wanted.as_ref()) {
            let mut standing = demand.standing(&own.found);
            standing.hidden = old.map(|(_, old)| old.hidden).unwrap_or_default();
            self.board.health.borrow_mut().insert(name.clone(), (Rc::new(checks), standing));
        }
        self.board.post_health(name);
        let factor = if demand.is_steady(&own.found) { STEADY_FACTOR } else { 1 };
        own.watch.done(
            demand.clone(),
            failure.is_none().then_some(world.options.targetgroupbinding_requeue_duration * factor),
        );
    }

    fn wanted_group(&self, demand: &Demand) -> Option<TargetGroup> {
        let all = self.board.target_groups.borrow();
        let name = &demand.group.as_ref()?.name;
        all.values().flatten().find(|group| group.name == *name).cloned()
    }

    async fn admit(&mut self, all: &[Demand]) {
        let needs = |demand: &Demand| {
            (
                demand.binding.spec.access(),
                demand.targets.as_ref().map(|all| all.keys().cloned().collect()),
            )
        };
        let needs = Vec::from_iter(all.iter().map(needs).filter(|(access, _)| !access.is_empty()));
        if !self.access.is_due(&needs) {
            return;
        }
        let diagnoses = self.set_rules(all).await.unwrap_or_else(|failure| {
            vec![
                Problem::from(&failure)
                    .about(&Subject::Controller, FieldPath::label("security groups")),
            ]
        });
        self.access.done(needs, diagnoses.is_empty().then_some(self.world.options.sync_period));
        self.board.post(Topic::Access, diagnoses);
    }

    async fn set_rules(&mut self, all: &[Demand]) -> Result<Vec<Diagnosis>, Failure> {
        let World { aws, options, .. } = self.world;
        let guarded = all
            .iter()
            .filter(|demand| !demand.binding.spec.access().is_empty())
            .flat_map(|demand| demand.targets.iter().flatten());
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
            let naming = all
                .iter()
                .filter(|demand| demand.binding.spec.access().iter().any(|it| it.source == source));
            let mut subjects = Vec::from_iter(naming.map(|demand| demand.binding.subject()));
            subjects.extend(subjects.is_empty().then_some(Subject::Controller));
            found.extend(
                subjects
                    .iter()
                    .map(|subject| Problem::from(&failure).about(subject, field!(spec.networking))),
            );
        }
        let for_owner = |diagnosis: &Diagnosis| {
            let demand = all.iter().find(|demand| demand.binding.subject() == diagnosis.subject);
            also_for(demand.and_then(|demand| self.wanted_group(demand)?.owner).as_ref(), diagnosis)
        };
        Ok(found.iter().flat_map(for_owner).collect())
    }

    async fn take_all(&self, steps: &[Step]) -> Result<(), Failure> {
        self.world.apply(steps).await.pop().map_or(Ok(()), |(failure, _)| Err(failure))
    }
}

/// Nobody looks at a binding that was made for them.
fn also_for(owner: Option<&Subject>, diagnosis: &Diagnosis) -> Vec<Diagnosis> {
    let copy = owner.map(|owner| Diagnosis {
        subject: owner.clone(),
        field: FieldPath::label(&diagnosis.subject),
        ..diagnosis.clone()
    });
    copy.into_iter().chain([diagnosis.clone()]).collect()
}

impl<T: PartialEq> Watch<T> {
    fn new() -> Self {
        Self { input: None, due: Instant::now(), backoff: Backoff::default() }
    }

    fn is_due(&self, input: &T) -> bool {
        self.input.as_ref() != Some(input) || self.due <= Instant::now()
    }

    /// Without a `pause` it failed.
    fn done(&mut self, input: T, pause: Option<Duration>) {
        if pause.is_some() {
            self.backoff = Backoff::default();
        }
        self.input = Some(input);
        self.due = Instant::now() + pause.unwrap_or_else(|| self.backoff.next());
    }
}
