use super::{Entry, Group, Table};

impl Table {
    /// A section of a page under `docs/reference`.
    pub(crate) fn reference(&self, title: &str) -> String {
        let mut page = format!("## {title}\n\n");
        if !self.prefix.is_empty() {
            page += &format!("Each name begins with `{}`.\n\n", self.prefix);
        }
        page += "| Name | Effect | Value | Default |\n|---|---|---|---|\n";
        page.extend(self.honoured.iter().map(row));
        let kinds = [
            ("No effect", self.without_effect),
            ("Skipped, with a warning", self.unsupported),
            ("Traffic is refused", self.unenforceable),
        ];
        let rows = kinds.into_iter().flat_map(|(outcome, groups)| {
            groups.iter().map(move |(why, names): &Group| {
                format!("| `{}` | {outcome} | {why} |\n", names.join("`, `"))
            })
        });
        match String::from_iter(rows) {
            rows if rows.is_empty() => page,
            rows => page + "\n| Names | Outcome | Why |\n|---|---|---|\n" + &rows,
        }
    }
}

fn row(Entry { name, about, form, default, guards, .. }: &Entry) -> String {
    let refusal = if *guards { " An invalid value refuses traffic." } else { "" };
    let default = if default.is_empty() { String::new() } else { format!("`{default}`") };
    format!("| `{name}` | {}{refusal} | {} | {default} |\n", about.trim(), form())
}
