//! The model's parts, for someone who has never seen its types.

use super::Audience;
use crate::{Condition, Part, PathMatch, Protocol, Rule, Template, Variable};

pub(crate) const HIDDEN: &str = "(hidden)";

/// What a request must be like for the rule to match.
pub fn rule_test(rule: &Rule, audience: Audience) -> String {
    match rule_condition(rule, audience) {
        Some(condition) => format!("{} and {condition}", path(&rule.path)),
        None => path(&rule.path),
    }
}

/// What the rule asks of a request beside its path.
pub fn rule_condition(rule: &Rule, audience: Audience) -> Option<String> {
    rule.condition.as_ref().map(|test| condition(test, audience))
}

pub(super) fn path(test: &PathMatch) -> String {
    match test {
        PathMatch::Exact(path) => format!("the path is {path}"),
        PathMatch::Prefix(start) if start.len() <= 1 => "any path will do".into(),
        PathMatch::Prefix(start) => format!("the path begins with {start}"),
        PathMatch::Pattern(pattern) => format!("the path matches {pattern:?}"),
    }
}

pub(super) fn condition(test: &Condition, audience: Audience) -> String {
    let joined = |parts: &[Condition], word| {
        Vec::from_iter(parts.iter().map(|part| condition(part, audience))).join(word)
    };
    let guarded = |value: String| if audience == Audience::Author { value } else { HIDDEN.into() };
    // What a header or an argument is compared with may well be a token.
    let compared = |text: &Template, verb: &str, value: String| {
        use Variable::{Host, Method, Path, Version};
        let is_open = matches!(text.parts(), [Part::Variable(Host | Method | Path | Version)]);
        format!("{} {verb} {}", template(text), if is_open { value } else { guarded(value) })
    };
    match test {
        Condition::PlainHttp => "the client does not use TLS".into(),
        Condition::Tls => "the client uses TLS".into(),
        Condition::HasCertificate => "the host has TLS".into(),
        Condition::ClientIn(ranges) => format!(
            "the client is in {}",
            Vec::from_iter(ranges.iter().map(ToString::to_string)).join(" or ")
        ),
        Condition::StatusIn(statuses) => format!("the status is one of {statuses:?}"),
        Condition::ResponseTypeIn(types) | Condition::RequestTypeIn(types) => {
            format!("the media type is {}", types.join(" or "))
        }
        Condition::IsInternal => "it has been rewritten".into(),
        Condition::RoutesAgain => "it is to be routed again".into(),
        Condition::Equals(text, value) if value.is_empty() => {
            format!("{} is empty", template(text))
        }
        Condition::Equals(text, value) => compared(text, "is", value.to_string()),
        Condition::Same(text, other) => compared(text, "is", template(other)),
        Condition::StartsWith(text, start) => compared(text, "begins with", start.to_string()),
        Condition::Matches(text, pattern) => compared(text, "matches", format!("{pattern:?}")),
        Condition::AnyHeader(name, pattern) => {
            format!("the header {name} matches {}", guarded(format!("{pattern:?}")))
        }
        Condition::AnyArgument { name, value } => {
            let name = name
                .as_ref()
                .map(|name| format!(" whose name matches {name:?}"))
                .unwrap_or_default();
            format!("an argument{name} matches {}", guarded(format!("{value:?}")))
        }
        Condition::FirstArgument(name, pattern) => {
            format!("the argument {name} matches {}", guarded(format!("{pattern:?}")))
        }
        Condition::Chance { weight, total } => {
            format!("chance picks it, as it does for {weight} in {total} that come this far")
        }
        Condition::Not(inner) => format!("it is not so that {}", condition(inner, audience)),
        Condition::All(parts) => joined(parts, " and "),
        Condition::Any(parts) => joined(parts, " or "),
    }
}

/// Its variables alone, as its text may be a token.
fn template(text: &Template) -> String {
    let variables = text.parts().iter().filter_map(|part| match part {
        Part::Variable(name) => Some(variable(name)),
        Part::Text(_) => None,
    });
    Some(Vec::from_iter(variables).join(" with "))
        .filter(|all| !all.is_empty())
        .unwrap_or("a text".into())
}

pub(super) fn variable(variable: &Variable) -> String {
    match variable {
        Variable::Header(name) | Variable::HeaderLike(name) => format!("the header {name}"),
        Variable::Cookie(name) => format!("the cookie {name}"),
        Variable::Argument(name) => format!("the argument {name}"),
        Variable::Slot(name) => format!("the variable {name:?}"),
        Variable::Lookup(lookup) => format!("a value chosen by {}", template(&lookup.key)),
        Variable::Encoded(_, inner) => self::variable(inner),
        Variable::Constant(_) | Variable::FirstOf(_) => "a value".into(),
        other => {
            // `ClientAddress` reads "the client address".
            let name = format!("{other:?}");
            let mut words = String::from("the");
            for letter in name.chars().take_while(char::is_ascii_alphabetic) {
                if letter.is_uppercase() {
                    words.push(' ');
                }
                words.push(letter.to_ascii_lowercase());
            }
            words
        }
    }
}

pub(crate) fn protocol(protocol: Protocol, tls: bool) -> String {
    let name = match protocol {
        Protocol::Http10 => "HTTP/1.0",
        Protocol::Http1 => "HTTP/1.1",
        Protocol::Http2 => "HTTP/2",
        Protocol::FastCgi => "FastCGI",
    };
    format!("{name}{}", if tls { " over TLS" } else { "" })
}

/// A query that the client did not send may hold a token.
pub(crate) fn uri(uri: &[u8], sent: &[u8], audience: Audience) -> String {
    let uri = String::from_utf8_lossy(uri);
    let sent = String::from_utf8_lossy(sent);
    match uri.split_once('?') {
        Some((path, query)) if audience == Audience::Visitor && !sent.ends_with(query) => {
            format!("{path}?{HIDDEN}")
        }
        _ => uri.into(),
    }
}
