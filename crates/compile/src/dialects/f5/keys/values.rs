//! The values that only this dialect has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use narthex_model::{Affinity, Balance, Condition, ResponseStep, SetHeader, Template, Variable};

use crate::keys::{Invalid, Names, Token, Value, choice, items, values};
use crate::nginx_lang::headers::{is_framing, on_success};
use crate::nginx_lang::values::{HeaderName, Text};

const MAX_PORTS: usize = 32;
/// nginx's `expires=max`.
const TEN_YEARS: Duration = Duration::from_secs(315_360_000);

choice! {
    Role { Master = "master", Minion = "minion" }
    PathRegex { Sensitive = "case_sensitive", Insensitive = "case_insensitive", Exact = "exact" }
    Inheritance { On = "on", Off = "off", Merge = "merge" }
    Escaping { Hex = "default", Json = "json", None = "none" }
}

#[derive(Clone, Default)]
pub(crate) struct Method(pub(crate) Balance);

/// By the Service's name.
#[derive(Clone, Default)]
pub(crate) struct Rewrites(pub(crate) BTreeMap<String, Text>);

/// By the Service's name.
#[derive(Clone, Default)]
pub(crate) struct StickyCookies(pub(crate) BTreeMap<String, Arc<Affinity>>);

#[derive(Clone, Default)]
pub(crate) struct ProxyHeaders(pub(crate) Vec<SetHeader>);

#[derive(Clone, Default)]
pub(crate) struct AddedHeaders(pub(crate) Vec<ResponseStep>);

#[derive(Clone, Copy)]
pub(crate) struct PerSecond(pub(crate) f64);

#[derive(Clone, Default)]
pub(crate) struct Statuses(pub(crate) Vec<StatusCode>);

#[derive(Clone, Default)]
pub(crate) struct PortList(pub(crate) Vec<u16>);

#[derive(Clone, Default, PartialEq)]
pub(crate) struct ServerName(pub(crate) String);

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) host: String,
    pub(crate) port: u16,
}

#[derive(Clone)]
pub(crate) struct Syslog(pub(crate) Endpoint);

values! {
    Method, "round_robin, least_conn, ip_hash, random, random two, random two least_conn, least_time, or hash and a key",
        |text, names| method(text, names).map(Self);
    Rewrites, "serviceName=NAME rewrite=/PATH, with semicolons between several", |text| {
        let rewrite = |(service, rest): (&str, &str)| match rest.strip_prefix("rewrite=") {
            Some(path) if !path.contains([' ', '$']) => Ok((service.to_owned(), Text::parse(path)?)),
            _ => Err(None),
        };
        by_service(text)?.into_iter().map(rewrite).collect::<Result<_, _>>().map(Self)
    };
    StickyCookies, "serviceName=NAME COOKIE, and any of expires=, domain=, path=, samesite=, httponly and secure, with semicolons between several", |text| {
        let cookie = |(service, rest): (&str, &str)| Ok((service.to_owned(), sticky_cookie(rest.split_whitespace())?));
        by_service(text)?.into_iter().map(cookie).collect::<Result<_, _>>().map(Self)
    };
    ProxyHeaders, "NAME: VALUE, or a name alone for the client's value, with commas between", |text, names| {
        let header = |item: &str| match item.split_once(':') {
            Some((name, value)) => header(name.trim(), value.trim(), names),
            None => Ok(SetHeader { value: Variable::Header(item.into()).into(), ..header(item, "", names)? }),
        };
        items(text).map(header).collect::<Result<_, _>>().map(Self)
    };
    AddedHeaders, "NAME:VALUE or NAME:VALUE:always, with commas between", |text, names| {
        let step = |item: &str| {
            let (name, value) = item.split_once(':').ok_or(None)?;
            let always = value.rsplit_once(':').filter(|(_, last)| last.trim().eq_ignore_ascii_case("always"));
            let value = always.map_or(value, |(value, _)| value);
            Ok(added(header(name.trim(), value.trim(), names)?, always.is_some()))
        };
        items(text).map(step).collect::<Result<_, _>>().map(Self)
    };
    PerSecond, "a rate such as 10r/s or 30r/m", |text| {
        let (count, unit) = text.split_once("r/").ok_or(None)?;
        match (u32::parse(count)?, unit) {
            (count @ 1.., "s" | "S") => Ok(Self(count.into())),
            (count @ 1.., "m" | "M") => Ok(Self(f64::from(count) / 60.0)),
            _ => Err(None),
        }
    };
    Statuses, "statuses from 300 to 599, 4xx or 5xx, with commas between", |text| {
        let mut codes = BTreeSet::new();
        for item in items(text) {
            match item.to_ascii_lowercase().as_str() {
                "4xx" => codes.extend(400..499),
                "5xx" => codes.extend(500..600),
                code => _ = codes.insert(code.parse::<u16>().ok().filter(|it| (300..600).contains(it)).ok_or(None)?),
            }
        }
        Ok(Self(codes.into_iter().flat_map(StatusCode::from_u16).collect()))
    };
    PortList, "up to 32 ports, with commas between", |text| {
        let ports = items(text).map(u16::parse).collect::<Result<Vec<_>, _>>()?;
        if (1..=MAX_PORTS).contains(&ports.len()) { Ok(Self(ports)) } else { Err(None) }
    };
    ServerName, "true, false or any text", |text| Ok(Self(bool::parse(text).map_or(text, |_| "narthex").into()));
    Endpoint, "HOST:PORT", |text| {
        let (host, port) = text.trim_start_matches("http://").rsplit_once(':').ok_or(None)?;
        Ok(Self { host: host.trim_matches(['[', ']']).into(), port: u16::parse(port)? })
    };
    Syslog, "syslog:server=HOST:PORT", |text| {
        let server = text.strip_prefix("syslog:server=").and_then(|rest| rest.split([',', ' ']).next());
        let server = server.ok_or(None)?;
        Endpoint::parse(server).or_else(|_| Endpoint::parse(&format!("{server}:514"))).map(Self)
    };
}

pub(crate) fn header(name: &str, value: &str, names: &Names) -> Result<SetHeader, Invalid> {
    let HeaderName(name) = HeaderName::parse(name)?;
    if is_framing(&name) {
        return Err(Some(format!("only narthex can set {name}")));
    }
    Ok(SetHeader::new(&name, Template::parse_with(value, names)?))
}

/// nginx's `add_header`.
pub(crate) fn added(header: SetHeader, always: bool) -> ResponseStep {
    let steps = vec![ResponseStep::Add(header)];
    if always { ResponseStep::When(Condition::All(Vec::new()), steps) } else { on_success(steps) }
}

/// From the arguments of nginx's `sticky cookie`. The key in it is nginx's, so sessions outlast a move.
pub(crate) fn sticky_cookie<'a>(
    mut words: impl Iterator<Item = &'a str>,
) -> Result<Arc<Affinity>, Invalid> {
    let Token(cookie) = Token::parse(words.next().ok_or(None)?)?;
    let mut expires_after = None;
    let mut attributes = Vec::new();
    for word in words {
        let is_plain = word.bytes().all(|byte| byte.is_ascii_graphic() && byte != b';');
        let attribute = match word.split_once('=').unwrap_or((word, "")) {
            ("expires", time) => {
                expires_after =
                    Some(if time == "max" { TEN_YEARS } else { Duration::parse(time)? });
                continue;
            }
            ("domain" | "path" | "samesite" | "httponly" | "secure", _) if is_plain => {
                format!("; {word}")
            }
            _ => return Err(Some(format!("a cookie has no {word:.80}"))),
        };
        attributes.push((None, Template::from(attribute.as_str())));
    }
    let salt = String::new();
    Ok(Arc::new(Affinity {
        cookie,
        salt,
        is_persistent: true,
        moves_on_failure: true,
        expires_after,
        attributes,
    }))
}

fn method(text: &str, names: &Names) -> Result<Balance, Invalid> {
    let hash = |key| Balance::Hash { key, subset: None };
    Ok(match Vec::from_iter(text.split_whitespace())[..] {
        ["round_robin"] => Balance::RoundRobin,
        ["least_conn"] => Balance::FewestInFlight,
        ["random"] => Balance::Random,
        ["random", "two"] | ["random", "two", "least_conn"] => Balance::FewerOfTwo,
        ["random", "two", how] if how.starts_with("least_time=") => Balance::Latency,
        ["least_time", ..] => Balance::Latency,
        ["ip_hash"] => hash(Variable::ClientAddress.into()),
        ["hash", key] | ["hash", key, "consistent"] => hash(Template::parse_with(key, names)?),
        _ => return Err(None),
    })
}

/// Each Service's name, with what follows it.
fn by_service(text: &str) -> Result<Vec<(&str, &str)>, Invalid> {
    let parts = text.split(';').map(str::trim).filter(|part| !part.is_empty());
    let split = parts.map(|part| {
        let (service, rest) = part.strip_prefix("serviceName=")?.split_once(' ')?;
        Some((service, rest.trim()))
    });
    split.collect::<Option<_>>().ok_or(None)
}
