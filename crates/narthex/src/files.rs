//! Manifest files as a source of objects.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use narthex_compile::{Object, manifests};
use walkdir::{DirEntry, WalkDir};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const LARGEST_FILE: u64 = 64 << 20;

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

    /// All objects, or the first error. Of two with one name, the later wins, as with `kubectl apply`.
    pub(crate) fn read(&self) -> anyhow::Result<Vec<Object>> {
        let mut objects = Vec::new();
        for (path, stamp) in &self.0 {
            let shown = path.display();
            if stamp.size > LARGEST_FILE {
                bail!("{shown} is over 64 MiB. Split it into several files");
            }
            let bytes = fs::read(path).with_context(|| format!("cannot read {shown}"))?;
            objects.extend(manifests::parse(&bytes).map_err(|error| anyhow!("{shown}:{error}"))?);
        }
        Ok(objects)
    }
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| EXTENSIONS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
