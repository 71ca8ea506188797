//! Lists of headers. Routes that add nothing to one share it.

use std::sync::Arc;

use narthex_model::{SetHeader, Variable};

use super::config_map::Config;
use crate::keys::Names;
use crate::nginx_lang::headers::is_framing;
use crate::nginx_lang::variables;

/// How the values of a ConfigMap of headers are read.
#[derive(Clone, Copy)]
pub(crate) enum Values<'a> {
    Literal,
    Templates(&'a Names),
}

/// Each of `own` takes the place of the header of its name, or goes at the end.
pub(crate) fn overridden(
    shared: &Arc<[SetHeader]>,
    own: impl IntoIterator<Item = SetHeader>,
) -> Arc<[SetHeader]> {
    let mut own = own.into_iter().peekable();
    if own.peek().is_none() {
        return shared.clone();
    }
    let mut headers = shared.to_vec();
    for header in own {
        match headers.iter_mut().find(|other| other.name.eq_ignore_ascii_case(&header.name)) {
            Some(other) => *other = header,
            None => headers.push(header),
        }
    }
    headers.into()
}

/// One entry of a ConfigMap of headers, or what is wrong with it.
pub(crate) fn entry(name: &str, value: &str, values: Values) -> Result<SetHeader, String> {
    if http::HeaderName::try_from(name).is_err() || is_framing(name) {
        return Err(format!("the header {name:?} cannot be set"));
    }
    Ok(match values {
        Values::Literal => SetHeader::new(name, value.trim()),
        Values::Templates(names) => SetHeader::new(
            name,
            variables::parse(value.trim(), names).map_err(|why| format!("in {name}, {why}"))?,
        ),
    })
}

pub(crate) fn forwarded_for(config: &Config) -> Variable {
    if config.use_forwarded_headers && config.compute_full_forwarded_for {
        variables::full_forwarded_for()
    } else {
        Variable::ClientAddress
    }
}
