//! A TransportServer: connections or datagrams that are passed on as they are.

use std::sync::Arc;
use std::time::Duration;

use narthex_model::{
    Backend, Bind, Domain, DomainContent, FieldPath, Host, HostCertificate, HostnameMap, Listener,
    ListenerOwner, Origin, Probe, ProxyVersion, Reason, Settings, Stream, StreamTarget, field,
};

use super::builder::Builder;
use super::keys::Annotations;
use super::upstream::CheckFields;
use crate::keys::Record;
use crate::nginx_lang::snippets::directives::StreamSnippet;
use crate::nginx_routes::stream_ports::{self, client_lists};
use crate::objects::Port;
use crate::objects::f5::{TransportSpec, TransportUpstream};
use crate::report::{Finding, create_or_choose};
use crate::shared::{BackendRef, EndpointMode};

/// One TransportServer on a listener of the GlobalConfiguration.
pub(super) struct Transport {
    pub(super) binds: Vec<Bind>,
    stream: Arc<Stream>,
    /// With this it is for TLS, and for this name unless that is empty.
    tls: Option<(String, HostCertificate)>,
}

impl Builder<'_> {
    /// `None` if that listener is off.
    pub(super) fn passthrough(&mut self, spec: &TransportSpec) -> Option<Host> {
        if !self.context.options.enable_tls_passthrough {
            let fix = "Start narthex with --enable-tls-passthrough";
            let finding = Finding::new(
                Reason::RouteNotAttached,
                "that listener is off, so nothing is served",
                fix,
            );
            self.warn(&field!(spec.listener.name), finding);
            return None;
        }
        if self.site.is_empty() {
            self.invalid(&field!(spec.host), "it is empty", "Name the host");
        }
        Some(Host {
            name: self.site.into(),
            settings: Some(self.settings.proxy.clone()),
            passthrough: Some(Arc::new(self.stream(spec))),
            ..Host::default()
        })
    }

    pub(super) fn transport(&mut self, spec: &TransportSpec) -> Transport {
        let secret =
            spec.tls.as_ref().map(|tls| tls.secret.as_str()).filter(|name| !name.is_empty());
        if secret.is_none() && !spec.host.is_empty() {
            self.invalid(
                &field!(spec.host),
                "only a handshake could name it",
                "Give it tls.secret, or remove the host",
            );
        }
        if secret.is_some() && spec.listener.protocol == "UDP" {
            self.invalid(&field!(spec.tls), "UDP has no TLS", "Remove it");
        }
        let certificate =
            secret.map(|secret| self.certificate(Some(secret), &field!(spec.tls.secret)));
        Transport {
            binds: self.listener(
                &spec.listener.name,
                &spec.listener.protocol,
                false,
                &field!(spec.listener),
            ),
            stream: Arc::new(self.stream(spec)),
            tls: certificate.map(|certificate| (spec.host.to_ascii_lowercase(), certificate)),
        }
    }

    /// It closes every connection if the object is rejected.
    fn stream(&mut self, spec: &TransportSpec) -> Stream {
        let field = field!(spec.action.pass);
        let chosen = spec.upstreams.iter().enumerate().find(|(_, it)| it.name == spec.action.pass);
        if chosen.is_none() {
            let fix =
                create_or_choose(&spec.action.pass, spec.upstreams.iter().map(|it| &*it.name));
            self.invalid(&field, format!("there is no upstream {:.80?}", spec.action.pass), fix);
        }
        let backend = chosen
            .and_then(|(index, it)| self.stream_backend(it, spec, &field!(spec.upstreams[index])));
        let scope = self.stream_settings(spec).map(|snippet| snippet.outer);
        let backend = backend.zip(scope.as_ref()).filter(|_| !self.is_rejected()).map(
            |(mut backend, scope)| {
                backend.client_lists = client_lists(scope.clients.as_ref());
                backend
            },
        );
        let mut scope = scope.unwrap_or_default();
        if !scope.tries_next {
            scope.limits.attempts = Some(1);
        }
        let name = self.name();
        let target = StreamTarget {
            weight: 1,
            origin: Origin {
                object: Some(self.owner.object.clone()),
                service: chosen.map(|(_, it)| it.service.clone()).unwrap_or_default(),
                port: chosen.map(|(_, it)| it.port.to_string()).unwrap_or_default(),
                backend: format!("ts_{}_{}_{}", name.namespace(), name.name(), spec.action.pass),
                id: self.owner.fingerprint.route_id(&field),
                field,
                ..Origin::default()
            },
            backend,
            proxy_header: if scope.sends_proxy_header { Some(ProxyVersion::V1) } else { None },
            tls: false,
            tls_demands: None,
        };
        let settings = Settings { stream: scope.limits, ..Settings::clone(&self.settings.proxy) };
        Stream { targets: vec![target], is_sticky: false, settings: Some(Arc::new(settings)) }
    }

    /// The ConfigMap's snippet, the object's fields and its snippets, each over the one before.
    fn stream_settings(&mut self, spec: &TransportSpec) -> Option<StreamSnippet> {
        let shared = self.settings.stream_snippet.as_ref()?;
        let mut own = StreamSnippet { outer: shared.outer.clone(), ..StreamSnippet::default() };
        let given = &spec.upstream_parameters;
        let field = field!(spec.upstreamParameters);
        let limits = &mut own.outer.limits;
        self.set(&mut limits.connect_timeout, &field, "connectTimeout", &given.connect_timeout);
        self.set(
            &mut limits.idle_timeout,
            &field!(spec.sessionParameters),
            "timeout",
            &spec.session_parameters.timeout,
        );
        limits.responses = self
            .number(&field.child("udpResponses"), given.udp_responses)
            .unwrap_or(limits.responses);
        if given.next_upstream {
            limits.attempts = self
                .number(&field.child("nextUpstreamTries"), given.next_upstream_tries)
                .filter(|it| *it > 0);
            let deadline: Option<Duration> =
                self.value(&field.child("nextUpstreamTimeout"), &given.next_upstream_timeout);
            limits.deadline = deadline.filter(|time| !time.is_zero());
        }
        // As many responses end the session at the same point.
        if given.udp_requests.is_some_and(|count| count > 0 && given.udp_responses != Some(count)) {
            self.unsupported(
                &field.child("udpRequests"),
                "a session ends by its responses or its timeout",
            );
        }
        for (key, text) in
            [("streamSnippets", &spec.stream_snippets), ("serverSnippets", &spec.server_snippets)]
        {
            let field = field!(spec).child(key);
            if self.allows_snippet(&field, key, text) {
                let parsed = self.parse(&field, text);
                let (snippet, findings) =
                    self.declarations.stream(parsed, &own, self.context.options);
                findings.into_iter().for_each(|finding| self.warn(&field, finding));
                if snippet.is_none() {
                    self.rejected.insert(self.owner.object.clone());
                }
                own = snippet?;
                if !own.servers.is_empty() {
                    self.unsupported(
                        &field,
                        "only the ConfigMap's stream-snippets can have servers of its own",
                    );
                }
            }
        }
        Some(own)
    }

    /// `None` if it has no endpoints, which the backend's own unit reports.
    fn stream_backend(
        &mut self,
        spec: &TransportUpstream,
        server: &TransportSpec,
        field: &FieldPath,
    ) -> Option<Backend> {
        let mut tuning = Annotations::defaults();
        self.set(&mut tuning.lb_method, field, "loadBalancingMethod", &spec.load_balancing_method);
        self.set(&mut tuning.fail_timeout, field, "failTimeout", &spec.fail_timeout);
        tuning.max_fails =
            self.number(&field.child("maxFails"), spec.max_fails).unwrap_or(tuning.max_fails);
        tuning.max_conns =
            self.number(&field.child("maxConns"), spec.max_conns).unwrap_or(tuning.max_conns);
        if !spec.backup.is_empty() {
            self.unsupported(&field.child("backup"), "an upstream has one Service");
        }
        let service = BackendRef {
            service: self.name().sibling(&spec.service),
            port: Some(Port::Number(spec.port)),
        };
        let mut upstream = self.upstream(service, &field.child("service"), &tuning);
        upstream.if_empty = "its connections are closed";
        let is_udp = server.listener.protocol == "UDP";
        if is_udp {
            upstream.mode = EndpointMode::UdpPods;
        }
        let check = &spec.health_check;
        let field = field.child("healthCheck");
        if check.enable && (is_udp || check.exchange.is_some()) {
            self.unsupported(
                &if is_udp { field.clone() } else { field.child("match") },
                "narthex's checks of a stream only connect by TCP",
            );
        }
        if check.enable && !is_udp {
            let timeout = self
                .value(&field.child("timeout"), &check.timeout)
                .unwrap_or(Duration::from_secs(5));
            let given = CheckFields {
                interval: &check.interval,
                timeout,
                passes: check.passes,
                fails: check.fails,
                port: check.port,
            };
            upstream.health = Some(self.health(&field, Probe::Connect, false, given));
        }
        let id = self.register(&spec.name, upstream.clone());
        upstream.build(&id, self.context).ok()
    }
}

impl Transport {
    /// Whether both can be on one listener, where the name in a handshake tells them apart.
    pub(super) fn fits_beside(&self, other: &Self) -> bool {
        self.tls.as_ref().zip(other.tls.as_ref()).is_some_and(|((own, _), (other, _))| own != other)
    }
}

/// The listener for those that fit beside each other.
pub(super) fn listener_of(all: &[Transport], port: u16, settings: &Arc<Settings>) -> Listener {
    if let [Transport { stream, tls: None, .. }] = all {
        return Listener {
            settings: Some(settings.clone()),
            ..stream_ports::listener(port, false, stream.clone())
        };
    }
    let mut domains = HostnameMap::default();
    for Transport { stream, tls, .. } in all {
        let Some((name, certificate)) = tls else { continue };
        let mut streams = HostnameMap::default();
        streams.set(name, Some(stream.clone()));
        let (certificates, content) = match certificate {
            HostCertificate::Own(own) => {
                (vec![own.clone()], DomainContent::Tls { decrypts: true, streams })
            }
            HostCertificate::Default => {
                (Vec::new(), DomainContent::Tls { decrypts: true, streams })
            }
            HostCertificate::Refused => (Vec::new(), DomainContent::Closed(Vec::new())),
        };
        domains.set(
            name,
            Some(Arc::new(Domain {
                hostname: name.as_str().into(),
                certificates,
                clients: None,
                content,
            })),
        );
    }
    Listener {
        owner: ListenerOwner::ExtraPort,
        tls: true,
        public_port: port,
        domains,
        settings: Some(settings.clone()),
        ..Listener::default()
    }
}
