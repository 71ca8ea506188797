//! A rule's matches, and their order of precedence.

use std::fmt::Display;

use narthex_model::{Case, Condition, FieldPath, PathMatch, PathRank, Pattern, Rule, Variable};
use percent_encoding::percent_decode_str;

use super::{RouteCompiler, unsupported};
use crate::dialects::gateway::fault::Fault;
use crate::incremental::Input;
use crate::objects::gateway::{GrpcMethod, MatchSpec, MethodMatch, ValueMatch};

const METHODS: [&str; 9] =
    ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"];
const REGULAR_EXPRESSION: &str = "RegularExpression";
const SMALLER_PATTERNS: &str =
    "Write + or * in place of large counts such as {1,8000}, or split the route";

/// One match of one rule, with the model's rules that stand for it.
pub(crate) struct Entry {
    pub(crate) precedence: Precedence,
    /// Equal for two that match the same requests.
    pub(crate) signature: Input,
    pub(crate) field: FieldPath,
    pub(crate) rules: Box<[Rule]>,
}

/// The greater goes first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Precedence {
    path: PathPrecedence,
    has_method: bool,
    headers: usize,
    parameters: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum PathPrecedence {
    /// By its length.
    Prefix(usize),
    /// The specification leaves this open. It is ingress-nginx's order: by length, then by text.
    Pattern(usize, Box<str>),
    Exact,
    /// By the lengths of the service and the method.
    Grpc(usize, usize),
}

/// What one match tests.
pub(super) struct Test {
    /// The path as logs show it.
    pub(super) text: String,
    pub(super) path: PathTest,
    pub(super) condition: Option<Condition>,
    pub(super) precedence: Precedence,
}

pub(super) enum PathTest {
    Exact(String),
    /// Decoded, and without a final slash.
    Prefix(String),
    Pattern(Pattern),
}

impl RouteCompiler<'_> {
    pub(super) fn test(&mut self, spec: &MatchSpec, field: &FieldPath) -> Result<Test, Fault> {
        let mut conditions = Vec::new();
        let (text, path, order) = match spec.method.as_deref() {
            Some(MethodMatch::Grpc(method)) if self.is_grpc() => {
                self.grpc_path(method, &field.child("method"))?
            }
            None if self.is_grpc() => self.grpc_path(&GrpcMethod::default(), field)?,
            Some(MethodMatch::Http(method))
                if !self.is_grpc() && METHODS.contains(&method.as_str()) =>
            {
                conditions.push(Condition::equals(Variable::Method, method));
                self.path(&spec.path, &field.child("path"))?
            }
            None => self.path(&spec.path, &field.child("path"))?,
            Some(_) => {
                let fix = if self.is_grpc() {
                    "Give it a service or a method".into()
                } else {
                    format!("Write one of {}", METHODS.join(", "))
                };
                return Err(unsupported(
                    field.child("method"),
                    "narthex does not know this method",
                    fix,
                ));
            }
        };
        let has_method = !conditions.is_empty();

        let headers = first_of_each_name(&spec.headers, str::eq_ignore_ascii_case);
        for &(index, header) in &headers {
            conditions.push(self.header(header, field.child("headers").index(index))?);
        }
        let parameters = first_of_each_name(&spec.query_params, str::eq);
        for &(index, parameter) in &parameters {
            let field = field.child("queryParams").index(index);
            let pattern = match parameter.kind.as_deref() {
                None | Some("Exact") => {
                    self.pattern(&format!("^{}$", Pattern::escape(&parameter.value)), &field)?
                }
                Some(REGULAR_EXPRESSION) => self.whole(&parameter.value, &field.child("value"))?,
                Some(other) => return Err(unknown_type(&field, other)),
            };
            conditions.push(Condition::FirstArgument(parameter.name.clone(), pattern));
        }
        Ok(Test {
            text,
            path,
            condition: if conditions.is_empty() { None } else { Some(Condition::All(conditions)) },
            precedence: Precedence {
                path: order,
                has_method,
                headers: headers.len(),
                parameters: parameters.len(),
            },
        })
    }

    fn path(
        &mut self,
        spec: &ValueMatch,
        field: &FieldPath,
    ) -> Result<(String, PathTest, PathPrecedence), Fault> {
        let text = if spec.value.is_empty() { "/" } else { &spec.value };
        let kind = spec.kind.as_deref().unwrap_or("PathPrefix");
        if kind == REGULAR_EXPRESSION {
            let pattern = self.whole(text, &field.child("value"))?;
            return Ok((
                text.into(),
                PathTest::Pattern(pattern),
                PathPrecedence::Pattern(text.len(), text.into()),
            ));
        }
        // Rules are matched against the decoded path.
        let decoded = percent_decode_str(text).decode_utf8_lossy();
        let (path, order) = match kind {
            _ if !text.starts_with('/') => {
                return Err(unsupported(
                    field.child("value"),
                    format!("{text:.80?} is no path"),
                    "Begin it with a slash",
                ));
            }
            "Exact" => (PathTest::Exact(decoded.into()), PathPrecedence::Exact),
            "PathPrefix" => {
                let prefix = decoded.trim_end_matches('/');
                (PathTest::Prefix(prefix.into()), PathPrecedence::Prefix(prefix.len()))
            }
            other => {
                let problem = format!("narthex does not know the type {other:.80?}");
                return Err(unsupported(
                    field.child("type"),
                    problem,
                    "Write PathPrefix, Exact or RegularExpression",
                ));
            }
        };
        Ok((text.into(), path, order))
    }

    fn grpc_path(
        &mut self,
        spec: &GrpcMethod,
        field: &FieldPath,
    ) -> Result<(String, PathTest, PathPrecedence), Fault> {
        let GrpcMethod { kind, service, method } = spec;
        let or_any =
            |source: &str| if source.is_empty() { "[^/]+".into() } else { format!("(?:{source})") };
        let path = match (kind.as_deref().unwrap_or("Exact"), service.as_str(), method.as_str()) {
            ("Exact" | REGULAR_EXPRESSION, "", "") => PathTest::Prefix(String::new()),
            ("Exact", _, "") => PathTest::Prefix(format!("/{service}")),
            ("Exact", "", _) => PathTest::Pattern(
                self.whole(&format!("/[^/]+/{}", Pattern::escape(method)), field)?,
            ),
            ("Exact", ..) => PathTest::Exact(format!("/{service}/{method}")),
            (REGULAR_EXPRESSION, ..) => PathTest::Pattern(
                self.whole(&format!("/{}/{}", or_any(service), or_any(method)), field)?,
            ),
            (other, ..) => return Err(unknown_type(field, other)),
        };
        let text = if service.is_empty() && method.is_empty() {
            "/".into()
        } else {
            format!("/{service}/{method}")
        };
        Ok((text, path, PathPrecedence::Grpc(service.len(), method.len())))
    }

    fn header(&mut self, spec: &ValueMatch, field: FieldPath) -> Result<Condition, Fault> {
        if !self.defaults.settings.proxy.client.header_names.allow(spec.name.as_bytes()) {
            let problem = format!(
                "narthex drops the header {:.80?} from requests, so this never matches",
                spec.name
            );
            let fix = "Use a name of letters, digits and dashes, or set enable-underscores-in-headers in the ConfigMap";
            let Fault { field, finding, .. } = unsupported(field.child("name"), problem, fix);
            self.found.warnings.push((field, finding));
        }
        let header = Variable::Header(spec.name.clone());
        match spec.kind.as_deref() {
            None | Some("Exact") => Ok(Condition::equals(header, &spec.value)),
            Some(REGULAR_EXPRESSION) => {
                let pattern = self.whole(&spec.value, &field.child("value"))?;
                let is_there = !Condition::equals(header.clone(), "");
                Ok(Condition::All(vec![is_there, Condition::Matches(header.into(), pattern)]))
            }
            Some(other) => Err(unknown_type(&field, other)),
        }
    }

    /// A pattern that must match all of a text. Its dot matches a line feed too, or a path with
    /// `%0A` would slip past it to a wider rule.
    fn whole(&mut self, source: &str, field: &FieldPath) -> Result<Pattern, Fault> {
        let anchored = format!("^(?s:{source})$");
        self.spend(Pattern::size_of(&anchored), field, SMALLER_PATTERNS)?;
        Pattern::new(&anchored, Case::Sensitive).map_err(|error| {
            // A position must be one in the text that was written.
            let error = Pattern::new(source, Case::Sensitive).err().unwrap_or(error);
            invalid_pattern(field, error)
        })
    }

    pub(super) fn pattern(&mut self, source: &str, field: &FieldPath) -> Result<Pattern, Fault> {
        self.spend(Pattern::size_of(source), field, SMALLER_PATTERNS)?;
        Pattern::new(source, Case::Sensitive).map_err(|error| invalid_pattern(field, error))
    }
}

impl Test {
    /// What a match that cannot be compiled may have been meant to cover.
    pub(super) fn around(spec: &MatchSpec, is_grpc: bool) -> Self {
        if is_grpc {
            return Self::around_call(spec);
        }
        let text = &*spec.path.value;
        let bare = text.trim_start_matches("(?i)").trim_start_matches('^');
        let start = bare.split(|c: char| r"\.+*?()|[]{}^$".contains(c)).next().unwrap_or_default();
        let pattern = Pattern::new(&format!("^{}", Pattern::escape(start)), Case::Insensitive);
        // It goes where a prefix of that length would, so narrower rules keep their requests.
        let path = PathPrecedence::Prefix(start.len());
        Self {
            text: text.into(),
            path: pattern.map_or(PathTest::Prefix(String::new()), PathTest::Pattern),
            condition: None,
            precedence: Precedence { path, has_method: false, headers: 0, parameters: 0 },
        }
    }

    /// It has the place that the match would have had, as any wider rule would go before a prefix.
    fn around_call(spec: &MatchSpec) -> Self {
        let GrpcMethod { kind, service, method } = match spec.method.as_deref() {
            Some(MethodMatch::Grpc(method)) => method.clone(),
            _ => GrpcMethod::default(),
        };
        let is_plain = kind.as_deref().is_none_or(|kind| kind == "Exact") && !service.is_empty();
        let path = if !is_plain {
            PathTest::Prefix(String::new())
        } else if method.is_empty() {
            PathTest::Prefix(format!("/{service}"))
        } else {
            PathTest::Exact(format!("/{service}/{method}"))
        };
        let precedence = Precedence {
            path: PathPrecedence::Grpc(service.len(), method.len()),
            has_method: false,
            headers: spec.headers.len(),
            parameters: 0,
        };
        Self { text: format!("/{service}/{method}"), path, condition: None, precedence }
    }

    pub(super) fn rank(&self) -> PathRank {
        match &self.path {
            PathTest::Exact(_) => PathRank::Exact,
            PathTest::Prefix(prefix) => PathRank::of_prefix(prefix),
            PathTest::Pattern(_) => PathRank::of_pattern(&self.text),
        }
    }

    /// The model's tests of the path, of which any one is enough.
    pub(super) fn paths(&self) -> Vec<PathMatch> {
        match &self.path {
            PathTest::Exact(path) => vec![PathMatch::Exact(path.clone())],
            PathTest::Prefix(prefix) if prefix.is_empty() => vec![PathMatch::Prefix("/".into())],
            PathTest::Prefix(prefix) => {
                vec![PathMatch::Exact(prefix.clone()), PathMatch::Prefix(format!("{prefix}/"))]
            }
            PathTest::Pattern(pattern) => vec![PathMatch::Pattern(pattern.clone())],
        }
    }

    pub(super) fn signature(&self) -> Input {
        Input::of(format!("{:?} {:?}", self.paths(), self.condition))
    }
}

impl Precedence {
    pub(crate) fn is_grpc(&self) -> bool {
        matches!(self.path, PathPrecedence::Grpc(..))
    }
}

/// The specification has later entries of the same name ignored.
fn first_of_each_name(
    all: &[ValueMatch],
    is_same: fn(&str, &str) -> bool,
) -> Vec<(usize, &ValueMatch)> {
    let is_first = |(index, entry): &(usize, &ValueMatch)| {
        !all[..*index].iter().any(|other| is_same(&other.name, &entry.name))
    };
    all.iter().enumerate().filter(is_first).collect()
}

fn unknown_type(field: &FieldPath, kind: &str) -> Fault {
    unsupported(
        field.child("type"),
        format!("narthex does not know the type {kind:.80?}"),
        "Write Exact or RegularExpression",
    )
}

fn invalid_pattern(field: &FieldPath, error: impl Display) -> Fault {
    let problem = format!("it is not a valid regular expression ({error})");
    unsupported(field.clone(), problem, "Mend it, or escape its special characters")
}
