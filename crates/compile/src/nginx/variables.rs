//! nginx's variables, by the model's names.

use narthex_model::{AttemptField, Part, Template, Variable};

/// Parses text with `$name`, `${name}` and `$1` in it.
pub(super) fn parse(text: &str) -> Result<Template, String> {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((literal, after)) = rest.split_once('$') {
        parts.extend((!literal.is_empty()).then(|| Part::from(literal)));
        let (name, after) = split_name(after).ok_or("a $ is not followed by a variable's name")?;
        let variable = variable(&name.to_ascii_lowercase());
        parts.push(variable.ok_or_else(|| format!("there is no variable ${name}"))?);
        rest = after;
    }
    parts.extend((!rest.is_empty()).then(|| Part::from(rest)));
    Ok(parts.into_iter().collect())
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    if let Some(braced) = text.strip_prefix('{') {
        return braced.split_once('}');
    }
    let length = match text.bytes().next()? {
        b'1'..=b'9' => 1,
        _ => text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count(),
    };
    (length > 0).then(|| text.split_at(length))
}

/// The client's `X-Request-ID`, or else one made here.
pub(super) fn request_id() -> Variable {
    Variable::FirstOf([Variable::Header("x-request-id".into()), Variable::RandomId].into())
}

fn variable(name: &str) -> Option<Part> {
    use Variable::*;
    Some(Part::Variable(match name {
        "remote_addr" => ClientAddress,
        "remote_port" => ClientPort,
        "remote_user" => BasicUser,
        "server_addr" => LocalAddress,
        "server_port" => LocalPort,
        "scheme" => Scheme,
        "pass_access_scheme" => PublicScheme,
        "best_http_host" => PublicAuthority,
        "pass_port" => PublicPort,

        "request" => RequestLine,
        "request_method" => Method,
        "server_protocol" => Version,
        "host" => Host,
        "request_uri" => Target,
        "uri" | "document_uri" => Path,
        "args" | "query_string" => Query,
        "is_args" => QueryMark,
        "content_length" | "content_type" => Header(header_name(name)),
        "request_id" => RandomId,
        "req_id" => request_id(),

        "namespace" => Namespace,
        "ingress_name" => Ingress,
        "service_name" => Service,
        "service_port" => ServicePort,
        "location_path" => RulePath,
        "proxy_upstream_name" | "proxy_host" => Backend,
        "proxy_alternative_upstream_name" => return Some("".into()),

        "status" => Status,
        "request_length" => BytesReceived,
        "bytes_sent" => BytesSent,
        "body_bytes_sent" => BodyBytesSent,
        "request_time" => Duration,
        "time_local" => Time("%d/%b/%Y:%H:%M:%S %z"),
        "time_iso8601" => Time("%Y-%m-%dT%H:%M:%S%:z"),
        "msec" => Time("%s%.3f"),
        "upstream_addr" => Attempts(AttemptField::Endpoint),
        "upstream_status" => Attempts(AttemptField::Status),
        "upstream_response_length" => Attempts(AttemptField::BodyBytes),
        "upstream_connect_time" => Attempts(AttemptField::ConnectTime),
        "upstream_header_time" => Attempts(AttemptField::HeaderTime),
        "upstream_response_time" => Attempts(AttemptField::Duration),
        _ => family(name)?,
    }))
}

fn family(name: &str) -> Option<Variable> {
    let member = |family: &str| name.strip_prefix(family).filter(|member| !member.is_empty());
    name.parse()
        .ok()
        .map(Variable::Capture)
        .or_else(|| member("http_").map(|name| Variable::Header(header_name(name))))
        .or_else(|| member("sent_http_").map(|name| Variable::ResponseHeader(header_name(name))))
        .or_else(|| member("cookie_").map(|name| Variable::Cookie(name.into())))
        .or_else(|| member("arg_").map(|name| Variable::Argument(name.into())))
}

fn header_name(variable: &str) -> Box<str> {
    variable.replace('_', "-").into()
}
