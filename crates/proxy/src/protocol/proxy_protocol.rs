//! The PROXY protocol, by which a balancer in front names the client of a connection.

use std::io;
use std::net::SocketAddr;

use narthex_model::{Connection, Proxied, ProxyVersion};
use ppp::{v1, v2};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

const V2_FIXED_PART: usize = 16;
const V2_LOCAL: u8 = 0x20;
const V1_LONGEST: usize = 107;

/// Takes the header, and not a byte more. `None` if it names no addresses, as in a health check.
pub(crate) async fn read_header(socket: &mut TcpStream) -> io::Result<Option<Proxied>> {
    let mut header = vec![0; 5];
    socket.read_exact(&mut header).await?;
    if v2::PROTOCOL_PREFIX.starts_with(&header) {
        read_more(socket, &mut header, V2_FIXED_PART - 5).await?;
        let length = u16::from_be_bytes([header[14], header[15]]);
        read_more(socket, &mut header, length.into()).await?;
    }
    while header.starts_with(b"PROXY") && !header.ends_with(b"\n") && header.len() < V1_LONGEST {
        let mut ahead = [0; V1_LONGEST];
        let seen = socket.peek(&mut ahead).await?;
        read_more(
            socket,
            &mut header,
            memchr::memchr(b'\n', &ahead[..seen]).map_or(seen.max(1), |at| at + 1),
        )
        .await?;
    }
    parse(&header)
}

pub(crate) fn parse(header: &[u8]) -> io::Result<Option<Proxied>> {
    let invalid =
        || io::Error::new(io::ErrorKind::InvalidData, "it did not begin with a valid PROXY header");
    let pair = |source, destination| Some(Proxied { source, destination });
    if header.starts_with(v2::PROTOCOL_PREFIX) {
        // Whatever it says of addresses is then to be ignored.
        if header.get(v2::PROTOCOL_PREFIX.len()) == Some(&V2_LOCAL) {
            return Ok(None);
        }
        return Ok(match v2::Header::try_from(header).map_err(|_| invalid())?.addresses {
            v2::Addresses::IPv4(a) => pair(
                (a.source_address, a.source_port).into(),
                (a.destination_address, a.destination_port).into(),
            ),
            v2::Addresses::IPv6(a) => pair(
                (a.source_address, a.source_port).into(),
                (a.destination_address, a.destination_port).into(),
            ),
            _ => None,
        });
    }
    let line = Some(header)
        .filter(|line| line.is_ascii() && line.ends_with(b"\r\n"))
        .ok_or_else(invalid)?;
    Ok(match v1::Header::try_from(line).map_err(|_| invalid())?.addresses {
        v1::Addresses::Tcp4(a) => pair(
            (a.source_address, a.source_port).into(),
            (a.destination_address, a.destination_port).into(),
        ),
        v1::Addresses::Tcp6(a) => pair(
            (a.source_address, a.source_port).into(),
            (a.destination_address, a.destination_port).into(),
        ),
        v1::Addresses::Unknown => None,
    })
}

/// For input from which the line ends at its start have been taken.
pub(crate) fn is_header(input: &[u8]) -> bool {
    input.starts_with(b"PROXY ") || input.starts_with(v2::PROTOCOL_PREFIX.trim_ascii_start())
}

/// For an HTTP port that some balancers reach with the header, and others without.
pub async fn skip_proxy_header(socket: &mut TcpStream) -> io::Result<()> {
    let mut start = [0; 5];
    socket.peek(&mut start).await?;
    if start == *b"PROXY" || v2::PROTOCOL_PREFIX.starts_with(&start) {
        read_header(socket).await?;
    }
    Ok(())
}

pub(crate) fn header(
    version: ProxyVersion,
    connection: &Connection,
    public_port: u16,
) -> io::Result<Vec<u8>> {
    let Connection { peer, local, proxied, is_udp, .. } = *connection;
    let (source, destination) =
        proxied.map_or((peer, local), |known| (known.source, known.destination));
    if version == ProxyVersion::V1 {
        return Ok(v1::Addresses::from((source, destination)).to_string().into());
    }
    let transport = if is_udp { v2::Protocol::Datagram } else { v2::Protocol::Stream };
    let addresses = (source, SocketAddr::new(destination.ip(), public_port));
    v2::Builder::with_addresses(v2::Version::Two | v2::Command::Proxy, transport, addresses).build()
}

/// For a connection that the proxy makes for itself.
pub(crate) fn local_header() -> io::Result<Vec<u8>> {
    let nobody = v2::AddressFamily::Unspecified | v2::Protocol::Unspecified;
    v2::Builder::new(v2::Version::Two | v2::Command::Local, nobody).build()
}

async fn read_more(socket: &mut TcpStream, header: &mut Vec<u8>, count: usize) -> io::Result<()> {
    let start = header.len();
    header.resize(start + count, 0);
    socket.read_exact(&mut header[start..]).await.map(drop)
}
