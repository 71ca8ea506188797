//! What the streams of one connection share.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::frame::{DEFAULT_WINDOW, ErrorCode};
use super::output::{MAX_QUEUED_DATA, Output};
use super::stream::Stream;
use crate::io::Wire;
use crate::protocol::flood::FloodBudget;

/// A stream's turn is for no less data than this, however many wait.
const MIN_TURN: usize = 1 << 10;
/// A client that was answered before it had sent all is told to stop only after this long. Some,
/// such as curl 7.88, drop a response if they read the reset along with it.
const RESET_DELAY: Duration = Duration::from_millis(100);

pub(super) struct Connection {
    pub(super) output: Output,
    pub(super) flood: RefCell<FloodBudget>,
    /// How much data the client takes on all streams together.
    pub(super) send_window: Cell<i64>,
    /// How many streams have more than the default window for their request's body.
    pub(super) wide_windows: Cell<usize>,
    /// A stream is here for as long as its request is handled.
    streams: RefCell<HashMap<u32, Weak<Stream>>>,
    /// The highest stream that ended before the client knew. Frames for it may be on their way.
    last_abandoned: Cell<u32>,
    delayed_resets: RefCell<VecDeque<(u32, Instant)>>,
    /// The streams that wait for the outbox or for the connection's window, in order.
    waiting: RefCell<VecDeque<u32>>,
    /// How many streams have been given a turn, and have yet to take it.
    pub(super) open_turns: Cell<usize>,
}

impl Connection {
    pub(super) fn new(wire: Wire) -> Self {
        Self {
            output: Output::new(wire),
            flood: RefCell::new(FloodBudget::new()),
            send_window: Cell::new(DEFAULT_WINDOW.into()),
            wide_windows: Cell::new(0),
            streams: RefCell::default(),
            last_abandoned: Cell::new(0),
            delayed_resets: RefCell::default(),
            waiting: RefCell::default(),
            open_turns: Cell::new(0),
        }
    }

    pub(super) fn insert(&self, id: u32, stream: &Rc<Stream>) {
        self.streams.borrow_mut().insert(id, Rc::downgrade(stream));
    }

    pub(super) fn remove(&self, id: u32) {
        self.streams.borrow_mut().remove(&id);
        self.output.wake_task();
    }

    pub(super) fn stream(&self, id: u32) -> Option<Rc<Stream>> {
        self.streams.borrow().get(&id)?.upgrade()
    }

    pub(super) fn streams(&self) -> Vec<Rc<Stream>> {
        self.streams.borrow().values().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn has_streams(&self) -> bool {
        !self.streams.borrow().is_empty()
    }

    /// Whether the client has this many streams open. Those that it sees as closed do not count.
    pub(super) fn has_open(&self, count: usize) -> bool {
        let is_near = self.streams.borrow().len() >= count;
        is_near && self.streams().iter().filter(|stream| stream.is_open()).count() >= count
    }

    pub(super) fn reset(&self, id: u32, code: ErrorCode) {
        self.last_abandoned.update(|last| last.max(id));
        self.output.queue_reset(id, code);
    }

    /// Ends a stream whose response is whole, and whose request is not (RFC 9113, section 8.1).
    pub(super) fn reset_later(&self, id: u32) {
        self.last_abandoned.update(|last| last.max(id));
        self.delayed_resets.borrow_mut().push_back((id, Instant::now() + RESET_DELAY));
    }

    /// Takes note that the client has ended such a stream by itself.
    pub(super) fn cancel_reset(&self, id: u32) {
        self.delayed_resets.borrow_mut().retain(|(other, _)| *other != id);
    }

    pub(super) fn next_reset(&self) -> Option<Instant> {
        self.delayed_resets.borrow().front().map(|(_, due)| *due)
    }

    pub(super) fn send_due_resets(&self, now: Instant) {
        let mut delayed = self.delayed_resets.borrow_mut();
        while let Some((id, _)) = delayed.pop_front_if(|(_, due)| *due <= now) {
            self.output.queue_reset(id, ErrorCode::NoError);
        }
    }

    /// Whether a frame for this closed stream may have been sent in good faith.
    pub(super) fn may_be_abandoned(&self, id: u32) -> bool {
        id <= self.last_abandoned.get()
    }

    /// How much data a stream may send without a turn. That is nothing while others wait for one.
    pub(super) fn free_room(&self) -> usize {
        let is_contended = self.open_turns.get() > 0 || !self.waiting.borrow().is_empty();
        if is_contended { 0 } else { self.output.room() }
    }

    pub(super) fn wait_for_turn(&self, id: u32) {
        self.waiting.borrow_mut().push_back(id);
        self.output.wake_task();
    }

    pub(super) fn stop_waiting(&self, id: u32) {
        self.waiting.borrow_mut().retain(|other| *other != id);
    }

    /// Shares an empty outbox among the streams that wait, so that a download starves no other.
    pub(super) fn give_turns(&self) {
        let mut waiting = self.waiting.borrow_mut();
        if waiting.is_empty() || self.open_turns.get() > 0 {
            return;
        }
        let mut room = self.send_window.get().clamp(0, MAX_QUEUED_DATA as i64) as usize;
        let share = (room / waiting.len()).max(MIN_TURN);
        while room > 0
            && let Some(id) = waiting.pop_front()
        {
            if let Some(stream) = self.stream(id) {
                stream.give_turn(share.min(room));
                room = room.saturating_sub(share);
            }
        }
    }
}
