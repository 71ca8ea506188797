//! Only the order of rules counts, so their numbers change only to make room or to reorder.

use super::AwsChange::*;
use super::Steps;
use crate::desired::interleave;
use crate::resources::{Id, Rule, is_new};

const LAST_PRIORITY: i32 = 50_000;

impl Steps {
    /// It leaves the unwanted rules in their places, and makes the others from first to last.
    pub(super) fn rules(&mut self, listener: &Id, new: &[Rule], old: &[Rule]) {
        let mut all = interleave(new.to_vec(), old, |_| true, |_, _| false);
        if !fill_gaps(&mut all) {
            let first = free_range(old, all.len());
            for (priority, rule) in (first..).zip(&mut all) {
                rule.priority = priority;
            }
            let moved = all.iter().filter(|rule| !is_new(&rule.id));
            self.owner = None;
            self.aws(SetPriorities(moved.map(|rule| (rule.id.clone(), rule.priority)).collect()));
        }
        for rule in all {
            self.owner.clone_from(&rule.owner);
            let Some(old) = old.iter().find(|old| old.id == rule.id) else {
                self.aws(CreateRule(listener.clone(), rule));
                continue;
            };
            self.tags(&rule.id, &rule.tags, &old.tags);
            if rule.body != old.body {
                self.aws(ModifyRule { rule, had_transforms: !old.body.transforms.is_empty() });
            }
        }
    }
}

/// Numbers the new rules. Returns whether all are then in order.
fn fill_gaps(rules: &mut [Rule]) -> bool {
    let mut last = 0;
    rules.iter_mut().all(|rule| {
        if is_new(&rule.id) {
            rule.priority = last + 1;
        }
        std::mem::replace(&mut last, rule.priority) < last && last <= LAST_PRIORITY
    })
}

/// The first of `count` numbers that no rule has.
fn free_range(old: &[Rule], count: usize) -> i32 {
    let count = i32::try_from(count).unwrap_or(LAST_PRIORITY);
    let is_free = |first: &i32| {
        first + count <= LAST_PRIORITY + 1
            && old.iter().all(|rule| !(*first..first + count).contains(&rule.priority))
    };
    [1].into_iter().chain(old.iter().map(|rule| rule.priority + 1)).find(is_free).unwrap_or(1)
}
