//! One request's stream.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use http::StatusCode;
use narthex_model::{Failure, FailureReason, HeadLimits, Headers, Request, Response};
use quinn::{RecvStream, SendStream};
use tokio::time::Instant;

use super::connection::{Connection, Fault};
use super::frame::{self, DATA, ErrorCode, HEADERS};
use super::qpack;
use super::upload::Upload;
use crate::io::within;
use crate::protocol::Frame;
use crate::protocol::fields::{each_field, each_field_of_head};

/// A smaller piece is copied beside what was queued before it, and a larger one handed over as it is.
const MAX_GATHERED: usize = 16 << 10;

/// Dropping it before the response has ended tells the client that the response was cut.
pub(crate) struct Stream {
    connection: Rc<Connection>,
    upload: RefCell<Upload>,
    output: RefCell<Output>,
    /// Ends when the client has the whole response, or wants no more of it.
    stopped: RefCell<Option<LocalBoxFuture<'static, ()>>>,
    is_stopped: Cell<bool>,
    /// What the stream is reset with, unless its response has ended.
    error: Cell<ErrorCode>,
}

struct Output {
    stream: SendStream,
    /// What QUIC has had no room for. It goes before `gathered`.
    unsent: [Bytes; 2],
    gathered: Vec<u8>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unanswered,
    Answered,
    /// All of the response is queued.
    Ended,
    /// QUIC has all of it.
    Finished,
}

impl Stream {
    /// Returns it with its request or the answer that it gets instead, and the size of the head.
    /// `None` if it is to have no response.
    pub(crate) async fn open(
        connection: Rc<Connection>,
        (send, receive): (SendStream, RecvStream),
        limits: HeadLimits,
        head_timeout: Duration,
    ) -> Option<(Rc<Self>, Result<Request, Failure>, usize)> {
        let mut stream = Self::new(connection, send, receive);
        let head = {
            let head = pin!(stream.upload.get_mut().read_head(limits, &stream.connection));
            within(head_timeout, head).await
        };
        let late = || Err(FailureReason::HeadTimeout.with(StatusCode::REQUEST_TIMEOUT));
        match head.unwrap_or_else(|| Ok((late(), 0))) {
            Ok((request, size)) => Some((Rc::new(stream), request, size)),
            Err(fault) => {
                stream.note(fault);
                None
            }
        }
    }

    /// Tells the client that it may send the request again, on another connection.
    pub(crate) fn reject(connection: Rc<Connection>, (send, receive): (SendStream, RecvStream)) {
        Self::new(connection, send, receive).error.set(ErrorCode::RequestRejected);
    }

    fn new(connection: Rc<Connection>, stream: SendStream, receive: RecvStream) -> Self {
        connection.open_streams.update(|count| count + 1);
        let progress = Progress::Unanswered;
        let output = Output { stream, unsent: Default::default(), gathered: Vec::new(), progress };
        Self {
            connection,
            upload: RefCell::new(Upload::new(receive)),
            output: RefCell::new(output),
            stopped: RefCell::default(),
            is_stopped: Cell::new(false),
            error: Cell::new(ErrorCode::Internal),
        }
    }

    /// The next part of the request's body. Taking it lets the client send more.
    pub(crate) fn poll_frame(&self, cx: &mut Context) -> Poll<io::Result<Frame>> {
        let mut upload = self.upload.borrow_mut();
        if std::mem::take(&mut upload.owes_continue) {
            self.send_interim(&Response::new(StatusCode::CONTINUE));
        }
        let data =
            ready!(upload.poll_data(cx, &self.connection)).inspect_err(|it| self.note(*it))?;
        Poll::Ready(Ok(data.map_or(Frame::END, Frame::Data)))
    }

    pub(crate) fn is_read_to_end(&self) -> bool {
        self.upload.borrow().is_read_to_end
    }

    /// Ready once the client no longer waits for a response.
    pub(crate) fn poll_stopped(&self, cx: &mut Context) -> Poll<()> {
        if !self.is_stopped.get() {
            let watch = || self.output.borrow().stream.stopped().map(drop).boxed_local();
            ready!(self.stopped.borrow_mut().get_or_insert_with(watch).poll_unpin(cx));
            self.is_stopped.set(true);
        }
        Poll::Ready(())
    }

    pub(crate) fn send_interim(&self, head: &Response) {
        self.queue_head(head);
        // What finds no room goes out with the final response, where an error shows too.
        let _ = self.poll_flush(&mut Context::from_waker(Waker::noop()));
    }

    /// Returns the size of the head.
    pub(crate) fn send_head(&self, head: &Response) -> usize {
        self.upload.borrow_mut().owes_continue = false;
        self.output.borrow_mut().progress = Progress::Answered;
        self.connection.note_work();
        self.queue_head(head)
    }

    /// Takes all of `data`, once there is room.
    pub(crate) fn poll_send(&self, cx: &mut Context, data: &mut Bytes) -> Poll<io::Result<()>> {
        let output = &mut *self.output.borrow_mut();
        let is_large = data.len() > MAX_GATHERED;
        if output.has_unsent() || output.gathered.len() > MAX_GATHERED {
            ready!(output.poll_flush(cx))?;
        }
        if is_large {
            frame::write_number(DATA, &mut output.gathered);
            frame::write_number(data.len() as u64, &mut output.gathered);
            output.unsent = [std::mem::take(&mut output.gathered).into(), std::mem::take(data)];
        } else {
            frame::write(DATA, data, &mut output.gathered);
            data.advance(data.len());
        }
        Poll::Ready(Ok(()))
    }

    /// The end goes out with the next flush.
    pub(crate) fn end(&self, trailers: Option<&Headers>) {
        if let Some(trailers) = trailers {
            self.queue_fields(|block| {
                each_field(trailers, |name, value| qpack::encode_field(name, value, block))
            });
        }
        self.output.borrow_mut().progress = Progress::Ended;
    }

    pub(crate) fn poll_flush(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        self.output.borrow_mut().poll_flush(cx)
    }

    /// Waits until the client has a response that has ended, for as long as it takes any data.
    /// Closing the connection before that would cut the response.
    pub(crate) async fn linger(&self, send_timeout: Duration) {
        let mut frames_sent = 0;
        while self.output.borrow().progress == Progress::Finished
            && within(send_timeout, poll_fn(|cx| self.poll_stopped(cx))).await.is_none()
        {
            let before =
                std::mem::replace(&mut frames_sent, self.connection.quic.stats().frame_tx.stream);
            if frames_sent == before {
                return;
            }
        }
    }

    fn queue_head(&self, head: &Response) -> usize {
        self.queue_fields(|block| {
            qpack::encode_status(head.status, block);
            each_field_of_head(head, |name, value| qpack::encode_field(name, value, block));
        })
    }

    fn queue_fields(&self, encode: impl FnOnce(&mut Vec<u8>)) -> usize {
        let mut block = Vec::with_capacity(512);
        block.extend(qpack::PREFIX);
        encode(&mut block);
        frame::write(HEADERS, &block, &mut self.output.borrow_mut().gathered);
        block.len()
    }

    fn note(&self, fault: Fault) {
        if let Fault::Stream(code) = fault {
            self.error.set(code);
        }
    }
}

impl Output {
    fn has_unsent(&self) -> bool {
        self.unsent.iter().any(|piece| !piece.is_empty())
    }

    fn poll_flush(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while self.has_unsent() || !self.gathered.is_empty() {
            if !self.has_unsent() {
                self.unsent = [std::mem::take(&mut self.gathered).into(), Bytes::new()];
            }
            ready!(pin!(self.stream.write_chunks(&mut self.unsent)).poll(cx))?;
        }
        if self.progress == Progress::Ended {
            self.stream.finish()?;
            self.progress = Progress::Finished;
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let Output { stream, progress, .. } = self.output.get_mut();
        let reader = &mut self.upload.get_mut().reader;
        if *progress == Progress::Finished {
            reader.stop(ErrorCode::None);
        } else {
            // quinn would end a stream that is dropped as if it were whole.
            let _ = stream.reset(self.error.get().into());
            reader.stop(self.error.get());
        }
        if *progress == Progress::Unanswered {
            let _ = self.connection.note_waste();
        }
        self.connection.open_streams.update(|count| count - 1);
        self.connection.last_active.set(Instant::now());
    }
}
