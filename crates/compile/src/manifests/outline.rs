use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

/// A document's shape, with the line of each part.
pub(super) struct Outline {
    line: u64,
    /// By key, or by index as text.
    children: Vec<(String, Outline)>,
}

struct Children(Vec<(String, Outline)>);

impl Outline {
    /// The line of the part at `path`, or of as much of the path as there is.
    pub(super) fn line_of(&self, path: &[String]) -> u64 {
        let child = path.split_first().and_then(|(step, rest)| {
            self.children.iter().find(|(key, _)| key == step).map(|(_, child)| child.line_of(rest))
        });
        child.unwrap_or(self.line)
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Children>::deserialize(deserializer)?;
        Ok(Self { line: spanned.referenced.line(), children: spanned.value.0 })
    }
}

impl<'de> Deserialize<'de> for Children {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

macro_rules! leaves {
    ($($visit:ident($($type:ty)?),)*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Children {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, child)) = map.next_entry::<Spanned<String>, Outline>()? {
            self.0.push((key.value, Outline { line: key.referenced.line(), ..child }));
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(child) = items.next_element()? {
            self.0.push((self.0.len().to_string(), child));
        }
        Ok(self)
    }

    leaves! {
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_bytes(&[u8]),
    }
}
