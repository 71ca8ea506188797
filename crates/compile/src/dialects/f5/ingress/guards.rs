//! The guards that an Ingress's annotations ask for.

use std::sync::Arc;

use http::StatusCode;
use narthex_model::{Action, ErrorRoute, FieldPath, Limits, Reply, Route};

use super::{Read, annotation};
use crate::dialects::f5::builder::Builder;
use crate::dialects::f5::policies::{RateFields, TokenFields};
use crate::dialects::f5::server::{Guarded, Level};

impl Builder<'_> {
    /// `has_tls` is given for a whole server, and not for a minion.
    pub(super) fn guards(
        &mut self,
        Read { annotations, plus, .. }: &Read,
        has_tls: Option<bool>,
    ) -> Level {
        let of_plus = |key: &str| FieldPath::annotation(&format!("nginx.com/{key}"));
        let lists = [
            (&annotations.policies, annotation("policies")),
            (&plus.policies, of_plus("policies")),
        ];
        let named =
            lists.iter().flat_map(|(list, field)| list.0.iter().map(move |name| (name, field)));
        let named =
            Vec::from_iter(named.map(|(name, field)| (self.name().resolve(name), field.clone())));
        let mut level = self.with_policies(&named, has_tls);
        level.inheritance = annotations
            .add_header_inherit
            .filter(|_| annotations.given.contains(&"add-header-inherit"));

        if !annotations.basic_auth_secret.is_empty() {
            let field = annotation("basic-auth-secret");
            let password = self.password(
                &annotations.basic_auth_secret,
                &annotations.basic_auth_realm,
                &field,
            );
            level.password = password.map_err(|it| self.break_level(&mut level, &field, it)).ok();
        }
        if !plus.jwt_key.is_empty() {
            let field = of_plus("jwt-key");
            let page = plus.jwt_login_url.clone().map(|url| ErrorRoute {
                statuses: vec![StatusCode::UNAUTHORIZED],
                route: Arc::new(Route::new(Action::Reply(Reply::redirect(StatusCode::FOUND, url)))),
                by: self.by(&of_plus("jwt-login-url")),
            });
            let given = TokenFields { realm: &plus.jwt_realm, token: plus.jwt_token.clone() };
            let guard = self.own_keys(&plus.jwt_key).map(|keys| self.token(keys, given, &field));
            let guard = guard.map_err(|it| self.break_level(&mut level, &field, it)).ok();
            level.token = guard.map(|guard| Guarded { guard, page });
        }
        level
    }

    /// All paths of an Ingress share one count.
    pub(super) fn rate_limit(&self, Read { annotations, .. }: &Read) -> Option<Limits> {
        let given = RateFields {
            rate: annotations.limit_req_rate.filter(|_| !annotations.limit_req_dry_run)?,
            key: annotations.limit_req_key.clone(),
            burst: annotations.limit_req_burst,
            delay: annotations.limit_req_delay,
            has_no_delay: annotations.limit_req_no_delay,
            is_scaled: annotations.limit_req_scale,
            status: annotations.limit_req_reject_code.0,
        };
        Some(self.limits(
            format!("F5's {}", self.owner.object),
            given,
            &annotation("limit-req-rate"),
        ))
    }
}
