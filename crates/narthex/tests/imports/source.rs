//! Reads the modules of a crate, and the paths that each names.
//!
//! It works on tokens and not on a syntax tree, so that it also sees the paths inside macros.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path, counted from the crate's root. A glob ends in `*`.
pub(crate) type ItemPath = Vec<String>;

const ITEM_KEYWORDS: [&str; 8] =
    ["const", "enum", "fn", "mod", "static", "struct", "trait", "type"];

/// A module that has a file of its own, together with the inline modules in that file.
#[derive(Default)]
pub(crate) struct Module {
    pub(crate) path: ItemPath,
    /// The file's path below `src`.
    pub(crate) file: PathBuf,
    /// Every path that starts with `crate`, `super` or `self`.
    pub(crate) imports: Vec<ItemPath>,
    /// The names that its `use` items bring in, each with the path that it stands for.
    uses: Vec<(String, ItemPath)>,
    /// The names of the items that it defines.
    items: Vec<String>,
    /// The names of the macros that it defines.
    macros: Vec<String>,
    /// The modules that it declares with `mod name;`.
    children: Vec<ItemPath>,
}

pub(crate) struct Crate {
    pub(crate) modules: Vec<Module>,
}

impl Crate {
    /// Modules under `#[cfg(test)]` are left out, as a test may build whatever it needs.
    pub(crate) fn read(src: &Path) -> Self {
        let mut modules = Vec::new();
        let mut pending = vec![ItemPath::new()];
        while let Some(path) = pending.pop() {
            let file = file_of(src, &path);
            let text = fs::read_to_string(src.join(&file)).unwrap();
            let mut module = Module { path: path.clone(), file, ..Module::default() };
            module.scan(text.parse().unwrap(), &path, true);
            pending.extend(module.children.iter().cloned());
            modules.push(module);
        }
        Self { modules }
    }

    pub(crate) fn module(&self, path: &[String]) -> Option<&Module> {
        self.modules.iter().find(|module| module.path == path)
    }

    /// If `path` names something that `parent` only re-exports, this is the path behind that name.
    pub(crate) fn behind_reexport(&self, parent: &[String], path: &[String]) -> Option<ItemPath> {
        let module = self.module(parent)?;
        let (name, rest) = path.strip_prefix(parent)?.split_first()?;
        if name == "*" || module.items.contains(name) {
            return None;
        }
        module.uses.iter().find_map(|(bound, target)| match target.split_last()? {
            (last, source) if last == "*" && self.offers(source, name) => {
                Some([source, &path[parent.len()..]].concat())
            }
            _ if bound == name => Some([target, rest].concat()),
            _ => None,
        })
    }

    /// An exported macro is named as if the root defined it. This is its path in the module that does.
    pub(crate) fn exported_macro(&self, path: &[String]) -> Option<ItemPath> {
        let [name] = path else { return None };
        if self.module(path).is_some() {
            return None;
        }
        let module = self.modules.iter().find(|module| module.macros.contains(name))?;
        Some([&module.path, path].concat())
    }

    /// Whether a glob import of the module at `path` may bring in `name`.
    fn offers(&self, path: &[String], name: &String) -> bool {
        let mut inside = self.modules.iter().filter(|module| module.path.starts_with(path));
        inside.any(|module| module.items.contains(name))
    }
}

impl Module {
    /// `scope` is the module that the tokens stand in, and `is_top` says whether they are the
    /// file's own and not those of a block in it.
    fn scan(&mut self, tokens: TokenStream, scope: &[String], is_top: bool) {
        let tokens = Vec::from_iter(tokens);
        let mut rest = &tokens[..];
        let mut is_test = false;
        while let [token, tail @ ..] = rest {
            let word = ident(token).unwrap_or_default();
            let name = tail.first().and_then(ident);
            if is_top && ITEM_KEYWORDS.contains(&word.as_str()) {
                self.items.extend(name.clone());
            }
            if word == "macro_rules" {
                self.macros.extend(tail.get(1).and_then(ident));
            }
            rest = match (word.as_str(), name, tail) {
                ("mod", Some(name), [_, body, after @ ..]) => {
                    let child = [scope, &[name]].concat();
                    match body {
                        _ if is_test => {}
                        TokenTree::Group(body) => self.scan(body.stream(), &child, false),
                        _ => self.children.push(child),
                    }
                    after
                }
                ("use", Some(first), _) if is_top => {
                    let mut leaves = Vec::new();
                    let after = read_tree(tail, scope.to_vec(), &mut leaves);
                    if is_path_keyword(&first) {
                        self.imports.extend(leaves.iter().map(|(_, path)| path.clone()));
                    }
                    self.uses.extend(leaves);
                    after
                }
                _ if is_path_keyword(&word) && after_separator(tail).is_some() => {
                    let mut leaves = Vec::new();
                    let after = read_tree(rest, scope.to_vec(), &mut leaves);
                    self.imports.extend(leaves.into_iter().map(|(_, path)| path));
                    after
                }
                _ => {
                    if let TokenTree::Group(group) = token {
                        self.scan(group.stream(), scope, false);
                    }
                    tail
                }
            };
            // The attribute holds across further attributes and a visibility, up to its item.
            is_test = is_cfg_test(token) || (is_test && (word.is_empty() || word == "pub"));
        }
    }
}

/// Reads a path or a `use` tree that goes on from `path`, and adds the name and the path of each of
/// its leaves to `leaves`. Returns the tokens that follow it.
fn read_tree<'a>(
    tokens: &'a [TokenTree],
    mut path: ItemPath,
    leaves: &mut Vec<(String, ItemPath)>,
) -> &'a [TokenTree] {
    let [token, rest @ ..] = tokens else { return tokens };
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            let branches = Vec::from_iter(group.stream());
            for branch in branches.split(|token| is_punct(token, ',')) {
                read_tree(branch, path.clone(), leaves);
            }
            return rest;
        }
        TokenTree::Ident(word) if word == "crate" => path.clear(),
        TokenTree::Ident(word) if word == "super" => drop(path.pop()),
        TokenTree::Ident(word) if word == "self" => {}
        _ => path.push(token.to_string()),
    }
    // Generic arguments may follow a separator too, and hold paths of their own.
    if let Some(more @ [next, ..]) = after_separator(rest)
        && !is_punct(next, '<')
    {
        return read_tree(more, path, leaves);
    }
    let name = match rest {
        [keyword, alias, ..] if ident(keyword).as_deref() == Some("as") => alias.to_string(),
        _ => path.last().cloned().unwrap_or_default(),
    };
    leaves.push((name, path));
    rest
}

fn file_of(src: &Path, module: &[String]) -> PathBuf {
    let folder = PathBuf::from_iter(module);
    let candidates = if module.is_empty() {
        ["lib.rs".into(), "main.rs".into()]
    } else {
        [folder.with_extension("rs"), folder.join("mod.rs")]
    };
    let found = candidates.into_iter().find(|file| src.join(file).exists());
    found.unwrap_or_else(|| panic!("{} has no file for the module {module:?}", src.display()))
}

fn after_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [first, second, rest @ ..] if is_punct(first, ':') && is_punct(second, ':') => Some(rest),
        _ => None,
    }
}

fn ident(token: &TokenTree) -> Option<String> {
    match token {
        TokenTree::Ident(word) => Some(word.to_string()),
        _ => None,
    }
}

fn is_path_keyword(word: &str) -> bool {
    matches!(word, "crate" | "self" | "super")
}

fn is_punct(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

fn is_cfg_test(token: &TokenTree) -> bool {
    let TokenTree::Group(group) = token else { return false };
    group.delimiter() == Delimiter::Bracket
        && group.stream().to_string().replace(' ', "") == "cfg(test)"
}
