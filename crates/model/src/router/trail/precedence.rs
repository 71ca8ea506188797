//! Why one rule goes before another that matches too. The order itself was settled when compiling.

use crate::{
    Condition, Exchange, HostnameRank, ObjectKind, Part, PathMatch, PathRank, Rule, Variable,
};

const LATER: &str = "it comes later, and the first match wins";
const NARROWER_HOSTNAME: &str = "the narrower hostname goes first";
const EXACT_PATH: &str = "an exact path goes before a prefix";
const LONGER_PREFIX: &str = "the longer prefix goes first";
const SPECIFIC_PATH: &str = "the more specific path goes first";

/// What a match of a route asks for beside its path.
#[derive(Default)]
struct Demands {
    methods: usize,
    headers: usize,
    parameters: usize,
}

pub(super) fn reason(winner: Option<&Rule>, loser: &Rule, exchange: &Exchange) -> &'static str {
    let Some(winner) = winner else { return LATER };
    match (hostname_of(winner, exchange), hostname_of(loser, exchange)) {
        (None, None) if exchange.scope.has_one_list => LATER,
        (None, None) => between_ingresses(winner, loser),
        (Some(won), Some(lost)) if won != lost => NARROWER_HOSTNAME,
        (Some(_), Some(_)) => between_routes(winner, loser),
        (Some(hostname), None) => beside_ingress(winner, hostname, loser, true, exchange),
        (None, Some(hostname)) => beside_ingress(loser, hostname, winner, false, exchange),
    }
}

/// The rank of the hostname under which the request's domain has this rule, if it has it.
fn hostname_of(rule: &Rule, exchange: &Exchange) -> Option<HostnameRank> {
    let name = exchange.host_name();
    let domain = exchange.world.domain(name)?;
    let mut lists = domain.rules_for(name);
    let (rank, _) = lists.find(|(_, rules)| rules.iter().any(|own| std::ptr::eq(own, rule)))?;
    Some(rank)
}

fn between_ingresses(winner: &Rule, loser: &Rule) -> &'static str {
    match (&winner.path, &loser.path) {
        (PathMatch::Exact(_), PathMatch::Prefix(_)) => EXACT_PATH,
        (PathMatch::Prefix(_), PathMatch::Prefix(_)) => LONGER_PREFIX,
        (PathMatch::Pattern(_), PathMatch::Pattern(_)) => {
            "expressions are tried in turn, an Ingress's longest first"
        }
        _ => LATER,
    }
}

fn between_routes(winner: &Rule, loser: &Rule) -> &'static str {
    if let Some(reason) = by_path(winner, loser) {
        return reason;
    }
    let won = Demands::of(winner);
    let lost = Demands::of(loser);
    if won.methods > lost.methods {
        "a match that names a method goes first"
    } else if won.headers > lost.headers {
        "the match with more headers goes first"
    } else if won.parameters > lost.parameters {
        "the match with more query parameters goes first"
    } else if winner.route.origin.object == loser.route.origin.object {
        "of two rules of one route, the earlier goes first"
    } else if winner.route.rank.created != loser.route.rank.created {
        "the older route goes first"
    } else {
        "routes of one age go by their namespaces and names"
    }
}

/// `None` if two routes' paths are equally specific.
fn by_path(winner: &Rule, loser: &Rule) -> Option<&'static str> {
    let is_grpc = |rule: &Rule| {
        rule.route.origin.object.as_ref().is_some_and(|it| it.kind == ObjectKind::GRPC_ROUTE)
    };
    let is_exact = |rule: &Rule| rule.route.rank.path == PathRank::Exact;
    let is_pattern = |rule: &Rule| matches!(rule.path, PathMatch::Pattern(_));
    let has_same_text = winner.route.origin.path == loser.route.origin.path;
    match (is_grpc(winner), is_grpc(loser)) {
        (true, true) if has_same_text => None,
        (true, true) => Some("the longer service, and then the longer method, goes first"),
        (true, false) => Some("a GRPCRoute goes before an HTTPRoute"),
        _ if is_exact(winner) && is_exact(loser) => None,
        _ if is_exact(winner) => Some("an exact path goes before any other"),
        _ if is_pattern(winner) && !is_pattern(loser) => Some("an expression goes before a prefix"),
        _ if is_pattern(winner) && !has_same_text => Some("the longer expression goes first"),
        _ if winner.route.rank.path != loser.route.rank.path => Some(LONGER_PREFIX),
        _ => None,
    }
}

/// Follows [`crate::Rank::beats`].
fn beside_ingress(
    of_route: &Rule,
    hostname: HostnameRank,
    of_ingress: &Rule,
    has_route_won: bool,
    exchange: &Exchange,
) -> &'static str {
    let route = of_route.route.rank;
    let ingress = of_ingress.route.rank;
    let domain = exchange.world.domain(exchange.host_name());
    let hostname = domain.map_or(hostname, |it| hostname.max(HostnameRank::of(&it.hostname)));
    let host = HostnameRank::of(exchange.host.map_or("", |host| &host.name));
    if route.beats(hostname, ingress, host) != has_route_won {
        "another rule of its own kind goes before it"
    } else if ingress.path == PathRank::Implied {
        "a path that no Ingress wrote comes last"
    } else if hostname != host && !ingress.spans_hosts {
        NARROWER_HOSTNAME
    } else if route.path != ingress.path {
        SPECIFIC_PATH
    } else if ingress.spans_hosts {
        "an Ingress that may guard this path keeps it"
    } else if route.is_working != ingress.is_working {
        "a rule that works goes before one that refuses"
    } else if route.created != ingress.created {
        "of a route and an Ingress with the same path, the older goes first"
    } else {
        "an Ingress goes before a route of the same path and age"
    }
}

impl Demands {
    fn of(rule: &Rule) -> Self {
        let mut demands = Self::default();
        if let Some(condition) = &rule.condition {
            demands.add(condition);
        }
        demands
    }

    fn add(&mut self, condition: &Condition) {
        match condition {
            Condition::All(parts) => parts.iter().for_each(|part| self.add(part)),
            Condition::FirstArgument(..) => self.parameters += 1,
            Condition::Equals(text, _)
                if matches!(text.parts(), [Part::Variable(Variable::Method)]) =>
            {
                self.methods += 1
            }
            _ => self.headers += 1,
        }
    }
}
