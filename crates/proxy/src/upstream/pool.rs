use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use foldhash::HashMap;
use narthex_model::{PoolLimits, Protocol};
use tokio::time::Instant;

use super::connection::{Channel, PoolKey, UpstreamConnection};
use super::multiplexed::Multiplexed;

/// One worker's connections to pods that can take another request.
#[derive(Default)]
pub(crate) struct Pool {
    /// The most recently used is last.
    idle: RefCell<HashMap<PoolKey, VecDeque<Idle>>>,
    count: Cell<usize>,
    pub(super) multiplexed: Multiplexed,
}

struct Idle {
    connection: Box<UpstreamConnection>,
    until: Instant,
}

impl Pool {
    /// The most recently used, which is the least likely to have been closed.
    pub(super) fn take(&self, target: &PoolKey, now: Instant) -> Option<Box<UpstreamConnection>> {
        if target.protocol == Protocol::Http2 {
            let slot = self.multiplexed.take(target, now)?;
            return Some(UpstreamConnection::new(target.clone(), Channel::Http2(slot), now).into());
        }
        let mut idle = self.idle.borrow_mut();
        let connections = idle.get_mut(target)?;
        loop {
            let Idle { connection, until } = connections.pop_back()?;
            self.count.update(|count| count - 1);
            if now < until && connection.is_reusable() {
                return Some(connection);
            }
        }
    }

    pub(super) fn put(&self, connection: Box<UpstreamConnection>, limits: &PoolLimits) {
        let now = Instant::now();
        if let Channel::Http2(slot) = connection.channel {
            return slot.finish(limits, now);
        }
        let is_spent =
            connection.requests >= limits.max_requests || now - connection.opened >= limits.max_age;
        if is_spent || !connection.is_reusable() {
            return;
        }
        let mut idle = self.idle.borrow_mut();
        idle.entry(connection.target.clone())
            .or_default()
            .push_back(Idle { connection, until: now + limits.idle_timeout });
        self.count.update(|count| count + 1);
        // More than one goes if the limit has just been lowered.
        for _ in limits.max_idle..self.count.get() {
            let queues = idle.values_mut().filter(|connections| !connections.is_empty());
            let oldest =
                queues.min_by_key(|connections| connections.front().map(|idle| idle.until));
            if let Some(oldest) = oldest {
                oldest.pop_front();
            }
            self.count.update(|count| count - 1);
        }
    }

    pub(crate) fn clear(&self) {
        self.idle.borrow_mut().clear();
        self.count.set(0);
        self.multiplexed.close_idle();
    }

    /// Drops what has been idle too long, or was closed by its pod.
    pub(crate) fn sweep(&self) {
        let now = Instant::now();
        let mut idle = self.idle.borrow_mut();
        idle.retain(|_, connections| {
            connections.retain(|idle| now < idle.until && idle.connection.is_reusable());
            !connections.is_empty()
        });
        self.multiplexed.sweep(now);
        self.count.set(idle.values().map(VecDeque::len).sum());
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::{AsyncWriteExt, DuplexStream, duplex};
    use tokio::time::advance;

    use super::*;
    use crate::io::Wire;
    use crate::upstream::Security;

    const SECOND: Duration = Duration::from_secs(1);
    const LIMITS: PoolLimits = PoolLimits {
        max_idle: 2,
        idle_timeout: Duration::from_secs(60),
        max_requests: 10,
        max_age: Duration::from_secs(3600),
    };

    fn key(port: u16) -> PoolKey {
        PoolKey {
            address: ([10, 0, 0, 1], port).into(),
            protocol: Protocol::Http1,
            security: Security::None,
        }
    }

    /// A connection, and the pod's end of it.
    async fn connect(port: u16) -> (Box<UpstreamConnection>, DuplexStream) {
        let (socket, pod) = duplex(64);
        (UpstreamConnection::start(Wire::new(socket), key(port)).await.unwrap().into(), pod)
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_is_kept_until_it_has_idled_too_long() {
        let pool = Pool::default();
        let (connection, _pod) = connect(1).await;
        pool.put(connection, &LIMITS);
        advance(LIMITS.idle_timeout - SECOND).await;
        assert!(pool.take(&key(2), Instant::now()).is_none());
        pool.put(pool.take(&key(1), Instant::now()).unwrap(), &LIMITS);
        advance(LIMITS.idle_timeout).await;
        pool.sweep();
        assert_eq!(pool.count.get(), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn one_that_is_old_or_spent_is_not_kept() {
        let pool = Pool::default();
        let (old, _pod) = connect(1).await;
        advance(LIMITS.max_age).await;
        let (mut spent, _pod) = connect(1).await;
        spent.requests = LIMITS.max_requests;
        pool.put(old, &LIMITS);
        pool.put(spent, &LIMITS);
        assert_eq!(pool.count.get(), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn the_longest_idle_makes_room_and_one_that_its_pod_spoke_on_is_dropped() {
        let pool = Pool::default();
        let mut pods = Vec::new();
        for port in 1..=3 {
            let (connection, pod) = connect(port).await;
            pool.put(connection, &LIMITS);
            pods.push(pod);
            advance(SECOND).await;
        }
        pods[1].write_all(b"HTTP/1.1 408").await.unwrap();
        let is_kept = |port| pool.take(&key(port), Instant::now()).is_some();
        assert_eq!([1, 2, 3].map(is_kept), [false, false, true]);
    }
}
