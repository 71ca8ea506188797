//! Explains one request, for the command line and for the status page.

mod text;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use http::{HeaderName, HeaderValue};
use narthex_compile::LbAddress;
use narthex_model::explain::{Audience, Explanation, Outcome, Stage, explain};
use narthex_model::{
    Bind, BodyLength, Connection, HostCertificate, Listener, ListenerOwner, Origin, Request,
    Snapshot, Subject, TlsSession, Url,
};
use rustls::{CipherSuite, ProtocolVersion};
use serde::Serialize;

use crate::state::{Destination, Problem, ServingState, service_of};

/// Reserved for documentation, so it is on nobody's allow list.
const USUAL_CLIENT: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);
const LISTED_BALANCERS: usize = 10;

pub(crate) struct ExplainRequest {
    url: Url,
    request: Request,
    /// The name in the `Host` header.
    host: String,
    client: IpAddr,
    via: Option<String>,
}

/// Its JSON is an interface: fields may be added, and none changes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Explained {
    request: String,
    listener: String,
    /// Other load balancers that have a rule for it.
    also_via: Vec<String>,
    certificate: Option<String>,
    way: Vec<Stage>,
    outcome: Outcome,
    pub(crate) ingress: Option<String>,
    destination: Option<Destination>,
    diagnoses: Vec<Problem>,
}

/// A listener that the request may be meant for.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    bind: Bind,
    listener: &'a Listener,
    /// `None` for narthex's own ports.
    front: Option<&'a LbAddress>,
}

impl ExplainRequest {
    pub(crate) fn new<'a>(
        url: &str,
        method: &str,
        headers: impl Iterator<Item = &'a str>,
        client: Option<IpAddr>,
        via: Option<String>,
    ) -> anyhow::Result<Self> {
        // As curl does, it takes http for granted and keeps a fragment to itself.
        let bare = url.trim().split('#').next().unwrap_or_default();
        let has_scheme = bare.split('/').next().is_some_and(|start| start.ends_with(':'));
        let whole = if has_scheme { bare.to_owned() } else { format!("http://{bare}") };
        let url = Url::parse(whole.as_bytes()).with_context(|| {
            format!("{url:?} is no URL. Write it as https://shop.example.com/cart")
        })?;
        let method = method
            .trim()
            .to_ascii_uppercase()
            .parse()
            .ok()
            .with_context(|| format!("{method:?} is no HTTP method"))?;
        let mut request =
            Request { method, target: url.target.clone().into(), ..Request::default() };
        for line in headers {
            let field = line.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
            let is_valid = |(name, value): &(&str, &str)| {
                name.parse::<HeaderName>().is_ok() && value.parse::<HeaderValue>().is_ok()
            };
            let (name, value) = field
                .filter(is_valid)
                .with_context(|| format!("{line:?} is no header. Write it as Name: value"))?;
            request.headers.append(name, value);
        }
        if request.headers.get("host").is_none() {
            request.headers.append("Host", url.authority());
        }
        let text = |name| request.headers.get(name).and_then(|value| str::from_utf8(value).ok());
        let named = text("host").and_then(|host| Url::parse(format!("http://{host}").as_bytes()));
        request.body = text("content-length")
            .and_then(|length| length.parse().ok())
            .map_or(BodyLength::None, BodyLength::Known);
        let host = named.map_or(url.host.clone(), |named| named.host);
        Ok(Self { url, request, host, client: client.unwrap_or(USUAL_CLIENT.into()), via })
    }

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
        let doors = self.doors(snapshot, state.compiled.fronts())?;
        let mut walks = Vec::from_iter(
            doors.into_iter().filter_map(|door| Some((door, self.walk(snapshot, door, audience)?))),
        );
        // Which listener a name leads to is up to DNS, so the one with most to say of it is taken.
        let is_claimed =
            |walk: &Explanation| walk.origin.as_ref().is_some_and(|origin| origin.object.is_some());
        walks.sort_by_key(|(door, walk)| {
            (!door.listener.hosts.declares(&self.host), !is_claimed(walk))
        });
        let mut walks = walks.into_iter();
        let (door, Explanation { way, outcome, origin }) =
            walks.next().context("the request cannot be followed")?;
        let others = walks
            .filter(|(_, walk)| is_claimed(walk))
            .filter_map(|(door, _)| Some(door.front?.key.clone()));
        let origin = origin.unwrap_or_default();
        let mut way = Explained {
            request: format!(
                "{} {}://{}{} from {}",
                self.request.method,
                self.scheme(),
                self.url.authority(),
                self.url.target,
                self.client
            ),
            listener: match door.front {
                Some(front) => {
                    format!("port {} of the load balancer {}", door.listener.public_port, front.key)
                }
                None => format!(
                    "narthex's own {} port, {}",
                    self.scheme().to_uppercase(),
                    door.bind.port
                ),
            },
            also_via: others.take(LISTED_BALANCERS).collect(),
            certificate: self.url.tls.then(|| self.certificate(snapshot, door)),
            destination: destination(state, snapshot, &outcome, &origin),
            ingress: origin.object.as_ref().map(|object| object.name.to_string()),
            diagnoses: Vec::new(),
            way,
            outcome,
        };
        self.stop_early(door, state, &mut way);
        let subject = origin.object.map(Subject::Object);
        way.diagnoses.extend(
            state
                .diagnoses()
                .into_iter()
                .filter(|it| Some(&it.subject) == subject.as_ref())
                .map(Problem::from),
        );
        Ok(way)
    }

    fn doors<'a>(
        &self,
        snapshot: &'a Snapshot,
        fronts: &'a [LbAddress],
    ) -> anyhow::Result<Vec<Candidate<'a>>> {
        let Url { tls, port, host, .. } = &self.url;
        let usual = if *tls { 443 } else { 80 };
        let own = snapshot.listeners.iter().find(|(bind, listener)| {
            listener.owner == ListenerOwner::Controller
                && listener.tls == *tls
                && [usual, bind.port].contains(port)
        });
        let of_fronts = fronts.iter().flat_map(|front| {
            let ports = front.ports.iter().filter(move |it| it.public == *port);
            ports.filter_map(move |it| {
                Some(Candidate {
                    bind: it.bind,
                    listener: snapshot.listeners.get(&it.bind)?,
                    front: Some(front),
                })
            })
        });
        let of_fronts =
            of_fronts.filter(|door| door.listener.stream.is_none() && door.listener.tls == *tls);
        let mut doors = Vec::from_iter(
            own.map(|(&bind, listener)| Candidate { bind, listener, front: None })
                .into_iter()
                .chain(of_fronts),
        );
        let address = host.trim_matches(['[', ']']);
        let addressed =
            fronts.iter().find(|front| front.addresses.iter().any(|own| own == address));
        if let Some(key) = self.via.as_ref().or(addressed.map(|front| &front.key)) {
            if !fronts.iter().any(|front| front.key == *key) {
                let known = Vec::from_iter(
                    fronts.iter().take(LISTED_BALANCERS).map(|front| front.key.as_str()),
                );
                bail!("there is no load balancer {key:?}. These exist: {known:?}");
            }
            doors.retain(|door| door.front.is_some_and(|front| front.key == *key));
        }
        ensure!(!doors.is_empty(), "nothing takes {} on port {port}", self.scheme().to_uppercase());
        Ok(doors)
    }

    fn walk(
        &self,
        snapshot: &Snapshot,
        door: Candidate,
        audience: Audience,
    ) -> Option<Explanation> {
        let tls = self.url.tls.then(|| TlsSession {
            server_name: Some(self.host.clone()),
            version: ProtocolVersion::TLSv1_3,
            cipher: CipherSuite::TLS13_AES_128_GCM_SHA256,
            group: None,
            client: None,
        });
        let local = SocketAddr::new(
            door.bind.address.unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
            door.bind.port,
        );
        let connection = Connection {
            peer: (self.client, 49_152).into(),
            local,
            is_udp: false,
            proxied: None,
            tls,
        };
        explain(
            snapshot,
            door.listener,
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
        way: &mut Explained,
    ) {
        let is_shut_out = listener
            .clients
            .as_ref()
            .is_some_and(|clients| !clients.iter().any(|range| range.contains(&self.client)));
        let passed = listener
            .hosts
            .passthrough(&self.host)
            .filter(|_| self.url.tls)
            .and_then(|stream| stream.outlets.first());
        let text = match passed {
            _ if is_shut_out => {
                way.outcome = Outcome::HangUp;
                way.destination = None;
                format!(
                    "The listener takes only some addresses, and {} is not among them",
                    self.client
                )
            }
            Some(outlet) if outlet.backend.is_none() || !outlet.admits(self.client) => {
                way.outcome = Outcome::HangUp;
                way.destination = None;
                "The host has TLS passthrough, which is closed to this client".to_owned()
            }
            Some(outlet) => {
                way.outcome = Outcome::Passthrough;
                way.destination = Some(state.destination(
                    service_of(&outlet.origin),
                    &outlet.origin,
                    outlet.backend.as_ref(),
                ));
                "The host has TLS passthrough, so no rule or step applies".to_owned()
            }
            None => return,
        };
        way.way = vec![Stage::Step { text }];
        way.certificate = None;
    }

    fn certificate(&self, snapshot: &Snapshot, door: Candidate) -> String {
        let tls = &snapshot.settings_at(&door.bind).tls;
        let own = match door.listener.hosts.certificate(&self.host) {
            Some(HostCertificate::Own(own)) => Some(own),
            _ => tls.certificate_for(&self.host, |_| true),
        };
        own.map_or("one that narthex made up".into(), |certificate| {
            let names = certificate.names.join(", ");
            let date = certificate.expiry.strftime("%Y-%m-%d");
            format!("Secret {}, for {names}, valid until {date}", certificate.source)
        })
    }

    fn scheme(&self) -> &'static str {
        if self.url.tls { "https" } else { "http" }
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
    Some(match backend.canary.as_ref().filter(|_| *to_canary) {
        Some(canary) => {
            state.destination(canary.backend.id.to_string(), origin, Some(&canary.backend))
        }
        // An error page or a default backend is not the one that the rule names.
        None if id.to_string().contains(&origin.service) && !origin.service.is_empty() => {
            state.destination(service_of(origin), origin, Some(backend))
        }
        None => state.destination(id.to_string(), origin, Some(backend)),
    })
}
