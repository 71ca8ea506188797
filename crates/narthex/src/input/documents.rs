//! Manifest files as `check` and `explain` read them: a mistake in one does not end the reading.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use narthex_compile::manifests::{Entry, Excerpt, Manifest, Mistake, Place};
use narthex_compile::{Kind, Object};
use narthex_model::ObjectName;
use serde_json::Value;

use super::files::{self, Listing};

/// Manifest files, with all that is wrong in them and the place of each object.
pub(crate) struct Documents {
    files: Vec<File>,
    /// Of two objects with one name, the later wins, as with `kubectl apply`.
    places: HashMap<(Kind, ObjectName), FilePlace>,
}

pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) manifest: Manifest,
    pub(crate) entries: Vec<Entry>,
    /// Whether the user named it. In a file that was found in a folder, other YAML is no mistake.
    is_named: bool,
}

/// A file's index, and a place in it.
pub(crate) type FilePlace = (usize, Place);

impl Documents {
    pub(super) fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let (piped, paths): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| path == Path::new("-"));
        let mut files = Vec::new();
        for named in &paths {
            match Listing::of(std::slice::from_ref(named)) {
                Ok(listing) => files.extend(
                    listing
                        .paths()
                        .map(|path| File::new(path.display(), files::read(path), path == named)),
                ),
                Err(error) => files.push(File::new(named.display(), Err(error), true)),
            }
        }
        // A file may be named, and be in a folder that is named too.
        files.sort_by(|a, b| (&a.name, !a.is_named).cmp(&(&b.name, !b.is_named)));
        files.dedup_by(|a, b| a.name == b.name);
        if !piped.is_empty() {
            files.push(File::new("<stdin>", files::read_all(std::io::stdin()), true));
        }
        let mut documents = Self { files, places: HashMap::new() };
        documents.places = documents
            .located()
            .map(|(place, object)| ((object.kind(), object.name.clone()), place))
            .collect();
        // A helm template that fails leaves an empty pipe, which must not pass for a clean result.
        let is_content = |entry: &Entry| !matches!(entry, Entry::Foreign(_));
        let has_content = documents.files.iter().flat_map(|file| &file.entries).any(is_content);
        ensure!(
            has_content || documents.mistakes().next().is_some(),
            "the input holds no Kubernetes object"
        );
        Ok(documents)
    }

    pub(crate) fn files(&self) -> &[File] {
        &self.files
    }

    pub(crate) fn place_of(&self, kind: Kind, name: &ObjectName) -> Option<&FilePlace> {
        self.places.get(&(kind, name.clone()))
    }

    pub(crate) fn mistakes(&self) -> impl Iterator<Item = (&File, &Mistake)> {
        self.files.iter().flat_map(|file| {
            file.entries.iter().filter_map(move |entry| match entry {
                Entry::Mistake(mistake) => Some((file, mistake)),
                Entry::Foreign(mistake) if file.is_named => Some((file, mistake)),
                _ => None,
            })
        })
    }

    /// Every object, also those that a later one replaces.
    pub(crate) fn located(&self) -> impl Iterator<Item = (FilePlace, &Object)> {
        self.entries().filter_map(|(file, entry)| match entry {
            Entry::Object(place, object) | Entry::Outdated { place, object, .. } => {
                Some(((file, place.clone()), object))
            }
            _ => None,
        })
    }

    pub(super) fn objects(&self) -> Vec<Object> {
        let is_last = |(place, object): &(FilePlace, &Object)| {
            self.place_of(object.kind(), &object.name) == Some(place)
        };
        self.located().filter(is_last).map(|(_, object)| object.clone()).collect()
    }

    pub(super) fn others(&self) -> impl Iterator<Item = (Option<FilePlace>, &Value)> {
        self.entries().filter_map(|(file, entry)| match entry {
            Entry::Other(place, value) => Some((Some((file, place.clone())), value)),
            _ => None,
        })
    }

    fn entries(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.files
            .iter()
            .enumerate()
            .flat_map(|(index, file)| file.entries.iter().map(move |entry| (index, entry)))
    }
}

impl File {
    fn new(name: impl ToString, bytes: anyhow::Result<Vec<u8>>, is_named: bool) -> Self {
        let manifest = Manifest::new(bytes.as_deref().unwrap_or_default());
        let entries = match bytes {
            Ok(_) => manifest.entries(),
            Err(error) => vec![Entry::Mistake(Mistake {
                excerpt: Excerpt { line: 1, column: 1, text: None },
                problem: format!("this cannot be read: {}", error.root_cause()),
                fix: "Name a file that can be read and is at most 64 MiB".into(),
            })],
        };
        Self { name: name.to_string(), entries, manifest, is_named }
    }
}
