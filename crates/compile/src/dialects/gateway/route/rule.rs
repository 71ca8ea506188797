//! One rule of an HTTPRoute or a GRPCRoute.
//!
//! A rule that is invalid, or whose RouteSettings are, keeps its matches and answers 500. Were it
//! left out, its requests would reach a wider rule without its guards.

use std::cmp::Reverse;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{
    Action, Condition, FailureReason, FieldPath, Pattern, Rank, Reply, Route, Rule,
};

use super::filters::Filters;
use super::matches::{Entry, PathTest, Test};
use super::{RouteCompiler, limits, rule_field, unsupported};
use crate::dialects::gateway::fault::Fault;
use crate::dialects::gateway::route_settings::RuleSettings;
use crate::nginx_lang::headers::extended;
use crate::nginx_routes::server::{ServerScope, SharedRoutes, flatten};
use crate::objects::gateway::{MatchSpec, RuleSpec};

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
                    (Test::around(matched, self.is_grpc()), None)
                }
                Err(fault) => {
                    self.found.invalid.entry(index).or_insert(fault.so("it matches nothing"));
                    continue;
                }
            };
            let sign_in = rule.as_ref().and_then(|rule| rule.settings.features.sign_in.clone());
            let guarded = rules.as_ref().and_then(|rules| Some(rules.last()?.route.clone()));
            self.found.content.sign_ins.extend(sign_in.zip(guarded));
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

    fn working_rules(&mut self, rule: &ValidRule, test: &Test) -> Result<Vec<Rule>, Fault> {
        let ValidRule { filters, settings, field, .. } = rule;
        let bytes = limits::bytes_per_match(rule.spec).saturating_add(settings.bytes_per_match);
        self.spend(bytes, field, "Split the route, or give it fewer matches or parents")?;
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
            response: self.defaults.settings.http.path_response.clone(),
            ..Route::new(Action::Reply(Reply::error(
                StatusCode::INTERNAL_SERVER_ERROR,
                FailureReason::RouteRefused,
            )))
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
    rule.all_filters()
        .any(|filter| filter.extension_ref.is_some() || filter.external_auth.is_some())
}
