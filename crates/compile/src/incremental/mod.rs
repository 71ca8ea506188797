//! Rebuilds what a change affects, and nothing else.
//!
//! Objects live in [`Table`]s, which note every lookup in a unit's [`Reads`], whether it finds
//! anything or not. The [`Graph`] remembers those reads and schedules a unit when one goes out of
//! date. So there is no list of what depends on what for anyone to keep.

mod graph;
mod table;

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};

use narthex_model::{FieldPath, ObjectName};

pub(crate) use self::graph::Graph;
pub(crate) use self::table::{Table, TableId};

/// Stands for something that can be read. Were two to collide, it would cost one needless rebuild.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Input(u64);

/// What one unit looked at.
#[derive(Default)]
pub(crate) struct Reads {
    inputs: RefCell<Vec<Input>>,
    /// Objects that exist but whose content has not been fetched. The unit's result is void.
    pub(crate) awaited: RefCell<Vec<(TableId, ObjectName)>>,
}

impl Input {
    pub(crate) fn of(key: impl Hash) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(key))
    }

    /// The ID of the route at `field` of an object with this fingerprint.
    pub(crate) fn route_id(self, field: &FieldPath) -> u64 {
        Self::of((self.0, field)).0.max(1)
    }

    pub(crate) fn short(self) -> u32 {
        self.0 as u32
    }
}

impl Reads {
    pub(crate) fn is_awaiting(&self) -> bool {
        !self.awaited.borrow().is_empty()
    }

    pub(crate) fn note(&self, input: Input) {
        self.inputs.borrow_mut().push(input);
    }
}
