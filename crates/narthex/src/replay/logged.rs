//! What one line of an access log says of a request, and of what became of it.

use std::borrow::Cow;
use std::net::IpAddr;

use anyhow::ensure;
use http::{Method, StatusCode};
use narthex_model::{Request, Url, Variable};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::format::{LogFormat, POD_ADDRESS, POD_STATUS};

/// What nginx has decoded in `$uri`, and would mean something else in a target.
const DECODED: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'?');

pub(super) struct Logged<'a> {
    /// It has no `Host` header.
    pub(super) request: Request,
    /// Its path is the one that was left after any rewrite.
    pub(super) is_rewritten: bool,
    pub(super) host: Option<String>,
    pub(super) is_tls: Option<bool>,
    pub(super) client: Option<IpAddr>,
    /// As in `$proxy_upstream_name`.
    pub(super) upstream: Option<Cow<'a, str>>,
    pub(super) canary: Option<Cow<'a, str>>,
    pub(super) status: Option<StatusCode>,
    pub(super) reached_pod: bool,
    /// It went on to an error page, whose upstream has replaced its own in the log.
    pub(super) was_handed_on: bool,
}

#[derive(Default)]
struct Columns<'a> {
    line: Option<Cow<'a, [u8]>>,
    method: Option<Cow<'a, [u8]>>,
    target: Option<Cow<'a, [u8]>>,
    path: Option<Cow<'a, [u8]>>,
    query: Option<Cow<'a, [u8]>>,
    host: Option<Cow<'a, [u8]>>,
    scheme: Option<Cow<'a, [u8]>>,
    client: Option<Cow<'a, [u8]>>,
    upstream: Option<Cow<'a, [u8]>>,
    canary: Option<Cow<'a, [u8]>>,
    namespace: Option<Cow<'a, [u8]>>,
    service: Option<Cow<'a, [u8]>>,
    port: Option<Cow<'a, [u8]>>,
    status: Option<Cow<'a, [u8]>>,
    attempts: Option<Cow<'a, [u8]>>,
}

/// Says what a format lacks, without which no line of it could be judged.
pub(super) fn ensure_usable(format: &LogFormat) -> anyhow::Result<()> {
    let has_any = |variables: &[Variable]| variables.iter().any(|it| format.has(it));
    ensure!(
        has_any(&[Variable::RequestLine, Variable::Target, Variable::Path]),
        "log-format-upstream does not say what was asked for. Add $request to it"
    );
    let host_header = Variable::HeaderLike("host".into());
    ensure!(
        has_any(&[
            Variable::Backend,
            Variable::PassAuthority,
            Variable::Service,
            Variable::Host,
            host_header
        ]),
        "log-format-upstream does not say where a request went. Add $host and $proxy_upstream_name to it"
    );
    Ok(())
}

impl<'a> Logged<'a> {
    /// It is `None` if the line is no request.
    pub(super) fn read(format: &'a LogFormat, line: &'a [u8]) -> Option<Self> {
        let mut columns = Columns::default();
        let mut request = Request::default();
        format.read(line, |variable, value| match (columns.place_of(variable), variable) {
            (Some(column), _) => *column = Some(value),
            (None, Variable::HeaderLike(name)) => {
                // A value that no request can have is as good as not logged.
                let _ = request.headers.try_append(name.as_bytes(), &value);
            }
            (None, _) => {}
        })?;
        let is_rewritten = columns.line.is_none() && columns.target.is_none();
        (request.method, request.target) = columns.method_and_target()?;
        let mut host = columns.host.as_deref().and_then(name_in);
        if !request.target.starts_with(b"/") {
            let url = Url::parse(&request.target)?;
            request.target = url.target.into();
            host = Some(url.host);
        }
        let status = match &columns.status {
            Some(status) => Some(StatusCode::from_bytes(status).ok()?),
            None => None,
        };
        let reached_pod = if format.has(&POD_ADDRESS) || format.has(&POD_STATUS) {
            columns.attempts.is_some()
        } else {
            status.is_none_or(|status| status.is_success() || status.is_informational())
        };
        let attempts = columns.attempts.as_deref().unwrap_or_default();
        Some(Self {
            request,
            is_rewritten,
            host,
            is_tls: columns.scheme.as_deref().map(|scheme| scheme == b"https"),
            client: columns.client.as_deref().and_then(|it| str::from_utf8(it).ok()?.parse().ok()),
            status,
            reached_pod,
            was_handed_on: memchr::memmem::find(attempts, b" : ").is_some(),
            canary: columns.canary.take().map(text),
            upstream: columns.upstream(),
        })
    }
}

impl<'a> Columns<'a> {
    fn place_of(&mut self, variable: &Variable) -> Option<&mut Option<Cow<'a, [u8]>>> {
        Some(match variable {
            Variable::RequestLine => &mut self.line,
            Variable::Method => &mut self.method,
            Variable::Target => &mut self.target,
            Variable::Path => &mut self.path,
            Variable::Query => &mut self.query,
            Variable::Host => &mut self.host,
            Variable::HeaderLike(name) if **name == *"host" => &mut self.host,
            Variable::PublicScheme | Variable::Scheme => &mut self.scheme,
            Variable::ClientAddress => &mut self.client,
            Variable::Backend | Variable::PassAuthority => &mut self.upstream,
            Variable::Canary => &mut self.canary,
            Variable::Namespace => &mut self.namespace,
            Variable::Service => &mut self.service,
            Variable::ServicePort => &mut self.port,
            Variable::Status => &mut self.status,
            _ if *variable == POD_ADDRESS || *variable == POD_STATUS => &mut self.attempts,
            _ => return None,
        })
    }

    fn method_and_target(&self) -> Option<(Method, Vec<u8>)> {
        if let Some(line) = &self.line {
            let (method, rest) = line.split_at(memchr::memchr(b' ', line)?);
            let (target, version) = rest[1..].split_at(memchr::memrchr(b' ', &rest[1..])?);
            if !version.starts_with(b" HTTP/") {
                return None;
            }
            return Some((Method::from_bytes(method).ok()?, target.into()));
        }
        let method = Method::from_bytes(self.method.as_deref().unwrap_or(b"GET")).ok()?;
        if let Some(target) = &self.target {
            return Some((method, target.to_vec()));
        }
        let mut target = percent_encode(self.path.as_ref()?, DECODED).to_string().into_bytes();
        if let Some(query) = &self.query {
            target.push(b'?');
            target.extend_from_slice(query);
        }
        Some((method, target))
    }

    fn upstream(self) -> Option<Cow<'a, str>> {
        if let Some(upstream) = self.upstream {
            return Some(text(upstream));
        }
        Some(text([self.namespace?, self.service?, self.port?].join(&b'-').into()))
    }
}

/// Without the port. nginx writes `_` where a request named no host.
fn name_in(authority: &[u8]) -> Option<String> {
    Some(Url::parse(&[b"http://", authority].concat())?.host)
}

fn text(bytes: Cow<[u8]>) -> Cow<str> {
    match bytes {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}
