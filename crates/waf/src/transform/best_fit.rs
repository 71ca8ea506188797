//! The ASCII that Windows puts for other characters in code page 20127. A server that does the same
//! would see a quote where the rules saw none.

use std::sync::LazyLock;

use foldhash::HashMap;

/// Full-width forms are left out, as they are narrowed in any case.
const LOOKALIKES: &[(u8, &str)] = &[
    (b' ', "\u{a0}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}"),
    (b'!', "\u{a1}"),
    (b'"', "\u{2ba}\u{30e}\u{201c}\u{201d}\u{201e}"),
    (b'$', "\u{a4}"),
    (b'\'', "\u{2b9}\u{2bc}\u{2c8}\u{2018}\u{2019}\u{2032}"),
    (b',', "\u{b8}\u{201a}"),
    (b'-', "\u{ad}\u{2010}\u{2011}\u{2013}\u{2014}"),
    (b'.', "\u{b7}\u{2022}\u{2026}"),
    (b'1', "\u{b9}"),
    (b'2', "\u{b2}"),
    (b'3', "\u{b3}"),
    (b'<', "\u{ab}\u{2039}"),
    (b'>', "\u{bb}\u{203a}"),
    (b'A', "ÀÁÂÃÄÅÆĀĂĄǍǞ"),
    (b'C', "\u{a9}ÇĆĈĊČ"),
    (b'D', "ÐĎĐƉ"),
    (b'E', "ÈÉÊËĒĔĖĘĚ"),
    (b'F', "Ƒ"),
    (b'G', "ĜĞĠĢǤǦ"),
    (b'H', "ĤĦ"),
    (b'I', "ÌÍÎÏĨĪĬĮİƗǏ"),
    (b'J', "Ĵ"),
    (b'K', "ĶǨ"),
    (b'L', "ĹĻĽŁ"),
    (b'N', "ÑŃŅŇ"),
    (b'O', "ÒÓÔÕÖØŌŎŐŒƟƠǑǪǬ"),
    (b'R', "\u{ae}ŔŖŘ"),
    (b'S', "ŚŜŞŠ"),
    (b'T', "ŢŤŦƮ\u{2122}"),
    (b'U', "ÙÚÛÜŨŪŬŮŰŲƯǓǕǗǙǛ"),
    (b'W', "Ŵ"),
    (b'Y', "\u{a5}ÝŶŸ"),
    (b'Z', "ŹŻŽ"),
    (b'^', "\u{2c4}\u{2c6}\u{302}"),
    (b'_', "\u{2cd}\u{331}\u{332}"),
    (b'`', "\u{2cb}\u{300}\u{2035}"),
    (b'a', "\u{aa}àáâãäåæāăąǎǟ"),
    (b'b', "ƀ"),
    (b'c', "\u{a2}çćĉċč"),
    (b'd', "ďđ"),
    (b'e', "èéêëēĕėęě"),
    (b'f', "ƒ"),
    (b'g', "ĝğġģǥǧɡ"),
    (b'h', "ĥħ"),
    (b'i', "ìíîïĩīĭįıǐ"),
    (b'j', "ĵǰ"),
    (b'k', "ķǩ"),
    (b'l', "ĺļľłƚ"),
    (b'n', "ñńņň"),
    (b'o', "\u{ba}òóôõöøōŏőœơǒǫǭ"),
    (b'r', "ŕŗř"),
    (b's', "śŝşš"),
    (b't', "ţťŧƫ"),
    (b'u', "ùúûüũūŭůűųưǔǖǘǚǜ"),
    (b'w', "ŵ"),
    (b'y', "ýÿŷ"),
    (b'z', "żžƶ"),
    (b'|', "\u{a6}"),
    (b'~', "\u{2dc}\u{303}"),
];

static BY_CODE: LazyLock<HashMap<u32, u8>> = LazyLock::new(|| {
    let pairs =
        |&(ascii, others): &(u8, &'static str)| others.chars().map(move |c| (c.into(), ascii));
    LOOKALIKES.iter().flat_map(pairs).collect()
});

pub(super) fn in_ascii(code: u32) -> Option<u8> {
    BY_CODE.get(&code).copied()
}
