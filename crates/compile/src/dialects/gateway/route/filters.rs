//! The filters of a rule, or of one of its backends.

use std::sync::Arc;

use http::{HeaderName, HeaderValue, StatusCode};
use narthex_model::{
    FieldPath, Forward, Part, Reply, ResponseStep, SetHeader, Template, Variable, template,
};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::cors::Cors;
use super::extensions::Extension;
use super::matches::PathTest;
use super::{RouteCompiler, unsupported};
use crate::dialects::gateway::fault::Fault;
use crate::dialects::gateway::parent::Protocol;
use crate::nginx_lang::headers::{extended, is_framing};
use crate::nginx_routes::headers::overridden;
use crate::objects::gateway::{
    FilterSpec, HeaderFilter, HeaderSpec, MirrorFilter, PathModifier, RedirectFilter,
};

/// What would end a path or a request line. An escape that is written in it stays.
const ENDS_A_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'?');

/// A list of filters, once it is known to be valid.
#[derive(Default)]
pub(super) struct Filters<'a> {
    /// Each replaces or removes the request's header of its name.
    set: Vec<SetHeader>,
    added: Vec<SetHeader>,
    pub(super) response: Vec<ResponseStep>,
    rewrite: Option<(FieldPath, &'a PathModifier)>,
    redirect: Option<(FieldPath, &'a RedirectFilter)>,
    pub(super) cors: Option<Cors>,
    pub(super) mirrors: Vec<(FieldPath, &'a MirrorFilter)>,
    pub(super) extensions: Vec<Extension<'a>>,
}

impl RouteCompiler<'_> {
    /// `owner` is the field of the rule or the backend that has them.
    pub(super) fn filters<'a>(
        &mut self,
        specs: &'a [FilterSpec],
        owner: &FieldPath,
    ) -> Result<Filters<'a>, Fault> {
        let mut filters = Filters::default();
        for (index, spec) in specs.iter().enumerate() {
            let field = owner.child("filters").index(index);
            let may_repeat = ["RequestMirror", "ExtensionRef"].contains(&spec.kind.as_str());
            let is_rival = |other: &FilterSpec| {
                let steers = |filter: &FilterSpec| {
                    ["RequestRedirect", "URLRewrite"].contains(&filter.kind.as_str())
                };
                (other.kind == spec.kind && !may_repeat) || (steers(other) && steers(spec))
            };
            if let Some(other) = specs[..index].iter().find(|other| is_rival(other)) {
                let fault = unsupported(
                    field,
                    format!("it cannot go with the {} before it", other.kind),
                    "Remove one of the two",
                );
                return Err(Fault { reason: "IncompatibleFilters", ..fault });
            }
            self.filter(spec, field, &mut filters)?;
        }
        Ok(filters)
    }

    fn filter<'a>(
        &mut self,
        spec: &'a FilterSpec,
        field: FieldPath,
        filters: &mut Filters<'a>,
    ) -> Result<(), Fault> {
        match spec.kind.as_str() {
            "RequestHeaderModifier" => {
                let (field, modifier) =
                    content(&field, "requestHeaderModifier", &spec.request_header_modifier)?;
                let edits = HeaderEdits::of(modifier, &field)?;
                if edits
                    .added
                    .iter()
                    .chain(&edits.removed)
                    .any(|header| header.name.eq_ignore_ascii_case("host"))
                {
                    return Err(unsupported(
                        field,
                        "a request has exactly one Host",
                        "Change it with set, or with a URLRewrite filter",
                    ));
                }
                filters.set.extend(edits.set.into_iter().chain(edits.removed));
                filters.added = edits.added;
            }
            "ResponseHeaderModifier" => {
                let (field, modifier) =
                    content(&field, "responseHeaderModifier", &spec.response_header_modifier)?;
                let HeaderEdits { set, added, removed } = HeaderEdits::of(modifier, &field)?;
                filters.response.extend(set.into_iter().map(ResponseStep::Set));
                filters.response.extend(added.into_iter().map(ResponseStep::Add));
                filters
                    .response
                    .extend(removed.into_iter().map(|header| ResponseStep::Remove(header.name)));
            }
            "URLRewrite" => {
                let (field, rewrite) = content(&field, "urlRewrite", &spec.url_rewrite)?;
                if let Some(name) = &rewrite.hostname {
                    filters.set.push(SetHeader::new("Host", hostname(name, &field)?));
                }
                filters.rewrite = rewrite.path.as_ref().map(|path| (field.child("path"), path));
            }
            "RequestRedirect" => {
                filters.redirect = Some(content(&field, "requestRedirect", &spec.request_redirect)?)
            }
            "RequestMirror" => {
                filters.mirrors.push(content(&field, "requestMirror", &spec.request_mirror)?)
            }
            "ExtensionRef" => {
                filters.extensions.push(content(&field, "extensionRef", &spec.extension_ref)?)
            }
            "CORS" => {
                let (field, cors) = content(&field, "cors", &spec.cors)?;
                let mut cors = self.cors(cors, &field)?;
                filters.response.append(&mut cors.response);
                filters.cors = Some(cors);
            }
            "ExternalAuth" => {
                return Err(unsupported(
                    field,
                    "narthex has no ExternalAuth filter",
                    "Name RouteSettings with auth-url in an ExtensionRef filter",
                ));
            }
            other => {
                return Err(unsupported(
                    field.child("type"),
                    format!("narthex has no filter {other:.80?}"),
                    "Mend or remove it",
                ));
            }
        }
        Ok(())
    }

    /// The answer of a RequestRedirect filter, if there is one.
    pub(super) fn redirect(
        &self,
        filters: &Filters,
        matched: &PathTest,
    ) -> Result<Option<Reply>, Fault> {
        let Some((field, spec)) = &filters.redirect else { return Ok(None) };
        let status = StatusCode::from_u16(spec.status_code.unwrap_or(302)).ok();
        let Some(status) = status.filter(|status| matches!(status.as_u16(), 301..=303 | 307 | 308))
        else {
            return Err(unsupported(
                field.child("statusCode"),
                "it is no status for a redirect",
                "Write 301, 302, 303, 307 or 308",
            ));
        };
        let listener_is_tls = self.variant.protocol == Some(Protocol::Https);
        let (scheme, is_tls, port) = match spec.scheme.as_deref() {
            None => (Part::from(Variable::PublicScheme), listener_is_tls, self.variant.port),
            Some("http") => ("http".into(), false, 80),
            Some("https") => ("https".into(), true, 443),
            Some(_) => {
                return Err(unsupported(
                    field.child("scheme"),
                    "narthex does not know this scheme",
                    "Write http or https",
                ));
            }
        };
        let host = match &spec.hostname {
            Some(name) => Part::from(hostname(name, field)?),
            None => Variable::PublicHost.into(),
        };
        let port = match (spec.port.unwrap_or(port), is_tls) {
            (80, false) | (443, true) => String::new(),
            (port, _) => format!(":{port}"),
        };
        let path = match &spec.path {
            Some(modifier) => modified_path(modifier, matched, &field.child("path"))?,
            None => Variable::PathAfter("".into()).into(),
        };
        let location = template![scheme, "://", host, port.as_str()].then(path);
        Ok(Some(Reply::redirect(
            status,
            location.then(template![Variable::QueryMark, Variable::Query]),
        )))
    }
}

impl Filters<'_> {
    /// Changes the request that a pod gets.
    pub(super) fn apply(&self, forward: &mut Forward, matched: &PathTest) -> Result<(), Fault> {
        let is_set = |added: &SetHeader| {
            self.set.iter().any(|set| set.name.eq_ignore_ascii_case(&added.name))
        };
        if forward.added_headers.iter().any(is_set) {
            forward.added_headers = forward
                .added_headers
                .iter()
                .filter(|added| !is_set(added))
                .cloned()
                .collect::<Arc<_>>();
        }
        forward.headers = overridden(&forward.headers, self.set.iter().cloned());
        forward.added_headers = extended(&forward.added_headers, self.added.clone());
        if let Some((field, modifier)) = &self.rewrite {
            forward.path = Some(modified_path(modifier, matched, field)?);
        }
        Ok(())
    }
}

struct HeaderEdits {
    set: Vec<SetHeader>,
    added: Vec<SetHeader>,
    removed: Vec<SetHeader>,
}

impl HeaderEdits {
    fn of(spec: &HeaderFilter, field: &FieldPath) -> Result<Self, Fault> {
        // The proxy writes the headers of the connection and the framing anew, so none is to remove.
        let removed = spec.remove.iter().filter(|name| is_editable(name));
        Ok(Self {
            set: headers(&spec.set, &field.child("set"))?,
            added: headers(&spec.add, &field.child("add"))?,
            removed: removed.map(|name| SetHeader::remove(name)).collect(),
        })
    }
}

/// Of several entries for one name, the specification has only the first count.
fn headers(specs: &[HeaderSpec], field: &FieldPath) -> Result<Vec<SetHeader>, Fault> {
    let mut headers = Vec::<SetHeader>::new();
    for (index, HeaderSpec { name, value }) in specs.iter().enumerate() {
        if !is_editable(name) || HeaderValue::from_bytes(value.as_bytes()).is_err() {
            let problem = format!("the header {name:.80?} cannot be set, or not to this value");
            return Err(unsupported(field.index(index), problem, "Mend or remove it"));
        }
        if !headers.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(name)) {
            headers.push(SetHeader::new(name, value.as_str()));
        }
    }
    Ok(headers)
}

fn is_editable(name: &str) -> bool {
    let is_of_connection =
        ["connection", "upgrade"].iter().any(|own| own.eq_ignore_ascii_case(name));
    HeaderName::try_from(name).is_ok() && !is_framing(name) && !is_of_connection
}

/// The part of a filter that its type names, with its field.
fn content<'a, T>(
    filter: &FieldPath,
    name: &'static str,
    content: &'a Option<Box<T>>,
) -> Result<(FieldPath, &'a T), Fault> {
    match content {
        Some(content) => Ok((filter.child(name), content)),
        None => Err(unsupported(
            filter.clone(),
            format!("it has no {name}"),
            "Add that, or change its type",
        )),
    }
}

fn hostname<'a>(name: &'a str, filter: &FieldPath) -> Result<&'a str, Fault> {
    if name.is_empty()
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
    {
        return Err(unsupported(
            filter.child("hostname"),
            format!("{name:.80?} is no hostname"),
            "Write only the name",
        ));
    }
    Ok(name)
}

fn modified_path(
    modifier: &PathModifier,
    matched: &PathTest,
    field: &FieldPath,
) -> Result<Template, Fault> {
    let rooted = |text: &str| {
        format!("/{}", utf8_percent_encode(text.strip_prefix('/').unwrap_or(text), ENDS_A_PATH))
    };
    match (modifier.kind.as_str(), matched) {
        ("ReplaceFullPath", _) => Ok(rooted(&modifier.replace_full_path).as_str().into()),
        ("ReplacePrefixMatch", PathTest::Prefix(prefix)) => {
            let rest = Variable::PathAfter(prefix.as_str().into());
            Ok(match rooted(&modifier.replace_prefix_match).trim_end_matches('/') {
                "" => Variable::FirstOf([rest, Variable::Constant("/".into())].into()).into(),
                start => template![start, rest],
            })
        }
        ("ReplacePrefixMatch", _) => Err(unsupported(
            field.clone(),
            "ReplacePrefixMatch needs a match of type PathPrefix",
            "Change the match, or use ReplaceFullPath",
        )),
        _ => Err(unsupported(
            field.child("type"),
            "narthex does not know this type",
            "Write ReplaceFullPath or ReplacePrefixMatch",
        )),
    }
}
