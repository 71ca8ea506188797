/// The name in a `Host` value, in lower case and without port or final dot.
///
/// `None` if the value is not an authority (RFC 3986, section 3.2.2).
pub(crate) fn name_of(authority: &[u8]) -> Option<String> {
    let (name, port) = split_port(authority);
    let valid_name = match name {
        [b'[', address @ .., b']'] => {
            address.iter().all(|b| b.is_ascii_hexdigit() || matches!(b, b':' | b'.'))
        }
        _ => name.iter().all(|&b| is_name_byte(b)) && !name.windows(2).any(|pair| pair == b".."),
    };
    let name = name.strip_suffix(b".").unwrap_or(name);
    if !valid_name || name.is_empty() || !port.iter().all(u8::is_ascii_digit) {
        return None;
    }
    String::from_utf8(name.to_ascii_lowercase()).ok()
}

/// Parts an authority at the colon before its port, if it has one.
pub(crate) fn split_port(authority: &[u8]) -> (&[u8], &[u8]) {
    match authority.iter().rposition(|b| matches!(b, b':' | b']')) {
        Some(at) if authority[at] == b':' => (&authority[..at], &authority[at + 1..]),
        _ => (authority, b""),
    }
}

fn is_name_byte(byte: u8) -> bool {
    crate::is_plain_name_byte(byte) || byte == b'.' || b"_~!$&'()*+,;=%".contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_port_and_final_dot_are_dropped() {
        for (value, name) in [
            ("Shop.Example.COM", "shop.example.com"),
            ("shop.example.com.:8080", "shop.example.com"),
            ("[::1]:80", "[::1]"),
            ("[::1]", "[::1]"),
            ("a_b:", "a_b"),
        ] {
            assert_eq!(name_of(value.as_bytes()).as_deref(), Some(name));
        }
    }

    #[test]
    fn other_text_is_no_host() {
        for value in ["", ".", ":80", "a b", "a/b", "a..b", "a:b", "a:1:2", "me@a", "[::1", "é"] {
            assert_eq!(name_of(value.as_bytes()), None, "{value}");
        }
    }
}
