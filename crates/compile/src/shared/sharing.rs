//! The other replicas, and the store, with which a replica shares its counts.

use std::collections::BTreeMap;

use narthex_model::{FieldPath, ObjectName, Peer, Peers, Reason, Sharing, Store};

use super::{Context, Referrer};
use crate::report::{Finding, Report, create_or_choose};

/// The entry of the peers' Secret.
pub const PEER_KEY: &str = "key";
const MIN_KEY_SIZE: usize = 16;
/// Each tells all others, so the traffic grows with the square of their number.
const MAX_PEERS: usize = 128;
const ALONE: &str = "each replica counts alone";

pub(crate) fn sharing(context: &Context, report: &mut Report) -> Sharing {
    Sharing { peers: peers(context, report), store: store(context, report) }
}

/// At least one. It is one without `--peer-service`.
pub(crate) fn ready_replicas(context: &Context) -> usize {
    let all = context.options.peer_service.iter().flat_map(|service| members(service, context));
    all.flatten().filter(|peer| peer.is_ready).count().max(1)
}

fn peers(context: &Context, report: &mut Report) -> Option<Peers> {
    let options = context.options;
    let (service, secret) = options.peer_service.as_ref().zip(options.peer_secret.as_ref())?;
    let mut complain = |flag, finding: Finding| {
        // An upgrade is checked before it has made the two.
        if !options.is_dry_run {
            report.add(FieldPath::label(flag), finding.so(ALONE));
        }
    };
    let all = members(service, context).map_err(|it| complain("--peer-service", it)).ok()?;
    let found = context.secret(Referrer::Operator, secret);
    // The first replica fills an empty one, and says so if it cannot.
    let key = found.map_err(|it| complain("--peer-secret", it)).ok()?.data.get(PEER_KEY)?;
    if key.len() < MIN_KEY_SIZE {
        let problem = format!("the key in Secret {secret} has fewer than {MIN_KEY_SIZE} bytes");
        let fix = "Remove the key, and narthex makes one";
        complain("--peer-secret", Finding::new(Reason::InvalidSecret, problem, fix));
        return None;
    }
    let address = options.listen_address;
    Some(Peers { address, port: options.peer_port, key: key.as_slice().into(), all })
}

fn members(
    service: &ObjectName,
    Context { store, reads, .. }: &Context,
) -> Result<Vec<Peer>, Finding> {
    if store.services.get(service, reads).is_none() {
        let names = store.services.names_in(service.namespace(), reads);
        let fix = create_or_choose(service.name(), names);
        return Err(Finding::new(
            Reason::ServiceNotFound,
            format!("there is no Service {service}"),
            fix,
        ));
    }
    let mut ready = BTreeMap::new();
    for endpoint in store.slices_of(service, reads).iter().flat_map(|slice| &slice.endpoints) {
        *ready.entry(endpoint.address).or_default() |= endpoint.is_ready;
    }
    // A pod that has an address of each family is there twice.
    if ready.keys().any(|address| address.is_ipv4()) {
        ready.retain(|address, _| address.is_ipv4());
    }
    if ready.len() > MAX_PEERS {
        let problem = format!("Service {service} has more than {MAX_PEERS} pods");
        return Err(Finding::new(Reason::LimitsNotShared, problem, "Use --redis-url instead"));
    }
    Ok(ready.into_iter().map(|(address, is_ready)| Peer { address, is_ready }).collect())
}

fn store(context: &Context, report: &mut Report) -> Option<Store> {
    let url = context.options.redis_url.clone()?;
    let Some(name) = &context.options.redis_secret else {
        return Some(Store { url, password: None });
    };
    let password = context.secret(Referrer::Operator, name).and_then(|secret| {
        let text = secret.data.get("password").and_then(|bytes| str::from_utf8(bytes).ok());
        text.ok_or_else(|| {
            let problem = format!("Secret {name} has no key password");
            Finding::new(Reason::InvalidSecret, problem, "Put the server's password there")
        })
    });
    match password {
        Ok(text) => Some(Store { url, password: Some(text.trim_end_matches(['\r', '\n']).into()) }),
        Err(finding) => {
            report.add(FieldPath::label("--redis-secret"), finding.so("the server is not used"));
            None
        }
    }
}
