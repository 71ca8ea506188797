//! nginx's variables, by the model's names.

use std::sync::{Arc, LazyLock};

use narthex_model::{
    AttemptField, CertificateField, Encoding, GeoField, Lookup, Part, Template, Variable,
};

use crate::keys::Names;

/// Where nginx would look for files.
pub(crate) const DOCUMENT_ROOT: &str = "/usr/local/nginx/html";

/// The `$geoip2_` variables: a name, the kind of database, and the place in its records.
const GEO: [(&str, &str, &str); 34] = [
    ("asn", "ASN", "autonomous_system_number"),
    ("city", "City", "city names en"),
    ("city_continent_code", "City", "continent code"),
    ("city_continent_name", "City", "continent names en"),
    ("city_country_code", "City", "country iso_code"),
    ("city_country_geoname_id", "City", "country geoname_id"),
    ("city_country_name", "City", "country names en"),
    ("city_geoname_id", "City", "city geoname_id"),
    ("connection_type", "Connection-Type", "connection_type"),
    ("continent_code", "Country", "continent code"),
    ("continent_geoname_id", "Country", "continent geoname_id"),
    ("continent_name", "Country", "continent names en"),
    ("country_code", "Country", "country iso_code"),
    ("country_geoname_id", "Country", "country geoname_id"),
    ("country_name", "Country", "country names en"),
    ("dma_code", "City", "location metro_code"),
    ("is_anon", "Anonymous-IP", "is_anonymous"),
    ("is_anonymous", "Anonymous-IP", "is_anonymous"),
    ("is_anonymous_vpn", "Anonymous-IP", "is_anonymous_vpn"),
    ("is_hosting_provider", "Anonymous-IP", "is_hosting_provider"),
    ("is_public_proxy", "Anonymous-IP", "is_public_proxy"),
    ("is_tor_exit_node", "Anonymous-IP", "is_tor_exit_node"),
    ("isp", "ISP", "isp"),
    ("isp_org", "ISP", "organization"),
    ("latitude", "City", "location latitude"),
    ("longitude", "City", "location longitude"),
    ("org", "ASN", "autonomous_system_organization"),
    ("postal_code", "City", "postal code"),
    ("region_code", "City", "subdivisions 0 iso_code"),
    ("region_geoname_id", "City", "subdivisions 0 geoname_id"),
    ("region_name", "City", "subdivisions 0 names en"),
    ("subregion_code", "City", "subdivisions 1 iso_code"),
    ("subregion_name", "City", "subdivisions 1 names en"),
    ("time_zone", "City", "location time_zone"),
];

static CONNECTION_UPGRADE: LazyLock<Arc<Lookup>> = LazyLock::new(|| {
    let exact = [(Vec::new(), Template::default())].into_iter().collect();
    Arc::new(Lookup {
        key: Variable::Header("upgrade".into()).into(),
        exact,
        otherwise: "upgrade".into(),
        ..Lookup::default()
    })
});

/// Parses text with `$name`, `${name}` and `$1` in it.
pub(crate) fn parse(text: &str, names: &Names) -> Result<Template, String> {
    match parse_leniently(text, names)? {
        (_, unknown) if !unknown.is_empty() => {
            Err(format!("there is no variable ${}", unknown.join(", $")))
        }
        (template, _) => Ok(template),
    }
}

/// Parses such text, and lists its unknown variables. They are unset unless some snippet sets them.
pub(crate) fn parse_leniently(
    text: &str,
    names: &Names,
) -> Result<(Template, Vec<String>), String> {
    let mut parts = Vec::new();
    let mut unknown = Vec::new();
    let mut rest = text;
    while let Some((literal, after)) = rest.split_once('$') {
        if !literal.is_empty() {
            parts.push(Part::from(literal));
        }
        let (name, after) = split_name(after).ok_or("a $ is not followed by a variable's name")?;
        let lower = name.to_ascii_lowercase();
        let found = match lower.as_str() {
            "request_filename" => {
                parts.push(DOCUMENT_ROOT.into());
                Some(Variable::Path.into())
            }
            name => names.get(name).cloned().map(Part::from).or_else(|| variable(name)),
        };
        parts.push(found.unwrap_or_else(|| {
            unknown.push(name.to_owned());
            Variable::Slot(lower.into()).into()
        }));
        rest = after;
    }
    if !rest.is_empty() {
        parts.push(Part::from(rest));
    }
    Ok((parts.into_iter().collect(), unknown))
}

/// Whether the text has a variable that a `map` in `http-snippet` could be the source of.
pub(crate) fn has_unknown(text: &str, names: &Names) -> bool {
    parse_leniently(text, names).is_ok_and(|(_, unknown)| !unknown.is_empty())
}

pub(crate) fn is_built_in(name: &str) -> bool {
    parse(&format!("${name}"), &Names::new()).is_ok()
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    if let Some(braced) = text.strip_prefix('{') {
        return braced.split_once('}');
    }
    let length = match text.bytes().next()? {
        b'1'..=b'9' => 1,
        _ => text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count(),
    };
    if length == 0 { None } else { Some(text.split_at(length)) }
}

pub(crate) fn full_forwarded_for() -> Variable {
    Variable::ForwardedChain(Box::new(Variable::FirstOf(
        [Variable::ProxiedAddress, Variable::PeerAddress].into(),
    )))
}

fn variable(name: &str) -> Option<Part> {
    use Variable::*;
    let component = |variable| Encoded(Encoding::Component, Box::new(variable));
    Some(Part::Variable(match name {
        "remote_addr" | "binary_remote_addr" | "the_real_ip" => ClientAddress,
        "realip_remote_addr" => PeerAddress,
        "remote_port" | "realip_remote_port" => PeerPort,
        "proxy_protocol_addr" => ProxiedAddress,
        "proxy_protocol_port" => ProxiedPort,
        "proxy_add_x_forwarded_for" => ForwardedChain(Box::new(ClientAddress)),
        "full_x_forwarded_for" => full_forwarded_for(),
        "remote_user" => BasicUser,
        "server_addr" => LocalAddress,
        "server_port" => LocalPort,
        "protocol" => Transport,
        "scheme" => Scheme,
        "pass_access_scheme" => PublicScheme,
        "best_http_host" => PublicAuthority,
        "pass_port" | "pass_server_port" | "proxy_protocol_server_port" => PublicPort,

        "https" => TlsFlag,
        "ssl_protocol" => TlsVersion,
        "ssl_cipher" => TlsCipher,
        "ssl_server_name" | "ssl_preread_server_name" => TlsServerName,
        "ssl_client_verify" => ClientVerdict,
        "ssl_client_s_dn" => ClientCertificate(CertificateField::Subject),
        "ssl_client_i_dn" => ClientCertificate(CertificateField::Issuer),
        "ssl_client_serial" => ClientCertificate(CertificateField::Serial),
        "ssl_client_fingerprint" => ClientCertificate(CertificateField::Fingerprint),
        "ssl_client_v_start" => ClientCertificate(CertificateField::NotBefore),
        "ssl_client_v_end" => ClientCertificate(CertificateField::NotAfter),
        "ssl_client_raw_cert" => ClientCertificate(CertificateField::Pem),
        "ssl_client_escaped_cert" => component(ClientCertificate(CertificateField::Pem)),

        "request" => RequestLine,
        "request_method" => Method,
        "server_protocol" => Version,
        "host" => Host,
        "server_name" => HostName,
        "request_uri" => Target,
        "escaped_request_uri" => component(Target),
        "uri" | "document_uri" => Path,
        "fastcgi_script_name" => PathOrIndex("".into()),
        "args" | "query_string" => Query,
        "is_args" => QueryMark,
        "content_length" | "content_type" => Header(header_name(name)),
        "request_id" => RandomId,
        "req_id" => RequestId,
        "opentelemetry_trace_id" => TraceId,
        "opentelemetry_span_id" => SpanId,

        "namespace" => Namespace,
        "ingress_name" => Ingress,
        "service_name" => Service,
        "service_port" => ServicePort,
        "location_path" => RulePath,
        "proxy_upstream_name" => Backend,
        "proxy_host" => PassAuthority,
        "proxy_alternative_upstream_name" => Canary,

        "status" => Status,
        "narthex_reason" => FailureReason,
        "hostname" => Machine,
        "connection_upgrade" => Lookup(CONNECTION_UPGRADE.clone()),
        "auth_cookie" => AuthHeader("set-cookie".into()),
        "request_length" | "bytes_received" => BytesReceived,
        "bytes_sent" => BytesSent,
        "body_bytes_sent" => BodyBytesSent,
        "request_time" | "session_time" => Duration,
        "time_local" => Time("%d/%b/%Y:%H:%M:%S %z"),
        "time_iso8601" => Time("%Y-%m-%dT%H:%M:%S%:z"),
        "msec" => Time("%s%.3f"),
        "upstream_addr" => Attempts(AttemptField::Endpoint),
        "upstream_status" => Attempts(AttemptField::Status),
        "upstream_response_length" => Attempts(AttemptField::BodyBytes),
        "upstream_connect_time" => Attempts(AttemptField::ConnectTime),
        "upstream_header_time" => Attempts(AttemptField::HeaderTime),
        "upstream_response_time" => Attempts(AttemptField::Duration),
        "upstream_cache_status" => CacheStatus,
        // ingress-nginx never splits the path.
        "fastcgi_path_info" => Unset,

        "literal_dollar" => return Some("$".into()),
        "document_root" | "realpath_root" => return Some(DOCUMENT_ROOT.into()),
        _ => family(name)?,
    }))
}

fn family(name: &str) -> Option<Variable> {
    let member = |family: &str| name.strip_prefix(family).filter(|member| !member.is_empty());
    let geo = |name| {
        GEO.iter()
            .find(|(known, ..)| *known == name)
            .map(|&(_, database, path)| GeoField { database, path })
    };
    name.parse()
        .ok()
        .map(Variable::Capture)
        .or_else(|| member("http_").map(|name| Variable::HeaderLike(header_name(name))))
        .or_else(|| member("sent_http_").map(|name| Variable::ResponseHeader(header_name(name))))
        .or_else(|| member("upstream_http_").map(|name| Variable::PodHeader(header_name(name))))
        .or_else(|| member("upstream_cookie_").map(|name| Variable::PodCookie(name.into())))
        .or_else(|| member("cookie_").map(|name| Variable::Cookie(name.into())))
        .or_else(|| member("arg_").map(|name| Variable::Argument(name.into())))
        .or_else(|| member("geoip2_").and_then(geo).map(Variable::Geo))
}

fn header_name(variable: &str) -> Box<str> {
    variable.replace('_', "-").into()
}
