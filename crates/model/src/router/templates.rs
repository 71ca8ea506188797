//! Renders templates, and the lookups in them.

use std::borrow::Cow;
use std::io::Write;
use std::net::IpAddr;

use super::memory::MAX_VALUE;
use crate::{Escape, Exchange, Lookup, Part, Template, Variable};

impl Template {
    #[inline]
    pub fn write(&self, exchange: &Exchange, out: &mut Vec<u8>) {
        for part in self.parts() {
            match part {
                Part::Text(text) => out.extend_from_slice(text.as_bytes()),
                Part::Variable(variable) => _ = variable.write(exchange, out),
            }
        }
    }

    pub fn render(&self, exchange: &Exchange) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(exchange, &mut out);
        out
    }

    /// As [`Self::render`], but text that exists already is not copied.
    pub(crate) fn view<'a>(&'a self, exchange: &'a Exchange) -> Cow<'a, [u8]> {
        match self.parts() {
            [Part::Variable(Variable::Path)] => Cow::Borrowed(&exchange.uri.path),
            [Part::Variable(Variable::Host)] => Cow::Borrowed(exchange.host_name.as_bytes()),
            [Part::Variable(Variable::Method)] => {
                Cow::Borrowed(exchange.method().as_str().as_bytes())
            }
            _ => self.value(exchange),
        }
    }

    /// The same, for a value that outlasts changes to the exchange.
    pub(crate) fn value(&self, exchange: &Exchange) -> Cow<'_, [u8]> {
        match self.parts() {
            [Part::Text(text)] => Cow::Borrowed(text.as_bytes()),
            _ => Cow::Owned(self.render(exchange)),
        }
    }

    pub fn write_escaped(&self, exchange: &Exchange, escape: Escape, out: &mut Vec<u8>) {
        for part in self.parts() {
            match part {
                Part::Text(text) => out.extend_from_slice(text.as_bytes()),
                Part::Variable(variable) => {
                    let start = out.len();
                    match variable.write(exchange, out) {
                        Some(_) => escape.apply(out, start),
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

impl Lookup {
    pub(super) fn write(&self, exchange: &Exchange, out: &mut Vec<u8>) {
        let memory = &exchange.memory;
        if memory.is_spoilt.get() {
            return;
        }
        if let Some(known) = self.slot.as_ref().and_then(|slot| memory.slot(slot)) {
            out.extend_from_slice(&known);
            return;
        }
        let value = self.find(exchange).filter(|value| value.len() <= MAX_VALUE);
        let Some(value) = value else { return memory.is_spoilt.set(true) };
        out.extend_from_slice(&value);
        if let Some(slot) = &self.slot {
            memory.store(slot, value);
        }
    }

    /// `None` if a pattern gives up.
    fn find(&self, exchange: &Exchange) -> Option<Vec<u8>> {
        let key = self.key.render(exchange);
        if let Some(value) = self.exact.get(&key.to_ascii_lowercase()) {
            return Some(value.render(exchange));
        }
        // As in nginx, an empty key matches no pattern.
        let patterns = if key.is_empty() { &[] } else { &self.patterns[..] };
        for (pattern, value) in patterns {
            if let Some(captures) = pattern.captures(&key).ok()? {
                if !captures.is_empty() {
                    exchange.memory.capture(pattern, captures);
                }
                return Some(value.render(exchange));
            }
        }
        let address = str::from_utf8(&key).ok().and_then(|key| key.parse::<IpAddr>().ok());
        let found = address
            .and_then(|address| self.networks.iter().find(|(net, _)| net.contains(&address)));
        Some(found.map_or(&self.otherwise, |(_, value)| value).render(exchange))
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
