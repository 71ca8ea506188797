//! Reads a line of an access log by the format that wrote it.

use std::borrow::Cow;

use memchr::memmem::Finder;
use narthex_model::{AccessLog, AttemptField, Escape, Part, Variable};

pub(super) struct LogFormat {
    /// The text before the first variable.
    opening: Finder<'static>,
    /// Each variable, with the text that follows it.
    columns: Vec<(Variable, Finder<'static>)>,
    escape: Escape,
}

impl LogFormat {
    pub(super) fn of(log: &AccessLog) -> Self {
        let mut opening = String::new();
        let mut columns = Vec::<(Variable, String)>::new();
        for part in log.format.parts() {
            match (part, columns.last_mut()) {
                (Part::Variable(variable), _) => columns.push((variable.clone(), String::new())),
                (Part::Text(text), Some((_, after))) => after.push_str(text),
                (Part::Text(text), None) => opening.push_str(text),
            }
        }
        // A format that was written as a block of YAML ends in a newline.
        if let Some((_, after)) = columns.last_mut() {
            after.truncate(after.trim_end().len());
        }
        let finder = |text: &str| Finder::new(text).into_owned();
        Self {
            opening: finder(&opening),
            columns: columns.into_iter().map(|(it, after)| (it, finder(&after))).collect(),
            escape: log.escape,
        }
    }

    pub(super) fn has(&self, wanted: &Variable) -> bool {
        self.columns.iter().any(|(variable, _)| variable == wanted)
    }

    /// Hands over each variable that has a value. It is `None` if the line has another form.
    ///
    /// `kubectl logs`, stern and container runtimes put words of their own before a line.
    pub(super) fn read<'a>(
        &'a self,
        line: &'a [u8],
        mut take: impl FnMut(&'a Variable, Cow<'a, [u8]>),
    ) -> Option<()> {
        let mut rest = &line[self.opening.find(line)? + self.opening.needle().len()..];
        for (index, (variable, after)) in self.columns.iter().enumerate() {
            let is_last = index + 1 == self.columns.len();
            let end = match after.needle() {
                [] if is_last => rest.len(),
                _ => self.end_of(variable, after, rest)?,
            };
            let mut value = &rest[..end];
            rest = &rest[end + after.needle().len()..];
            if index == 0 && self.opening.needle().is_empty() && spaces_in(variable) == 0 {
                value = value.rsplit(|&byte| byte == b' ').next()?;
            }
            if !matches!(value, b"" | b"-") {
                take(variable, self.unescaped(value));
            }
        }
        Some(())
    }

    /// The first place where the following text stands and is no part of the value.
    fn end_of(&self, variable: &Variable, after: &Finder, rest: &[u8]) -> Option<usize> {
        let is_list = matches!(variable, Variable::Attempts(_) | Variable::ForwardedChain(_));
        after.find_iter(rest).find(|&end| {
            let (value, next) = rest.split_at(end);
            if next.starts_with(b" ") {
                // nginx puts ", " between attempts, and " : " between backends.
                let goes_on =
                    value.ends_with(b",") || value.ends_with(b" :") || next.starts_with(b" : ");
                let spaces = memchr::memchr_iter(b' ', value).count();
                return !(is_list && goes_on) && spaces >= spaces_in(variable);
            }
            let backslashes = value.iter().rev().take_while(|&&byte| byte == b'\\').count();
            self.escape != Escape::Json || backslashes % 2 == 0
        })
    }

    fn unescaped<'a>(&self, value: &'a [u8]) -> Cow<'a, [u8]> {
        if self.escape == Escape::None || memchr::memchr(b'\\', value).is_none() {
            return value.into();
        }
        let mut plain = Vec::with_capacity(value.len());
        let mut rest = value;
        while let Some(&first) = rest.first() {
            let (byte, length) = escaped_byte(rest).unwrap_or((first, 1));
            plain.push(byte);
            rest = &rest[length..];
        }
        plain.into()
    }
}

pub(super) const POD_ADDRESS: Variable = Variable::Attempts(AttemptField::Endpoint);
pub(super) const POD_STATUS: Variable = Variable::Attempts(AttemptField::Status);

fn spaces_in(variable: &Variable) -> usize {
    match variable {
        Variable::RequestLine => 2,
        Variable::Time(format) => format.matches(' ').count(),
        _ => 0,
    }
}

/// The byte that an escape at the start stands for, and the length of that escape.
fn escaped_byte(text: &[u8]) -> Option<(u8, usize)> {
    let of_hex = |digits: [u8; 2]| u8::from_str_radix(str::from_utf8(&digits).ok()?, 16).ok();
    match *text {
        [b'\\', b'x', high, low, ..] => Some((of_hex([high, low])?, 4)),
        [b'\\', b'u', b'0', b'0', high, low, ..] => Some((of_hex([high, low])?, 6)),
        [b'\\', b't', ..] => Some((b'\t', 2)),
        [b'\\', itself @ (b'"' | b'\\'), ..] => Some((itself, 2)),
        _ => None,
    }
}
