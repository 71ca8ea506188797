//! Brings each stack to what is wanted: when its objects change, after a failure, and now and then.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use narthex_compile::spec::StackId;
use narthex_model::{Diagnosis, FieldPath, Subject, field};
use tokio::time::{Instant, sleep, timeout_at};

use super::held::Suspects;
use super::shared_state::{Board, Topic};
use super::{Backoff, World};
use crate::aws::Failure;
use crate::cluster::{Stack, Survey, write};
use crate::desired::{Scene, certificates};
use crate::diagnosis::Problem;
use crate::leftovers;
use crate::resources::{Account, Certificates};

/// Objects that are applied together arrive apart.
const SETTLE: Duration = Duration::from_millis(200);
/// While AWS is at work, such as on a new load balancer.
const POLL: Duration = Duration::from_secs(5);

struct Loop<'a> {
    world: &'a World,
    board: &'a Board,
    /// Each as it was at its last pass.
    seen: BTreeMap<StackId, (Stack, Turn)>,
    leftovers: Turn,
    /// It lasts for one round, or until something is written.
    account: Option<Result<Rc<Account>, Failure>>,
    /// They last for one round, from when a stack first needs them.
    certificates: Option<Certificates>,
}

#[derive(Clone, Copy)]
struct Turn {
    due: Instant,
    backoff: Backoff,
}

/// What is left after a pass.
enum Left {
    Nothing,
    Waiting,
    /// Something failed, or somebody is held for a reason that may go away in AWS.
    Trouble,
}

pub(super) async fn run(world: &World, board: &Board) {
    let mut changes = world.mirror.stack_changes();
    let mut own = Loop {
        world,
        board,
        seen: BTreeMap::new(),
        leftovers: Turn::now(),
        account: None,
        certificates: None,
    };
    loop {
        changes.mark_unchanged();
        let survey = world.mirror.objects().survey(&world.options);
        own.round(survey).await;
        let due = own.seen.values().map(|(_, turn)| turn.due).fold(own.leftovers.due, Instant::min);
        if timeout_at(due, changes.changed()).await.is_ok() {
            sleep(SETTLE).await;
        }
    }
}

impl Loop<'_> {
    async fn round(&mut self, survey: Survey) {
        let world = self.world;
        let board = self.board;
        board.post(Topic::Manifests, survey.diagnoses.clone());
        self.claim(&survey).await;
        self.account = None;
        self.certificates = None;
        let mut seen = std::mem::take(&mut self.seen);
        for stack in &survey.stacks {
            let last = seen.remove(&stack.id).filter(|(last, _)| last == stack);
            let mut turn = last.map_or_else(Turn::now, |(_, turn)| turn);
            if turn.due <= Instant::now() {
                let mut diagnoses = Vec::new();
                let (left, failures) = self
                    .pass(stack, &mut diagnoses)
                    .await
                    .unwrap_or_else(|failure| (Left::Trouble, vec![failure]));
                for failure in failures.iter().filter(|failure| turn.backoff.is_news(failure)) {
                    diagnoses.extend(
                        stack
                            .subjects()
                            .map(|subject| Problem::from(failure).about(subject, field!(status))),
                    );
                }
                failures.iter().for_each(|failure| tracing::debug!("{failure}"));
                board.post(Topic::Stack(stack.id.clone()), diagnoses);
                turn.schedule(left, world.options.sync_period);
            }
            self.seen.insert(stack.id.clone(), (stack.clone(), turn));
        }
        for id in seen.into_keys() {
            board.target_groups.borrow_mut().remove(&id);
            board.post(Topic::Stack(id), []);
            self.leftovers = Turn::now();
        }
        if self.leftovers.due <= Instant::now() {
            let left = self.sweep(&survey).await.unwrap_or_else(|failure| {
                let diagnosis = Problem::from(&failure)
                    .about(&Subject::Controller, FieldPath::label("leftovers"));
                board.post(
                    Topic::Leftovers,
                    self.leftovers.backoff.is_news(&failure).then_some(diagnosis),
                );
                Left::Trouble
            });
            self.leftovers.schedule(left, world.options.sync_period);
        }
    }

    /// When AWS rejects a member's change, that member is held and the others go on.
    async fn pass(
        &mut self,
        stack: &Stack,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Result<(Left, Vec<Failure>), Failure> {
        let World { options, aws, .. } = self.world;
        let mut suspects = Suspects::default();
        loop {
            let account = self.account().await?;
            let found = aws
                .resources(&options.cluster_name, &account, stack)
                .await
                .map_err(|it| it.during("read its resources"))?;
            let mut certificates = None;
            if certificates::are_needed(stack, &found) {
                if self.certificates.is_none() {
                    self.certificates = Some(aws.certificates().await.map_err(|it| it.text));
                }
                certificates = self.certificates.as_ref();
            }
            let scene = Scene { options, account: &account, certificates, stack, found: &found };
            let wanted = scene.wanted(&suspects.diagnoses());
            let diff = scene.diff(&wanted);
            self.account.take_if(|_| !diff.steps.is_empty());
            self.board
                .target_groups
                .borrow_mut()
                .insert(stack.id.clone(), wanted.resources.target_groups);
            *diagnoses = wanted.diagnoses;

            let failed = self.world.apply(&diff.steps).await;
            let blamed =
                failed.last().and_then(|(failure, owner)| Some((owner.as_ref()?, failure)));
            if blamed.is_some_and(|(owner, failure)| suspects.hold(owner, failure))
                || suspects.pardon()
            {
                continue;
            }
            let left = match diff.is_waiting {
                _ if !failed.is_empty()
                    || diagnoses.iter().any(|diagnosis| diagnosis.refuses()) =>
                {
                    Left::Trouble
                }
                true => Left::Waiting,
                false => Left::Nothing,
            };
            return Ok((left, failed.into_iter().map(|(failure, _)| failure).collect()));
        }
    }

    async fn sweep(&mut self, survey: &Survey) -> Result<Left, Failure> {
        let account = self.account().await?;
        let options = &self.world.options;
        self.board.post(Topic::Leftovers, leftovers::orphans(options, &account, survey));
        let diff = leftovers::diff(options, &account, survey, &self.world.mirror.objects());
        match self.world.apply(&diff.steps).await.pop() {
            Some((failure, _)) => Err(failure),
            // A binding that names it has yet to go.
            None if diff.is_waiting => Ok(Left::Trouble),
            None => Ok(Left::Nothing),
        }
    }

    async fn claim(&self, survey: &Survey) {
        let mut diagnoses = Vec::new();
        for class in &survey.unmarked {
            if let Err(error) =
                write::claim(&self.world.replica.client, class, &survey.claims).await
            {
                let failure = Failure::other(error.to_string())
                    .during(format!("mark IngressClass {class} as claimed"));
                diagnoses.push(
                    Problem::from(&failure).about(&Subject::Controller, FieldPath::label("claims")),
                );
            }
        }
        self.board.post(Topic::Claims, diagnoses);
    }

    async fn account(&mut self) -> Result<Rc<Account>, Failure> {
        let account = match self.account.take() {
            Some(known) => known,
            None => self
                .world
                .aws
                .account()
                .await
                .map(Rc::new)
                .map_err(|it| it.during("read what AWS has")),
        };
        self.account.insert(account).clone()
    }
}

impl Turn {
    fn now() -> Self {
        Self { due: Instant::now(), backoff: Backoff::default() }
    }

    fn schedule(&mut self, left: Left, period: Duration) {
        let pause = match left {
            Left::Nothing => period,
            Left::Waiting => POLL,
            Left::Trouble => self.backoff.next(),
        };
        if !matches!(left, Left::Trouble) {
            self.backoff = Backoff::default();
        }
        self.due = Instant::now() + pause.min(period);
    }
}
