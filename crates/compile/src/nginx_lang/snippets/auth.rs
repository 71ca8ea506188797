//! Applies a block to guards that have no route of their own.

use narthex_model::{
    Access, Action, BackendId, ExternalAuth, Forward, Guard, Part, Protocol, Route,
};

use super::block::{Block, Scope};
use super::script::script;

impl Block {
    /// Applies an auth snippet. `like` is any forward, for the directives that change one.
    pub(crate) fn shape_auth(&self, auth: &mut ExternalAuth, like: &Forward, default_type: &str) {
        auth.steps = script(&self.script, &Scope::default(), default_type, &mut |_| None);
        auth.source = self.source.clone();
        auth.call.headers.extend_from_slice(&self.scope.proxy_headers);

        let call = &mut auth.call;
        let forward = Forward {
            backend: BackendId::new(""),
            protocol: Protocol::Http1,
            timeouts: call.timeouts,
            ..like.clone()
        };
        let mut changed = Route::new(Action::Forward(Box::new(forward)));
        for change in &self.scope.changes {
            (change.apply)(&mut changed);
        }
        let Action::Forward(forward) = changed.action else { return };
        call.timeouts = forward.timeouts;
        match forward.method.as_ref().map(|method| method.parts()) {
            Some([Part::Text(method)]) => call.method = method.parse().ok(),
            // Only `$request_method` makes sense there.
            Some(_) => call.method = None,
            None => {}
        }
    }

    /// Adds a canary's lists and limits to its annotations'. What is inherited, its main route has.
    pub(crate) fn shape_canary_access(&self, access: &mut Access) {
        let scope = &self.scope;
        scope.drop_guards_that_are_off(access);
        if !scope.addresses.is_empty() {
            match access.guards.first_mut() {
                Some(Guard::Addresses(lists)) => lists.extend_from_slice(&scope.addresses),
                _ => access.guards.insert(0, Guard::Addresses(scope.addresses.clone())),
            }
        }
        access.any_suffices = scope.any_guard_suffices.unwrap_or(access.any_suffices);
        access.more_limits = [&scope.rate_limits[..], &scope.connection_limits].concat();
    }
}

impl Scope {
    pub(crate) fn drop_guards_that_are_off(&self, access: &mut Access) {
        access.guards.retain(|guard| match guard {
            Guard::Basic { .. } => self.asks_for_password != Some(false),
            Guard::External(_) => self.asks_auth_server != Some(false),
            _ => true,
        });
    }
}
