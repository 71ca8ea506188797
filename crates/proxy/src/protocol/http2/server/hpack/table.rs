//! The fields that a header block can name by an index (RFC 7541, section 2.3).

use std::collections::VecDeque;

/// The protocol's default, which the proxy never raises.
pub(crate) const MAX_TABLE_SIZE: usize = 4096;
const ENTRY_OVERHEAD: usize = 32;

/// RFC 7541, appendix A. The first has the index 1.
static STATIC: [(&str, &str); 61] = [
    (":authority", ""),
    (":method", "GET"),
    (":method", "POST"),
    (":path", "/"),
    (":path", "/index.html"),
    (":scheme", "http"),
    (":scheme", "https"),
    (":status", "200"),
    (":status", "204"),
    (":status", "206"),
    (":status", "304"),
    (":status", "400"),
    (":status", "404"),
    (":status", "500"),
    ("accept-charset", ""),
    ("accept-encoding", "gzip, deflate"),
    ("accept-language", ""),
    ("accept-ranges", ""),
    ("accept", ""),
    ("access-control-allow-origin", ""),
    ("age", ""),
    ("allow", ""),
    ("authorization", ""),
    ("cache-control", ""),
    ("content-disposition", ""),
    ("content-encoding", ""),
    ("content-language", ""),
    ("content-length", ""),
    ("content-location", ""),
    ("content-range", ""),
    ("content-type", ""),
    ("cookie", ""),
    ("date", ""),
    ("etag", ""),
    ("expect", ""),
    ("expires", ""),
    ("from", ""),
    ("host", ""),
    ("if-match", ""),
    ("if-modified-since", ""),
    ("if-none-match", ""),
    ("if-range", ""),
    ("if-unmodified-since", ""),
    ("last-modified", ""),
    ("link", ""),
    ("location", ""),
    ("max-forwards", ""),
    ("proxy-authenticate", ""),
    ("proxy-authorization", ""),
    ("range", ""),
    ("referer", ""),
    ("refresh", ""),
    ("retry-after", ""),
    ("server", ""),
    ("set-cookie", ""),
    ("strict-transport-security", ""),
    ("transfer-encoding", ""),
    ("user-agent", ""),
    ("vary", ""),
    ("via", ""),
    ("www-authenticate", ""),
];

/// For each hash of a name, the place in [`STATIC`] of the only one that can have it.
static PLACES: [u8; 256] = {
    let mut places = [0; 256];
    let mut place = FIRST_ORDINARY;
    while place < STATIC.len() {
        places[hash(STATIC[place].0.as_bytes())] = place as u8;
        place += 1;
    }
    places
};
/// The pseudo-headers come before it.
const FIRST_ORDINARY: usize = 14;

const fn hash(name: &[u8]) -> usize {
    let [first, .., last] = name else { return 0 };
    (25 * name.len() + 2 * *first as usize + *last as usize) % 256
}

/// The index of a name that is no pseudo-header's.
pub(super) fn static_index(name: &[u8]) -> Option<usize> {
    let place = usize::from(PLACES[hash(name)]);
    if STATIC[place].0.as_bytes() == name { Some(place + 1) } else { None }
}

/// The static fields, and after them those that a client has added.
pub(super) struct Table {
    /// The newest is first.
    entries: VecDeque<Entry>,
    size: usize,
    max_size: usize,
}

struct Entry {
    /// The name, and then the value.
    text: Box<[u8]>,
    name_length: usize,
}

impl Default for Table {
    fn default() -> Self {
        Self { entries: VecDeque::new(), size: 0, max_size: MAX_TABLE_SIZE }
    }
}

impl Table {
    /// The name and the value at an index.
    pub(super) fn get(&self, index: usize) -> Option<(&[u8], &[u8])> {
        let place = index.checked_sub(1)?;
        if let Some((name, value)) = STATIC.get(place) {
            return Some((name.as_bytes(), value.as_bytes()));
        }
        let entry = self.entries.get(place - STATIC.len())?;
        Some(entry.text.split_at(entry.name_length))
    }

    /// Adds the field whose name and value stand together in `text`. One that is larger than the
    /// table leaves it empty.
    pub(super) fn insert(&mut self, text: &[u8], name_length: usize) {
        self.size += text.len() + ENTRY_OVERHEAD;
        self.entries.push_front(Entry { text: text.into(), name_length });
        self.evict();
    }

    pub(super) fn resize(&mut self, max_size: usize) {
        self.max_size = max_size;
        self.evict();
    }

    fn evict(&mut self) {
        while self.size > self.max_size
            && let Some(oldest) = self.entries.pop_back()
        {
            self.size -= oldest.text.len() + ENTRY_OVERHEAD;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_static_name_is_found_and_no_other() {
        for (place, (name, _)) in STATIC.iter().enumerate().skip(FIRST_ORDINARY) {
            assert_eq!(static_index(name.as_bytes()), Some(place + 1));
        }
        assert_eq!([static_index(b"dote"), static_index(b"x"), static_index(b"")], [None; 3]);
    }
}
