use narthex_model::{Action, BackendId, ExternalAuth, Forward, Part, Protocol, Route};

use super::Block;
use super::block::Scope;
use super::script::script;
use crate::dialects::nginx::Settings;

impl Block {
    /// Applies an auth snippet. `like` is any forward, for the directives that change one.
    pub(in crate::dialects::nginx) fn shape_auth(
        &self,
        auth: &mut ExternalAuth,
        like: &Forward,
        settings: &Settings,
    ) {
        auth.steps = script(&self.script, &Scope::default(), settings, &mut |_| None);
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
        self.scope.changes.iter().for_each(|change| (change.apply)(&mut changed));
        let Action::Forward(forward) = changed.action else { return };
        call.timeouts = forward.timeouts;
        match forward.method.as_ref().map(|method| method.parts()) {
            Some([Part::Text(method)]) => call.method = method.parse().ok(),
            // Only `$request_method` makes sense there.
            Some(_) => call.method = None,
            None => {}
        }
    }
}
