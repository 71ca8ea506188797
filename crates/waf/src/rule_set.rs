//! The rules of one route: those of its blocks in order, less what directives have removed.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use crate::block::{Block, Item};
use crate::rule::{Actions, PHASES, Phase, Rule, Rules, Skip, Targets, Variable};
use crate::settings::{Engine, Settings};

/// The size of compiled snippets beyond which even a short request may take long.
const LARGE_SNIPPETS: usize = 512 << 10;

pub struct RuleSet {
    blocks: Vec<Arc<Block>>,
    pub(crate) phases: [Box<[Step]>; PHASES],
    pub(crate) patches: Vec<Patch>,
    pub(crate) defaults: [Actions; PHASES],
    pub(crate) settings: Settings,
    /// A rule, even one that is removed, says what becomes of a body that cannot be parsed.
    pub(crate) judges_body_errors: bool,
    /// A rule of the response's phases looks at a large part of an earlier phase.
    pub(crate) looks_back: bool,
    /// A snippet is large, or some pattern takes more than linear time.
    pub(crate) may_be_slow: bool,
}

/// A rule in its place. The rule itself is shared by all sets.
pub(crate) struct Step {
    pub(crate) rule: Arc<Rule>,
    /// The index of the step that comes next if the rule matches.
    pub(crate) next_if_matched: u32,
    /// An index into the patches, of which the first changes nothing.
    pub(crate) patch: u32,
}

/// What updates have changed in some rules.
#[derive(Default)]
pub(crate) struct Patch {
    pub(crate) targets: Vec<Arc<Targets>>,
    /// These replace the actions of the rule's first link.
    pub(crate) actions: Option<Box<Actions>>,
}

#[derive(Default)]
struct Linker<'a> {
    /// The items of all blocks, with files in the place of the `Include`s.
    items: Vec<&'a Item>,
    included: HashSet<*const Block>,
    removals: Vec<&'a Rules>,
    updates: Vec<(&'a Rules, &'a Item)>,
    patches: Vec<Patch>,
    /// The index of the patch for each combination of updates.
    patch_of: HashMap<Vec<usize>, u32>,
}

impl RuleSet {
    pub(crate) fn link(blocks: &[Arc<Block>]) -> Self {
        let mut linker = Linker { patches: vec![Patch::default()], ..Linker::default() };
        let mut settings = Settings::default();
        for block in blocks {
            linker.add(block);
            // As in libmodsecurity, the first block to set something wins, but for the audit log the last.
            let audit = block.settings.audit.or(&settings.audit);
            settings = Settings { audit, ..settings.or(&block.settings) };
        }
        let mut defaults: [Actions; PHASES] = Default::default();
        let mut judges_body_errors = false;
        let mut looks_back = false;
        let mut may_be_slow = blocks.iter().map(|block| block.size).sum::<usize>() > LARGE_SNIPPETS;
        for item in &linker.items {
            match item {
                Item::Defaults(phase, actions) => defaults[*phase as usize].extend(actions),
                Item::UpdateTargets(_, targets) => may_be_slow |= targets.backtrack(),
                Item::Rule(rule) => {
                    judges_body_errors |= reads_body_error(rule);
                    looks_back |= reads_earlier_phase(rule);
                    may_be_slow |= rule.backtracks();
                }
                _ => {}
            }
        }
        Self {
            blocks: blocks.to_vec(),
            phases: std::array::from_fn(|phase| linker.steps(phase)),
            patches: linker.patches,
            defaults,
            settings,
            judges_body_errors,
            looks_back,
            may_be_slow,
        }
    }

    /// Whether it turns any request away, or might if all of it could be read.
    pub fn may_block(&self) -> bool {
        let any = |test: fn(&Block) -> bool| self.blocks.iter().any(|block| test(block));
        self.settings.engine == Some(Engine::On)
            || any(|block| block.may_turn_on)
            || (any(|block| block.loads_unknown) && !any(|block| block.states_engine))
    }

    /// Whether nothing was left out of it for a fault.
    pub fn is_whole(&self) -> bool {
        self.blocks.iter().all(|block| block.faults.is_empty())
    }

    pub(crate) fn blocks(&self) -> &[Arc<Block>] {
        &self.blocks
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases.iter().flatten()
    }
}

impl fmt::Debug for RuleSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.blocks.fmt(f)
    }
}

fn reads_body_error(rule: &Rule) -> bool {
    let mut targets = rule.links().flat_map(|link| &link.targets.included);
    targets.any(|target| {
        matches!(
            target.selection.variable,
            Variable::ReqbodyError | Variable::ReqbodyProcessorError
        )
    })
}

fn reads_earlier_phase(rule: &Rule) -> bool {
    let is_at_hand = |variable| match variable {
        Variable::ResponseBody => rule.phase == Phase::ResponseBody,
        Variable::ResponseHeaders | Variable::ResponseStatus | Variable::Tx => true,
        other => other.is_about_matches(),
    };
    let mut targets = rule.links().flat_map(|link| &link.targets.included);
    rule.phase > Phase::RequestBody && !targets.all(|target| is_at_hand(target.selection.variable))
}

impl<'a> Linker<'a> {
    fn add(&mut self, block: &'a Block) {
        // A file that is loaded twice would count each attack twice.
        if !self.included.insert(block) {
            return;
        }
        for item in &block.items {
            match item {
                Item::Include(file) => self.add(file),
                Item::Remove(rules) => self.removals.push(rules),
                Item::UpdateTargets(rules, _) | Item::UpdateActions(rules, _) => {
                    self.updates.push((rules, item));
                }
                _ => {}
            }
            self.items.push(item);
        }
    }

    fn steps(&mut self, phase: usize) -> Box<[Step]> {
        let mut steps: Vec<Step> = Vec::new();
        // The steps that skip to each marker, until it comes.
        let mut waiting: HashMap<Box<str>, Vec<usize>> = HashMap::new();
        for at in 0..self.items.len() {
            let here = steps.len();
            match self.items[at] {
                Item::Marker(name) => {
                    for step in waiting.remove(name).unwrap_or_default() {
                        steps[step].next_if_matched = here as u32;
                    }
                }
                Item::Rule(rule) if rule.phase as usize == phase && !self.is_removed(rule) => {
                    let patch = self.patch(rule);
                    let updated = self.patches[patch as usize].actions.as_deref();
                    let next = match &updated.unwrap_or(&rule.first.actions).skip {
                        None => here + 1,
                        Some(Skip::Rules(count)) => count.saturating_add(here + 1),
                        Some(Skip::After(marker)) => {
                            waiting.entry(marker.clone()).or_default().push(here);
                            usize::MAX
                        }
                    };
                    let next_if_matched = u32::try_from(next).unwrap_or(u32::MAX);
                    steps.push(Step { rule: rule.clone(), next_if_matched, patch });
                }
                _ => {}
            }
        }
        steps.into()
    }

    fn is_removed(&self, rule: &Rule) -> bool {
        self.removals.iter().any(|rules| rules.include(rule))
    }

    /// Rules with the same updates share a patch, as one by tag can reach hundreds.
    fn patch(&mut self, rule: &Rule) -> u32 {
        let updates = &self.updates;
        let own = Vec::from_iter((0..updates.len()).filter(|&at| updates[at].0.include(rule)));
        if own.is_empty() {
            return 0;
        }
        if let Some(known) = self.patch_of.get(&own) {
            return *known;
        }
        let mut patch = Patch::default();
        for at in &own {
            match updates[*at].1 {
                Item::UpdateTargets(_, targets) => patch.targets.push(targets.clone()),
                Item::UpdateActions(_, actions) => {
                    let original = || Box::new(rule.first.actions.clone());
                    patch.actions.get_or_insert_with(original).extend(actions);
                }
                _ => {}
            }
        }
        let index = self.patches.len() as u32;
        if patch.actions.is_none() {
            self.patch_of.insert(own, index);
        }
        self.patches.push(patch);
        index
    }
}
