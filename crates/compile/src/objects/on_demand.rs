use std::collections::BTreeMap;

use narthex_model::ObjectName;

use super::kinds::Rows;
use super::{FetchRequest, Kind};
use crate::incremental::{Input, Reads, Table, TableId};

/// Objects that are known by name, and fetched only when something reads them. A cluster's
/// Secrets and ConfigMaps are many and large, and few of them concern an Ingress.
pub(crate) struct OnDemand<T> {
    kind: Kind,
    table: Table<Content<T>>,
    /// The newest version of each that is known to exist.
    versions: BTreeMap<ObjectName, String>,
    /// Content that stays in use until its newer version has been fetched.
    outdated: BTreeMap<ObjectName, FetchRequest>,
}

#[derive(PartialEq)]
enum Content<T> {
    Unfetched,
    Fetched(T),
}

impl<T: PartialEq> OnDemand<T> {
    /// Only the resolver of references calls this.
    /// If the content has yet to be fetched, the unit is built again once it is there.
    pub(crate) fn get_unchecked(&self, name: &ObjectName, reads: &Reads) -> Option<&T> {
        match self.table.get(name, reads)? {
            Content::Fetched(content) => Some(content),
            Content::Unfetched => {
                reads.awaited.borrow_mut().push((self.kind.table_id(), name.clone()));
                None
            }
        }
    }

    /// The names that could have been meant for one that was not found. There are none if it only
    /// has yet to be fetched, or a start would compare every name with every other.
    pub(crate) fn names_beside(
        &self,
        name: &ObjectName,
        reads: &Reads,
    ) -> impl Iterator<Item = &str> {
        let is_absent = !self.table.contains(name);
        let names =
            if is_absent { Some(self.table.names_in(name.namespace(), reads)) } else { None };
        names.into_iter().flatten()
    }

    pub(super) fn content(&self, name: &ObjectName) -> Option<&T> {
        match self.table.untracked().get(name)? {
            Content::Fetched(content) => Some(content),
            Content::Unfetched => None,
        }
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = &T> {
        self.table.untracked().values().filter_map(|content| match content {
            Content::Fetched(content) => Some(content),
            Content::Unfetched => None,
        })
    }

    pub(super) fn outdated(&self) -> impl Iterator<Item = &FetchRequest> {
        self.outdated.values()
    }

    /// Notes that an object exists in this version.
    pub(super) fn notice(
        &mut self,
        name: &ObjectName,
        version: String,
        is_read: impl Fn(Input) -> bool,
        changed: &mut Vec<Input>,
    ) {
        if self.versions.get(name) == Some(&version) {
            return;
        }
        self.versions.insert(name.clone(), version);
        if self.content(name).is_some() && is_read(self.table.row(name)) {
            self.outdated.extend(self.request(name).map(|wanted| (name.clone(), wanted)));
        } else {
            self.outdated.remove(name);
            self.table.set(name, Some(Content::Unfetched), changed);
            // Whoever awaits the old version must ask for this one.
            changed.push(self.table.row(name));
        }
    }

    /// Whether a fetch is still of use. One that was overtaken by a change may be out of date.
    pub(super) fn still_wants(&self, wanted: &FetchRequest) -> bool {
        self.versions.get(&wanted.name) == Some(&wanted.version)
    }

    /// The request for a row that a unit awaits, if the row is one of this table's.
    pub(super) fn awaited(&self, table: TableId, name: &ObjectName) -> Option<FetchRequest> {
        if table == self.kind.table_id() { self.request(name) } else { None }
    }

    fn request(&self, name: &ObjectName) -> Option<FetchRequest> {
        Some(FetchRequest {
            kind: self.kind,
            name: name.clone(),
            version: self.versions.get(name)?.clone(),
        })
    }
}

impl<T: PartialEq> Rows for OnDemand<T> {
    type Row = T;
    const IS_FETCHED_ON_DEMAND: bool = true;

    fn empty(kind: Kind) -> Self {
        Self {
            kind,
            table: Table::empty(kind),
            versions: BTreeMap::new(),
            outdated: BTreeMap::new(),
        }
    }

    fn names(&self) -> Vec<ObjectName> {
        self.table.names()
    }

    fn contains(&self, name: &ObjectName) -> bool {
        self.table.contains(name)
    }

    fn replace(&mut self, name: &ObjectName, content: Option<T>, changed: &mut Vec<Input>) {
        if content.is_none() {
            self.versions.remove(name);
        }
        self.outdated.remove(name);
        self.table.set(name, content.map(Content::Fetched), changed);
    }
}
