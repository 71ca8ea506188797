//! A closer look at an endpoint, on connections of its own. It asks for `/` and for the route's
//! prefix, and never repeats a client's request.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{Protocol, Request, RouteEndpoint, Symptom};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::link::{Link, Security, Target};
use crate::tls::Tls;

const PATIENCE: Duration = Duration::from_secs(2);
const MAX_HEAD: usize = 64 << 10;

/// What is wrong with the endpoint, if anything is found.
pub(crate) async fn examine(tls: &Tls, leg: &RouteEndpoint) -> Option<Symptom> {
    let socket = match timeout(PATIENCE, TcpStream::connect(leg.endpoint)).await {
        Ok(Ok(socket)) => socket,
        Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => {
            return Some(Symptom::Refused);
        }
        _ => return Some(Symptom::Unreachable),
    };
    if leg.protocol == Protocol::FastCgi {
        return None;
    }
    let root = get(tls, leg, leg.tls, "/", Some(socket)).await;
    match root {
        Some(StatusCode::BAD_REQUEST) | None if !leg.tls => {
            speaks_tls(tls, leg).await.then_some(Symptom::OtherProtocol)
        }
        None => {
            let is_plain =
                !speaks_tls(tls, leg).await && get(tls, leg, false, "/", None).await.is_some();
            is_plain.then_some(Symptom::OtherProtocol)
        }
        Some(status) if status.as_u16() < 400 => {
            let below = get(tls, leg, leg.tls, leg.prefix.as_ref()?, None).await?;
            (below == StatusCode::NOT_FOUND).then_some(Symptom::OnlyRoot)
        }
        Some(_) => None,
    }
}

/// An alert is TLS too.
async fn speaks_tls(tls: &Tls, leg: &RouteEndpoint) -> bool {
    let handshake = async {
        let socket = TcpStream::connect(leg.endpoint).await?;
        tls.connect(socket, leg.protocol, name(leg), None).await
    };
    timeout(PATIENCE, handshake).await.is_ok_and(|outcome| {
        let Err(error) = outcome else { return true };
        let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>());
        cause.is_some_and(|cause| !matches!(cause, rustls::Error::InvalidMessage(_)))
    })
}

async fn get(
    tls: &Tls,
    leg: &RouteEndpoint,
    is_secure: bool,
    path: &str,
    socket: Option<TcpStream>,
) -> Option<StatusCode> {
    let security = if is_secure {
        Security::Unverified { name: name(leg).map(Into::into) }
    } else {
        Security::None
    };
    let target = Target { address: leg.endpoint, protocol: leg.protocol, security };
    let mut request = Request { target: path.into(), ..Request::default() };
    for (name, value) in
        [("Host", leg.host.as_str()), ("User-Agent", "narthex-diagnosis"), ("Connection", "close")]
    {
        request.headers.append(name, value);
    }
    let ask = async {
        let socket = match socket {
            Some(socket) => socket,
            None => TcpStream::connect(leg.endpoint).await.ok()?,
        };
        let mut link = Link::over(socket, tls, target).await.ok()?;
        let (sink, mut pending) = link.send(&request, true).ok()?;
        poll_fn(|cx| sink.poll_flush(cx)).await.ok()?;
        Some(
            poll_fn(|cx| pending.poll(cx, &request.method, MAX_HEAD, &|_| {})).await.ok()?.0.status,
        )
    };
    timeout(PATIENCE, ask).await.ok()?
}

fn name(leg: &RouteEndpoint) -> Option<&str> {
    leg.host.split(':').next()
}
