//! The directives of nginx's rewrite phase.

use http::StatusCode;
use narthex_model::{
    Assignment, Case, Condition, Encoding, Hop, Pattern, Reply, Step, Template, Variable,
};

use super::Place::{self, *};
use super::passes::name_backend;
use super::{Call, Declaration, DirectiveResult, MANY};
use crate::nginx_lang::rewrites::{Replacement, escaping_groups};
use crate::nginx_lang::snippets::block::Statement;
use crate::nginx_lang::snippets::names::slot;
use crate::nginx_lang::values::Text;

const SCRIPTS: &[Place] = &[Server, ServerIf, Location, LocationIf, Auth, AuthIf];
const ROUTING: &[Place] = &[Server, ServerIf, Location, LocationIf];

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("return", SCRIPTS, 1..=2, answer),
    Declaration("rewrite", ROUTING, 2..=3, rewrite),
    Declaration("break", ROUTING, 0..=0, |call| {
        call.run([Step::Reroute(None), Step::Stop].map(Statement::Do))
    }),
    Declaration("if", &[Server, Location, Auth], 1..=MANY, branch),
    Declaration("set", SCRIPTS, 2..=2, set),
    Declaration("set_escape_uri", SCRIPTS, 1..=2, set_escaped),
    // Their variables are made before any directive is read.
    Declaration("map", &[Http], 2..=2, |_| Ok(())),
    Declaration("geo", &[Http], 1..=2, |_| Ok(())),
];

pub(super) fn is_redirect(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301..=303 | 307 | 308)
}

fn answer(call: &mut Call) -> DirectiveResult {
    let first = call.argument(0);
    let (status, text) = match first.parse::<StatusCode>() {
        Ok(status) if !status.is_informational() => (status, call.argument(1)),
        _ if call.arguments().len() == 1 && Text::is_url_start(first) => (StatusCode::FOUND, first),
        _ => return Err(format!("{first:.80?} is neither a status from 200 on nor a URL").into()),
    };
    let template = call.template(text)?;
    call.run([match status.as_u16() {
        _ if is_redirect(status) => Statement::Redirect(status, template),
        408 | 444 | 499 if text.is_empty() => Statement::Do(Step::HangUp(status)),
        400.. if text.is_empty() => Statement::Do(Step::Reply(Reply::fixed(status))),
        _ => Statement::Text(status, template),
    }])
}

fn rewrite(call: &mut Call) -> DirectiveResult {
    let matches =
        Condition::Matches(Variable::Path.into(), Pattern::new(call.argument(0), Case::Sensitive)?);
    let target =
        Text { text: call.argument(1).to_owned(), template: call.template(call.argument(1))? };
    let replacement = Replacement::of(&target);
    let redirect = |status| vec![Statement::Redirect(status, replacement.location())];
    let rewrite = |hop, stops: bool| {
        let mut steps = vec![Step::Rewrite(replacement.rewrite()), Step::Reroute(hop)];
        if stops {
            steps.push(Step::Stop);
        }
        steps.into_iter().map(Statement::Do).collect()
    };
    let statements = match call.argument(2) {
        "permanent" => redirect(StatusCode::MOVED_PERMANENTLY),
        "redirect" => redirect(StatusCode::FOUND),
        "" | "last" | "break" if target.is_url() => redirect(StatusCode::FOUND),
        "" => rewrite(Some(Hop::Rules), false),
        "last" => rewrite(Some(Hop::Rules), true),
        "break" => rewrite(None, true),
        flag => return Err(format!("{flag:.80?} is not last, break, redirect or permanent").into()),
    };
    call.run([Statement::When(matches, statements)])
}

fn branch(call: &mut Call) -> DirectiveResult {
    let condition = condition(call)?;
    let mut inner = call.inner_block(match call.place {
        Server => ServerIf,
        Auth => AuthIf,
        _ => LocationIf,
    });
    call.block.refuses |= inner.refuses;
    call.block.scope.take_from_script(&mut inner.scope);
    call.block.script.push(Statement::If(condition, Box::new(inner), call.by()));
    Ok(())
}

fn condition(call: &Call) -> DirectiveResult<Condition> {
    const BARE: &str = "its condition is not in parentheses";
    let mut words: Vec<&str> = call.arguments().iter().map(String::as_str).collect();
    // Either parenthesis may be a word of its own.
    let first = words.remove(0).strip_prefix('(').ok_or(BARE)?;
    if !first.is_empty() {
        words.insert(0, first);
    }
    let last = words.pop().and_then(|last| last.strip_suffix(')')).ok_or(BARE)?;
    if !last.is_empty() {
        words.push(last);
    }

    let subject = match words.first() {
        Some(variable) if variable.starts_with('$') => call.template(variable)?,
        Some(test) if test.trim_start_matches('!').starts_with('-') => {
            return Err("a snippet cannot look at files".into());
        }
        _ => return Err("its condition does not begin with a variable".into()),
    };
    let matches = |source, case| {
        DirectiveResult::Ok(Condition::Matches(subject.clone(), Pattern::new(source, case)?))
    };
    let (operator, operand) = match words[1..] {
        [] => {
            return Ok(!Condition::Any(
                ["", "0"].map(|no| Condition::equals(subject.clone(), no)).into(),
            ));
        }
        [operator, operand] => (operator, operand),
        _ => return Err("its condition is not one comparison".into()),
    };
    let test = match operator.strip_prefix('!').unwrap_or(operator) {
        "=" => Condition::Same(subject, call.template(operand)?),
        "~" => matches(operand, Case::Sensitive)?,
        "~*" => matches(operand, Case::Insensitive)?,
        _ => return Err(format!("{operator:.80?} is not =, !=, ~, !~, ~* or !~*").into()),
    };
    Ok(if operator.starts_with('!') { !test } else { test })
}

fn set(call: &mut Call) -> DirectiveResult {
    match call.argument(0) {
        "$proxy_upstream_name" if ROUTING.contains(&call.place) => return name_backend(call),
        "$limit_rate" => call.block.scope.sets_rate = Some(true),
        _ => {}
    }
    let sets_query = call.argument(0) == "$args" && ROUTING.contains(&call.place);
    let target = if sets_query { None } else { Some(slot(call.argument(0))?) };
    let store = |value| match target.clone() {
        Some(slot) => Step::Store(Assignment { slot, value }),
        None => Step::SetQuery(value),
    };
    // nginx escapes the groups that it stores, but only until a rewrite has matched.
    let plain = call.template(call.argument(1))?;
    let steps = match escaping_groups(&plain, Encoding::Argument) {
        escaped if escaped == plain => vec![store(plain)],
        escaped => vec![
            Step::When(Condition::RoutesAgain, vec![store(plain)]),
            Step::When(!Condition::RoutesAgain, vec![store(escaped)]),
        ],
    };
    call.run(steps.into_iter().map(Statement::Do))
}

fn set_escaped(call: &mut Call) -> DirectiveResult {
    let slot = slot(call.argument(0))?;
    let plain = call.template(call.arguments().last().map_or("", String::as_str))?;
    let escaped = Template::from(Variable::Encoded(
        Encoding::Component,
        Box::new(Variable::Slot(slot.clone())),
    ));
    let store = |value| Statement::Do(Step::Store(Assignment { slot: slot.clone(), value }));
    call.run([plain, escaped].map(store))
}
