//! Compiles each file, snippet and list of blocks once, however many routes have it.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::block::{Block, FaultKind};
use crate::parse::{Error, Loader, parse};
use crate::rule_set::RuleSet;

/// Rules can name no file outside these.
pub const RULE_FOLDERS: [&str; 2] = ["/etc/nginx/modsecurity/", CORE_RULES_FOLDER];
/// ModSecurity's recommended settings. Where this file is absent, a copy of narthex's own stands in.
pub const RECOMMENDED: &str = "/etc/nginx/modsecurity/modsecurity.conf";
/// The file that loads the OWASP Core Rule Set.
pub const CORE_RULES: &str = "/etc/nginx/owasp-modsecurity-crs/nginx-modsecurity.conf";

const CORE_RULES_FOLDER: &str = "/etc/nginx/owasp-modsecurity-crs/";
const MAX_NESTING: usize = 8;

/// The rule folders. Each path is absolute, lies in one of [`RULE_FOLDERS`], and has no `..`.
pub trait Files: Send + Sync {
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;

    /// The names of the files in a folder.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;
}

/// A file is read when rules first name it, and never again.
#[derive(Default)]
pub struct Library {
    /// Without these, every file is absent.
    files: Option<Box<dyn Files>>,
    compiled_files: Mutex<HashMap<String, Arc<Block>>>,
    snippets: Registry<Box<str>, Block>,
    /// A rule set holds its blocks, so no other comes to have their addresses while it lives.
    rule_sets: Registry<Vec<usize>, RuleSet>,
}

/// Things that are in use, and some that no longer are.
struct Registry<K, V>(Mutex<HashMap<K, Weak<V>>>);

/// Loads for a text that was reached through these files.
struct Nested<'a> {
    library: &'a Library,
    open: &'a [&'a str],
}

impl Library {
    pub fn new(files: impl Files + 'static) -> Self {
        Self { files: Some(Box::new(files)), ..Self::default() }
    }

    pub fn snippet(&self, text: &str) -> Arc<Block> {
        let loader = Nested { library: self, open: &[] };
        self.snippets.get_or_make(text.into(), || parse(text, None, &loader))
    }

    /// The block that only includes this file.
    pub fn file(&self, path: &str) -> Arc<Block> {
        self.snippet(&format!("Include \"{}\"", path.replace(['"', '\\'], "?")))
    }

    /// The rules of these blocks, in this order.
    pub fn rule_set(&self, blocks: &[Arc<Block>]) -> Arc<RuleSet> {
        let key = blocks.iter().map(|block| Arc::as_ptr(block).addr()).collect();
        self.rule_sets.get_or_make(key, || RuleSet::link(blocks))
    }

    pub fn has_core_rules(&self) -> bool {
        self.read(CORE_RULES).is_ok()
    }

    fn files(&self) -> io::Result<&dyn Files> {
        self.files.as_deref().ok_or(ErrorKind::NotFound.into())
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.files().and_then(|files| files.read(path)).map_err(|error| unreadable(path, &error))
    }
}

impl std::fmt::Debug for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Library")
    }
}

impl Nested<'_> {
    fn compiled(&self, path: &str) -> Result<Arc<Block>, Error> {
        if let Some(known) = lock(&self.library.compiled_files).get(path) {
            return Ok(known.clone());
        }
        if self.open.contains(&path) || self.open.len() >= MAX_NESTING {
            return Err(format!("{path} includes itself, or lies {MAX_NESTING} files deep").into());
        }
        let loader = Nested { library: self.library, open: &[self.open, &[path]].concat() };
        let block = match self.library.read(path) {
            Ok(bytes) => parse(&String::from_utf8_lossy(&bytes), Some(path), &loader),
            Err(error) if path == RECOMMENDED && error.kind == FaultKind::FileAbsent => {
                let block = parse(include_str!("recommended.conf"), Some(path), &loader);
                Block { states_engine: false, ..block }
            }
            Err(error) => return Err(error),
        };
        let mut compiled = lock(&self.library.compiled_files);
        Ok(compiled.entry(path.to_owned()).or_insert(Arc::new(block)).clone())
    }

    /// The paths that a name with a `*` in its last part stands for.
    fn expand(&self, path: &str) -> Result<Vec<String>, Error> {
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        if !name.contains('*') {
            return Ok(vec![path.to_owned()]);
        }
        let listed = self.library.files().and_then(|files| files.list(folder));
        let mut names = listed.map_err(|error| unreadable(path, &error))?;
        names.retain(|other| !other.starts_with('.') && is_like(other, name));
        names.sort();
        if names.is_empty() {
            return Err(unreadable(path, &ErrorKind::NotFound.into()));
        }
        Ok(names.iter().map(|name| format!("{folder}/{name}")).collect())
    }
}

impl Loader for Nested<'_> {
    fn include(&self, name: &str, from: Option<&str>) -> Result<Vec<Arc<Block>>, Error> {
        self.expand(&resolve(name, from)?)?.iter().map(|path| self.compiled(path)).collect()
    }

    fn data(&self, name: &str, from: Option<&str>) -> Result<Vec<u8>, Error> {
        self.library.read(&resolve(name, from)?)
    }
}

fn resolve(name: &str, from: Option<&str>) -> Result<String, Error> {
    let folder = match from.and_then(|file| file.rsplit_once('/')) {
        Some((folder, _)) if !name.starts_with('/') => folder,
        _ => "",
    };
    let mut segments = Vec::new();
    for segment in folder.split('/').chain(name.split('/')) {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    let path = format!("/{}", segments.join("/"));
    if RULE_FOLDERS.iter().any(|folder| path.starts_with(folder)) && !name.contains("://") {
        return Ok(path);
    }
    Err(format!("{name:.200} is outside {}", RULE_FOLDERS.join(" and ")).into())
}

fn unreadable(path: &str, error: &io::Error) -> Error {
    if error.kind() != ErrorKind::NotFound {
        return format!("{path:.200} cannot be read ({error})").into();
    }
    let is_core = path.strip_prefix(CORE_RULES_FOLDER).is_some_and(|name| {
        let starts = ["crs-setup.conf", "rules/REQUEST-9", "rules/RESPONSE-9", "rules/*"];
        path == CORE_RULES || starts.iter().any(|start| name.starts_with(start))
    });
    let kind = if is_core { FaultKind::CoreRulesAbsent } else { FaultKind::FileAbsent };
    Error { problem: format!("{path:.200} is absent"), kind }
}

fn is_like(name: &str, pattern: &str) -> bool {
    let mut pieces = pattern.split('*');
    let rest = name.strip_prefix(pieces.next().unwrap_or_default());
    let rest = rest.and_then(|rest| rest.strip_suffix(pieces.next_back().unwrap_or_default()));
    pieces.fold(rest, |rest, piece| Some(rest?.split_once(piece)?.1)).is_some()
}

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Registry<K, V> {
    fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        if let Some(known) = lock(&self.0).get(&key).and_then(Weak::upgrade) {
            return known;
        }
        let made = Arc::new(make());
        let mut all = lock(&self.0);
        // Sweeping only when it is full keeps the cost for each entry constant.
        if all.len() == all.capacity() {
            all.retain(|_, thing| thing.strong_count() > 0);
            let live = all.len();
            all.reserve(live);
        }
        all.insert(key, Arc::downgrade(&made));
        made
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
