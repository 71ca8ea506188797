//! Finds the rule for a request, among those of its host and of its domain.

use std::sync::Arc;

use crate::{Domain, Exchange, Host, HostnameRank, PatternError, Route, Rule, Rules};

pub(super) enum Match<'a> {
    None,
    OfHost(&'a Route),
    OfDomain(&'a Route),
    /// The handshake was another domain's.
    Misdirected,
    /// Its domain demands a valid client certificate, and it has none.
    Uncertified,
    /// The route that would take it is on a listener that cannot be served.
    Withheld,
}

pub(super) fn find<'a>(host: &'a Host, exchange: &Exchange<'a>) -> Result<Match<'a>, PatternError> {
    let of_host = first_match(&host.rules, exchange)?;
    if exchange.scope.has_domains
        && let Some(domain) = exchange.world.domain(&exchange.host_name)
    {
        return find_with_domain(host, of_host, &domain, exchange);
    }
    exchange.note(|trail| trail.matched(host.rules.iter(), of_host, exchange));
    Ok(of_host.map_or(Match::None, |rule| Match::OfHost(&rule.route)))
}

fn find_with_domain<'a>(
    host: &'a Host,
    of_host: Option<&'a Rule>,
    domain: &Arc<Domain>,
    exchange: &Exchange<'a>,
) -> Result<Match<'a>, PatternError> {
    let name = &exchange.host_name;
    let wins = |hostname, rule: &Rule| {
        of_host.is_none_or(|other| {
            rule.route.rank.beats(hostname, other.route.rank, HostnameRank::of(&host.name))
        })
    };
    for (hostname, rules) in domain.withheld_for(name) {
        if first_match(rules, exchange)?.is_some_and(|rule| wins(hostname, rule)) {
            return Ok(Match::Withheld);
        }
    }
    let of_domain = domain.find_rule(name, |rules| first_match(rules, exchange))?;
    let winner = of_domain.filter(|&(hostname, rule)| wins(hostname, rule)).map(|(_, rule)| rule);
    exchange.note(|trail| {
        let rules = domain.rules_for(name).flat_map(|(_, rules)| rules.iter());
        trail.matched(host.rules.iter().chain(rules), winner.or(of_host), exchange);
    });
    Ok(match (winner, of_host) {
        (None, Some(rule)) => Match::OfHost(&rule.route),
        _ if is_misdirected(domain, exchange) => Match::Misdirected,
        _ if !is_certified(domain, exchange) => Match::Uncertified,
        (Some(rule), _) => Match::OfDomain(exchange.scope.hold_route(rule.route.clone())),
        (None, None) => Match::None,
    })
}

fn first_match<'a>(
    rules: &'a Rules,
    exchange: &Exchange,
) -> Result<Option<&'a Rule>, PatternError> {
    rules.find(&exchange.uri.path, |condition| condition.holds(exchange))
}

fn is_misdirected(domain: &Domain, exchange: &Exchange) -> bool {
    let Some(tls) = &exchange.connection.tls else { return false };
    let dialled = tls.server_name.as_deref().unwrap_or_default();
    dialled != exchange.host_name
        && exchange.world.domain(dialled).is_some_and(|other| other.hostname != domain.hostname)
}

/// It is judged for each request, as a connection can be older than its domain's authorities.
fn is_certified(domain: &Domain, exchange: &Exchange) -> bool {
    let client = exchange.connection.tls.as_ref().and_then(|tls| tls.client.as_ref());
    domain.clients.as_ref().is_none_or(|demand| demand.admits(client, exchange.world.now()))
}
