//! An HTTP/1.1 client that never retries, so that every failure shows.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

/// The name in the certificate of [`Identity`].
pub(crate) const HOST: &str = "shop.test";
const IO_TIMEOUT: Duration = Duration::from_secs(20);
const BODY_SIZE: usize = 2_000;
const BODY_DELAY: Duration = Duration::from_millis(20);

trait Transport: Read + Write + Send {}
impl<T: Read + Write + Send> Transport for T {}

type Connection = BufReader<Box<dyn Transport>>;

pub(crate) struct Client {
    address: SocketAddr,
    tls: Option<Arc<ClientConfig>>,
    connection: Option<Connection>,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) body: String,
}

/// A server's certificate, and what a client needs to trust it.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) key: String,
    pub(crate) trust: Arc<ClientConfig>,
}

impl Identity {
    pub(crate) fn new() -> Result<Self> {
        let made = rcgen::generate_simple_self_signed([HOST.into()])?;
        Self::from_pem(made.cert.pem(), made.signing_key.serialize_pem())
    }

    /// Reads what [`Self::write`] wrote.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let certificate = fs::read_to_string(folder.join("tls.crt"))?;
        Self::from_pem(certificate, fs::read_to_string(folder.join("tls.key"))?)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        fs::write(folder.join("tls.crt"), &self.certificate)?;
        Ok(fs::write(folder.join("tls.key"), &self.key)?)
    }

    fn from_pem(certificate: String, key: String) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(certificate.as_bytes())?)?;
        // Every handshake is a full one, and the same work for each server.
        let provider = CryptoProvider {
            kx_groups: vec![aws_lc_rs::kx_group::X25519],
            ..aws_lc_rs::default_provider()
        };
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?;
        let mut trust = builder.with_root_certificates(roots).with_no_client_auth();
        trust.resumption = Resumption::disabled();
        Ok(Self { certificate, key, trust: trust.into() })
    }
}

impl Client {
    pub(crate) fn new(address: SocketAddr, tls: Option<&Identity>) -> Self {
        Self { address, tls: tls.map(|identity| identity.trust.clone()), connection: None }
    }

    pub(crate) fn get(&mut self, host: &str, path: &str) -> Result<Response> {
        self.send(format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes())
    }

    /// The body comes late, as a slow client's does, so that changes meet requests that await theirs.
    pub(crate) fn post(&mut self, host: &str, path: &str, persistence: &str) -> Result<Response> {
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: {host}\r\nConnection: {persistence}\r\nContent-Length: {BODY_SIZE}\r\n\r\n"
        );
        let mut connection = self.begin(head.as_bytes())?;
        sleep(BODY_DELAY);
        connection.get_mut().write_all(&[b'x'; BODY_SIZE])?;
        self.receive(connection)
    }

    pub(crate) fn send(&mut self, request: &[u8]) -> Result<Response> {
        let connection = self.begin(request)?;
        self.receive(connection)
    }

    /// Sends these bytes, and then keeps the connection open without reading.
    pub(crate) fn stall_after(&mut self, bytes: &[u8]) -> Result<()> {
        self.connection = Some(self.begin(bytes)?);
        Ok(())
    }

    fn begin(&mut self, bytes: &[u8]) -> Result<Connection> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        connection.get_mut().write_all(bytes)?;
        Ok(connection)
    }

    /// The connection is used again unless this failed or the server said to close it.
    fn receive(&mut self, mut connection: Connection) -> Result<Response> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            ensure!(connection.read_until(b'\n', &mut head)? > 0, "the connection was closed");
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&head)?;
        let header = |name| {
            response.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name)).map(|it| it.value)
        };
        let mut body = Vec::new();
        match header("content-length") {
            Some(length) => {
                read_more(&mut connection, str::from_utf8(length)?.parse()?, &mut body)?
            }
            None => read_chunks(&mut connection, &mut body)?,
        }
        if header("connection") != Some(b"close") {
            self.connection = Some(connection);
        }
        Ok(Response { status: response.code.context("no status")?, body: String::from_utf8(body)? })
    }

    fn connect(&self) -> Result<Connection> {
        let socket =
            TcpStream::connect_timeout(&self.address, IO_TIMEOUT).context("cannot connect")?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(IO_TIMEOUT))?;
        Ok(BufReader::new(match &self.tls {
            Some(config) => Box::new(StreamOwned::new(
                ClientConnection::new(config.clone(), HOST.try_into()?)?,
                socket,
            )),
            None => Box::new(socket),
        }))
    }
}

fn read_more(from: &mut impl Read, size: usize, body: &mut Vec<u8>) -> Result<()> {
    ensure!(from.take(size as u64).read_to_end(body)? == size, "the body was cut");
    Ok(())
}

fn read_chunks(from: &mut impl BufRead, body: &mut Vec<u8>) -> Result<()> {
    loop {
        let size = usize::from_str_radix(&from.lines().next().context("the body was cut")??, 16)?;
        read_more(from, size, body)?;
        from.read_exact(&mut [0; 2])?;
        if size == 0 {
            return Ok(());
        }
    }
}
