//! A closer look at an endpoint, on connections of its own. It asks for `/` and for the route's
//! prefix, and never repeats a client's request.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::time::Duration;

use http::StatusCode;
use narthex_model::{Protocol, Request, RouteEndpoint, Symptom, TlsFault, WireProtocol};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::io::tls::{Tls, pod_fault, rustls_error};
use crate::upstream::{PoolKey, Security, TlsIdentity, UpstreamConnection};

const STEP_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HEAD: usize = 64 << 10;
/// A client's preface with empty settings. A server of HTTP/2 begins with settings too.
const HTTP2_GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// One endpoint, as one route reaches it.
struct Inspection<'a> {
    tls: &'a Tls,
    suspect: &'a RouteEndpoint,
}

/// What is wrong with the endpoint, if anything is found.
pub(crate) async fn inspect(tls: &Tls, suspect: &RouteEndpoint) -> Option<Symptom> {
    let socket = match timeout(STEP_TIMEOUT, TcpStream::connect(suspect.endpoint)).await {
        Ok(Ok(socket)) => socket,
        Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => {
            return Some(Symptom::Refused);
        }
        _ => return Some(Symptom::Unreachable),
    };
    let inspection = Inspection { tls, suspect };
    let own = suspect.wire_protocol();
    match inspection.get(own, "/", Some(socket)).await {
        // That is how web servers answer plain HTTP on their port for TLS.
        Ok(StatusCode::BAD_REQUEST) if !own.tls && inspection.speaks_tls().await => {
            Some(Symptom::Speaks(WireProtocol { tls: true, ..own }))
        }
        Ok(status) if status.as_u16() < 400 && own.protocol != Protocol::FastCgi => {
            let below = inspection.get(own, suspect.prefix.as_ref()?, None).await.ok()?;
            if below == StatusCode::NOT_FOUND { Some(Symptom::OnlyRoot) } else { None }
        }
        Ok(_) => None,
        Err(error) => match pod_fault(&error) {
            Some(fault) => Some(Symptom::TlsFailed(fault)),
            None => inspection.find_protocol(&error).await,
        },
    }
}

impl Inspection<'_> {
    /// The route's own protocol has ended in `error`.
    async fn find_protocol(&self, error: &io::Error) -> Option<Symptom> {
        let own = self.suspect.wire_protocol();
        let tls = self.speaks_tls().await;
        let is_http1 = |protocol| matches!(protocol, Protocol::Http10 | Protocol::Http1);
        let others = [Protocol::Http1, Protocol::Http2, Protocol::FastCgi]
            .into_iter()
            .filter(|&other| other != own.protocol && !(is_http1(other) && is_http1(own.protocol)));
        for protocol in [own.protocol].into_iter().chain(others) {
            let tried = WireProtocol { protocol, tls };
            // A server of gRPC may well have turned the request for `/` down.
            let is_settled = tried == own && protocol != Protocol::Http2;
            if !is_settled && self.speaks(tried).await {
                return if tried == own { None } else { Some(Symptom::Speaks(tried)) };
            }
        }
        match (own.tls, tls) {
            (false, true) => Some(Symptom::Speaks(WireProtocol { tls, ..own })),
            (true, false) if error.kind() != ErrorKind::TimedOut => {
                Some(Symptom::TlsFailed(TlsFault::Closed))
            }
            _ => None,
        }
    }

    /// An alert is TLS too.
    async fn speaks_tls(&self) -> bool {
        let handshake = async {
            let socket = TcpStream::connect(self.suspect.endpoint).await?;
            self.tls.connect(socket, Protocol::Http1, self.name(), None).await
        };
        timeout(STEP_TIMEOUT, handshake).await.is_ok_and(|outcome| {
            let Err(error) = outcome else { return true };
            rustls_error(&error).is_some_and(|it| !matches!(it, rustls::Error::InvalidMessage(_)))
        })
    }

    async fn speaks(&self, tried: WireProtocol) -> bool {
        if tried.protocol != Protocol::Http2 {
            return self.get(tried, "/", None).await.is_ok();
        }
        let greeting = async {
            let socket = TcpStream::connect(self.suspect.endpoint).await?;
            if !tried.tls {
                return greets_in_http2(socket).await;
            }
            let (demands, name) = match &self.suspect.tls_demands {
                Some((demands, name)) => (Some(demands), Some(name.as_str())),
                None => (None, self.name()),
            };
            greets_in_http2(self.tls.connect(socket, Protocol::Http2, name, demands).await?).await
        };
        matches!(timeout(STEP_TIMEOUT, greeting).await, Ok(Ok(true)))
    }

    async fn get(
        &self,
        WireProtocol { protocol, tls }: WireProtocol,
        path: &str,
        socket: Option<TcpStream>,
    ) -> io::Result<StatusCode> {
        let address = self.suspect.endpoint;
        let security = match &self.suspect.tls_demands {
            _ if !tls => Security::None,
            Some((demands, name)) => Security::Configured {
                identity: TlsIdentity(demands.clone()),
                name: name.as_str().into(),
            },
            None => Security::Unverified { name: self.name().map(Into::into) },
        };
        let request = self.request(protocol, path);
        let ask = async {
            let socket = match socket {
                Some(socket) => socket,
                None => TcpStream::connect(address).await?,
            };
            let target = PoolKey { address, protocol, security };
            let mut connection = UpstreamConnection::over(socket, self.tls, target).await?;
            let (sink, mut pending) = connection.send(&request, true)?;
            poll_fn(|cx| sink.poll_flush(cx)).await?;
            let (head, _) =
                poll_fn(|cx| pending.poll(cx, &request.method, MAX_HEAD, &|_| {})).await?;
            Ok(head.status)
        };
        timeout(STEP_TIMEOUT, ask).await?
    }

    fn request(&self, protocol: Protocol, path: &str) -> Request {
        let mut request = Request { target: path.into(), ..Request::default() };
        let fields = if protocol == Protocol::FastCgi {
            // It names no script, so none runs.
            [
                ("REQUEST_METHOD", "GET"),
                ("SERVER_PROTOCOL", "HTTP/1.1"),
                ("HTTP_USER_AGENT", "narthex-diagnosis"),
            ]
        } else {
            [
                ("Host", &*self.suspect.host),
                ("User-Agent", "narthex-diagnosis"),
                ("Connection", "close"),
            ]
        };
        for (name, value) in fields {
            request.headers.append(name, value);
        }
        request
    }

    fn name(&self) -> Option<&str> {
        self.suspect.host.split(':').next()
    }
}

async fn greets_in_http2(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<bool> {
    stream.write_all(HTTP2_GREETING).await?;
    stream.flush().await?;
    let mut frame = [0; 9];
    stream.read_exact(&mut frame).await?;
    Ok(matches!(frame, [_, _, _, 4, _, 0, 0, 0, 0]))
}
