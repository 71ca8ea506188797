//! One worker's HTTP/2 connections to pods, each of which carries many requests at once.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use foldhash::HashMap;
use h2::client::SendRequest;
use narthex_model::PoolLimits;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::connection::PoolKey;
use crate::protocol::http2::MAX_POD_STREAMS;

/// Servers take many resets for an attack, and end the connection along with everyone's calls. A
/// connection that has gone dead shows itself in the same way.
const MAX_ABANDONED_STREAMS: u32 = 50;

#[derive(Default)]
pub(super) struct Multiplexed {
    /// The oldest comes first and is filled first, so that the others fall idle.
    connections: RefCell<HashMap<PoolKey, Vec<Rc<SharedConnection>>>>,
    turns: RefCell<HashMap<PoolKey, Weak<Mutex<()>>>>,
}

struct SharedConnection {
    sender: SendRequest<Bytes>,
    opened: Instant,
    requests: Cell<u64>,
    open_streams: Cell<usize>,
    abandoned_streams: Cell<u32>,
    /// It gets no further request after this many, or after this long without one.
    max_requests: Cell<u64>,
    idle_until: Cell<Option<Instant>>,
}

/// One request's place on a connection. Unless it is finished, its stream counts as abandoned.
pub(super) struct StreamSlot {
    connection: Rc<SharedConnection>,
    pub(super) sender: SendRequest<Bytes>,
    /// No other request was under way, so the pod may just have closed the connection.
    pub(super) found_it_idle: bool,
    is_finished: bool,
}

impl Multiplexed {
    /// A place on the first connection that has one.
    pub(super) fn take(&self, target: &PoolKey, now: Instant) -> Option<StreamSlot> {
        let mut all = self.connections.borrow_mut();
        let connections = all.get_mut(target)?;
        let mut at = 0;
        while let Some(connection) = connections.get(at) {
            match connection.sender_for_more(now) {
                None => drop(connections.remove(at)),
                Some(sender) if connection.has_room() => return Some(connection.slot(sender)),
                Some(_) => at += 1,
            }
        }
        None
    }

    /// Offers a new connection to other requests.
    pub(super) fn share(&self, target: &PoolKey, slot: &StreamSlot, limits: &PoolLimits) {
        if limits.max_idle > 0 {
            slot.connection.max_requests.set(limits.max_requests);
            let mut all = self.connections.borrow_mut();
            all.entry(target.clone()).or_default().push(slot.connection.clone());
        }
    }

    /// Whoever opens a connection to the target holds this, so that a burst opens one and not many.
    pub(super) fn turn_to_open(&self, target: &PoolKey) -> Rc<Mutex<()>> {
        let mut turns = self.turns.borrow_mut();
        let known = turns.entry(target.clone()).or_default();
        let turn = known.upgrade().unwrap_or_default();
        *known = Rc::downgrade(&turn);
        turn
    }

    /// Lets go of those that are of no more use. Each closes with its last stream.
    pub(super) fn sweep(&self, now: Instant) {
        self.retain(|connection| connection.sender_for_more(now).is_some());
        self.turns.borrow_mut().retain(|_, turn| turn.strong_count() > 0);
    }

    pub(super) fn close_idle(&self) {
        self.retain(|connection| connection.open_streams.get() > 0);
    }

    fn retain(&self, keep: impl Fn(&SharedConnection) -> bool) {
        self.connections.borrow_mut().retain(|_, connections| {
            connections.retain(|connection| keep(connection));
            !connections.is_empty()
        });
    }
}

impl SharedConnection {
    /// `None` if it takes no more requests, or its pod has closed it or said that it will.
    fn sender_for_more(&self, now: Instant) -> Option<SendRequest<Bytes>> {
        let has_idled =
            self.open_streams.get() == 0 && self.idle_until.get().is_none_or(|it| it <= now);
        if has_idled
            || self.requests.get() >= self.max_requests.get()
            || self.abandoned_streams.get() >= MAX_ABANDONED_STREAMS
        {
            return None;
        }
        let mut sender = self.sender.clone();
        let ready = sender.poll_ready(&mut Context::from_waker(Waker::noop()));
        if matches!(ready, Poll::Ready(Ok(()))) { Some(sender) } else { None }
    }

    /// No request ever waits behind the pod's limit on streams.
    fn has_room(&self) -> bool {
        self.open_streams.get() < self.sender.current_max_send_streams().min(MAX_POD_STREAMS)
    }

    fn slot(self: &Rc<Self>, sender: SendRequest<Bytes>) -> StreamSlot {
        let found_it_idle = self.open_streams.get() == 0;
        self.open_streams.update(|count| count + 1);
        self.requests.update(|count| count + 1);
        StreamSlot { connection: self.clone(), sender, found_it_idle, is_finished: false }
    }
}

impl StreamSlot {
    /// The first place on a new connection.
    pub(super) fn first(sender: SendRequest<Bytes>) -> Self {
        let connection = Rc::new(SharedConnection {
            sender: sender.clone(),
            opened: Instant::now(),
            requests: Cell::new(0),
            open_streams: Cell::new(0),
            abandoned_streams: Cell::new(0),
            max_requests: Cell::new(0),
            idle_until: Cell::new(None),
        });
        connection.slot(sender)
    }

    /// Its response has come whole.
    pub(super) fn finish(mut self, limits: &PoolLimits, now: Instant) {
        self.is_finished = true;
        let connection = &self.connection;
        connection.idle_until.set(now.checked_add(limits.idle_timeout));
        connection.max_requests.update(|most| most.min(limits.max_requests));
        if now - connection.opened >= limits.max_age {
            self.retire_connection();
        }
    }

    /// The requests that are under way go on.
    pub(super) fn retire_connection(&self) {
        self.connection.max_requests.set(0);
    }
}

impl Drop for StreamSlot {
    fn drop(&mut self) {
        self.connection.open_streams.update(|count| count - 1);
        if !self.is_finished {
            self.connection.abandoned_streams.update(|count| count + 1);
        }
    }
}
