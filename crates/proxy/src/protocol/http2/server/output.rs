//! The frames on their way to a client.
//!
//! Streams write their frames straight into the wire's outbox, and wake the connection's task. That
//! runs after the other streams that are ready, so one flush serves them all.

use std::cell::{Cell, RefCell};
use std::io;
use std::task::{Context, Poll, Waker};

use tokio::time::Instant;

use super::frame::{self, ErrorCode, Frame, MAX_PAYLOAD, flag};
use super::hpack::EMPTY_TABLE;
use crate::io::Wire;

/// Bodies wait while the outbox holds this much.
pub(super) const MAX_QUEUED_DATA: usize = 64 << 10;
/// Other frames cannot wait. So a client that leaves this much of them unread is not read either.
const MAX_QUEUED_CONTROL: usize = 256 << 10;

pub(super) struct Output {
    pub(super) wire: Wire,
    /// Wakes the connection's task.
    task: RefCell<Waker>,
    is_woken: Cell<bool>,
    /// The size of the frames without data that were queued since the outbox was last empty.
    control: Cell<usize>,
    stalled_since: Cell<Option<Instant>>,
    /// The client has shrunk its table of fields, and waits to hear of that.
    pub(super) owes_table_size: Cell<bool>,
}

impl Output {
    pub(super) fn new(wire: Wire) -> Self {
        Self {
            wire,
            task: RefCell::new(Waker::noop().clone()),
            is_woken: Cell::new(false),
            control: Cell::new(0),
            stalled_since: Cell::new(None),
            owes_table_size: Cell::new(false),
        }
    }

    /// Runs a turn of the connection's task. That ends with a flush, so it need not wake itself.
    pub(super) fn in_task<T>(&self, cx: &mut Context, turn: impl FnOnce(&mut Context) -> T) -> T {
        self.task.borrow_mut().clone_from(cx.waker());
        self.is_woken.set(true);
        let outcome = turn(cx);
        self.is_woken.set(false);
        outcome
    }

    pub(super) fn wake_task(&self) {
        if !self.is_woken.replace(true) {
            self.task.borrow().wake_by_ref();
        }
    }

    pub(super) fn queue(&self, frame: &Frame) {
        frame.write(&mut self.wire.outbox());
        if frame.kind != frame::DATA {
            self.control.update(|size| size + frame.size());
        }
        self.wake_task();
    }

    /// Queues the header block that `encode` writes, and returns its size.
    pub(super) fn queue_headers(
        &self,
        stream: u32,
        ends_stream: bool,
        encode: impl FnOnce(&mut Vec<u8>),
    ) -> usize {
        let mut block = Vec::with_capacity(512);
        if self.owes_table_size.take() {
            block.push(EMPTY_TABLE);
        }
        encode(&mut block);
        let mut kind = frame::HEADERS;
        let mut flags = if ends_stream { flag::END_STREAM } else { 0 };
        let mut rest = &block[..];
        while let Some((payload, more @ [_, ..])) = rest.split_at_checked(MAX_PAYLOAD) {
            self.queue(&Frame { kind, flags, stream, payload });
            kind = frame::CONTINUATION;
            flags = 0;
            rest = more;
        }
        self.queue(&Frame { kind, flags: flags | flag::END_HEADERS, stream, payload: rest });
        block.len()
    }

    pub(super) fn queue_reset(&self, stream: u32, code: ErrorCode) {
        let payload = &(code as u32).to_be_bytes();
        self.queue(&Frame { kind: frame::RST_STREAM, flags: 0, stream, payload });
    }

    pub(super) fn queue_window_update(&self, stream: u32, increment: u32) {
        let payload = &increment.to_be_bytes();
        self.queue(&Frame { kind: frame::WINDOW_UPDATE, flags: 0, stream, payload });
    }

    pub(super) fn queue_go_away(&self, last_stream: u32, code: ErrorCode) {
        let payload = [last_stream.to_be_bytes(), (code as u32).to_be_bytes()];
        let payload = payload.as_flattened();
        self.queue(&Frame { kind: frame::GOAWAY, flags: 0, stream: 0, payload });
    }

    /// How much data the outbox takes now. If it is full, the caller writes it out first.
    pub(super) fn room(&self) -> usize {
        let room = || MAX_QUEUED_DATA.saturating_sub(self.wire.unsent() + frame::HEADER_SIZE);
        if room() == 0 && self.stalled_since.get().is_none() {
            // A socket wakes only one task, which has to be the connection's. That also meets any
            // error again.
            let _ = self.poll_flush(&mut Context::from_waker(&self.task.borrow()));
        }
        room()
    }

    pub(super) fn poll_flush(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        let before = self.wire.unsent();
        let flushed = self.wire.poll_flush(cx);
        if flushed.is_ready() {
            self.control.set(0);
            self.stalled_since.set(None);
        } else if self.wire.unsent() < before || self.stalled_since.get().is_none() {
            self.stalled_since.set(Some(Instant::now()));
        }
        flushed
    }

    /// When the client last took anything, if something waits for it.
    pub(super) fn stalled_since(&self) -> Option<Instant> {
        self.stalled_since.get()
    }

    pub(super) fn is_backed_up(&self) -> bool {
        self.control.get() >= MAX_QUEUED_CONTROL
    }
}
