use std::cell::{Cell, RefCell};
use std::rc::Rc;

use narthex_model::Snapshot;
use tokio::sync::watch;

/// One worker's copy of the newest snapshot. Nothing that waits for long may hold what it gives.
#[derive(Clone)]
pub(crate) struct CurrentSnapshot(Rc<Current>);

struct Current {
    snapshot: RefCell<Rc<Snapshot>>,
    version: Cell<u64>,
    news: RefCell<watch::Receiver<Snapshot>>,
}

impl CurrentSnapshot {
    pub(crate) fn new(mut news: watch::Receiver<Snapshot>) -> Self {
        let snapshot = RefCell::new(Rc::new(news.borrow_and_update().clone()));
        Self(Rc::new(Current { snapshot, version: Cell::new(0), news: RefCell::new(news) }))
    }

    pub(crate) fn get(&self) -> Rc<Snapshot> {
        self.0.snapshot.borrow().clone()
    }

    /// For what cannot hold a worker's own copy.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Snapshot> {
        self.0.news.borrow().clone()
    }

    /// What was read of a snapshot holds for as long as this stays the same.
    pub(crate) fn version(&self) -> u64 {
        self.0.version.get()
    }

    /// Takes up the newest snapshot, if there is a newer one.
    pub(crate) fn catch_up(&self) {
        let mut news = self.0.news.borrow_mut();
        if news.has_changed().unwrap_or(false) {
            let newest = Rc::new(news.borrow_and_update().clone());
            self.0.snapshot.replace(newest);
            self.0.version.update(|version| version + 1);
        }
    }
}
