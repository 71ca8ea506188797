//! One health check, on a connection of its own.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;

use bytes::Bytes;
use http::Method;
use narthex_model::{BodyLength, HealthCheck, Probe, ProbeProtocol, Protocol, Request};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::io::tls::Tls;
use crate::protocol::proxy_protocol;
use crate::upstream::grpc;
use crate::upstream::{PoolKey, Security, UpstreamConnection};

const MAX_HEAD: usize = 64 << 10;
const EMPTY_GRPC_MESSAGE: &[u8] = &[0; 5];

/// The error says what was seen, in words for a diagnosis.
pub(crate) async fn probe(tls: &Tls, check: &HealthCheck, at: SocketAddr) -> Result<(), String> {
    match timeout(check.timeout, ask(tls, check, at)).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused => {
            Err("the connection was refused".into())
        }
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("there was no answer within {:?}", check.timeout)),
    }
}

async fn ask(tls: &Tls, check: &HealthCheck, at: SocketAddr) -> io::Result<Result<(), String>> {
    let mut socket = TcpStream::connect(at).await?;
    if check.sends_proxy_header {
        socket.write_all(&proxy_protocol::local_header()?).await?;
    }
    let Probe::Request { protocol, path, user_agent, passing } = &check.probe else {
        return Ok(Ok(()));
    };
    let is_grpc = *protocol == ProbeProtocol::Grpc;
    let target = PoolKey {
        address: at,
        protocol: if *protocol == ProbeProtocol::Http1 { Protocol::Http1 } else { Protocol::Http2 },
        security: if check.tls { Security::Unverified { name: None } } else { Security::None },
    };
    let mut request = Request { target: path.as_bytes().into(), ..Request::default() };
    let authority = at.to_string();
    let usual_port = if check.tls { ":443" } else { ":80" };
    request.headers.append("Host", authority.strip_suffix(usual_port).unwrap_or(&authority));
    request.headers.append("Connection", "close");
    request.headers.append("User-Agent", user_agent);
    if is_grpc {
        request.method = Method::POST;
        request.body = BodyLength::Unknown;
        request.headers.append("content-type", "application/grpc");
        request.headers.append("te", "trailers");
    }

    let mut connection = UpstreamConnection::over(socket, tls, target).await?;
    let (mut sink, mut pending) = connection.send(&request, !is_grpc).map_err(io::Error::other)?;
    if is_grpc {
        // A server that lacks the method answers without reading the message.
        let message = &mut Bytes::from_static(EMPTY_GRPC_MESSAGE);
        let _ = poll_fn(|cx| sink.poll_send(cx, message, true)).await;
    }
    poll_fn(|cx| sink.poll_flush(cx)).await?;
    let answer = poll_fn(|cx| pending.poll(cx, &request.method, MAX_HEAD, &|_| {})).await;
    let (head, body) = answer.map_err(io::Error::other)?;
    let what = if is_grpc { "gRPC status " } else { "" };
    let code =
        if is_grpc { grpc::read_reply(&head, body).await?.status } else { head.status.as_u16() };
    if passing.contains(code) {
        return Ok(Ok(()));
    }
    Ok(Err(format!("{} {path} got {what}{code} and not {passing}", request.method)))
}
