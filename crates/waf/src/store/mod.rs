//! The variables of one transaction.

mod texts;

use foldhash::HashMap;

pub(crate) use self::texts::{TextId, Texts};
use crate::rule::Variable;

/// A request may have this many arguments, parts and attributes, with names of this size in all.
const MAX_FIELDS: usize = 100_000;
const MAX_NAMES: usize = 16 << 20;

pub(crate) struct Store {
    pub(crate) texts: Texts,
    entries: [Vec<Entry>; Variable::ALL.len()],
    /// Where in `TX` each name is. Those are in lower case.
    tx_index: HashMap<Box<[u8]>, usize>,
    fields: usize,
    names_size: usize,
    pub(crate) arguments_size: usize,
}

/// A variable that is no collection has one of these, with an empty name.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) name: TextId,
    pub(crate) value: TextId,
}

impl Store {
    pub(crate) fn new() -> Self {
        Self {
            texts: Texts::new(),
            entries: [const { Vec::new() }; Variable::ALL.len()],
            tx_index: HashMap::default(),
            fields: 0,
            names_size: 0,
            arguments_size: 0,
        }
    }

    #[inline]
    pub(crate) fn entries(&self, variable: Variable) -> &[Entry] {
        &self.entries[variable as usize]
    }

    pub(crate) fn entries_mut(&mut self, variable: Variable) -> &mut Vec<Entry> {
        &mut self.entries[variable as usize]
    }

    /// The value of a variable that is no collection, or nothing.
    pub(crate) fn get(&self, variable: Variable) -> &[u8] {
        self.entries(variable).first().map_or(&[], |entry| self.texts.get(entry.value))
    }

    /// The values of this name in a collection.
    pub(crate) fn named(&self, variable: Variable, name: &str) -> impl Iterator<Item = &[u8]> {
        let pairs = self.pairs(variable);
        pairs.filter(|(own, _)| own.eq_ignore_ascii_case(name.as_bytes())).map(|(_, value)| value)
    }

    pub(crate) fn pairs(&self, variable: Variable) -> impl Iterator<Item = (&[u8], &[u8])> {
        let entries = self.entries(variable).iter();
        entries.map(|entry| (self.texts.get(entry.name), self.texts.get(entry.value)))
    }

    pub(crate) fn set(&mut self, variable: Variable, value: impl AsRef<[u8]>) {
        let value = self.texts.add(value.as_ref());
        self.set_text(variable, value);
    }

    pub(crate) fn set_number(&mut self, variable: Variable, number: impl itoa::Integer) {
        let value = self.texts.add_number(number);
        self.set_text(variable, value);
    }

    pub(crate) fn set_text(&mut self, variable: Variable, value: TextId) {
        let entries = self.entries_mut(variable);
        entries.clear();
        entries.push(Entry { name: TextId::EMPTY, value });
    }

    pub(crate) fn add(&mut self, variable: Variable, name: &[u8], value: &[u8]) -> Entry {
        let entry = Entry { name: self.texts.add(name), value: self.texts.add(value) };
        self.entries_mut(variable).push(entry);
        entry
    }

    /// Adds what a client can send any number of.
    pub(crate) fn add_field(
        &mut self,
        variable: Variable,
        name: &[u8],
        value: &[u8],
    ) -> Result<Entry, String> {
        self.fields += 1;
        self.names_size += name.len();
        if self.fields > MAX_FIELDS {
            return Err(format!("it has more than {MAX_FIELDS} fields"));
        }
        if self.names_size > MAX_NAMES {
            return Err(format!("the names of its fields take more than {} MiB", MAX_NAMES >> 20));
        }
        Ok(self.add(variable, name, value))
    }

    /// `source` is `ARGS_GET` or `ARGS_POST`.
    pub(crate) fn add_argument(
        &mut self,
        source: Variable,
        name: &[u8],
        value: &[u8],
    ) -> Result<(), String> {
        let entry = self.add_field(source, name, value)?;
        self.entries_mut(Variable::Args).push(entry);
        self.arguments_size += name.len() + value.len();
        Ok(())
    }

    #[inline]
    pub(crate) fn tx(&self, name: &[u8]) -> Option<Entry> {
        self.entries(Variable::Tx).get(*self.tx_index.get(name)?).copied()
    }

    pub(crate) fn set_tx(&mut self, name: &[u8], value: TextId) {
        let entries = &mut self.entries[Variable::Tx as usize];
        if let Some(at) = self.tx_index.get(name) {
            entries[*at].value = value;
            return;
        }
        if entries.is_empty() {
            // The Core Rule Set has about this many.
            entries.reserve(100);
            self.tx_index.reserve(100);
        }
        self.tx_index.insert(name.into(), entries.len());
        entries.push(Entry { name: self.texts.add(name), value });
    }

    pub(crate) fn remove_tx(&mut self, name: &[u8]) {
        let Some(at) = self.tx_index.remove(name) else { return };
        let entries = &mut self.entries[Variable::Tx as usize];
        entries.swap_remove(at);
        if let Some(moved) = entries.get(at) {
            self.tx_index.insert(self.texts.get(moved.name).into(), at);
        }
    }
}
