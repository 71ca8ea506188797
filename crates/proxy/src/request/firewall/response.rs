//! Shows a pod's response to the firewalls.
//!
//! A body that comes promptly is held until it is judged, so a client gets nothing of one that is
//! stopped. A slower one is passed on as it comes, and can only be cut off before its end.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::mem::{replace, take};
use std::rc::Rc;
use std::time::Duration;

use futures_util::stream::unfold;
use http::Method;
use narthex_model::{Block, Response};
use narthex_waf::Transaction;
use tokio::time::{Instant, timeout_at};

use super::running::{Running, no_memory};
use super::{Firewalls, show_response};
use crate::body::{Reservation, Source};
use crate::protocol::Frame;

const HOLD_TIME: Duration = Duration::from_millis(500);

/// A body on its way past one firewall.
struct Watch {
    running: Rc<Running>,
    source: Source,
    /// Read from the pod, and not yet passed on.
    held: VecDeque<io::Result<Frame>>,
    seen: Vec<u8>,
    limit: usize,
    length: Option<u64>,
    /// `None` once it is used up.
    memory: Option<Vec<Reservation>>,
    has_ended: bool,
}

impl Firewalls {
    /// It may put a source of its own in the place of `body`.
    pub(in crate::request) async fn inspect_response(
        &self,
        method: &Method,
        head: &Response,
        body: &mut Source,
    ) -> Result<(), Block> {
        let all = self.0.borrow().clone();
        for running in all.into_iter().filter(|running| !running.is_over.get()) {
            running.with(|transaction| show_response(transaction, head));
            running.run(head.headers.size(), |it, _| Ok(it.inspect_response_head())).await?;
            let limit = running.with(|transaction| transaction.response_body_limit()).flatten();
            if let Some(limit) = limit
                && head.has_body(method)
            {
                let mut watch =
                    Watch::new(running, replace(body, Source::EMPTY), limit, head.length);
                watch.hold().await?;
                *body = watch.into_source();
            }
        }
        Ok(())
    }
}

impl Watch {
    fn new(running: Rc<Running>, source: Source, limit: usize, length: Option<u64>) -> Self {
        running.is_watching.set(true);
        Self {
            running,
            source,
            held: VecDeque::new(),
            seen: Vec::new(),
            limit,
            length,
            memory: Some(Vec::new()),
            has_ended: false,
        }
    }

    async fn hold(&mut self) -> Result<(), Block> {
        if !self.running.blocks() {
            return Ok(());
        }
        let deadline = Instant::now() + HOLD_TIME;
        while self.running.is_watching.get() && timeout_at(deadline, self.read()).await.is_ok() {
            self.judge_if_due().await?;
        }
        Ok(())
    }

    fn into_source(self) -> Source {
        Source::Stream(Box::pin(unfold(self, |mut watch| async {
            Some((watch.next().await, watch))
        })))
    }

    async fn next(&mut self) -> io::Result<Frame> {
        if self.held.is_empty() {
            self.read().await;
            if let Err(Block { failure, .. }) = self.judge_if_due().await {
                self.running.late_failure.set(Some(failure));
                return Err(io::Error::other("the firewall has stopped it"));
            }
        }
        self.held.pop_front().unwrap_or(Ok(Frame::END))
    }

    /// Nothing is lost if it is cancelled.
    async fn read(&mut self) {
        let frame = poll_fn(|cx| self.source.poll_frame(cx)).await;
        match &frame {
            Ok(Frame::Data(data)) if self.running.is_watching.get() => {
                self.seen.extend_from_slice(data);
                // The client takes a body of known length for whole as soon as it has its last byte.
                self.has_ended = self.length == Some(self.seen.len() as u64);
                match (&mut self.memory, Reservation::new(2 * data.len())) {
                    (Some(memory), Some(more)) => memory.push(more),
                    _ => self.memory = None,
                }
            }
            Ok(Frame::Data(_)) => {}
            Ok(Frame::End { .. }) | Err(_) => self.has_ended = true,
        }
        self.held.push_back(frame);
    }

    async fn judge_if_due(&mut self) -> Result<(), Block> {
        let is_cut = self.seen.len() > self.limit;
        let is_due = self.has_ended || is_cut || self.memory.is_none();
        if !is_due || !self.running.is_watching.get() {
            return Ok(());
        }
        let mut body = take(&mut self.seen);
        body.truncate(self.limit);
        let verdict = match self.memory.take() {
            Some(reserved) => {
                let size = body.len();
                let phase = move |transaction: &mut Transaction, memory: &mut Vec<_>| {
                    memory.extend(reserved);
                    Ok(transaction.inspect_response_body(body, is_cut))
                };
                self.running.run(size, phase).await
            }
            None => self.running.give_up(no_memory()),
        };
        self.running.is_watching.set(false);
        verdict
    }
}
