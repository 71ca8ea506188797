//! Turns text into the values of keys, and notes what cannot be used.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use narthex_model::{FieldPath, Reason};

use super::wording::Standard;
use super::{
    Entry, Invalid, Key, Names, Pairs, Record, Source, Support, Table, Value, Wording, wildcard,
};
use crate::report::{Acceptance, Finding};

const SKIPPED: &str = "it is skipped";

/// Findings, each with its field.
pub(crate) type Notes = RefCell<Vec<(FieldPath, Finding)>>;

/// Reads keys from the first source that has them, and notes what is wrong with the values.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    sources: Vec<Rc<Source>>,
    notes: &'a Notes,
    wording: &'a dyn Wording,
    /// What follows when a value that guards traffic cannot be used.
    refusal: &'static str,
    refuses: Rc<Cell<bool>>,
    /// No default stands in for an invalid value.
    pub(crate) is_strict: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(sources: Vec<Rc<Source>>, notes: &'a Notes, refusal: &'static str) -> Self {
        Self {
            sources,
            notes,
            wording: &Standard,
            refusal,
            refuses: Rc::default(),
            is_strict: false,
        }
    }

    pub(crate) fn worded(self, wording: &'a dyn Wording) -> Self {
        Self { wording, ..self }
    }

    /// The value, or else the default.
    pub(crate) fn get<T: Value>(&self, key: &Key<T>) -> Option<T> {
        match self.given(key) {
            None if !key.0.default.is_empty() => T::parse(key.0.default).ok(),
            given => given,
        }
    }

    pub(crate) fn given<T: Value>(&self, key: &Key<T>) -> Option<T> {
        self.named(key, "")
    }

    pub(crate) fn is_on(&self, key: &Key<bool>) -> bool {
        self.get(key) == Some(true)
    }

    /// The value of the name that has `part` in place of the key's star.
    pub(crate) fn named<T: Value>(&self, key: &Key<T>, part: &str) -> Option<T> {
        let name = key.0.name.replace('*', part);
        self.parse(key, self.source_of(&name)?, &name)
    }

    /// Whether a value is given, valid or not.
    pub(crate) fn has<T>(&self, key: &Key<T>, part: &str) -> bool {
        self.text(&key.0.name.replace('*', part)).is_some()
    }

    /// What the key's star stands for in each name that is given.
    pub(crate) fn parts<T>(&self, key: &Key<T>) -> Vec<&str> {
        let names = self.sources.iter().flat_map(|source| source.entries.keys());
        names.filter_map(|name| wildcard(key.0.name, name)).collect()
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.source_of(name)?.entries.get(name).map(String::as_str)
    }

    /// A reader of the pairs in these keys, of which the first overrides the rest.
    pub(crate) fn attributes(&self, keys: &[(&Key<Pairs>, &str)], table: &Table) -> Self {
        let reader = self.pairs(keys);
        reader.audit(table, |_| None);
        reader
    }

    /// A reader of those pairs that accepts any name.
    pub(crate) fn pairs(&self, keys: &[(&Key<Pairs>, &str)]) -> Self {
        let mut sources = Vec::new();
        for (key, part) in keys {
            let name = key.0.name.replace('*', part);
            for source in self.sources.iter().filter(|source| source.entries.contains_key(&name)) {
                let pairs = self.parse(key, source, &name);
                let place = source.field(&name);
                sources.extend(pairs.map(|pairs| Rc::new(Source::attributes(pairs.0, place))));
                if !source.merges() {
                    break;
                }
            }
        }
        Self { sources, ..self.clone() }
    }

    /// Whether the table honours this name, and its value is valid.
    pub(crate) fn validate(&self, name: &str, table: &Table) -> bool {
        let (Some(entry), Some(source)) = (table.entry(name), self.source_of(name)) else {
            return false;
        };
        self.judge(entry, source, name, entry.check).is_some()
    }

    /// Parses the value of `name` into the field that `record` has for `entry`. The caller notes
    /// the finding.
    pub(crate) fn store(
        &self,
        name: &str,
        entry: &Entry,
        record: &mut impl Record,
        names: &Names,
    ) -> Result<(), Finding> {
        let Some(text) = self.text(name) else { return Ok(()) };
        self.admit(entry, text)?;
        match record.set(entry, text, names) {
            // An empty value clears a list or a text, and is no mistake anywhere else.
            Err(why) if !text.is_empty() => Err(self.invalid(entry, text, why, entry.if_invalid)),
            Err(_) => Ok(()),
            Ok(()) => {
                record.given().push(entry.name);
                Ok(())
            }
        }
    }

    /// All that is given, as text.
    pub(crate) fn entries(&self) -> BTreeMap<String, String> {
        self.sources.iter().rev().flat_map(|source| source.entries.clone()).collect()
    }

    /// Notes each name that has no effect. `waiver` gives the flag's value that would waive a name,
    /// or `None` if it is waived.
    pub(crate) fn audit(&self, table: &Table, waiver: impl Fn(&str) -> Option<String>) {
        for name in self.entries().keys() {
            if let Some(finding) = self.unused(name, table.support(name), table, &waiver) {
                self.warn(name, finding);
            }
        }
    }

    /// What there is to say of a name that is given and not honoured. The caller notes it.
    pub(crate) fn unused(
        &self,
        name: &str,
        support: Support,
        table: &Table,
        waiver: impl Fn(&str) -> Option<String>,
    ) -> Option<Finding> {
        let (why, flag) = match support {
            Support::Honoured(_) | Support::WithoutEffect(_) => return None,
            Support::Unknown => return Some(self.wording.unknown(name, table)),
            _ if self.is_off(name) => return None,
            Support::Unsupported(why) => (why, None),
            Support::Unenforceable(why) => (why, waiver(name)),
        };
        let finding = self.wording.unsupported(why, flag.as_deref());
        Some(match flag {
            Some(_) => finding.so(self.refusal).with_acceptance(Acceptance::Refusing),
            None => finding.so(SKIPPED),
        })
    }

    pub(crate) fn field(&self, name: &str) -> FieldPath {
        let source = self.source_of(name).or(self.sources.last().map(Rc::as_ref));
        source.map_or_else(|| FieldPath::label(name), |source| source.field(name))
    }

    pub(crate) fn warn(&self, name: &str, finding: Finding) {
        self.warn_at(self.field(name), finding);
    }

    /// Notes a finding as it is. The reader refuses only if the finding's acceptance says so.
    pub(crate) fn warn_at(&self, field: FieldPath, finding: Finding) {
        if finding.acceptance != Acceptance::Served {
            self.refuses.set(true);
        }
        self.notes.borrow_mut().push((field, finding));
    }

    pub(crate) fn refuse(&self, name: &str, finding: Finding) {
        self.refuse_at(self.field(name), finding);
    }

    pub(crate) fn refuse_at(&self, field: FieldPath, finding: Finding) {
        self.warn_at(field, finding.so(self.refusal).with_acceptance(Acceptance::Refusing));
    }

    pub(crate) fn refuses(&self) -> bool {
        self.refuses.get()
    }

    /// A reader with `source` put just before the last. A refusal by either reader holds for both.
    pub(crate) fn overridden_by(&self, source: Source) -> Self {
        let mut reader = self.clone();
        reader.sources.insert(self.sources.len().saturating_sub(1), Rc::new(source));
        reader
    }

    /// A reader of the same sources, for a part that can refuse alone.
    pub(crate) fn apart(&self, refusal: &'static str) -> Self {
        Self::new(self.sources.clone(), self.notes, refusal).worded(self.wording)
    }

    fn source_of(&self, name: &str) -> Option<&Source> {
        self.sources.iter().map(Rc::as_ref).find(|source| source.entries.contains_key(name))
    }

    fn parse<T: Value>(&self, Key(entry, _): &Key<T>, source: &Source, name: &str) -> Option<T> {
        self.judge(entry, source, name, T::parse)
    }

    fn judge<T>(
        &self,
        entry: &Entry,
        source: &Source,
        name: &str,
        parse: fn(&str) -> Result<T, Invalid>,
    ) -> Option<T> {
        let text = source.entries.get(name)?;
        let parsed = self.admit(entry, text).and_then(|()| {
            parse(text).map_err(|why| self.invalid(entry, text, why, entry.if_invalid))
        });
        match parsed {
            Ok(value) => Some(value),
            Err(finding) => {
                self.warn_at(source.field(name), finding);
                None
            }
        }
    }

    /// Checks what an entry demands beside the form of its value.
    fn admit(&self, entry: &Entry, text: &str) -> Result<(), Finding> {
        if let Some(other) = entry.needs
            && self.is_off(other)
        {
            let (problem, fix) = if self.text(other).is_some() {
                (format!("{other} is off"), format!("Remove this one, if {other} is to stay off"))
            } else {
                (format!("{other} is not set"), format!("Set {other} too, or remove this one"))
            };
            return Err(
                Finding::new(Reason::InvalidAnnotation, problem, fix).so("this has no effect")
            );
        }
        match entry.forbidden_in(text) {
            Some(c) => {
                let why = format!("{c:?} is not allowed");
                Err(self.invalid(entry, text, Some(why), entry.if_forbidden))
            }
            None => Ok(()),
        }
    }

    fn invalid(&self, entry: &Entry, text: &str, why: Invalid, acceptance: Acceptance) -> Finding {
        let finding = self.wording.invalid(entry, text, why);
        if acceptance != Acceptance::Served || self.is_strict {
            finding.so(self.refusal).with_acceptance(acceptance.max(Acceptance::Refusing))
        } else if entry.default.is_empty() {
            finding.so(SKIPPED)
        } else {
            finding.so(&self.wording.default_is_used(entry))
        }
    }

    fn is_off(&self, name: &str) -> bool {
        self.text(name).is_none_or(|text| self.wording.is_off(text))
    }
}
