//! The ports that a host is on, and the listeners that a GlobalConfiguration declares.

use std::net::IpAddr;

use narthex_model::{Bind, Condition, FieldPath, Reason, Variable};

use super::builder::Builder;
use crate::Options;
use crate::objects::f5::GlobalListener;
use crate::report::{Finding, create_or_choose};

#[derive(Clone, PartialEq)]
pub(super) struct WebPort {
    pub(super) bind: Bind,
    pub(super) is_tls: bool,
    /// It is `--http-port` or `--https-port`.
    pub(super) is_own: bool,
    /// What has asked for it.
    pub(super) field: FieldPath,
}

impl WebPort {
    pub(super) fn new(port: u16, is_tls: bool, field: &FieldPath, options: &Options) -> Self {
        let [usual, own] = if is_tls { [443, options.https_port] } else { [80, options.http_port] };
        let is_own = port == usual || port == own;
        let bind = Bind {
            address: options.listen_address,
            port: if is_own { own } else { port },
            is_udp: false,
        };
        Self { bind, is_tls, is_own, field: field.clone() }
    }

    /// The port that clients dial.
    pub(super) fn public(&self) -> u16 {
        match (self.is_own, self.is_tls) {
            (true, true) => 443,
            (true, false) => 80,
            (false, _) => self.bind.port,
        }
    }
}

/// Both of narthex's own ports have all hosts. This holds on one that the host has not asked for.
pub(super) fn is_elsewhere(ports: &[WebPort], options: &Options) -> Option<Condition> {
    let lacks = |is_tls| !ports.iter().any(|port| port.is_own && port.is_tls == is_tls);
    let on_port = |port: u16| Condition::equals(Variable::LocalPort, &port.to_string());
    match (lacks(false), lacks(true)) {
        (false, false) => None,
        (false, true) if ports.iter().all(|port| !port.is_tls) => Some(Condition::Tls),
        (false, true) => Some(on_port(options.https_port)),
        (true, false) => Some(on_port(options.http_port)),
        (true, true) => {
            Some(Condition::Any(vec![on_port(options.http_port), on_port(options.https_port)]))
        }
    }
}

impl Builder<'_> {
    /// The sockets of a listener. There are none if it is not declared as it is asked for.
    pub(super) fn listener(
        &mut self,
        name: &str,
        protocol: &str,
        is_tls: bool,
        field: &FieldPath,
    ) -> Vec<Bind> {
        match self.declared(name, protocol, is_tls) {
            Ok(binds) => binds,
            Err(finding) => {
                self.warn(field, finding.so("nothing is served there"));
                Vec::new()
            }
        }
    }

    fn declared(&self, name: &str, protocol: &str, is_tls: bool) -> Result<Vec<Bind>, Finding> {
        let listener = self.find_listener(name)?;
        let invalid = |problem: String| {
            Finding::new(Reason::InvalidRoute, problem, "Mend the listener, or name another")
        };
        if listener.protocol != protocol || (protocol == "HTTP" && listener.ssl != is_tls) {
            let ssl = if listener.ssl { " with ssl" } else { "" };
            return Err(invalid(format!("the listener {name} is for {}{ssl}", listener.protocol)));
        }
        let port = u16::try_from(listener.port).ok().filter(|port| *port > 0);
        let port = port.ok_or_else(|| invalid(format!("the listener {name} has no valid port")))?;
        let given = [&listener.ipv4, &listener.ipv6].into_iter().filter(|text| !text.is_empty());
        let addresses =
            given.map(|text| text.parse::<IpAddr>().map(Some)).collect::<Result<Vec<_>, _>>();
        let mut addresses = addresses.map_err(|_| {
            invalid(format!("the listener {name} has an address that is not valid"))
        })?;
        if addresses.is_empty() {
            addresses.push(self.context.options.listen_address);
        }
        Ok(addresses
            .into_iter()
            .map(|address| Bind { address, port, is_udp: protocol == "UDP" })
            .collect())
    }

    fn find_listener(&self, name: &str) -> Result<&GlobalListener, Finding> {
        let options = self.context.options;
        let table = &self.context.store.global_configurations;
        let found = match &options.global_configuration {
            Some(named) => table.get(named, self.context.reads),
            // Files have no flag to say which it is.
            None if options.assume_class => {
                table.all(self.context.reads).next().map(|(_, first)| first)
            }
            None => None,
        };
        let Some(found) = found else {
            let fix = "Create one, and start narthex with --global-configuration";
            return Err(Finding::new(
                Reason::RouteNotAttached,
                "narthex has no GlobalConfiguration",
                fix,
            ));
        };
        let all = &found.spec.listeners;
        all.iter().find(|listener| listener.name == name).ok_or_else(|| {
            let fix = create_or_choose(name, all.iter().map(|listener| &*listener.name));
            Finding::new(
                Reason::RouteNotAttached,
                format!("the GlobalConfiguration has no listener {name:?}"),
                fix,
            )
        })
    }
}
