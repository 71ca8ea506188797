//! Manifest files as a source of objects.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use narthex_compile::{Object, manifests};
use walkdir::{DirEntry, WalkDir};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const MAX_FILE: u64 = 64 << 20;

/// The files under some paths at one moment. Two listings differ if any file has changed.
///
/// Comparing these, unlike inotify, also works across symlink swaps and on network file systems.
#[derive(PartialEq)]
pub(crate) struct Listing(BTreeMap<PathBuf, Stamp>);

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Listing {
    /// A file that is named is taken whatever its ending. Hidden entries of a folder are not.
    pub(crate) fn of(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let is_named = |entry: &DirEntry| entry.depth() == 0;
        let is_hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut files = BTreeMap::new();
        for path in paths {
            let entries = WalkDir::new(path).follow_links(true).into_iter();
            for entry in entries.filter_entry(|entry| is_named(entry) || !is_hidden(entry)) {
                let entry = entry.map_err(|error| anyhow!("{error}"))?;
                if !entry.file_type().is_dir() && (is_named(&entry) || is_manifest(entry.path())) {
                    let metadata = entry.metadata()?;
                    let changed = (metadata.ctime(), metadata.ctime_nsec());
                    let stamp = Stamp { inode: metadata.ino(), size: metadata.size(), changed };
                    files.insert(entry.into_path(), stamp);
                }
            }
        }
        Ok(Self(files))
    }

    /// All objects, or the first error. Of two with one name, the later wins, as with `kubectl
    /// apply`.
    pub(crate) fn read(&self) -> anyhow::Result<Vec<Object>> {
        let mut objects = Vec::new();
        for path in self.paths() {
            objects.extend(
                manifests::parse(&read(path)?)
                    .map_err(|error| anyhow!("{}:{error}", path.display()))?,
            );
        }
        Ok(objects)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }
}

pub(super) fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let file = File::open(path).map_err(anyhow::Error::from);
    file.and_then(read_all).with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn read_all(source: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE, "it is over 64 MiB. Split it into several files");
    Ok(bytes)
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| EXTENSIONS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
