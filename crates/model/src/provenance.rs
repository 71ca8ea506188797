//! The setting that a step, a guard or a limit was made from.

use std::fmt;
use std::sync::Arc;

use crate::{FieldPath, ObjectRef, Segment};

/// What someone would edit to change a part of a route. It never bears on what that part does.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Provenance {
    Written(Arc<Written>),
    /// A key of the controller's ConfigMap.
    ConfigMap(&'static str),
    /// A key that nobody has set.
    Default(&'static str),
    /// Something that has no key, in words.
    Other(&'static str),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Written {
    /// `None` is the controller's ConfigMap.
    pub object: Option<ObjectRef>,
    pub field: FieldPath,
    /// A directive's name and line, if the field holds a snippet.
    pub directive: Option<(&'static str, u32)>,
}

impl Provenance {
    pub fn field_of(object: ObjectRef, field: FieldPath) -> Self {
        Written { object: Some(object), field, directive: None }.into()
    }
}

impl From<Written> for Provenance {
    fn from(written: Written) -> Self {
        Self::Written(Arc::new(written))
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Written(written) => written.fmt(f),
            Self::ConfigMap(key) => write!(f, "{key} of the ConfigMap"),
            Self::Default(key) => write!(f, "the default of {key}"),
            Self::Other(words) => f.write_str(words),
        }
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, line)) = self.directive {
            write!(f, "{name} on line {line} of ")?;
        }
        match self.field.segments() {
            [.., Segment::Name("annotations" | "data"), Segment::Key(key)] => f.write_str(key)?,
            _ => write!(f, "{}", self.field)?,
        }
        match &self.object {
            Some(object) => write!(f, " of {object}"),
            None => f.write_str(" of the ConfigMap"),
        }
    }
}

/// Routes that behave alike print alike, wherever they were written.
impl fmt::Debug for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}
