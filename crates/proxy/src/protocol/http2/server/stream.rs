//! One request's stream. Its task reads the body and writes the response, and the connection's task
//! hands it what arrives.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use bytes::{Buf, Bytes};
use http::StatusCode;
use narthex_model::{Headers, Response};

use super::connection::Connection;
use super::frame::{self, ErrorCode, MAX_PAYLOAD, MAX_WINDOW, flag};
use super::response::{encode_fields, encode_head};
use super::upload::Upload;
use crate::protocol::Frame;

/// At most so many streams of a connection have a wide window, which bounds its memory.
const MAX_WIDE_WINDOWS: usize = 16;

/// Dropping it before the response has ended tells the client that the response was cut.
pub(crate) struct Stream {
    id: u32,
    connection: Rc<Connection>,
    upload: RefCell<Upload>,
    /// How much data the client takes on this stream. A new setting can make it negative.
    send_window: Cell<i64>,
    turn: Cell<Turn>,
    is_answered: Cell<bool>,
    is_reset: Cell<bool>,
    task: RefCell<Option<Waker>>,
}

/// Where a stream stands among those that want to send.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    None,
    Awaited,
    /// It may send this much.
    Given(usize),
}

impl Stream {
    pub(super) fn open(
        connection: &Rc<Connection>,
        id: u32,
        upload: Upload,
        send_window: u32,
    ) -> Rc<Self> {
        let stream = Rc::new(Self {
            id,
            connection: connection.clone(),
            upload: RefCell::new(upload),
            send_window: Cell::new(send_window.into()),
            turn: Cell::new(Turn::None),
            is_answered: Cell::new(false),
            is_reset: Cell::new(false),
            task: RefCell::new(None),
        });
        connection.insert(id, &stream);
        stream
    }

    /// The next part of the request's body. Taking it lets the client send more.
    pub(crate) fn poll_frame(&self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        self.check()?;
        let Connection { output, wide_windows, .. } = &*self.connection;
        let mut upload = self.upload.borrow_mut();
        if std::mem::take(&mut upload.owes_continue) {
            self.send_interim(&Response::new(StatusCode::CONTINUE));
        }
        let data = upload.take();
        if wide_windows.get() < MAX_WIDE_WINDOWS && upload.widen() {
            wide_windows.update(|count| count + 1);
        }
        if let Some(increment) = upload.next_update() {
            output.queue_window_update(self.id, increment);
        }
        if !data.is_empty() {
            Poll::Ready(Ok(Frame::Data(data)))
        } else if upload.has_ended() {
            Poll::Ready(Ok(Frame::END))
        } else {
            self.wait(cx)
        }
    }

    pub(crate) fn is_read_to_end(&self) -> bool {
        self.upload.borrow().is_taken()
    }

    /// Ready once the client no longer waits for a response.
    pub(crate) fn poll_reset(&self, cx: &mut Context) -> Poll<()> {
        if self.is_reset.get() { Poll::Ready(()) } else { self.wait(cx) }
    }

    pub(crate) fn send_interim(&self, head: &Response) {
        if !self.is_reset.get() {
            self.connection.output.queue_headers(self.id, false, |block| encode_head(head, block));
        }
    }

    /// Returns the size of the head.
    pub(crate) fn send_head(&self, head: &Response, is_last: bool) -> io::Result<usize> {
        self.check()?;
        self.upload.borrow_mut().owes_continue = false;
        self.is_answered.set(is_last);
        self.connection.flood.borrow_mut().earn();
        let output = &self.connection.output;
        Ok(output.queue_headers(self.id, is_last, |block| encode_head(head, block)))
    }

    /// Takes some of `data`. With `is_last`, its final bytes end the response.
    pub(crate) fn poll_send(
        &self,
        cx: &mut Context,
        data: &mut Bytes,
        is_last: bool,
    ) -> Poll<io::Result<()>> {
        self.check()?;
        let connection = &self.connection;
        let room = match self.turn.get() {
            Turn::Awaited => return self.wait(cx),
            Turn::Given(size) => {
                self.end_turn();
                size
            }
            Turn::None => connection.free_room(),
        };
        if self.send_window.get() <= 0 {
            return self.wait(cx);
        }
        let window = self.send_window.get().min(connection.send_window.get()).max(0) as usize;
        let size = data.len().min(room).min(window);
        if size == 0 {
            self.turn.set(Turn::Awaited);
            connection.wait_for_turn(self.id);
            return self.wait(cx);
        }
        let mut left = data.len();
        for payload in data[..size].chunks(MAX_PAYLOAD) {
            left -= payload.len();
            self.queue_data(payload, is_last && left == 0);
        }
        data.advance(size);
        Poll::Ready(Ok(()))
    }

    /// Ends the response, unless its head or its last data have done so.
    pub(crate) fn end(&self, trailers: Option<&Headers>) -> io::Result<()> {
        if self.is_answered.get() {
            return Ok(());
        }
        self.check()?;
        match trailers {
            Some(trailers) => {
                let output = &self.connection.output;
                output.queue_headers(self.id, true, |block| encode_fields(trailers, block));
                self.is_answered.set(true);
            }
            None => self.queue_data(&[], true),
        }
        Ok(())
    }

    /// Takes data of the request. `size` is what its frame took of the window, padding included.
    pub(super) fn receive(&self, data: &[u8], size: usize, is_last: bool) -> Result<(), ErrorCode> {
        self.upload.borrow_mut().add(data, size, is_last)?;
        self.wake();
        Ok(())
    }

    pub(super) fn adjust_send_window(&self, change: i64) -> Result<(), ErrorCode> {
        let before = self.send_window.replace(self.send_window.get() + change);
        if self.send_window.get() > MAX_WINDOW.into() {
            return Err(ErrorCode::FlowControl);
        }
        if before <= 0 {
            self.wake();
        }
        Ok(())
    }

    pub(super) fn give_turn(&self, size: usize) {
        self.turn.set(Turn::Given(size));
        self.connection.open_turns.update(|count| count + 1);
        self.wake();
    }

    /// From now on nothing is sent on it, and its task's calls fail.
    pub(super) fn fail(&self) {
        self.is_reset.set(true);
        self.end_turn();
        self.wake();
    }

    pub(crate) fn is_reset(&self) -> bool {
        self.is_reset.get()
    }

    pub(super) fn has_request_ended(&self) -> bool {
        self.upload.borrow().has_ended()
    }

    pub(super) fn is_open(&self) -> bool {
        let is_complete = self.is_answered.get() && self.has_request_ended();
        !self.is_reset.get() && !is_complete
    }

    fn queue_data(&self, payload: &[u8], is_last: bool) {
        let connection = &self.connection;
        let flags = if is_last { flag::END_STREAM } else { 0 };
        let frame = frame::Frame { kind: frame::DATA, flags, stream: self.id, payload };
        connection.output.queue(&frame);
        connection.flood.borrow_mut().earn();
        connection.send_window.update(|window| window - payload.len() as i64);
        self.send_window.update(|window| window - payload.len() as i64);
        self.is_answered.set(is_last);
    }

    fn end_turn(&self) {
        match self.turn.replace(Turn::None) {
            Turn::None => {}
            Turn::Awaited => self.connection.stop_waiting(self.id),
            Turn::Given(_) => {
                self.connection.open_turns.update(|count| count - 1);
                self.connection.output.wake_task();
            }
        }
    }

    fn check(&self) -> io::Result<()> {
        if self.is_reset.get() { Err(io::ErrorKind::ConnectionReset.into()) } else { Ok(()) }
    }

    fn wait<T>(&self, cx: &Context) -> Poll<T> {
        let mut task = self.task.borrow_mut();
        task.get_or_insert_with(|| cx.waker().clone()).clone_from(cx.waker());
        Poll::Pending
    }

    fn wake(&self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.end_turn();
        let connection = &self.connection;
        if self.is_open() && self.is_answered.get() {
            connection.reset_later(self.id);
        } else if self.is_open() {
            // CANCEL would tell a gRPC client that it had ended the call itself.
            connection.reset(self.id, ErrorCode::Internal);
        }
        if self.upload.borrow().is_wide() {
            connection.wide_windows.update(|count| count - 1);
        }
        connection.remove(self.id);
    }
}
