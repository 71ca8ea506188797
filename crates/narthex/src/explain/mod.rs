//! Explains one request, for the command line and for the status page.

mod candidates;
mod connection;
mod request;
mod text;

use std::cmp::Reverse;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::SystemTime;

use anyhow::Context;
use narthex_model::explain::{Audience, Explanation, Outcome, Stage, explain};
use narthex_model::{
    Connection, FailureReason, HostCertificate, HostnameRank, Origin, Snapshot, TlsSession,
};
use rustls::{CipherSuite, ProtocolVersion};
use serde::{Deserialize, Serialize};

use self::candidates::Candidate;
pub(crate) use self::request::ExplainRequest;
use crate::state::{Destination, RedactedDiagnosis, ServingState, service_name};

const LISTED_BALANCERS: usize = 10;

/// Its JSON is an interface: fields may be added, and none changes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Explained {
    request: String,
    listener: String,
    /// Other load balancers and Gateways that have a rule for it.
    also_via: Vec<String>,
    certificate: Option<String>,
    #[serde(rename = "way")]
    stages: Vec<Stage>,
    outcome: Ending,
    /// Why narthex refuses or fails it, if it does.
    reason: Option<String>,
    /// The same as `object`, if that is an Ingress.
    ingress: Option<String>,
    /// These two name the Ingress or the route that takes it.
    kind: Option<String>,
    pub(crate) object: Option<String>,
    destination: Option<Destination>,
    diagnoses: Vec<RedactedDiagnosis>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum Ending {
    /// The pod gets the bytes or datagrams, which narthex does not read.
    Stream,
    #[serde(untagged)]
    Of(Outcome),
}

/// What one listener makes of the request.
struct Run {
    stages: Vec<Stage>,
    ending: Ending,
    origin: Origin,
    destination: Option<Destination>,
    /// narthex shows the client a certificate.
    has_handshake: bool,
    reason: Option<FailureReason>,
}

impl Run {
    fn is_claimed(&self) -> bool {
        self.origin.object.is_some()
    }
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
            Some((candidate, self.run(state, snapshot, candidate, audience)?))
        }));
        // Which listener a name leads to is up to DNS, so the one with most to say of it is taken.
        runs.sort_by_key(|(candidate, run)| {
            let rank = candidate.rank_of(&self.host);
            let rank = if run.is_claimed() { rank.max(Some(HostnameRank::Any)) } else { rank };
            Reverse((rank == Some(HostnameRank::Exact), run.is_claimed(), rank))
        });
        let mut runs = runs.into_iter();
        let (candidate, run) = runs.next().context("the request cannot be followed")?;
        let others = runs
            .filter(|(_, run)| run.is_claimed())
            .filter_map(|(candidate, _)| Some(candidate.balancer?.key.clone()));

        let Run { stages, ending, origin, destination, has_handshake, reason } = run;
        // Where no route takes a request, the fault may be the Gateway's.
        let subject = origin.object.as_ref().or(candidate.gateway());
        let diagnoses = state.diagnoses().into_iter();
        let diagnoses = diagnoses.filter(|it| subject.is_some() && it.subject.object() == subject);
        Ok(Explained {
            request: self.describe(),
            listener: candidate.describe(self.scheme),
            also_via: others.take(LISTED_BALANCERS).collect(),
            certificate: if has_handshake {
                Some(self.certificate(snapshot, candidate))
            } else {
                None
            },
            stages,
            outcome: ending,
            reason: reason.map(|reason| reason.name().into()),
            ingress: origin.ingress().map(|object| object.name.to_string()),
            kind: origin.object.as_ref().map(|object| object.kind.kind.into()),
            object: origin.object.as_ref().map(|object| object.name.to_string()),
            destination,
            diagnoses: diagnoses.map(RedactedDiagnosis::from).collect(),
        })
    }

    fn run(
        &self,
        state: &ServingState,
        snapshot: &Snapshot,
        candidate: Candidate,
        audience: Audience,
    ) -> Option<Run> {
        let Explanation { way, outcome, reason, origin } =
            self.dry_run(snapshot, candidate, audience)?;
        let origin = origin.unwrap_or_default();
        Some(match self.stop_early(candidate.listener, state) {
            Some(run) if run.is_claimed() || candidate.gateway().is_some() => run,
            // A load balancer that shuts the client out is still the one that has the rule.
            Some(run) => Run { origin, ..run },
            None => Run {
                destination: destination(state, snapshot, &outcome, &origin),
                stages: way,
                ending: Ending::Of(outcome),
                origin,
                has_handshake: self.url.tls,
                reason,
            },
        })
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
            &self.body,
            SystemTime::now(),
            audience,
        )
    }

    fn certificate(&self, snapshot: &Snapshot, candidate: Candidate) -> String {
        let tls = &snapshot.settings_at(&candidate.bind).tls;
        let name = &self.host;
        let hosts = &candidate.listener.hosts;
        let domain = candidate.listener.domain_of_handshake(name);
        let of_domain = domain.and_then(|domain| domain.certificate_for(name, |_| true));
        let own = match (hosts.certificate(name), of_domain) {
            (Some(HostCertificate::Own(own)), _) => Some(own),
            (_, Some(own)) if hosts.find(name).name.is_empty() || own.covers(name) => Some(own),
            _ => tls.certificate_for(name, |_| true),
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
    let Outcome::Forward { backend: Some(id), to_canary, .. } = outcome else { return None };
    let backend = snapshot.backends.get(id)?;
    let named = origin.object.as_ref().map(|object| object.name.sibling(&origin.service));
    let is_named = named.is_some() && backend.service == named;
    Some(match &backend.canary {
        Some(canary) if *to_canary => {
            state.destination(canary.backend.id.to_string(), &canary.origin, Some(&canary.backend))
        }
        // An error page or a default backend is not the one that the rule names.
        _ if is_named => state.destination(service_name(origin), origin, Some(backend)),
        _ if let Some(service) = &backend.service
            && origin.route().is_some()
            && service.name() == origin.service =>
        {
            state.destination(format!("{service}:{}", origin.port), origin, Some(backend))
        }
        _ => state.destination(id.to_string(), origin, Some(backend)),
    })
}
