//! The hosts that an `upstream` block names, and how it balances them.

use narthex_model::{Backend, BackendId, Balance, Endpoints, Pass, Server, Variable};

use super::{BlockReader, DirectiveError, DirectiveResult, parse};
use crate::Options;
use crate::nginx_lang::snippets::syntax::Directive;
use crate::nginx_lang::variables;

const MAX_SERVERS: usize = 64;
const MAX_WEIGHT: u32 = 100;

/// They tune how connections are kept and how nginx's workers share their counts.
const WITHOUT_EFFECT: [&str; 7] = [
    "keepalive",
    "keepalive_requests",
    "keepalive_time",
    "keepalive_timeout",
    "resolver",
    "resolver_timeout",
    "zone",
];

pub(super) fn group(block: &Directive, reader: &mut BlockReader) -> DirectiveResult<Backend> {
    let mut servers = Vec::new();
    let mut balance = Balance::RoundRobin;
    for directive @ Directive { name, arguments, .. } in block.block.iter().flatten() {
        let hash = |key| Balance::Hash { key, subset: None };
        match (name.as_str(), &arguments[..]) {
            ("server", [address, parameters @ ..]) => {
                servers.extend(weighted(server(address, reader.options)?, parameters)?);
            }
            ("hash", [key, ..]) => balance = hash(variables::parse(key, reader.names)?),
            ("ip_hash", []) => balance = hash(Variable::ClientAddress.into()),
            ("random", _) => balance = Balance::Random,
            ("least_conn", []) => {
                reader.report(directive, DirectiveError::harmless("these servers take turns"));
            }
            (name, _) if WITHOUT_EFFECT.contains(&name) => {}
            _ => return Err(format!("narthex does not know its {name:.80}").into()),
        }
    }
    if servers.iter().all(|server| server.is_backup) || servers.len() > MAX_SERVERS {
        return Err(format!("it needs 1 to {MAX_SERVERS} servers that are up").into());
    }
    // Each request lists a server as often as it weighs, so only the ratios are kept.
    let heaviest = servers.iter().map(|server| server.weight).max().unwrap_or(1);
    let most = if matches!(balance, Balance::Hash { .. }) { 1 } else { MAX_WEIGHT };
    if heaviest > most {
        for server in &mut servers {
            let share = (u64::from(server.weight) * u64::from(most)).div_ceil(heaviest.into());
            server.weight = share as u32;
        }
    }
    let id = BackendId::new(format!("upstream {}", block.arguments.join(" ")));
    Ok(Backend::new(id, Endpoints::Servers(servers), balance))
}

/// `HOST` or `HOST:PORT`.
pub(super) fn server(address: &str, options: &Options) -> DirectiveResult<Server> {
    let parsed = Pass::parse_url(format!("http://{address}").as_bytes(), false);
    let Some((url, false)) = parsed.filter(|_| !address.contains('$')) else {
        return Err(format!("{address:.80?} is not a host and a port, without variables").into());
    };
    if let Some(why) = options.off_limits().forbids_host(&url.host) {
        return Err(format!("it leads to {:.80}, but {why}", url.host).into());
    }
    Ok(Server { host: url.host, port: url.port, weight: 1, is_backup: false })
}

/// `None` for a server that is down.
fn weighted(mut server: Server, parameters: &[String]) -> DirectiveResult<Option<Server>> {
    for parameter in parameters {
        match parameter.split_once('=').unwrap_or((parameter, "")) {
            ("down", "") => return Ok(None),
            ("backup", "") => server.is_backup = true,
            ("weight", weight) => server.weight = parse::<u32>(weight)?.max(1),
            // Each request goes on to the next server after a failure, and names are always resolved.
            ("fail_timeout" | "max_conns" | "max_fails" | "resolve", _) => {}
            _ => return Err(format!("a server has no parameter {parameter:.80}").into()),
        }
    }
    Ok(Some(server))
}
