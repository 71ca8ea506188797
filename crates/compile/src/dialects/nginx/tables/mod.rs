//! Every annotation and ConfigMap key, declared once. The parser and the reference both read these
//! tables, and an honoured entry that no code reads is a compiler warning.

mod annotations;
mod config;
pub(super) mod modsecurity;
mod policy;
mod read;
pub(crate) mod reference;
mod values;

use std::collections::BTreeMap;

pub(super) use annotations::Annotations;
pub(super) use config::Config;
pub(super) use policy::{SnippetGate, snippet_gate, snippets_are_off};
pub(super) use read::{Acceptance, UNUSABLE, Values, read_config_map};
pub(super) use values::*;

use super::variables::Names;

const NOT_HTTP: &str = "narthex runs snippets only for HTTP";
const MODSECURITY: &str = "narthex has no web application firewall";

/// The entries that fill a struct `T`, by name.
struct Table<T>(BTreeMap<String, Entry<T>>);

enum Entry<T> {
    Honoured(Field<T>),
    /// It tunes something that narthex does not have. The text says what.
    WithoutEffect(&'static str),
    Unsupported(Unsupported),
}

struct Field<T> {
    about: &'static str,
    form: &'static str,
    default: &'static str,
    set: fn(&mut T, &str, &Names) -> Result<(), Invalid>,
    key: Key,
    risk: Risk,
    /// What may stand beside letters and digits, unless validation is off.
    only: Option<&'static str>,
    if_invalid: Acceptance,
    /// For a character that `only` rules out.
    if_forbidden: Acceptance,
    /// Without this other annotation it means nothing.
    needs: Option<&'static str>,
}

/// An annotation's counterpart in the ConfigMap.
#[derive(Clone, Copy, PartialEq)]
enum Key {
    None,
    /// The key of the same name gives the default.
    Inherited,
    /// With `global-` before its name, it is a key for the global auth server.
    Global,
}

#[derive(Clone, Copy)]
struct Unsupported {
    why: &'static str,
}

impl<T> Field<T> {
    fn new(
        about: &'static str,
        form: &'static str,
        default: &'static str,
        set: fn(&mut T, &str, &Names) -> Result<(), Invalid>,
    ) -> Self {
        let if_invalid = Acceptance::Served;
        let if_forbidden = Acceptance::Served;
        Self {
            about,
            form,
            default,
            set,
            key: Key::None,
            risk: Risk::Low,
            only: None,
            if_invalid,
            if_forbidden,
            needs: None,
        }
    }

    fn inherited(self) -> Self {
        Self { key: Key::Inherited, ..self }
    }

    fn global(self) -> Self {
        Self { key: Key::Global, ..self }
    }

    fn medium_risk(self) -> Self {
        Self { risk: Risk::Medium, ..self }
    }

    fn high_risk(self) -> Self {
        Self { risk: Risk::High, ..self }
    }

    fn only(self, others: &'static str) -> Self {
        Self { only: Some(others), ..self }
    }

    fn refuses(self) -> Self {
        Self { if_invalid: Acceptance::Refusing, if_forbidden: Acceptance::Refusing, ..self }
    }

    fn rejects(self) -> Self {
        Self { if_invalid: Acceptance::Rejected, if_forbidden: Acceptance::Rejected, ..self }
    }

    fn rejects_characters(self) -> Self {
        Self { if_forbidden: Acceptance::Rejected, ..self }
    }

    fn needs(self, other: &'static str) -> Self {
        Self { needs: Some(other), ..self }
    }
}

impl<T> Table<T> {
    fn with(mut self, names: &[&str], entry: impl Fn() -> Entry<T>) -> Self {
        self.0.extend(names.iter().map(|&name| (name.to_owned(), entry())));
        self
    }

    fn without_effect(self, why: &'static str, names: &[&str]) -> Self {
        self.with(names, || Entry::WithoutEffect(why))
    }

    /// Skipped, with a warning, unless it is a firewall that would block requests.
    fn unsupported(self, why: &'static str, names: &[&str]) -> Self {
        self.with(names, || Entry::Unsupported(Unsupported { why }))
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &Field<T>)> {
        self.0.iter().filter_map(|(name, entry)| match entry {
            Entry::Honoured(field) => Some((name.as_str(), field)),
            _ => None,
        })
    }

    /// The fields that have a ConfigMap key, by that key.
    fn keys(&self) -> impl Iterator<Item = (String, &Field<T>)> {
        self.fields().filter_map(|(name, field)| match field.key {
            Key::None => None,
            Key::Inherited => Some((name.to_owned(), field)),
            Key::Global => Some((format!("global-{name}"), field)),
        })
    }

    fn defaults(&self) -> T
    where
        T: Default,
    {
        let mut values = T::default();
        for (_, field) in self.fields().filter(|(_, field)| !field.default.is_empty()) {
            let outcome = (field.set)(&mut values, field.default, &Names::new());
            debug_assert!(outcome.is_ok(), "the default {:?} is not valid", field.default);
        }
        values
    }
}

/// Why narthex has no use for this annotation, or with `is_setting`, this key of the ConfigMap.
pub(crate) fn without_effect(name: &str, is_setting: bool) -> Option<&'static str> {
    match (is_setting, annotations::TABLE.0.get(name), config::TABLE.0.get(name)) {
        (false, Some(Entry::WithoutEffect(why)), _)
        | (true, _, Some(Entry::WithoutEffect(why))) => Some(why),
        _ => None,
    }
}

/// Declares a struct and the table that fills it. A field's name, with dashes, is its entry's name,
/// and its doc comment goes into the reference. After `=>` come methods of [`Field`].
macro_rules! table {
    (struct $name:ident {$(
        $(#[doc = $about:literal])+
        $field:ident: $type:ty $(= $default:literal)? $(=> $($trait:ident $(($argument:expr))?),+)?;
    )*}) => {
        #[derive(Clone, Default)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type,)*
        }

        fn honoured() -> super::Table<$name> {
            let fields = [$((
                stringify!($field),
                super::Field::<$name>::new(
                    concat!($($about),+),
                    <$type as Value>::FORM,
                    concat!($($default)?),
                    |values, text, names| Value::parse(text, names).map(|value| values.$field = value),
                )$($(.$trait($($argument)?))+)?,
            )),*];
            let entry = |(name, field): (&str, _)| (name.replace('_', "-"), super::Entry::Honoured(field));
            super::Table(fields.into_iter().map(entry).collect())
        }
    };
}
use table;
