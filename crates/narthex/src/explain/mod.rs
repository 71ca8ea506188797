//! Explains one request, for the command line and for the status page.

mod candidates;
mod request;
mod text;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::SystemTime;

use anyhow::Context;
use narthex_model::explain::{Audience, Explanation, Outcome, Stage, explain};
use narthex_model::{Connection, HostCertificate, Origin, Snapshot, Subject, TlsSession};
use rustls::{CipherSuite, ProtocolVersion};
use serde::Serialize;

use self::candidates::Candidate;
pub(crate) use self::request::ExplainRequest;
use crate::state::{Destination, RedactedDiagnosis, ServingState, service_name};

const LISTED_BALANCERS: usize = 10;

/// Its JSON is an interface: fields may be added, and none changes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Explained {
    request: String,
    listener: String,
    /// Other load balancers that have a rule for it.
    also_via: Vec<String>,
    certificate: Option<String>,
    #[serde(rename = "way")]
    stages: Vec<Stage>,
    outcome: Outcome,
    pub(crate) ingress: Option<String>,
    destination: Option<Destination>,
    diagnoses: Vec<RedactedDiagnosis>,
}

impl ExplainRequest {
    pub(crate) fn answer(
        &self,
        state: &ServingState,
        audience: Audience,
    ) -> anyhow::Result<Explained> {
        let snapshot = state
            .compiled
            .snapshot
            .as_ref()
            .context("the ConfigMap cannot be used, so nothing is served")?;
        let candidates = self.candidates(snapshot, state.compiled.load_balancers())?;
        let mut runs = Vec::from_iter(candidates.into_iter().filter_map(|candidate| {
            Some((candidate, self.dry_run(snapshot, candidate, audience)?))
        }));
        // Which listener a name leads to is up to DNS, so the one with most to say of it is taken.
        let is_claimed =
            |run: &Explanation| run.origin.as_ref().is_some_and(|origin| origin.object.is_some());
        runs.sort_by_key(|(candidate, run)| {
            (!candidate.listener.hosts.declares(&self.host), !is_claimed(run))
        });
        let mut runs = runs.into_iter();
        let (candidate, Explanation { way: stages, outcome, origin }) =
            runs.next().context("the request cannot be followed")?;
        let others = runs
            .filter(|(_, run)| is_claimed(run))
            .filter_map(|(candidate, _)| Some(candidate.balancer?.key.clone()));
        let origin = origin.unwrap_or_default();
        let mut explained = Explained {
            request: format!(
                "{} {}://{}{} from {}",
                self.request.method,
                self.scheme(),
                self.url.authority(),
                self.url.target,
                self.client
            ),
            listener: match candidate.balancer {
                Some(balancer) => {
                    format!(
                        "port {} of the load balancer {}",
                        candidate.listener.public_port, balancer.key
                    )
                }
                None => format!(
                    "narthex's own {} port, {}",
                    self.scheme().to_uppercase(),
                    candidate.bind.port
                ),
            },
            also_via: others.take(LISTED_BALANCERS).collect(),
            certificate: if self.url.tls {
                Some(self.certificate(snapshot, candidate))
            } else {
                None
            },
            destination: destination(state, snapshot, &outcome, &origin),
            ingress: origin.object.as_ref().map(|object| object.name.to_string()),
            diagnoses: Vec::new(),
            stages,
            outcome,
        };
        self.stop_early(candidate, state, &mut explained);
        let subject = origin.object.map(Subject::Object);
        explained.diagnoses.extend(
            state
                .diagnoses()
                .into_iter()
                .filter(|it| Some(&it.subject) == subject.as_ref())
                .map(RedactedDiagnosis::from),
        );
        Ok(explained)
    }

    fn dry_run(
        &self,
        snapshot: &Snapshot,
        candidate: Candidate,
        audience: Audience,
    ) -> Option<Explanation> {
        let session = TlsSession {
            server_name: Some(self.host.clone()),
            version: ProtocolVersion::TLSv1_3,
            cipher: CipherSuite::TLS13_AES_128_GCM_SHA256,
            group: None,
            client: None,
        };
        let local = SocketAddr::new(
            candidate.bind.address.unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
            candidate.bind.port,
        );
        let connection = Connection {
            peer: (self.client, 49_152).into(),
            local,
            is_udp: false,
            proxied: None,
            tls: if self.url.tls { Some(session) } else { None },
        };
        explain(
            snapshot,
            candidate.listener,
            &connection,
            self.request.clone(),
            SystemTime::now(),
            audience,
        )
    }

    /// What happens to a connection before any of its requests is read.
    fn stop_early(
        &self,
        Candidate { listener, .. }: Candidate,
        state: &ServingState,
        explained: &mut Explained,
    ) {
        let is_shut_out = listener
            .clients
            .as_ref()
            .is_some_and(|clients| !clients.iter().any(|range| range.contains(&self.client)));
        let passthrough = if self.url.tls { listener.hosts.passthrough(&self.host) } else { None };
        let passed = passthrough.and_then(|stream| stream.targets.first());
        let text = match passed {
            _ if is_shut_out => {
                explained.outcome = Outcome::HangUp;
                explained.destination = None;
                format!(
                    "The listener takes only some addresses, and {} is not among them",
                    self.client
                )
            }
            Some(target) if target.backend.is_none() || !target.admits(self.client) => {
                explained.outcome = Outcome::HangUp;
                explained.destination = None;
                "The host has TLS passthrough, which is closed to this client".to_owned()
            }
            Some(target) => {
                explained.outcome = Outcome::Passthrough;
                explained.destination = Some(state.destination(
                    service_name(&target.origin),
                    &target.origin,
                    target.backend.as_ref(),
                ));
                "The host has TLS passthrough, so no rule or step applies".to_owned()
            }
            None => return,
        };
        explained.stages = vec![Stage::Step { text }];
        explained.certificate = None;
    }

    fn certificate(&self, snapshot: &Snapshot, candidate: Candidate) -> String {
        let tls = &snapshot.settings_at(&candidate.bind).tls;
        let own = match candidate.listener.hosts.certificate(&self.host) {
            Some(HostCertificate::Own(own)) => Some(own),
            _ => tls.certificate_for(&self.host, |_| true),
        };
        own.map_or("one that narthex made up".into(), |certificate| {
            let names = certificate.names.join(", ");
            let date = certificate.expiry.strftime("%Y-%m-%d");
            format!("Secret {}, for {names}, valid until {date}", certificate.source)
        })
    }
}

fn destination(
    state: &ServingState,
    snapshot: &Snapshot,
    outcome: &Outcome,
    origin: &Origin,
) -> Option<Destination> {
    let Outcome::Forward { backend: id, to_canary, .. } = outcome else { return None };
    let backend = snapshot.backends.get(id)?;
    let named = origin.object.as_ref().map(|object| object.name.sibling(&origin.service));
    let is_named = named.is_some() && backend.service == named;
    Some(match &backend.canary {
        Some(canary) if *to_canary => {
            state.destination(canary.backend.id.to_string(), origin, Some(&canary.backend))
        }
        // An error page or a default backend is not the one that the rule names.
        _ if is_named => state.destination(service_name(origin), origin, Some(backend)),
        _ => state.destination(id.to_string(), origin, Some(backend)),
    })
}
