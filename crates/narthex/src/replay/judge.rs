//! Holds what became of a logged request against what would become of it now.

use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::SystemTime;

use anyhow::Context;
use http::StatusCode;
use narthex_compile::Compiled;
use narthex_model::explain::{ReplayEnd, Replayed, replay};
use narthex_model::{
    Connection, Diagnosis, Listener, ListenerOwner, ObjectRef, Origin, Snapshot, TlsSession,
};
use rustls::{CipherSuite, ProtocolVersion};

use super::change::{Change, ChangeKind};
use super::format::LogFormat;
use super::logged::{Logged, ensure_usable};
use super::upstreams::{self, Upstream};

/// What ingress-nginx logs for a request that no rule took.
const DEFAULT_BACKEND: &str = "upstream-default-backend";
/// How the upstreams of error pages begin.
const ERROR_PAGES: &str = "custom-default-backend-";
/// Trying more for each line would cost too much time.
const MAX_HOSTS: usize = 32;
/// Where the log names no client. This address is reserved for documentation.
const UNKNOWN_CLIENT: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);

/// One installation's routes, and the format of its log.
pub(super) struct Judge<'a> {
    pub(super) format: LogFormat,
    snapshot: &'a Snapshot,
    /// The one for TLS comes first.
    listeners: Vec<&'a Listener>,
    upstreams: HashMap<String, Upstream>,
    /// They refuse here only for want of an object that may well exist.
    half_seen: HashSet<&'a ObjectRef>,
    now: SystemTime,
}

pub(super) enum Judgement {
    Same,
    /// The line does not hold enough.
    Undecided,
    Changed(Box<Change>),
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        compiled: &'a Compiled,
        is_unseen: &dyn Fn(&Diagnosis) -> bool,
    ) -> anyhow::Result<Self> {
        let snapshot = compiled.snapshot.as_ref().context(
            "the ConfigMap cannot be used, so nothing would be served. Run check without --log to see why",
        )?;
        let log = snapshot.settings.access_log.as_ref().context(
            "the ConfigMap turns the access log off, so no log can be this installation's",
        )?;
        let format = LogFormat::of(log);
        ensure_usable(&format)?;
        let own = |tls: bool| {
            let mut all = snapshot.listeners.values();
            all.find(|it| it.owner == ListenerOwner::Controller && it.tls == tls)
        };
        let listeners = Vec::from_iter([true, false].into_iter().filter_map(own));
        let (unseen, faults): (Vec<_>, Vec<_>) =
            compiled.diagnoses().into_iter().partition(|it| is_unseen(it));
        let faulty = HashSet::from_iter(faults.iter().filter_map(|it| it.subject.object()));
        let refusing = |diagnoses: Vec<&'a Diagnosis>| -> HashSet<_> {
            let refusals = diagnoses.into_iter().filter(|it| it.refuses());
            refusals.filter_map(|it| it.subject.object()).collect()
        };
        let half_seen = &refusing(unseen) - &refusing(faults);
        let mut upstreams = HashMap::new();
        for listener in listeners.iter().rev() {
            upstreams.extend(upstreams::by_name(listener, &faulty));
        }
        Ok(Self { format, snapshot, listeners, upstreams, half_seen, now: SystemTime::now() })
    }

    pub(super) fn judge(&self, logged: &Logged) -> Judgement {
        let name = logged.upstream.as_deref();
        if logged.was_handed_on || name.is_some_and(|name| name.starts_with(ERROR_PAGES)) {
            return Judgement::Undecided;
        }
        let upstream = name.and_then(|name| self.upstreams.get(name));
        if logged.is_rewritten && upstream.is_some_and(|it| it.is_rewritten_for) {
            return Judgement::Undecided;
        }
        match (&logged.host, name, upstream) {
            (Some(host), ..) => self.on_host(logged, host, host),
            (None, _, Some(upstream)) => self.on_any_host(logged, upstream),
            (None, None | Some(DEFAULT_BACKEND), None) => Judgement::Undecided,
            (None, Some(name), None) => Judgement::Changed(Box::new(Change::unrouted(name))),
        }
    }

    /// A request is as it was if any host serves it so. A host with a fault may still have been the one.
    fn on_any_host(&self, logged: &Logged, upstream: &Upstream) -> Judgement {
        let mut by_fault = None::<Box<Change>>;
        let mut other = None::<Box<Change>>;
        let mut is_served = false;
        let mut is_undecided = false;
        let mut tried = 0;
        'groups: for group in &upstream.groups {
            for host in group {
                is_undecided |= tried == MAX_HOSTS;
                if tried == MAX_HOSTS || (is_served && !host.has_fault) {
                    break 'groups;
                }
                tried += 1;
                match self.on_host(logged, &host.name, &host.declared) {
                    Judgement::Same => is_served = true,
                    Judgement::Undecided => is_undecided = true,
                    Judgement::Changed(change) if !change.keeps_upstream() => {
                        other.get_or_insert(change);
                        // The rest of the group would send it to the same place.
                        continue 'groups;
                    }
                    Judgement::Changed(change) if host.has_fault => {
                        by_fault.get_or_insert(change);
                    }
                    // A host whose rule still names the upstream is the likeliest.
                    Judgement::Changed(change) => other = Some(change),
                }
            }
        }
        match (by_fault, other) {
            (Some(mut change), _) => {
                change.is_certain = !is_served && !is_undecided;
                Judgement::Changed(change)
            }
            _ if is_served => Judgement::Same,
            (None, Some(change)) if !is_undecided => Judgement::Changed(change),
            (None, _) => Judgement::Undecided,
        }
    }

    /// Where the log has no scheme, either will do.
    fn on_host(&self, logged: &Logged, name: &str, shown: &str) -> Judgement {
        let mut first = None;
        for listener in &self.listeners {
            if logged.is_tls.is_some_and(|is_tls| is_tls != listener.tls) {
                continue;
            }
            match compare(logged, self.replay(logged, name, listener), shown) {
                Judgement::Same => return Judgement::Same,
                other => first.get_or_insert(other),
            };
        }
        first.unwrap_or(Judgement::Undecided)
    }

    fn replay(&self, logged: &Logged, name: &str, listener: &Listener) -> Replayed {
        let mut request = logged.request.clone();
        request.headers.append("Host", name);
        // The log has the client's own address, which no header is to replace.
        if let Some(header) = &self.snapshot.settings.trust.address_header {
            request.headers.remove(header);
        }
        let session = || TlsSession {
            server_name: Some(name.into()),
            version: ProtocolVersion::TLSv1_3,
            cipher: CipherSuite::TLS13_AES_128_GCM_SHA256,
            group: None,
            client: None,
        };
        let connection = Connection {
            peer: SocketAddr::new(logged.client.unwrap_or(UNKNOWN_CLIENT.into()), 49_152),
            local: SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), listener.public_port),
            is_udp: false,
            proxied: None,
            tls: if listener.tls { Some(session()) } else { None },
        };
        let mut replayed = replay(self.snapshot, listener, &connection, request, self.now);
        let object = replayed.origin.as_ref().and_then(|origin| origin.object.as_ref());
        if object.is_some_and(|object| self.half_seen.contains(object)) {
            replayed.end = ReplayEnd::Undecided;
        }
        replayed
    }
}

fn compare(logged: &Logged, Replayed { origin, end }: Replayed, host: &str) -> Judgement {
    let changed = |kind, status, upstream: Option<&str>, origin: Option<&Origin>| {
        let was = logged.upstream.as_deref();
        Judgement::Changed(Box::new(Change::new(kind, host, was, upstream, status, origin)))
    };
    let origin = origin.as_ref();
    let upstream = origin.map(|origin| origin.backend.as_str()).filter(|name| !name.is_empty());
    let has_moved = logged.upstream.as_deref().zip(upstream).is_some_and(|(was, now)| was != now);
    match end {
        ReplayEnd::Pods { .. } | ReplayEnd::Undecided if has_moved => {
            changed(ChangeKind::Elsewhere, None, upstream, origin)
        }
        ReplayEnd::Pods { canary } if logged.canary.is_some() => {
            if canary.as_deref() == logged.canary.as_deref() {
                return Judgement::Same;
            }
            let was = logged.canary.as_deref();
            let change = Change::new(ChangeKind::Elsewhere, host, was, upstream, None, origin);
            Judgement::Changed(Box::new(change))
        }
        // What nginx answered itself, such as a 401 or a 429, turned on what the log lacks.
        ReplayEnd::Pods { .. } => Judgement::Same,
        ReplayEnd::Undecided => Judgement::Undecided,
        ReplayEnd::Answer(status) if logged.status == Some(status) && !has_moved => Judgement::Same,
        ReplayEnd::Answer(StatusCode::FORBIDDEN) if logged.client.is_none() => Judgement::Undecided,
        // A client that has left, or that was turned away, loses nothing by another error.
        ReplayEnd::Answer(status) if !logged.reached_pod && is_error(logged.status) => {
            if is_error(Some(status)) { Judgement::Same } else { Judgement::Undecided }
        }
        ReplayEnd::Answer(status) if has_moved || !is_error(Some(status)) => {
            changed(ChangeKind::Elsewhere, Some(status), upstream, origin)
        }
        ReplayEnd::Answer(status) => changed(ChangeKind::Refused, Some(status), upstream, origin),
    }
}

fn is_error(status: Option<StatusCode>) -> bool {
    status.is_some_and(|status| status.as_u16() >= 400)
}
