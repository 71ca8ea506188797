//! A request's body between its arrival and its use, and the window that bounds it.
//!
//! Only a stream's own window ever holds a client back. The connection's is always kept open, so a
//! stalled upload cannot stall another.

use bytes::Bytes;
use narthex_model::{BodyLength, Request};

use super::frame::{DEFAULT_WINDOW, ErrorCode};

const NARROW_WINDOW: usize = DEFAULT_WINDOW as usize;
/// A body that is being read gets this window, so that a distant client can keep the link full.
const WIDE_WINDOW: usize = 256 << 10;

pub(super) struct Upload {
    /// The frames' data is joined, so small frames cost no more memory than large ones.
    data: Vec<u8>,
    /// How much more the Content-Length promises.
    declared: Option<u64>,
    /// How much more the client may send.
    window: usize,
    full_window: usize,
    has_ended: bool,
    /// The client waits for `100 Continue`, which is sent when the body is first wanted.
    pub(super) owes_continue: bool,
}

impl Upload {
    /// `request` is `None` if the head cannot be used.
    pub(super) fn new(request: Option<&Request>, has_ended: bool) -> Self {
        let declared = match request.map(|request| request.body) {
            Some(BodyLength::Known(length)) => Some(length),
            _ => None,
        };
        let expects_continue =
            |request: &Request| request.headers.has_token("expect", "100-continue");
        Self {
            data: Vec::new(),
            declared,
            window: NARROW_WINDOW,
            full_window: NARROW_WINDOW,
            has_ended,
            owes_continue: !has_ended && request.is_some_and(expects_continue),
        }
    }

    /// An error is the stream's, and none of the data is then passed on.
    pub(super) fn add(&mut self, data: &[u8], size: usize, is_last: bool) -> Result<(), ErrorCode> {
        if self.has_ended {
            return Err(ErrorCode::StreamClosed);
        }
        self.window = self.window.checked_sub(size).ok_or(ErrorCode::FlowControl)?;
        if let Some(declared) = &mut self.declared {
            *declared = declared.checked_sub(data.len() as u64).ok_or(ErrorCode::Protocol)?;
            if is_last && *declared > 0 {
                return Err(ErrorCode::Protocol);
            }
        }
        self.data.extend_from_slice(data);
        self.has_ended = is_last;
        self.owes_continue = false;
        Ok(())
    }

    pub(super) fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.data).into()
    }

    /// Gives it the wide window if it has use for that, and says whether it did.
    pub(super) fn widen(&mut self) -> bool {
        let is_short = self.declared.is_some_and(|left| left <= self.window as u64);
        if self.has_ended || is_short || self.is_wide() {
            return false;
        }
        self.full_window = WIDE_WINDOW;
        true
    }

    /// By how much the client's window is to grow now. Small updates would only cost frames.
    pub(super) fn next_update(&mut self) -> Option<u32> {
        let increment = self.full_window - self.window - self.data.len();
        if self.has_ended || increment < self.full_window / 4 {
            return None;
        }
        self.window += increment;
        Some(increment as u32)
    }

    pub(super) fn is_wide(&self) -> bool {
        self.full_window == WIDE_WINDOW
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn is_taken(&self) -> bool {
        self.has_ended && self.data.is_empty()
    }
}
