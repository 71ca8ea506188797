//! Distinguished names as nginx spells them, which is OpenSSL's form of RFC 2253.

use openssl::asn1::Asn1Object;
use openssl::nid::Nid;
use x509_parser::asn1_rs::{Any, Tag, ToDer};
use x509_parser::prelude::{AttributeTypeAndValue, RelativeDistinguishedName, X509Name};

/// The attributes that OpenSSL has a name for, and AWS-LC has none or another.
const MORE_NAMES: [(&str, &str); 12] = [
    ("0.9.2342.19200300.100.1.44", "uid"),
    ("1.2.643.3.131.1.1", "INN"),
    ("1.2.643.100.1", "OGRN"),
    ("1.2.643.100.3", "SNILS"),
    ("1.2.643.100.5", "OGRNIP"),
    ("1.3.6.1.4.1.311.60.2.1.1", "jurisdictionL"),
    ("1.3.6.1.4.1.311.60.2.1.2", "jurisdictionST"),
    ("1.3.6.1.4.1.311.60.2.1.3", "jurisdictionC"),
    ("2.5.4.97", "organizationIdentifier"),
    ("2.5.4.98", "c3"),
    ("2.5.4.99", "n3"),
    ("2.5.4.100", "dnsName"),
];

/// The last attribute comes first.
pub(super) fn spell(name: &X509Name) -> String {
    let part = |part: &RelativeDistinguishedName| reversed(part.iter().map(attribute), "+");
    reversed(name.iter().map(part), ",")
}

fn reversed(parts: impl Iterator<Item = String>, separator: &str) -> String {
    let mut parts = Vec::from_iter(parts);
    parts.reverse();
    parts.join(separator)
}

fn attribute(attribute: &AttributeTypeAndValue) -> String {
    let oid = attribute.attr_type().to_id_string();
    let value = attribute.attr_value();
    match (short_name(&oid), utf8(value)) {
        (Some(name), Some(text)) => format!("{name}={}", escape(&text)),
        (name, _) => {
            let der = value.to_der_vec().unwrap_or_default();
            format!("{}=#{}", name.unwrap_or(&oid), hex::encode(&der).to_ascii_uppercase())
        }
    }
}

fn short_name(oid: &str) -> Option<&'static str> {
    if let Some((_, name)) = MORE_NAMES.iter().find(|(known, _)| *known == oid) {
        return Some(name);
    }
    match Asn1Object::from_str(oid).ok()?.nid() {
        Nid::UNDEF => None,
        nid => nid.short_name().ok(),
    }
}

/// `None` if it is not a string.
fn utf8(value: &Any) -> Option<Vec<u8>> {
    let width = match value.tag() {
        Tag::Utf8String => return Some(value.data.to_vec()),
        Tag::NumericString | Tag::PrintableString | Tag::T61String => 1,
        Tag::Ia5String | Tag::VisibleString => 1,
        Tag::BmpString => 2,
        Tag::UniversalString => 4,
        _ => return None,
    };
    let character = |bytes: &[u8]| {
        char::from_u32(bytes.iter().fold(0, |code, &byte| code << 8 | u32::from(byte)))
    };
    let text: Option<String> = value.data.chunks(width).map(character).collect();
    text.map(String::into_bytes)
}

/// Unescaped, one value could pass for several parts.
fn escape(value: &[u8]) -> String {
    let mut text = String::new();
    for (at, &byte) in value.iter().enumerate() {
        match byte {
            b',' | b'+' | b'"' | b'\\' | b'<' | b'>' | b';' => text.push('\\'),
            b'#' if at == 0 => text.push('\\'),
            b' ' if at == 0 || at + 1 == value.len() => text.push('\\'),
            b' '..=b'~' => {}
            _ => {
                text += &format!("\\{byte:02X}");
                continue;
            }
        }
        text.push(byte.into());
    }
    text
}
