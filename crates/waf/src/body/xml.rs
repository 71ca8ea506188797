//! Fills `XML:/*` with all the text of a document, and `XML://@*` with each attribute's value.

use std::borrow::Cow;
use std::error::Error;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::rule::Variable;
use crate::store::Store;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

pub(super) fn parse(body: &[u8], store: &mut Store) -> Result<(), String> {
    let mut text = String::new();
    let outcome = decoded(body).and_then(|document| read(&document, &mut text, store));
    store.add(Variable::Xml, b"/*", text.as_bytes());
    outcome.map_err(|error| error.to_string())
}

/// An application reads a document in the encoding that it declares, so the rules must too.
fn decoded(body: &[u8]) -> Result<Cow<'_, str>> {
    let (in_utf8, ..) = UTF_8.decode(body);
    let Ok(Event::Decl(declaration)) = Reader::from_str(&in_utf8).read_event() else {
        return Ok(in_utf8);
    };
    let Some(label) = declaration.encoding().transpose()? else { return Ok(in_utf8) };
    let encoding = Encoding::for_label_no_replacement(label.as_bytes());
    // Without a byte order mark, a declaration that could be read is not in UTF-16, whatever it says.
    Ok(encoding.ok_or("its encoding is unknown")?.output_encoding().decode(body).0)
}

fn read(document: &str, text: &mut String, store: &mut Store) -> Result<()> {
    let mut reader = Reader::from_str(document);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0_usize;
    let mut has_root = false;
    loop {
        match reader.read_event()? {
            Event::Start(_) if depth == 0 && has_root => return Err("it has two roots".into()),
            Event::Start(element) => {
                depth += 1;
                has_root = true;
                add_attributes(&element, store)?;
            }
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Text(part) if depth == 0 && part.trim().is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if depth == 0 => {
                return Err("it has text outside its root".into());
            }
            Event::Text(part) => text.push_str(&part),
            Event::CData(part) => text.push_str(&part),
            Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                Some(character) => text.push(character),
                // What a document's own entity stands for would reach the application unread.
                None => text
                    .push_str(resolve_xml_entity(&entity).ok_or("it uses an entity of its own")?),
            },
            Event::Eof if depth > 0 || !has_root => return Err("it is not complete".into()),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn add_attributes(element: &BytesStart, store: &mut Store) -> Result<()> {
    // The search for doubled names would take quadratic time, and the rules see both values.
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute?;
        if attribute.key.as_namespace_binding().is_none() {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            store.add_field(Variable::Xml, b"//@*", value.as_bytes())?;
        }
    }
    Ok(())
}
