use std::cell::RefCell;
use std::rc::Rc;

use narthex_model::Snapshot;

/// One worker's copy of the newest snapshot. Nothing that waits for long may hold what it gives.
#[derive(Clone)]
pub(crate) struct CurrentSnapshot(Rc<RefCell<Rc<Snapshot>>>);

impl CurrentSnapshot {
    pub(crate) fn new(snapshot: Snapshot) -> Self {
        Self(Rc::new(RefCell::new(Rc::new(snapshot))))
    }

    pub(crate) fn get(&self) -> Rc<Snapshot> {
        self.0.borrow().clone()
    }

    pub(crate) fn set(&self, snapshot: Rc<Snapshot>) {
        self.0.replace(snapshot);
    }
}
