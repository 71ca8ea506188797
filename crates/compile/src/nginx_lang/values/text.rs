//! Values that hold names, URLs and variables.

use std::sync::Arc;

use narthex_model::{Alias, Case, Pattern, Template, Url};

use super::{each, pattern};
use crate::keys::{Invalid, Names, Value, items, values};
use crate::nginx_lang::variables;

/// The most memory for the patterns among the aliases of one Ingress.
const MAX_ALIAS_BYTES: usize = 8 << 20;

/// A template, and how it was written.
#[derive(Clone)]
pub(crate) struct Text {
    pub(crate) text: String,
    pub(crate) template: Template,
}

#[derive(Clone)]
pub(crate) struct HttpUrl(pub(crate) Text);

/// Where a client without a valid certificate is sent.
#[derive(Clone)]
pub(crate) enum ErrorPage {
    Url(Template),
    Path(Template),
    Named(Box<str>),
}

#[derive(Clone)]
pub(crate) struct RootPath(pub(crate) Template);

/// One variable that is unknown does not cost a log its whole format.
#[derive(Clone, Default)]
pub(crate) struct LogFormat {
    pub(crate) template: Template,
    pub(crate) unknown: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct OrOff<T>(pub(crate) Option<T>);

#[derive(Clone)]
pub(crate) struct Pair(pub(crate) Box<str>, pub(crate) Box<str>);

/// The name of a Secret or a ConfigMap.
#[derive(Clone)]
pub(crate) struct Reference {
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
}

#[derive(Clone, Default)]
pub(crate) struct HeaderName(pub(crate) String);

#[derive(Clone, Default)]
pub(crate) struct HeaderNames(pub(crate) Vec<String>);

#[derive(Clone, Default)]
pub(crate) struct Aliases(pub(crate) Vec<Alias>);

#[derive(Clone)]
pub(crate) struct OldBrowsers(pub(crate) Pattern);

/// A snippet as it was written, so that its lines and columns hold.
#[derive(Clone)]
pub(crate) struct Snippet(pub(crate) Arc<str>);

impl Text {
    pub(crate) fn is_url(&self) -> bool {
        Self::is_url_start(&self.text)
    }

    pub(crate) fn is_url_start(text: &str) -> bool {
        ["http://", "https://", "$scheme"].iter().any(|start| text.starts_with(start))
    }
}

impl<T> Default for OrOff<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Value> Value for OrOff<T> {
    fn form() -> String {
        T::form()
    }

    fn parse(text: &str) -> Result<Self, Invalid> {
        Self::parse_with(text, &Names::new())
    }

    fn parse_with(text: &str, names: &Names) -> Result<Self, Invalid> {
        // nginx's `default` refers to the address in `proxy_pass`, which no pod ever sees.
        if matches!(text, "off" | "default" | "") {
            Ok(Self(None))
        } else {
            T::parse_with(text, names).map(Some).map(Self)
        }
    }
}

values! {
    Template, "text, in which nginx variables may stand", |text, names| Ok(variables::parse(text, names)?);
    Text, Template::form(), |text, names| Ok(Self { text: text.to_owned(), template: Template::parse_with(text, names)? });
    LogFormat, Template::form(), |text, names| {
        let (template, unknown) = variables::parse_leniently(text, names)?;
        Ok(Self { template, unknown })
    };
    HttpUrl, "a URL that begins with http:// or https://", |text, names| {
        let url = Text::parse_with(text, names)?;
        let is_valid = if text.contains('$') { url.is_url() } else { Url::parse(text.as_bytes()).is_some() };
        if is_valid { Ok(Self(url)) } else { Err(None) }
    };
    ErrorPage, "a URL, a path that begins with a slash, or the @name of a location", |text, names| {
        Ok(match text.strip_prefix('@') {
            Some("") => return Err(None),
            Some(name) => Self::Named(name.into()),
            None if text.starts_with('/') => Self::Path(Template::parse_with(text, names)?),
            None if Text::is_url_start(text) => Self::Url(HttpUrl::parse_with(text, names)?.0.template),
            None => Self::Url(Template::parse_with(text, names)?),
        })
    };
    RootPath, "a path that begins with a slash", |text, names| {
        if text.starts_with('/') { Template::parse_with(text, names).map(Self) } else { Err(None) }
    };
    Pair, "the old value and the new one, with a space between", |text| {
        match *text.split_whitespace().collect::<Vec<_>>() {
            [from, to] => Ok(Self(from.into(), to.into())),
            _ => Err(None),
        }
    };
    Reference, "NAMESPACE/NAME", |text| match *text.split('/').collect::<Vec<_>>() {
        [name] | ["", name] if !name.is_empty() => Ok(Self { namespace: None, name: name.into() }),
        [namespace, name] if !name.is_empty() => Ok(Self { namespace: Some(namespace.into()), name: name.into() }),
        _ => Err(None),
    };
    Snippet, "nginx directives", |text| Ok(Self(text.into()));
    HeaderName, "a header's name", |text| header_name(text).map(Self);
    HeaderNames, "names of headers, with commas between", |text| each(text, header_name).map(Self);
    Pattern, "a regular expression", |text| pattern(text, Case::Sensitive);
    OldBrowsers, "a regular expression, or msie6", |text| {
        Ok(Self(pattern(if text == "msie6" { r"MSIE [4-6]\.(?!.*SV1)" } else { text }, Case::Insensitive)?))
    };
    Aliases, "names, *.suffixes or ~patterns, with commas between", |text| {
        let patterns = items(text).filter_map(|item| item.strip_prefix('~'));
        if patterns.map(Pattern::size_of).fold(0, usize::saturating_add) > MAX_ALIAS_BYTES {
            return Err(format!("its patterns would take more than {} MiB", MAX_ALIAS_BYTES >> 20).into());
        }
        Ok(Self(each(text, aliases)?.concat()))
    };
}

fn header_name(text: &str) -> Result<String, Invalid> {
    match http::HeaderName::try_from(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(_) => Err(format!("{text:?} is no header's name").into()),
    }
}

/// One of nginx's server names. `.example.com` stands for two.
fn aliases(text: &str) -> Result<Vec<Alias>, Invalid> {
    if let Some(source) = text.strip_prefix('~') {
        return Ok(vec![Alias::Pattern(pattern(source, Case::Insensitive)?)]);
    }
    let name = text.to_ascii_lowercase();
    let plain = name.strip_prefix("*.").or(name.strip_suffix(".*")).unwrap_or(&name);
    if plain.is_empty() || !plain.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c)) {
        return Err(format!("{text:?} is no host name").into());
    }
    let names = name
        .strip_prefix('.')
        .map_or(vec![name.clone()], |bare| vec![bare.into(), format!("*{name}")]);
    Ok(names.into_iter().map(|name| Alias::Name(name.into())).collect())
}
