//! Snippets: nginx directives, from text to blocks.
//!
//! [`syntax`] and [`directives`] read a snippet into a [`block::Block`] where it is written. What
//! it inherits is known only once a host's routes are merged, so a dialect applies it there.

mod auth;
pub(crate) mod block;
pub(crate) mod directives;
pub(crate) mod findings;
mod media_types;
pub(crate) mod names;
pub(crate) mod script;
pub(crate) mod size;
pub(crate) mod syntax;

use narthex_model::{Position, Reason};

use crate::keys::Names;
use crate::report::Finding;

/// `outer`, and the variables that these entries' snippets declare.
pub(crate) fn declared_names<'a>(
    outer: &Names,
    entries: impl Iterator<Item = (&'a str, &'a str)>,
) -> Names {
    let mut names = outer.clone();
    let snippets = entries.filter(|(key, _)| key.ends_with("-snippet"));
    let parsed: Vec<_> =
        snippets.filter_map(|(key, text)| Some((key, syntax::parse(text).ok()?))).collect();
    for (_, directives) in &parsed {
        names::declare(directives, &mut names);
    }
    if let Some((_, http)) = parsed.iter().find(|(key, _)| *key == "http-snippet") {
        names::define_maps(http, &mut names);
    }
    names
}

/// The finding for a snippet that configures a part of nginx that narthex does not have.
pub(crate) fn skipped(text: &str, why: &str) -> Finding {
    let first = syntax::parse(text).ok().and_then(|directives| directives.into_iter().next());
    let (at, name) = first.map_or((Position::START, "it".into()), |first| (first.at, first.name));
    let problem =
        format!("{name:.80} cannot be honoured, as {why}, so the whole snippet is skipped");
    Finding::new(Reason::UnsupportedDirective, problem, "Remove it").at(at)
}
