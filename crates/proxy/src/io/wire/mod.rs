//! A socket with its buffers.

mod close;

use std::cell::{Cell, RefCell, RefMut};
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;

const MIN_READ: usize = 4 << 10;
/// A client that stops reading holds up about so much.
const MAX_READ: usize = 64 << 10;
/// Copying up to a whole HTTP/2 frame costs less than a system call of its own.
const MAX_GATHERED_WRITE: usize = (16 << 10) + 9;
const OUTBOX_LIMIT: usize = 64 << 10;
/// Connections of HTTP/2 gather their responses side by side, each in an outbox that has grown.
const MAX_SPARE_OUTBOXES: usize = 16;

thread_local! {
    // The buffers that were last given up. The next wire to need one finds it in the CPU's cache.
    static SPARE_INBOX: Cell<BytesMut> = Cell::default();
    static SPARE_OUTBOXES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) trait Layered: AsyncRead + AsyncWrite + Unpin {
    /// The socket beneath it. A stream in memory has none.
    fn socket(&self) -> Option<&TcpStream> {
        None
    }
}

impl Layered for TcpStream {
    fn socket(&self) -> Option<&TcpStream> {
        Some(self)
    }
}

impl<T: Layered> Layered for tokio_rustls::server::TlsStream<T> {
    fn socket(&self) -> Option<&TcpStream> {
        self.get_ref().0.socket()
    }
}

impl<T: Layered> Layered for tokio_rustls::client::TlsStream<T> {
    fn socket(&self) -> Option<&TcpStream> {
        self.get_ref().0.socket()
    }
}

#[cfg(any(test, fuzzing))]
impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Layered for tokio::io::Join<R, W> {}

#[cfg(test)]
impl Layered for tokio::io::DuplexStream {}

enum Transport {
    Plain(TcpStream),
    Layered(Box<dyn Layered>),
}

impl Transport {
    fn stream(&mut self) -> Pin<&mut dyn Layered> {
        match self {
            Self::Plain(socket) => Pin::new(socket),
            Self::Layered(stream) => Pin::new(&mut **stream),
        }
    }
}

/// Reads and writes through `&self`, so one task can do both at once.
///
/// Buffers exist only while they hold something: an idle wire has none.
pub(crate) struct Wire {
    transport: RefCell<Transport>,
    inbox: RefCell<BytesMut>,
    outbox: RefCell<Vec<u8>>,
    /// Follows how much the last reads brought.
    read_size: Cell<usize>,
}

impl Wire {
    pub(crate) fn plain(socket: TcpStream) -> Self {
        Self::over(Transport::Plain(socket))
    }

    pub(crate) fn new(stream: impl Layered + 'static) -> Self {
        Self::over(Transport::Layered(Box::new(stream)))
    }

    fn over(transport: Transport) -> Self {
        Self {
            transport: RefCell::new(transport),
            inbox: RefCell::default(),
            outbox: RefCell::default(),
            read_size: Cell::new(MIN_READ),
        }
    }

    /// What has been read and not yet used.
    pub(crate) fn inbox(&self) -> RefMut<'_, BytesMut> {
        self.inbox.borrow_mut()
    }

    /// What goes out with the next write or flush.
    pub(crate) fn outbox(&self) -> RefMut<'_, Vec<u8>> {
        let mut outbox = self.outbox.borrow_mut();
        if outbox.capacity() == 0 {
            *outbox = SPARE_OUTBOXES.with_borrow_mut(Vec::pop).unwrap_or_default();
            outbox.reserve(2 << 10);
        }
        outbox
    }

    /// The size of the outbox.
    pub(crate) fn unsent(&self) -> usize {
        self.outbox.borrow().len()
    }

    pub(crate) fn has_unsent(&self) -> bool {
        self.unsent() > 0
    }

    /// Reads into the inbox. Zero bytes mean that the peer has closed.
    pub(crate) fn poll_fill(&self, cx: &mut Context) -> Poll<io::Result<usize>> {
        let mut inbox = self.inbox();
        let mut transport = self.transport.borrow_mut();
        // Most polls find nothing, and need no buffer to learn that.
        if let Transport::Plain(socket) = &*transport
            && socket.poll_read_ready(cx)?.is_pending()
        {
            release(&mut inbox);
            return Poll::Pending;
        }
        let size = self.read_size.get();
        if inbox.capacity() == 0 {
            *inbox = SPARE_INBOX.take();
        }
        if inbox.is_empty() || inbox.capacity() - inbox.len() < MIN_READ {
            inbox.reserve(size);
        }
        let polled = pin!(transport.stream().read_buf(&mut *inbox)).poll(cx);
        match polled {
            Poll::Ready(Ok(read)) => {
                let next =
                    if read >= size { size * 4 } else { read.next_power_of_two().max(size / 2) };
                self.read_size.set(next.clamp(MIN_READ, MAX_READ));
                Poll::Ready(Ok(read))
            }
            // Many peers close TLS without close_notify. HTTP's own framing notices a cut.
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Poll::Ready(Ok(0))
            }
            Poll::Pending => {
                release(&mut inbox);
                Poll::Pending
            }
            other => other,
        }
    }

    pub(crate) async fn fill(&self) -> io::Result<usize> {
        poll_fn(|cx| self.poll_fill(cx)).await
    }

    /// Whether nothing is left to read, and the peer has not closed.
    pub(crate) fn is_silent(&self) -> bool {
        if !self.inbox().is_empty() {
            return false;
        }
        // This asks only what the event loop has heard, and leaves no waker behind.
        if let Transport::Plain(socket) = &*self.transport.borrow()
            && socket.try_io(Interest::READABLE, || Ok(())).is_err()
        {
            release(&mut self.inbox());
            return true;
        }
        self.poll_fill(&mut Context::from_waker(Waker::noop())).is_pending()
    }

    /// So that little of the next body is copied along with its head.
    pub(crate) fn read_little(&self) {
        self.read_size.set(MIN_READ);
    }

    pub(crate) fn is_plain(&self) -> bool {
        matches!(*self.transport.borrow(), Transport::Plain(_))
    }

    /// Whether the socket alone holds what is to be read and what has been written.
    pub(crate) fn is_bare(&self) -> bool {
        self.is_plain() && self.inbox().is_empty() && !self.has_unsent()
    }

    /// Makes a system call on a bare socket, once that is ready.
    pub(crate) fn poll_call(
        &self,
        cx: &mut Context,
        interest: Interest,
        call: impl Fn(&TcpStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let Transport::Plain(socket) = &*self.transport.borrow() else {
            return Poll::Ready(Err(io::ErrorKind::Unsupported.into()));
        };
        loop {
            ready!(if interest.is_readable() {
                socket.poll_read_ready(cx)
            } else {
                socket.poll_write_ready(cx)
            })?;
            match socket.try_io(interest, || call(socket)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
        }
    }

    /// Reads past the inbox, for a protocol that has a buffer of its own.
    pub(crate) fn poll_read(&self, cx: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        let mut inbox = self.inbox();
        if inbox.is_empty() {
            *inbox = BytesMut::new();
            return self.transport.borrow_mut().stream().poll_read(cx, into);
        }
        let size = inbox.len().min(into.remaining());
        into.put_slice(&inbox[..size]);
        inbox.advance(size);
        Poll::Ready(Ok(()))
    }

    /// Gathers a small write in the outbox. A large one goes out behind the outbox, uncopied.
    pub(crate) fn poll_write(&self, cx: &mut Context, data: &[IoSlice]) -> Poll<io::Result<usize>> {
        let size: usize = data.iter().map(|slice| slice.len()).sum();
        loop {
            let queued = self.outbox.borrow().len();
            if size <= MAX_GATHERED_WRITE && queued + size <= OUTBOX_LIMIT {
                let mut outbox = self.outbox();
                data.iter().for_each(|slice| outbox.extend_from_slice(slice));
                return Poll::Ready(Ok(size));
            }
            if let written @ 1.. = ready!(self.poll_send(cx, data))? {
                return Poll::Ready(Ok(written));
            }
        }
    }

    pub(crate) fn poll_flush(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        while self.has_unsent() {
            ready!(self.poll_send(cx, &[]))?;
        }
        let outbox = self.outbox.take();
        if outbox.capacity() > 0 {
            SPARE_OUTBOXES.with_borrow_mut(|spares| {
                if spares.len() < MAX_SPARE_OUTBOXES {
                    spares.push(outbox);
                }
            });
        }
        self.transport.borrow_mut().stream().poll_flush(cx)
    }

    pub(crate) fn poll_shutdown(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_flush(cx))?;
        self.transport.borrow_mut().stream().poll_shutdown(cx)
    }

    /// One write of the outbox and then `data`. Returns how much of `data` went out.
    fn poll_send(&self, cx: &mut Context, data: &[IoSlice]) -> Poll<io::Result<usize>> {
        let mut outbox = self.outbox.borrow_mut();
        let mut transport = self.transport.borrow_mut();
        let transport = transport.stream();
        let slice = |index| data.get(index).copied().unwrap_or(IoSlice::new(&[]));
        let written = ready!(match data {
            [] => transport.poll_write(cx, &outbox),
            _ => transport.poll_write_vectored(cx, &[IoSlice::new(&outbox), slice(0), slice(1)]),
        })?;
        if written == 0 {
            return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
        }
        let from_outbox = written.min(outbox.len());
        outbox.drain(..from_outbox);
        Poll::Ready(Ok(written - from_outbox))
    }
}

/// Gives up an inbox that is empty. A large one is freed, or a client that sends little could keep it.
#[inline]
fn release(inbox: &mut BytesMut) {
    if inbox.is_empty() {
        let mut spare = std::mem::take(inbox);
        if spare.try_reclaim(MIN_READ) && spare.capacity() <= 2 * MIN_READ {
            SPARE_INBOX.set(spare);
        }
    }
}
