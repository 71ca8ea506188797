//! Serves a client's HTTP/2 connection, with a task for each stream.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use h2::RecvStream;
use h2::server::{Builder, SendResponse};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::{Gathered, SMALL_FRAME_BUDGET, STREAM_WINDOW, convert};
use crate::body::Source;
use crate::client::Client;
use crate::handler::{self, Arrival, Malformed};
use crate::session::Session;
use crate::wire::Wire;

/// Room for several stalled uploads before one holds up the others.
const CONNECTION_WINDOW: u32 = 16 * STREAM_WINDOW;
/// For each stream.
const SEND_BUFFER: usize = 64 << 10;
/// How long a client with no open stream gets to acknowledge a GOAWAY.
const GOODBYE: Duration = Duration::from_secs(1);

/// When a stream last ended. Each running stream holds a reference.
type LastActive = Rc<Cell<Instant>>;

pub(crate) async fn serve(session: Rc<Session>, wire: Wire) {
    let limits = session.limits();
    let wire = Gathered::new(wire);
    let handshake = Builder::new()
        .max_concurrent_streams(limits.max_streams)
        .max_header_list_size(u32::try_from(session.head_limits().max_size).unwrap_or(u32::MAX))
        // A browser may cancel all of its requests at once.
        .max_pending_accept_reset_streams(limits.max_streams as usize)
        .max_send_buffer_size(SEND_BUFFER)
        .data_frame_budget(SMALL_FRAME_BUDGET)
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .handshake::<_, Bytes>(wire.clone());
    let Ok(Ok(Ok(mut connection))) = timeout(limits.head_timeout, wire.drive(handshake)).await
    else {
        return;
    };

    let last_active = LastActive::new(Instant::now().into());
    let idle_timeout = || session.idle_timeout().max(GOODBYE);
    let mut check = pin!(sleep(idle_timeout()));
    let mut draining = pin!(session.worker.draining());
    let mut closing = false;
    loop {
        let close = tokio::select! {
            biased;
            accepted = wire.drive(connection.accept()) => {
                let (request, respond) = match accepted {
                    Ok(Some(Ok(stream))) => stream,
                    Ok(None) => break,
                    _ => return,
                };
                let (own, last_active) = (session.clone(), last_active.clone());
                // Spawning copies its future several times, and this one is large.
                spawn_local(handler::boxed(|| serve_stream(own, request, respond, last_active)));
                session.requests.update(|count| count + 1);
                session.is_spent()
            }
            () = &mut draining, if !closing => true,
            () = &mut check => {
                let is_busy = Rc::strong_count(&last_active) > 1;
                let idle = if is_busy { Duration::ZERO } else { last_active.get().elapsed() };
                let is_sending = connection.has_streams() || wire.has_unsent();
                if closing && is_sending && idle >= limits.send_timeout {
                    return;
                } else if closing && !is_sending && idle >= GOODBYE {
                    // The client may still be reading what the kernel holds for it.
                    break;
                }
                check.set(sleep(if closing { GOODBYE } else { idle_timeout().saturating_sub(idle) }));
                idle >= idle_timeout()
            }
        };
        if close && !closing {
            closing = true;
            connection.graceful_shutdown();
            check.set(sleep(GOODBYE));
        }
    }
    drop(connection);
    wire.close().await;
}

async fn serve_stream(
    session: Rc<Session>,
    request: http::Request<RecvStream>,
    respond: SendResponse<Bytes>,
    last_active: LastActive,
) {
    let began = Instant::now();
    let (parts, body) = request.into_parts();
    let max_line = session.head_limits().max_line;
    let request = convert::from_request(parts, !body.is_end_stream(), max_line);
    let head_size = request.as_ref().map_or(0, |head| head.target.len() + head.headers.size());
    let request = request.map_err(|status| Malformed::new(status, b""));
    let arrival = Arrival { request, body: Source::Http2(body), head_size, began };
    handler::handle(&session, arrival, Client::Http2(respond)).await;
    last_active.set(Instant::now());
}
