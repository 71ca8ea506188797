use std::fmt;
use std::io::Write;

use crate::{Exchange, Variable};

/// Text with variables, parsed when compiling.
#[derive(Clone, Default, PartialEq)]
pub struct Template(Vec<Part>);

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
        Self(self.0.iter().cloned().chain(rest.into().0).collect())
    }

    pub fn write(&self, exchange: &Exchange, out: &mut Vec<u8>) {
        self.write_escaped(exchange, Escape::None, out);
    }

    pub fn render(&self, exchange: &Exchange) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(exchange, &mut out);
        out
    }

    pub fn write_escaped(&self, exchange: &Exchange, escape: Escape, out: &mut Vec<u8>) {
        for part in &self.0 {
            match part {
                Part::Text(text) => out.extend_from_slice(text.as_bytes()),
                Part::Variable(variable) => {
                    let start = out.len();
                    match variable.write(exchange, out) {
                        Some(()) => escape.apply(out, start),
                        None if escape == Escape::Hex => out.push(b'-'),
                        None => {}
                    }
                }
            }
        }
    }
}

impl Escape {
    fn applies_to(self, byte: u8) -> bool {
        let breaks_a_string = byte < b' ' || byte == b'"' || byte == b'\\';
        breaks_a_string || (self == Self::Hex && byte > b'~')
    }

    fn apply(self, out: &mut Vec<u8>, start: usize) {
        if self == Self::None
            || !out[start..].iter().fold(false, |found, &byte| found | self.applies_to(byte))
        {
            return;
        }
        for byte in out.split_off(start) {
            // Writing to a Vec cannot fail.
            let _ = match (self, byte) {
                _ if !self.applies_to(byte) => out.write_all(&[byte]),
                (Self::Hex, _) => write!(out, "\\x{byte:02X}"),
                (_, b'"' | b'\\' | b'\n' | b'\r' | b'\t') => write!(out, "{}", byte.escape_ascii()),
                _ => write!(out, "\\u{byte:04X}"),
            };
        }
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
        Self(vec![part.into()])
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
        for part in &self.0 {
            match part {
                Part::Text(text) => write!(f, "{}", text.escape_debug())?,
                Part::Variable(variable) => write!(f, "{{{variable:?}}}")?,
            }
        }
        f.write_str("`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn escaped(escape: Escape, value: &str) -> String {
        let mut out = format!("\"{value}").into_bytes();
        escape.apply(&mut out, 1);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn values_stay_inside_their_quotes() {
        let value = "a\"\\\n\x01é";
        assert_eq!(escaped(Escape::Hex, value), r#""a\x22\x5C\x0A\x01\xC3\xA9"#);
        assert_eq!(escaped(Escape::Json, value), r#""a\"\\\n\u0001é"#);
    }
}
