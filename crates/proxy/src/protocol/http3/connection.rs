//! What the streams of one connection share.

use std::cell::{Cell, RefCell};
use std::io;

use tokio::time::Instant;

use super::frame::ErrorCode;
use crate::protocol::flood::FloodBudget;

pub(crate) struct Connection {
    pub(crate) quic: quinn::Connection,
    pub(super) open_streams: Cell<usize>,
    /// When the last stream ended.
    pub(super) last_active: Cell<Instant>,
    flood: RefCell<FloodBudget>,
    violation: Cell<Option<&'static str>>,
}

/// Why a stream cannot be read on.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// The client has reset it, or the connection has ended.
    Closed,
    /// Its request breaks the rules. The other streams go on.
    Stream(ErrorCode),
}

impl Connection {
    pub(crate) fn new(quic: quinn::Connection) -> Self {
        Self {
            quic,
            open_streams: Cell::new(0),
            last_active: Cell::new(Instant::now()),
            flood: RefCell::new(FloodBudget::new()),
            violation: Cell::new(None),
        }
    }

    /// `None` while a request is under way, or its response has not all arrived.
    pub(crate) fn idle_since(&self) -> Option<Instant> {
        if self.open_streams.get() == 0 { Some(self.last_active.get()) } else { None }
    }

    /// What the client has done, if that has ended the connection.
    pub(crate) fn violation(&self) -> Option<&'static str> {
        self.violation.get()
    }

    pub(crate) fn close(&self) {
        self.quic.close(ErrorCode::None.into(), b"");
    }

    pub(super) fn abort(&self, code: ErrorCode, violation: &'static str) -> Fault {
        if self.quic.close_reason().is_none() {
            self.violation.set(Some(violation));
            self.quic.close(code.into(), violation.as_bytes());
        }
        Fault::Closed
    }

    /// Takes note of something that moved a request or a response on.
    pub(super) fn note_work(&self) {
        self.flood.borrow_mut().earn();
    }

    /// Takes note of a frame or a stream that did not.
    pub(super) fn note_waste(&self) -> Result<(), Fault> {
        let outcome = self.flood.borrow_mut().spend();
        outcome.map_err(|_| self.abort(ErrorCode::ExcessiveLoad, "it floods its connection"))
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Closed => io::ErrorKind::ConnectionReset.into(),
            Fault::Stream(_) => io::ErrorKind::InvalidData.into(),
        }
    }
}
