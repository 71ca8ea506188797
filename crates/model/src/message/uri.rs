use percent_encoding::{AsciiSet, CONTROLS, percent_decode, percent_encode, percent_encode_byte};

/// What must be escaped when a decoded path is sent on.
pub(crate) const ESCAPED_IN_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// A request's target in the form that rules match on.
#[derive(Debug, Default)]
pub(crate) struct Uri {
    /// Decoded once, with repeated slashes merged and dot segments resolved.
    pub(crate) path: Vec<u8>,
    pub(crate) query: Vec<u8>,
}

impl Uri {
    /// `None` for a target that pods could read differently from the rules: one with a broken
    /// escape, a NUL or a fragment, or one that climbs above the root.
    pub(crate) fn parse(target: &[u8]) -> Option<Self> {
        let (path, query) = split_query(target);
        if !path.starts_with(b"/") || target.contains(&b'#') {
            return None;
        }
        let is_plain =
            !path.contains(&b'%') && !path.windows(2).any(|pair| matches!(pair, b"//" | b"/."));
        let path = if is_plain { path.to_vec() } else { resolve_segments(&decode(path)?)? };
        Some(Self { path, query: query.to_vec() })
    }

    pub(crate) fn climbs(target: &[u8]) -> bool {
        Vec::from_iter(percent_decode(split_query(target).0))
            .split(|&byte| byte == b'/')
            .any(|segment| segment == b"..")
    }

    /// For a target that the proxy made, which is not decoded again.
    pub(crate) fn split(target: &[u8]) -> Self {
        let (path, query) = split_query(target);
        Self { path: path.to_vec(), query: query.to_vec() }
    }

    pub(crate) fn has_escapes(target: &[u8]) -> bool {
        split_query(target).0.contains(&b'%')
    }

    /// A decoded path, as it is sent on.
    pub(crate) fn escaped(path: &[u8]) -> Vec<u8> {
        percent_encode(path, ESCAPED_IN_PATH).flat_map(str::bytes).collect()
    }

    pub(crate) fn extension(&self) -> Option<&[u8]> {
        let name = self.path.rsplit(|&byte| byte == b'/').next()?;
        name.get(memchr::memrchr(b'.', name).filter(|&at| at > 0)? + 1..)
    }

    pub(crate) fn to_target(&self) -> Vec<u8> {
        let mut target = Vec::with_capacity(self.path.len() + self.query.len() + 1);
        target.extend(percent_encode(&self.path, ESCAPED_IN_PATH).flat_map(str::bytes));
        self.with_query(target)
    }

    /// Appends what follows `prefix` in the path. `sent` is the target that this was parsed from.
    ///
    /// Decoding loses the difference between `%2F` and a slash, so the client's spelling is kept,
    /// unless that could climb out of whatever is put before it.
    pub(crate) fn write_path_after(&self, prefix: &str, sent: Option<&[u8]>, out: &mut Vec<u8>) {
        let as_sent = sent.and_then(|target| split_query(target).0.strip_prefix(prefix.as_bytes()));
        match as_sent {
            Some(rest @ ([] | [b'/', ..])) if !Self::climbs(rest) => out.extend_from_slice(rest),
            _ => {
                let rest = self.path.strip_prefix(prefix.as_bytes()).unwrap_or(&self.path);
                out.extend(percent_encode(rest, ESCAPED_IN_PATH).flat_map(str::bytes));
            }
        }
    }

    /// A target of this query after a path that is encoded already.
    pub(crate) fn with_query(&self, mut target: Vec<u8>) -> Vec<u8> {
        if !self.query.is_empty() {
            target.push(b'?');
            // A variable may have brought in what would end the target.
            for &byte in &self.query {
                match byte {
                    ..=b' ' | b'#' | 0x7f => target.extend(percent_encode_byte(byte).bytes()),
                    _ => target.push(byte),
                }
            }
        }
        target
    }
}

fn split_query(target: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memchr(b'?', target) {
        Some(at) => (&target[..at], &target[at + 1..]),
        None => (target, b""),
    }
}

fn decode(path: &[u8]) -> Option<Vec<u8>> {
    let escapes_are_whole = memchr::memchr_iter(b'%', path).all(|at| {
        path.get(at + 1..at + 3).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit))
    });
    let decoded: Vec<u8> = percent_decode(path).collect();
    if escapes_are_whole && !decoded.contains(&0) { Some(decoded) } else { None }
}

fn resolve_segments(path: &[u8]) -> Option<Vec<u8>> {
    let mut resolved = Vec::with_capacity(path.len());
    let mut ends_in_slash = false;
    for segment in path.split(|&b| b == b'/') {
        ends_in_slash = matches!(segment, b"" | b"." | b"..");
        if segment == b".." {
            resolved.truncate(memchr::memrchr(b'/', &resolved)?);
        } else if !ends_in_slash {
            resolved.push(b'/');
            resolved.extend_from_slice(segment);
        }
    }
    if ends_in_slash {
        resolved.push(b'/');
    }
    Some(resolved)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path_of(target: &str) -> Option<String> {
        Uri::parse(target.as_bytes()).map(|uri| String::from_utf8(uri.path).unwrap())
    }

    #[test]
    fn paths_are_normalised() {
        for (target, path) in [
            ("/", "/"),
            ("/a?x=%zz", "/a"),
            ("//a///b//", "/a/b/"),
            ("/%61%2Fb", "/a/b"),
            ("/%2561", "/%61"),
            ("/a/./b/../c", "/a/c"),
            ("/a/b/..", "/a/"),
            ("/a/%2e%2e%2fb", "/b"),
            ("/a/..", "/"),
            ("/.well-known/..x", "/.well-known/..x"),
            ("/a%3Fb", "/a?b"),
        ] {
            assert_eq!(path_of(target).as_deref(), Some(path), "{target}");
        }
    }

    #[test]
    fn ambiguous_targets_are_refused() {
        for target in ["", "*", "a", "/..", "/a/../../b", "/%00", "/%zz", "/%4", "/a#/../b"] {
            assert_eq!(path_of(target), None, "{target}");
        }
    }

    #[test]
    fn a_path_is_escaped_again_on_its_way_out() {
        let uri = Uri::parse(b"/a%20b%2Fc%3F%e3%81%82%0d+?q=%2f").unwrap();
        assert_eq!(uri.to_target(), b"/a%20b/c%3F%E3%81%82%0D+?q=%2f");
    }
}
