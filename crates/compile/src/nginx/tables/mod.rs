//! Every annotation and ConfigMap key, declared once. The parser and the reference both read these
//! tables, and an honoured entry that no code reads is a compiler warning.

mod annotations;
mod config;
mod read;
pub mod reference;
mod values;

use std::collections::BTreeMap;

pub(super) use annotations::Annotations;
pub(super) use config::Config;
pub(super) use values::*;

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
    set: fn(&mut T, &str) -> Result<(), Invalid>,
    /// The ConfigMap key of the same name gives the default.
    inherited: bool,
}

#[derive(Clone, Copy)]
struct Unsupported {
    why: &'static str,
    /// It guards or steers traffic, so serving without it is not safe.
    refuses: bool,
}

impl<T> Field<T> {
    fn inherited(self) -> Self {
        Self { inherited: true, ..self }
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

    /// Skipped, with a warning.
    fn unsupported(self, why: &'static str, names: &[&str]) -> Self {
        self.with(names, || Entry::Unsupported(Unsupported { why, refuses: false }))
    }

    fn refused(self, why: &'static str, names: &[&str]) -> Self {
        self.with(names, || Entry::Unsupported(Unsupported { why, refuses: true }))
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &Field<T>)> {
        self.0.iter().filter_map(|(name, entry)| match entry {
            Entry::Honoured(field) => Some((name.as_str(), field)),
            _ => None,
        })
    }

    fn defaults(&self) -> T
    where
        T: Default,
    {
        let mut values = T::default();
        for (_, field) in self.fields().filter(|(_, field)| !field.default.is_empty()) {
            let outcome = (field.set)(&mut values, field.default);
            debug_assert!(outcome.is_ok(), "the default {:?} is not valid", field.default);
        }
        values
    }
}

/// Declares a struct and the table that fills it. A field's name, with dashes, is its entry's name,
/// and its doc comment goes into the reference. After `=>` come methods of [`Field`].
macro_rules! table {
    (struct $name:ident {$(
        $(#[doc = $about:literal])+
        $field:ident: $type:ty $(= $default:literal)? $(=> $($trait:ident),+)?;
    )*}) => {
        #[derive(Clone, Default)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type,)*
        }

        fn honoured() -> super::Table<$name> {
            let fields = [$((
                stringify!($field),
                super::Field::<$name> {
                    about: concat!($($about),+),
                    form: <$type as Value>::FORM,
                    default: concat!($($default)?),
                    set: |values, text| Value::parse(text).map(|value| values.$field = value),
                    inherited: false,
                }$($(.$trait())+)?,
            )),*];
            let entry = |(name, field): (&str, _)| (name.replace('_', "-"), super::Entry::Honoured(field));
            super::Table(fields.into_iter().map(entry).collect())
        }
    };
}
use table;
