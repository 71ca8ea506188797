//! The registry of ports: every listener, and the objects that it is opened for.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;

use narthex_model::{
    Bind, Diagnosis, FieldPath, Hosts, Listener, Reason, Subject, UnavailablePort,
};

use crate::options::Options;
use crate::report::Finding;

/// The objects that ask for a port, and where in them. An ALB's has all the members of its group.
#[derive(Clone)]
pub(crate) struct PortOwners {
    pub(crate) subjects: Arc<[Subject]>,
    pub(crate) field: FieldPath,
}

pub(crate) struct Ports {
    /// The numbers that are in use on any address, or that are kept for a listener to come.
    pub(crate) taken: BTreeSet<u16>,
    pub(crate) listeners: BTreeMap<Bind, Listener>,
    pub(crate) owners: BTreeMap<Bind, PortOwners>,
    /// The diagnoses of those that asked for a port that another had.
    pub(crate) conflicts: Vec<Diagnosis>,
}

impl Ports {
    /// The ports that flags name are taken from the start.
    pub(crate) fn new(options: &Options) -> Self {
        let own = [options.http_port, options.https_port];
        let of_peers = options.peer_service.as_ref().map(|_| options.peer_port);
        Self {
            taken: own
                .into_iter()
                .chain(of_peers)
                .chain(options.admin_ports.iter().copied())
                .collect(),
            listeners: BTreeMap::new(),
            owners: BTreeMap::new(),
            conflicts: Vec::new(),
        }
    }

    /// Keeps later dialects from choosing this number.
    pub(crate) fn reserve(&mut self, port: u16) {
        self.taken.insert(port);
    }

    /// The first to ask for a socket gets it.
    pub(crate) fn listen(&mut self, bind: Bind, listener: Listener, owners: PortOwners) {
        if let Some(holders) = self.owners.get(&bind) {
            let finding = holders.conflict(bind).so("this is not served there");
            self.conflicts.extend(owners.diagnoses(finding));
            return;
        }
        self.reserve(bind.port);
        self.listeners.insert(bind, listener);
        self.owners.insert(bind, owners);
    }

    /// Asks for narthex's own ports for HTTP and HTTPS, on one address or on all.
    pub(crate) fn listen_on_own(
        &mut self,
        address: Option<IpAddr>,
        expects_proxy_header: bool,
        hosts: &Hosts,
        options: &Options,
    ) {
        for (flag, port, public_port, tls) in [
            ("--http-port", options.http_port, options.http_port, false),
            ("--https-port", options.https_port, 443, true),
        ] {
            let listener = Listener {
                expects_proxy_header,
                tls,
                // QUIC has no place for a header of the PROXY protocol.
                offers_http3: tls && options.enable_http3 && !expects_proxy_header,
                public_port,
                hosts: hosts.clone(),
                ..Listener::default()
            };
            let owners = PortOwners::one(Subject::Controller, FieldPath::label(flag));
            self.listen(Bind { address, port, is_udp: false }, listener, owners);
        }
    }

    /// Gives listeners the UDP ports that they want for HTTP/3. They come last, as that can be done without.
    pub(crate) fn claim_for_http3(&mut self) {
        for (bind, listener) in self.listeners.iter_mut().filter(|(_, it)| it.offers_http3) {
            let Some(owners) = self.owners.get(bind).cloned() else { continue };
            let bind = bind.over_udp();
            if let Some(holders) = self.owners.get(&bind) {
                listener.offers_http3 = false;
                self.conflicts.extend(
                    owners.diagnoses(holders.conflict(bind).so("HTTP/3 is not served there")),
                );
            } else {
                self.owners.insert(bind, owners);
            }
        }
    }
}

impl PortOwners {
    pub(crate) fn one(subject: Subject, field: FieldPath) -> Self {
        Self { subjects: Arc::new([subject]), field }
    }

    /// Tells each owner that the proxy cannot open its port.
    pub(crate) fn diagnose(
        &self,
        UnavailablePort { bind, error }: &UnavailablePort,
    ) -> Vec<Diagnosis> {
        let (why, fix) = match error {
            ErrorKind::AddrInUse => (
                "another socket holds it".into(),
                "Stop what listens there, or choose another port",
            ),
            ErrorKind::PermissionDenied => (
                "narthex is not allowed to".into(),
                "Give narthex the capability NET_BIND_SERVICE, or choose a port from 1024 on",
            ),
            ErrorKind::AddrNotAvailable => {
                ("no interface has that address".into(), "Name an address that narthex's pod has")
            }
            other => {
                (format!("the kernel says \"{other}\""), "Look for the cause in narthex's log")
            }
        };
        let problem = format!("{bind} cannot be opened because {why}, so nothing is served there");
        self.diagnoses(Finding::new(Reason::PortUnavailable, problem, fix))
    }

    /// What another is told that asks for their port.
    fn conflict(&self, bind: Bind) -> Finding {
        let holder = self.subjects.first().unwrap_or(&Subject::Controller);
        let problem = format!("{bind} is already that of {holder}, at {}", self.field);
        Finding::new(Reason::PortUnavailable, problem, "Give one of the two another port")
    }

    pub(crate) fn diagnoses(&self, finding: Finding) -> Vec<Diagnosis> {
        self.subjects.iter().map(|subject| finding.clone().about(subject, &self.field)).collect()
    }
}
