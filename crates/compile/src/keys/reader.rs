use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use narthex_model::{FieldPath, Reason};

use super::{Entry, Group, Invalid, Key, Pairs, Table, Value, wildcard};
use crate::report::{Finding, nearest};

const QUOTED_LENGTH: usize = 80;

/// Findings, each with its field.
pub(crate) type Notes = RefCell<Vec<(FieldPath, Finding)>>;

/// The values that one object gives, by their names without a prefix.
pub(crate) struct Source {
    entries: BTreeMap<String, String>,
    place: Place,
    /// Its attributes override those of later sources one by one, and not as a whole.
    merges: bool,
}

/// Where a source's values are written.
enum Place {
    /// The owner is empty for the object that the diagnoses go to.
    Annotations { owner: FieldPath, prefix: String },
    /// Within the value of this field.
    Attributes(FieldPath),
    /// In another object, whose fields stand in for annotations.
    Overrides(FieldPath),
}

/// Reads keys from the first source that has them, and notes what is wrong with the values.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    sources: Vec<Rc<Source>>,
    notes: &'a Notes,
    /// What follows when a value that guards traffic cannot be used.
    refusal: &'static str,
    refuses: Rc<Cell<bool>>,
    /// No default stands in for an invalid value.
    pub(crate) is_strict: bool,
}

impl Source {
    /// `owner` names the object, unless it is the one that the diagnoses go to.
    pub(crate) fn annotations(
        annotations: &[(String, String)],
        prefix: &str,
        owner: FieldPath,
    ) -> Self {
        let own = annotations.iter().filter_map(|(name, text)| {
            Some((name.strip_prefix(prefix)?.to_owned(), text.trim().to_owned()))
        });
        let entries = own.filter(|(_, text)| !text.is_empty()).collect();
        Self {
            entries,
            place: Place::Annotations { owner, prefix: prefix.to_owned() },
            merges: false,
        }
    }

    pub(crate) fn attributes(entries: BTreeMap<String, String>, field: FieldPath) -> Self {
        Self { entries, place: Place::Attributes(field), merges: true }
    }

    pub(crate) fn overrides(entries: BTreeMap<String, String>, owner: FieldPath) -> Self {
        Self { entries, place: Place::Overrides(owner), merges: true }
    }

    fn field(&self, name: &str) -> FieldPath {
        match &self.place {
            Place::Annotations { owner, prefix } => {
                owner.join(&FieldPath::annotation(&format!("{prefix}{name}")))
            }
            Place::Attributes(field) => field.labelled(name),
            Place::Overrides(owner) => owner.labelled(format_args!("in place of {name}")),
        }
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(sources: Vec<Rc<Source>>, notes: &'a Notes, refusal: &'static str) -> Self {
        Self { sources, notes, refusal, refuses: Rc::default(), is_strict: false }
    }

    /// The value, or else the default.
    pub(crate) fn get<T: Value>(&self, key: &Key<T>) -> Option<T> {
        let default = || Some(key.0.default).filter(|text| !text.is_empty());
        self.given(key).or_else(|| T::parse(default()?).ok())
    }

    pub(crate) fn given<T: Value>(&self, key: &Key<T>) -> Option<T> {
        self.named(key, "")
    }

    pub(crate) fn is_on(&self, key: &Key<bool>) -> bool {
        self.get(key) == Some(true)
    }

    /// With `part` in place of the key's star.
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

    /// The same, whatever their names.
    pub(crate) fn pairs(&self, keys: &[(&Key<Pairs>, &str)]) -> Self {
        let mut sources = Vec::new();
        for (key, part) in keys {
            let name = key.0.name.replace('*', part);
            for source in self.sources.iter().filter(|source| source.entries.contains_key(&name)) {
                let pairs = self.parse(key, source, &name);
                let place = source.field(&name);
                sources.extend(pairs.map(|pairs| Rc::new(Source::attributes(pairs.0, place))));
                if !source.merges {
                    break;
                }
            }
        }
        Self { sources, ..self.clone() }
    }

    /// Whether the table honours this name, and its value is valid.
    pub(crate) fn validate(&self, name: &str, table: &Table) -> bool {
        let entry = table.honoured.iter().find(|entry| wildcard(entry.name, name).is_some());
        entry
            .zip(self.source_of(name))
            .is_some_and(|(entry, source)| self.judge(entry, source, name, entry.check).is_some())
    }

    /// All that is given, as text.
    pub(crate) fn entries(&self) -> BTreeMap<String, String> {
        self.sources.iter().rev().flat_map(|source| source.entries.clone()).collect()
    }

    /// Notes each name that has no effect. `waiver` gives the flag's value that would waive a name,
    /// or `None` if it is waived.
    pub(crate) fn audit(&self, table: &Table, waiver: impl Fn(&str) -> Option<String>) {
        for (name, text) in self.entries() {
            let matches = |pattern: &&str| wildcard(pattern, &name).is_some();
            let why = |groups: &[Group]| {
                Some(groups.iter().find(|(_, names)| names.iter().any(matches))?.0)
            };
            let is_off = bool::parse(&text) == Ok(false) || text == "none";
            let unsupported =
                |why: &str, fix: &str| Finding::new(Reason::UnsupportedAnnotation, why, fix);
            match (why(table.unenforceable), why(table.unsupported)) {
                (Some(_), _) | (_, Some(_)) if is_off => {}
                (Some(why), _) => match waiver(&name) {
                    Some(flag) => {
                        let fix = format!(
                            "Remove it, or serve without it by --ignore-unsupported={flag}"
                        );
                        self.refuse(&name, unsupported(why, &fix));
                    }
                    None => self.warn(&name, unsupported(why, "Remove it").so("it is skipped")),
                },
                (_, Some(why)) => {
                    self.warn(&name, unsupported(why, "Remove it").so("it is skipped"))
                }
                _ if table.honoured.iter().any(|entry| matches(&entry.name)) => {}
                _ if why(table.without_effect).is_some() => {}
                _ => self.warn(&name, unknown(&name, table)),
            }
        }
    }

    pub(crate) fn field(&self, name: &str) -> FieldPath {
        let source = self.source_of(name).or(self.sources.last().map(Rc::as_ref));
        source.map_or_else(|| FieldPath::label(name), |source| source.field(name))
    }

    pub(crate) fn warn(&self, name: &str, finding: Finding) {
        self.warn_at(self.field(name), finding);
    }

    pub(crate) fn warn_at(&self, field: FieldPath, finding: Finding) {
        self.notes.borrow_mut().push((field, finding));
    }

    pub(crate) fn refuse(&self, name: &str, finding: Finding) {
        self.refuse_at(self.field(name), finding);
    }

    pub(crate) fn refuse_at(&self, field: FieldPath, finding: Finding) {
        self.refuses.set(true);
        self.notes.borrow_mut().push((field, finding.so(self.refusal).refusing(true)));
    }

    pub(crate) fn refuses(&self) -> bool {
        self.refuses.get()
    }

    /// The same, with `source` put just before the last. A refusal by either holds for both.
    pub(crate) fn overridden_by(&self, source: Source) -> Self {
        let mut reader = self.clone();
        reader.sources.insert(self.sources.len().saturating_sub(1), Rc::new(source));
        reader
    }

    /// For a part that can refuse alone.
    pub(crate) fn apart(&self, refusal: &'static str) -> Self {
        Self::new(self.sources.clone(), self.notes, refusal)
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
        let complain = |why: Option<String>| {
            let quoted = String::from_iter(text.chars().take(QUOTED_LENGTH));
            let problem = why.unwrap_or_else(|| format!("{quoted:?} is not valid"));
            let finding = Finding::new(
                Reason::InvalidAnnotation,
                problem,
                format!("Write {}", (entry.form)()),
            );
            let instead = match entry.default {
                _ if entry.guards || self.is_strict => {
                    return self.refuse_at(source.field(name), finding);
                }
                "" => "it is skipped".to_owned(),
                default => format!("{default} is used"),
            };
            self.notes.borrow_mut().push((source.field(name), finding.so(&instead)));
        };
        parse(text).map_err(complain).ok()
    }
}

pub(crate) fn unknown(name: &str, table: &Table) -> Finding {
    let groups = [table.without_effect, table.unsupported, table.unenforceable].concat();
    let others = groups.iter().flat_map(|(_, names)| names.iter().copied());
    let part = name.rsplit('.').next().unwrap_or_default();
    let known = table.honoured.iter().map(|entry| entry.name).chain(others);
    let known = Vec::from_iter(known.map(|known| known.replace('*', part)));
    let fix = match nearest(name, known.iter().map(String::as_str)) {
        Some(meant) => format!("Write {meant}"),
        None => "Check its spelling, or remove it".to_owned(),
    };
    Finding::new(Reason::UnknownAnnotation, "there is no such name, so it has no effect", fix)
}
