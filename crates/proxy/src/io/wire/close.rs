//! Closes a connection without losing the end of what was written to it.
//!
//! Input that meets a closed socket draws a reset, which destroys all that the kernel has yet to
//! send. So does the end of the pod's network, once the process has exited.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::SockRef;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Wire;

/// However steadily a peer reads, the last of its data is not waited for any longer than this.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(600);
const LINGER_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER_GAP: Duration = Duration::from_secs(5);

impl Wire {
    /// Waits until all is sent, unless the peer shows no sign of life for `send_timeout`. If more
    /// input may come, that is then read and dropped until the peer closes too.
    pub(crate) async fn close(&self, expects_input: bool, send_timeout: Duration) {
        let sent = timeout(DELIVERY_TIMEOUT, self.finish_sending(send_timeout)).await;
        let Ok(Ok(had_input)) = sent else { return };
        let _ = timeout(LINGER_GAP, poll_fn(|cx| self.poll_shutdown(cx))).await;
        let linger = async {
            while let Ok(Ok(1..)) = timeout(LINGER_GAP, self.fill()).await {
                self.inbox().clear();
            }
        };
        if expects_input || had_input {
            let _ = timeout(LINGER_TIMEOUT, linger).await;
        }
    }

    /// Whether the kernel has sent all that it was given.
    pub(crate) fn is_all_sent(&self) -> bool {
        let mut transport = self.transport.borrow_mut();
        let stream = transport.stream();
        let Some(socket) = stream.socket() else { return true };
        let is_all_sent = check_all_sent(socket).is_ok();
        // Zero is the system's own setting.
        let _ = SockRef::from(socket).set_tcp_notsent_lowat(0);
        is_all_sent
    }

    /// Returns whether any input came meanwhile.
    async fn finish_sending(&self, send_timeout: Duration) -> io::Result<bool> {
        let mut had_input = false;
        let mut is_open = true;
        loop {
            let unsent = self.unsent();
            tokio::select! {
                biased;
                sent = timeout(send_timeout, poll_fn(|cx| self.poll_all_sent(cx))) => match sent {
                    Ok(sent) => return sent.map(|()| had_input),
                    Err(_) if self.unsent() < unsent => {}
                    Err(elapsed) => return Err(elapsed.into()),
                },
                read = self.fill(), if is_open => {
                    is_open = read? > 0;
                    had_input |= is_open;
                    self.inbox().clear();
                }
            }
        }
    }

    fn poll_all_sent(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_flush(cx))?;
        let mut transport = self.transport.borrow_mut();
        let stream = transport.stream();
        let Some(socket) = stream.socket() else { return Poll::Ready(Ok(())) };
        loop {
            ready!(socket.poll_write_ready(cx))?;
            if socket.try_io(Interest::WRITABLE, || check_all_sent(socket)).is_ok() {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

/// With a low-water mark of one byte, a socket is writable only while it has nothing left to send.
/// The error is `WouldBlock`. A kernel that cannot tell is taken to have sent all.
fn check_all_sent(socket: &TcpStream) -> io::Result<()> {
    let mut sockets = [PollFd::new(socket, PollFlags::OUT)];
    let is_waiting = SockRef::from(socket).set_tcp_notsent_lowat(1).is_ok()
        && poll(&mut sockets, Some(&Timespec::default())) == Ok(0);
    if is_waiting { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
}
