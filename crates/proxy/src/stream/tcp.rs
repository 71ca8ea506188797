use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::time::{Duration, Instant};

use bytes::Buf;
use http::StatusCode;
use narthex_model::{Attempt, Exchange, Listener, Request, Snapshot, Stream};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::runtime::Worker;
use crate::session::Session;
use crate::wire::Wire;
use crate::world::Surroundings;
use crate::{proxy_protocol, upstream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns when both sides have closed, or either has failed or idled.
pub(crate) async fn relay_tcp(
    session: &Session,
    snapshot: &Snapshot,
    listener: &Listener,
    stream: &Stream,
    client: Wire,
) {
    let (worker, facts, began) = (&*session.worker, &session.facts, Instant::now());
    let world = Surroundings::new(worker);
    let mut exchange = Exchange::new(snapshot, listener, facts, Request::default(), &world);
    exchange.origin = Some(&stream.origin);
    let Some(pod) = connect(worker, stream, &mut exchange).await else {
        return super::log(worker, &mut exchange, StatusCode::BAD_GATEWAY, began);
    };
    if stream.sends_proxy_header {
        let (source, destination) = facts
            .proxied
            .map_or((facts.peer, facts.local), |known| (known.source, known.destination));
        pod.outbox().extend(proxy_protocol::header(source, destination).bytes());
    }
    let (received, sent, active) = (Cell::new(0), Cell::new(0), Cell::new(began));
    let idle = async {
        while let Some(left) =
            snapshot.settings.stream.idle_timeout.checked_sub(active.get().elapsed())
        {
            sleep(left).await;
        }
    };
    tokio::select! {
        _ = async { tokio::try_join!(copy(&client, &pod, &received, &active), copy(&pod, &client, &sent, &active)) } => {}
        () = idle => {}
    }
    (exchange.record.bytes_received, exchange.record.body_bytes_sent) =
        (received.get(), sent.get());
    super::log(worker, &mut exchange, StatusCode::OK, began);
}

async fn connect(worker: &Worker, stream: &Stream, exchange: &mut Exchange<'_>) -> Option<Wire> {
    let (limits, began) = (&exchange.snapshot.settings.stream, Instant::now());
    loop {
        let (address, endpoints) =
            upstream::choose(worker, &stream.backend, exchange, false).await?;
        exchange.record.attempts.push(Attempt::new(address, Instant::now()));
        let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(address))
            .await
            .map_err(io::Error::from)
            .flatten();
        match connected.and_then(|socket| socket.set_nodelay(true).map(|()| socket)) {
            Ok(socket) => return Some(Wire::new(socket)),
            Err(error) => worker.report_failure(exchange, &error),
        }
        if exchange.record.attempts.len()
            >= limits.attempts.map_or(endpoints, |attempts| attempts as usize)
            || limits.deadline.is_some_and(|deadline| began.elapsed() >= deadline)
        {
            return None;
        }
    }
}

/// One direction. Its end is passed on, and leaves the other open.
async fn copy(from: &Wire, to: &Wire, count: &Cell<u64>, active: &Cell<Instant>) -> io::Result<()> {
    loop {
        while !from.inbox().is_empty() {
            let written = poll_fn(|cx| to.poll_write(cx, &[IoSlice::new(&from.inbox())])).await?;
            from.inbox().advance(written);
            count.update(|total| total + written as u64);
            active.set(Instant::now());
        }
        poll_fn(|cx| to.poll_flush(cx)).await?;
        if from.fill().await? == 0 {
            return poll_fn(|cx| to.poll_shutdown(cx)).await;
        }
    }
}
