//! Brings each stack to what is desired: when its objects change, after a failure, and now and
//! then.

use std::collections::BTreeMap;
use std::time::Duration;

use narthex_compile::spec::StackId;
use narthex_model::{Diagnosis, FieldPath, ObjectName, Reason, Subject, field};
use tokio::time::{Instant, sleep, timeout_at};

use super::held::HeldMembers;
use super::shared_state::{SharedState, Topic};
use super::{Backoff, Provisioner, Survey};
use crate::aws::Failure;
use crate::cluster::{Inventory, Stack, secrets, write};
use crate::desired::StackInput;
use crate::diagnosis::PartialDiagnosis;
use crate::leftovers;

/// Objects that are applied together arrive apart.
const DEBOUNCE: Duration = Duration::from_millis(200);
/// The time between passes while AWS is at work, such as on a new load balancer.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

struct StackReconciler<'a> {
    provisioner: &'a Provisioner,
    shared: &'a SharedState,
    /// Each stack as it was at its last pass.
    seen: BTreeMap<StackId, (Stack, Schedule)>,
    leftovers: Schedule,
    survey: Survey<'a>,
    /// The version of each Secret at its stack's last pass, if it could be used.
    secrets: BTreeMap<StackId, BTreeMap<ObjectName, Option<String>>>,
    next_secret_check: Instant,
    /// Something was written in this round.
    has_written: bool,
}

#[derive(Clone, Copy)]
struct Schedule {
    due: Instant,
    backoff: Backoff,
}

/// How a pass over a stack ended.
enum PassResult {
    Settled,
    Waiting,
    /// Something failed, or somebody is held for a reason that may go away in AWS.
    Failed,
}

pub(super) async fn run(provisioner: &Provisioner, shared: &SharedState) {
    let mut changes = provisioner.reflector.stack_changes();
    let mut reconciler = StackReconciler {
        provisioner,
        shared,
        seen: BTreeMap::new(),
        leftovers: Schedule::now(),
        survey: Survey::new(provisioner),
        secrets: BTreeMap::new(),
        next_secret_check: Instant::now(),
        has_written: false,
    };
    loop {
        changes.mark_unchanged();
        let inventory = provisioner.reflector.objects().inventory(&provisioner.options);
        reconciler.round(inventory).await;
        let due = reconciler
            .seen
            .values()
            .map(|(_, schedule)| schedule.due)
            .fold(reconciler.leftovers.due.min(reconciler.next_secret_check), Instant::min);
        if timeout_at(due, changes.changed()).await.is_ok() {
            sleep(DEBOUNCE).await;
        }
    }
}

impl StackReconciler<'_> {
    async fn round(&mut self, inventory: Inventory) {
        let provisioner = self.provisioner;
        let shared = self.shared;
        shared.post(Topic::Manifests, inventory.diagnoses.clone());
        self.claim(&inventory).await;
        self.survey.start_round();
        self.has_written = false;
        self.check_secrets().await;
        let mut seen = std::mem::take(&mut self.seen);
        for stack in &inventory.stacks {
            let last = seen.remove(&stack.id).filter(|(last, _)| last == stack);
            let mut schedule = last.map_or_else(Schedule::now, |(_, schedule)| schedule);
            if schedule.due <= Instant::now() {
                let result = self.reconcile(stack, schedule.backoff).await;
                schedule.update(result, provisioner.options.sync_period);
            }
            self.seen.insert(stack.id.clone(), (stack.clone(), schedule));
        }
        for id in seen.into_keys() {
            shared.target_groups.borrow_mut().remove(&id);
            self.secrets.remove(&id);
            shared.post(Topic::Stack(id), []);
            self.leftovers = Schedule::now();
        }
        if self.leftovers.due <= Instant::now() {
            let result = self.sweep(&inventory).await.unwrap_or_else(|failure| {
                let diagnosis = PartialDiagnosis::from(&failure)
                    .about(&Subject::Controller, FieldPath::label("leftovers"));
                let diagnoses = if self.leftovers.backoff.should_report(&failure) {
                    vec![diagnosis]
                } else {
                    Vec::new()
                };
                shared.post(Topic::Leftovers, diagnoses);
                PassResult::Failed
            });
            self.leftovers.update(result, provisioner.options.sync_period);
        }
    }

    /// Makes each stack due whose Secrets have changed.
    async fn check_secrets(&mut self) {
        let Provisioner { options, replica, .. } = self.provisioner;
        if Instant::now() < self.next_secret_check {
            return;
        }
        for (id, versions) in &self.secrets {
            for (name, version) in versions {
                let secret = secrets::read(&replica.client, options, name).await;
                if secret.is_ok_and(|it| Some(it.version) != *version)
                    && let Some((_, schedule)) = self.seen.get_mut(id)
                {
                    *schedule = Schedule::now();
                }
            }
        }
        self.next_secret_check = Instant::now() + options.secret_check_period;
    }

    /// Makes one pass, and tells how it went.
    async fn reconcile(&mut self, stack: &Stack, backoff: Backoff) -> PassResult {
        let started = Instant::now();
        let mut diagnoses = Vec::new();
        let outcome = self.pass(stack, &mut diagnoses).await;
        let (result, failures) =
            outcome.unwrap_or_else(|failure| (PassResult::Failed, vec![failure]));
        let holding = diagnoses.iter().find(|diagnosis| diagnosis.refuses());
        let reason =
            holding.map(|it| it.reason).or(failures.first().map(|_| Reason::ProvisioningFailed));
        let controller =
            if matches!(stack.id, StackId::Service(_)) { "service" } else { "ingress" };
        self.provisioner.metrics.count_pass(controller, started.elapsed(), reason);
        for failure in &failures {
            tracing::debug!("{failure}");
            if backoff.should_report(failure) {
                let problem = PartialDiagnosis::from(failure);
                diagnoses
                    .extend(stack.subjects().map(|subject| problem.about(subject, field!(status))));
            }
        }
        self.shared.post(Topic::Stack(stack.id.clone()), diagnoses);
        result
    }

    /// When AWS rejects a member's change, that member is held and the others go on.
    async fn pass(
        &mut self,
        stack: &Stack,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Result<(PassResult, Vec<Failure>), Failure> {
        let options = &self.provisioner.options;
        let mut held = HeldMembers::default();
        let mut has_written = false;
        loop {
            let (found, lookups) = self.survey.stack(stack, has_written).await?;
            let account = self.survey.account();
            let input = StackInput { options, account, lookups: &lookups, stack, found: &found };
            let desired = input.desired(&held.diagnoses());
            let diff = input.diff(&desired);
            if self.survey.is_too_old_for(&desired, &diff) {
                self.survey.read_account().await?;
                continue;
            }
            has_written |= !diff.steps.is_empty();
            self.has_written |= has_written;
            let versions =
                lookups.secrets.into_iter().map(|(name, it)| (name, it.ok().map(|it| it.version)));
            self.secrets.insert(stack.id.clone(), versions.collect());
            self.shared
                .target_groups
                .borrow_mut()
                .insert(stack.id.clone(), desired.resources.target_groups);
            *diagnoses = desired.diagnoses;

            let applied = self.provisioner.apply(&diff.steps).await;
            self.survey.note(&applied);
            let failed = applied.failed;
            let blamed =
                failed.last().and_then(|(failure, owner)| Some((owner.as_ref()?, failure)));
            if blamed.is_some_and(|(owner, failure)| held.hold(owner, failure))
                || held.release_blameless()
            {
                continue;
            }
            let is_anyone_held = diagnoses.iter().any(|diagnosis| diagnosis.refuses());
            let result = if !failed.is_empty() || is_anyone_held {
                PassResult::Failed
            } else if diff.is_waiting {
                PassResult::Waiting
            } else {
                PassResult::Settled
            };
            return Ok((result, failed.into_iter().map(|(failure, _)| failure).collect()));
        }
    }

    async fn sweep(&mut self, inventory: &Inventory) -> Result<PassResult, Failure> {
        if self.has_written {
            self.survey.read_account_again().await?;
        }
        self.survey.read_account().await?;
        let account = self.survey.account();
        let options = &self.provisioner.options;
        self.shared.post(Topic::Leftovers, leftovers::orphans(options, account, inventory));
        let diff =
            leftovers::diff(options, account, inventory, &self.provisioner.reflector.objects());
        let mut applied = self.provisioner.apply(&diff.steps).await;
        self.survey.note(&applied);
        match applied.failed.pop() {
            Some((failure, _)) => Err(failure),
            // A binding that names it has yet to go.
            None if diff.is_waiting => Ok(PassResult::Failed),
            None => Ok(PassResult::Settled),
        }
    }

    async fn claim(&self, inventory: &Inventory) {
        let mut diagnoses = Vec::new();
        for class in &inventory.unmarked {
            if let Err(error) =
                write::claim(&self.provisioner.replica.client, class, &inventory.claims).await
            {
                let failure = Failure::other(error.to_string())
                    .during(format!("mark IngressClass {class} as claimed"));
                diagnoses.push(
                    PartialDiagnosis::from(&failure)
                        .about(&Subject::Controller, FieldPath::label("claims")),
                );
            }
        }
        self.shared.post(Topic::Claims, diagnoses);
    }
}

impl Schedule {
    fn now() -> Self {
        Self { due: Instant::now(), backoff: Backoff::default() }
    }

    fn update(&mut self, result: PassResult, period: Duration) {
        let pause = match result {
            PassResult::Settled => period,
            PassResult::Waiting => POLL_INTERVAL,
            PassResult::Failed => self.backoff.next(),
        };
        if !matches!(result, PassResult::Failed) {
            self.backoff = Backoff::default();
        }
        self.due = Instant::now() + pause.min(period);
    }
}
