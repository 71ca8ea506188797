//! Places within an object.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

/// Where in an object something is written, such as `spec.tls[0].secretName`. Clones share it.
///
/// [`field!`](crate::field!) makes one. Paths sort as their text does.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(Arc<[Segment]>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A field of a struct.
    Name(&'static str),
    /// An item of a list.
    Index(usize),
    /// A key of a map, such as an annotation's name.
    Key(Box<str>),
    /// A place that is no field, such as a flag, a port, another object or an attribute within a
    /// value. Commas set it apart from its neighbours.
    Label(Box<str>),
}

/// A line and a column within a field's text. Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// Makes a [`FieldPath`], as in `field!(spec.rules[index].host)` or `field!(data[key])`.
#[macro_export]
macro_rules! field {
    ($($name:ident $([$subscript:expr])*).+) => {
        <$crate::FieldPath as ::std::iter::FromIterator<_>>::from_iter([$(
            $crate::Segment::Name(stringify!($name)),
            $($crate::Segment::from($subscript),)*
        )+])
    };
}

impl FieldPath {
    /// A place that is no field. See [`Segment::Label`].
    pub fn label(text: impl fmt::Display) -> Self {
        Self::default().labelled(text)
    }

    /// An annotation, given with its prefix.
    pub fn annotation(name: &str) -> Self {
        field!(metadata.annotations[name])
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    pub fn child(&self, name: &'static str) -> Self {
        self.with(Segment::Name(name))
    }

    /// An item of this field, which is a list.
    pub fn index(&self, index: usize) -> Self {
        self.with(Segment::Index(index))
    }

    /// An entry of this field, which is a map.
    pub fn key(&self, key: &str) -> Self {
        self.with(key.into())
    }

    /// A part of this field's value, such as one attribute.
    pub fn labelled(&self, text: impl fmt::Display) -> Self {
        self.with(Segment::Label(text.to_string().into()))
    }

    pub fn join(&self, rest: &Self) -> Self {
        self.0.iter().chain(rest.segments()).cloned().collect()
    }

    /// The field that holds this one if this one is called `name`, and otherwise this one.
    pub fn without_last(&self, name: &str) -> Self {
        match self.segments() {
            [parent @ .., Segment::Name(last)] if *last == name => Self(parent.into()),
            _ => self.clone(),
        }
    }

    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn with(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }
}

impl FromIterator<Segment> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl From<&Self> for FieldPath {
    fn from(path: &Self) -> Self {
        path.clone()
    }
}

impl Ord for FieldPath {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other {
            return Ordering::Equal;
        }
        (self.to_string(), &self.0).cmp(&(other.to_string(), &other.0))
    }
}

impl PartialOrd for FieldPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = None;
        for segment in self.segments() {
            match (previous, segment) {
                (None, _) | (_, Segment::Index(_) | Segment::Key(_)) => {}
                (Some(&Segment::Label(_)), _) | (_, Segment::Label(_)) => f.write_str(", ")?,
                (_, Segment::Name(_)) => f.write_str(".")?,
            }
            match segment {
                Segment::Name(name) => f.write_str(name)?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) => write!(f, "[{key}]")?,
                Segment::Label(text) => f.write_str(text)?,
            }
            previous = Some(segment);
        }
        Ok(())
    }
}

impl fmt::Debug for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<usize> for Segment {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for Segment {
    fn from(key: &T) -> Self {
        Self::Key(key.as_ref().into())
    }
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_reads_as_kubernetes_writes_it() {
        let attribute = FieldPath::annotation("a.io/b").labelled("idle.seconds");
        for (path, text) in [
            (
                field!(spec.rules[2].http.paths[10]).child("path"),
                "spec.rules[2].http.paths[10].path",
            ),
            (field!(data["ssl-ciphers"]), "data[ssl-ciphers]"),
            (FieldPath::label("--configmap"), "--configmap"),
            (
                FieldPath::label("Service shop/web").join(&attribute),
                "Service shop/web, metadata.annotations[a.io/b], idle.seconds",
            ),
        ] {
            assert_eq!(path.to_string(), text);
        }
    }

    #[test]
    fn a_path_starts_only_with_whole_segments() {
        let path = field!(spec.rules[10].backend);
        assert!(path.starts_with(&field!(spec.rules[10])));
        assert!(!path.starts_with(&field!(spec.rules[1])));
        assert_eq!(path.without_last("backend"), field!(spec.rules[10]));
        assert_eq!(path.without_last("end"), path);
    }
}
