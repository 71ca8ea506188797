use std::cell::RefCell;
use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::time::Instant;

use bytes::Bytes;
use foldhash::fast::RandomState;
use lru::LruCache;
use narthex_model::{Attempt, Bind, Connection, Exchange, Request, Scope};
use nix::libc;
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, sendmsg, setsockopt,
    sockopt,
};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::downstream::Downstream;
use crate::request::{Handler, LiveWorld};
use crate::upstream::Chosen;

const MAX_DATAGRAM: usize = 65_535;
/// A worker has so many on each port. One more ends the session whose client has been silent longest.
const MAX_SESSIONS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// A session queues so many. More are dropped, as a network would.
const QUEUED_DATAGRAMS: usize = 64;

/// A client's address, and the one that it sent to.
type Flow = (SocketAddr, IpAddr);

struct Port {
    bind: Bind,
    socket: UdpSocket,
    sessions: RefCell<LruCache<Flow, Sender<Bytes>, RandomState>>,
    /// One for all sessions. It is never held across a wait.
    buffer: RefCell<Vec<u8>>,
}

/// Runs until it is dropped, which also ends the sessions.
pub(crate) async fn relay_udp(
    downstream: &Rc<Downstream>,
    bind: Bind,
    socket: std::net::UdpSocket,
) -> io::Result<()> {
    // A reply must come from the address that was asked, which a wildcard socket is told this way.
    match socket.local_addr()? {
        SocketAddr::V4(_) => setsockopt(&socket, sockopt::Ipv4PacketInfo, &true)?,
        SocketAddr::V6(_) => setsockopt(&socket, sockopt::Ipv6RecvPacketInfo, &true)?,
    }
    let buffer = RefCell::new(vec![0; MAX_DATAGRAM]);
    let port = Rc::new(Port {
        bind,
        socket: UdpSocket::from_std(socket)?,
        sessions: RefCell::new(LruCache::with_hasher(MAX_SESSIONS, RandomState::default())),
        buffer,
    });
    let _sessions = EndSessions(&port);
    loop {
        let Ok(Some((flow, datagram))) =
            port.socket.async_io(Interest::READABLE, || port.receive()).await
        else {
            continue;
        };
        let mut sessions = port.sessions.borrow_mut();
        if !sessions.contains(&flow) {
            let (sender, datagrams) = channel(QUEUED_DATAGRAMS);
            sessions.put(flow, sender);
            let downstream = downstream.clone();
            let port = port.clone();
            spawn_local(async move {
                session(&downstream.handler, &port, flow, datagrams).await;
                let mut sessions = port.sessions.borrow_mut();
                // Otherwise it was ended early, and this is its successor.
                if sessions.peek(&flow).is_some_and(Sender::is_closed) {
                    sessions.pop(&flow);
                }
            });
        }
        if let Some(session) = sessions.get(&flow) {
            let _dropped_if_full = session.try_send(datagram);
        }
    }
}

struct EndSessions<'a>(&'a Port);

impl Drop for EndSessions<'_> {
    fn drop(&mut self) {
        self.0.sessions.borrow_mut().clear();
    }
}

async fn session(
    handler: &Handler,
    port: &Port,
    flow @ (peer, local): Flow,
    mut datagrams: Receiver<Bytes>,
) {
    let began = Instant::now();
    let (scope, stream) = {
        let snapshot = handler.snapshot.get();
        let Some(listener) = snapshot.listener_for(&port.bind, peer.ip(), local) else { return };
        let Some(stream) = &listener.stream else { return };
        (Scope::new(&snapshot, listener), stream.clone())
    };
    let facts = Connection {
        peer,
        local: SocketAddr::new(local, port.bind.port),
        is_udp: true,
        proxied: None,
        tls: None,
    };
    let world = LiveWorld::new(handler, port.bind);
    let mut exchange = Exchange::new(&scope, &facts, Request::default(), &world);
    let target = match stream.route(&mut exchange) {
        Ok(target) => target,
        Err(failure) => return super::log(&handler.telemetry, &mut exchange, Err(failure), began),
    };
    let chosen = match &target.backend {
        Some(backend) => handler.upstream.choose(backend, &mut exchange, false).await,
        None => None,
    };
    let Some(Chosen { address, lease, .. }) = chosen else {
        return super::log(&handler.telemetry, &mut exchange, Err(super::no_endpoints()), began);
    };
    let Ok(mut preamble) = super::preamble(target, &exchange) else { return };
    exchange.record.attempts.push(Attempt::new(address, began));

    let limits = &exchange.settings.stream;
    let record = &mut exchange.record;
    let relayed = async {
        let any: IpAddr = if address.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        handler.upstream.may_reach(address)?;
        let pod = UdpSocket::bind((any, 0)).await?;
        pod.connect(address).await?;
        let mut owed = 0u64;
        loop {
            tokio::select! {
                biased;
                reply = pod.async_io(Interest::READABLE | Interest::ERROR, || port.pass_reply(&pod, flow)) => {
                    record.body_bytes_sent += reply? as u64;
                    owed = owed.saturating_sub(1);
                    if owed == 0 && limits.responses > 0 && datagrams.is_empty() {
                        return io::Result::Ok(());
                    }
                }
                datagram = datagrams.recv() => {
                    let Some(mut datagram) = datagram else { return Ok(()) };
                    if !preamble.is_empty() {
                        datagram = [&std::mem::take(&mut preamble)[..], &datagram].concat().into();
                    }
                    record.bytes_received += pod.send(&datagram).await? as u64;
                    owed += u64::from(limits.responses);
                }
                () = sleep(limits.idle_timeout) => return Ok(()),
                () = lease.cut() => return Ok(()),
            }
        }
    };
    let outcome = relayed.await.map_err(|error| super::attempt_failed(&mut exchange, error));
    super::log(&handler.telemetry, &mut exchange, outcome, began);
}

impl Port {
    fn receive(&self) -> io::Result<Option<(Flow, Bytes)>> {
        let mut buffer = self.buffer.borrow_mut();
        let mut space = nix::cmsg_space!(libc::in6_pktinfo);
        let mut parts = [IoSliceMut::new(&mut buffer)];
        let message = recvmsg::<SockaddrStorage>(
            self.socket.as_raw_fd(),
            &mut parts,
            Some(&mut space),
            MsgFlags::empty(),
        )?;
        let local = message.cmsgs()?.find_map(|control| match control {
            ControlMessageOwned::Ipv4PacketInfo(info) => {
                Some(IpAddr::from(info.ipi_spec_dst.s_addr.to_ne_bytes()))
            }
            ControlMessageOwned::Ipv6PacketInfo(info) => Some(IpAddr::from(info.ipi6_addr.s6_addr)),
            _ => None,
        });
        let peer = message.address.and_then(|peer| {
            peer.as_sockaddr_in()
                .map(|&v4| SocketAddr::V4(v4.into()))
                .or(peer.as_sockaddr_in6().map(|&v6| SocketAddr::V6(v6.into())))
        });
        let size = message.bytes;
        Ok(peer.zip(local).map(|flow| (flow, Bytes::copy_from_slice(&buffer[..size]))))
    }

    /// Takes one datagram from the pod, and returns how much of it went to the client.
    fn pass_reply(&self, pod: &UdpSocket, (peer, local): Flow) -> io::Result<usize> {
        let mut buffer = self.buffer.borrow_mut();
        let size = nix::sys::socket::recv(pod.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
        let send = |source| {
            let parts = [IoSlice::new(&buffer[..size])];
            let peer = SockaddrStorage::from(peer);
            sendmsg(self.socket.as_raw_fd(), &parts, &[source], MsgFlags::empty(), Some(&peer))
                .unwrap_or(0)
        };
        Ok(match local {
            IpAddr::V4(local) => {
                let source = libc::in_addr { s_addr: u32::from_ne_bytes(local.octets()) };
                let info =
                    libc::in_pktinfo { ipi_ifindex: 0, ipi_spec_dst: source, ipi_addr: source };
                send(ControlMessage::Ipv4PacketInfo(&info))
            }
            IpAddr::V6(local) => {
                let info = libc::in6_pktinfo {
                    ipi6_addr: libc::in6_addr { s6_addr: local.octets() },
                    ipi6_ifindex: 0,
                };
                send(ControlMessage::Ipv6PacketInfo(&info))
            }
        })
    }
}
