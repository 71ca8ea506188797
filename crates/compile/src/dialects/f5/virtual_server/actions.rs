//! What a route does with a request, and with an error.

use std::sync::{Arc, LazyLock};

use http::StatusCode;
use narthex_model::{
    Action, Case, ErrorRoute, FieldPath, PathMatch, Provenance, Reply, Route, SetHeader, Step,
};

use super::routes::{Routing, modifier_of};
use crate::dialects::f5::builder::{Builder, unescaped};
use crate::dialects::f5::keys::{added, header};
use crate::dialects::f5::server::{Level, LocationPath, replacing_prefix};
use crate::nginx_lang::snippets::block::{ErrorPage, Scope};
use crate::nginx_lang::snippets::directives::IGNORABLE_HEADERS;
use crate::nginx_lang::snippets::size::ROUTE_BYTES;
use crate::nginx_lang::values::{HeaderName, RedirectCode, Text};
use crate::nginx_routes::headers::overridden;
use crate::objects::f5::{self, Answer, Header, Proxy, Redirect};
use crate::report::create_or_choose;

/// A client of gRPC understands only its own statuses.
static GRPC_PAGES: LazyLock<Vec<ErrorPage>> = LazyLock::new(|| {
    let table: [(&[u16], _, _); 7] = [
        (&[408], "4", "deadline exceeded"),
        (&[403], "7", "permission denied"),
        (&[413, 414], "8", "resource exhausted"),
        (&[404], "12", "unimplemented"),
        (&[400, 405, 415, 426, 500, 501], "13", "internal error"),
        (&[429, 502, 503, 504], "14", "unavailable"),
        (&[401], "16", "unauthenticated"),
    ];
    let row = |(codes, status, message): (&[u16], &str, &str)| {
        let mut reply = Reply::fixed(StatusCode::OK).with_text("application/grpc", "");
        reply.headers.extend([
            SetHeader::new("grpc-status", status),
            SetHeader::new("grpc-message", message),
        ]);
        let statuses = codes.iter().copied().flat_map(StatusCode::from_u16).collect();
        page(statuses, reply, Provenance::Other("the upstream's type grpc"))
    };
    table.map(row).into()
});

impl Builder<'_> {
    /// The route, and the directives of its location. `None` comes with a rejection.
    pub(super) fn action(
        &mut self,
        spec: &f5::Action,
        path: &LocationPath,
        field: &FieldPath,
        level: &Level,
        routing: &Routing,
    ) -> Option<(Route, Scope)> {
        let reply = match (spec.pass.as_str(), &spec.proxy, &spec.redirect, &spec.answer) {
            ("", Some(proxy), None, None) => return self.proxy(proxy, path, field, level, routing),
            ("", None, Some(redirect), None) => {
                self.redirect(redirect, &field.child("redirect"))?
            }
            ("", None, None, Some(answer)) => {
                self.answer(answer, StatusCode::OK, "text/plain", &field.child("return"))?
            }
            (upstream, None, None, None) if !upstream.is_empty() => {
                let proxy = Proxy { upstream: upstream.into(), ..Proxy::default() };
                return self.proxy(&proxy, path, field, level, routing);
            }
            _ => {
                self.invalid(
                    field,
                    "it does not say one thing",
                    "Give it one of pass, proxy, redirect and return",
                );
                return None;
            }
        };
        Some((self.route(Action::Reply(reply), path, field), Scope::default()))
    }

    pub(super) fn route_error_pages(
        &mut self,
        pages: &[f5::ErrorPage],
        field: &FieldPath,
    ) -> Vec<ErrorPage> {
        let mut made = Vec::new();
        for (index, spec) in pages.iter().enumerate() {
            let field = field.index(index);
            for code in &spec.codes {
                let Some(caught) = self.status(*code, 300, &field.child("codes")) else { break };
                let body = spec.answer.as_ref().map_or(0, |answer| answer.body.len());
                if !self.spend(&field, ROUTE_BYTES + body, "Give it fewer codes") {
                    return made;
                }
                let reply = match (&spec.answer, &spec.redirect) {
                    (Some(answer), None) => {
                        self.answer(answer, caught, "text/html", &field.child("return"))
                    }
                    (None, Some(redirect)) => self.redirect(redirect, &field.child("redirect")),
                    _ => {
                        self.invalid(
                            &field,
                            "it has both return and redirect, or neither",
                            "Give it one of them",
                        );
                        None
                    }
                };
                made.extend(reply.map(|reply| page(vec![caught], reply, self.by(&field))));
            }
        }
        made
    }

    fn proxy(
        &mut self,
        spec: &Proxy,
        path: &LocationPath,
        field: &FieldPath,
        level: &Level,
        routing: &Routing,
    ) -> Option<(Route, Scope)> {
        let Some(named) = routing.upstreams.get(&spec.upstream) else {
            let fix =
                create_or_choose(&spec.upstream, routing.upstreams.keys().map(String::as_str));
            self.invalid(field, format!("there is no upstream {:.80?}", spec.upstream), fix);
            return None;
        };
        let own_field = field.child("proxy");
        let mut forward = self.forward(&named.target, &named.tuning, routing.scheme.clone());
        let set = self.headers(&spec.request_headers.set, &own_field.child("requestHeaders"))?;
        forward.headers = overridden(&forward.headers, set);
        forward.passes_headers = spec.request_headers.pass != Some(false);
        forward.intercepts_errors = !level.scope.error_pages.is_empty() && !named.target.is_grpc;

        let response = &spec.response_headers;
        let response_field = own_field.child("responseHeaders");
        let add = self.headers(&response.add, &response_field)?.into_iter().zip(&response.add);
        let is_ignored =
            |known: &&str| response.ignore.iter().any(|name| name.eq_ignore_ascii_case(known));
        let scope = Scope {
            added_headers: add.map(|(header, spec)| added(header, spec.always)).collect(),
            hidden_headers: self.header_names(&response.hide, &response_field)?,
            passed_headers: self.header_names(&response.pass, &response_field)?,
            ignored_headers: IGNORABLE_HEADERS.into_iter().filter(is_ignored).collect(),
            error_pages: if named.target.is_grpc { GRPC_PAGES.clone() } else { Vec::new() },
            passes_upgrade: Some(true),
            ..Scope::default()
        };
        let steps = self
            .rewrite_path(&spec.rewrite_path, path, &own_field.child("rewritePath"))
            .into_iter()
            .collect();
        Some((
            Route {
                steps,
                ..self.passing_route(forward, &named.target, &named.tuning, path, field)
            },
            scope,
        ))
    }

    fn rewrite_path(&mut self, text: &str, path: &LocationPath, field: &FieldPath) -> Option<Step> {
        let target: Text = self.value(field, text)?;
        match &path.matcher {
            PathMatch::Pattern(pattern) => {
                let case = if modifier_of(&path.text).0 == "~*" {
                    Case::Insensitive
                } else {
                    Case::Sensitive
                };
                self.rewrite(&format!("^{}", pattern.source()), case, &target, field)
            }
            PathMatch::Exact(prefix) | PathMatch::Prefix(prefix) => {
                let (source, target) = replacing_prefix(prefix, &target);
                self.rewrite(&source, Case::Sensitive, &target, field)
            }
        }
    }

    fn redirect(&mut self, spec: &Redirect, field: &FieldPath) -> Option<Reply> {
        let code = if spec.code == 0 { 301 } else { spec.code };
        let RedirectCode(status) = self.number(&field.child("code"), Some(code))?;
        if !spec.url.contains("://") {
            self.invalid(
                &field.child("url"),
                "it is no whole URL",
                "Begin it with https:// or ${scheme}://",
            );
        }
        Some(Reply::redirect(status, self.required(&field.child("url"), &unescaped(&spec.url))?))
    }

    /// `status` and `media_type` hold unless it has its own.
    fn answer(
        &mut self,
        spec: &Answer,
        status: StatusCode,
        media_type: &str,
        field: &FieldPath,
    ) -> Option<Reply> {
        let status = if spec.code == 0 {
            status
        } else {
            self.status(spec.code, 200, &field.child("code"))?
        };
        let media_type = if spec.media_type.is_empty() { media_type } else { &spec.media_type };
        let Text { template, .. } = self.required(&field.child("body"), &unescaped(&spec.body))?;
        let mut reply = Reply::fixed(status).with_text(media_type, template);
        reply.headers.extend(self.headers(&spec.headers, &field.child("headers"))?);
        Some(reply)
    }

    fn status(&mut self, code: i64, least: i64, field: &FieldPath) -> Option<StatusCode> {
        if !(least..600).contains(&code) {
            self.invalid(
                field,
                format!("{code} is not valid"),
                format!("Write a status from {least} to 599"),
            );
            return None;
        }
        StatusCode::from_u16(code.try_into().ok()?).ok()
    }

    fn headers(&mut self, all: &[Header], field: &FieldPath) -> Option<Vec<SetHeader>> {
        let parsed = all.iter().map(|it| header(&it.name, &it.value, &self.declarations.names));
        let parsed = parsed.collect::<Result<_, _>>();
        let complain = |why: Option<String>| {
            self.invalid(field, why.unwrap_or("a header is not valid".into()), "Mend or remove it")
        };
        parsed.map_err(complain).ok()
    }

    fn header_names(&mut self, names: &[String], field: &FieldPath) -> Option<Vec<Box<str>>> {
        names
            .iter()
            .map(|name| self.required(field, name).map(|HeaderName(name)| name.into()))
            .collect()
    }
}

fn page(statuses: Vec<StatusCode>, reply: Reply, by: Provenance) -> ErrorPage {
    ErrorPage::Ready(ErrorRoute { statuses, route: Arc::new(Route::new(Action::Reply(reply))), by })
}
