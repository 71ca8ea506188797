//! The tables as Markdown, for the pages under `docs/reference`.

use std::collections::BTreeMap;

use super::{Acceptance, Entry, Field, Key, Table, annotations, config};

pub fn annotations() -> String {
    let table = &*annotations::TABLE;
    let rows = table.fields().map(|(name, field)| {
        let notes = [
            field.needs.map(|other| format!(" It needs `{other}`.")),
            (field.key == Key::Inherited)
                .then(|| " The ConfigMap key of this name gives the default.".into()),
            (field.if_invalid != Acceptance::Served)
                .then(|| " An invalid value refuses traffic.".into()),
        ];
        (name.to_owned(), row(field, &notes.into_iter().flatten().collect::<String>()))
    });
    page(rows.collect(), table)
        + "\n"
        + &crate::dialects::nginx::health_checks::TABLE.reference("Health checks")
}

pub fn config_map() -> String {
    let own = config::TABLE.fields().map(|(name, field)| (name.to_owned(), row(field, "")));
    let shared = annotations::TABLE.keys().map(|(key, field)| {
        let note = match field.key {
            Key::Global => " It is for every Ingress without an `auth-url` of its own.",
            _ => " The annotation of this name overrides it.",
        };
        (key, row(field, note))
    });
    page(own.chain(shared).collect(), &config::TABLE)
}

pub fn directives() -> String {
    crate::dialects::nginx::snippets::reference()
}

fn row<T>(field: &Field<T>, note: &str) -> String {
    let default =
        if field.default.is_empty() { String::new() } else { format!("`{}`", field.default) };
    let cells = [&format!("{}{note}", field.about.trim()), field.form, &default];
    cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
}

fn page<T>(honoured: BTreeMap<String, String>, table: &Table<T>) -> String {
    let mut without_effect = BTreeMap::<String, Vec<&str>>::new();
    let mut unsupported = BTreeMap::<String, Vec<&str>>::new();
    for (name, entry) in &table.0 {
        let names = match entry {
            Entry::Honoured(_) => continue,
            Entry::WithoutEffect(why) => without_effect.entry(why.to_string()),
            Entry::Unsupported(entry) => unsupported.entry(entry.why.to_string()),
        };
        names.or_default().push(name);
    }

    let mut page = format!("## Honoured ({})\n\n", honoured.len());
    page += "| Name | Effect | Value | Default |\n|---|---|---|---|\n";
    page.extend(honoured.iter().map(|(name, row)| format!("| `{name}` | {row} |\n")));
    for (title, groups) in
        [("Accepted without effect", without_effect), ("Unsupported", unsupported)]
    {
        let count: usize = groups.values().map(Vec::len).sum();
        page += &format!("\n## {title} ({count})\n\n| Names | Why |\n|---|---|\n");
        page.extend(
            groups.iter().map(|(why, names)| format!("| `{}` | {why} |\n", names.join("`, `"))),
        );
    }
    page
}
