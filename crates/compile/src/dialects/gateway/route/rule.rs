//! One rule of an HTTPRoute or a GRPCRoute.
//!
//! A rule that is invalid, or whose RouteSettings are, keeps its matches and answers 500. Were it
//! left out, its requests would reach a wider rule without its guards.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Condition, FieldPath, ObjectKind, Pattern, Rank, Reason, Reply, Route, Rule,
};

use super::filters::Filters;
use super::matches::{Entry, PathTest, Test};
use super::{RouteCompiler, rule_field, unsupported};
use crate::dialects::gateway::fault::Fault;
use crate::dialects::gateway::route_settings::RuleSettings;
use crate::nginx_lang::headers::extended;
use crate::nginx_routes::server::{ServerScope, SharedRoutes, flatten};
use crate::objects::gateway::{MatchSpec, Reference, RuleSpec};
use crate::report::{Finding, create_or_choose};

const REFUSAL: &str = "this rule answers 500";

/// A rule that is valid so far.
pub(super) struct ValidRule<'a> {
    pub(super) spec: &'a RuleSpec,
    pub(super) field: FieldPath,
    pub(super) filters: Filters<'a>,
    pub(super) settings: Arc<RuleSettings>,
}

impl RouteCompiler<'_> {
    pub(super) fn rule(&mut self, index: usize, spec: &RuleSpec) {
        let field = rule_field(index);
        let for_everything = [MatchSpec::default()];
        let matches = if spec.matches.is_empty() { &for_everything[..] } else { &spec.matches };
        let rule = self.valid_rule(index, spec);
        for (at, matched) in matches.iter().enumerate() {
            let place = if spec.matches.is_empty() {
                field.clone()
            } else {
                field.child("matches").index(at)
            };
            let (test, rules) = match self.test(matched, &place) {
                Ok(test) => {
                    let rules = rule.as_ref().and_then(|rule| {
                        self.working_rules(rule, &test)
                            .map_err(|fault| self.invalid(index, fault, REFUSAL))
                            .ok()
                    });
                    (test, rules)
                }
                Err(fault) if may_guard(spec) => {
                    self.invalid(index, fault, "the paths that it may stand for get 500");
                    (Test::around(matched), None)
                }
                Err(fault) => {
                    self.found.invalid.entry(index).or_insert(fault.so("it matches nothing"));
                    continue;
                }
            };
            let rules = rules.unwrap_or_else(|| self.refusing_rules(&field, &test));
            self.found.content.entries.push(Entry {
                signature: test.signature(),
                precedence: test.precedence,
                field: place,
                rules: rules.into(),
            });
        }
    }

    fn invalid(&mut self, index: usize, fault: Fault, consequence: &str) {
        self.found.invalid.entry(index).or_insert(fault.so_refuses(consequence));
    }

    fn valid_rule<'a>(&mut self, index: usize, spec: &'a RuleSpec) -> Option<ValidRule<'a>> {
        let field = rule_field(index);
        if spec.session_persistence.is_some() {
            let fix = "Name RouteSettings with affinity: cookie in an ExtensionRef filter";
            let fault =
                unsupported(field.child("sessionPersistence"), "narthex does not read it", fix)
                    .so("it has no effect");
            self.found.warnings.push((fault.field, fault.finding));
        }
        let filters = self
            .filters(&spec.filters, &field)
            .map_err(|fault| self.invalid(index, fault, REFUSAL))
            .ok()?;
        match self.settings(&filters.extensions) {
            Ok(settings) => Some(ValidRule { spec, field, filters, settings }),
            Err(fault) => {
                self.found.unresolved.push(fault.so_refuses(REFUSAL));
                None
            }
        }
    }

    /// The keys of all the RouteSettings that a rule names.
    fn settings(&self, references: &[(FieldPath, &Reference)]) -> Result<Arc<RuleSettings>, Fault> {
        let Some((first_field, first)) = references.first() else {
            return Ok(if self.is_grpc() {
                &self.defaults.for_grpc
            } else {
                &self.defaults.for_http
            }
            .clone());
        };
        let invalid = |field: &FieldPath, problem, fix: &str| {
            Fault::new(
                "InvalidSettings",
                field.clone(),
                Finding::new(Reason::InvalidRoute, problem, fix),
            )
        };
        let mut given = BTreeMap::new();
        for (field, reference) in references {
            for (key, text) in self.entries_of(reference, field)? {
                if given.insert(key.clone(), text.clone()).is_some_and(|earlier| earlier != *text) {
                    return Err(invalid(
                        field,
                        format!("earlier RouteSettings give {key:.80} another value"),
                        "Remove one of the two",
                    ));
                }
            }
        }
        let name = self.route.name.sibling(&first.name);
        let mut diagnoses = Vec::new();
        let settings = RuleSettings::read(
            &name,
            given,
            &self.defaults.settings,
            self.is_grpc(),
            self.context,
            &mut diagnoses,
        );
        match diagnoses.iter().find(|diagnosis| diagnosis.refuses()) {
            _ if !settings.refuses => Ok(Arc::new(settings)),
            Some(cause) => {
                let problem = format!("{} of its RouteSettings cannot be applied", cause.field);
                let fault = invalid(
                    first_field,
                    problem,
                    &format!("In RouteSettings {name}: {}", cause.fix),
                );
                Err(if cause.reason == Reason::RefNotPermitted {
                    Fault { reason: "RefNotPermitted", ..fault }
                } else {
                    fault
                })
            }
            None => Err(invalid(
                first_field,
                format!("RouteSettings {name} cannot be applied"),
                "Mend what its Events name",
            )),
        }
    }

    fn entries_of(
        &self,
        reference: &Reference,
        field: &FieldPath,
    ) -> Result<&BTreeMap<String, String>, Fault> {
        if !reference.is(ObjectKind::ROUTE_SETTINGS, ObjectKind::SERVICE) {
            let problem = format!(
                "narthex has no filter of the kind {}",
                reference.kind_text(ObjectKind::SERVICE)
            );
            let finding = Finding::new(
                Reason::InvalidRoute,
                problem,
                "Write group: narthex.io and kind: RouteSettings",
            );
            return Err(Fault::new("InvalidKind", field.clone(), finding));
        }
        let name = self.route.name.sibling(&reference.name);
        let all = &self.context.store.route_settings;
        let found = all.get(&name, self.context.reads).ok_or_else(|| {
            let fix =
                create_or_choose(name.name(), all.names_in(name.namespace(), self.context.reads));
            let finding = Finding::new(
                Reason::RouteSettingsNotFound,
                format!("there is no RouteSettings {name}"),
                fix,
            );
            Fault::new("BackendNotFound", field.clone(), finding)
        })?;
        Ok(&found.spec.settings)
    }

    fn working_rules(&mut self, rule: &ValidRule, test: &Test) -> Result<Vec<Rule>, Fault> {
        let ValidRule { filters, settings, field, .. } = rule;
        let is_pattern = matches!(test.path, PathTest::Pattern(_));
        if settings.annotations.use_regex && !is_pattern {
            let problem = "its RouteSettings have use-regex, which is for a whole host, and this match is no regular expression";
            return Err(unsupported(
                field.clone(),
                problem,
                "Remove use-regex, and give the match type: RegularExpression if it is one",
            ));
        }
        // `rewrite-target` reads the path as a pattern.
        let is_rewritten = settings.annotations.rewrite_target.is_some();
        let source = if is_rewritten && !is_pattern {
            Pattern::escape(&test.text)
        } else {
            test.text.clone()
        };
        let plain = settings.route(&source, &self.defaults.settings, self.context);
        let Action::Forward(pattern) = &plain.action else {
            return Err(unsupported(
                field.clone(),
                "rewrite-target cannot be applied to this path",
                "Mend the path",
            ));
        };
        let (origin, action) = match self.redirect(filters, &test.path)? {
            Some(reply) => (self.origin(field.clone(), &test.text), Action::Reply(reply)),
            None => self.action(rule, pattern, test)?,
        };
        let mut route = Route {
            origin,
            rank: self.rank(test, true),
            action,
            response: extended(&plain.response, filters.response.clone()),
            ..plain
        };
        if let Some(cors) = &filters.cors {
            route
                .steps
                .insert(usize::from(settings.features.preflight.is_some()), cors.preflight.clone());
        }
        Ok(self.with_snippets(rules_for(test, route), rule, test))
    }

    /// Lays `configuration-snippet`, and the ConfigMap's snippets, over the rules.
    fn with_snippets(&self, rules: Vec<Rule>, rule: &ValidRule, test: &Test) -> Vec<Rule> {
        let RuleSettings { snippets, features, .. } = &*rule.settings;
        if !snippets.shape_routes() && !self.defaults.settings.snippets.shape_routes() {
            return rules;
        }
        let scope = ServerScope::new(None, self.context, &self.defaults.settings);
        // A snippet makes the response's steps anew, from those that it is told of.
        let mut annotated = features.annotated.clone();
        annotated.custom_headers.extend_from_slice(&rule.filters.response);
        let mut made = SharedRoutes::default();
        let mut shaped = Vec::new();
        for plain in &rules {
            let bare = Rule { condition: None, ..plain.clone() };
            let node = scope.path(
                bare,
                &annotated,
                snippets.location.as_ref(),
                Some(&plain.route),
                &mut made,
            );
            shaped.extend(flatten(vec![node]));
        }
        for Rule { condition, .. } in &mut shaped {
            let all = Vec::from_iter(condition.take().into_iter().chain(test.condition.clone()));
            *condition = if all.is_empty() { None } else { Some(Condition::All(all)) };
        }
        shaped
    }

    fn refusing_rules(&self, field: &FieldPath, test: &Test) -> Vec<Rule> {
        let route = Route {
            origin: self.origin(field.clone(), &test.text),
            rank: self.rank(test, false),
            response: self.defaults.settings.route_response.clone(),
            ..Route::new(Action::Reply(Reply::page(StatusCode::INTERNAL_SERVER_ERROR)))
        };
        rules_for(test, route)
    }

    fn rank(&self, test: &Test, is_working: bool) -> Rank {
        Rank { path: test.rank(), is_working, created: Reverse(self.created), spans_hosts: false }
    }
}

fn rules_for(test: &Test, route: Route) -> Vec<Rule> {
    let route = Arc::new(route);
    let rule = |path| Rule { path, condition: test.condition.clone(), route: route.clone() };
    test.paths().into_iter().map(rule).collect()
}

fn may_guard(rule: &RuleSpec) -> bool {
    rule.filters
        .iter()
        .any(|filter| filter.extension_ref.is_some() || filter.external_auth.is_some())
}
