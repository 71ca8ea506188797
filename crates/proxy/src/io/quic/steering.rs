//! Gets each packet to the worker that has its connection.
//!
//! The kernel picks a worker's socket by the client's address, which can change. So each connection
//! ID names its endpoint, and a worker passes on the packets that are another's.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use quinn::udp::{RecvMeta, Transmit};
use quinn::{AsyncUdpSocket, ConnectionId, ConnectionIdGenerator, UdpPoller};
use quinn_proto::InvalidCid;
use tokio::sync::mpsc;

use crate::io::lock;

/// An ID has its endpoint's number, some chance, and a tag that tells it from one that a client chose.
const ID_SIZE: usize = 10;
const TAG_SIZE: usize = 3;
const LONG_HEADER: u8 = 0x80;
/// More are dropped, as by a socket that is full.
const MAX_PASSED_ON: usize = 256;

/// All endpoints of the process.
#[derive(Debug, Default)]
pub(crate) struct Steering {
    tags: RandomState,
    endpoints: Mutex<BTreeMap<u16, Inbox>>,
}

#[derive(Debug)]
struct Inbox {
    local: SocketAddr,
    takes_new_clients: bool,
    packets: mpsc::Sender<(RecvMeta, Vec<u8>)>,
}

#[derive(Debug)]
pub(crate) struct SteeredSocket {
    socket: Arc<dyn AsyncUdpSocket>,
    local: SocketAddr,
    steering: Arc<Steering>,
    number: u16,
    is_retired: AtomicBool,
    passed_on: Mutex<mpsc::Receiver<(RecvMeta, Vec<u8>)>>,
}

#[derive(Clone)]
pub(super) struct ConnectionIds {
    steering: Arc<Steering>,
    number: u16,
}

impl Steering {
    fn tag(&self, start: &[u8]) -> [u8; TAG_SIZE] {
        let [one, two, three, ..] = self.tags.hash_one(start).to_le_bytes();
        [one, two, three]
    }

    /// `None` for an ID that no endpoint of this process has issued.
    fn issuer_of(&self, id: &[u8]) -> Option<u16> {
        let (start, tag) = id.split_last_chunk::<TAG_SIZE>().filter(|_| id.len() == ID_SIZE)?;
        if self.tag(start) == *tag { Some(u16::from_be_bytes(*start.first_chunk()?)) } else { None }
    }
}

impl SteeredSocket {
    pub(super) fn new(
        socket: Arc<dyn AsyncUdpSocket>,
        steering: Arc<Steering>,
    ) -> io::Result<Self> {
        let local = socket.local_addr()?;
        let (packets, passed_on) = mpsc::channel(MAX_PASSED_ON);
        let mut endpoints = lock(&steering.endpoints);
        let number = (0..=u16::MAX).find(|number| !endpoints.contains_key(number));
        let number = number.ok_or_else(|| io::Error::other("there are too many endpoints"))?;
        endpoints.insert(number, Inbox { local, takes_new_clients: true, packets });
        drop(endpoints);
        let is_retired = AtomicBool::new(false);
        Ok(Self { socket, local, steering, number, is_retired, passed_on: Mutex::new(passed_on) })
    }

    pub(super) fn connection_ids(&self) -> ConnectionIds {
        ConnectionIds { steering: self.steering.clone(), number: self.number }
    }

    /// The socket has to stay open for its connections, so the kernel goes on giving it new
    /// clients. From now on those go to another worker, if there is one.
    pub(crate) fn retire(&self) {
        self.is_retired.store(true, Relaxed);
        if let Some(inbox) = lock(&self.steering.endpoints).get_mut(&self.number) {
            inbox.takes_new_clients = false;
        }
    }

    /// Returns whether the packet is another endpoint's.
    fn pass_on(&self, meta: &RecvMeta, packet: &[u8]) -> bool {
        let issuer = destination_of(packet).and_then(|id| self.steering.issuer_of(id));
        if issuer.map_or(!self.is_retired.load(Relaxed), |issuer| issuer == self.number) {
            return false;
        }
        let endpoints = lock(&self.steering.endpoints);
        let is_beside = |inbox: &&Inbox| inbox.local == self.local;
        let inbox = match issuer {
            Some(issuer) => endpoints.get(&issuer).filter(is_beside),
            None => endpoints.values().filter(is_beside).find(|inbox| inbox.takes_new_clients),
        };
        if let Some(Ok(place)) = inbox.map(|inbox| inbox.packets.try_reserve()) {
            place.send((*meta, packet.to_vec()));
        }
        inbox.is_some()
    }
}

/// RFC 8999, section 5.
fn destination_of(packet: &[u8]) -> Option<&[u8]> {
    match packet {
        [first, rest @ ..] if first & LONG_HEADER == 0 => rest.get(..ID_SIZE),
        [_, _, _, _, _, size, rest @ ..] => rest.get(..usize::from(*size)),
        _ => None,
    }
}

impl AsyncUdpSocket for SteeredSocket {
    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(Some((meta, packet))) = lock(&self.passed_on).poll_recv(cx)
            && let Some(buffer) = buffers.first_mut().and_then(|it| it.get_mut(..packet.len()))
        {
            buffer.copy_from_slice(&packet);
            metas[0] = meta;
            return Poll::Ready(Ok(1));
        }
        let count = ready!(self.socket.poll_recv(cx, buffers, metas))?;
        for (meta, buffer) in metas.iter_mut().zip(&*buffers).take(count) {
            if self.pass_on(meta, &buffer[..meta.len]) {
                meta.len = 0;
            }
        }
        Poll::Ready(Ok(count))
    }

    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.socket.clone().create_io_poller()
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        self.socket.try_send(transmit)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.local)
    }

    fn max_transmit_segments(&self) -> usize {
        self.socket.max_transmit_segments()
    }

    fn max_receive_segments(&self) -> usize {
        self.socket.max_receive_segments()
    }

    fn may_fragment(&self) -> bool {
        self.socket.may_fragment()
    }
}

impl Drop for SteeredSocket {
    fn drop(&mut self) {
        lock(&self.steering.endpoints).remove(&self.number);
    }
}

impl ConnectionIdGenerator for ConnectionIds {
    fn generate_cid(&mut self) -> ConnectionId {
        let mut start: [u8; ID_SIZE - TAG_SIZE] = rand::random();
        start[..2].copy_from_slice(&self.number.to_be_bytes());
        ConnectionId::new(&[&start[..], &self.steering.tag(&start)].concat())
    }

    fn validate(&self, id: &ConnectionId) -> Result<(), InvalidCid> {
        self.steering.issuer_of(id).map(drop).ok_or(InvalidCid)
    }

    fn cid_len(&self) -> usize {
        ID_SIZE
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}
