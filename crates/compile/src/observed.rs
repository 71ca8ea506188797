//! Puts what a proxy has seen into the words of the dialect that the route came from.

use std::collections::{BTreeMap, BTreeSet};

use narthex_model::{
    Diagnosis, FieldPath, Incident, Observed, Protocol, ProxyProtocolMismatch, Reason,
    RouteEndpoint, Subject, Symptom,
};

use crate::Compiled;
use crate::report::{Finding, Report};

const NAMED_ENDPOINTS: usize = 3;
const ALB: &str = "alb.ingress.kubernetes.io";

impl Compiled {
    pub fn diagnose(&self, observed: &Observed) -> BTreeSet<Diagnosis> {
        let checks = self.snapshot.iter().flat_map(|snapshot| &snapshot.checks);
        let failing =
            checks.filter_map(|(id, checks)| Some(checks.diagnose(observed.standings.get(id)?)));
        let mut diagnoses = Vec::from_iter(failing.flatten());
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for incident in
            observed.incidents.iter().filter(|incident| self.is_current(&incident.leg.origin))
        {
            let origin = &incident.leg.origin;
            alike
                .entry((origin.id, &origin.service, reason(incident.symptom)))
                .or_default()
                .push(incident);
        }
        for incidents in alike.into_values() {
            let Some((first, owner)) =
                incidents.first().and_then(|it| Some((*it, it.leg.origin.object.clone()?)))
            else {
                continue;
            };
            let finding =
                self.finding(first, &self.endpoints(&incidents), !self.shares_address(&owner.name));
            Report::new(Subject::Object(owner), &mut diagnoses)
                .add(&first.leg.origin.field, finding);
        }
        for stranger in &observed.strangers {
            Report::new(Subject::Controller, &mut diagnoses)
                .add(FieldPath::label(stranger.bind), self.disagreement(stranger));
        }
        diagnoses.into_iter().collect()
    }

    /// Such as "10.0.0.1:80 (web-1), 10.0.0.2:80".
    fn endpoints(&self, incidents: &[&Incident]) -> String {
        let describe = |Incident { leg, .. }: &&Incident| {
            let backend =
                self.snapshot.as_ref().and_then(|snapshot| snapshot.backends.get(&leg.backend));
            match backend
                .and_then(|backend| backend.with_canary().find_map(|it| it.name_of(leg.endpoint)))
            {
                Some(name) => format!("{} ({name})", leg.endpoint),
                None => leg.endpoint.to_string(),
            }
        };
        let named = Vec::from_iter(incidents.iter().take(NAMED_ENDPOINTS).map(describe)).join(", ");
        let more = if incidents.len() > NAMED_ENDPOINTS { " and others" } else { "" };
        format!("{named}{more}")
    }

    fn finding(&self, Incident { leg, symptom }: &Incident, at: &str, is_alb: bool) -> Finding {
        let service = &leg.origin.service;
        let port = leg.endpoint.port();
        let annotation =
            |key: &str| if is_alb { format!("{ALB}/{key}") } else { self.options.annotation(key) };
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
                match is_alb {
                    true => format!("Look at the pod's log. If it needs longer, raise idle_timeout.timeout_seconds in {}", annotation("load-balancer-attributes")),
                    false => format!("Look at the pod's log. If it needs longer, raise {}", annotation("proxy-read-timeout")),
                },
            ),
            Symptom::OtherProtocol => {
                let is_grpc = leg.protocol == Protocol::Http2 && !is_alb;
                let (spoken, theirs, right) = match leg.tls {
                    true => ("TLS", "plain HTTP", if is_grpc { "GRPC" } else { "HTTP" }),
                    false => ("plain HTTP", "TLS", if is_grpc { "GRPCS" } else { "HTTPS" }),
                };
                let aside = if leg.tls { ". Clients still get HTTPS, as that annotation concerns only the way to the pod" } else { "" };
                (
                    format!("narthex speaks {spoken} to Service {service}, but {at} speaks {theirs}, so requests fail"),
                    format!("Set {}: {right}{aside}", annotation("backend-protocol")),
                )
            }
            Symptom::OnlyRoot => {
                let prefix = leg.prefix.as_deref().unwrap_or_default();
                (
                    format!("Service {service} gets the whole path, and has answered every request under {prefix} with 404, while {at} does answer /"),
                    format!("Have the application serve {prefix}, or take that off the path: {}", self.rewrite(leg, is_alb)),
                )
            }
        };
        Finding::new(reason(*symptom), problem, fix)
    }

    fn rewrite(&self, leg: &RouteEndpoint, is_alb: bool) -> String {
        let prefix = leg.prefix.as_deref().unwrap_or_default().trim_end_matches('/');
        if is_alb {
            let rewrite = format!(r#"{{"regex":"^{prefix}/?(.*)$","replace":"/$1"}}"#);
            let transform = format!(
                r#"[{{"type":"url-rewrite","urlRewriteConfig":{{"rewrites":[{rewrite}]}}}}]"#
            );
            return format!("add {ALB}/transforms.{}: '{transform}'", leg.origin.service);
        }
        let [regex, target] =
            ["use-regex", "rewrite-target"].map(|key| self.options.annotation(key));
        format!(
            "write path: {prefix}(/|$)(.*) with pathType: ImplementationSpecific, and add {regex}: \"true\" and {target}: /$2"
        )
    }

    fn disagreement(
        &self,
        ProxyProtocolMismatch { bind, peer, sent_header }: &ProxyProtocolMismatch,
    ) -> Finding {
        let is_stream = self
            .snapshot
            .as_ref()
            .and_then(|it| it.listeners.get(bind))
            .is_some_and(|it| it.stream.is_some());
        let (problem, fix) = match (sent_header, is_stream) {
            (true, _) => (
                format!(
                    "{peer} begins its connections with a header of the PROXY protocol, which is not expected, so its requests get 400"
                ),
                "Set use-proxy-protocol: \"true\" in the ConfigMap, or turn the protocol off on the load balancer in front",
            ),
            (false, _) => (
                format!(
                    "{peer} connected without the header of the PROXY protocol that is expected, so it was turned away"
                ),
                match is_stream {
                    true => {
                        "Turn the protocol on at the load balancer in front, or take the first PROXY out of this port's entry"
                    }
                    false => {
                        "Turn the protocol on at the load balancer in front, or set use-proxy-protocol: \"false\" in the ConfigMap"
                    }
                },
            ),
        };
        Finding::new(Reason::ProxyProtocolMismatch, problem, fix)
    }
}

fn reason(symptom: Symptom) -> Reason {
    match symptom {
        Symptom::Refused => Reason::BackendRefusedConnection,
        Symptom::Unreachable | Symptom::Silent(_) => Reason::BackendTimeout,
        Symptom::OtherProtocol => Reason::BackendProtocolMismatch,
        Symptom::OnlyRoot => Reason::BackendPathNotFound,
    }
}
