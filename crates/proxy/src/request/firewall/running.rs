//! One firewall's transaction, whose phases run on the worker only if they are soon over.

use std::cell::{Cell, RefCell};
use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::thread::available_parallelism;

use http::StatusCode;
use narthex_model::{Block, Exchange, Failure, FailureReason, Firewall};
use narthex_waf::{Intervention, Transaction};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::body::Reservation;

/// Long inspections take turns, so they hold no more threads and memory than the cores can use.
static INSPECTORS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(available_parallelism().map_or(1, NonZero::get)));

pub(super) struct Running {
    firewall: Firewall,
    /// It is away while another thread works on it, and lost if the client leaves meanwhile.
    state: RefCell<Option<Box<State>>>,
    /// It has stopped the exchange, or cannot go on, so only its last phase is left.
    pub(super) is_over: Cell<bool>,
    pub(super) is_watching: Cell<bool>,
    /// It has stopped a response that had begun.
    pub(super) late_failure: Cell<Option<Failure>>,
}

struct State {
    transaction: Transaction,
    /// For the bodies that the transaction holds.
    memory: Vec<Reservation>,
}

/// What the rules say, unless they could not be shown what they asked for.
pub(super) type PhaseResult = Result<Result<(), Intervention>, Failure>;

impl Running {
    pub(super) fn new(firewall: &Firewall, exchange: &Exchange) -> Self {
        let Firewall { rules, by, .. } = firewall;
        let transaction = Transaction::new(rules.clone(), &firewall.view(exchange));
        Self {
            firewall: Firewall { rules: rules.clone(), transaction_id: None, by: by.clone() },
            state: RefCell::new(Some(Box::new(State { transaction, memory: Vec::new() }))),
            is_over: Cell::new(false),
            is_watching: Cell::new(false),
            late_failure: Cell::new(None),
        }
    }

    pub(super) fn is_of(&self, firewall: &Firewall) -> bool {
        Arc::ptr_eq(&self.firewall.rules, &firewall.rules)
    }

    pub(super) fn with<T>(&self, look: impl FnOnce(&mut Transaction) -> T) -> Option<T> {
        Some(look(&mut self.state.borrow_mut().as_mut()?.transaction))
    }

    pub(super) fn blocks(&self) -> bool {
        self.with(|transaction| transaction.blocks())
            .unwrap_or_else(|| self.firewall.rules.may_block())
    }

    /// Runs a phase that looks at so many bytes of a body.
    pub(super) async fn run(
        &self,
        bytes: usize,
        phase: impl FnOnce(&mut Transaction, &mut Vec<Reservation>) -> PhaseResult + Send + 'static,
    ) -> Result<(), Block> {
        let Some(mut state) = self.state.take() else { return self.give_up(lost()) };
        let is_light = state.transaction.is_light(bytes);
        let job = move || {
            let result = phase(&mut state.transaction, &mut state.memory);
            (state, result)
        };
        let done = if is_light { Some(job()) } else { elsewhere(job).await };
        let Some((state, result)) = done else { return self.give_up(lost()) };
        let matches = state.transaction.matches();
        let result =
            result.map(|verdict| verdict.map_err(|it| Block::new(it, matches, &self.firewall)));
        self.state.replace(Some(state));
        match result {
            Ok(verdict) => verdict.inspect_err(|_| self.is_over.set(true)),
            Err(failure) => self.give_up(failure),
        }
    }

    /// What cannot be inspected is refused, unless the firewall only detects.
    pub(super) fn give_up(&self, failure: Failure) -> Result<(), Block> {
        self.is_over.set(true);
        if self.blocks() { Err(failure.by(&self.firewall.by).into()) } else { Ok(()) }
    }
}

async fn elsewhere<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let turn = INSPECTORS.acquire().await;
    let in_turn = move || {
        let _turn = turn;
        job()
    };
    spawn_blocking(in_turn).await.ok()
}

fn lost() -> Failure {
    let failure = FailureReason::FirewallCannotInspect.with(StatusCode::INTERNAL_SERVER_ERROR);
    failure.with_detail("its inspection broke off")
}

pub(super) fn no_memory() -> Failure {
    let failure = FailureReason::FirewallCannotInspect.with(StatusCode::SERVICE_UNAVAILABLE);
    failure.with_detail("the memory for bodies is used up")
}
