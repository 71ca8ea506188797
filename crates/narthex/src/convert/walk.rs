//! Takes samples through one form, by the proxy's own router.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::pin::pin;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;

use http::StatusCode;
use narthex_model::{
    Action, Answer, Backend, BackendId, BodyLength, ClientCertificate, Connection, Exchange,
    Forward, Host, Listener, ListenerOwner, ObjectKind, ObjectName, Origin, PathRank, Protocol,
    Request, Response, Route, Rules, Scope, Snapshot, Stream, TlsSession, Verdict, route,
};
use rustls::{CipherSuite, ProtocolVersion};

use super::facts::{self, Fact, RESPONSE_HEADERS, header_lines};
use super::requests::{Presented, Sample};
use super::world::SampleWorld;

/// One form, for the requests to one name.
pub(super) struct Walker<'a> {
    snapshot: &'a Snapshot,
    ports: &'a BTreeMap<BackendId, u16>,
    now: SystemTime,
    pub(super) host: &'a Arc<Host>,
    /// Nobody here has a key that the host's authorities have signed.
    host_without_demand: Arc<Host>,
    facts: HashMap<(*const Route, *const Forward, *const Backend), Rc<[Fact]>>,
}

/// One way that a request can take.
#[derive(Default)]
pub(super) struct Way {
    /// A status, or where it is sent.
    pub(super) end: String,
    pub(super) reaches_pods: bool,
    pub(super) facts: Vec<Fact>,
    pub(super) route_facts: Rc<[Fact]>,
    pub(super) ingress: Option<ObjectName>,
    pub(super) taker: Taker,
}

/// What has taken a request.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Taker {
    /// The handshake, or a step of the host.
    #[default]
    Host,
    Rule,
    /// The `/` that nobody wrote.
    Default,
    /// narthex's own health or status.
    Probe,
}

/// The ways that a request can take, by their ends, each with its share in millionths.
pub(super) type Ways = BTreeMap<String, (Way, u64)>;
pub(super) const WHOLE: u64 = 1_000_000;

pub(super) fn listener(snapshot: &Snapshot, is_tls: bool) -> Option<&Listener> {
    let mut all = snapshot.listeners.values();
    all.find(|listener| listener.owner == ListenerOwner::Controller && listener.tls == is_tls)
}

impl<'a> Walker<'a> {
    pub(super) fn new(
        name: &str,
        snapshot: &'a Snapshot,
        ports: &'a BTreeMap<BackendId, u16>,
        now: SystemTime,
    ) -> Option<Self> {
        let host = listener(snapshot, false)?.hosts.find(name);
        let host_without_demand =
            if host.client_auth.is_some() { Arc::new(without_demand(host)) } else { host.clone() };
        Some(Self { snapshot, ports, now, host, host_without_demand, facts: HashMap::new() })
    }

    pub(super) fn ways(&mut self, sample: &Sample) -> Ways {
        let (first, weights) = self.walk(sample, 0);
        let total: u64 = weights.iter().sum();
        if total == 0 {
            return Ways::from([(first.end.clone(), (first, WHOLE))]);
        }
        let mut ways = Ways::new();
        let mut lot = 0;
        for weight in weights.into_iter().filter(|&weight| weight > 0) {
            let (way, _) = self.walk(sample, lot);
            ways.entry(way.end.clone()).or_insert((way, 0)).1 += weight;
            lot += weight;
        }
        for (_, share) in ways.values_mut() {
            *share = *share * WHOLE / total;
        }
        ways
    }

    /// The way for one lot, and the weights among which that has chosen.
    fn walk(&mut self, sample: &Sample, lot: u64) -> (Way, Vec<u64>) {
        let Some(listener) = listener(self.snapshot, sample.is_tls) else {
            return (Way::ending("no port"), Vec::new());
        };
        if let Some(way) = self.ends_in_handshake(sample, listener) {
            return (way, Vec::new());
        }
        let is_certified = sample.is_tls && sample.certificate == Presented::Fitting;
        let host = if is_certified { &self.host_without_demand } else { self.host }.clone();
        let world = SampleWorld {
            snapshot: self.snapshot,
            listener,
            host: &host,
            sample,
            now: self.now,
            lot: Cell::new(0),
            canary: Cell::new(None),
            asked: RefCell::default(),
        };
        let scope = Scope::new(self.snapshot, listener);
        let connection = connection(sample, listener);
        let mut exchange = Exchange::new(&scope, &connection, request(sample), &world);
        // The request has its ID by now, which is the same for every lot.
        world.lot.set(lot.into());
        // Firewalls are compared by their rules, and would stop most samples.
        exchange.exempt_from_firewalls();
        let verdict = pin!(route(&mut exchange)).poll(&mut Context::from_waker(Waker::noop()));
        let mut way = match verdict {
            Poll::Ready(Verdict::Answer(answer)) => self.answered(answer, &mut exchange),
            Poll::Ready(Verdict::Forward { forward, to_canary }) => {
                self.forwarded(forward, to_canary, &mut exchange)
            }
            Poll::Pending | Poll::Ready(Verdict::Inspect(_)) => Way::ending("a wait"),
        };
        way.facts.push(Fact::new("what the auth server is asked", world.asked.take()));
        way.taker = taker(&exchange);
        let object = exchange.origin.and_then(|origin| origin.object.as_ref());
        way.ingress = object.filter(|it| it.kind == ObjectKind::INGRESS).map(|it| it.name.clone());

        let weights = match (exchange.route.map(|route| &route.action), world.canary.get()) {
            (Some(Action::Split(split)), _) => split.shares.iter().map(|it| it.weight).collect(),
            (_, Some((weight, total))) => vec![weight.min(total), total.saturating_sub(weight)],
            _ => Vec::new(),
        };
        (way, weights.into_iter().map(u64::from).collect())
    }

    fn ends_in_handshake(&self, sample: &Sample, listener: &Listener) -> Option<Way> {
        if !sample.is_tls {
            return None;
        }
        if let Some(stream) = listener.passthrough(&sample.host) {
            return Some(self.passed(stream));
        }
        let is_unknown =
            self.host.name.is_empty() && listener.domain_of_handshake(&sample.host).is_none();
        if is_unknown && self.snapshot.settings.tls.refuses_unknown_names {
            return Some(Way::ending("a refused handshake"));
        }
        None
    }

    fn passed(&self, stream: &Stream) -> Way {
        let mut way = Way::ending("a closed connection");
        for target in &stream.targets {
            let (Some(backend), Some(object)) = (&target.backend, &target.origin.object) else {
                continue;
            };
            let service = object.name.sibling(&target.origin.service);
            let port = self.port(backend, &target.origin).unwrap_or_default();
            way.end = format!("undecrypted to Service {service}{port}");
            way.reaches_pods = true;
            let lists = backend.client_lists.iter().flatten().flat_map(|list| &list.rules);
            way.facts.push(Fact::new("its guards", lists.map(facts::address_words)));
            if object.kind == ObjectKind::INGRESS {
                way.ingress = Some(object.name.clone());
            }
        }
        way
    }

    fn answered(&mut self, answer: Answer, exchange: &mut Exchange) -> Way {
        if answer.hangs_up {
            return Way::ending("a closed connection");
        }
        exchange.respond(*answer.head, None);
        let mut head = exchange.response.take().unwrap_or_default();
        let location = head.headers.get("location").map(String::from_utf8_lossy);
        let location = location.map(|location| normalised(&location));
        head.headers.remove("location");
        if head.status == StatusCode::NO_CONTENT {
            head.headers.remove("content-type");
        }
        let mut way = Way::ending(head.status.as_str());
        way.facts = vec![
            Fact::new("where it is redirected", location),
            Fact::new(RESPONSE_HEADERS, header_lines(&head.headers)),
            Fact::new("the body of its answer", [String::from_utf8_lossy(&answer.body).into()]),
        ];
        // No sample gets past some guards, such as a digest, so what is behind is compared here.
        if let Some(route) = exchange.route
            && head.status == StatusCode::UNAUTHORIZED
            && let Action::Forward(forward) = &route.action
            && let Some(backend) = self.snapshot.backends.get(&forward.backend)
            && backend.canary.is_none()
        {
            let destination = self.destination(backend, &route.origin);
            way.facts.push(Fact::new("where it would go with a password", [destination]));
            way.route_facts = self.facts_of(route, forward, backend);
        }
        way
    }

    fn forwarded(&mut self, forward: &Forward, to_canary: bool, exchange: &mut Exchange) -> Way {
        let snapshot = self.snapshot;
        let main = forward.servers(exchange);
        let main = main.or_else(|| snapshot.backends.get(forward.destination(exchange)));
        let (Some(main), Some(route)) = (main, exchange.route) else {
            return Way::ending("503");
        };
        let backend = match &main.canary {
            Some(canary) if to_canary => &canary.backend,
            _ => main,
        };
        let request = forward.request(exchange);
        let protocol = match forward.protocol {
            Protocol::Http10 => "HTTP/1.0",
            Protocol::Http1 => "HTTP/1.1",
            Protocol::Http2 => "HTTP/2",
            Protocol::FastCgi => "FastCGI",
        };
        let tls = if forward.uses_tls(exchange) { " over TLS" } else { "" };
        let line = format!("{} {}", request.method, String::from_utf8_lossy(&request.target));
        exchange.respond(Response::default(), Some(forward));
        let response = exchange.response.take().unwrap_or_default();
        Way {
            end: self.destination(backend, exchange.origin.unwrap_or(&route.origin)),
            reaches_pods: true,
            facts: vec![
                Fact::new("the protocol to its pods", [format!("{protocol}{tls}")]),
                Fact::new("what the pod is asked for", [line]),
                Fact::new("the headers that the pod gets", header_lines(&request.headers)),
                Fact::new(RESPONSE_HEADERS, header_lines(&response.headers)),
            ],
            route_facts: self.facts_of(route, forward, backend),
            ..Way::default()
        }
    }

    fn facts_of(&mut self, route: &Route, forward: &Forward, backend: &Backend) -> Rc<[Fact]> {
        let key = (ptr::from_ref(route), ptr::from_ref(forward), ptr::from_ref(backend));
        let facts = self.facts.entry(key).or_insert_with(|| {
            let object = route.origin.object.as_ref();
            let is_of_domain = object.is_some_and(|object| object.kind != ObjectKind::INGRESS);
            let mut facts =
                facts::of_access(route, if is_of_domain { Some(self.host) } else { None });
            facts.extend(facts::of_forward(route, forward, backend, self.host, self.snapshot));
            facts.into()
        });
        facts.clone()
    }

    fn destination(&self, backend: &Backend, origin: &Origin) -> String {
        match &backend.service {
            Some(service) => {
                format!("Service {service}{}", self.port(backend, origin).unwrap_or_default())
            }
            None => backend.id.to_string(),
        }
    }

    /// `None` for the backend of an error page, which has its Service's first port.
    fn port(&self, backend: &Backend, origin: &Origin) -> Option<String> {
        if let Some(number) = self.ports.get(&backend.id) {
            return Some(format!(":{number}"));
        }
        let is_named = backend.service.as_ref().is_some_and(|it| it.name() == origin.service);
        if is_named { Some(format!(":{}", origin.port)) } else { None }
    }
}

impl Way {
    fn ending(end: &str) -> Self {
        Self { end: end.into(), ..Self::default() }
    }
}

fn taker(exchange: &Exchange) -> Taker {
    let (Some(origin), Some(route)) = (exchange.origin, exchange.route) else { return Taker::Host };
    match route.rank.path {
        PathRank::Implied if origin.id == 0 => Taker::Default,
        _ if origin.object.is_none() && !route.rank.spans_hosts => Taker::Probe,
        _ => Taker::Rule,
    }
}

fn without_demand(host: &Host) -> Host {
    Host {
        settings: host.settings.clone(),
        name: host.name.clone(),
        aliases: host.aliases.clone(),
        certificate: host.certificate.clone(),
        tls_policy: host.tls_policy.clone(),
        passthrough: host.passthrough.clone(),
        client_auth: None,
        head_limits: host.head_limits,
        steps: host.steps.clone(),
        outer_route: host.outer_route.clone(),
        rules: Rules::new(host.rules.iter().cloned().collect()),
        domain_firewall: host.domain_firewall.clone(),
        domain_access: host.domain_access.clone(),
        named_routes: host.named_routes.clone(),
        request_headers: host.request_headers.clone(),
        backend_tls: host.backend_tls.clone(),
    }
}

fn connection(sample: &Sample, listener: &Listener) -> Connection {
    let client = match sample.certificate {
        Presented::Untrusted => Some(ClientCertificate::new(vec![vec![0].into()])),
        Presented::Fitting | Presented::None => None,
    };
    let session = TlsSession {
        server_name: Some(sample.host.clone()),
        version: ProtocolVersion::TLSv1_3,
        cipher: CipherSuite::TLS13_AES_128_GCM_SHA256,
        group: None,
        client,
    };
    Connection {
        peer: (sample.client, 49_152).into(),
        local: (Ipv4Addr::UNSPECIFIED, listener.public_port).into(),
        is_udp: false,
        proxied: None,
        tls: if sample.is_tls { Some(session) } else { None },
    }
}

fn request(sample: &Sample) -> Request {
    let mut request = Request {
        method: sample.method.clone(),
        target: sample.target.clone().into(),
        body: sample.body.map_or(BodyLength::None, BodyLength::Known),
        ..Request::default()
    };
    request.headers.append("Host", &sample.host);
    for (name, value) in &sample.headers {
        request.headers.append(name, value);
    }
    request
}

/// A client resolves the dot segments of a `Location`, and takes no path for `/`.
fn normalised(location: &str) -> String {
    let Some((scheme, rest)) = location.split_once("://") else { return location.into() };
    let (rest, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    format!("{scheme}://{authority}/{}{query}", segments.join("/"))
}
