//! Declares honoured keys with the types of their values.

use std::marker::PhantomData;

use super::{Entry, Invalid, Names};

/// An entry whose value is a `T`. A [`Reader`](super::Reader) parses it when it is asked for.
pub(crate) struct Key<T>(pub(crate) Entry, pub(crate) PhantomData<T>);

/// A struct with a field for each entry, for values that are all parsed at once or inherited.
pub(crate) trait Record: Default {
    const ENTRIES: &[Entry];

    /// Parses `text` into the field of `entry`. An error leaves the field as it was.
    fn set(&mut self, entry: &Entry, text: &str, names: &Names) -> Result<(), Invalid>;

    /// The names of the entries that its own map has set, and that it has not inherited.
    fn given(&mut self) -> &mut Vec<&'static str>;

    /// The record with the defaults that its entries declare.
    fn defaults() -> Self {
        let mut record = Self::default();
        for entry in Self::ENTRIES.iter().filter(|entry| !entry.default.is_empty()) {
            let parsed = record.set(entry, entry.default, &Names::new());
            debug_assert!(parsed.is_ok(), "the default of {} is not valid", entry.name);
        }
        record
    }
}

/// Declares one key for each line, as in `port: u16 = "syslog-port" or "514" => guards;`.
///
/// After `LIST:` the lines become [`Key`] constants and a list of their entries, and within
/// `struct Name { … }` the fields of a [`Record`]. A line's doc comment goes into the reference,
/// and after `=>` come methods of [`Entry`].
macro_rules! keys {
    (struct $record:ident {$(
        $(#[doc = $about:literal])+
        $field:ident: $type:ty = $name:literal $(or $default:literal)?
            $(=> $($method:ident $(($argument:expr))?),+)?;
    )*}) => {
        #[derive(Clone, Default)]
        pub(crate) struct $record {
            $(pub(crate) $field: $type,)*
            pub(crate) given: Vec<&'static str>,
        }

        impl $crate::keys::Record for $record {
            const ENTRIES: &[$crate::keys::Entry] = &[$(
                $crate::keys::Entry::new::<$type>($name, concat!($($about),+), concat!($($default)?))
                    $($(.$method($($argument)?))+)?
            ),*];

            fn given(&mut self) -> &mut Vec<&'static str> {
                &mut self.given
            }

            fn set(
                &mut self,
                entry: &$crate::keys::Entry,
                text: &str,
                names: &$crate::keys::Names,
            ) -> Result<(), $crate::keys::Invalid> {
                match entry.name {
                    $($name => self.$field = $crate::keys::Value::parse_with(text, names)?,)*
                    _ => {}
                }
                Ok(())
            }
        }
    };
    ($visibility:vis $list:ident:$(
        $(#[doc = $about:literal])+
        $key:ident: $type:ty = $name:literal $(or $default:literal)?
            $(=> $($method:ident $(($argument:expr))?),+)?;
    )*) => {
        $(pub(crate) const $key: $crate::keys::Key<$type> = $crate::keys::Key(
            $crate::keys::Entry::new::<$type>($name, concat!($($about),+), concat!($($default)?))
                $($(.$method($($argument)?))+)?,
            std::marker::PhantomData,
        );)*

        // The list does not name the constants, so that one which no code reads is a warning.
        $visibility const $list: &[$crate::keys::Entry] = &[$(
            $crate::keys::Entry::new::<$type>($name, concat!($($about),+), concat!($($default)?))
                $($(.$method($($argument)?))+)?
        ),*];
    };
}
pub(crate) use keys;
