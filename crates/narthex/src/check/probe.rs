//! Looks at backends as a running proxy would, before any client does.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use narthex_compile::Compiled;
use narthex_model::{
    BackendHealth, BackendId, BackendTls, Checks, Consequence, Diagnosis, Encryption, Forward,
    Health, HealthCheck, Host, Incident, Observed, Origin, Part, Reason, RouteEndpoint, Snapshot,
    State, Step, StreamTarget, Subject, Target, Variable,
};
use narthex_proxy::Prober;
use serde::Serialize;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::state::domains::{self, Content};

const MAX_AT_ONCE: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// How many of the addresses could be probed.
#[derive(Default, Serialize)]
pub(crate) struct Probed {
    pub(crate) reached: usize,
    pub(crate) unreached: usize,
}

pub(super) async fn probe(
    compiled: &Compiled,
    probed: &mut Probed,
) -> anyhow::Result<BTreeSet<Diagnosis>> {
    let Some(snapshot) = &compiled.snapshot else { return Ok(BTreeSet::new()) };
    let prober = &Prober::new()?;
    let endpoints = route_endpoints(snapshot);
    let of_streams = stream_endpoints(snapshot);
    let targets = snapshot.checks.values().flat_map(|checks| {
        checks.targets.iter().chain(checks.hidden.iter().flat_map(|(_, pods)| pods))
    });
    let all = BTreeSet::from_iter(
        endpoints
            .iter()
            .map(|used| used.endpoint)
            .chain(of_streams.iter().map(|&(_, endpoint)| endpoint))
            .chain(targets.map(Target::check_address)),
    );
    let allowed = all
        .iter()
        .filter(|address| snapshot.settings.off_limits.forbids(**address, |_| false).is_none());
    let reached = &reachable(allowed.copied().collect()).await;
    probed.reached += reached.len();
    probed.unreached += all.len() - reached.len();

    let examine = async |used: RouteEndpoint| {
        Some(Incident { symptom: prober.examine(&used).await?, route: used })
    };
    let endpoints = endpoints.into_iter().filter(|used| reached.contains_key(&used.endpoint));
    let incidents: Vec<_> =
        stream::iter(endpoints).map(examine).buffered(MAX_AT_ONCE).collect().await;
    let check = async |(id, checks): (&BackendId, &Arc<Checks>)| {
        let mut health = BackendHealth {
            targets: check_all(prober, &checks.check, &checks.targets, reached).await,
            ..BackendHealth::default()
        };
        if let Some((check, pods)) = &checks.hidden {
            health.hidden = check_all(prober, check, pods, reached).await;
        }
        (id.clone(), Arc::new(health))
    };
    let health: Vec<_> =
        stream::iter(&snapshot.checks).map(check).buffered(MAX_AT_ONCE / 8).collect().await;
    let health = health.into_iter().collect();
    let incidents = incidents.into_iter().flatten().collect();
    let mut diagnoses = compiled.diagnose(&Observed { health, incidents, ..Observed::default() });
    let refused = of_streams.into_iter().filter(|(_, at)| reached.get(at) == Some(&false));
    diagnoses.extend(refused.filter_map(|(origin, endpoint)| refused_stream(origin, endpoint)));
    Ok(diagnoses)
}

/// The addresses that answer, each with whether it took the connection.
///
/// A refusal is an answer too. Silence says only that this machine is not in the pods' network.
async fn reachable(addresses: Vec<SocketAddr>) -> BTreeMap<SocketAddr, bool> {
    let answers =
        async |&address: &SocketAddr| match timeout(CONNECT_TIMEOUT, TcpStream::connect(address))
            .await
        {
            Ok(Err(error)) if error.kind() != ErrorKind::ConnectionRefused => None,
            Ok(outcome) => Some((address, outcome.is_ok())),
            Err(_) => None,
        };
    let mut reached = BTreeMap::new();
    for batch in addresses.chunks(MAX_AT_ONCE * 4) {
        reached.extend(join_all(batch.iter().map(answers)).await.into_iter().flatten());
        if reached.is_empty() {
            break;
        }
    }
    reached
}

async fn check_all(
    prober: &Prober,
    check: &HealthCheck,
    targets: &[Target],
    reached: &BTreeMap<SocketAddr, bool>,
) -> BTreeMap<SocketAddr, Health> {
    let ask = async |target: &Target| {
        let fault = prober.check(check, target.check_address()).await.err();
        let state = if fault.is_some() { State::Unhealthy } else { State::Healthy };
        (target.address, Health { state, fault, warming_since: None })
    };
    let targets = targets.iter().filter(|target| reached.contains_key(&target.check_address()));
    stream::iter(targets).map(ask).buffered(8).collect().await
}

/// Each pair of a route and one of its endpoints, once.
fn route_endpoints(snapshot: &Snapshot) -> Vec<RouteEndpoint> {
    let mut lists = Vec::new();
    for listener in snapshot.listeners.values() {
        for host in listener.hosts.sorted() {
            lists.push((host.name.to_string(), Some(host), &host.rules));
        }
        for (hostname, content) in domains::hostnames(listener) {
            if let Content::Rules(rules) = content {
                lists.push((hostname, None, rules));
            }
        }
    }
    let mut endpoints = BTreeMap::new();
    for (name, host, rules) in lists {
        let steps = host.map_or(&[][..], |host| &host.steps);
        for route in rules.iter().map(|rule| &rule.route).filter(|route| route.origin.id != 0) {
            let has_rewrite = steps.iter().chain(&route.steps).any(Step::rewrites);
            for (origin, forward) in route.action.forwards(&route.origin) {
                let Some(backend) = snapshot.backends.get(&forward.backend) else { continue };
                // Only a request tells where such a URL leads, and whether in TLS.
                if forward.pass.as_ref().is_some_and(|pass| pass.url.is_some()) {
                    continue;
                }
                let is_rewritten = has_rewrite || forward.path.is_some();
                let tls = forward.encryption == Encryption::Tls;
                let canary = backend.canary.as_ref().map(|it| (&it.origin, &it.backend, true));
                for (owner, backend, is_canary) in
                    [(origin, &**backend, false)].into_iter().chain(canary)
                {
                    for &endpoint in backend.endpoints.addresses() {
                        endpoints.entry((owner.id, endpoint)).or_insert_with(|| RouteEndpoint {
                            origin: owner.clone(),
                            is_canary,
                            backend: forward.backend.clone(),
                            endpoint,
                            protocol: forward.protocol,
                            tls,
                            tls_demands: if tls {
                                tls_demands(forward, host, &name, origin)
                            } else {
                                None
                            },
                            host: host_header(&name, forward)
                                .unwrap_or_else(|| endpoint.to_string()),
                            prefix: if is_rewritten {
                                None
                            } else {
                                origin.prefix().map(Into::into)
                            },
                        });
                    }
                }
            }
        }
    }
    endpoints.into_values().collect()
}

/// What a request would ask of the handshake. A name that depends on the request is taken to be its host.
fn tls_demands(
    forward: &Forward,
    host: Option<&Host>,
    host_name: &str,
    origin: &Origin,
) -> Option<(Arc<BackendTls>, String)> {
    let demands = forward.tls_demands(host)?;
    let name = match forward.server_name.as_ref().unwrap_or(&demands.name).parts() {
        [Part::Text(fixed)] => fixed.to_string(),
        [Part::Variable(Variable::Backend | Variable::PassAuthority)] => origin.backend.clone(),
        _ => host_name.into(),
    };
    Some((demands.clone(), name))
}

fn host_header(host: &str, forward: &Forward) -> Option<String> {
    let set = forward.headers.iter().rfind(|header| header.name.eq_ignore_ascii_case("host"));
    match set.map(|header| header.value.parts()) {
        Some([Part::Text(fixed)]) => Some(fixed.to_string()),
        _ if host.is_empty() => None,
        _ => Some(host.replace('*', "any")),
    }
}

/// The endpoints of TLSRoutes and TCPRoutes. What they speak is unknown, so they are only dialled.
fn stream_endpoints(snapshot: &Snapshot) -> Vec<(&Origin, SocketAddr)> {
    let mut streams = Vec::new();
    for (_, listener) in snapshot.listeners.iter().filter(|(bind, _)| !bind.is_udp) {
        streams.extend(listener.stream.as_deref());
        for (_, content) in domains::hostnames(listener) {
            if let Content::Stream(stream) = content {
                streams.push(stream);
            }
        }
    }
    let mut endpoints = Vec::new();
    for StreamTarget { origin, backend, .. } in streams.iter().flat_map(|it| &it.targets) {
        if let (Some(_), Some(backend)) = (origin.route(), backend) {
            endpoints.extend(backend.endpoints.addresses().iter().map(|&at| (origin, at)));
        }
    }
    endpoints
}

fn refused_stream(origin: &Origin, endpoint: SocketAddr) -> Option<Diagnosis> {
    let service = &origin.service;
    let port = endpoint.port();
    Some(Diagnosis {
        subject: Subject::Object(origin.object.clone()?),
        reason: Reason::BackendRefusedConnection,
        field: origin.field.clone(),
        position: None,
        problem: format!(
            "nothing listens at {endpoint}, where Service {service} leads, so connections that go there fail"
        ),
        fix: format!(
            "Check that the application is up and listens on 0.0.0.0:{port}, or set the Service's targetPort to the port that it does listen on"
        ),
        consequence: Consequence::Warns,
    })
}
