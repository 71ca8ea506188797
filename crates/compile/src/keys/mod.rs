//! Annotations and attributes, each declared once as a typed constant. The parsers and the
//! reference read the same declaration, and a key that no code reads is a compiler warning.

mod reader;
mod reference;
mod values;

use std::marker::PhantomData;

#[cfg(feature = "cloud")]
pub(crate) use self::reader::unknown;
pub(crate) use self::reader::{Notes, Reader, Source};
pub(crate) use self::values::*;

pub(crate) struct Key<T>(pub(crate) Entry, pub(crate) PhantomData<T>);

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// A star stands for any text.
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
    pub(crate) form: fn() -> String,
    pub(crate) check: fn(&str) -> Result<(), Invalid>,
    pub(crate) default: &'static str,
    /// It decides who gets in or where traffic goes, so an invalid value refuses traffic.
    pub(crate) guards: bool,
}

/// Names, with the reason that they share.
pub(crate) type Group = (&'static str, &'static [&'static str]);

pub(crate) struct Table {
    pub(crate) prefix: &'static str,
    pub(crate) honoured: &'static [Entry],
    pub(crate) without_effect: &'static [Group],
    /// Skipped, with a warning.
    pub(crate) unsupported: &'static [Group],
    /// They keep clients out, so traffic is refused unless the operator waives them.
    pub(crate) unenforceable: &'static [Group],
}

impl Table {
    pub(crate) const EMPTY: Self = Self {
        prefix: "",
        honoured: &[],
        without_effect: &[],
        unsupported: &[],
        unenforceable: &[],
    };

    /// Why narthex has no use for this annotation, given in full.
    pub(crate) fn why_without_effect(&self, annotation: &str) -> Option<&'static str> {
        let name = annotation.strip_prefix(self.prefix)?;
        let has = |groups: &[Group]| {
            groups
                .iter()
                .find(|(_, names)| names.iter().any(|it| wildcard(it, name).is_some()))
                .copied()
        };
        has(self.without_effect).filter(|_| has(self.unenforceable).is_none()).map(|(why, _)| why)
    }
}

/// What the star of `pattern` stands for in `name`, if they match.
pub(crate) fn wildcard<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == name).then_some(""),
    }
}

/// Declares a [`Key`] for each line, and a list of their entries. A doc comment goes into the
/// reference.
macro_rules! keys {
    ($list:ident:$(
        $(#[doc = $about:literal])+
        $key:ident: $type:ty = $name:literal $(or $default:literal)? $(=> $guards:ident)?;
    )*) => {
        $(pub(crate) const $key: $crate::keys::Key<$type> = $crate::keys::Key(
            keys!(@entry $type, $name, concat!($($about),+), concat!($($default)?), $($guards)?),
            std::marker::PhantomData,
        );)*
        const $list: &[$crate::keys::Entry] =
            &[$(keys!(@entry $type, $name, concat!($($about),+), concat!($($default)?), $($guards)?)),*];
    };
    (@entry $type:ty, $name:expr, $about:expr, $default:expr, $($guards:ident)?) => {
        $crate::keys::Entry {
            name: $name,
            about: $about,
            form: <$type as $crate::keys::Value>::form,
            check: |text| <$type as $crate::keys::Value>::parse(text).map(drop),
            default: $default,
            guards: !stringify!($($guards)?).is_empty(),
        }
    };
}
pub(crate) use keys;
