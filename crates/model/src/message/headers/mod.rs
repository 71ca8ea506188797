mod names;
mod tidy;

use std::fmt;

pub(crate) use self::names::{Sieve, folded};
pub use self::names::{is_plain_name_byte, is_same_name};

/// Header fields in the order and the letter case that they came in. Lookups ignore case.
///
/// No value ever holds a CR, an LF or a NUL, so none can begin another field. Other control bytes
/// pass, as they do through nginx.
#[derive(Clone, Default)]
pub struct Headers {
    /// One `Name: value\r\n` for each field. The lines of removed fields stay as gaps.
    text: Vec<u8>,
    fields: Vec<Field>,
    /// Each name that was ever added.
    sieve: Sieve,
}

#[derive(Clone, Copy)]
struct Field {
    start: usize,
    colon: usize,
    end: usize,
}

impl Field {
    fn name(self, text: &[u8]) -> &[u8] {
        &text[self.start..self.colon]
    }

    fn value(self, text: &[u8]) -> &[u8] {
        &text[self.colon + 2..self.end]
    }

    fn line(self, text: &[u8]) -> &[u8] {
        &text[self.start..self.end + 2]
    }

    #[inline]
    fn is(self, text: &[u8], name: &str) -> bool {
        self.colon - self.start == name.len() && is_same_name(self.name(text), name)
    }
}

impl Headers {
    pub fn with_capacity(fields: usize, bytes: usize) -> Self {
        Self {
            text: Vec::with_capacity(bytes),
            fields: Vec::with_capacity(fields),
            sieve: Sieve::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.fields.len()
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// No less than the size of the fields in HTTP/1.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.fields.iter().map(|field| (field.name(&self.text), field.value(&self.text)))
    }

    /// The first value of this name.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.get_all(name).next()
    }

    #[inline]
    pub fn get_all<'a>(&'a self, name: &str) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        let fields = if self.sieve.may_hold(name.as_bytes()) { &self.fields[..] } else { &[] };
        let named = fields.iter().filter(move |field| field.is(&self.text, name));
        named.map(|field| field.value(&self.text))
    }

    /// The items of a comma-separated list, across all fields of this name.
    pub fn list<'a>(&'a self, name: &str) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        self.get_all(name).flat_map(|value| value.split(|&b| b == b',')).map(<[u8]>::trim_ascii)
    }

    pub fn has_token(&self, name: &str, token: &str) -> bool {
        let lists_it = |value: &[u8]| {
            value.split(|&byte| byte == b',').any(|item| is_same_name(item.trim_ascii(), token))
        };
        self.get_all(name).any(lists_it)
    }

    /// The names that it has, or has had, or was offered without a value.
    pub(crate) fn sieve(&self) -> Sieve {
        self.sieve
    }

    /// Whether `Content-Type` names one of these. `*` stands for any.
    pub(crate) fn has_media_type(&self, types: &[String]) -> bool {
        let own =
            self.get("content-type").and_then(|value| value.split(|&byte| byte == b';').next());
        let is = |name: &String| {
            own.is_some_and(|own| own.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
        };
        types.iter().any(|name| name == "*" || is(name))
    }

    /// For a body that means the same in other bytes.
    pub(crate) fn weaken_tag(&mut self) {
        if let Some(strong) = self.get("etag").filter(|tag| tag.starts_with(b"\"")) {
            self.set("ETag", [b"W/", strong].concat());
        }
    }

    /// Adds a field. The name must be printable ASCII without a colon.
    pub fn append(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let field = self.write_line(name.as_ref(), |text| {
            write_escaped(text, |text| text.extend_from_slice(value.as_ref()));
        });
        self.fields.push(field);
    }

    /// Adds a field, unless its value would have to be escaped. Returns whether it was added.
    #[must_use]
    pub fn try_append(&mut self, name: &[u8], value: &[u8]) -> bool {
        if has_forbidden(value) {
            return false;
        }
        let field = self.write_line(name, |text| text.extend_from_slice(value));
        self.fields.push(field);
        true
    }

    /// Adds a field with the value that `write` appends, unless that is nothing.
    pub fn append_with(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>)) {
        self.append_unless_empty(name, |text| write_escaped(text, write));
    }

    /// As [`Self::append_with`] for each item, but their values are checked in one go.
    pub(crate) fn append_each<'a, T: 'a>(
        &mut self,
        items: &'a [T],
        name: impl Fn(&'a T) -> &'a str,
        write: impl Fn(&'a T, &mut Vec<u8>),
    ) {
        let size = self.text.len();
        let count = self.fields.len();
        for item in items {
            self.append_unless_empty(name(item), |text| write(item, text));
        }
        // Each line ends with two such bytes, so any more are in a value.
        if count_low_bytes(&self.text[size..]) > 2 * (self.fields.len() - count) {
            self.text.truncate(size);
            self.fields.truncate(count);
            for item in items {
                self.append_with(name(item), |text| write(item, text));
            }
        }
    }

    /// Adds those fields of `other` whose name passes the test.
    pub(crate) fn append_from(&mut self, other: &Self, keep: impl Fn(&[u8]) -> bool) {
        for field in &other.fields {
            let name = field.name(&other.text);
            if keep(name) {
                let start = self.text.len();
                self.text.extend_from_slice(field.line(&other.text));
                self.sieve.add(name);
                self.fields.push(Field {
                    start,
                    colon: start + name.len(),
                    end: self.text.len() - 2,
                });
            }
        }
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.remove(name);
        self.append(name, value);
    }

    #[inline]
    pub fn remove(&mut self, name: &str) {
        if self.sieve.may_hold(name.as_bytes()) {
            self.fields.retain(|field| !field.is(&self.text, name));
        }
    }

    /// Replaces the fields of this name, or removes them if the value is empty.
    pub(crate) fn set_or_remove(&mut self, name: &str, value: &[u8]) {
        self.remove(name);
        self.append_with(name, |out| out.extend_from_slice(value));
    }

    /// Removes the fields whose names begin like this.
    pub(crate) fn remove_family(&mut self, start: &str) {
        self.retain(|name| {
            !name.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
        });
    }

    /// The same for names that only look so once they are [`folded`].
    pub(crate) fn remove_lookalikes(&mut self, start: &str) {
        self.retain(|name| !folded(name).take(start.len()).eq(folded(start.as_bytes())));
    }

    /// Replaces each value of this name for which `change` gives a new one.
    pub(crate) fn replace_values(&mut self, name: &str, change: impl Fn(&[u8]) -> Option<Vec<u8>>) {
        for at in 0..self.fields.len() {
            let field = self.fields[at];
            if field.is(&self.text, name)
                && let Some(value) = change(field.value(&self.text))
            {
                let name = field.name(&self.text).to_vec();
                self.fields[at] =
                    self.write_line(&name, |text| write_escaped(text, |text| text.extend(value)));
            }
        }
    }

    /// The values that this name had when [`Headers::size`] was `size`, whatever was done since.
    pub(crate) fn earlier<'a>(&'a self, size: usize, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.text[..size.min(self.text.len())].split(|&byte| byte == b'\n').filter_map(
            move |line| {
                let (key, rest) = line.split_at_checked(name.len())?;
                let value = rest.strip_prefix(b": ")?.strip_suffix(b"\r")?;
                if key.eq_ignore_ascii_case(name.as_bytes()) { Some(value) } else { None }
            },
        )
    }

    /// Keeps the fields whose name passes the test.
    pub fn retain(&mut self, mut keep: impl FnMut(&[u8]) -> bool) {
        self.fields.retain(|field| keep(field.name(&self.text)));
    }

    /// Appends the fields as HTTP/1 lines.
    pub fn encode(&self, out: &mut Vec<u8>) {
        for run in self.fields.chunk_by(|field, next| field.end + 2 == next.start) {
            out.extend_from_slice(&self.text[run[0].start..run[run.len() - 1].end + 2]);
        }
    }

    /// `write` must add no forbidden byte.
    #[inline]
    fn append_unless_empty(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>)) {
        let field = self.write_line(name.as_bytes(), write);
        if field.end == field.colon + 2 {
            self.text.truncate(field.start);
        } else {
            self.fields.push(field);
        }
    }

    /// `write` must add no forbidden byte.
    #[inline]
    fn write_line(&mut self, name: &[u8], write: impl FnOnce(&mut Vec<u8>)) -> Field {
        let start = self.text.len();
        self.sieve.add(name);
        self.text.extend_from_slice(name);
        self.text.extend_from_slice(b": ");
        write(&mut self.text);
        let end = self.text.len();
        self.text.extend_from_slice(b"\r\n");
        Field { start, colon: start + name.len(), end }
    }
}

fn write_escaped(text: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = text.len();
    write(text);
    if has_forbidden(&text[start..]) {
        escape_from(text, start);
    }
}

#[cold]
fn escape_from(text: &mut Vec<u8>, start: usize) {
    for byte in text.split_off(start) {
        if is_forbidden(byte) {
            text.extend_from_slice(percent_encoding::percent_encode_byte(byte).as_bytes());
        } else {
            text.push(byte);
        }
    }
}

#[inline]
fn has_forbidden(value: &[u8]) -> bool {
    // The search for the lowest byte is vectorised, and clears nearly every value.
    let lowest = value.iter().copied().fold(u8::MAX, u8::min);
    lowest <= b'\r' && value.iter().copied().any(is_forbidden)
}

/// Counts the bytes up to CR, among which are all the forbidden ones.
fn count_low_bytes(text: &[u8]) -> usize {
    // A sum that fits into a byte is vectorised.
    let count = |piece: &[u8]| piece.iter().map(|&byte| u8::from(byte <= b'\r')).sum::<u8>();
    text.chunks(128).map(|piece| usize::from(count(piece))).sum()
}

fn is_forbidden(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n' | b'\0')
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = String::from_utf8_lossy;
        f.debug_map().entries(self.iter().map(|(name, value)| (text(name), text(value)))).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(headers: &Headers) -> String {
        let mut out = Vec::new();
        headers.encode(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn order_and_case_are_kept_and_lookups_ignore_case() {
        let mut headers = Headers::default();
        headers.append("SOAPAction", "a");
        headers.append("x-gone", "b");
        headers.append("ETag", "");
        headers.remove("X-Gone");
        assert_eq!(headers.get("soapaction"), Some(&b"a"[..]));
        assert_eq!(encoded(&headers), "SOAPAction: a\r\nETag: \r\n");
    }

    #[test]
    fn a_value_cannot_begin_another_field() {
        let mut headers = Headers::default();
        headers.append_with("Location", |out| out.extend_from_slice(b"/a\r\nSet-Cookie: x\0"));
        headers.append_with("Empty", |_| {});
        assert_eq!(encoded(&headers), "Location: /a%0D%0ASet-Cookie: x%00\r\n");
        headers.replace_values("location", |_| Some(b"/b\n".to_vec()));
        headers.append("Other", "a\tb\r");
        assert!(!headers.try_append(b"Refused", b"a\0"));
        assert_eq!(encoded(&headers), "Location: /b%0A\r\nOther: a\tb%0D\r\n");
    }

    #[test]
    fn nor_can_one_among_many() {
        for (value, kept) in
            [("b", "b"), ("b\tc", "b\tc"), ("b\r\nC: d", "b%0D%0AC: d"), ("\0", "%00")]
        {
            let mut headers = Headers::default();
            headers.append("First", "1");
            let items = [("A", "a"), ("Empty", ""), ("B", value)];
            headers.append_each(&items, |item| item.0, |item, out| out.extend(item.1.bytes()));
            assert_eq!(encoded(&headers), format!("First: 1\r\nA: a\r\nB: {kept}\r\n"));
        }
    }
}
