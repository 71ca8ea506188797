//! What all replicas do as one: they count requests, and redeem a token once.
//!
//! Requests read and write the state here. A thread of its own keeps that in step with the peers.

mod counts;
mod message;
mod outcomes;
mod peers;
mod store;

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest::{Context, SHA256};
use narthex_model::{GlobalLimit, Sharing, SharingFaults};
use tokio::sync::{Notify, watch};

use self::counts::{CountKey, Counts};
use self::outcomes::Outcomes;
use self::store::StoreLink;
use crate::io::{lock, spawn_thread};

pub(crate) struct Replicas {
    /// Of this process, which no other has had or will have.
    id: u128,
    counts: Counts,
    outcomes: Outcomes,
    store: StoreLink,
    /// There is something to tell the peers.
    news: Notify,
    /// A request has met a limit since this was last cleared.
    is_in_use: AtomicBool,
    has_peers: AtomicBool,
    faults: Mutex<SharingFaults>,
    settings: watch::Sender<Arc<Sharing>>,
}

impl Replicas {
    pub(crate) fn new() -> Self {
        let id = rand::random();
        Self {
            id,
            counts: Counts::new(id as u64),
            outcomes: Outcomes::new(),
            store: StoreLink::new(),
            news: Notify::new(),
            is_in_use: AtomicBool::new(false),
            has_peers: AtomicBool::new(false),
            faults: Mutex::default(),
            settings: watch::Sender::default(),
        }
    }

    /// The thread starts when there is first someone to share with.
    pub(crate) fn follow(self: &Arc<Self>, sharing: &Arc<Sharing>) -> io::Result<()> {
        if *self.settings.borrow() == *sharing {
            return Ok(());
        }
        if self.settings.is_closed() {
            let replicas = self.clone();
            let settings = self.settings.subscribe();
            spawn_thread("replicas", async move || {
                tokio::join!(
                    peers::run(&replicas, settings.clone()),
                    store::run(&replicas, settings)
                );
            })?;
        }
        self.settings.send_replace(sharing.clone());
        Ok(())
    }

    /// Counts a request if the limit has room for it. It waits for no peer, and briefly for a store.
    pub(crate) async fn admit(&self, limit: &GlobalLimit, key: &[u8]) -> bool {
        let window = limit.window.as_secs().try_into().unwrap_or(u32::MAX).max(1);
        let hash = digest_of(&[limit.zone.as_bytes(), key]);
        let key =
            CountKey { hash: hash.first_chunk().map_or(0, |it| u64::from_be_bytes(*it)), window };
        self.is_in_use.store(true, Relaxed);
        let mut most = limit.count;
        if let Some(connection) = self.store.connection() {
            // What is known here is never more than the truth, so a flood need not reach the store.
            if !self.counts.has_room(key, most, now()) {
                return false;
            }
            match self.store.admit(connection, key, most).await {
                Some(false) => return false,
                // It is counted here too, for the day when the store fails.
                Some(true) => most = u32::MAX,
                None => {}
            }
        }
        let is_admitted = self.counts.admit(key, most, now());
        if is_admitted {
            self.news.notify_one();
        }
        is_admitted
    }

    /// Forgets what has expired, and tells what is amiss.
    pub(crate) fn observe(&self) -> SharingFaults {
        self.counts.sweep(now());
        self.outcomes.sweep();
        lock(&self.faults).clone()
    }
}

/// Windows go by the wall clock, which is the only one that replicas have in common.
fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// It is the same on every replica, and tells nothing of a secret among the parts.
fn digest_of(parts: &[&[u8]]) -> Vec<u8> {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    context.finish().as_ref().into()
}
