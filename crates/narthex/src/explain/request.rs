//! The request to explain, from what a person typed.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::Context;
use http::{HeaderName, HeaderValue};
use narthex_model::{BodyLength, Request, Url};

/// This address is reserved for documentation, so it is on nobody's allow list.
const DEFAULT_CLIENT: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);

pub(crate) struct ExplainRequest {
    pub(super) scheme: Scheme,
    /// For TCP and UDP, only its host and port count.
    pub(super) url: Url,
    pub(super) request: Request,
    /// Only a firewall looks at it.
    pub(super) body: Vec<u8>,
    /// The name in the `Host` header.
    pub(super) host: String,
    pub(super) client: IpAddr,
    pub(super) via: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scheme {
    Http,
    Https,
    Tcp,
    Udp,
}

impl ExplainRequest {
    pub(crate) fn new<'a>(
        url: &str,
        method: &str,
        headers: impl Iterator<Item = &'a str>,
        client: Option<IpAddr>,
        via: Option<String>,
    ) -> anyhow::Result<Self> {
        // As curl does, it takes http for granted and keeps a fragment to itself.
        let bare = url.trim().split('#').next().unwrap_or_default();
        let has_scheme = bare.split('/').next().is_some_and(|start| start.ends_with(':'));
        let stream = [Scheme::Tcp, Scheme::Udp].into_iter().find_map(|scheme| {
            Some((scheme, bare.strip_prefix(scheme.word())?.strip_prefix("://")?))
        });
        let whole = match stream {
            Some((_, rest)) => format!("http://{rest}"),
            None if has_scheme => bare.to_owned(),
            None => format!("http://{bare}"),
        };
        let url = Url::parse(whole.as_bytes()).with_context(|| {
            format!("{url:?} is no URL. Write it as https://shop.example.com/cart")
        })?;
        let scheme = match stream {
            Some((scheme, _)) => scheme,
            None if url.tls => Scheme::Https,
            None => Scheme::Http,
        };
        let method = method
            .trim()
            .to_ascii_uppercase()
            .parse()
            .ok()
            .with_context(|| format!("{method:?} is no HTTP method"))?;
        let mut request =
            Request { method, target: url.target.clone().into(), ..Request::default() };
        for line in headers {
            let field = line.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
            let is_valid = |(name, value): &(&str, &str)| {
                name.parse::<HeaderName>().is_ok() && value.parse::<HeaderValue>().is_ok()
            };
            let (name, value) = field
                .filter(is_valid)
                .with_context(|| format!("{line:?} is no header. Write it as Name: value"))?;
            request.headers.append(name, value);
        }
        if request.headers.get("host").is_none() {
            request.headers.append("Host", url.authority());
        }
        let text = |name| request.headers.get(name).and_then(|value| str::from_utf8(value).ok());
        let named = text("host").and_then(|host| Url::parse(format!("http://{host}").as_bytes()));
        request.body = text("content-length")
            .and_then(|length| length.parse().ok())
            .map_or(BodyLength::None, BodyLength::Known);
        let host = named.map_or(url.host.clone(), |named| named.host);
        Ok(Self {
            scheme,
            url,
            request,
            body: Vec::new(),
            host,
            client: client.unwrap_or(DEFAULT_CLIENT.into()),
            via,
        })
    }

    /// Adds a body, with the headers that curl would add for it.
    pub(crate) fn with_body(mut self, body: Vec<u8>) -> Self {
        let headers = &mut self.request.headers;
        headers.set("Content-Length", body.len().to_string());
        if headers.get("content-type").is_none() {
            headers.append("Content-Type", "application/x-www-form-urlencoded");
        }
        self.request.body = BodyLength::Known(body.len() as u64);
        Self { body, ..self }
    }

    /// Its first line, as the explanation shows it.
    pub(super) fn describe(&self) -> String {
        let Self { scheme, url, request, client, .. } = self;
        let word = scheme.word();
        match scheme {
            Scheme::Tcp | Scheme::Udp => {
                format!("{word}://{}:{} from {client}", url.host, url.port)
            }
            Scheme::Http | Scheme::Https => {
                format!(
                    "{} {word}://{}{} from {client}",
                    request.method,
                    url.authority(),
                    url.target
                )
            }
        }
    }
}

impl Scheme {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}
