//! Lists of headers. Routes that add nothing to one share it.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{Condition, ResponseStep, SetHeader, Variable};

use super::tables::Config;
use super::variables;
use crate::keys::Names;

/// How the values of a ConfigMap of headers are read.
#[derive(Clone, Copy)]
pub(super) enum Values<'a> {
    Literal,
    Templates(&'a Names),
}

pub(super) fn extended<T: Clone>(shared: &Arc<[T]>, more: Vec<T>) -> Arc<[T]> {
    if more.is_empty() { shared.clone() } else { shared.iter().cloned().chain(more).collect() }
}

/// Each of `own` takes the place of the header of its name, or goes at the end.
pub(super) fn overridden(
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
pub(super) fn entry(name: &str, value: &str, values: Values) -> Result<SetHeader, String> {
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

/// For the statuses on which nginx's `add_header` and `expires` act.
pub(super) fn on_success(steps: Vec<ResponseStep>) -> ResponseStep {
    let statuses = [200, 201, 204, 206, 301, 302, 303, 304, 307, 308]
        .into_iter()
        .flat_map(StatusCode::from_u16);
    ResponseStep::When(Condition::StatusIn(statuses.collect()), steps)
}

/// Only the proxy may say where a message ends.
pub(super) fn is_framing(name: &str) -> bool {
    name.eq_ignore_ascii_case("content-length") || name.eq_ignore_ascii_case("transfer-encoding")
}

pub(super) fn forwarded_for(config: &Config) -> Variable {
    match config.use_forwarded_headers && config.compute_full_forwarded_for {
        true => variables::full_forwarded_for(),
        false => Variable::ClientAddress,
    }
}
