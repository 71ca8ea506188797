//! What a server or a location says for itself, before anything is inherited.

use std::sync::Arc;

use narthex_model::{
    Access, BackendTls, ClientAuth, Condition, ErrorRoute, Guard, Oidc, Profile, Provenance,
    ResponseStep, SetHeader, Variable,
};

use crate::dialects::f5::keys::Inheritance;
use crate::nginx_lang::snippets::block::{Block, Scope};

#[derive(Clone, Default)]
pub(crate) struct Level {
    pub(crate) scope: Scope,
    pub(crate) snippet: Option<Arc<Block>>,
    pub(crate) inheritance: Option<Inheritance>,
    pub(crate) password: Option<Guard>,
    pub(crate) token: Option<Guarded<Guard>>,
    pub(crate) api_key: Option<Guard>,
    pub(crate) sign_in: Option<(Arc<Oidc>, Provenance)>,
    /// The server itself is in `scope`. This is where it has clients sent that it turns away.
    pub(crate) auth_server: Option<Guarded<()>>,
    pub(crate) cors: Option<Arc<[ResponseStep]>>,
    pub(crate) backend_tls: Option<Arc<BackendTls>>,
    /// Only a server has this.
    pub(crate) client_auth: Option<ClientAuth>,
    /// A guard cannot be applied, so all that it covers answers 500.
    pub(crate) is_broken: bool,
}

/// A guard, and the page for the clients that it answers with 401.
#[derive(Clone)]
pub(crate) struct Guarded<T> {
    pub(crate) guard: T,
    pub(crate) page: Option<ErrorRoute>,
}

impl Level {
    /// Its scope with its snippet's, and all that it inherits. `mode` is the one in force.
    pub(super) fn scope_within(
        &self,
        own: Option<&Scope>,
        snippet: &Scope,
        outer: &Scope,
        mode: Inheritance,
    ) -> Scope {
        let mut scope =
            own.map_or_else(|| self.scope.and(snippet), |own| self.scope.and(own).and(snippet));
        // nginx would not load both, so no snippet lifts a guard of its own level.
        if self.password.is_some() {
            scope.asks_for_password = Some(true);
        }
        if self.auth_server.is_some() {
            scope.asks_auth_server = Some(true);
            scope.auth_location.clone_from(&self.scope.auth_location);
        }
        let added_headers = match mode {
            Inheritance::On if scope.added_headers.is_empty() => outer.added_headers.clone(),
            Inheritance::On | Inheritance::Off => scope.added_headers.clone(),
            Inheritance::Merge => [&scope.added_headers[..], &outer.added_headers].concat(),
        };
        Scope { added_headers, ..scope.of_location(outer) }
    }

    /// A guard of its own replaces the server's of the same kind.
    pub(super) fn access_within(&self, server: &Self) -> Option<Arc<Access>> {
        let sign_in = self.sign_in.as_ref().or(server.sign_in.as_ref());
        let guards = [
            self.password.as_ref().or(server.password.as_ref()).cloned(),
            self.token.as_ref().or(server.token.as_ref()).map(|token| token.guard.clone()),
            self.api_key.as_ref().or(server.api_key.as_ref()).cloned(),
            sign_in.map(|(oidc, by)| Guard::SignIn(oidc.clone(), by.clone())),
        ];
        let access = Access {
            guards: guards.into_iter().flatten().collect(),
            reserved_headers: sign_in.map(|_| Profile::PREFIX),
            ..Access::default()
        };
        if access.is_empty() { None } else { Some(Arc::new(access)) }
    }

    pub(super) fn pages_within(&self, server: &Self) -> Vec<ErrorRoute> {
        let of_token = self.token.as_ref().or(server.token.as_ref()).map(|it| &it.page);
        let of_auth_server =
            self.auth_server.as_ref().or(server.auth_server.as_ref()).map(|it| &it.page);
        of_token.into_iter().chain(of_auth_server).flatten().cloned().collect()
    }
}

pub(crate) fn hsts(value: &str, is_behind_proxy: bool) -> ResponseStep {
    let is_secure = if is_behind_proxy {
        Condition::equals(forwarded_proto(), "https")
    } else {
        Condition::Tls
    };
    ResponseStep::When(
        is_secure,
        vec![ResponseStep::Add(SetHeader::new("Strict-Transport-Security", value))],
    )
}

pub(crate) fn forwarded_proto() -> Variable {
    Variable::Header("x-forwarded-proto".into())
}
