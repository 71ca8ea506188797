//! One snippet or file of rules, compiled.

use std::fmt;
use std::sync::Arc;

use crate::rule::{Actions, Phase, Rule, Rules, Targets};
use crate::settings::{Engine, Settings};

/// What could be honoured of a snippet or a file, and the faults of the rest.
#[derive(Default)]
pub struct Block {
    /// A snippet's text, or a file's path.
    pub(crate) source: Arc<str>,
    pub(crate) items: Vec<Item>,
    /// These fields cover the files that it includes too.
    pub(crate) settings: Settings,
    pub(crate) faults: Vec<Fault>,
    pub(crate) has_rules: bool,
    /// Its author has written `SecRuleEngine`.
    pub(crate) states_engine: bool,
    /// It turns the engine on for some requests, or something in it that cannot be read may.
    pub(crate) may_turn_on: bool,
    /// It loads rules that cannot be seen.
    pub(crate) loads_unknown: bool,
    /// About how many bytes it takes, without the files.
    pub(crate) size: usize,
}

pub(crate) enum Item {
    Rule(Arc<Rule>),
    Marker(Box<str>),
    Include(Arc<Block>),
    Defaults(Phase, Box<Actions>),
    Remove(Rules),
    UpdateTargets(Rules, Arc<Targets>),
    UpdateActions(Rules, Box<Actions>),
}

/// A directive that cannot be honoured.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// In the block's own text. For a fault in an included file, it is the line of the `Include`.
    pub line: u32,
    pub problem: String,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    Invalid,
    /// It names a file in the rule folders that is not there.
    FileAbsent,
    /// That file is one of the Core Rule Set.
    CoreRulesAbsent,
}

impl Block {
    /// The first few.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// Whether it can do more than take rules out and tune the engine.
    pub fn may_tighten(&self) -> bool {
        self.has_rules || !self.faults.is_empty() || self.settings.engine == Some(Engine::On)
    }

    /// About how many bytes it takes, without the files that it includes.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}
