//! `stream-snippet`: ports whose connections or datagrams are passed on as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use narthex_model::{AddressList, AddressRule, Backend, Balance, Endpoints, Server, StreamLimits};

use super::access::networks;
use super::{BlockReader, DirectiveError, DirectiveResult, parse, servers};
use crate::nginx_lang::snippets::syntax::Directive;
use crate::nginx_lang::values::OnOff;

const MAX_PORTS: usize = 256;

/// nginx's defaults.
const LIMITS: StreamLimits = StreamLimits {
    connect_timeout: Duration::from_secs(60),
    idle_timeout: Duration::from_secs(600),
    attempts: None,
    deadline: None,
    responses: 0,
};

/// No client can tell whether these are there. What a `map` or a zone is for is judged where it is used.
const WITHOUT_EFFECT: [&str; 13] = [
    "access_log",
    "error_log",
    "geo",
    "limit_conn_zone",
    "log_format",
    "map",
    "preread_buffer_size",
    "proxy_buffer_size",
    "proxy_half_close",
    "proxy_socket_keepalive",
    "resolver",
    "resolver_timeout",
    "tcp_nodelay",
];

#[derive(Default)]
pub(crate) struct StreamSnippet {
    pub(crate) servers: Vec<StreamServer>,
    /// What stands outside its servers, and the groups that it declares.
    pub(crate) outer: StreamScope,
    pub(crate) groups: BTreeMap<String, (Vec<Server>, Balance)>,
}

pub(crate) struct StreamServer {
    pub(crate) ports: BTreeSet<StreamPort>,
    /// What `proxy_pass` has called them.
    pub(crate) name: String,
    pub(crate) servers: Vec<Server>,
    pub(crate) balance: Balance,
    pub(crate) scope: StreamScope,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StreamPort {
    pub(crate) number: u16,
    pub(crate) is_udp: bool,
    pub(crate) expects_proxy_header: bool,
}

#[derive(Clone)]
pub(crate) struct StreamScope {
    pub(crate) clients: Option<AddressList>,
    pub(crate) limits: StreamLimits,
    pub(crate) tries_next: bool,
    pub(crate) sends_proxy_header: bool,
}

impl Default for StreamScope {
    fn default() -> Self {
        Self { clients: None, limits: LIMITS, tries_next: true, sends_proxy_header: false }
    }
}

impl BlockReader<'_> {
    /// An Ingress's snippet stands within the ConfigMap's. A fault keeps closed the ports that it covers.
    pub(crate) fn stream(
        &mut self,
        directives: &[Directive],
        outer: &StreamSnippet,
    ) -> StreamSnippet {
        let (blocks, others): (Vec<_>, Vec<_>) =
            directives.iter().partition(|it| it.name == "server" && it.block.is_some());
        let mut groups = outer.groups.clone();
        let scope = self.stream_scope(&others, &outer.outer, &mut |reader, directive| match (
            directive.name.as_str(),
            &directive.arguments[..],
        ) {
            ("upstream", [name]) => {
                if let Backend { endpoints: Endpoints::Servers(all), balance, .. } =
                    servers::group(directive, reader)?
                {
                    groups.insert(name.to_ascii_lowercase(), (all, balance));
                }
                Ok(())
            }
            _ => Err(unknown()),
        });
        let Some(scope) = scope else { return StreamSnippet::default() };
        let mut snippet = StreamSnippet { servers: Vec::new(), outer: scope, groups };
        let mut ports = 0;
        self.depth += 1;
        for block in blocks {
            let Some(server) = self.stream_server(block, &snippet) else { continue };
            ports += server.ports.len();
            if ports > MAX_PORTS {
                self.report(block, format!("a snippet may open only {MAX_PORTS} ports").into());
                break;
            }
            snippet.servers.push(server);
        }
        snippet
    }

    fn stream_server(
        &mut self,
        block: &Directive,
        snippet: &StreamSnippet,
    ) -> Option<StreamServer> {
        let mut ports = BTreeSet::new();
        let mut target = None;
        let directives = Vec::from_iter(block.block.iter().flatten());
        let scope = self.stream_scope(&directives, &snippet.outer, &mut |reader, directive| {
            match (directive.name.as_str(), &directive.arguments[..]) {
                ("listen", [address, flags @ ..]) => {
                    _ = ports.insert(reader.stream_port(address, flags)?)
                }
                ("proxy_pass", [name]) => {
                    target = Some((name.clone(), reader.stream_target(name, snippet)?))
                }
                _ => return Err(unknown()),
            }
            Ok(())
        })?;
        let Some((name, (servers, balance))) = target.filter(|_| !ports.is_empty()) else {
            self.report(block, "it needs a listen and a proxy_pass".into());
            return None;
        };
        Some(StreamServer { ports, name, servers, balance, scope })
    }

    /// Reads the settings of one level, and gives all else to `other`. `None` after a fault.
    fn stream_scope(
        &mut self,
        directives: &[&Directive],
        outer: &StreamScope,
        other: &mut dyn FnMut(&mut Self, &Directive) -> DirectiveResult,
    ) -> Option<StreamScope> {
        let mut scope = outer.clone();
        let mut rules = Vec::new();
        let mut refuses = false;
        for directive in directives {
            let outcome = match scope.read(directive, &mut rules) {
                Ok(false) => other(self, directive),
                known => known.map(drop),
            };
            if let Err(problem) = outcome {
                refuses |= self.report(directive, problem);
            }
        }
        if !rules.is_empty() {
            scope.clients = Some(AddressList { rules, by: self.written.clone().into() });
        }
        if refuses { None } else { Some(scope) }
    }

    fn stream_port(&self, address: &str, flags: &[String]) -> DirectiveResult<StreamPort> {
        let mut any_address = ["*:", "0.0.0.0:", "[::]:"].into_iter();
        let number = any_address.find_map(|any| address.strip_prefix(any)).unwrap_or(address);
        let number = number.parse().ok().filter(|&number: &u16| number > 0);
        let number = number.ok_or("it takes one port, on all of narthex's addresses")?;
        let mut port = StreamPort { number, is_udp: false, expects_proxy_header: false };
        for flag in flags {
            match flag.split('=').next().unwrap_or_default() {
                "udp" => port.is_udp = true,
                "proxy_protocol" => port.expects_proxy_header = true,
                "backlog" | "bind" | "ipv6only" | "rcvbuf" | "reuseport" | "sndbuf"
                | "so_keepalive" => {}
                _ => return Err(format!("narthex has no {flag:.80} for such a port").into()),
            }
        }
        let options = self.options;
        let is_own = [options.http_port, options.https_port].contains(&number)
            || options.admin_ports.contains(&number);
        if is_own && !port.is_udp {
            return Err(format!("narthex itself uses port {number}").into());
        }
        Ok(port)
    }

    fn stream_target(
        &self,
        name: &str,
        snippet: &StreamSnippet,
    ) -> DirectiveResult<(Vec<Server>, Balance)> {
        match snippet.groups.get(&name.to_ascii_lowercase()) {
            Some(group) => Ok(group.clone()),
            None if !name.contains(':') => Err("it names neither an upstream nor a port".into()),
            None => Ok((vec![servers::server(name, self.options)?], Balance::RoundRobin)),
        }
    }
}

impl StreamScope {
    /// Returns whether the directive is a setting.
    fn read(
        &mut self,
        directive: &Directive,
        rules: &mut Vec<AddressRule>,
    ) -> DirectiveResult<bool> {
        let limits = &mut self.limits;
        match (directive.name.as_str(), &directive.arguments[..]) {
            ("allow", [range]) => {
                rules.extend(networks(range)?.into_iter().map(AddressRule::Allow))
            }
            ("deny", [range]) => rules.extend(networks(range)?.into_iter().map(AddressRule::Deny)),
            ("proxy_connect_timeout", [time]) => limits.connect_timeout = parse(time)?,
            ("proxy_timeout", [time]) => limits.idle_timeout = parse(time)?,
            ("proxy_responses", [count]) => limits.responses = parse(count)?,
            ("proxy_next_upstream", [value]) => OnOff(self.tries_next) = parse(value)?,
            ("proxy_next_upstream_tries", [count]) => {
                limits.attempts = Some(parse(count)?).filter(|&count| count > 0);
            }
            ("proxy_next_upstream_timeout", [time]) => {
                limits.deadline = Some(parse::<Duration>(time)?).filter(|time| !time.is_zero());
            }
            ("proxy_protocol", [value]) => OnOff(self.sends_proxy_header) = parse(value)?,
            // With no semicolon after it, such a directive would take a guard for its arguments.
            (_, words) if words.iter().any(|word| word == "deny") => return Ok(false),
            (name, _) => return Ok(WITHOUT_EFFECT.contains(&name)),
        }
        Ok(true)
    }
}

fn unknown() -> DirectiveError {
    "narthex does not know it in this form and place".into()
}
