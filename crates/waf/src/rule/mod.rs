//! A rule, as it is once it is compiled.

mod actions;
mod operator;
mod template;
mod variable;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub(crate) use self::actions::{Actions, Assignment, Change, Control, Disruptive, Skip};
pub(crate) use self::operator::{Comparison, Operator, Test, has_stray_percent, to_number};
pub(crate) use self::template::{Part, Template};
pub(crate) use self::variable::{Key, Selection, Target, Targets, Variable};

pub(crate) const PHASES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    RequestHeaders,
    RequestBody,
    ResponseHeaders,
    ResponseBody,
    Logging,
}

pub(crate) struct Rule {
    pub(crate) id: u64,
    pub(crate) phase: Phase,
    /// The actions of the first link are those of the whole rule.
    pub(crate) first: Link,
    pub(crate) chained: Vec<Link>,
    /// `None` is a snippet.
    pub(crate) file: Option<Arc<str>>,
    pub(crate) line: u32,
}

/// One `SecRule` of a chain, or a `SecAction`.
pub(crate) struct Link {
    pub(crate) targets: Targets,
    /// A `SecAction` has none, and always matches.
    pub(crate) operator: Option<Operator>,
    pub(crate) actions: Actions,
}

/// The rules that a directive or a `ctl` is about.
#[derive(Clone, PartialEq)]
pub(crate) enum Rules {
    Ids(Vec<RangeInclusive<u64>>),
    Tag(String),
    Message(String),
}

impl Rule {
    pub(crate) fn links(&self) -> impl Iterator<Item = &Link> {
        std::iter::once(&self.first).chain(&self.chained)
    }

    pub(crate) fn backtracks(&self) -> bool {
        self.links().any(|link| {
            link.targets.backtrack() || link.operator.as_ref().is_some_and(Operator::backtracks)
        })
    }
}

impl Rules {
    pub(crate) fn include(&self, rule: &Rule) -> bool {
        let actions = &rule.first.actions;
        match self {
            Self::Ids(ranges) => ranges.iter().any(|range| range.contains(&rule.id)),
            Self::Tag(tag) => actions.tags.iter().any(|own| own.source() == tag),
            Self::Message(text) => actions.message.as_ref().is_some_and(|own| own.source() == text),
        }
    }
}
