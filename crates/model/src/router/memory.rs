use std::cell::{Cell, Ref, RefCell};
use std::sync::Arc;

use crate::Pattern;
use crate::pattern::Captures;

/// No stored value and no rewritten URI is longer, so a value that is doubled again and again ends
/// in an error and not in all of the memory.
pub(crate) const MAX_VALUE: usize = 64 << 10;

/// What a request's steps have noted. Reading a [`super::Lookup`] can add to it.
#[derive(Default)]
pub(crate) struct Memory {
    pub(super) captures: RefCell<Captures>,
    slots: RefCell<Vec<(Arc<str>, Vec<u8>)>>,
    /// A value was too long, or a pattern gave up, so some variable is wrong.
    pub(crate) is_spoilt: Cell<bool>,
}

impl Memory {
    /// For a request that this one makes, which shares its variables but not its groups.
    pub(super) fn fork(&self) -> Self {
        Self { slots: self.slots.clone(), ..Self::default() }
    }

    pub(super) fn join(&mut self, forked: Self) {
        self.slots = forked.slots;
    }

    pub(super) fn slot(&self, name: &str) -> Option<Ref<'_, Vec<u8>>> {
        let slots = self.slots.borrow();
        Ref::filter_map(slots, |slots| Some(&slots.iter().find(|(own, _)| **own == *name)?.1)).ok()
    }

    pub(crate) fn store(&self, name: &Arc<str>, mut value: Vec<u8>) {
        if value.len() > MAX_VALUE {
            self.is_spoilt.set(true);
            value = Vec::new();
        }
        let mut slots = self.slots.borrow_mut();
        match slots.iter_mut().find(|(own, _)| own == name) {
            Some((_, old)) => *old = value,
            None => slots.push((name.clone(), value)),
        }
    }

    /// Notes the groups of a match, the named ones in slots too.
    pub(crate) fn capture(&self, pattern: &Pattern, captures: Captures) {
        for (name, value) in
            pattern.names().iter().filter_map(|(at, name)| Some((name, captures.get(*at)?)))
        {
            self.store(name, value.clone());
        }
        self.captures.replace(captures);
    }
}
