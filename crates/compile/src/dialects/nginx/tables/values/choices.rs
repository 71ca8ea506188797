//! Values that are one of a few words.

use super::{INVALID, Invalid, Value, one_of, values};

/// Declares enums whose first variant is their default. Letter case is ignored.
macro_rules! choices {
    ($($name:ident, $form:literal { $first:ident = $($first_word:literal)|+ $(, $variant:ident = $($word:literal)|+)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
        pub(crate) enum $name {
            #[default]
            $first,
            $($variant,)*
        }

        values! {
            $name, $form, |text| one_of(text, [$(($first_word, Self::$first),)+ $($(($word, Self::$variant),)+)*]);
        }
    )*};
}

choices! {
    AffinityMode, "balanced or persistent" { Balanced = "balanced", Persistent = "persistent" }
    // The others only name what `affinity` and `upstream-hash-by` turn on by themselves.
    Algorithm, "round_robin or ewma" {
        RoundRobin = "round_robin" | "chash" | "chashsubset" | "sticky_balanced" | "sticky_persistent",
        Ewma = "ewma"
    }
    AuthType, "basic or digest" { Basic = "basic", Digest = "digest" }
    BackendProtocol, "HTTP, HTTPS, AUTO_HTTP, GRPC, GRPCS or FCGI" {
        Http = "http", Https = "https", Auto = "auto_http", Grpc = "grpc", Grpcs = "grpcs", FastCgi = "fcgi"
    }
    CanaryAffinity, "sticky or legacy" { Sticky = "sticky", Legacy = "legacy" }
    ConnectionHeader, "close or keep-alive" { Close = "close", KeepAlive = "keep-alive" }
    CookieAffinity, "cookie" { Cookie = "cookie" }
    HttpVersion, "1.0 or 1.1" { Http11 = "1.1", Http10 = "1.0" }
    LogLevel, "debug, info, notice, warn, error, crit, alert or emerg" {
        ShowsFailures = "debug" | "info" | "notice" | "warn" | "error",
        HidesFailures = "crit" | "alert" | "emerg"
    }
    Risk, "Low, Medium, High or Critical" { Low = "low", Medium = "medium", High = "high", Critical = "critical" }
    SameSite, "None, Lax or Strict" { None = "none", Lax = "lax", Strict = "strict" }
    Sampler, "AlwaysOn, AlwaysOff or TraceIdRatioBased" {
        Always = "alwayson", Never = "alwaysoff", Ratio = "traceidratiobased"
    }
    Satisfy, "all or any" { All = "all", Any = "any" }
    UserFormat, "auth-file or auth-map" { File = "auth-file", Map = "auth-map" }
    VerifyPod, "on or off" { Off = "off" | "false", On = "on" | "true" }
    VerifyClient, "on, off, optional or optional_no_ca" {
        On = "on", Off = "off", Optional = "optional", Unverified = "optional_no_ca"
    }
}

values! {
    http::Method, "a method in capitals, such as POST", |text| match text {
        "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE" | "CONNECT" | "OPTIONS" | "TRACE" => {
            text.parse().map_err(|_| INVALID)
        }
        _ => Err(INVALID),
    };
}
