//! Holds the direction of imports inside each crate. The wanted direction is in [`layers`].
#![allow(clippy::panic, clippy::unwrap_used)]

mod layers;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::layers::LAYERS;
use crate::source::{Crate, ItemPath};

/// Each folder in this module is a dialect.
const DIALECTS: &str = "dialects";

/// A line for each way in which the crate at `src` departs from `layers`.
fn violations(src: &Path, layers: &str) -> Vec<String> {
    let source = Crate::read(src);
    let mut depths = BTreeMap::new();
    let mut found = BTreeSet::new();
    for (depth, layer) in layers.lines().enumerate() {
        for name in layer.split_whitespace() {
            if source.module(&[name.into()]).is_none() {
                found.insert(format!("{name}: is listed, but there is no such module"));
            }
            if depths.insert(name, depth).is_some() {
                found.insert(format!("{name}: is listed twice"));
            }
        }
    }
    for module in &source.modules {
        let Some(own) = module.path.first() else { continue };
        let file = module.file.display();
        let Some(own_depth) = depths.get(own.as_str()) else {
            found.insert(format!("{own}: is not listed"));
            continue;
        };
        for import in &module.imports {
            let path = definition(&source, import);
            let name = path.join("::");
            let Some(top) = path.get(..1).and_then(|top| source.module(top)) else {
                found.insert(format!("{file}: imports crate::{name} from the crate's root"));
                continue;
            };
            let other = &top.path[0];
            if other != own && depths.get(other.as_str()).is_some_and(|depth| depth <= own_depth) {
                found.insert(format!("{file}: imports {name}, which is not below {own}"));
            }
            if crosses_dialects(&source, &module.path, &path) {
                found.insert(format!("{file}: imports {name}, which reaches another dialect"));
            }
        }
    }
    found.into_iter().collect()
}

/// Sees through the re-exports of the crate's root and of the dialects' parent.
fn definition(source: &Crate, import: &ItemPath) -> ItemPath {
    let path = source.behind_reexport(&[], import).or_else(|| source.exported_macro(import));
    let path = path.unwrap_or_else(|| import.clone());
    source.behind_reexport(&[DIALECTS.into()], &path).unwrap_or(path)
}

fn crosses_dialects(source: &Crate, from: &[String], to: &[String]) -> bool {
    let is_dialect = |path: &[String]| {
        let module = path.get(..2).and_then(|path| source.module(path));
        module.is_some_and(|it| it.path[0] == DIALECTS && it.file.ends_with("mod.rs"))
    };
    // A dialect that imports the parent as a whole could name any other through it.
    let is_parent = to == [DIALECTS] || to == [DIALECTS, "*"];
    is_dialect(from) && (is_parent || (is_dialect(to) && from[1] != to[1]))
}

#[test]
fn imports_run_downward_in_every_crate() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut report = String::new();
    for (name, layers) in LAYERS {
        for violation in violations(&crates.join(name).join("src"), layers) {
            report += &format!("crates/{name}/src/{violation}\n");
        }
    }
    for entry in fs::read_dir(crates).unwrap() {
        let name = entry.unwrap().file_name();
        if !LAYERS.iter().any(|(listed, _)| name == *listed) {
            report += &format!("crates/{}: is not listed\n", name.display());
        }
    }
    assert!(report.is_empty(), "these go against tests/imports/layers.rs:\n{report}");
}

fn violations_in(files: &[(&str, &str)], layers: &str) -> Vec<String> {
    let src = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = src.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    violations(src.path(), layers)
}

/// Checks a crate of two layers, in whose lower one `low/inner.rs` holds `text`.
fn violations_of_inner(text: &str) -> Vec<String> {
    let root = "mod high; mod low;
        pub use high::{Named, Old as Renamed};
        pub use self::low::*;
        pub use crate::high::*;
        pub struct OfRoot;";
    let files = [
        ("lib.rs", root),
        ("high.rs", "use crate::{Low, low::inner}; pub struct Globbed; macro_rules! exported {}"),
        ("low/mod.rs", "mod inner; pub struct Low;"),
        ("low/inner.rs", text),
    ];
    violations_in(&files, "high\nlow")
}

#[test]
fn an_upward_import_is_found_however_it_is_spelled() {
    for (text, import) in [
        ("use crate::high::A;", "high::A"),
        ("use crate::{low::Low, high::{deep::A as B}};", "high::deep::A"),
        ("use crate::high::{self};", "high"),
        ("use {crate::high::A, std::fs};", "high::A"),
        ("use crate::high::*;", "high::*"),
        ("use super::super::high::A;", "high::A"),
        ("mod inline { use super::super::super::high::A; }", "high::A"),
        ("fn f() { crate::high::g::<u8>() }", "high::g"),
        ("fn f() { crate::low::g::<crate::high::A>() }", "high::A"),
        ("fn f() { println!(\"{}\", crate::high::A) }", "high::A"),
        ("fn f() { crate::exported!() }", "high::exported"),
        ("use crate::Named;", "high::Named"),
        ("use crate::Renamed;", "high::Old"),
        ("use crate::Globbed;", "high::Globbed"),
        ("#[cfg(test)] fn f() {} mod inline { use crate::high::A; }", "high::A"),
    ] {
        let expected = format!("low/inner.rs: imports {import}, which is not below low");
        assert_eq!(violations_of_inner(text), [expected], "{text}");
    }
}

#[test]
fn the_root_is_above_every_module() {
    for name in ["OfRoot", "*"] {
        let expected = format!("low/inner.rs: imports crate::{name} from the crate's root");
        assert_eq!(violations_of_inner(&format!("use crate::{name};")), [expected]);
    }
}

#[test]
fn what_is_no_upward_import_passes() {
    for text in [
        "use super::Low; use crate::Low as Own; pub(crate) fn f(self) {}",
        "mod inline { use super::super::high; }",
        "/// See [`crate::high`].\nconst TEXT: &str = \"crate::high::A\"; // crate::high::A",
        "#[cfg(test)] pub(crate) mod tests { use crate::high::A; }",
    ] {
        assert_eq!(violations_of_inner(text), [""; 0], "{text}");
    }
}

#[test]
fn the_list_must_match_the_modules() {
    let root = ("main.rs", "mod a; mod b; mod new;");
    let files = [root, ("a.rs", "use super::b;"), ("b.rs", ""), ("new.rs", "")];
    let expected = [
        "a.rs: imports b, which is not below a",
        "b: is listed twice",
        "gone: is listed, but there is no such module",
        "new: is not listed",
    ];
    assert_eq!(violations_in(&files, "b\na b\ngone"), expected);
}

#[test]
fn no_dialect_imports_another() {
    let uses = "use super::{Dialect, Reexported, one::Own, two::A}; use crate::dialects;";
    let files = [
        ("lib.rs", "mod dialects;"),
        ("dialects/mod.rs", "mod one; mod two; use two::Reexported; trait Dialect {}"),
        ("dialects/one/mod.rs", uses),
        ("dialects/two/mod.rs", ""),
    ];
    let expected = ["dialects", "dialects::two::A", "dialects::two::Reexported"].map(|import| {
        format!("dialects/one/mod.rs: imports {import}, which reaches another dialect")
    });
    assert_eq!(violations_in(&files, "dialects"), expected);
}
