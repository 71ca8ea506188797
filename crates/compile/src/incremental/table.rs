use std::collections::BTreeMap;

use narthex_model::ObjectName;

use super::{Input, Reads};

/// Tells one table from the others.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) struct TableId(pub(crate) u8);

/// The objects of one kind.
pub(crate) struct Table<T> {
    id: TableId,
    rows: BTreeMap<ObjectName, T>,
}

impl<T: PartialEq> Table<T> {
    pub(crate) fn new(id: TableId) -> Self {
        Self { id, rows: BTreeMap::new() }
    }

    pub(crate) fn get(&self, name: &ObjectName, reads: &Reads) -> Option<&T> {
        reads.note(self.row(name));
        self.rows.get(name)
    }

    /// For the unit of this very row, which is scheduled when the row appears. Reading a row that is
    /// gone would keep that unit for ever.
    pub(crate) fn get_existing(&self, name: &ObjectName, reads: &Reads) -> Option<&T> {
        if self.rows.contains_key(name) { self.get(name, reads) } else { None }
    }

    /// Reads every row of one namespace.
    pub(crate) fn rows_in(
        &self,
        namespace: &str,
        reads: &Reads,
    ) -> impl Iterator<Item = (&ObjectName, &T)> {
        reads.note(self.contents(namespace));
        let rows = self.rows.range(ObjectName::new(namespace, "")..);
        rows.take_while(move |(name, _)| name.namespace() == namespace)
    }

    /// Reads which names there are, and not what they hold.
    pub(crate) fn names_in(&self, namespace: &str, reads: &Reads) -> impl Iterator<Item = &str> {
        reads.note(self.listing(namespace));
        let names = self.rows.range(ObjectName::new(namespace, "")..).map(|(name, _)| name);
        names.take_while(move |name| name.namespace() == namespace).map(ObjectName::name)
    }

    /// Reads every row.
    pub(crate) fn all(&self, reads: &Reads) -> impl Iterator<Item = (&ObjectName, &T)> {
        reads.note(self.whole());
        self.rows.iter()
    }

    /// For bookkeeping outside any unit.
    pub(crate) fn untracked(&self) -> &BTreeMap<ObjectName, T> {
        &self.rows
    }

    /// Puts or removes a row, and adds what that makes out of date to `changed`.
    pub(crate) fn set(&mut self, name: &ObjectName, row: Option<T>, changed: &mut Vec<Input>) {
        let old = self.rows.get(name);
        if old == row.as_ref() {
            return;
        }
        if old.is_some() != row.is_some() {
            changed.push(self.listing(name.namespace()));
        }
        changed.extend([self.row(name), self.contents(name.namespace()), self.whole()]);
        match row {
            Some(row) => self.rows.insert(name.clone(), row),
            None => self.rows.remove(name),
        };
    }

    pub(crate) fn row(&self, name: &ObjectName) -> Input {
        Input::of((self.id, "row", name))
    }

    fn whole(&self) -> Input {
        Input::of((self.id, "whole"))
    }

    fn contents(&self, namespace: &str) -> Input {
        Input::of((self.id, "contents", namespace))
    }

    fn listing(&self, namespace: &str) -> Input {
        Input::of((self.id, "listing", namespace))
    }
}
