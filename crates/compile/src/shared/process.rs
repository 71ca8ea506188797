//! The settings of the process, which hold for the listeners of every dialect.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use narthex_model::{
    AccessLog, Certificate, ClientLimits, Collector, GeoSettings, HeaderNames, PoolLimits,
    Settings, StreamLimits, TlsPolicy, TlsSettings, Trust,
};

use super::page;
use crate::options::Options;

const TIMEOUT: Duration = Duration::from_secs(60);

/// None of these guards or steers a request, so they can be taken from a ConfigMap whose other
/// keys are unusable. The fields are those of [`Settings`].
#[derive(Clone)]
pub(crate) struct ProcessSettings {
    pub(crate) workers: Option<NonZeroUsize>,
    pub(crate) drain_timeout: Duration,
    pub(crate) max_connections: u64,
    pub(crate) pool: PoolLimits,
    pub(crate) makes_request_ids: bool,
    pub(crate) resolves_ipv6: bool,
    pub(crate) access_log: Option<AccessLog>,
    pub(crate) stream_log: Option<AccessLog>,
    pub(crate) logs_failures: bool,
    pub(crate) collector: Option<Collector>,
    pub(crate) geo: Option<GeoSettings>,
    pub(crate) default_certificate: Option<Arc<Certificate>>,
}

impl ProcessSettings {
    /// The settings of a listener that trusts no proxy and changes no response. Each dialect
    /// overrides what concerns its own clients.
    pub(crate) fn base(self, options: &Options) -> Settings {
        Settings {
            workers: self.workers,
            drain_timeout: self.drain_timeout,
            max_connections: self.max_connections,
            max_spooled_bytes: options.buffer_space.saturating_mul(1 << 20),
            max_cached_bytes: options.cache_size.saturating_mul(1 << 20),
            off_limits: options.off_limits(),
            pool: self.pool,
            makes_request_ids: self.makes_request_ids,
            resolves_ipv6: self.resolves_ipv6,
            access_log: self.access_log,
            stream_log: self.stream_log,
            logs_failures: self.logs_failures,
            collector: self.collector,
            geo: self.geo,
            client: CLIENT_LIMITS,
            stream: STREAM_LIMITS,
            tls: tls(self.default_certificate),
            http3_port: options.http3_advertised_port,
            trust: Trust::default(),
            response: Vec::new(),
            compression: Vec::new(),
            page: |status| page(status, ""),
        }
    }
}

const CLIENT_LIMITS: ClientLimits = ClientLimits {
    head_timeout: TIMEOUT,
    proxy_header_timeout: Duration::from_secs(5),
    body_timeout: TIMEOUT,
    send_timeout: TIMEOUT,
    idle_timeout: TIMEOUT,
    max_requests: u64::MAX,
    max_age: None,
    max_line: 8 << 10,
    max_head: 32 << 10,
    http2: true,
    max_streams: 128,
    header_names: HeaderNames::LettersDigitsDashes,
};

const STREAM_LIMITS: StreamLimits = StreamLimits {
    connect_timeout: TIMEOUT,
    idle_timeout: Duration::from_secs(600),
    attempts: None,
    deadline: None,
    responses: 0,
};

/// A listener that speaks TLS has a policy of its own, so this one allows only TLS 1.3.
fn tls(default_certificate: Option<Arc<Certificate>>) -> TlsSettings {
    TlsSettings {
        policy: TlsPolicy {
            allows_tls12: false,
            allows_tls13: true,
            ciphers: Vec::new(),
            groups: Vec::new(),
            prefers_own_order: true,
        },
        default_certificate,
        more_certificates: Vec::new(),
        protocols: None,
        clients: None,
        refuses_unknown_names: false,
        caches_sessions: true,
        issues_tickets: true,
        session_lifetime: Duration::MAX,
        ticket_key: None,
        staples_ocsp: false,
    }
}
