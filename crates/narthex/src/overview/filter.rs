//! What someone has typed or pasted into the page's filter.

use narthex_model::{Condition, Part, Url, Variable};

pub(super) struct Filter {
    /// In lower case. Of a URL it is the host.
    text: String,
    /// The name that it spells out, if it could be one. Wildcards and patterns are asked about that.
    pub(super) host: Option<String>,
    /// Whoever pastes a URL wants to see the catch-all too, if that is what takes it.
    pub(super) is_url: bool,
}

impl Filter {
    pub(super) fn new(text: &str) -> Self {
        let text = text.to_lowercase();
        let scheme_and_rest = text.split_once("://");
        let rest = scheme_and_rest.map_or(text.as_str(), |(_, rest)| rest);
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let host = Url::parse(format!("http://{authority}").as_bytes()).map(|url| url.host);
        match host {
            Some(host)
                if scheme_and_rest.is_some() || (host.contains('.') && authority != rest) =>
            {
                Self { text: host.clone(), host: Some(host), is_url: true }
            }
            host => Self { text, host, is_url: false },
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.is_empty() || text.to_lowercase().contains(&self.text)
    }

    /// Whether it is a part of this hostname, or a name under it if that is a wildcard.
    pub(super) fn names(&self, hostname: &str) -> bool {
        let covers = |host: &str| match hostname.strip_prefix('*') {
            Some(parent) => host.ends_with(parent),
            None => host == hostname,
        };
        self.is_in(hostname) || self.host.as_deref().is_some_and(covers)
    }

    /// The same for the hosts in a rule's condition, which is where an ALB has them.
    pub(super) fn is_named_by(&self, condition: &Condition) -> bool {
        match condition {
            Condition::All(parts) | Condition::Any(parts) => {
                parts.iter().any(|part| self.is_named_by(part))
            }
            Condition::Equals(subject, name) if is_host(subject.parts()) => self.names(name),
            Condition::Matches(subject, pattern) if is_host(subject.parts()) => {
                let matches = |host: &String| pattern.is_match(host.as_bytes()).unwrap_or(false);
                self.host.as_ref().is_some_and(matches)
                    || self.is_in(&format!("{pattern:?}").replace('\\', ""))
            }
            _ => false,
        }
    }
}

fn is_host(parts: &[Part]) -> bool {
    matches!(parts, [Part::Variable(Variable::Host)])
}
