//! The keys within the `attributes` annotations.

use super::CLOUD;
use crate::keys::{Number, Seconds, Table, Token, choice, keys, values};

/// `off` is zero.
pub(crate) struct Percentage(pub(crate) usize);

values! {
    Percentage, "off, or a whole number from 1 to 100", |text| match text {
        "off" => Ok(Self(0)),
        _ => text.parse().ok().filter(|number| (1..=100).contains(number)).map(Self).ok_or(None),
    };
}

choice! {
    ForwardedFor { Append = "append", Preserve = "preserve", Remove = "remove" }
    Algorithm { RoundRobin = "round_robin", Fewest = "least_outstanding_requests", Random = "weighted_random" }
    StickyBy { OwnCookie = "lb_cookie", AppCookie = "app_cookie", Address = "source_ip" }
}

keys! {
    BALANCER_KEYS:
    /// The longest silence of a client or a pod, on an ALB.
    IDLE_TIMEOUT: Seconds<1, 4000> = "idle_timeout.timeout_seconds" or "60";
    /// A client's connection that is older closes after its next response.
    KEEP_ALIVE: Seconds<60, 604800> = "client_keep_alive.seconds" or "3600";
    /// Whether clients may speak HTTP/2.
    HTTP2: bool = "routing.http2.enabled" or "true";
    /// Drops request headers whose names have more than letters, digits and dashes.
    DROPS_INVALID: bool = "routing.http.drop_invalid_header_fields.enabled" or "false";
    /// Leaves the port in `Host` as the client sent it.
    PRESERVES_HOST: bool = "routing.http.preserve_host_header.enabled" or "false";
    /// What becomes of `X-Forwarded-For`.
    FORWARDED_FOR: ForwardedFor = "routing.http.xff_header_processing.mode" or "append";
    /// Adds the client's port there.
    FORWARDED_PORT: bool = "routing.http.xff_client_port.enabled" or "false";
    /// Tells pods the version, the cipher and the key exchange of the client's TLS.
    TLS_HEADERS: bool = "routing.http.x_amzn_tls_version_and_cipher_suite.enabled" or "false";
    /// Whether an NLB uses the targets of every zone alike.
    CROSS_ZONE: bool = "load_balancing.cross_zone.enabled" or "false";
}

pub(crate) const BALANCER: Table = Table {
    honoured: BALANCER_KEYS,
    without_effect: &[
        (
            CLOUD,
            &[
                "*_logs.s3.bucket",
                "*_logs.s3.enabled",
                "*_logs.s3.prefix",
                "deletion_protection.enabled",
                "dns_record.client_routing_policy",
                "ipv6.deny_all_igw_traffic",
                "secondary_ips.auto_assigned.per_subnet",
                "waf.fail_open.enabled",
                "zonal_shift.config.enabled",
            ],
        ),
        (
            "narthex always refuses a request whose length is ambiguous",
            &["routing.http.desync_mitigation_mode"],
        ),
    ],
    ..Table::EMPTY
};

keys! {
    LISTENER_KEYS:
    /// Renames a header that pods get, such as `x_amzn_tls_version` or `x_amzn_mtls_clientcert_subject`.
    REQUEST_HEADER: Token = "routing.http.request.*.header_name";
    /// Sets a response header: `strict_transport_security`, `content_security_policy`, `x_content_type_options`, `x_frame_options`, or one that begins with `access_control_`.
    RESPONSE_HEADER: String = "routing.http.response.*.header_value";
    /// Whether a response without a `Server` gets `awselb/2.0`.
    SERVER: bool = "routing.http.response.server.enabled" or "true";
    /// The longest silence on a TCP connection of an NLB.
    TCP_IDLE_TIMEOUT: Seconds<60, 6000> = "tcp.idle_timeout.seconds" or "350";
}

pub(crate) const LISTENER: Table = Table { honoured: LISTENER_KEYS, ..Table::EMPTY };

keys! {
    TARGET_KEYS:
    /// How an ALB chooses a target.
    ALGORITHM: Algorithm = "load_balancing.algorithm.type" or "round_robin";
    /// With `false`, a replica uses the targets in its own zone while any there is healthy. `use_load_balancer_configuration` is as if unset.
    TARGET_CROSS_ZONE: CrossZone = "load_balancing.cross_zone.enabled";
    /// How long the share of a target that turns healthy takes to rise, in round robin.
    SLOW_START: Seconds<0, 900> = "slow_start.duration_seconds" or "0";
    /// How long requests to a removed target may take to finish.
    DRAIN: Seconds<0, 3600> = "deregistration_delay.timeout_seconds" or "300";
    /// Whether an NLB then ends that target's connections. For UDP the default is true.
    DRAIN_CUTS: bool = "deregistration_delay.connection_termination.enabled";
    /// Whether an NLB ends the connections of a target that turns unhealthy.
    UNHEALTHY_CUTS: bool = "target_health_state.unhealthy.connection_termination.enabled" or "true";
    /// With fewer healthy targets, all get traffic.
    MIN_HEALTHY: Number<1, 1000> = "target_group_health.unhealthy_state_routing.minimum_healthy_targets.count" or "1";
    /// The same, as a share of all.
    MIN_HEALTHY_SHARE: Percentage = "target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage" or "off";
    /// Keeps each client on one target.
    STICKY: bool = "stickiness.enabled" or "false";
    /// By what. An NLB always goes by `source_ip`.
    STICKY_BY: StickyBy = "stickiness.type" or "lb_cookie";
    /// How long `AWSALB` counts after the last response.
    OWN_COOKIE_LIFETIME: Seconds<1, 604800> = "stickiness.lb_cookie.duration_seconds" or "86400";
    /// The pod's cookie that `AWSALBAPP` follows, or `*` for any.
    APP_COOKIE: Token = "stickiness.app_cookie.cookie_name";
    /// How long `AWSALBAPP` counts after the last response.
    APP_COOKIE_LIFETIME: Seconds<1, 604800> = "stickiness.app_cookie.duration_seconds" or "86400";
    /// An NLB's targets get a header of the PROXY protocol, version 2.
    PROXY: bool = "proxy_protocol_v2.enabled" or "false";
}

choice! {
    CrossZone { On = "true", Off = "false", Inherited = "use_load_balancer_configuration" }
}

pub(crate) const TARGETS: Table = Table {
    honoured: TARGET_KEYS,
    without_effect: &[
        (
            CLOUD,
            &[
                "lambda.*",
                "target_failover.*",
                "target_group_health.dns_failover.*",
                "target_health_state.unhealthy.draining_interval_seconds",
            ],
        ),
        ("narthex goes by health checks alone", &["load_balancing.algorithm.anomaly_mitigation"]),
    ],
    unsupported: &[(
        "targets see narthex's address, and only the PROXY protocol can tell them the client's",
        &["preserve_client_ip.enabled"],
    )],
    ..Table::EMPTY
};
