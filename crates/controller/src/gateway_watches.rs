//! Gateway API's kinds are watched only once narthex has a GatewayClass, so a cluster that has
//! none, or a role without the rights, pays for one watch.

use std::collections::BTreeSet;

use narthex_compile::{Kind, Options, Update};

use crate::scope::{Scope, gateway_scopes};

#[derive(Default)]
pub(crate) struct GatewayWatches {
    has_begun: bool,
    unlisted: BTreeSet<Scope>,
    /// A route must not be served before its policies and settings are known.
    held: Vec<Update>,
}

impl GatewayWatches {
    /// The scopes to watch from now on. There are none from the second call on.
    pub(crate) fn begin(&mut self, options: &Options) -> BTreeSet<Scope> {
        if std::mem::replace(&mut self.has_begun, true) {
            return BTreeSet::new();
        }
        self.unlisted = gateway_scopes(options);
        self.unlisted.clone()
    }

    pub(crate) fn is_loading(&self) -> bool {
        !self.unlisted.is_empty()
    }

    /// Returns whether the scope was still awaited.
    pub(crate) fn note_listed(&mut self, scope: &Scope) -> bool {
        self.unlisted.remove(scope)
    }

    /// The updates that may be applied now. Those of other kinds never wait, so a list that keeps
    /// failing holds up no Ingress.
    pub(crate) fn pass(&mut self, kind: Kind, update: Update) -> Vec<Update> {
        if self.is_loading() && kind.of_gateway_api().is_none() {
            return vec![update];
        }
        self.held.push(update);
        if self.is_loading() { Vec::new() } else { std::mem::take(&mut self.held) }
    }
}
