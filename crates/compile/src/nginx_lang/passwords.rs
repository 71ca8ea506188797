//! Files of users and their password hashes.

use narthex_model::Users;

/// `hash_in` is given what follows a user's name on its line.
pub(crate) fn users(file: &str, hash_in: impl Fn(&str) -> Option<&str>) -> Users {
    let lines = file.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
    let entries = lines.filter_map(|line| {
        let (user, rest) = line.trim_end().split_once(':')?;
        Some((user.to_owned(), hash_in(rest)?.to_owned()))
    });
    // They are read backwards, so that a user's first line is the one that stays.
    Users(entries.rev().collect())
}

/// A comment may follow it.
pub(crate) fn basic_hash(rest: &str) -> Option<&str> {
    rest.split(':').next()
}
