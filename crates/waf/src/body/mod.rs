//! Parsers that turn a request's body into variables. Each keeps what it found before an error.

mod json;
mod multipart;
mod xml;

use crate::rule::{Variable, has_stray_percent};
use crate::settings::{Processor, Settings};
use crate::store::Store;
use crate::transform::url_decode;

pub(crate) enum BodyError {
    /// It is over `SecRequestBodyNoFilesLimit`.
    TooLarge,
    /// The text may quote the body.
    Malformed(String),
}

pub(crate) fn parse(
    body: &[u8],
    processor: Processor,
    settings: &Settings,
    store: &mut Store,
) -> Result<(), BodyError> {
    if processor != Processor::Multipart && body.len() > settings.no_files_limit() {
        return Err(BodyError::TooLarge);
    }
    let failed = |format: &str, why| BodyError::Malformed(format!("{format} parsing error: {why}"));
    match processor {
        Processor::Form => {
            form(body, Variable::ArgsPost, settings, store).map_err(|why| failed("Form", why))
        }
        Processor::Json => json::parse(body, settings, store).map_err(|why| failed("JSON", why)),
        Processor::Xml => xml::parse(body, store).map_err(|why| failed("XML", why)),
        Processor::Multipart => match multipart::parse(body, settings, store) {
            Ok(without_files) if without_files > settings.no_files_limit() => {
                Err(BodyError::TooLarge)
            }
            Ok(_) => Ok(()),
            Err(why) => Err(failed("Multipart", format!("Multipart: {why}"))),
        },
    }
}

/// Reads a form or a query into `source`. libmodsecurity drops the arguments that are beyond
/// `SecArgumentsLimit`, and so lets them pass unread. Here the rules see them all.
pub(crate) fn form(
    text: &[u8],
    source: Variable,
    settings: &Settings,
    store: &mut Store,
) -> Result<(), String> {
    let separator = settings.argument_separator();
    let mut name = Vec::new();
    let mut value = Vec::new();
    for pair in text.split(|&byte| byte == separator).filter(|pair| !pair.is_empty()) {
        let (raw_name, rest) = pair.split_at(memchr::memchr(b'=', pair).unwrap_or(pair.len()));
        name.clear();
        value.clear();
        url_decode(raw_name, &mut name);
        url_decode(rest.get(1..).unwrap_or_default(), &mut value);
        store.add_argument(source, &name, &value)?;
    }
    if has_stray_percent(text) {
        store.set(Variable::UrlencodedError, "1");
    }
    Ok(())
}
