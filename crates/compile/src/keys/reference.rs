//! Tables as Markdown, for the pages under `docs/reference`.

use std::collections::{BTreeMap, BTreeSet};

use super::table::Group;
use super::{Counterpart, Entry, Table};
use crate::report::Acceptance;

const HEADER: &str = "| Name | Effect | Value | Default |\n|---|---|---|---|\n";

impl Table {
    /// One section of a page, with the names in the order of their declaration.
    pub(crate) fn reference(&self, title: &str) -> String {
        let mut page = format!("## {title}\n\n");
        if !self.prefix.is_empty() {
            page += &format!("Each name begins with `{}`.\n\n", self.prefix);
        }
        page += HEADER;
        page.extend(self.honoured.iter().map(|entry| entry.row(entry.name, &entry.notes())));
        let mut others = String::new();
        for (outcome, groups) in [
            ("No effect", self.without_effect),
            ("Skipped, with a warning", self.unsupported),
            ("Traffic is refused", self.unenforceable),
        ] {
            for (why, names) in groups {
                others += &format!("| `{}` | {outcome} | {why} |\n", names.join("`, `"));
            }
        }
        if !others.is_empty() {
            page += "\n| Names | Outcome | Why |\n|---|---|---|\n";
        }
        page + &others
    }

    /// A page for a long table, sorted by name. Each of `rows` is an honoured name, its entry and
    /// what to add to its description.
    pub(crate) fn sorted_reference(
        &self,
        rows: impl Iterator<Item = (String, Entry, String)>,
    ) -> String {
        let mut sorted = BTreeMap::new();
        for (name, entry, notes) in rows {
            let row = entry.row(&name, &notes);
            sorted.insert(name, row);
        }
        let mut page = format!("## Honoured ({})\n\n{HEADER}", sorted.len());
        page.extend(sorted.into_values());
        page += &sorted_groups("Accepted without effect", self.without_effect);
        page + &sorted_groups("Unsupported", &[self.unsupported, self.unenforceable].concat())
    }
}

impl Entry {
    /// The sentences that follow from its declaration, each after a space.
    pub(crate) fn notes(&self) -> String {
        let mut notes = String::new();
        if let Some(other) = self.needs {
            notes += &format!(" It needs `{other}`.");
        }
        if self.counterpart == Some(Counterpart::Inherited) {
            notes += " The ConfigMap key of this name gives the default.";
        }
        if self.if_invalid != Acceptance::Served {
            notes += " An invalid value refuses traffic.";
        }
        notes
    }

    fn row(&self, name: &str, notes: &str) -> String {
        let default = match self.default {
            "" => String::new(),
            default => format!("`{default}`"),
        };
        let cells = [format!("{}{notes}", self.about.trim()), (self.form)(), default];
        format!("| `{name}` | {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    }
}

fn sorted_groups(title: &str, groups: &[Group]) -> String {
    let mut by_reason = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (why, names) in groups {
        by_reason.entry(why).or_default().extend(*names);
    }
    let count: usize = by_reason.values().map(BTreeSet::len).sum();
    let mut section = format!("\n## {title} ({count})\n\n| Names | Why |\n|---|---|\n");
    for (why, names) in by_reason {
        section += &format!("| `{}` | {why} |\n", Vec::from_iter(names).join("`, `"));
    }
    section
}
