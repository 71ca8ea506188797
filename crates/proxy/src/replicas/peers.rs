//! Talks to the other replicas. While no limit is in use, nothing is sent.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use narthex_model::{Peers, Sharing};
use socket2::SockRef;
use tokio::net::UdpSocket;
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, sleep_until};

use super::counts::SHARDS;
use super::message::{Envelopes, MAX_REPORTS, Message, Report};
use super::{Replicas, now};
use crate::io::lock;

/// The least time between two rounds of reports.
const ROUND: Duration = Duration::from_millis(20);
const CALL_INTERVAL: Duration = Duration::from_secs(1);
/// Peers are called for so long after a request has met a limit.
const CALLING_TIME: Duration = Duration::from_secs(60);
const SILENCE: Duration = Duration::from_secs(3);
/// A replica that starts asks so many for all that they know, as some may have just started too.
const TEACHERS: usize = 3;
const LESSON_DATAGRAMS_PER_ROUND: usize = 32;
const SOCKET_BUFFER: usize = 2 << 20;

struct Talk<'a> {
    replicas: &'a Replicas,
    envelopes: &'a mut Envelopes,
    socket: UdpSocket,
    peers: Peers,
    /// Which of the peers is this replica shows when it hears its own call.
    own_addresses: BTreeSet<IpAddr>,
    /// Each peer that owes an answer, and since when.
    called: BTreeMap<IpAddr, Instant>,
    last_use: Option<Instant>,
    is_calling: bool,
    teachers_wanted: usize,
    /// Those that have asked for all tallies, each with the next shard.
    pupils: VecDeque<(SocketAddr, usize)>,
    /// What the first of them has yet to get of the shard before that.
    lesson: Vec<Report>,
}

pub(super) async fn run(replicas: &Replicas, mut settings: Receiver<Arc<Sharing>>) {
    let envelopes = &mut Envelopes::new(replicas.id);
    loop {
        let peers = settings.borrow_and_update().peers.clone();
        let Some((peers, local)) = peers.and_then(|it| Some((it.clone(), local_address(&it)?)))
        else {
            if settings.changed().await.is_err() {
                return;
            }
            continue;
        };
        match open(local).await {
            Ok(socket) => {
                lock(&replicas.faults).port = None;
                let talk = Talk {
                    replicas,
                    envelopes,
                    socket,
                    peers,
                    own_addresses: BTreeSet::new(),
                    called: BTreeMap::new(),
                    last_use: None,
                    is_calling: false,
                    teachers_wanted: TEACHERS,
                    pupils: VecDeque::new(),
                    lesson: Vec::new(),
                };
                talk.run(&mut settings).await;
                replicas.has_peers.store(false, Relaxed);
                lock(&replicas.faults).silent_peers.clear();
            }
            Err(error) => {
                lock(&replicas.faults).port = Some(error.kind().to_string());
                sleep(CALL_INTERVAL).await;
            }
        }
    }
}

/// `None` while there is no peer to tell the address family by.
fn local_address(peers: &Peers) -> Option<SocketAddr> {
    let any = match peers.all.first()?.address {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    Some(SocketAddr::new(peers.address.unwrap_or(any), peers.port))
}

async fn open(local: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(local).await?;
    SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER)?;
    Ok(socket)
}

impl Talk<'_> {
    /// Returns when the settings ask for another socket, or for none.
    async fn run(mut self, settings: &mut Receiver<Arc<Sharing>>) {
        let mut buffer = vec![0; u16::MAX.into()];
        let mut calls = interval(CALL_INTERVAL);
        calls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut next_round = Instant::now();
        let mut has_work = true;
        self.call_all().await;
        loop {
            self.replicas.has_peers.store(self.others().next().is_some(), Relaxed);
            tokio::select! {
                Ok(()) = settings.changed() => {
                    let peers = settings.borrow_and_update().peers.clone();
                    match peers.filter(|new| local_address(new) == local_address(&self.peers)) {
                        Some(new) => self.peers = new,
                        None => return,
                    }
                    self.call_all().await;
                }
                Ok((size, from)) = self.socket.recv_from(&mut buffer) => {
                    self.receive(&mut buffer[..size], from).await;
                    has_work |= !self.pupils.is_empty();
                }
                () = self.replicas.news.notified(), if !has_work => has_work = true,
                () = sleep_until(next_round), if has_work => {
                    has_work = self.report().await;
                    has_work |= self.teach().await;
                    next_round = Instant::now() + ROUND;
                }
                _ = calls.tick() => self.watch_peers().await,
            }
        }
    }

    async fn receive(&mut self, datagram: &mut [u8], from: SocketAddr) {
        let opened = self.envelopes.open(datagram, &self.peers.key, now());
        let Some((sender, message)) = opened else { return };
        let address = |text: Option<String>| text?.parse::<IpAddr>().ok();
        if sender == self.replicas.id {
            self.own_addresses.extend(address(message.calls));
            return;
        }
        for report in &message.reports {
            self.replicas.counts.merge(report, now());
        }
        if let Some(notice) = message.notice {
            self.replicas.hear(notice);
        }
        if message.wants_all && self.pupils.iter().all(|(pupil, _)| *pupil != from) {
            self.pupils.push_back((from, 0));
        }
        if message.calls.is_some() {
            self.send(Message { answers: message.calls, ..Message::default() }, [from]).await;
        }
        if let Some(since) = address(message.answers).and_then(|peer| self.called.remove(&peer))
            && (self.teachers_wanted > 0 || since.elapsed() > CALL_INTERVAL)
        {
            self.teachers_wanted = self.teachers_wanted.saturating_sub(1);
            self.send(Message { wants_all: true, ..Message::default() }, [from]).await;
        }
    }

    /// Returns whether more is waiting.
    async fn report(&mut self) -> bool {
        let others = Vec::from_iter(self.others());
        for notice in self.replicas.outcomes.take_notices() {
            self.send(Message { notice: Some(notice), ..Message::default() }, others.clone()).await;
        }
        let mut reports = Vec::new();
        let has_more = self.replicas.counts.take_changes(now(), &mut reports);
        for some in reports.chunks(MAX_REPORTS) {
            self.send(Message { reports: some.into(), ..Message::default() }, others.clone()).await;
        }
        has_more
    }

    /// Returns whether more is waiting.
    async fn teach(&mut self) -> bool {
        for _ in 0..LESSON_DATAGRAMS_PER_ROUND {
            let Some((pupil, shard)) = self.pupils.front_mut() else { return false };
            let pupil = *pupil;
            if !self.lesson.is_empty() {
                let reports = self.lesson.split_off(self.lesson.len().saturating_sub(MAX_REPORTS));
                self.send(Message { reports, ..Message::default() }, [pupil]).await;
            } else if *shard < SHARDS {
                self.lesson = self.replicas.counts.all_of(*shard);
                *shard += 1;
            } else {
                self.pupils.pop_front();
            }
        }
        true
    }

    async fn watch_peers(&mut self) {
        if self.replicas.is_in_use.swap(false, Relaxed) {
            self.last_use = Some(Instant::now());
        }
        let is_in_use = self.last_use.is_some_and(|at| at.elapsed() < CALLING_TIME);
        let listed = BTreeSet::from_iter(self.others().map(|peer| peer.ip()));
        self.called.retain(|peer, _| listed.contains(peer));
        let is_silent = |peer| self.called.get(peer).is_some_and(|since| since.elapsed() > SILENCE);
        let ready = self.peers.all.iter().filter(|peer| peer.is_ready).map(|peer| &peer.address);
        // One that has owed its answer since a quiet time is first called again.
        let was_calling = is_in_use && self.is_calling;
        lock(&self.replicas.faults).silent_peers =
            ready.filter(|&peer| was_calling && is_silent(peer)).copied().collect();
        self.is_calling = is_in_use;
        if is_in_use {
            self.call_all().await;
        }
    }

    async fn call_all(&mut self) {
        for peer in Vec::from_iter(self.others()) {
            self.called.entry(peer.ip()).or_insert_with(Instant::now);
            let call = Message { calls: Some(peer.ip().to_string()), ..Message::default() };
            self.send(call, [peer]).await;
        }
    }

    fn others(&self) -> impl Iterator<Item = SocketAddr> {
        let addresses = self.peers.all.iter().map(|peer| peer.address);
        let others = addresses.filter(|address| !self.own_addresses.contains(address));
        others.map(|address| SocketAddr::new(address, self.peers.port))
    }

    async fn send(&mut self, message: Message, receivers: impl IntoIterator<Item = SocketAddr>) {
        let Some(datagram) = self.envelopes.seal(message, &self.peers.key, now()) else { return };
        for receiver in receivers {
            // A peer that cannot be reached shows by its silence.
            let _ = self.socket.send_to(&datagram, receiver).await;
        }
    }
}
