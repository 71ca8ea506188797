//! This dialect's pages under `docs/reference`.

use crate::keys::Counterpart;
use crate::nginx_lang::annotations;
use crate::nginx_lang::snippets::directives;
use crate::nginx_routes::features::sign_in;
use crate::nginx_routes::{config_map, health_checks};

pub fn annotations() -> String {
    let table = &annotations::TABLE;
    let rows = table.honoured.iter().map(|entry| (entry.name.to_owned(), *entry, entry.notes()));
    let own =
        [health_checks::TABLE.reference("Health checks"), sign_in::TABLE.reference("Sign-in")];
    format!("{}\n{}", table.sorted_reference(rows), own.join("\n"))
}

pub fn config_map() -> String {
    let table = &config_map::TABLE;
    let own = table.honoured.iter().map(|entry| (entry.name.to_owned(), *entry, String::new()));
    let shared = annotations::counterparts().map(|(name, entry)| {
        let note = match entry.counterpart {
            Some(Counterpart::Global) => {
                " It is for every Ingress without an `auth-url` of its own."
            }
            _ => " The annotation of this name overrides it.",
        };
        (name, entry, note.to_owned())
    });
    table.sorted_reference(own.chain(shared))
}

pub fn directives() -> String {
    directives::reference()
}
