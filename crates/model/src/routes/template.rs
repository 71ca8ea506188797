use std::fmt;
use std::sync::Arc;

use crate::Variable;

/// Text with variables, parsed when compiling.
#[derive(Clone, Default, PartialEq)]
pub struct Template(Arc<[Part]>);

#[derive(Clone, PartialEq)]
pub enum Part {
    Text(Box<str>),
    Variable(Variable),
}

/// How a log line keeps a variable's value from passing for part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    /// `\xHH` for quotes, backslashes and all but printable ASCII; `-` for an unset variable.
    Hex,
    Json,
    None,
}

impl Template {
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// This and then `rest`.
    pub fn then(&self, rest: impl Into<Self>) -> Self {
        Self(self.0.iter().cloned().chain(rest.into().0.iter().cloned()).collect())
    }
}

impl<P: Into<Part>> FromIterator<P> for Template {
    fn from_iter<I: IntoIterator<Item = P>>(parts: I) -> Self {
        Self(parts.into_iter().map(Into::into).collect())
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Variable> for Part {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}

impl<P: Into<Part>> From<P> for Template {
    fn from(part: P) -> Self {
        Self(Arc::new([part.into()]))
    }
}

/// A template from text and variables: `template!["https://", Variable::Host]`.
#[macro_export]
macro_rules! template {
    ($($part:expr),* $(,)?) => {
        $crate::Template::from_iter([$($crate::Part::from($part)),*])
    };
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`")?;
        for part in self.parts() {
            match part {
                Part::Text(text) => write!(f, "{}", text.escape_debug())?,
                Part::Variable(variable) => write!(f, "{{{variable:?}}}")?,
            }
        }
        f.write_str("`")
    }
}
