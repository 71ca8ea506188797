use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use narthex_model::Bind;
use socket2::{Domain, Socket, Type};

/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: i32 = 65_535;

/// One worker's sockets for a listener. The kernel spreads connections over those of all workers.
pub(super) fn open(bind: Bind, is_pooled: bool) -> io::Result<Vec<Socket>> {
    let sockets = bound(bind, is_pooled, true)?;
    if !bind.is_udp {
        sockets.iter().try_for_each(|socket| socket.listen(BACKLOG))?;
    }
    Ok(sockets)
}

/// `SO_REUSEPORT` would quietly share the port with another process of the same user.
pub(super) fn ensure_free(bind: Bind, is_pooled: bool) -> io::Result<()> {
    bound(bind, is_pooled, false).map(drop)
}

/// An address of the pool may be routed here without being on any interface.
fn bound(bind: Bind, is_pooled: bool, shared: bool) -> io::Result<Vec<Socket>> {
    let on = |address: IpAddr| {
        let address = SocketAddr::new(address, bind.port);
        let socket = Socket::new(
            Domain::for_address(address),
            if bind.is_udp { Type::DGRAM } else { Type::STREAM },
            None,
        )?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        match address {
            SocketAddr::V4(_) if is_pooled => socket.set_freebind_v4(true)?,
            SocketAddr::V6(_) if is_pooled => socket.set_freebind_v6(true)?,
            _ => {}
        }
        socket.set_reuse_address(!bind.is_udp)?;
        socket.set_reuse_port(shared)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into()).map(|()| socket)
    };
    if let Some(address) = bind.address {
        return Ok(vec![on(address)?]);
    }
    let mut sockets = vec![on(Ipv4Addr::UNSPECIFIED.into())?];
    match on(Ipv6Addr::UNSPECIFIED.into()) {
        Ok(socket) => sockets.push(socket),
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
        Err(error) => tracing::debug!("{bind} is IPv4 only: {error}"),
    }
    Ok(sockets)
}
