//! Who the client is, and whether it gets in.

use ipnet::IpNet;
use narthex_model::{
    AddressList, AddressRule, Assignment, AttemptField, Condition, Provenance, Variable,
};

use super::Place::{self, *};
use super::passes::local_call;
use super::{Call, Declaration, DirectiveResult, LEVELS, MANY, replacing};
use crate::nginx_lang::snippets::names::slot;
use crate::nginx_lang::values::{HeaderName, OnOff, Satisfy};

const GUARDED: &[Place] = &[Http, Server, Location, LimitExcept, Auth];

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("allow", GUARDED, 1..=1, |call| addresses(call, AddressRule::Allow)),
    Declaration("deny", GUARDED, 1..=1, |call| addresses(call, AddressRule::Deny)),
    Declaration("limit_except", &[Location], 1..=MANY, limit_except),
    Declaration("satisfy", LEVELS, 1..=1, |call| {
        let how: Satisfy = call.value()?;
        call.block.scope.any_guard_suffices = Some(how == Satisfy::Any);
        Ok(())
    }),
    Declaration("auth_basic", GUARDED, 1..=1, |call| {
        if call.argument(0) != "off" {
            return Err(
                "a snippet cannot read a password file; use auth-type and auth-secret".into()
            );
        }
        call.block.scope.asks_for_password = Some(false);
        Ok(())
    }),
    Declaration("auth_request", LEVELS, 1..=1, |call| {
        let is_on = call.argument(0) != "off";
        if is_on && call.place == Auth {
            return Err("the request to an auth server meets no guard".into());
        } else if is_on {
            call.block.scope.auth_location = Some(local_call(call)?);
        }
        call.block.scope.asks_auth_server = Some(is_on);
        Ok(())
    }),
    Declaration("auth_request_set", LEVELS, 2..=2, auth_request_set),
    Declaration("set_real_ip_from", LEVELS, 1..=1, |call| {
        let networks = networks(call.argument(0))?;
        call.block.scope.trusted_proxies.extend(networks);
        Ok(())
    }),
    Declaration("real_ip_header", LEVELS, 1..=1, |call| {
        let HeaderName(name) = call.value()?;
        call.block.scope.address_header = Some(Some(name).filter(|name| name != "proxy_protocol"));
        Ok(())
    }),
    Declaration("real_ip_recursive", LEVELS, 1..=1, |call| {
        let OnOff(on) = call.value()?;
        call.block.scope.is_address_recursive = Some(on);
        Ok(())
    }),
];

pub(super) fn networks(text: &str) -> DirectiveResult<Vec<IpNet>> {
    let network = || text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
    Ok(match text {
        "all" => vec![IpNet::V4(Default::default()), IpNet::V6(Default::default())],
        "unix:" => Vec::new(),
        _ => vec![network().map_err(|_| format!("{text:.80?} is no address or CIDR range"))?],
    })
}

fn addresses(call: &mut Call, rule: fn(IpNet) -> AddressRule) -> DirectiveResult {
    let networks = networks(call.argument(0))?;
    let rules = networks.into_iter().map(rule);
    // A block can have thousands of these, so they share one list, which names no line.
    match call.block.scope.addresses.last_mut() {
        Some(list) => list.rules.extend(rules),
        None => {
            let by = Provenance::from(call.reader.written.clone());
            call.block.scope.addresses.push(AddressList { rules: rules.collect(), by });
        }
    }
    Ok(())
}

fn limit_except(call: &mut Call) -> DirectiveResult {
    if call.block.exception.is_some() {
        return Err("this location has one already".into());
    }
    let mut methods: Vec<_> =
        call.arguments().iter().map(|method| method.to_ascii_uppercase()).collect();
    if methods.iter().any(|method| method == "GET") {
        methods.push("HEAD".to_owned());
    }
    let is_listed = methods.iter().map(|method| Condition::equals(Variable::Method, method));
    let inner = call.inner_block(LimitExcept);
    call.block.refuses |= inner.refuses;
    call.block.exception =
        Some((!Condition::Any(is_listed.collect()), Box::new(inner.scope), call.by()));
    Ok(())
}

/// Here, what is otherwise said of the pod's response is said of the auth server's.
fn auth_request_set(call: &mut Call) -> DirectiveResult {
    let value = replacing(&call.template(call.argument(1))?, |variable| match variable {
        Variable::PodHeader(name) | Variable::ResponseHeader(name) => {
            Some(Variable::AuthHeader(name.clone()))
        }
        Variable::PodCookie(name) => Some(Variable::AuthCookie(name.clone())),
        Variable::Status | Variable::Attempts(AttemptField::Status) => Some(Variable::AuthStatus),
        _ => None,
    });
    call.block.scope.auth_values.push(Assignment { slot: slot(call.argument(0))?, value });
    Ok(())
}
