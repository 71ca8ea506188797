//! Brings each stack to what is desired: when its objects change, after a failure, and now and
//! then.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use narthex_compile::spec::StackId;
use narthex_model::{Diagnosis, FieldPath, Subject, field};
use tokio::time::{Instant, sleep, timeout_at};

use super::held::HeldMembers;
use super::shared_state::{SharedState, Topic};
use super::{Backoff, Provisioner};
use crate::aws::Failure;
use crate::cluster::{Inventory, Stack, write};
use crate::desired::{StackInput, certificates};
use crate::diagnosis::PartialDiagnosis;
use crate::leftovers;
use crate::resources::{Account, Certificates};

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
    /// The account is kept for one round, or until something is written.
    account: Option<Result<Rc<Account>, Failure>>,
    /// ACM's list is kept for one round, from when a stack first needs it.
    certificates: Option<Certificates>,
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
        account: None,
        certificates: None,
    };
    loop {
        changes.mark_unchanged();
        let inventory = provisioner.reflector.objects().inventory(&provisioner.options);
        reconciler.round(inventory).await;
        let due = reconciler
            .seen
            .values()
            .map(|(_, schedule)| schedule.due)
            .fold(reconciler.leftovers.due, Instant::min);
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
        self.account = None;
        self.certificates = None;
        let mut seen = std::mem::take(&mut self.seen);
        for stack in &inventory.stacks {
            let last = seen.remove(&stack.id).filter(|(last, _)| last == stack);
            let mut schedule = last.map_or_else(Schedule::now, |(_, schedule)| schedule);
            if schedule.due <= Instant::now() {
                let mut diagnoses = Vec::new();
                let (result, failures) = self
                    .pass(stack, &mut diagnoses)
                    .await
                    .unwrap_or_else(|failure| (PassResult::Failed, vec![failure]));
                for failure in
                    failures.iter().filter(|failure| schedule.backoff.should_report(failure))
                {
                    diagnoses.extend(stack.subjects().map(|subject| {
                        PartialDiagnosis::from(failure).about(subject, field!(status))
                    }));
                }
                for failure in &failures {
                    tracing::debug!("{failure}");
                }
                shared.post(Topic::Stack(stack.id.clone()), diagnoses);
                schedule.update(result, provisioner.options.sync_period);
            }
            self.seen.insert(stack.id.clone(), (stack.clone(), schedule));
        }
        for id in seen.into_keys() {
            shared.target_groups.borrow_mut().remove(&id);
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

    /// When AWS rejects a member's change, that member is held and the others go on.
    async fn pass(
        &mut self,
        stack: &Stack,
        diagnoses: &mut Vec<Diagnosis>,
    ) -> Result<(PassResult, Vec<Failure>), Failure> {
        let Provisioner { options, aws, .. } = self.provisioner;
        let mut held = HeldMembers::default();
        loop {
            let account = self.account().await?;
            let found = aws
                .resources(&options.cluster_name, &account, stack)
                .await
                .map_err(|it| it.during("read its resources"))?;
            let mut certificates = None;
            if certificates::are_needed(stack, &found) {
                certificates = Some(aws.cached_certificates(&mut self.certificates).await);
            }
            let input =
                StackInput { options, account: &account, certificates, stack, found: &found };
            let desired = input.desired(&held.diagnoses());
            let diff = input.diff(&desired);
            if !diff.steps.is_empty() {
                self.account = None;
            }
            self.shared
                .target_groups
                .borrow_mut()
                .insert(stack.id.clone(), desired.resources.target_groups);
            *diagnoses = desired.diagnoses;

            let failed = self.provisioner.apply(&diff.steps).await;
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
        let account = self.account().await?;
        let options = &self.provisioner.options;
        self.shared.post(Topic::Leftovers, leftovers::orphans(options, &account, inventory));
        let diff =
            leftovers::diff(options, &account, inventory, &self.provisioner.reflector.objects());
        match self.provisioner.apply(&diff.steps).await.pop() {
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

    async fn account(&mut self) -> Result<Rc<Account>, Failure> {
        let account = match self.account.take() {
            Some(known) => known,
            None => self
                .provisioner
                .aws
                .account()
                .await
                .map(Rc::new)
                .map_err(|it| it.during("read what AWS has")),
        };
        self.account.insert(account).clone()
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
