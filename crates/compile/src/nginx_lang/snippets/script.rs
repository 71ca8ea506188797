//! From a snippet's statements to steps. A long script on many paths or hosts is there only once.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use http::StatusCode;
use narthex_model::{Condition, Part, Reply, Route, Step, Template, Variable};

use super::block::{Scope, Statement};
use super::media_types::media_type;
use crate::nginx_lang::rewrites::redirect_base;

/// Statements in a row whose steps owe nothing to the route that they stand in.
pub(crate) struct Run {
    pub(crate) statements: Vec<Statement>,
    has_ifs: bool,
    /// The steps that some route still has.
    built: Mutex<Vec<(Inherited, Weak<[Step]>)>>,
}

/// All that steps take from their scope.
#[derive(PartialEq)]
struct Inherited {
    default_type: String,
    redirect_base: Template,
}

/// Gives the route that takes over in an `if` with this scope, if any does.
type Adopt<'a> = dyn FnMut(&Scope) -> Option<Arc<Route>> + 'a;

/// Puts all but the `if`s that have settings of their own into [`Run`]s.
pub(crate) fn into_runs(statements: Vec<Statement>) -> Vec<Statement> {
    let mut grouped = Vec::new();
    let mut statements = statements.into_iter().peekable();
    while statements.peek().is_some() {
        let run =
            Vec::from_iter(std::iter::from_fn(|| statements.next_if(|it| !it.has_settings())));
        if !run.is_empty() {
            let has_ifs = run.iter().any(|statement| matches!(statement, Statement::If(..)));
            let run = Run { statements: run, has_ifs, built: Mutex::default() };
            grouped.push(Statement::Run(Arc::new(run)));
        }
        grouped.extend(statements.next());
    }
    grouped
}

/// The steps of `statements`. `default_type` holds unless the scope has its own.
pub(crate) fn script(
    statements: &[Statement],
    scope: &Scope,
    default_type: &str,
    adopt: &mut Adopt,
) -> Vec<Step> {
    let mut steps = Vec::with_capacity(statements.len());
    for statement in statements {
        match statement {
            Statement::Do(step) => steps.push(step.clone()),
            Statement::Redirect(status, url) => steps.extend(redirect(*status, url, scope)),
            Statement::Text(status, text) => {
                let media_type = media_type(type_in(scope, default_type));
                steps.push(Step::Reply(Reply::fixed(*status).with_text(media_type, text.clone())));
            }
            Statement::When(condition, inner) => {
                steps
                    .push(Step::When(condition.clone(), script(inner, scope, default_type, adopt)));
            }
            Statement::By(by, inner) => {
                steps.push(Step::By(by.clone(), script(inner, scope, default_type, adopt)));
            }
            Statement::If(condition, inner, by) => {
                let adopted = adopt(&inner.scope).map(Step::Adopt);
                let inner = script(&inner.script, scope, default_type, adopt);
                let inner = adopted.into_iter().chain(inner).collect();
                steps.push(Step::When(condition.clone(), inner).by(by.clone()));
            }
            Statement::Run(run) if run.has_ifs && adopt(&Scope::default()).is_some() => {
                steps.extend(script(&run.statements, scope, default_type, adopt));
            }
            Statement::Run(run) => steps.push(Step::Shared(run.steps(scope, default_type))),
        }
    }
    steps
}

impl Run {
    fn steps(&self, scope: &Scope, default_type: &str) -> Arc<[Step]> {
        let inherited = Inherited {
            default_type: type_in(scope, default_type).to_owned(),
            redirect_base: redirect_base_of(scope),
        };
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        let mut alike = built.iter().filter(|(other, _)| *other == inherited);
        if let Some(steps) = alike.find_map(|(_, steps)| steps.upgrade()) {
            return steps;
        }
        let steps: Arc<[Step]> =
            script(&self.statements, scope, default_type, &mut |_| None).into();
        built.retain(|(_, steps)| steps.strong_count() > 0);
        built.push((inherited, Arc::downgrade(&steps)));
        steps
    }
}

/// nginx makes a whole URL of a `Location` that turns out to begin with a slash.
pub(crate) fn redirect(status: StatusCode, url: &Template, scope: &Scope) -> Vec<Step> {
    let [in_host, as_it_is] = [redirect_base_of(scope).then(url.clone()), url.clone()]
        .map(|url| Step::Reply(Reply::redirect(status, url)));
    match url.parts().first() {
        Some(Part::Text(start)) if start.starts_with('/') => vec![in_host],
        Some(Part::Text(_) | Part::Variable(Variable::Scheme)) => vec![as_it_is],
        _ => vec![
            Step::When(Condition::StartsWith(url.clone(), "/".into()), vec![in_host]),
            as_it_is,
        ],
    }
}

pub(crate) fn redirect_base_of(scope: &Scope) -> Template {
    redirect_base(
        scope.redirects_are_absolute == Some(false),
        scope.redirects_name_port == Some(true),
    )
}

fn type_in<'a>(scope: &'a Scope, default_type: &'a str) -> &'a str {
    scope.default_type.as_deref().unwrap_or(default_type)
}
