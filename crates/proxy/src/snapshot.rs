use std::cell::{Cell, RefCell};
use std::rc::Rc;

use narthex_model::Snapshot;

/// One worker's copy of the newest snapshot. Nothing that waits for long may hold what it gives.
#[derive(Clone)]
pub(crate) struct CurrentSnapshot(Rc<Current>);

struct Current {
    snapshot: RefCell<Rc<Snapshot>>,
    version: Cell<u64>,
}

impl CurrentSnapshot {
    pub(crate) fn new(snapshot: Snapshot) -> Self {
        Self(Rc::new(Current { snapshot: RefCell::new(Rc::new(snapshot)), version: Cell::new(0) }))
    }

    pub(crate) fn get(&self) -> Rc<Snapshot> {
        self.0.snapshot.borrow().clone()
    }

    /// What was read of a snapshot holds for as long as this stays the same.
    pub(crate) fn version(&self) -> u64 {
        self.0.version.get()
    }

    pub(crate) fn set(&self, snapshot: Rc<Snapshot>) {
        self.0.snapshot.replace(snapshot);
        self.0.version.update(|version| version + 1);
    }
}
