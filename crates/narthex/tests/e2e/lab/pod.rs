//! Stand-ins for pods: HTTP/1 servers, each on an address of its own, that can also misbehave.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use socket2::SockRef;

pub(crate) trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// A message's first line and its fields, as they were written.
#[derive(Clone, Debug)]
pub(crate) struct Head {
    pub(crate) line: String,
    pub(crate) fields: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) head: Head,
    pub(crate) body: Vec<u8>,
}

/// A request whose body is still unread.
pub(crate) struct Call<'a> {
    pub(crate) head: Head,
    pub(crate) stream: &'a mut BufReader<Box<dyn Stream>>,
    pod: &'a Pod,
}

/// An error closes the connection.
type Handler = Arc<dyn Fn(&mut Call) -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Pod {
    pub(crate) ip: String,
    service: String,
    listener: Arc<TcpListener>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    handler: Option<Handler>,
    tls: Option<Arc<ServerConfig>>,
    requests: Vec<Head>,
    connections: Vec<TcpStream>,
}

impl Pod {
    pub(crate) fn next_ip() -> String {
        static LAST: AtomicU8 = AtomicU8::new(1);
        format!("10.244.0.{}", LAST.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn start(service: &str) -> Self {
        Self::start_at(service, &Self::next_ip(), 8080)
    }

    /// It answers each request with that request, until it is told otherwise.
    pub(crate) fn start_at(service: &str, ip: &str, port: u16) -> Self {
        let listener = Arc::new(TcpListener::bind((ip, port)).unwrap());
        let pod = Self { ip: ip.into(), service: service.into(), listener, state: Arc::default() };
        let accepting = pod.clone();
        thread::spawn(move || {
            while let Ok((socket, _)) = accepting.listener.accept() {
                let pod = accepting.clone();
                thread::spawn(move || {
                    let _closed = pod.serve(&socket);
                    socket.shutdown(Shutdown::Write)
                });
            }
        });
        pod
    }

    pub(crate) fn on_request(
        &self,
        handler: impl Fn(&mut Call) -> io::Result<()> + Send + Sync + 'static,
    ) {
        self.state.lock().unwrap().handler = Some(Arc::new(handler));
    }

    /// Answers health checks with this status, and all else as before.
    pub(crate) fn answer_checks(&self, status: u16) {
        self.on_request(move |call| {
            if call.head.is_check() { call.reply(status, &[], "") } else { call.echo() }
        });
    }

    /// Answers 404 to every other path.
    pub(crate) fn serve_only_root(&self) {
        self.on_request(|call| {
            call.reply(if call.head.target() == "/" { 200 } else { 404 }, &[], "")
        });
    }

    pub(crate) fn checks(&self) -> Vec<Head> {
        self.requests().into_iter().filter(Head::is_check).collect()
    }

    pub(crate) fn use_tls(&self, config: Arc<ServerConfig>) {
        self.state.lock().unwrap().tls = Some(config);
    }

    pub(crate) fn requests(&self) -> Vec<Head> {
        self.requests_from(0)
    }

    pub(crate) fn requests_from(&self, first: usize) -> Vec<Head> {
        self.state.lock().unwrap().requests[first..].to_vec()
    }

    pub(crate) fn request_count(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    /// How many connections it has ever accepted.
    pub(crate) fn connections(&self) -> usize {
        self.state.lock().unwrap().connections.len()
    }

    pub(crate) fn close_connections(&self) {
        for connection in &self.state.lock().unwrap().connections {
            let _already_closed = connection.shutdown(Shutdown::Both);
        }
    }

    pub(crate) fn kill(&self) {
        SockRef::from(&*self.listener).shutdown(Shutdown::Both).unwrap();
        self.close_connections();
    }

    fn serve(&self, socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        self.state.lock().unwrap().connections.push(socket.try_clone()?);
        let tls = self.state.lock().unwrap().tls.clone();
        let mut stream = BufReader::<Box<dyn Stream>>::new(match tls {
            Some(config) => Box::new(StreamOwned::new(
                ServerConnection::new(config).unwrap(),
                socket.try_clone()?,
            )),
            None => Box::new(socket.try_clone()?),
        });
        loop {
            let head = Head::read(&mut stream)?;
            self.state.lock().unwrap().requests.push(head.clone());
            let handler = self.state.lock().unwrap().handler.clone();
            let call = &mut Call { head, stream: &mut stream, pod: self };
            match handler {
                Some(handler) => handler(call)?,
                None => call.echo()?,
            }
        }
    }
}

impl Call<'_> {
    pub(crate) fn copy_body(&mut self, to: &mut impl Write) -> io::Result<u64> {
        copy_body(&self.head, self.stream, to, false)
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes.as_ref())
    }

    pub(crate) fn echo(&mut self) -> io::Result<()> {
        let fields: String =
            self.head.fields.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut echo = format!("{}\r\n{fields}\r\n", self.head.line).into_bytes();
        self.copy_body(&mut echo)?;
        self.answer(200, &[], &echo)
    }

    /// Reads the body, and then answers.
    pub(crate) fn reply(
        &mut self,
        status: u16,
        headers: &[&str],
        body: impl AsRef<[u8]>,
    ) -> io::Result<()> {
        self.copy_body(&mut io::sink())?;
        self.answer(status, headers, body.as_ref())
    }

    pub(crate) fn answer(&mut self, status: u16, headers: &[&str], body: &[u8]) -> io::Result<()> {
        let Pod { service, ip, .. } = self.pod;
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let length = body.len();
        let head = format!(
            "HTTP/1.1 {status} Any\r\n{headers}X-Service: {service}\r\nX-Pod: {ip}\r\nContent-Length: {length}\r\n\r\n"
        );
        let body = if self.head.word(0) == "HEAD" { &[] } else { body };
        self.write([head.as_bytes(), body].concat())
    }
}

impl Head {
    pub(super) fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Self { line: read_line(stream)?, fields: Vec::new() };
        while let Some((name, value)) = read_line(stream)?.split_once(':') {
            head.fields.push((name.into(), value.trim().into()));
        }
        Ok(head)
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.all(name).first().copied()
    }

    pub(crate) fn all(&self, name: &str) -> Vec<&str> {
        let named = self.fields.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str()).collect()
    }

    pub(crate) fn is_check(&self) -> bool {
        self.header("User-Agent").is_some_and(|agent| agent.to_lowercase().contains("health"))
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.fields.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub(crate) fn target(&self) -> &str {
        self.word(1)
    }

    pub(crate) fn word(&self, index: usize) -> &str {
        self.line.split(' ').nth(index).unwrap_or_default()
    }
}

impl Seen {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.header(name)
    }

    pub(crate) fn target(&self) -> &str {
        self.head.target()
    }
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    line.strip_suffix("\r\n").map(Into::into).ok_or(io::ErrorKind::UnexpectedEof.into())
}

/// A body that is cut short is an error.
pub(super) fn copy_body(
    head: &Head,
    from: &mut impl BufRead,
    to: &mut impl Write,
    is_response: bool,
) -> io::Result<u64> {
    let mut copy = |from: &mut dyn Read, length| match io::copy(&mut from.take(length), to)? {
        copied if copied == length => Ok(length),
        _ => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
    };
    if let Some(length) = head.header("Content-Length") {
        return copy(from, length.parse().unwrap());
    } else if head.header("Transfer-Encoding").is_none() {
        return if is_response { io::copy(from, to) } else { Ok(0) };
    }
    let mut total = 0;
    while let length @ 1.. = u64::from_str_radix(&read_line(from)?, 16).unwrap() {
        total += copy(from, length)?;
        read_line(from)?;
    }
    while !read_line(from)?.is_empty() {}
    Ok(total)
}

pub(crate) fn ips<const N: usize>(pods: [&Pod; N]) -> BTreeSet<String> {
    pods.iter().map(|pod| pod.ip.clone()).collect()
}
