//! The transformations that `t:` names. They undo the ways in which an attack can be disguised.

mod best_fit;
mod decode;
mod tidy;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Digest;

pub(crate) use self::decode::url_decode;
use crate::byte_set::ByteSet;

const ANY: ByteSet = ByteSet::ALL;
const SPACES: ByteSet = ByteSet::of(b" \t\n\x0b\x0c\r");
const CAPITALS: ByteSet = ByteSet::range(b'A', b'Z');
const BACKSLASH: ByteSet = ByteSet::of(b"\\");

type Apply = fn(&[u8], &mut Vec<u8>);

/// Each has its name, the bytes without which it changes nothing, and what it does.
const TABLE: [(&str, ByteSet, Apply); 36] = [
    ("base64Decode", ANY, decode::base64),
    ("base64DecodeExt", ANY, decode::base64_among_noise),
    ("base64Encode", ANY, |text, out| out.extend(BASE64_STANDARD.encode(text).bytes())),
    ("cmdLine", CAPITALS.union(ByteSet::of(b"\"'\\^ ,;\t\r\n")), tidy::command_line),
    ("compressWhitespace", SPACES, tidy::compress_whitespace),
    ("cssDecode", BACKSLASH, decode::css),
    ("escapeSeqDecode", BACKSLASH, decode::c_escapes),
    ("hexDecode", ANY, decode::hex),
    ("hexEncode", ANY, |text, out| out.extend(hex::encode(text).bytes())),
    ("htmlEntityDecode", ByteSet::of(b"&"), decode::html_entities),
    ("jsDecode", BACKSLASH, decode::javascript),
    ("length", ANY, |text, out| out.extend(text.len().to_string().bytes())),
    ("lowercase", CAPITALS, |text, out| out.extend(text.iter().map(u8::to_ascii_lowercase))),
    ("md5", ANY, |text, out| out.extend(md5::Md5::digest(text))),
    ("normalizePath", ByteSet::of(b"/."), tidy::path),
    ("normalizePathWin", ByteSet::of(b"/.\\"), tidy::windows_path),
    ("parityEven7bit", ANY, |text, out| tidy::parity(text, 0, out)),
    ("parityOdd7bit", ANY, |text, out| tidy::parity(text, 1, out)),
    ("parityZero7bit", ANY, |text, out| out.extend(text.iter().map(|byte| byte & 0x7f))),
    ("removeComments", ByteSet::of(b"*-#"), tidy::remove_comments),
    ("removeCommentsChar", ByteSet::of(b"*-#"), tidy::remove_comment_marks),
    ("removeNulls", ByteSet::of(b"\0"), |text, out| out.extend(text.iter().filter(|b| **b != 0))),
    ("removeWhitespace", tidy::BLANKS, tidy::remove_whitespace),
    ("replaceComments", ByteSet::of(b"*"), tidy::replace_comments),
    ("replaceNulls", ByteSet::of(b"\0"), tidy::replace_nulls),
    ("sha1", ANY, |text, out| out.extend(sha1::Sha1::digest(text))),
    ("sqlHexDecode", ByteSet::of(b"xX"), decode::sql_hex),
    ("trim", SPACES, |text, out| out.extend(tidy::trim_start(tidy::trim_end(text)))),
    ("trimLeft", SPACES, |text, out| out.extend(tidy::trim_start(text))),
    ("trimRight", SPACES, |text, out| out.extend(tidy::trim_end(text))),
    ("uppercase", ByteSet::range(b'a', b'z'), |text, out| out.extend(text.to_ascii_uppercase())),
    ("urlDecode", ByteSet::of(b"%+"), url_decode),
    ("urlDecodeUni", ByteSet::of(b"%+"), |text, out| decode::url_unicode(text, false, out)),
    ("urlEncode", ANY, tidy::url_encode),
    ("utf8toUnicode", ByteSet::range(0xc0, 0xf7), decode::utf8_to_unicode),
    // `urlDecodeUni` becomes this where SecUnicodeMapFile is set.
    ("", ByteSet::of(b"%+"), |text, out| decode::url_unicode(text, true, out)),
];
const URL_DECODE_UNI: Transform = Transform(32);
const URL_DECODE_BEST_FIT: Transform = Transform(35);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Transform(u8);

impl Transform {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase().replace("normalise", "normalize");
        let at = TABLE.iter().position(|(known, ..)| known.eq_ignore_ascii_case(&name))?;
        if name.is_empty() { None } else { Some(Self(at as u8)) }
    }

    /// The same, for rules that map letters beyond ASCII to those that look like them.
    pub(crate) fn with_best_fit(self) -> Self {
        if self == URL_DECODE_UNI { URL_DECODE_BEST_FIT } else { self }
    }

    /// A bit that no other transformation has.
    pub(crate) fn bit(self) -> u64 {
        1 << self.0
    }

    /// A text without any of these stays as it is, unless these are all bytes.
    pub(crate) fn triggers(self) -> &'static ByteSet {
        &TABLE[usize::from(self.0)].1
    }

    /// `out` must be empty.
    pub(crate) fn apply(self, text: &[u8], out: &mut Vec<u8>) {
        TABLE[usize::from(self.0)].2(text, out);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn applied(transform: Transform, text: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        transform.apply(text, &mut out);
        out
    }

    #[test]
    fn each_does_what_the_reference_manual_says() {
        let cases: [(&str, &[u8], &[u8]); 24] = [
            ("base64Decode", b"VGVzdA==!x", b"Test"),
            ("base64DecodeExt", b"VG.Vz dA", b"Test"),
            ("cmdLine", b"C^md,;\"X\" /c \\d (", b"cmd x/c d("),
            ("compressWhitespace", b"a \t\nb\tc", b"a b c"),
            ("cssDecode", b"\\6a av\\61\\\n\\s\\00ff1c", b"javas<"),
            ("escapeSeqDecode", b"\\n\\x41\\101\\q\\", b"\nAAq\\"),
            ("hexDecode", b"4142", b"AB"),
            ("htmlEntityDecode", b"&LT;&#x0003c&#00060;&nbsp&x;&#", b"<<<\xa0&x;&#"),
            ("jsDecode", b"\\u0041\\uff1c\\x41\\101\\477\\t\\z", b"A<AA'7\tz"),
            ("length", b"", b"0"),
            ("normalisePath", b"/a//b/./../c/..", b"/a"),
            ("normalizePath", b"/../a/", b"/a/"),
            ("normalizePath", b"a/../../b", b"../b"),
            ("normalizePathWin", b"\\a\\..\\b", b"/b"),
            ("parityEven7bit", b"a", b"\xe1"),
            ("removeComments", b"a/*b*/c<!--d-->e#f", b"ace"),
            ("removeCommentsChar", b"a/*b*/c<!--d-->e#f--", b"abcdef"),
            ("removeWhitespace", b"a \xc2\xa0\x0bb", b"ab"),
            ("replaceComments", b"a/*b*/c/*d", b"a c "),
            ("sqlHexDecode", b"x=0x414243 0xg", b"x=ABC 0xg"),
            ("urlDecode", b"%41+%2b%g1%", b"A +%g1%"),
            ("urlDecodeUni", b"%u0041%uff1c%u2019%41+%u1", b"A<\x19A %u1"),
            ("urlEncode", b"a b/*", b"a+b%2f*"),
            ("utf8toUnicode", b"\xc3\xa9\xc0\xaf\xe2\x80\x99\xc3", b"%u00e9%u002f%u2019\xc3"),
        ];
        for (name, text, expected) in cases {
            let out = applied(Transform::named(name).unwrap(), text);
            assert_eq!(
                out.escape_ascii().to_string(),
                expected.escape_ascii().to_string(),
                "{name}"
            );
        }
        let best_fit = Transform::named("urlDecodeUni").unwrap().with_best_fit();
        assert_eq!(applied(best_fit, b"%u2019%u00e9%uff1c"), b"'e<");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_its_triggers_make_one_change_a_text(text in r"[ -~\t\n\x00é]{0,12}") {
            for transform in (0..TABLE.len() as u8).map(Transform) {
                applied(transform, text.as_bytes());
                let calm = Vec::from_iter(text.bytes().filter(|b| !transform.triggers().contains(*b)));
                if *transform.triggers() != ANY {
                    prop_assert_eq!(applied(transform, &calm), calm);
                }
            }
        }
    }
}
