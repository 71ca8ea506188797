//! The upstreams that an object declares.

use std::collections::BTreeMap;

use narthex_model::{Balance, Codes, FieldPath, Probe, ProbeProtocol, Reason, field};

use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::keys::{Annotations, NO_SLOW_START, sticky_cookie};
use crate::dialects::f5::server::Target;
use crate::dialects::f5::upstream::{CheckFields, Health, USER_AGENT};
use crate::keys::{RequestTarget, Value};
use crate::objects::Port;
use crate::objects::f5::{HealthCheck, ServerSpec, SessionCookie, Upstream};
use crate::report::Finding;
use crate::shared::BackendRef;

pub(super) struct Named {
    pub(super) target: Target,
    /// Its fields, as the annotations that say the same.
    pub(super) tuning: Annotations,
}

impl Builder<'_> {
    pub(super) fn upstreams_of(
        &mut self,
        spec: &ServerSpec,
        has_tls: bool,
    ) -> BTreeMap<String, Named> {
        let mut all = BTreeMap::new();
        for (index, upstream) in spec.upstreams.iter().enumerate() {
            let field = field!(spec.upstreams[index]);
            let named = self.named_upstream(upstream, has_tls, &field);
            if all.insert(upstream.name.clone(), named).is_some() {
                self.invalid(
                    &field.child("name"),
                    "another upstream has this name",
                    "Rename one of the two",
                );
            }
        }
        all
    }

    fn named_upstream(&mut self, spec: &Upstream, has_tls: bool, field: &FieldPath) -> Named {
        self.report_upstream(spec, has_tls, field);
        let tuning = self.tuning(spec, field);
        let service = BackendRef {
            service: self.name().resolve(&spec.service),
            port: Some(Port::Number(spec.port)),
        };
        let mut upstream = self.upstream(service.clone(), &field.child("service"), &tuning);
        upstream.labels.clone_from(&spec.subselector);
        if spec.session_cookie.enable {
            upstream.balance = self
                .session_cookie(&spec.session_cookie, &field.child("sessionCookie"))
                .unwrap_or_default();
        }
        let is_grpc = spec.kind == "grpc";
        if spec.health_check.enable {
            upstream.health =
                self.health_check(spec, &tuning, is_grpc, &field.child("healthCheck"));
        }
        let owner = self.name();
        let target = Target {
            label: format!("vs_{}_{}_{}", owner.namespace(), owner.name(), spec.name),
            id: self.register(&spec.name, upstream),
            service,
            is_tls: spec.tls.enable,
            is_grpc,
            body_limit_by: self.by(&field.child("client-max-body-size")),
        };
        Named { target, tuning }
    }

    fn report_upstream(&mut self, spec: &Upstream, has_tls: bool, field: &FieldPath) {
        if spec.ntlm {
            let why = "narthex shares connections to pods, so one user could get another's session";
            self.unenforceable(&field.child("ntlm"), "ntlm", why);
        }
        let unsupported = [
            ("slow-start", !spec.slow_start.is_empty(), NO_SLOW_START),
            ("queue", spec.queue.is_some(), "no request waits for a pod to have room"),
            ("backup", !spec.backup.is_empty(), "an upstream has one Service"),
        ];
        for (key, _, why) in unsupported.into_iter().filter(|(_, is_given, _)| *is_given) {
            self.unsupported(&field.child(key), why);
        }
        match spec.kind.as_str() {
            "grpc" if !has_tls || !self.settings.config.http2 => {
                let problem =
                    "clients of gRPC need HTTP/2 and a host with TLS, so they cannot connect";
                let fix = "Set http2: \"true\" in F5's ConfigMap, and give the host tls.secret";
                let finding = Finding::new(Reason::InvalidRoute, problem, fix);
                self.warn(
                    &field.child("type"),
                    finding.unless_configured(has_tls && self.lacks_config_map()),
                );
            }
            "" | "http" | "grpc" => {}
            other => self.invalid(
                &field.child("type"),
                format!("{other:.80?} is not valid"),
                "Write http or grpc",
            ),
        }
    }

    fn tuning(&mut self, spec: &Upstream, field: &FieldPath) -> Annotations {
        let mut own = self.settings.annotations.clone();
        let text = |number: Option<i64>| number.map(|it| it.to_string()).unwrap_or_default();
        self.set(&mut own.lb_method, field, "lb-method", &spec.lb_method);
        self.set(&mut own.fail_timeout, field, "fail-timeout", &spec.fail_timeout);
        self.set(&mut own.max_fails, field, "max-fails", &text(spec.max_fails));
        self.set(&mut own.max_conns, field, "max-conns", &text(spec.max_conns));
        self.set(&mut own.proxy_connect_timeout, field, "connect-timeout", &spec.connect_timeout);
        self.set(&mut own.proxy_read_timeout, field, "read-timeout", &spec.read_timeout);
        self.set(&mut own.proxy_send_timeout, field, "send-timeout", &spec.send_timeout);
        self.set(&mut own.proxy_next_upstream, field, "next-upstream", &spec.next_upstream);
        self.set(
            &mut own.proxy_next_upstream_timeout,
            field,
            "next-upstream-timeout",
            &spec.next_upstream_timeout,
        );
        self.set(
            &mut own.proxy_next_upstream_tries,
            field,
            "next-upstream-tries",
            &text(spec.next_upstream_tries),
        );
        self.set(&mut own.proxy_buffer_size, field, "buffer-size", &spec.buffer_size);
        self.set(
            &mut own.client_max_body_size,
            field,
            "client-max-body-size",
            &spec.client_max_body_size,
        );
        self.set(
            &mut own.client_body_buffer_size,
            field,
            "client-body-buffer-size",
            &spec.client_body_buffer_size,
        );
        own.proxy_buffering = spec.buffering.unwrap_or(own.proxy_buffering);
        own.use_cluster_ip = spec.use_cluster_ip;
        own
    }

    /// Leaves `place` as it is if the text is empty.
    pub(crate) fn set<T: Value>(
        &mut self,
        place: &mut T,
        parent: &FieldPath,
        key: &'static str,
        text: &str,
    ) {
        if let Some(value) = self.value(&parent.child(key), text) {
            *place = value;
        }
    }

    fn session_cookie(&mut self, spec: &SessionCookie, field: &FieldPath) -> Option<Balance> {
        let pairs = [
            ("expires", &spec.expires),
            ("domain", &spec.domain),
            ("samesite", &spec.samesite),
            ("path", &spec.path),
        ];
        let mut words = vec![spec.name.clone()];
        words.extend(
            pairs
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(key, value)| format!("{key}={value}")),
        );
        let flags = [("httponly", spec.http_only), ("secure", spec.secure)];
        words.extend(flags.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_string()));
        let complain = |why: Option<String>| {
            self.invalid(
                field,
                why.unwrap_or("it is not valid".into()),
                "Give it a name, and plain values",
            )
        };
        sticky_cookie(words.iter().map(String::as_str)).map_err(complain).ok().map(Balance::Cookie)
    }

    fn health_check(
        &mut self,
        spec: &Upstream,
        tuning: &Annotations,
        is_grpc: bool,
        field: &FieldPath,
    ) -> Option<Health> {
        let HealthCheck { path, interval, fails, passes, port, tls, read_timeout, .. } =
            &spec.health_check;
        if !spec.health_check.headers.is_empty() {
            self.unsupported(
                &field.child("headers"),
                "narthex's checks have no headers of their own",
            );
        }
        if !spec.health_check.grpc_service.is_empty() {
            self.unsupported(
                &field.child("grpcService"),
                "narthex's checks ask about the whole server",
            );
        }
        let probe = if is_grpc {
            let status =
                self.number::<u32>(&field.child("grpcStatus"), spec.health_check.grpc_status);
            let status = status.and_then(|it| u16::try_from(it).ok()).unwrap_or_default();
            let path = "/grpc.health.v1.Health/Check".into();
            Probe::Request {
                protocol: ProbeProtocol::Grpc,
                path,
                user_agent: USER_AGENT,
                passing: Codes(vec![status..=status]),
            }
        } else {
            Probe::Request {
                protocol: ProbeProtocol::Http1,
                path: self
                    .value(&field.child("path"), path)
                    .map_or("/".into(), |RequestTarget(path)| path),
                user_agent: USER_AGENT,
                passing: self
                    .passing(&spec.health_check.status_match, &field.child("statusMatch"))?,
            }
        };
        let timeout = self
            .value(&field.child("read-timeout"), read_timeout)
            .unwrap_or(tuning.proxy_read_timeout);
        let given = CheckFields { interval, timeout, passes: *passes, fails: *fails, port: *port };
        Some(self.health(field, probe, tls.as_ref().unwrap_or(&spec.tls).enable, given))
    }

    /// From nginx's `match`, as in `200 204`, `200-399` or `! 500`.
    fn passing(&mut self, text: &str, field: &FieldPath) -> Option<Codes> {
        let list = Vec::from_iter(text.trim_start_matches('!').split_whitespace()).join(",");
        let named = self.value(field, &list).unwrap_or(Codes(vec![200..=399]));
        if !text.starts_with('!') {
            return Some(named);
        }
        let others = Vec::from_iter((100..600).filter(|code| !named.contains(*code)));
        let runs = others.chunk_by(|one, next| one + 1 == *next);
        runs.map(|run| Some(*run.first()?..=*run.last()?)).collect::<Option<_>>().map(Codes)
    }
}
