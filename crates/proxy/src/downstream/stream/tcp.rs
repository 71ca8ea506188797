use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::time::Instant;

use bytes::Buf;
use narthex_model::{Attempt, Exchange, Failure, Protocol, Request, Scope, Stream, StreamTarget};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::downstream::session::Session;
use crate::io::Wire;
use crate::request::{Handler, LiveWorld};
use crate::upstream::{Chosen, EndpointLease};

/// Returns when both sides have closed, or either has failed or idled. A pod that is spoken to in
/// TLS is offered `protocol`.
pub(in crate::downstream) async fn relay_tcp(
    session: &Session,
    scope: &Scope,
    stream: &Stream,
    client: Wire,
    protocol: Protocol,
) {
    let handler = &session.downstream.handler;
    let facts = &session.facts;
    let began = Instant::now();
    let world = LiveWorld::new(handler, session.bind);
    let mut exchange = Exchange::new(scope, facts, Request::default(), &world);
    let connected = match stream.route(&mut exchange) {
        Ok(target) => connect(handler, target, protocol, &mut exchange).await,
        Err(failure) => Err(failure),
    };
    let (pod, lease) = match connected {
        Ok(connected) => connected,
        Err(failure) => return super::log(&handler.telemetry, &mut exchange, Err(failure), began),
    };
    let received = Cell::new(0);
    let sent = Cell::new(0);
    let active = Cell::new(began);
    let idle = async {
        while let Some(left) =
            exchange.settings.stream.idle_timeout.checked_sub(active.get().elapsed())
        {
            sleep(left).await;
        }
    };
    tokio::select! {
        _ = async { tokio::try_join!(copy(&client, &pod, &received, &active), copy(&pod, &client, &sent, &active)) } => {}
        () = idle => {}
        () = lease.cut() => {}
    }
    exchange.record.bytes_received = received.get();
    exchange.record.body_bytes_sent = sent.get();
    super::log(&handler.telemetry, &mut exchange, Ok(()), began);
}

async fn connect<'a>(
    handler: &Handler,
    target: &'a StreamTarget,
    protocol: Protocol,
    exchange: &mut Exchange<'a>,
) -> Result<(Wire, EndpointLease), Failure> {
    let limits = &exchange.settings.stream;
    let began = Instant::now();
    let backend = target.backend.as_ref().ok_or_else(super::no_endpoints)?;
    let mut failure = super::no_endpoints();
    loop {
        let Chosen { address, among, lease } =
            handler.upstream.choose(backend, exchange, false).await.ok_or(failure)?;
        exchange.record.attempts.push(Attempt::new(address, Instant::now()));
        let open = async {
            handler.upstream.may_reach(address)?;
            let mut socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            socket.write_all(&super::preamble(target, exchange)?).await?;
            Ok(if target.tls {
                let demands = target.tls_demands.as_ref();
                let name = demands.map(|demands| demands.name.render(exchange));
                let name = name.as_deref().map(String::from_utf8_lossy);
                let tls = &handler.upstream.shared.tls;
                Wire::new(tls.connect(socket, protocol, name.as_deref(), demands).await?)
            } else {
                Wire::plain(socket)
            })
        };
        failure =
            match timeout(limits.connect_timeout, open).await.map_err(io::Error::from).flatten() {
                Ok(wire) => return Ok((wire, lease)),
                Err(error) => super::attempt_failed(exchange, error),
            };
        lease.note_failure();
        if exchange.record.attempts.len()
            >= limits.attempts.map_or(among, |attempts| attempts as usize)
            || limits.deadline.is_some_and(|deadline| began.elapsed() >= deadline)
        {
            return Err(failure);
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
