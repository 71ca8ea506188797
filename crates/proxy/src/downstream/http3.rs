//! Serves a client's HTTP/3 connection, with a task for each request.

use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use narthex_model::FailureReason;
use quinn::{RecvStream, SendStream};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::boxed;
use super::session::{LAST_CALL, Session};
use crate::body::Source;
use crate::protocol::http3::{Connection, Control, Stream};
use crate::request::{Client, Incoming, Malformed};

/// How often a connection that is to close looks whether its requests have ended.
const CLOSING_INTERVAL: Duration = Duration::from_millis(100);
/// The same for one that is open, and whether it is idle.
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn serve(
    session: Rc<Session>,
    quic: quinn::Connection,
    is_closing: watch::Receiver<bool>,
) {
    quic.set_max_concurrent_bi_streams(session.limits().max_streams.into());
    let connection = Rc::new(Connection::new(quic));
    let opened = timeout(session.limits().head_timeout, Control::open(&connection)).await;
    // The stream must outlast the connection, or the client takes its end for an error.
    let mut control = opened.ok().flatten();
    if let Some(control) = &mut control {
        tokio::select! {
            () = connection.read_control_streams() => {}
            _ = take_requests(&session, &connection, control, is_closing) => {}
        }
    }
    connection.close();
    if let Some(violation) = connection.violation() {
        session.fail(FailureReason::Http3ProtocolError, None, &violation);
    }
}

/// `None` if the client has left, or takes nothing that it is sent.
async fn take_requests(
    session: &Rc<Session>,
    connection: &Rc<Connection>,
    control: &mut Control,
    mut is_closing: watch::Receiver<bool>,
) -> Option<()> {
    let accept = async || connection.quic.accept_bi().await.ok();
    let start = |streams| {
        session.requests.update(|count| count + 1);
        // Spawning copies its future several times, and this one is large.
        spawn_local(boxed(|| serve_stream(session.clone(), connection.clone(), streams)));
    };
    let mut end = pin!(async {
        tokio::select! {
            _ = is_closing.wait_for(|is_closing| *is_closing) => {}
            () = idleness(session, connection) => {}
        }
    });
    while session.requests.get() == 0 || !session.is_spent() {
        tokio::select! {
            biased;
            streams = accept() => start(streams?),
            () = &mut end => break,
        }
    }

    // Requests that are on their way are served yet (RFC 9114, section 5.2).
    let send_timeout = session.limits().send_timeout;
    timeout(send_timeout, control.go_away(None)).await.ok()?;
    let mut last_call = pin!(sleep(LAST_CALL));
    loop {
        tokio::select! {
            biased;
            () = &mut last_call => break,
            streams = accept() => start(streams?),
        }
    }
    timeout(send_timeout, control.go_away(Some(session.requests.get()))).await.ok()?;
    loop {
        tokio::select! {
            streams = accept() => Stream::reject(connection.clone(), streams?),
            // The client gets this long to read what has arrived.
            () = sleep(CLOSING_INTERVAL) => {
                if connection.idle_since().is_some_and(|since| since.elapsed() >= CLOSING_INTERVAL) {
                    return Some(());
                }
            }
        }
    }
}

/// Returns once the connection has had no request for as long as it may.
async fn idleness(session: &Session, connection: &Connection) {
    loop {
        let limit = if session.requests.get() == 0 {
            session.limits().head_timeout
        } else {
            session.idle_timeout()
        };
        let idle = connection.idle_since().map(|since| since.elapsed());
        if idle.is_some_and(|idle| idle >= limit) {
            return;
        }
        // The next request may bring a shorter limit.
        sleep(
            limit
                .saturating_sub(idle.unwrap_or_default())
                .clamp(CLOSING_INTERVAL, MAX_CHECK_INTERVAL),
        )
        .await;
    }
}

async fn serve_stream(
    session: Rc<Session>,
    connection: Rc<Connection>,
    streams: (SendStream, RecvStream),
) {
    let began = Instant::now();
    let limits = session.limits();
    let opened =
        Stream::open(connection, streams, session.head_limits(), limits.head_timeout).await;
    let Some((stream, request, head_size)) = opened else { return };
    // A request that was withdrawn as it was made must cost no pod anything.
    if stream.poll_stopped(&mut Context::from_waker(Waker::noop())).is_ready() {
        return;
    }
    let incoming = Incoming {
        request: request.map_err(|failure| Malformed::new(failure, b"")),
        body: Source::Http3Request(stream.clone()),
        head_size,
        began,
    };
    session.downstream.handler.handle(&*session, incoming, Client::Http3(stream.clone())).await;
    stream.linger(limits.send_timeout).await;
}
