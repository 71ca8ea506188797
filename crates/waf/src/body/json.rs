//! Makes an argument of each value, under libmodsecurity's names: `json.items.array_0.id`.

use std::fmt;
use std::io::Write;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::rule::Variable;
use crate::settings::{MAX_JSON_DEPTH, Settings};
use crate::store::Store;

struct Walk<'a> {
    store: &'a mut Store,
    name: Vec<u8>,
    levels_left: usize,
    arguments_limit: usize,
}

/// The key of an object's member, which is added to the name.
struct Key<'a>(&'a mut Vec<u8>);

pub(super) fn parse(body: &[u8], settings: &Settings, store: &mut Store) -> Result<(), String> {
    let mut walk = Walk {
        store,
        name: b"json".to_vec(),
        levels_left: settings.json_depth.unwrap_or(MAX_JSON_DEPTH),
        arguments_limit: settings.arguments_limit.unwrap_or(usize::MAX),
    };
    let mut parser = serde_json::Deserializer::from_slice(body);
    parser.disable_recursion_limit();
    walk.deserialize(&mut parser).and_then(|()| parser.end()).map_err(|error| error.to_string())
}

impl Walk<'_> {
    fn add<E: Error>(&mut self, value: &str) -> Result<(), E> {
        if self.store.entries(Variable::Args).len() >= self.arguments_limit {
            return Err(E::custom("it has more arguments than SecArgumentsLimit allows"));
        }
        self.store.add_argument(Variable::ArgsPost, &self.name, value.as_bytes()).map_err(E::custom)
    }

    /// Calls `next` until it says that the object or array has ended.
    fn nested<E: Error>(
        &mut self,
        mut next: impl FnMut(&mut Self) -> Result<bool, E>,
    ) -> Result<(), E> {
        let levels_left = self.levels_left;
        self.levels_left = levels_left.checked_sub(1).ok_or_else(|| E::custom("it is too deep"))?;
        let length = self.name.len();
        while next(self)? {
            self.name.truncate(length);
        }
        self.name.truncate(length);
        self.levels_left = levels_left;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.add("")
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.add(if value { "true" } else { "false" })
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.add(itoa::Buffer::new().format(value))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.add(itoa::Buffer::new().format(value))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.add(&format!("{value:?}"))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.add(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut index = 0;
        self.nested(|walk| {
            let _ = write!(walk.name, ".array_{index}");
            index += 1;
            Ok(items.next_element_seed(walk)?.is_some())
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        self.nested(|walk| match members.next_key_seed(Key(&mut walk.name))? {
            Some(()) => members.next_value_seed(walk).map(|()| true),
            None => Ok(false),
        })
    }
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_bytes(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_bytes<E: Error>(self, key: &[u8]) -> Result<(), E> {
        self.0.push(b'.');
        self.0.extend_from_slice(if key.is_empty() { b"empty-key" } else { key });
        Ok(())
    }
}
