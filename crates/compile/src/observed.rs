//! Puts what a proxy has seen into the words of the dialect that the route came from.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{
    AuthIncident, Diagnosis, FieldPath, Incident, ListenerOwner, Observed, Protocol, Provenance,
    ProxyProtocolMismatch, Reason, SharingFaults, Subject, Symptom, TlsFault, WireProtocol, field,
};

use crate::compiled::Compiled;
use crate::dialects::Advice;
use crate::report::Finding;

const NAMED_ENDPOINTS: usize = 3;

impl Compiled {
    pub fn diagnose(&self, observed: &Observed) -> BTreeSet<Diagnosis> {
        let checks = self.snapshot.iter().flat_map(|snapshot| &snapshot.checks);
        let failing =
            checks.filter_map(|(id, checks)| Some(checks.diagnose(observed.health.get(id)?)));
        let mut diagnoses = Vec::from_iter(failing.flatten());
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for incident in
            observed.incidents.iter().filter(|incident| self.is_current(&incident.route.origin))
        {
            let origin = &incident.route.origin;
            alike
                .entry((origin.id, &origin.service, reason(&incident.symptom)))
                .or_default()
                .push(incident);
        }
        for incidents in alike.into_values() {
            if let Some(first) = incidents.first()
                && let Some(owner) = &first.route.origin.object
                && let Some((_, advice)) = self.served(owner)
            {
                let finding = self.finding(first, &self.endpoints(&incidents), advice);
                diagnoses.push(
                    finding.about(&Subject::Object(owner.clone()), &first.route.origin.field),
                );
            }
        }
        diagnoses.extend(observed.auth_incidents.iter().filter_map(|it| self.failing_server(it)));
        for port in &observed.unavailable_ports {
            if let Some(owners) = self.port_owners.get(&port.bind) {
                diagnoses.extend(owners.diagnose(port));
            }
        }
        for mismatch in &observed.mismatches {
            let field = FieldPath::label(mismatch.bind);
            diagnoses.push(self.disagreement(mismatch).about(&Subject::Controller, field));
        }
        diagnoses.extend(self.unshared(&observed.sharing));
        diagnoses.into_iter().collect()
    }

    /// Names the endpoints, as in "10.0.0.1:80 (web-1), 10.0.0.2:80".
    fn endpoints(&self, incidents: &[&Incident]) -> String {
        let describe = |Incident { route, .. }: &&Incident| {
            let backend =
                self.snapshot.as_ref().and_then(|snapshot| snapshot.backends.get(&route.backend));
            match backend
                .and_then(|backend| backend.with_canary().find_map(|it| it.name_of(route.endpoint)))
            {
                Some(name) => format!("{} ({name})", route.endpoint),
                None => route.endpoint.to_string(),
            }
        };
        let named = Vec::from_iter(incidents.iter().take(NAMED_ENDPOINTS).map(describe)).join(", ");
        let more = if incidents.len() > NAMED_ENDPOINTS { " and others" } else { "" };
        format!("{named}{more}")
    }

    fn finding(
        &self,
        Incident { route, symptom }: &Incident,
        at: &str,
        advice: &dyn Advice,
    ) -> Finding {
        let service = &route.origin.service;
        let port = route.endpoint.port();
        let options = &self.options;
        let (problem, fix) = match symptom {
            Symptom::Refused => (
                format!("nothing listens at {at}, where Service {service} leads, so requests that go there get 502"),
                format!("Check that the application is up and listens on 0.0.0.0:{port}, or set the Service's targetPort to the port that it does listen on"),
            ),
            Symptom::Unreachable => (
                format!("no connection could be made to {at}, where Service {service} leads, so requests that go there fail"),
                "Check that the pod is running, and that no NetworkPolicy or firewall keeps narthex from it".into(),
            ),
            Symptom::Silent(time) => (
                format!("Service {service} at {at} took a request and said nothing for {time:?}, so the client got 504"),
                format!("Look at the pod's log. If it needs longer, raise {}", advice.read_timeout(options)),
            ),
            Symptom::Speaks(theirs) => {
                let (ours, words) = in_contrast(route.wire_protocol(), *theirs);
                let aside = if route.tls && !theirs.tls { ". Clients would still get HTTPS without TLS to the pod" } else { "" };
                (
                    format!("narthex speaks {ours} to Service {service}, but {at} speaks {words}, so requests fail{aside}"),
                    advice.other_protocol(route, *theirs, options),
                )
            }
            Symptom::TlsFailed(fault) => (
                format!("the TLS handshake with Service {service} at {at} fails, because {}, so requests that go there get 502", tls_problem(fault)),
                match fault {
                    TlsFault::Incompatible => "Have the pod offer TLS 1.3, or TLS 1.2 with an ECDHE cipher that has AES-GCM or ChaCha20".into(),
                    TlsFault::Closed => "Look at the pod's log, and check that this is its port for TLS".into(),
                    _ => advice.backend_tls(fault, options),
                },
            ),
            Symptom::Failing(status) => {
                let how = status.map_or("by closing the connection".into(), |status| format!("with a status such as {}", status.as_u16()));
                (
                    format!("Service {service} at {at} fails most of its requests, {how}"),
                    "Look at the pod's log. A readiness probe that fails along with it would take it out of the Service".into(),
                )
            }
            Symptom::OnlyRoot => {
                let prefix = route.prefix.as_deref().unwrap_or_default();
                (
                    format!("Service {service} gets the whole path, and has answered every request under {prefix} with 404, while {at} does answer /"),
                    format!("Have the application serve {prefix}, or take that off the path: {}", advice.strip_prefix(prefix.trim_end_matches('/'), route, options)),
                )
            }
        };
        let is_inherited =
            matches!(symptom, Symptom::Silent(_) | Symptom::Speaks(_) | Symptom::OnlyRoot);
        let problem = if route.is_canary && is_inherited {
            format!(
                "{problem}. A canary is reached as its main Ingress says, so any annotation for this goes there"
            )
        } else {
            problem
        };
        Finding::new(reason(symptom), problem, fix)
    }

    /// It is on the setting that names the server, and so is there once for all that share it.
    fn failing_server(&self, AuthIncident { by, problem, .. }: &AuthIncident) -> Option<Diagnosis> {
        let settings = || self.options.configmap.clone().map(Subject::config_map);
        let (subject, field) = match by {
            Provenance::Written(written) => (
                written.object.clone().map(Subject::Object).or_else(settings)?,
                written.field.clone(),
            ),
            Provenance::ConfigMap(key) => (settings()?, field!(data[*key])),
            Provenance::Default(_) | Provenance::Other(_) => return None,
        };
        let problem = format!("{problem}, so the requests that need its answer are refused");
        let fix = "Check the URL, and that the server is up and can be reached from narthex's pods";
        Some(Finding::new(Reason::AuthServerFailing, problem, fix).about(&subject, field))
    }

    fn unshared(&self, faults: &SharingFaults) -> Vec<Diagnosis> {
        let port = self.options.peer_port;
        let mut diagnoses = Vec::new();
        let mut add = |flag, problem: String, fix: &str| {
            let finding = Finding::new(Reason::LimitsNotShared, problem, fix);
            diagnoses.push(finding.about(&Subject::Controller, FieldPath::label(flag)));
        };
        if !faults.silent_peers.is_empty() {
            let silent = faults.silent_peers.iter().take(NAMED_ENDPOINTS).map(ToString::to_string);
            let silent = Vec::from_iter(silent).join(", ");
            let more = if faults.silent_peers.len() > NAMED_ENDPOINTS { " and others" } else { "" };
            add(
                "--peer-service",
                format!(
                    "this replica hears nothing from {silent}{more}, so its global rate limits go on without their requests"
                ),
                &format!(
                    "Let narthex's pods reach each other on UDP port {port}, and check that their clocks agree"
                ),
            );
        }
        if let Some(why) = &faults.port {
            let problem =
                format!("UDP port {port} cannot be opened ({why}), so this replica counts alone");
            add("--peer-port", problem, "Stop what listens there, or choose another port");
        }
        if let Some(why) = &faults.store {
            let problem = format!(
                "the server cannot be used ({why}), so global rate limits go by the replicas' own counts"
            );
            add(
                "--redis-url",
                problem,
                "Check that it is up, and can be reached from narthex's pods",
            );
        }
        diagnoses
    }

    fn disagreement(
        &self,
        ProxyProtocolMismatch { bind, peer, sent_header }: &ProxyProtocolMismatch,
    ) -> Finding {
        let listener = self.snapshot.as_ref().and_then(|it| it.listeners.get(bind));
        let is_stream = listener.is_some_and(|it| it.stream.is_some());
        let has_own_address = listener.is_some_and(|it| {
            matches!(it.owner, ListenerOwner::LoadBalancer | ListenerOwner::Gateway)
        });
        let problem = if *sent_header {
            format!(
                "{peer} begins its connections with a header of the PROXY protocol, which is not expected, so its requests get 400"
            )
        } else {
            format!(
                "{peer} connected without the header of the PROXY protocol that is expected, so it was turned away"
            )
        };
        // One stray peer is enough for this, and the other setting would turn all the rest away.
        let fix = if *sent_header && has_own_address {
            "Turn the protocol off at that peer"
        } else if *sent_header {
            "Turn the protocol off at that peer. Only if all traffic comes through load balancers that send the header, set use-proxy-protocol: \"true\" in the ConfigMap"
        } else if is_stream {
            "If that is the load balancer in front, turn the protocol on there. Only if no peer sends the header, take the first PROXY out of this port's entry and keep its colons"
        } else {
            "If that is the load balancer in front, turn the protocol on there. Only if no peer sends the header, set use-proxy-protocol: \"false\" in the ConfigMap"
        };
        Finding::new(Reason::ProxyProtocolMismatch, problem, fix)
    }
}

fn reason(symptom: &Symptom) -> Reason {
    match symptom {
        Symptom::Refused => Reason::BackendRefusedConnection,
        Symptom::Unreachable | Symptom::Silent(_) => Reason::BackendTimeout,
        Symptom::Speaks(_) => Reason::BackendProtocolMismatch,
        Symptom::TlsFailed(_) => Reason::BackendTlsFailed,
        Symptom::Failing(_) => Reason::PodFailing,
        Symptom::OnlyRoot => Reason::BackendPathNotFound,
    }
}

/// Names each of two protocols by what sets it apart from the other.
fn in_contrast(ours: WireProtocol, theirs: WireProtocol) -> (&'static str, &'static str) {
    let differs_only_in_tls = ours.protocol == theirs.protocol;
    let name = |spoken: WireProtocol| match (spoken.protocol, spoken.tls) {
        (Protocol::FastCgi, _) => "FastCGI",
        (_, true) if differs_only_in_tls => "TLS",
        (_, false) if differs_only_in_tls => "plain HTTP",
        (Protocol::Http2, false) => "gRPC's HTTP/2",
        (Protocol::Http2, true) => "gRPC's HTTP/2 over TLS",
        (Protocol::Http10 | Protocol::Http1, false) => "HTTP/1",
        (Protocol::Http10 | Protocol::Http1, true) => "HTTP/1 over TLS",
    };
    (name(ours), name(theirs))
}

fn tls_problem(fault: &TlsFault) -> &str {
    match fault {
        TlsFault::Incompatible => "the pod shares no cipher or TLS version with narthex",
        TlsFault::Unverified(why) => why,
        TlsFault::WantsCertificate => "the pod demands a client certificate that it does not get",
        TlsFault::UnknownName => "the pod serves nothing under the name that it is asked for",
        TlsFault::Closed => "the pod closes the connection",
    }
}
