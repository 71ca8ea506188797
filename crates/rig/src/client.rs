//! An HTTP/1.1 client that never retries, so that every failure shows.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Client {
    address: SocketAddr,
    connection: Option<BufReader<TcpStream>>,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) body: String,
}

impl Client {
    pub(crate) fn new(address: SocketAddr) -> Self {
        Self { address, connection: None }
    }

    /// The connection is used again unless that failed or the server said to close it.
    pub(crate) fn send(&mut self, request: &[u8]) -> Result<Response> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        connection.get_mut().write_all(request)?;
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
        let mut body =
            vec![0; str::from_utf8(header("content-length").context("no length")?)?.parse()?];
        connection.read_exact(&mut body)?;
        self.connection = (header("connection") != Some(b"close")).then_some(connection);
        Ok(Response { status: response.code.context("no status")?, body: String::from_utf8(body)? })
    }

    fn connect(&self) -> Result<BufReader<TcpStream>> {
        let socket =
            TcpStream::connect_timeout(&self.address, PATIENCE).context("cannot connect")?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(BufReader::new(socket))
    }
}
