use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Instant;

use foldhash::HashMap;
use narthex_model::PoolLimits;

use super::link::{Link, Target};

/// One worker's idle connections to pods.
#[derive(Default)]
pub(crate) struct Pool {
    /// The most recently used is last.
    idle: RefCell<HashMap<Target, VecDeque<Idle>>>,
    count: Cell<usize>,
}

struct Idle {
    link: Box<Link>,
    until: Instant,
}

impl Pool {
    /// The most recently used, which is the least likely to have been closed.
    pub(super) fn take(&self, target: &Target, now: Instant) -> Option<Box<Link>> {
        let mut idle = self.idle.borrow_mut();
        let links = idle.get_mut(target)?;
        loop {
            let Idle { mut link, until } = links.pop_back()?;
            self.count.update(|count| count - 1);
            if now < until && link.is_reusable() {
                return Some(link);
            }
        }
    }

    pub(super) fn put(&self, mut link: Box<Link>, limits: &PoolLimits) {
        let now = Instant::now();
        let is_spent = link.requests >= limits.max_requests || now - link.opened >= limits.max_age;
        if is_spent || !link.is_reusable() {
            return;
        }
        let mut idle = self.idle.borrow_mut();
        idle.entry(link.target.clone())
            .or_default()
            .push_back(Idle { link, until: now + limits.idle_timeout });
        self.count.update(|count| count + 1);
        // More than one goes if the limit has just been lowered.
        for _ in limits.max_idle..self.count.get() {
            let queues = idle.values_mut().filter(|links| !links.is_empty());
            let oldest = queues.min_by_key(|links| links.front().map(|idle| idle.until));
            oldest.and_then(VecDeque::pop_front);
            self.count.update(|count| count - 1);
        }
    }

    pub(crate) fn clear(&self) {
        self.idle.borrow_mut().clear();
        self.count.set(0);
    }

    /// Drops what has been idle too long, or was closed by its pod.
    pub(crate) fn sweep(&self) {
        let now = Instant::now();
        let mut idle = self.idle.borrow_mut();
        idle.retain(|_, links| {
            links.retain_mut(|idle| now < idle.until && idle.link.is_reusable());
            !links.is_empty()
        });
        self.count.set(idle.values().map(VecDeque::len).sum());
    }
}
