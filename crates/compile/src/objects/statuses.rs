//! Which addresses the cluster's statuses show, and which are narthex's own.

use std::collections::BTreeSet;
use std::net::IpAddr;

use narthex_model::Subject;

use crate::incremental::{Input, Reads};

#[derive(Default)]
pub(crate) struct Statuses {
    /// The first IP address of each Ingress, Service and Gateway, whichever controller wrote it. `None` sorts
    /// first, which gives each address's objects a lower bound.
    shown: BTreeSet<(IpAddr, Option<Subject>)>,
    /// What narthex writes to the Ingresses at its own address.
    published: Vec<String>,
}

impl Statuses {
    /// The objects whose status shows this address.
    pub(crate) fn showing(&self, address: IpAddr, reads: &Reads) -> impl Iterator<Item = &Subject> {
        reads.note(shown_input(address));
        let from_here = self.shown.range((address, None)..);
        let own = from_here.take_while(move |(shown, _)| *shown == address);
        own.filter_map(|(_, object)| object.as_ref())
    }

    pub(crate) fn is_published(&self, address: &str, reads: &Reads) -> bool {
        reads.note(published_input());
        self.published.iter().any(|own| own == address)
    }

    pub(super) fn set_shown(
        &mut self,
        old: Option<(IpAddr, Subject)>,
        new: Option<(IpAddr, Subject)>,
        changed: &mut Vec<Input>,
    ) {
        if old == new {
            return;
        }
        if let Some((address, object)) = old {
            changed.push(shown_input(address));
            self.shown.remove(&(address, Some(object)));
        }
        if let Some((address, object)) = new {
            changed.push(shown_input(address));
            self.shown.insert((address, Some(object)));
        }
    }

    pub(super) fn set_published(&mut self, addresses: Vec<String>, changed: &mut Vec<Input>) {
        if self.published != addresses {
            self.published = addresses;
            changed.push(published_input());
        }
    }
}

fn shown_input(address: IpAddr) -> Input {
    Input::of(("shown", address))
}

fn published_input() -> Input {
    Input::of("published")
}
