//! The ports that this dialect opens, and its say in those that it shares with ingress-nginx's.

use std::collections::BTreeMap;
use std::sync::Arc;

use narthex_model::{
    Bind, Host, Hosts, Listener, ListenerOwner, ObjectKind, ObjectName, Reason, Subject, field,
};

use super::claims::Site;
use super::listeners::WebPort;
use super::server::default_server;
use super::settings::Settings;
use super::site::HostOnPorts;
use crate::Options;
use crate::dialects::{Output, Publication};
use crate::nginx_lang::values::LogLevel;
use crate::report::Finding;
use crate::shared::{PortOwners, Ports};

/// All but narthex's own two.
#[derive(Default)]
pub(super) struct ExtraPorts {
    /// By the socket, and whether it is for TLS.
    for_hosts: BTreeMap<(Bind, bool), HostsPort>,
    of_host: BTreeMap<Arc<str>, Vec<(Bind, bool)>>,
    for_streams: BTreeMap<Site, Vec<(Bind, Listener, PortOwners)>>,
}

#[derive(Default)]
struct HostsPort {
    hosts: Hosts,
    owners: BTreeMap<Arc<str>, PortOwners>,
}

impl ExtraPorts {
    pub(super) fn set_host(&mut self, name: &Arc<str>, host: Option<&HostOnPorts>) {
        for key in self.of_host.remove(name).unwrap_or_default() {
            let Some(port) = self.for_hosts.get_mut(&key) else { continue };
            port.hosts.set(name, None);
            port.owners.remove(name);
            if port.owners.is_empty() {
                self.for_hosts.remove(&key);
            }
        }
        let Some((host, ports)) = host else { return };
        for (WebPort { bind, is_tls, .. }, owners) in ports.iter().filter(|(port, _)| !port.is_own)
        {
            let port = self.for_hosts.entry((*bind, *is_tls)).or_default();
            port.hosts.set(name, Some(host.clone()));
            port.owners.insert(name.clone(), owners.clone());
            self.of_host.entry(name.clone()).or_default().push((*bind, *is_tls));
        }
    }

    pub(super) fn set_streams(
        &mut self,
        site: &Site,
        listeners: Vec<(Bind, Listener, PortOwners)>,
    ) {
        if listeners.is_empty() {
            self.for_streams.remove(site);
        } else {
            self.for_streams.insert(site.clone(), listeners);
        }
    }

    /// The operator's listeners come first, so that no annotation can take their ports.
    pub(super) fn listen(&self, settings: &Settings, options: &Options, ports: &mut Ports) {
        for stream in &settings.streams {
            let bind =
                Bind { address: options.listen_address, port: stream.port, is_udp: stream.is_udp };
            ports.listen(bind, stream.listener.clone(), stream.owners.clone());
        }
        for (bind, listener, owners) in self.for_streams.values().flatten() {
            ports.listen(*bind, listener.clone(), owners.clone());
        }
        for (&(bind, tls), HostsPort { hosts, owners }) in &self.for_hosts {
            let listener = Listener {
                owner: ListenerOwner::ExtraPort,
                expects_proxy_header: settings.config.proxy_protocol,
                tls,
                public_port: bind.port,
                hosts: hosts.clone(),
                settings: Some(settings.proxy.clone()),
                ..Listener::default()
            };
            if let Some(first) = owners.values().next() {
                ports.listen(bind, listener, first.clone());
            }
        }
    }
}

/// Puts its hosts on narthex's own ports. A port, and the process, can have only one of some things.
/// There ingress-nginx's ConfigMap decides if it speaks of them, and otherwise this one.
pub(super) fn share_own_ports(
    settings: &Settings,
    options: &Options,
    output: &Output,
    publication: &mut Publication,
) {
    let of_nginx = output.route_defaults.as_ref().map(|it| &it.values.config);
    let is_given = |key| of_nginx.is_some_and(|config| config.given.contains(&key));
    let config = &settings.config;

    let mut hosts = output.hosts.clone();
    if is_alone(options, output) {
        let gateway = ObjectKind::GATEWAY.named(ObjectName::new("", ""));
        let has_gateways =
            output.statuses.get_next(&gateway).is_some_and(|(it, _)| it.kind == gateway.kind);
        // The routes of a Gateway on these ports have the default server for their host.
        let own = if has_gateways { None } else { Some(settings.proxy.clone()) };
        hosts.set("", Some(Arc::new(Host { settings: own, ..default_server(settings, options) })));
    }
    let ports = &mut publication.ports;
    if !ports.listeners.values().any(|listener| listener.owner == ListenerOwner::Controller) {
        ports.listen_on_own(options.listen_address, false, &hosts, options);
    }
    for listener in ports.listeners.values_mut().filter(|it| it.owner == ListenerOwner::Controller)
    {
        listener.hosts = hosts.clone();
        if config.proxy_protocol && !is_given("use-proxy-protocol") {
            listener.expects_proxy_header = true;
            listener.offers_http3 = false;
        }
    }
    let disagrees = of_nginx.is_some_and(|it| it.use_proxy_protocol != config.proxy_protocol);
    if is_given("use-proxy-protocol") && config.given.contains(&"proxy-protocol") && disagrees {
        let problem = "use-proxy-protocol of ingress-nginx's ConfigMap says otherwise for the same ports, so this has no effect there";
        let subject =
            options.nginx_configmaps.clone().map_or(Subject::Controller, Subject::config_map);
        let field = field!(data["proxy-protocol"]);
        ports.conflicts.push(
            Finding::new(Reason::InvalidSetting, problem, "Give both the same value")
                .about(&subject, field),
        );
    }

    let process =
        Arc::make_mut(publication.default_settings.get_or_insert_with(|| settings.proxy.clone()));
    if let Some(workers) = config.worker_processes.filter(|_| !is_given("worker-processes")) {
        process.workers = workers.0;
    }
    if let Some(time) =
        config.worker_shutdown_timeout.filter(|_| !is_given("worker-shutdown-timeout"))
    {
        process.drain_timeout = time;
    }
    if let Some(level) = config.error_log_level.filter(|_| !is_given("error-log-level")) {
        process.logs_failures = level == LogLevel::ShowsFailures;
    }
    if process.collector.is_none() {
        process.collector.clone_from(&settings.proxy.collector);
    }
    publication.can_serve = true;
}

/// Whether nothing asks for ingress-nginx's dialect, and so for its answer to unknown names.
fn is_alone(options: &Options, output: &Output) -> bool {
    let has_catch_all =
        output.hosts.find("").rules.iter().any(|rule| rule.route.origin.object.is_some());
    let has_settings = output.route_defaults.as_ref().is_some_and(|it| it.values.says_anything());
    output.has_only_taken_hosts()
        && !has_catch_all
        && !has_settings
        && options.default_backend_service.is_none()
}
