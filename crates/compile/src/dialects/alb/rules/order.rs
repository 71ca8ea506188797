//! Puts the entries of a group's members on one listener.

use std::sync::Arc;
use std::time::Duration;

use narthex_model::{Action, Condition, ObjectName, Reason, Route, Rule};

use super::{Entry, refusal};
use crate::report::Finding;

/// An entry, as it stands on one listener.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'a> {
    pub(crate) owner: &'a ObjectName,
    pub(crate) entry: &'a Entry,
    refuses: bool,
    /// Sign-in cannot work here, and the operator has waived it or the entry is for challenges.
    is_open: bool,
}

impl<'a> Placed<'a> {
    /// `None` for a redirect that would lead back to itself, which an ALB leaves out. The finding
    /// says why the entry cannot work on this listener.
    pub(crate) fn on(
        (port, tls): (u16, bool),
        owner: &'a ObjectName,
        entry: &'a Entry,
        owner_refuses: bool,
        may_skip_sign_in: bool,
    ) -> Option<(Self, Option<Finding>)> {
        let redirect = entry.redirect.as_ref();
        if redirect.is_some_and(|redirect| redirect.is_loop(&entry.matcher, port, tls)) {
            return None;
        }
        let lacks_tls = entry.sign_in.is_some() && !tls;
        let finding = if lacks_tls && !may_skip_sign_in && !entry.is_challenge {
            let fix = format!(
                "Set ssl-redirect, or leave this port open as AWS does by --ignore-unsupported=auth-type@{owner}"
            );
            Some(Finding::new(Reason::UnsupportedAnnotation, "sign-in works only over HTTPS", fix))
        } else if tls && redirect.is_some_and(|redirect| redirect.leaves_tls()) {
            Some(Finding::new(
                Reason::InvalidAnnotation,
                "its action redirects from HTTPS to HTTP",
                "Change the protocol",
            ))
        } else {
            None
        };
        let refuses = entry.refuses || (owner_refuses && !entry.is_challenge) || finding.is_some();
        let finding = finding.map(|finding| {
            finding.so(&format!("its requests on port {port} get 503")).refusing(true)
        });
        Some((Self { owner, entry, refuses, is_open: lacks_tls }, finding))
    }

    pub(crate) fn refuses(&self) -> bool {
        self.refuses
    }

    pub(crate) fn host_globs(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.entry.matcher.host_globs()
    }

    pub(crate) fn host_condition(&self) -> Option<Condition> {
        self.entry.matcher.host_condition()
    }

    /// `later` are the entries that follow it on its listener.
    pub(crate) fn rules(
        &self,
        later: &[Self],
        idle_timeout: Duration,
    ) -> impl Iterator<Item = Rule> + use<> {
        let Entry { matcher, route, .. } = self.entry;
        let mut route = match (self.refuses, self.is_open) {
            (true, _) => refusal(route.origin.clone()),
            (_, true) => Route { access: None, ..route.clone() },
            _ => route.clone(),
        };
        set_timeout(&mut route.action, idle_timeout);
        let route = Arc::new(route);
        let (paths, mut condition) = matcher.lower();
        let favoured =
            later.iter().take_while(|_| self.refuses).enumerate().filter(|&(at, other)| {
                // Its requests must not fall to a wider entry that stands in between.
                self.yields_to(other) && hider(&later[..at], other).is_none_or(|it| it.refuses)
            });
        let spared = Vec::from_iter(favoured.map(|(_, other)| other.entry.matcher.as_condition()));
        if !spared.is_empty() {
            let rest = Condition::Not(Box::new(Condition::Any(spared)));
            condition = Some(Condition::All(condition.into_iter().chain([rest]).collect()));
        }
        paths.into_iter().map(move |path| Rule {
            path,
            condition: condition.clone(),
            route: route.clone(),
        })
    }

    /// One that refuses yields to another Ingress's working entry for the same hosts and paths. If it
    /// is not even known what it was to match, it yields to narrower ones too. It always yields to an
    /// entry for challenges.
    fn yields_to(&self, other: &Self) -> bool {
        let own = &self.entry.matcher;
        let theirs = &other.entry.matcher;
        if !self.refuses || other.refuses {
            return false;
        }
        other.entry.is_challenge
            || (self.owner != other.owner
                && own.covers(theirs)
                && (own.is_uncertain || theirs.covers_address(own)))
    }
}

/// The earlier entry that takes all the requests of this one. A working one is preferred.
pub(crate) fn hider<'a>(earlier: &[Placed<'a>], placed: &Placed) -> Option<Placed<'a>> {
    let wider = earlier.iter().filter(|other| {
        other.entry.matcher.covers(&placed.entry.matcher) && !other.yields_to(placed)
    });
    wider.min_by_key(|other| other.refuses).copied()
}

fn set_timeout(action: &mut Action, timeout: Duration) {
    match action {
        Action::Forward(forward) => {
            (forward.timeouts.send, forward.timeouts.read) = (timeout, timeout)
        }
        Action::Split(split) => {
            split.shares.iter_mut().for_each(|share| set_timeout(&mut share.action, timeout))
        }
        Action::Reply(_) => {}
    }
}
