//! What would be lost if a snippet were left out: because snippets are off, because its host has
//! another, or because it is a canary's or stands beside passthrough.

use super::{BlockReader, Instead, declarations, unsupported};
use crate::incremental::Input;
use crate::nginx_lang::snippets::names::slot;
use crate::nginx_lang::snippets::syntax::Directive;

/// These decide who gets in without any step of a route.
const ACCESS: [&str; 3] = ["deny", "limit_conn", "limit_req"];
/// These keep nobody out, but change whom a guard beside them does.
const QUALIFIERS: [&str; 10] = [
    "allow",
    "auth_basic",
    "auth_request",
    "modsecurity",
    "real_ip_header",
    "real_ip_recursive",
    "satisfy",
    "set",
    "set_escape_uri",
    "set_real_ip_from",
];
/// A condition on these tells requests apart by what they ask for, and not by who asks.
const IMPERSONAL: [&str; 12] = [
    "$args",
    "$host",
    "$http_host",
    "$http_user_agent",
    "$http_x_forwarded_proto",
    "$query_string",
    "$request_method",
    "$request_uri",
    "$scheme",
    "$server_name",
    "$server_port",
    "$uri",
];

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// At most it sets headers or tunes something.
    #[default]
    None,
    /// It changes where a request goes, or what a pod takes the client for.
    Routes,
    /// It keeps some clients out, or may.
    Guards,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    /// The effect of the directives outside its own locations, and of those locations.
    pub(crate) effect: Effect,
    pub(crate) effect_of_locations: Effect,
    /// It has a guard other than a list of addresses or a limit.
    pub(crate) guards_by_steps: bool,
    /// It is equal for snippets with the same say in who gets in, whatever else they do.
    pub(crate) id: Option<Input>,
    id_of_locations: Option<Input>,
}

/// The `if` that a directive stands in.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    TestOfRequest,
    TestOfClient,
}

impl Summary {
    /// The summary of a snippet that cannot be parsed, and so may do anything.
    pub(crate) fn unknown(text: &str) -> Self {
        let id = Some(Input::of(text));
        Self { effect: Effect::Guards, guards_by_steps: true, id, ..Self::default() }
    }

    /// The summary as if the guards of its locations stood outside them.
    pub(crate) fn widened(self) -> Self {
        if self.effect_of_locations != Effect::Guards {
            return self;
        }
        let id = Some(Input::of((self.id, self.id_of_locations)));
        Self { effect: Effect::Guards, id, ..self }
    }

    pub(crate) fn guards(&self) -> bool {
        self.effect == Effect::Guards
    }

    pub(crate) fn guards_anything(&self) -> bool {
        self.guards() || self.effect_of_locations == Effect::Guards
    }

    pub(crate) fn guards_the_same(&self, other: &Self) -> bool {
        self.id == other.id && self.id_of_locations == other.id_of_locations
    }
}

impl BlockReader<'_> {
    pub(crate) fn summary(&self, directives: &[Directive]) -> Summary {
        let mut summary = Summary::default();
        for directive in directives {
            let is_location = directive.name == "location";
            let effect = self.effect(directive);
            let (total, id) = if is_location {
                (&mut summary.effect_of_locations, &mut summary.id_of_locations)
            } else {
                (&mut summary.effect, &mut summary.id)
            };
            *total = effect.max(*total);
            // A waiver for one of two Ingresses does not make their snippets differ.
            let guards = self.effect_in(directive, Within::Nothing, &|_| false) == Effect::Guards;
            if guards || (!is_location && qualifies(directive)) {
                *id = Some(Input::of((*id, fingerprint(directive))));
            }
            let is_access =
                ACCESS.contains(&directive.name.as_str()) || directive.name == "satisfy";
            summary.guards_by_steps |= effect == Effect::Guards && !is_access;
        }
        summary
    }

    pub(crate) fn effect(&self, directive: &Directive) -> Effect {
        self.effect_in(directive, Within::Nothing, self.is_waived)
    }

    fn effect_in(
        &self,
        directive: &Directive,
        within: Within,
        is_waived: &dyn Fn(&str) -> bool,
    ) -> Effect {
        let name = directive.name.as_str();
        let arguments = Vec::from_iter(directive.arguments.iter().map(String::as_str));
        if is_waived(name) {
            return Effect::None;
        }
        let Some(entry) = declarations().find(|entry| entry.0 == name) else {
            return match unsupported::judge(directive, self, declarations().map(|entry| entry.0)) {
                Err(problem) if problem.outcome != Instead::Refused => Effect::None,
                Err(_) if unsupported::only_routes(name) => Effect::Routes,
                Err(_) => Effect::Guards,
                Ok(()) => Effect::None,
            };
        };
        let of_block = |within| {
            let inner = directive.block.iter().flatten();
            inner.map(|inner| self.effect_in(inner, within, is_waived)).max().unwrap_or_default()
        };
        match (name, &arguments[..]) {
            // It may have swallowed a guard, for want of a semicolon.
            _ if !entry.2.contains(&arguments.len()) => Effect::Guards,
            _ if unsupported::swallowed_guard(directive).is_some() => Effect::Guards,
            _ if unsupported::is_idle(name, self.protocol) => Effect::None,
            _ if ACCESS.contains(&name) => Effect::Guards,
            ("location", _) => of_block(within).max(Effect::Routes),
            ("limit_except", _) => of_block(within),
            ("if", _) => of_block(kind_of_test(&arguments)),
            ("modsecurity_rules" | "modsecurity_rules_file", [rules])
                if self.rules_guard(name, rules) =>
            {
                Effect::Guards
            }
            ("internal", _) | ("satisfy", ["all"]) => Effect::Guards,
            ("auth_basic" | "auth_request", [value]) if *value != "off" => Effect::Guards,
            ("proxy_ssl_verify" | "grpc_ssl_verify", [value]) if *value != "off" => Effect::Guards,
            ("mirror", [path]) if *path != "off" => Effect::Routes,
            ("proxy_pass_request_body", ["off"]) => Effect::Routes,
            ("return", [status, ..]) => effect_of_return(status, within),
            ("rewrite", [.., "permanent"]) => Effect::Routes,
            ("rewrite", _) if within == Within::TestOfClient => Effect::Guards,
            ("set", [variable, _])
                if slot(variable).is_err_and(|problem| problem.outcome == Instead::Refused) =>
            {
                Effect::Routes
            }
            ("proxy_set_header" | "grpc_set_header", [header, ""])
                if !is_about_transport(header) =>
            {
                Effect::Routes
            }
            (
                "auth_request_set"
                | "break"
                | "error_page"
                | "grpc_pass"
                | "more_clear_input_headers"
                | "proxy_method"
                | "proxy_pass"
                | "real_ip_header"
                | "real_ip_recursive"
                | "rewrite"
                | "set_real_ip_from",
                _,
            ) => Effect::Routes,
            _ => Effect::None,
        }
    }
}

fn effect_of_return(status: &str, within: Within) -> Effect {
    // A bare URL stands for 302.
    match (status.parse().unwrap_or(302u16), within) {
        (401 | 403 | 404 | 444, _) => Effect::Guards,
        (400.., Within::TestOfRequest | Within::TestOfClient) => Effect::Guards,
        // This may lead to a sign-in page.
        (302 | 303 | 307, Within::TestOfClient) => Effect::Guards,
        _ => Effect::Routes,
    }
}

fn kind_of_test(condition: &[&str]) -> Within {
    let mut words = condition.iter().map(|word| word.trim_matches(['(', ')']));
    match words.find(|word| !word.is_empty()) {
        Some(variable) if IMPERSONAL.contains(&variable) => Within::TestOfRequest,
        _ => Within::TestOfClient,
    }
}

fn is_about_transport(header: &str) -> bool {
    ["accept-encoding", "connection", "content-length", "proxy", "transfer-encoding", "upgrade"]
        .iter()
        .any(|name| header.eq_ignore_ascii_case(name))
}

fn qualifies(directive: &Directive) -> bool {
    QUALIFIERS.contains(&directive.name.as_str()) || directive.block.iter().flatten().any(qualifies)
}

/// A hash of its words, wherever they stand.
fn fingerprint(directive: &Directive) -> Input {
    let inner = Vec::from_iter(directive.block.iter().flatten().map(fingerprint));
    Input::of((&directive.name, &directive.arguments, inner))
}
