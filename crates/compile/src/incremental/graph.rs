use std::collections::{BTreeMap, BTreeSet};

use super::{Input, Reads};

/// Who read what. Units are built in their own order, so one may schedule only later ones.
pub(crate) struct Graph<Unit> {
    /// `None` sorts first, which gives each input's readers a lower bound.
    readers: BTreeSet<(Input, Option<Unit>)>,
    inputs: BTreeMap<Unit, Box<[Input]>>,
    scheduled: BTreeSet<Unit>,
}

impl<Unit: Ord + Clone> Graph<Unit> {
    pub(crate) fn new() -> Self {
        Self { readers: BTreeSet::new(), inputs: BTreeMap::new(), scheduled: BTreeSet::new() }
    }

    pub(crate) fn schedule(&mut self, unit: Unit) {
        self.scheduled.insert(unit);
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.scheduled.is_empty()
    }

    /// Takes the first unit that is out of date, if that is due.
    pub(crate) fn next_if(&mut self, is_due: impl Fn(&Unit) -> bool) -> Option<Unit> {
        if is_due(self.scheduled.first()?) { self.scheduled.pop_first() } else { None }
    }

    pub(crate) fn invalidate(&mut self, input: Input) {
        self.scheduled.extend(readers_of(&self.readers, input).cloned());
    }

    pub(crate) fn is_read(&self, input: Input) -> bool {
        readers_of(&self.readers, input).next().is_some()
    }

    /// Replaces what the unit is known to read.
    pub(crate) fn record(&mut self, unit: &Unit, reads: &Reads) {
        for input in self.inputs.remove(unit).unwrap_or_default() {
            self.readers.remove(&(input, Some(unit.clone())));
        }
        let mut inputs = reads.inputs.take();
        inputs.retain(|&input| self.readers.insert((input, Some(unit.clone()))));
        if !inputs.is_empty() {
            self.inputs.insert(unit.clone(), inputs.into());
        }
    }
}

fn readers_of<Unit: Ord>(
    readers: &BTreeSet<(Input, Option<Unit>)>,
    input: Input,
) -> impl Iterator<Item = &Unit> {
    let from_here = readers.range((input, None)..);
    from_here.take_while(move |(read, _)| *read == input).filter_map(|(_, unit)| unit.as_ref())
}
