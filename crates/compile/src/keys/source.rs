//! The text that one map gives, and where it is written.

use std::collections::BTreeMap;

use narthex_model::{FieldPath, field};

/// The values that one object gives, by their names without a prefix.
pub(crate) struct Source {
    pub(super) entries: BTreeMap<String, String>,
    kind: SourceKind,
}

enum SourceKind {
    /// The keys of a map, each of which begins with the prefix.
    Map { field: FieldPath, prefix: String },
    /// Pairs within the value of this field.
    Attributes(FieldPath),
    /// Another object, whose fields stand in for annotations.
    Overrides(FieldPath),
}

impl Source {
    /// Any map of an object. `entries` no longer have the prefix that they have at `field`.
    pub(crate) fn map(entries: BTreeMap<String, String>, field: FieldPath, prefix: &str) -> Self {
        Self { entries, kind: SourceKind::Map { field, prefix: prefix.to_owned() } }
    }

    /// The annotations with this prefix that are not blank. `owner` names their object, and is
    /// empty if that is the one that the diagnoses go to.
    pub(crate) fn annotations(
        annotations: &[(String, String)],
        prefix: &str,
        owner: FieldPath,
    ) -> Self {
        let own = annotations.iter().filter_map(|(name, text)| {
            Some((name.strip_prefix(prefix)?.to_owned(), text.trim().to_owned()))
        });
        let entries = own.filter(|(_, text)| !text.is_empty()).collect();
        Self::map(entries, owner.join(&field!(metadata.annotations)), prefix)
    }

    pub(crate) fn attributes(entries: BTreeMap<String, String>, field: FieldPath) -> Self {
        Self { entries, kind: SourceKind::Attributes(field) }
    }

    pub(crate) fn overrides(entries: BTreeMap<String, String>, owner: FieldPath) -> Self {
        Self { entries, kind: SourceKind::Overrides(owner) }
    }

    /// Its names and values, in the order of the names.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// Whether its attributes override those of later sources one by one, and not as a whole.
    pub(super) fn merges(&self) -> bool {
        !matches!(self.kind, SourceKind::Map { .. })
    }

    pub(super) fn field(&self, name: &str) -> FieldPath {
        match &self.kind {
            SourceKind::Map { field, prefix } => field.key(&format!("{prefix}{name}")),
            SourceKind::Attributes(field) => field.labelled(name),
            SourceKind::Overrides(owner) => owner.labelled(format_args!("in place of {name}")),
        }
    }
}
