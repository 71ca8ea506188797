//! Which requests a rule takes.

use narthex_model::{Case, Condition, PathMatch, Pattern, Reason, Variable};

use super::CHALLENGES;
use crate::dialects::alb::tables::json::{self, Texts};
use crate::objects::{Path, PathKind};
use crate::report::Finding;

/// The parts must all hold. Within a list of alternatives one must, unless it is empty.
#[derive(Default)]
pub(crate) struct Matcher {
    hosts: Vec<Alternative>,
    paths: Vec<Alternative>,
    others: Vec<Condition>,
    /// It stands in for one that could not be read, and may take more than was meant.
    pub(super) is_uncertain: bool,
}

enum Alternative {
    /// `*` is any run of characters, and `?` is one.
    Glob(String),
    Regex(Pattern),
}

impl Matcher {
    /// The error comes with a matcher for all that the path may have meant.
    pub(crate) fn of(
        host: &str,
        path: &Path,
        takes_regexes: bool,
    ) -> Result<Self, Box<(Finding, Self)>> {
        let matcher = |paths| {
            let hosts =
                if host.is_empty() { Vec::new() } else { vec![Alternative::Glob(host.into())] };
            Self { hosts, paths, ..Self::default() }
        };
        let globs = |globs: &[&str]| {
            matcher(globs.iter().map(|&glob| Alternative::Glob(glob.into())).collect())
        };
        let broken = |problem: String, fix: &str, text: &str, special: &str| {
            let start = text.split(|c| special.contains(c)).next().unwrap_or_default();
            Err(Box::new((
                Finding::new(Reason::InvalidPath, problem, fix),
                globs(&[&format!("{start}*")]),
            )))
        };
        let text = path.path.as_str();
        match (path.kind, text.strip_suffix('/').unwrap_or(text)) {
            _ if text.is_empty() => Ok(globs(&[])),
            (PathKind::ImplementationSpecific, _) if takes_regexes => {
                let source = text.get(1..).unwrap_or_default();
                match regex(source, Case::Sensitive) {
                    Ok(pattern) => Ok(matcher(vec![Alternative::Regex(pattern)])),
                    Err(why) => {
                        let anchored = source.strip_prefix('^').unwrap_or_default();
                        broken(
                            why,
                            "Mend it, or escape its special characters",
                            anchored,
                            r"\.+*?()|[]{}^$",
                        )
                    }
                }
            }
            (PathKind::ImplementationSpecific, _) if !is_plain(text) => {
                match regex(&glob_source(text), Case::Sensitive) {
                    Ok(_) => Ok(globs(&[text])),
                    Err(why) => broken(why, "Use fewer wildcards", text, "*?"),
                }
            }
            (PathKind::ImplementationSpecific, _) => Ok(globs(&[text])),
            _ if text.contains(['*', '?']) => {
                let problem = format!("{text:?} has a wildcard, which its pathType does not allow");
                broken(
                    problem,
                    "Use pathType: ImplementationSpecific, or take the wildcard out",
                    text,
                    "*?",
                )
            }
            (PathKind::Exact, _) => Ok(globs(&[text])),
            (PathKind::Prefix, "") => Ok(globs(&["/*"])),
            (PathKind::Prefix, bare) => Ok(globs(&[bare, &format!("{bare}/*")])),
        }
    }

    /// Hosts and paths become alternatives to the Ingress's own.
    pub(crate) fn narrow(&mut self, conditions: Vec<json::Condition>) -> Result<(), String> {
        for condition in conditions {
            let field = condition.field.as_str();
            let lacks = || format!("the condition {field} has no values");
            let filled = |texts: Option<Texts>| {
                texts
                    .filter(|it| !it.values.is_empty() || !it.regex_values.is_empty())
                    .ok_or_else(lacks)
            };
            let any: Result<Vec<_>, String> = match field {
                "host-header" => {
                    extend(
                        &mut self.hosts,
                        filled(condition.host_header_config)?,
                        Case::Insensitive,
                    )?;
                    continue;
                }
                "path-pattern" => {
                    extend(
                        &mut self.paths,
                        filled(condition.path_pattern_config)?,
                        Case::Sensitive,
                    )?;
                    continue;
                }
                "http-header" => {
                    let Texts { http_header_name, values, regex_values } =
                        filled(condition.http_header_config)?;
                    let name = http_header_name
                        .ok_or("the condition http-header has no httpHeaderName")?;
                    let sources = values.iter().map(|glob| glob_source(glob)).chain(regex_values);
                    sources
                        .map(|source| {
                            Ok(Condition::AnyHeader(
                                name.as_str().into(),
                                regex(&source, Case::Insensitive)?,
                            ))
                        })
                        .collect()
                }
                "http-request-method" => {
                    let methods = filled(condition.http_request_method_config)?.values;
                    Ok(methods
                        .iter()
                        .map(|method| Condition::equals(Variable::Method, method))
                        .collect())
                }
                "query-string" => {
                    let arguments = condition
                        .query_string_config
                        .filter(|it| !it.values.is_empty())
                        .ok_or_else(lacks)?;
                    let pattern = |glob: &str| regex(&glob_source(glob), Case::Insensitive);
                    let argument = |json::Argument { key, value }| {
                        let name = key
                            .as_deref()
                            .filter(|key| !key.is_empty())
                            .map(pattern)
                            .transpose()?;
                        Ok(Condition::AnyArgument { name, value: pattern(&value)? })
                    };
                    arguments.values.into_iter().map(argument).collect()
                }
                "source-ip" => {
                    let range = |text: &String| {
                        text.parse().map_err(|_| format!("{text:?} is no CIDR range"))
                    };
                    let ranges = filled(condition.source_ip_config)?
                        .values
                        .iter()
                        .map(range)
                        .collect::<Result<_, _>>()?;
                    Ok(vec![Condition::ClientIn(ranges)])
                }
                _ => Err(format!(
                    "there is no condition {field:?}, and without it the rule would take more requests"
                )),
            };
            self.others.push(Condition::Any(any?));
        }
        Ok(())
    }

    /// One path test for each rule of the model, and the condition that they share.
    pub(super) fn lower(&self) -> (Vec<PathMatch>, Option<Condition>) {
        let mut paths = Vec::from_iter(self.paths.iter().filter_map(Alternative::as_path));
        if self.paths.is_empty() {
            paths.push(PathMatch::Prefix(String::new()));
        }
        let all = Vec::from_iter(self.host_condition().into_iter().chain(self.others.clone()));
        let condition = if all.is_empty() { None } else { Some(Condition::All(all)) };
        (paths, condition)
    }

    /// All of it as one test.
    pub(super) fn as_condition(&self) -> Condition {
        let (paths, condition) = self.lower();
        let test = |path| match path {
            PathMatch::Exact(path) => Condition::equals(Variable::Path, &path),
            PathMatch::Prefix(start) => Condition::StartsWith(Variable::Path.into(), start.into()),
            PathMatch::Pattern(pattern) => Condition::Matches(Variable::Path.into(), pattern),
        };
        Condition::All(
            condition
                .into_iter()
                .chain([Condition::Any(paths.into_iter().map(test).collect())])
                .collect(),
        )
    }

    pub(super) fn host_condition(&self) -> Option<Condition> {
        let any = Condition::Any(self.hosts.iter().filter_map(Alternative::as_host).collect());
        if self.hosts.is_empty() { None } else { Some(any) }
    }

    /// Whether it surely takes every request that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.others.is_empty() && self.covers_address(other)
    }

    /// The same, by hosts and paths alone.
    pub(super) fn covers_address(&self, other: &Self) -> bool {
        let covers = |own: &[Alternative], theirs: &[Alternative], everything: &str| {
            let is_covered = |their: &Alternative| own.iter().any(|own| own.covers(their));
            own.is_empty()
                || match theirs {
                    [] => is_covered(&Alternative::Glob(everything.into())),
                    _ => theirs.iter().all(is_covered),
                }
        };
        covers(&self.hosts, &other.hosts, "*") && covers(&self.paths, &other.paths, "/*")
    }

    pub(crate) fn host_globs(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().filter_map(Alternative::glob)
    }

    pub(super) fn takes_only_challenges(&self) -> bool {
        let is_challenge = |glob: &&str| {
            glob.starts_with(CHALLENGES) || CHALLENGES.strip_suffix('/') == Some(glob)
        };
        self.path_globs().is_some_and(|globs| !globs.is_empty() && globs.iter().all(is_challenge))
    }

    /// `None` if its paths are regular expressions.
    pub(crate) fn path_globs(&self) -> Option<Vec<&str>> {
        self.paths.iter().map(Alternative::glob).collect()
    }
}

impl Alternative {
    fn glob(&self) -> Option<&str> {
        if let Self::Glob(glob) = self { Some(glob) } else { None }
    }

    fn as_path(&self) -> Option<PathMatch> {
        Some(match self {
            Self::Regex(pattern) => PathMatch::Pattern(pattern.clone()),
            Self::Glob(glob) => match glob.strip_suffix('*') {
                _ if is_plain(glob) => PathMatch::Exact(glob.clone()),
                Some(start) if is_plain(start) => PathMatch::Prefix(start.into()),
                _ => PathMatch::Pattern(regex(&glob_source(glob), Case::Sensitive).ok()?),
            },
        })
    }

    fn as_host(&self) -> Option<Condition> {
        let pattern = match self {
            Self::Glob(name) if is_plain(name) => {
                return Some(Condition::equals(Variable::Host, name));
            }
            Self::Glob(glob) => regex(&glob_source(glob), Case::Insensitive).ok()?,
            Self::Regex(pattern) => pattern.clone(),
        };
        Some(Condition::Matches(Variable::Host.into(), pattern))
    }

    fn covers(&self, other: &Self) -> bool {
        match (self.glob(), other.glob()) {
            (Some("*" | "/*"), _) => true,
            (Some(own), Some(theirs)) => glob_matches(own, theirs),
            (None, None) => format!("{:?}", self.as_path()) == format!("{:?}", other.as_path()),
            _ => false,
        }
    }
}

/// For a glob with a wildcard at one end at most. `text` may be a glob itself.
pub(crate) fn glob_matches(glob: &str, text: &str) -> bool {
    glob == text
        || glob.strip_suffix('*').is_some_and(|start| is_plain(start) && text.starts_with(start))
        || glob.strip_prefix('*').is_some_and(|end| is_plain(end) && text.ends_with(end))
}

fn extend(alternatives: &mut Vec<Alternative>, texts: Texts, case: Case) -> Result<(), String> {
    let mut more = Vec::new();
    for glob in texts.values {
        regex(&glob_source(&glob), case)?;
        more.push(Alternative::Glob(if case == Case::Insensitive {
            glob.to_ascii_lowercase()
        } else {
            glob
        }));
    }
    for source in texts.regex_values {
        more.push(Alternative::Regex(regex(&source, case)?));
    }
    alternatives.extend(more);
    let globs = alternatives.iter().filter_map(Alternative::glob).count();
    if globs == 0 || globs == alternatives.len() {
        Ok(())
    } else {
        Err("a rule's hosts, or its paths, cannot be both globs and regular expressions".into())
    }
}

fn is_plain(glob: &str) -> bool {
    !glob.contains(['*', '?'])
}

/// A backslash makes a wildcard plain.
fn glob_source(glob: &str) -> String {
    let mut source = "^".to_owned();
    let mut characters = glob.chars().peekable();
    while let Some(character) = characters.next() {
        source += &match (
            character,
            characters.next_if(|next| character == '\\' && "*?".contains(*next)),
        ) {
            ('*', _) => ".*".into(),
            ('?', _) => ".".into(),
            (plain, escaped) => Pattern::escape(&escaped.unwrap_or(plain).to_string()),
        };
    }
    source + "$"
}

/// A decoded path can hold a line break, which must not take it past a rule that ends in `.*`.
pub(super) fn regex(source: &str, case: Case) -> Result<Pattern, String> {
    Pattern::new(&format!("(?s){source}"), case)
        .map_err(|error| format!("{source:?} is not a valid regular expression ({error})"))
}
