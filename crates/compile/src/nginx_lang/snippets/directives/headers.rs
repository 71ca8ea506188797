//! Directives that change headers and bodies.

use std::time::Duration;

use http::StatusCode;
use narthex_model::{Condition, Expiry, Part, ResponseStep, SetHeader, Step, Template, Variable};

use super::Place::{self, *};
use super::{ANYWHERE, Call, Declaration, DirectiveError, DirectiveResult, LEVELS, MANY, parse};
use crate::nginx_lang::headers::{is_framing, on_success};
use crate::nginx_lang::values::{HeaderName, OnOff};

const REQUESTS: &[Place] = &[Http, Server, Location, LocationIf];
const MAX_MEDIA_TYPE_LENGTH: usize = 255;
const TEN_YEARS: &str = "max-age=315360000";

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("add_header", ANYWHERE, 2..=3, add_header),
    Declaration("expires", ANYWHERE, 1..=2, expires),
    Declaration("more_set_headers", ANYWHERE, 1..=MANY, |call| edit_response(call, true)),
    Declaration("more_clear_headers", ANYWHERE, 1..=MANY, |call| edit_response(call, false)),
    Declaration("more_set_input_headers", REQUESTS, 1..=MANY, |call| edit_request(call, true)),
    Declaration("more_clear_input_headers", REQUESTS, 1..=MANY, |call| edit_request(call, false)),
    Declaration("proxy_set_header", LEVELS, 2..=2, |call| {
        let set = for_pod(call)?;
        call.block.scope.proxy_headers.extend(set);
        if call.argument(0).eq_ignore_ascii_case("upgrade") {
            call.block.scope.passes_upgrade = Some(!call.argument(1).is_empty());
        }
        Ok(())
    }),
    Declaration("grpc_set_header", LEVELS, 2..=2, |call| {
        let set = for_pod(call)?;
        call.block.scope.grpc_headers.extend(set);
        Ok(())
    }),
    Declaration("proxy_hide_header", LEVELS, 1..=1, |call| {
        let HeaderName(name) = call.value()?;
        call.block.scope.hidden_headers.push(name.into());
        Ok(())
    }),
    Declaration("proxy_pass_header", LEVELS, 1..=1, |call| {
        let HeaderName(name) = call.value()?;
        call.block.scope.passed_headers.push(name.into());
        Ok(())
    }),
    Declaration("default_type", LEVELS, 1..=1, |call| {
        // Each `return` has a copy.
        if call.argument(0).len() > MAX_MEDIA_TYPE_LENGTH {
            return Err(DirectiveError::harmless("no media type is that long"));
        }
        let name = call.value()?;
        call.block.scope.default_type = Some(name);
        Ok(())
    }),
    Declaration("sub_filter", LEVELS, 2..=2, |call| {
        let pair = (call.template(call.argument(0))?, call.template(call.argument(1))?);
        call.block.scope.substitutions.push(pair);
        Ok(())
    }),
    Declaration("sub_filter_once", LEVELS, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.substitutes_once = Some(on);
        Ok(())
    }),
    Declaration("sub_filter_types", LEVELS, 1..=MANY, |call| {
        let types = call.media_types()?;
        call.block.scope.substituted_types.get_or_insert_default().extend(types);
        Ok(())
    }),
    Declaration("sub_filter_last_modified", LEVELS, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.substitution_keeps_validators = Some(on);
        Ok(())
    }),
];

/// nginx sends a value's line breaks as they are, which clients read as spaces.
fn header(call: &Call, name: &str, value: &str) -> DirectiveResult<SetHeader> {
    let HeaderName(name) = parse(name)?;
    let lines: Vec<_> = value.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    Ok(SetHeader::new(&name, call.template(&lines.join(" "))?))
}

/// The proxy writes these for each response by itself.
fn is_own_response_header(name: &str) -> bool {
    is_framing(name) || ["connection", "date"].iter().any(|own| name.eq_ignore_ascii_case(own))
}

fn add_header(call: &mut Call) -> DirectiveResult {
    let header =
        header(call, call.argument(0), call.argument(1)).map_err(DirectiveError::forgiven)?;
    let is_single =
        ["etag", "last-modified"].iter().any(|name| header.name.eq_ignore_ascii_case(name));
    let steps = match header {
        // It still hides the outer ones.
        _ if is_own_response_header(&header.name) => Vec::new(),
        _ if is_single => vec![ResponseStep::Set(header)],
        _ => vec![ResponseStep::Add(header)],
    };
    call.block.scope.added_headers.push(match call.argument(2) {
        "" => on_success(steps),
        "always" => ResponseStep::When(Condition::All(Vec::new()), steps),
        other => return Err(format!("{other:.80?} is not \"always\"").into()),
    });
    Ok(())
}

fn expires(call: &mut Call) -> DirectiveResult {
    let (is_from_change, value) = match call.arguments() {
        [first, value] if first == "modified" => (true, value),
        [value] => (false, value),
        _ => return Err("its first argument is not \"modified\"".into()),
    };
    let template = call.template(value)?;
    let steps = match template.parts() {
        [Part::Variable(Variable::Lookup(map))] => {
            let values = map
                .exact
                .values()
                .chain(map.patterns.iter().map(|(_, value)| value))
                .chain([&map.otherwise]);
            let texts: Option<std::collections::BTreeSet<_>> = values.map(constant).collect();
            let case = |text: &str| {
                Ok(ResponseStep::When(
                    Condition::equals(template.clone(), text),
                    expiry(text, is_from_change)?,
                ))
            };
            let texts =
                texts.ok_or(DirectiveError::harmless("its map has variables among its values"))?;
            texts
                .into_iter()
                .filter(|text| !text.is_empty())
                .map(case)
                .collect::<DirectiveResult<_>>()?
        }
        _ => expiry(
            constant(&template).ok_or(DirectiveError::harmless("its variable is not a map's"))?,
            is_from_change,
        )?,
    };
    call.block.scope.expiry = Some(vec![on_success(steps)]);
    Ok(())
}

fn constant(template: &Template) -> Option<&str> {
    match template.parts() {
        [] => Some(""),
        [Part::Text(text)] => Some(text),
        _ => None,
    }
}

fn expiry(text: &str, is_from_change: bool) -> DirectiveResult<Vec<ResponseStep>> {
    let fixed = |date: &str, control: &str| {
        Ok([("Expires", date), ("Cache-Control", control)]
            .map(|(name, value)| ResponseStep::Set(SetHeader::new(name, value)))
            .into())
    };
    let seconds = || {
        parse(text.strip_prefix(['@', '+', '-']).unwrap_or(text))
            .map(|time: Duration| time.as_secs())
    };
    let signed = || {
        seconds().map(|seconds| seconds.cast_signed() * if text.starts_with('-') { -1 } else { 1 })
    };
    let expiry = match text {
        "off" => return Ok(Vec::new()),
        "epoch" => return fixed("Thu, 01 Jan 1970 00:00:01 GMT", "no-cache"),
        "max" => return fixed("Thu, 31 Dec 2037 23:55:55 GMT", TEN_YEARS),
        _ if text.starts_with('@') => Expiry::Daily((seconds()? % 86_400) as u32),
        _ if is_from_change => Expiry::AfterChange(signed()?),
        _ => Expiry::After(signed()?),
    };
    Ok(vec![ResponseStep::Expire(expiry)])
}

/// The arguments of a `more_` directive.
#[derive(Default)]
struct Edits<'a> {
    /// Names, each with its value. One that ends in a star stands for a family.
    headers: Vec<(&'a str, &'a str)>,
    types: Vec<String>,
    statuses: Vec<StatusCode>,
    /// `-a` adds a response header, and `-r` only replaces a request's.
    has_flag: bool,
}

fn edits<'a>(call: &Call<'a, '_>, flag: &str, sets: bool) -> DirectiveResult<Edits<'a>> {
    let mut edits = Edits::default();
    let mut words = call.arguments().iter().map(String::as_str);
    let is_separator = |c: char| c == ':' || c.is_ascii_whitespace();
    while let Some(word) = words.next() {
        let mut list =
            || words.next().map(str::split_whitespace).ok_or(format!("{word} has no argument"));
        match word.trim_start() {
            "" => {}
            "-t" => edits.types.extend(list()?.map(Into::into)),
            "-s" if flag == "-a" => edits
                .statuses
                .extend(list()?.map(str::parse).collect::<Result<Vec<StatusCode>, _>>()?),
            word if word == flag => edits.has_flag = true,
            word if word.starts_with('-') => {
                return Err(format!("it has no option {word:.80}").into());
            }
            word => {
                let (name, value) = word.split_once(is_separator).unwrap_or((word, ""));
                edits
                    .headers
                    .push((name, if sets { value.trim_start_matches(is_separator) } else { "" }));
            }
        }
    }
    Ok(edits)
}

fn edit_response(call: &mut Call, sets: bool) -> DirectiveResult {
    let Edits { headers, types, statuses, has_flag: adds } = edits(call, "-a", sets)?;
    let step = |(name, value): (&str, &str)| {
        Ok(match name.strip_suffix('*') {
            Some(start) if value.is_empty() => ResponseStep::RemoveFamily(start.into()),
            _ if adds => ResponseStep::Add(header(call, name, value)?),
            _ => ResponseStep::Set(header(call, name, value)?),
        })
    };
    let steps = headers.into_iter().filter(|(name, _)| !is_own_response_header(name)).map(step);
    let mut steps = steps.collect::<DirectiveResult<Vec<_>>>().map_err(DirectiveError::forgiven)?;
    if !types.is_empty() {
        steps = vec![ResponseStep::When(Condition::ResponseTypeIn(types), steps)];
    }
    if !statuses.is_empty() {
        steps = vec![ResponseStep::When(Condition::StatusIn(statuses), steps)];
    }
    call.block.scope.response_edits.extend(steps);
    Ok(())
}

fn edit_request(call: &mut Call, sets: bool) -> DirectiveResult {
    let Edits { headers, types, has_flag: only_replaces, .. } = edits(call, "-r", sets)?;
    let step = |(name, value): (&str, &str)| match name.strip_suffix('*') {
        _ if is_framing(name) => Err("only narthex can say where a body ends".into()),
        Some(start) if value.is_empty() => Ok(Step::RemoveHeaders(start.into())),
        _ if only_replaces => {
            let is_there = !Condition::equals(Variable::Header(name.into()), "");
            Ok(Step::When(is_there, vec![Step::SetHeader(header(call, name, value)?)]))
        }
        _ => header(call, name, value).map(Step::SetHeader),
    };
    let steps = headers.into_iter().map(step).collect::<DirectiveResult<Vec<_>>>()?;
    let steps = if types.is_empty() {
        steps
    } else {
        vec![Step::When(Condition::RequestTypeIn(types), steps)]
    };
    call.block.scope.request_edits.push(Step::By(call.by(), steps));
    Ok(())
}

/// `None` if it only says what the proxy does anyway.
fn for_pod(call: &Call) -> DirectiveResult<Option<SetHeader>> {
    let name = call.argument(0);
    let value = call.argument(1);
    match (name.to_ascii_lowercase().as_str(), value) {
        ("upgrade", "$http_upgrade")
        | ("content-length", "$content_length" | "$http_content_length") => Ok(None),
        (_, "") if is_framing(name) => Ok(None),
        _ if is_framing(name) => {
            Err(DirectiveError::harmless("only narthex can say where a body ends"))
        }
        _ => header(call, name, value).map(Some),
    }
}
