//! Annotations, attributes and ConfigMap keys, each declared once in a [`Table`].
//!
//! [`keys!`] declares the honoured ones with their types. A [`Reader`] turns a [`Source`]'s text
//! into those types and reports all that it cannot use, in a dialect's [`Wording`]. `check` and the
//! reference read the same tables, and a key that no code reads is a compiler warning.

mod declare;
mod entry;
mod reader;
mod reference;
mod source;
mod table;
mod values;
mod wording;

pub(crate) use self::declare::{Key, Record, keys};
pub(crate) use self::entry::{Counterpart, Entry, Risk};
pub(crate) use self::reader::{Notes, Reader};
pub(crate) use self::source::Source;
pub(crate) use self::table::{Support, Table, wildcard};
pub(crate) use self::values::*;
pub(crate) use self::wording::{Wording, quoted, unknown};
