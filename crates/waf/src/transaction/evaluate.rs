//! Takes the rules of a phase in turn, and finds those that match.

use super::work::STRIDE;
use super::{Cause, Intervention, Transaction};
use crate::pattern::Exhausted;
use crate::rule::{
    Actions, Control, Key, Link, Operator, Phase, Rule, Selection, Target, Variable,
};
use crate::rule_set::{Patch, RuleSet};
use crate::settings::Processor;
use crate::store::{Entry, TextId};
use crate::transform::Transform;

/// What it costs to test a value at all, in bytes.
const TEST_COST: usize = 32;

/// A value that has matched.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) variable: Variable,
    pub(super) name: TextId,
    /// Before the transformations, and after them.
    pub(super) original: TextId,
    pub(super) value: TextId,
    /// Its index in the chain.
    pub(super) link: usize,
}

/// A rule, as it is in one set.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub(super) rule: &'a Rule,
    pub(super) patch: &'a Patch,
    pub(super) defaults: &'a Actions,
}

/// One link of such a rule, while its values are tested.
struct Search<'a> {
    placed: Placed<'a>,
    index: usize,
    link: &'a Link,
    actions: &'a Actions,
    operator: &'a Operator,
    operand: &'a [u8],
    /// The transformations of the defaults, which come before its own.
    inherited: &'a [Transform],
    cost: usize,
}

impl<'a> Placed<'a> {
    pub(super) fn actions(self) -> &'a Actions {
        self.patch.actions.as_deref().unwrap_or(&self.rule.first.actions)
    }
}

impl Transaction {
    pub(super) fn run(&mut self, phase: Phase) -> Result<(), Intervention> {
        if !self.runs(phase) {
            return Ok(());
        }
        self.work.resume();
        match self.run_rules(&self.rules.clone(), phase) {
            Ok(None) => Ok(()),
            Ok(Some(intervention)) => Err(intervention),
            Err(Exhausted) if self.blocks() => Err(Intervention::of(403, Cause::Exhausted)),
            Err(Exhausted) => {
                self.allowed_through = Some(Phase::Logging);
                Ok(())
            }
        }
    }

    fn run_rules(
        &mut self,
        rules: &RuleSet,
        phase: Phase,
    ) -> Result<Option<Intervention>, Exhausted> {
        let defaults = &rules.defaults[phase as usize];
        let mut next = 0;
        while let Some(step) = rules.phases[phase as usize].get(next) {
            next += 1;
            self.work.spend(self.removed_rules.len())?;
            let placed =
                Placed { rule: &step.rule, patch: &rules.patches[step.patch as usize], defaults };
            if self.is_removed(placed.rule) || !self.holds(placed)? {
                continue;
            }
            let intervention = self.act(placed)?;
            if intervention.is_some() || !self.runs(phase) {
                return Ok(intervention);
            }
            next = step.next_if_matched as usize;
        }
        Ok(None)
    }

    fn is_removed(&self, rule: &Rule) -> bool {
        let removes =
            |control: &Control| matches!(control, Control::RemoveRules(it) if it.include(rule));
        self.removed_rules.iter().any(|control| removes(control))
    }

    /// Whether each link of the rule matches some value.
    fn holds(&mut self, placed: Placed) -> Result<bool, Exhausted> {
        self.found.clear();
        self.store.texts.forget_results(self.last_found.map_or(TextId::EMPTY, |found| found.value));
        for (index, link) in placed.rule.links().enumerate() {
            let actions = if index == 0 { placed.actions() } else { &link.actions };
            let Some(operator) = &link.operator else {
                self.assign(actions, placed.rule)?;
                continue;
            };
            let operand = match operator.operand() {
                Some(template) => self.expand(template, placed.rule)?,
                None => [][..].into(),
            };
            let stands_alone = actions.transforms.stands_alone;
            let inherited = if stands_alone { &[][..] } else { &placed.defaults.transforms.steps };
            let cost = if operator.backtracks() { STRIDE } else { TEST_COST + operand.len() };
            let search = Search {
                placed,
                index,
                link,
                actions,
                operator,
                operand: &operand,
                inherited,
                cost,
            };
            let earlier = self.found.len();
            let updates = if index == 0 { &placed.patch.targets[..] } else { &[] };
            let added = updates.iter().flat_map(|targets| &targets.included);
            for target in link.targets.included.iter().chain(added) {
                if !self.is_read_as_xml(target, link) {
                    self.search(target, &search)?;
                }
            }
            if self.found.len() == earlier {
                self.last_found = None;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A rule that names both `REQUEST_BODY` and `XML` means the first only for other bodies. The
    /// Core Rule Set counts on that, and libmodsecurity has it object to the names of elements.
    fn is_read_as_xml(&self, target: &Target, link: &Link) -> bool {
        target.selection.variable == Variable::RequestBody
            && self.processor == Some(Processor::Xml)
            && self.store.get(Variable::ReqbodyError) == b"0"
            && !self.store.entries(Variable::Xml).is_empty()
            && link.targets.included.iter().any(|other| other.selection.variable == Variable::Xml)
    }

    fn search(&mut self, target: &Target, search: &Search) -> Result<(), Exhausted> {
        let variable = target.selection.variable;
        let mut count = 0_usize;
        self.for_each_entry(&target.selection, |this, entry| {
            if !target.counts {
                return this.test(variable, entry, search);
            }
            count += usize::from(!this.is_excluded(variable, entry.name, search)?);
            Ok(())
        })?;
        if !target.counts {
            return Ok(());
        }
        let value = self.store.texts.add_number(count);
        self.test(variable, Entry { name: TextId::EMPTY, value }, search)
    }

    /// Entries that are added meanwhile are not visited.
    #[inline]
    pub(super) fn for_each_entry(
        &mut self,
        Selection { variable, key }: &Selection,
        mut visit: impl FnMut(&mut Self, Entry) -> Result<(), Exhausted>,
    ) -> Result<(), Exhausted> {
        if let (Variable::Tx, Key::Name(name)) = (variable, key) {
            return self.store.tx(name).map_or(Ok(()), |entry| visit(self, entry));
        }
        if variable.is_about_matches() {
            self.take_matches(*variable)?;
        } else if variable.is_about_time() {
            self.take_time();
        }
        let source = variable.names_of().unwrap_or(*variable);
        let count = self.store.entries(source).len();
        let is_slow = key.backtracks();
        self.work.spend(count)?;
        for at in 0..count {
            let Some(Entry { name, value }) = self.store.entries(source).get(at).copied() else {
                break;
            };
            if !matches!(key, Key::Any) {
                let texts = &self.store.texts;
                self.work.spend(if is_slow { STRIDE } else { texts.len(name) })?;
                if !key.takes(texts.get(name), texts.bytes(name))? {
                    continue;
                }
            }
            visit(self, Entry { name, value: if source == *variable { value } else { name } })?;
        }
        Ok(())
    }

    #[inline]
    fn test(&mut self, variable: Variable, entry: Entry, search: &Search) -> Result<(), Exhausted> {
        let Actions { transforms, tests_each_step, .. } = search.actions;
        let mut value = entry.value;
        let texts = &self.store.texts;
        let may_change = transforms.triggers.meets(texts.bytes(value)) || texts.len(value) == 0;
        if may_change || !search.inherited.is_empty() {
            for step in search.inherited.iter().chain(&transforms.steps) {
                let step = if self.rules.settings.fits_best { step.with_best_fit() } else { *step };
                let next = self.store.texts.transformed(value, step);
                if next == value {
                    continue;
                }
                self.work.hold(self.store.texts.size())?;
                self.work.spend(self.store.texts.len(value))?;
                if *tests_each_step && self.passes(value, search)? {
                    self.accept(variable, entry, value, search)?;
                }
                value = next;
            }
        }
        if self.passes(value, search)? {
            self.accept(variable, entry, value, search)?;
        }
        Ok(())
    }

    #[inline]
    fn passes(&mut self, value: TextId, search: &Search) -> Result<bool, Exhausted> {
        let Operator { needs, test, is_negated, .. } = search.operator;
        let texts = &self.store.texts;
        if !needs.are_met(texts.len(value), texts.bytes(value)) {
            return Ok(*is_negated);
        }
        self.work.spend(search.cost + texts.len(value))?;
        Ok(test.passes(texts.get(value), texts.bytes(value), search.operand)? != *is_negated)
    }

    /// Few values match, so exclusions cost least if they are looked at only now.
    fn accept(
        &mut self,
        variable: Variable,
        entry: Entry,
        value: TextId,
        search: &Search,
    ) -> Result<(), Exhausted> {
        if self.is_excluded(variable, entry.name, search)? {
            return Ok(());
        }
        let found =
            Found { variable, name: entry.name, original: entry.value, value, link: search.index };
        self.found.push(found);
        self.last_found = Some(found);
        if search.actions.captures {
            let groups = search.operator.captures(self.store.texts.get(value))?;
            for (digit, group) in (b'0'..).zip(groups) {
                let group = self.store.texts.add_owned(group);
                self.store.set_tx(&[digit], group);
            }
        }
        self.work.hold(self.store.texts.size() + self.found.len() * size_of::<Found>())?;
        self.assign(search.actions, search.placed.rule)
    }

    fn is_excluded(
        &mut self,
        variable: Variable,
        name: TextId,
        search: &Search,
    ) -> Result<bool, Exhausted> {
        let Placed { rule, patch, .. } = search.placed;
        let by_control = self.removed_targets.iter().filter_map(|control| match &**control {
            Control::RemoveTarget(rules, it) if it.variable == variable && rules.include(rule) => {
                Some(it)
            }
            _ => None,
        });
        let by_update = patch.targets.iter().flat_map(|targets| &targets.excluded);
        let texts = &self.store.texts;
        let all = search.link.targets.excluded.iter().chain(by_update).chain(by_control);
        for Selection { key, .. } in all.filter(|excluded| excluded.variable == variable) {
            self.work.spend(if key.backtracks() { STRIDE } else { TEST_COST + texts.len(name) })?;
            if key.takes(texts.get(name), texts.bytes(name))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fills one of the `MATCHED_` variables.
    fn take_matches(&mut self, variable: Variable) -> Result<(), Exhausted> {
        let source = variable.names_of().unwrap_or(variable);
        self.store.entries_mut(source).clear();
        match (source, self.last_found) {
            (Variable::MatchedVar, Some(found)) => self.store.set_text(source, found.value),
            (Variable::MatchedVarName, Some(found)) => {
                self.store.set(source, self.full_name(found))
            }
            (Variable::MatchedVars, _) => {
                for at in 0..self.found.len() {
                    let found = self.found[at];
                    let name = self.store.texts.add_owned(self.full_name(found));
                    self.store.entries_mut(source).push(Entry { name, value: found.value });
                }
            }
            _ => {}
        }
        self.work.hold(self.store.texts.size())
    }

    /// Such as `ARGS:id`.
    pub(super) fn full_name(&self, Found { variable, name, .. }: Found) -> Vec<u8> {
        match self.store.texts.get(name) {
            [] => variable.name().into(),
            name => [variable.name().as_bytes(), name].join(&b':'),
        }
    }
}
