//! The positions of the parts of a document.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Spanned};

/// A document's shape, with the bytes of each part.
pub(super) struct Outline {
    /// The bytes from its key, if it has one, to the end of its value's first token.
    span: Range<usize>,
    /// Its parts by key, or by index as text.
    children: Vec<(String, Outline)>,
}

struct Children(Vec<(String, Outline)>);

impl Outline {
    /// The bytes of the part at `path`, or of as much of the path as there is.
    pub(super) fn span_of(&self, path: &[String]) -> Range<usize> {
        let child = path.split_first().and_then(|(step, rest)| {
            // A list can hold thousands of objects.
            let by_index = step.parse().ok().and_then(|index: usize| self.children.get(index));
            let (_, child) =
                by_index.into_iter().chain(&self.children).find(|(key, _)| key == step)?;
            Some(child.span_of(rest))
        });
        child.unwrap_or(self.span.clone())
    }
}

fn bytes(location: Location) -> Range<usize> {
    let start = location.span().byte_offset().unwrap_or_default() as usize;
    start..start + location.span().byte_len().unwrap_or_default() as usize
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: Children(children), referenced, .. } =
            Spanned::deserialize(deserializer)?;
        let own = bytes(referenced);
        let first = children
            .first()
            .map(|(_, child)| child.span.clone())
            .filter(|first| first.start >= own.start);
        Ok(Self { span: first.unwrap_or(own), children })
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
            let name = bytes(key.referenced);
            let end =
                if child.children.is_empty() { child.span.end.max(name.end) } else { name.end };
            self.0.push((key.value, Outline { span: name.start..end, ..child }));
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
