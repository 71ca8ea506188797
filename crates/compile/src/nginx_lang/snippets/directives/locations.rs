//! Locations, and the ways from one to another.

use std::mem::replace;
use std::sync::Arc;

use http::StatusCode;
use narthex_model::{Action, Case, ErrorRoute, Hop, PathMatch, Pattern, Reply, Route, Step};

use super::Place::*;
use super::script::is_redirect;
use super::{Call, Declaration, DirectiveResult, Effect, MANY};
use crate::nginx_lang::snippets::block::{self, ErrorPage};

pub(super) const DECLARATIONS: &[Declaration] = &[
    Declaration("location", &[Server, Location], 1..=2, location),
    Declaration("internal", &[Location, Auth], 0..=0, |call| {
        call.block.scope.internal = Some(call.by());
        Ok(())
    }),
    Declaration("error_page", &[Http, Server, Location, LocationIf], 2..=MANY, error_page),
];

fn location(call: &mut Call) -> DirectiveResult {
    let first = call.argument(0);
    let (modifier, text) = match call.arguments() {
        [_, text] => (first, text.as_str()),
        _ => first.split_at(
            ["~*", "~", "=", "@"]
                .iter()
                .find(|start| first.starts_with(*start))
                .map_or(0, |start| start.len()),
        ),
    };
    let path = match modifier {
        "@" if call.place == Server => None,
        "@" => return Err("a named location belongs in a server snippet".into()),
        "" | "^~" => Some(PathMatch::Prefix(text.into())),
        "=" => Some(PathMatch::Exact(text.into())),
        "~" => Some(PathMatch::Pattern(Pattern::new(text, Case::Sensitive)?)),
        "~*" => Some(PathMatch::Pattern(Pattern::new(text, Case::Insensitive)?)),
        _ => return Err(format!("{modifier:.80?} is not =, ^~, ~ or ~*").into()),
    };
    let guards = call.reader.effect(call.directive) == Effect::Guards;
    let is_fixed = matches!(path, Some(PathMatch::Prefix(_) | PathMatch::Exact(_)));
    let outer = replace(&mut call.reader.location, if is_fixed { Some(text.into()) } else { None });
    call.reader.depth += 1;
    let block = call.inner_block(Location);
    call.reader.depth -= 1;
    call.reader.location = outer;
    match path {
        Some(path) => call.block.locations.push(block::Location {
            path,
            shuts_out_patterns: modifier == "^~",
            guards,
            block,
        }),
        None => call.block.named.push((text.into(), block)),
    }
    Ok(())
}

fn error_page(call: &mut Call) -> DirectiveResult {
    let Some((target, mut codes)) = call.arguments().split_last() else { return Ok(()) };
    let status = |code: &str, range: std::ops::Range<u16>| {
        let status =
            code.parse::<StatusCode>().ok().filter(|status| range.contains(&status.as_u16()));
        status.ok_or_else(|| {
            format!("{code:.80?} is not a status from {} to {}", range.start, range.end - 1)
        })
    };
    // The outer `None` keeps the error's status, and the inner one takes the page's own.
    let mut given = None;
    if let Some((code, others)) =
        codes.split_last().and_then(|(last, others)| Some((last.strip_prefix('=')?, others)))
    {
        given = Some(if code.is_empty() { None } else { Some(status(code, 200..1000)?) });
        codes = others;
    }
    let statuses: Vec<_> =
        codes.iter().map(|code| status(code, 300..600)).collect::<Result<_, _>>()?;
    if statuses.iter().any(|status| (494..=497).contains(&status.as_u16())) {
        return Err(super::DirectiveError::harmless(
            "narthex has none of nginx's own statuses 494 to 497",
        ));
    }
    let url = call.template(target)?;
    let by = call.by();
    let pages = &mut call.block.scope.error_pages;
    let hop = match (target.strip_prefix('@'), target.chars().next()) {
        (Some(name), _) if !name.contains('$') => Hop::Named(name.into()),
        (None, Some('/')) => Hop::Get(url),
        (None, _) if !target.starts_with('$') || target.starts_with("$scheme") => {
            let status =
                given.flatten().filter(|&status| is_redirect(status)).unwrap_or(StatusCode::FOUND);
            pages.push(ErrorPage::Redirect { statuses, status, url, by });
            return Ok(());
        }
        _ => return Err("its target has to be written as a path, a URL or an @name".into()),
    };
    pages.extend(statuses.into_iter().map(|caught| {
        let steps = given
            .unwrap_or(Some(caught))
            .map(Step::SetStatus)
            .into_iter()
            .chain([Step::Reroute(Some(hop.clone()))]);
        let steps = vec![Step::By(by.clone(), steps.collect())];
        let route = Route { steps, ..Route::new(Action::Reply(Reply::fixed(caught))) };
        ErrorPage::Ready(ErrorRoute {
            statuses: vec![caught],
            route: Arc::new(route),
            by: by.clone(),
        })
    }));
    Ok(())
}
