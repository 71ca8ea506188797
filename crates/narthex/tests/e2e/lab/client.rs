//! An HTTP/1 client that sends exactly what it is given.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme, StreamOwned};
use socket2::{Domain, Socket, Type};

use super::pod::{Head, Stream, copy_body};
use super::{CLIENT, HOST, Http3, NODE, Seen, http3};

#[derive(Clone)]
#[must_use]
pub(crate) struct Request {
    pub(super) method: String,
    pub(super) target: String,
    pub(super) host: String,
    pub(super) headers: String,
    pub(super) body: Vec<u8>,
    pub(super) address: String,
    pub(super) port: Option<u16>,
    tls: bool,
    pub(super) source: String,
    preamble: Vec<u8>,
}

pub(crate) struct Connection {
    pub(crate) stream: BufReader<Box<dyn Stream>>,
    pub(crate) certificate: Option<CertificateDer<'static>>,
}

#[derive(Debug)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) head: Head,
    pub(crate) body: Vec<u8>,
    pub(crate) certificate: Option<CertificateDer<'static>>,
}

impl Request {
    pub(crate) fn new(target: &str) -> Self {
        Self {
            method: "GET".into(),
            target: target.into(),
            host: HOST.into(),
            headers: String::new(),
            body: Vec::new(),
            address: NODE.into(),
            port: None,
            tls: false,
            source: CLIENT.into(),
            preamble: Vec::new(),
        }
    }

    pub(crate) fn method(self, method: &str) -> Self {
        Self { method: method.into(), ..self }
    }

    pub(crate) fn host(self, host: &str) -> Self {
        Self { host: host.into(), ..self }
    }

    pub(crate) fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// Makes it a POST.
    pub(crate) fn body(self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let request = self.method("POST").header("Content-Length", &body.len().to_string());
        Self { body, ..request }
    }

    /// Makes it a POST whose body the test frames by itself.
    pub(crate) fn chunked(self, chunks: impl Into<Vec<u8>>) -> Self {
        Self { body: chunks.into(), ..self.method("POST").header("Transfer-Encoding", "chunked") }
    }

    pub(crate) fn https(self) -> Self {
        Self { tls: true, ..self }
    }

    pub(crate) fn address(self, address: &str) -> Self {
        Self { address: address.into(), ..self }
    }

    pub(crate) fn from(self, source: &str) -> Self {
        Self { source: source.into(), ..self }
    }

    /// Sets the bytes that are sent first on the connection, before any TLS.
    pub(crate) fn preamble(self, preamble: impl Into<Vec<u8>>) -> Self {
        Self { preamble: preamble.into(), ..self }
    }

    pub(crate) fn port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    #[track_caller]
    pub(crate) fn send(&self) -> Response {
        self.try_send().unwrap()
    }

    #[track_caller]
    pub(crate) fn status(&self) -> u16 {
        self.send().status
    }

    /// The pods that answer it, in enough tries to reach each of a few.
    pub(crate) fn pods(&self) -> BTreeSet<String> {
        (0..24).filter_map(|_| Some(self.try_send().ok()?.header("X-Pod")?.to_owned())).collect()
    }

    pub(crate) fn try_send(&self) -> io::Result<Response> {
        // Other ports are not narthex's, and chunks and preambles are of TCP alone.
        let is_usual = self.port.is_none()
            && self.preamble.is_empty()
            && !self.headers.contains("Transfer-Encoding");
        if http3::is_forced() && is_usual {
            Http3::connect(self)?.try_send(self)
        } else {
            self.try_send_over_tcp()
        }
    }

    pub(super) fn try_send_over_tcp(&self) -> io::Result<Response> {
        self.try_connect()?.try_send(self)
    }

    /// Opens a connection and sends nothing.
    pub(crate) fn connect(&self) -> Connection {
        self.try_connect().unwrap()
    }

    /// Sends the request and reads nothing.
    pub(crate) fn begin(&self) -> Connection {
        let mut connection = self.connect();
        connection.write(self.bytes());
        connection
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        let Self { method, target, host, headers, body, .. } = self;
        [format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n").as_bytes(), body]
            .concat()
    }

    fn try_connect(&self) -> io::Result<Connection> {
        let port = self.port.unwrap_or(if self.tls { 443 } else { 80 });
        let address = SocketAddr::new(self.address.parse().unwrap(), port);
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if self.address.starts_with("10.") {
            socket.bind(&SocketAddr::new(self.source.parse().unwrap(), 0).into())?;
        }
        socket.connect(&address.into())?;
        let mut socket = TcpStream::from(socket);
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(30)))?;
        socket.write_all(&self.preamble)?;
        if !self.tls {
            return Ok(Connection { stream: BufReader::new(Box::new(socket)), certificate: None });
        }
        let name = ServerName::try_from(self.host.split(':').next().unwrap().to_owned()).unwrap();
        let mut tls = ClientConnection::new(Arc::new(trusting_tls("http/1.1")), name).unwrap();
        tls.complete_io(&mut socket)?;
        let certificate = tls.peer_certificates().map(|chain| chain[0].clone());
        Ok(Connection {
            stream: BufReader::new(Box::new(StreamOwned::new(tls, socket))),
            certificate,
        })
    }
}

impl Connection {
    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        // A refusal may close the connection before all is written.
        let _ = self.stream.get_mut().write_all(bytes.as_ref());
    }

    #[track_caller]
    pub(crate) fn send(&mut self, request: &Request) -> Response {
        self.try_send(request).unwrap()
    }

    pub(crate) fn try_send(&mut self, request: &Request) -> io::Result<Response> {
        self.write(request.bytes());
        self.read_response(request.method == "HEAD")
    }

    #[track_caller]
    pub(crate) fn response(&mut self) -> Response {
        self.read_response(false).unwrap()
    }

    /// The next response, with its body left to be read.
    #[track_caller]
    pub(crate) fn head(&mut self) -> Response {
        self.read_response(true).unwrap()
    }

    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        self.stream.read_line(&mut line).unwrap();
        line
    }

    /// All that comes until the other side closes.
    pub(crate) fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.stream.read_to_string(&mut rest).unwrap();
        rest
    }

    fn read_response(&mut self, head_only: bool) -> io::Result<Response> {
        let head = Head::read(&mut self.stream)?;
        let status = head.word(1).parse().map_err(io::Error::other)?;
        let mut body = Vec::new();
        if !head_only && !matches!(status, 100..200 | 204 | 304) {
            copy_body(&head, &mut self.stream, &mut body, true)?;
        }
        Ok(Response { status, head, body, certificate: self.certificate.clone() })
    }
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.header(name)
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub(crate) fn service(&self) -> Option<&str> {
        self.header("X-Service")
    }

    #[track_caller]
    pub(crate) fn pod(&self) -> String {
        self.header("X-Pod").unwrap_or_else(|| panic!("no pod answered: {self:?}")).to_owned()
    }

    /// The Service that answered, or else the status.
    pub(crate) fn served(&self) -> String {
        self.service().map_or(self.status.to_string(), Into::into)
    }

    /// `NAME=VALUE` of a cookie that it sets.
    pub(crate) fn cookie(&self, name: &str) -> Option<&str> {
        let mut pairs =
            self.head.all("Set-Cookie").into_iter().filter_map(|line| line.split(';').next());
        pairs.find(|pair| pair.starts_with(&format!("{name}=")))
    }

    /// The status and the `Location`.
    pub(crate) fn redirect(&self) -> String {
        format!("{} {}", self.status, self.header("Location").unwrap_or_default())
    }

    /// The request as it reached a pod, which sends it back.
    #[track_caller]
    pub(crate) fn seen(&self) -> Seen {
        self.pod();
        let mut echo = &self.body[..];
        Seen { head: Head::read(&mut echo).unwrap(), body: echo.to_vec() }
    }
}

/// Takes any certificate. Tests compare the one that they got.
pub(crate) fn trusting_tls(protocol: &str) -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(default_provider().into());
    let builder = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyCertificate));
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    config
}

#[derive(Debug)]
struct AnyCertificate;

type Checked<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Checked<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
