//! A closer look at an endpoint, on connections of its own. It asks for `/` and for the route's
//! prefix, and never repeats a client's request.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{Protocol, Request, RouteEndpoint, Symptom};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::io::tls::Tls;
use crate::upstream::{PoolKey, Security, UpstreamConnection};

const STEP_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HEAD: usize = 64 << 10;

/// What is wrong with the endpoint, if anything is found.
pub(crate) async fn inspect(tls: &Tls, suspect: &RouteEndpoint) -> Option<Symptom> {
    let socket = match timeout(STEP_TIMEOUT, TcpStream::connect(suspect.endpoint)).await {
        Ok(Ok(socket)) => socket,
        Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => {
            return Some(Symptom::Refused);
        }
        _ => return Some(Symptom::Unreachable),
    };
    if suspect.protocol == Protocol::FastCgi {
        return None;
    }
    let root = get(tls, suspect, suspect.tls, "/", Some(socket)).await;
    match root {
        Some(StatusCode::BAD_REQUEST) | None if !suspect.tls => {
            if speaks_tls(tls, suspect).await {
                Some(Symptom::OtherProtocol)
            } else {
                None
            }
        }
        None => {
            let is_plain = !speaks_tls(tls, suspect).await
                && get(tls, suspect, false, "/", None).await.is_some();
            if is_plain { Some(Symptom::OtherProtocol) } else { None }
        }
        Some(status) if status.as_u16() < 400 => {
            let below = get(tls, suspect, suspect.tls, suspect.prefix.as_ref()?, None).await?;
            if below == StatusCode::NOT_FOUND { Some(Symptom::OnlyRoot) } else { None }
        }
        Some(_) => None,
    }
}

/// An alert is TLS too.
async fn speaks_tls(tls: &Tls, suspect: &RouteEndpoint) -> bool {
    let handshake = async {
        let socket = TcpStream::connect(suspect.endpoint).await?;
        tls.connect(socket, suspect.protocol, name(suspect), None).await
    };
    timeout(STEP_TIMEOUT, handshake).await.is_ok_and(|outcome| {
        let Err(error) = outcome else { return true };
        let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>());
        cause.is_some_and(|cause| !matches!(cause, rustls::Error::InvalidMessage(_)))
    })
}

async fn get(
    tls: &Tls,
    suspect: &RouteEndpoint,
    is_secure: bool,
    path: &str,
    socket: Option<TcpStream>,
) -> Option<StatusCode> {
    let security = if is_secure {
        Security::Unverified { name: name(suspect).map(Into::into) }
    } else {
        Security::None
    };
    let target = PoolKey { address: suspect.endpoint, protocol: suspect.protocol, security };
    let mut request = Request { target: path.into(), ..Request::default() };
    for (name, value) in [
        ("Host", suspect.host.as_str()),
        ("User-Agent", "narthex-diagnosis"),
        ("Connection", "close"),
    ] {
        request.headers.append(name, value);
    }
    let ask = async {
        let socket = match socket {
            Some(socket) => socket,
            None => TcpStream::connect(suspect.endpoint).await.ok()?,
        };
        let mut connection = UpstreamConnection::over(socket, tls, target).await.ok()?;
        let (sink, mut pending) = connection.send(&request, true).ok()?;
        poll_fn(|cx| sink.poll_flush(cx)).await.ok()?;
        Some(
            poll_fn(|cx| pending.poll(cx, &request.method, MAX_HEAD, &|_| {})).await.ok()?.0.status,
        )
    };
    timeout(STEP_TIMEOUT, ask).await.ok()?
}

fn name(suspect: &RouteEndpoint) -> Option<&str> {
    suspect.host.split(':').next()
}
