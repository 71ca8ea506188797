//! What is remembered of each unit between builds.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use narthex_model::{Diagnosis, ObjectName};

use crate::compiled::DiagnosisSource;
use crate::incremental::{Graph, Reads, TableId};

pub(super) struct Units<U> {
    pub(super) graph: Graph<U>,
    /// Units that keep their last result until these objects have been fetched.
    waiting: BTreeMap<U, Vec<(TableId, ObjectName)>>,
    diagnoses: imbl::HashMap<U, Arc<[Diagnosis]>>,
}

impl<U: Ord + Hash + Clone + Send + Sync + 'static> Units<U> {
    pub(super) fn new() -> Self {
        Self { graph: Graph::new(), waiting: BTreeMap::new(), diagnoses: imbl::HashMap::new() }
    }

    /// Notes what a unit has read and found. Returns whether its result is to be installed, which
    /// it is not while the unit awaits a fetch.
    pub(super) fn record(&mut self, unit: &U, reads: &Reads, diagnoses: Vec<Diagnosis>) -> bool {
        self.graph.record(unit, reads);
        let awaited = reads.awaited.take();
        if !awaited.is_empty() {
            self.waiting.insert(unit.clone(), awaited);
            return false;
        }
        self.waiting.remove(unit);
        if diagnoses.is_empty() {
            self.diagnoses.remove(unit);
        } else {
            self.diagnoses.insert(unit.clone(), diagnoses.into());
        }
        true
    }

    pub(super) fn awaited(&self) -> impl Iterator<Item = &(TableId, ObjectName)> {
        self.waiting.values().flatten()
    }

    pub(super) fn diagnoses(&self) -> Arc<dyn DiagnosisSource> {
        Arc::new(self.diagnoses.clone())
    }
}

impl<U: Send + Sync> DiagnosisSource for imbl::HashMap<U, Arc<[Diagnosis]>> {
    fn all(&self) -> Box<dyn Iterator<Item = &Diagnosis> + '_> {
        Box::new(self.values().flat_map(|diagnoses| diagnoses.iter()))
    }
}
