//! Values that are one of a few words.

use crate::keys::{choice, values};
use narthex_model::{Protocol, WireProtocol};

choice! {
    AffinityMode as "balanced or persistent" { Balanced = "balanced", Persistent = "persistent" }
    // The others only name what `affinity` and `upstream-hash-by` turn on by themselves.
    Algorithm as "round_robin or ewma" {
        RoundRobin = "round_robin" | "chash" | "chashsubset" | "sticky_balanced" | "sticky_persistent",
        Ewma = "ewma"
    }
    AuthType as "basic or digest" { Basic = "basic", Digest = "digest" }
    BackendProtocol as "HTTP, HTTPS, AUTO_HTTP, GRPC, GRPCS or FCGI" {
        Http = "http", Https = "https", Auto = "auto_http", Grpc = "grpc", Grpcs = "grpcs", FastCgi = "fcgi"
    }
    CanaryAffinity as "sticky or legacy" { Sticky = "sticky", Legacy = "legacy" }
    ConnectionHeader as "close or keep-alive" { Close = "close", KeepAlive = "keep-alive" }
    CookieAffinity as "cookie" { Cookie = "cookie" }
    HttpVersion as "1.0 or 1.1" { Http11 = "1.1", Http10 = "1.0" }
    LogLevel as "debug, info, notice, warn, error, crit, alert or emerg" {
        ShowsFailures = "debug" | "info" | "notice" | "warn" | "error",
        HidesFailures = "crit" | "alert" | "emerg"
    }
    SameSite as "None, Lax or Strict" { None = "none", Lax = "lax", Strict = "strict" }
    Sampler as "AlwaysOn, AlwaysOff or TraceIdRatioBased" {
        Always = "alwayson", Never = "alwaysoff", Ratio = "traceidratiobased"
    }
    Satisfy as "all or any" { All = "all", Any = "any" }
    UserFormat as "auth-file or auth-map" { File = "auth-file", Map = "auth-map" }
    VerifyPod as "on or off" { Off = "off" | "false", On = "on" | "true" }
    VerifyClient as "on, off, optional or optional_no_ca" {
        On = "on", Off = "off", Optional = "optional", Unverified = "optional_no_ca"
    }
}

values! {
    http::Method, "a method in capitals, such as POST", |text| match text {
        "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE" | "CONNECT" | "OPTIONS" | "TRACE" => {
            text.parse().map_err(|_| None)
        }
        _ => Err(None),
    };
}

/// The value of `backend-protocol` for a pod that speaks this.
pub(crate) fn backend_protocol_for(spoken: WireProtocol) -> &'static str {
    match (spoken.protocol, spoken.tls) {
        (Protocol::FastCgi, _) => "FCGI",
        (Protocol::Http2, false) => "GRPC",
        (Protocol::Http2, true) => "GRPCS",
        (Protocol::Http10 | Protocol::Http1, false) => "HTTP",
        (Protocol::Http10 | Protocol::Http1, true) => "HTTPS",
    }
}
