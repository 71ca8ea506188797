//! The requests that are walked: those that a rule takes, and those that it just fails to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{Method, StatusCode};
use narthex_model::{
    Access, AddressRule, Condition, DomainAccess, Guard, Host, Part, PathMatch, Rule, Snapshot,
    Step, Template, Variable,
};

use super::patterns;

/// This address is reserved for documentation, so it is on nobody's list.
const STRANGER: IpAddr = IpAddr::V4(Ipv4Addr::new(203, 0, 113, 1));
/// How many addresses, and how many headers, are tried on one path.
const MAX_HINTS: usize = 32;
const ORIGIN: &str = "https://origin.example";

#[derive(Clone)]
pub(super) struct Sample {
    pub(super) is_tls: bool,
    pub(super) method: Method,
    pub(super) host: String,
    pub(super) target: String,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Option<u64>,
    pub(super) client: IpAddr,
    pub(super) certificate: Presented,
    pub(super) has_right_password: bool,
    /// What an auth server answers.
    pub(super) auth_status: StatusCode,
}

/// The client's certificate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Presented {
    /// Whatever the host asks for.
    Fitting,
    None,
    Untrusted,
}

/// What the rules for one path tell requests apart by.
#[derive(Default)]
pub(super) struct Hints {
    paths: BTreeSet<String>,
    headers: BTreeSet<(String, String)>,
    clients: BTreeSet<IpAddr>,
    allowed: Option<IpAddr>,
    user: Option<String>,
    max_bodies: BTreeSet<u64>,
    asks_server: bool,
    asks_for_certificate: bool,
}

/// Paths that a rule takes.
pub(super) fn paths_of(rule: &Rule) -> BTreeSet<String> {
    let paths = match &rule.path {
        PathMatch::Exact(path) | PathMatch::Prefix(path) => BTreeSet::from([path.clone()]),
        PathMatch::Pattern(pattern) => patterns::samples(pattern),
    };
    paths.iter().map(|path| as_target(path)).collect()
}

impl Hints {
    pub(super) fn add_host(&mut self, host: &Host) {
        self.asks_for_certificate |= host.client_auth.is_some();
        self.add_steps(&host.steps);
        if let DomainAccess::Guarded(access) = &host.domain_access {
            self.add_access(access);
        }
    }

    pub(super) fn add_rule(&mut self, rule: &Rule, snapshot: &Snapshot) {
        let route = &rule.route;
        rule.condition.iter().for_each(|condition| self.add_condition(condition));
        self.add_steps(&route.steps);
        route.access.iter().for_each(|access| self.add_access(access));
        self.max_bodies.extend(route.max_body.as_ref().map(|limit| limit.bytes));
        for (_, forward) in route.action.forwards(&route.origin) {
            let canary = snapshot.backends.get(&forward.backend).and_then(|it| it.canary.as_ref());
            for rule in canary.iter().flat_map(|canary| &canary.rules) {
                self.add_condition(&rule.condition);
            }
        }
    }

    fn add_access(&mut self, access: &Access) {
        for guard in &access.guards {
            match guard {
                Guard::Addresses(lists) => {
                    for rule in lists.iter().flat_map(|list| &list.rules).take(MAX_HINTS) {
                        let range = rule.range();
                        self.clients.extend([range.network(), range.broadcast()]);
                        if matches!(rule, AddressRule::Allow(_)) {
                            self.allowed.get_or_insert(range.broadcast());
                        }
                    }
                }
                Guard::Basic { users, .. } => self.user = users.0.keys().next().cloned(),
                Guard::External(_) => self.asks_server = true,
                _ => {}
            }
        }
    }

    fn add_steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::When(condition, steps) => {
                    self.add_condition(condition);
                    self.add_steps(steps);
                }
                Step::By(_, steps) => self.add_steps(steps),
                Step::Shared(steps) => self.add_steps(steps),
                _ => {}
            }
        }
    }

    fn add_condition(&mut self, condition: &Condition) {
        match condition {
            Condition::Equals(subject, value) | Condition::StartsWith(subject, value) => {
                self.add_value(subject, value);
            }
            Condition::Same(subject, other) => {
                if let [Part::Text(value)] = other.parts() {
                    self.add_value(subject, value);
                }
            }
            Condition::Matches(subject, pattern) => {
                patterns::samples(pattern).iter().for_each(|value| self.add_value(subject, value));
            }
            Condition::ClientIn(ranges) => {
                self.clients.extend(ranges.iter().take(MAX_HINTS).map(|range| range.network()));
            }
            Condition::Not(inner) => self.add_condition(inner),
            Condition::All(all) | Condition::Any(all) => {
                all.iter().for_each(|inner| self.add_condition(inner));
            }
            _ => {}
        }
    }

    fn add_value(&mut self, subject: &Template, value: &str) {
        let [Part::Variable(variable)] = subject.parts() else { return };
        match variable {
            _ if value.is_empty() || value.contains(char::is_control) => {}
            Variable::Header(name) | Variable::HeaderLike(name)
                if !name.eq_ignore_ascii_case("host") =>
            {
                let name = name.replace('_', "-").to_lowercase();
                self.headers.insert((name.clone(), value.into()));
                self.headers.insert((name, format!("not-{value}")));
            }
            Variable::Cookie(name) => {
                self.headers.insert(("cookie".into(), format!("a=b; {name}={value}")));
                self.headers.insert(("cookie".into(), format!("not-{name}={value}")));
            }
            Variable::Path | Variable::Target => _ = self.paths.insert(as_target(value)),
            _ => {}
        }
    }

    /// The requests for one path, over both schemes.
    pub(super) fn samples(&self, host: &str, path: &str) -> Vec<Sample> {
        let mut all = Vec::new();
        for is_tls in [true, false] {
            let plain = &self.welcome(is_tls, host, path);
            let targets =
                neighbours(path).into_iter().chain(self.paths.iter().take(MAX_HINTS).cloned());
            all.extend(targets.map(|target| Sample { target, ..plain.clone() }));
            all.extend(self.other_requests(plain));
            all.extend(self.other_clients(plain));
        }
        all
    }

    /// A request that all guards let in, so that it shows what is behind them.
    fn welcome(&self, is_tls: bool, host: &str, path: &str) -> Sample {
        let credentials = self.user.iter().map(|user| {
            let secret = BASE64_STANDARD.encode(format!("{user}:password"));
            ("authorization".into(), format!("Basic {secret}"))
        });
        Sample {
            is_tls,
            method: Method::GET,
            host: host.into(),
            target: path.into(),
            headers: credentials.collect(),
            body: None,
            client: self.allowed.unwrap_or(STRANGER),
            certificate: if self.asks_for_certificate {
                Presented::Fitting
            } else {
                Presented::None
            },
            has_right_password: true,
            auth_status: StatusCode::OK,
        }
    }

    fn other_requests(&self, plain: &Sample) -> Vec<Sample> {
        let preflight = plain.with("origin", ORIGIN).with("access-control-request-method", "PUT");
        let other_scheme = if plain.is_tls { "http" } else { "https" };
        let mut all = vec![
            Sample { method: Method::OPTIONS, ..preflight },
            Sample { method: Method::DELETE, ..plain.with("origin", ORIGIN) },
            plain.with("x-forwarded-proto", other_scheme),
        ];
        for size in self.max_bodies.iter().map(|limit| limit.saturating_add(1)).chain([1]) {
            all.push(Sample { method: Method::POST, body: Some(size), ..plain.clone() });
        }
        let headers = Vec::from_iter(self.headers.iter().take(MAX_HINTS));
        let (cookies, others): (Vec<_>, Vec<_>) =
            headers.into_iter().partition(|(name, _)| name == "cookie");
        for (name, value) in cookies.iter().chain(&others) {
            all.push(plain.with(name, value));
        }
        // A canary's header goes before its cookie.
        for (_, cookie) in cookies {
            all.extend(
                others.iter().map(|(name, value)| plain.with(name, value).with("cookie", cookie)),
            );
        }
        all
    }

    fn other_clients(&self, plain: &Sample) -> Vec<Sample> {
        let mut all = Vec::new();
        let clients = self.clients.iter().copied().take(MAX_HINTS).chain([STRANGER]);
        for client in clients.filter(|client| *client != plain.client) {
            all.push(Sample { client, ..plain.clone() });
        }
        if self.user.is_some() {
            all.push(Sample { has_right_password: false, ..plain.clone() });
            all.push(Sample { headers: Vec::new(), ..plain.clone() });
            all.push(Sample { headers: Vec::new(), client: STRANGER, ..plain.clone() });
        }
        if self.asks_server {
            for auth_status in [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN] {
                all.push(Sample { auth_status, ..plain.clone() });
            }
        }
        if self.asks_for_certificate {
            let pretending = plain.with("ssl-client-verify", "SUCCESS");
            all.push(Sample { certificate: Presented::None, ..pretending.clone() });
            all.push(Sample { certificate: Presented::Untrusted, ..pretending });
        }
        all
    }
}

/// The path itself comes first.
fn neighbours(path: &str) -> Vec<String> {
    let bare = path.trim_end_matches('/');
    let mut all = vec![
        path.to_owned(),
        bare.to_owned(),
        format!("{bare}/"),
        format!("{bare}x"),
        format!("{bare}/x"),
        format!("{bare}/x/"),
        format!("{path}?a=1&b=%2F"),
        path.to_uppercase(),
        format!("{bare}/a%20b%2Fc"),
        format!("/x/..{path}"),
        format!("{bare}/../x"),
        format!("/{path}"),
    ];
    if let Some(first) = path.as_bytes().get(1).filter(|byte| byte.is_ascii_alphanumeric()) {
        all.push(format!("/%{first:02X}{}", &path[2..]));
    }
    let mut seen = BTreeSet::new();
    all.retain(|target| target.starts_with('/') && seen.insert(target.clone()));
    all
}

/// A path as a client sends it.
fn as_target(path: &str) -> String {
    let mut target = String::from("/");
    for byte in path.strip_prefix('/').unwrap_or(path).bytes() {
        if byte.is_ascii_graphic() && !b"%?#".contains(&byte) {
            target.push(byte.into());
        } else {
            target += &format!("%{byte:02X}");
        }
    }
    target
}

/// The rules by the paths that they take, each with the snapshot that it is from.
pub(super) type RulesByPath<'a> = BTreeMap<String, Vec<(&'a Rule, &'a Snapshot)>>;

impl Sample {
    fn with(&self, name: &str, value: &str) -> Self {
        let mut sample = self.clone();
        sample.headers.push((name.into(), value.into()));
        sample
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_tls { "https" } else { "http" };
        write!(f, "{} {scheme}://{}{}", self.method, self.host, self.target)?;
        if self.client != STRANGER {
            write!(f, " from {}", self.client)?;
        }
        for (name, value) in &self.headers {
            match name.as_str() {
                "authorization" if self.has_right_password => {
                    write!(f, ", with the right password")?
                }
                "authorization" => write!(f, ", with a wrong password")?,
                _ => write!(f, ", with {name}: {value}")?,
            }
        }
        if let Some(size) = self.body {
            write!(f, ", with a body of {size} bytes")?;
        }
        if self.auth_status != StatusCode::OK {
            write!(f, ", to which the auth server says {}", self.auth_status.as_u16())?;
        }
        match self.certificate {
            Presented::Fitting if self.is_tls => write!(f, ", with a valid client certificate"),
            Presented::Untrusted if self.is_tls => {
                write!(f, ", with a certificate that is not valid")
            }
            _ => Ok(()),
        }
    }
}
